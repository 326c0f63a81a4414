"""The tape at kinks that cancel, and in searches."""

import bisect
import math

import numpy as np
import pytest

import srcdiff
from srcdiff import grad, hessian, hvp, tangent
from support import searches
from support.searches import LOOKALIKES, SEARCHES

A = 2.137
#: The tape cannot see that these use a search's answer harmlessly.
UNSEEN = {
    *(searches.heron_step, searches.secant_step, searches.threshold_made_exact),
    *(searches.value_of_a_minimum, searches.kept_value_of_a_minimum),
    *(searches.value_where_the_slope_is_zero, searches.answer_that_steers, searches.rounded_answer),
    *(searches.many_fixed_point_steps, searches.fixed_point_to_a_tolerance),
    searches.fixed_point_of_another_equation,
}
#: Nor that these stop every use of it.
STOPPED = [searches.stopped_in_a_dict, searches.stopped_answer]
TABLE = np.linspace(0, 5, 2**20)
MODES = [
    lambda f, x: grad(f, engine="tape")(x),
    lambda f, x: tangent(f, engine="tape")(x, 1.0),
]


def slope(f, step=1e-5):
    return pytest.approx((f(A + step) - f(A - step)) / (2 * step), rel=1e-6)


@pytest.mark.parametrize("derivative", MODES)
@pytest.mark.parametrize("f", [*SEARCHES, *STOPPED])
def test_search_is_refused(f, derivative):
    with pytest.raises(srcdiff.UnsupportedError, match=r"(?s)searches.py:\d+.*steers a search"):
        derivative(f, A)


@pytest.mark.parametrize("derivative", MODES)
@pytest.mark.parametrize("f", [f for f in LOOKALIKES if f not in {*UNSEEN, *STOPPED}])
def test_lookalike_is_right(f, derivative):
    assert derivative(f, A) == slope(f)


@pytest.mark.parametrize("derivative", MODES)
def test_search_with_stopped_inputs_is_a_constant(derivative):
    found = derivative(lambda a: a * searches.fixed_bracket(srcdiff.stop_gradient(a)), A)
    assert found == pytest.approx(searches.fixed_bracket(A))


@pytest.mark.parametrize("transform", [grad, lambda f: lambda a: tangent(f)(a, 1.0)])
def test_search_in_a_taped_call_is_refused(transform):
    solver = srcdiff.trace(searches.fixed_bracket)
    with pytest.raises(srcdiff.UnsupportedError, match="steers a search"):
        transform(lambda a: a * solver(a))(A)


ENDS = np.array([0.0, 1.0, -1.0])


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(
    "f",
    [
        lambda x: np.sum(np.exp(np.log(x[:2]))),
        lambda x: np.sum(np.where(x >= 0, np.sqrt(x), 0) ** 2),
        lambda x: np.sum(np.cbrt(np.where(x >= 0, x, 0) ** 3)),
        lambda x: np.sqrt(x)[:2] @ np.sqrt(x)[:2],
    ],
)
def test_zero_by_accident_is_not_taken_for_dropped(f):
    gradient = grad(f, engine="tape")(ENDS)
    np.testing.assert_allclose(gradient[1:], [1, 0])
    for slope in (gradient[0], tangent(f, engine="tape")(ENDS, np.ones(3) * [1, 0, 0])):
        assert np.isnan(slope) or slope == pytest.approx(1)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(
    ("f", "slopes"),
    [
        (lambda x: np.sum(np.where(x > 0, np.sqrt(x), 0) ** 2), [0, 1, 0]),
        (lambda x: np.sum(np.cbrt(x) * np.array([0, 3, 3])), [0, 1, 1]),
        (lambda x: np.sum(np.log(x).reshape(3, 1).sum(1)[1:2] * 2), [0, 2, 0]),
        (lambda x: np.sum(1 / (1 + np.exp(1000 * x))), [-250, 0, 0]),
    ],
)
def test_what_is_dropped_has_slope_zero(f, slopes):
    np.testing.assert_allclose(grad(f, engine="tape")(ENDS), slopes, atol=1e-300)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_what_is_dropped_from_a_large_array():
    x = np.tile(ENDS, 2000)
    gradient = grad(lambda x: np.sum(np.sin(2 * np.log(x))[x > 0]), engine="tape")(x)
    np.testing.assert_allclose(gradient, 2 * (x > 0))


def test_second_order_needs_two_newton_steps():
    f = searches.two_newton_steps
    assert hessian(f, engine="tape")(A) == slope(grad(f, engine="tape"))
    with pytest.raises(srcdiff.UnsupportedError, match="steers a search"):
        hessian(searches.newton_step, engine="tape")(A)


def search_of_a_large_table(a):
    low, high = 0, len(TABLE) - 1
    while high - low > 1:
        middle = (low + high) // 2
        entry = TABLE[middle]
        low, high = (low, middle) if entry > a else (middle, high)
    return a - TABLE[low]


@pytest.mark.parametrize("derivative", MODES)
@pytest.mark.parametrize(
    "f", [search_of_a_large_table, lambda a: a - TABLE[bisect.bisect(TABLE, a)]]
)
def test_search_of_a_table_is_right(f, derivative):
    assert derivative(f, A) == 1


def test_signs_of_a_dying_signal_are_no_search():
    signal = np.exp(-0.6 * np.arange(40)) * np.cos(2 * np.arange(40))

    def rectified(x):
        total = 0.0
        for entry in x:
            total += entry if entry > 0 else 0.0
        return total

    np.testing.assert_array_equal(grad(rectified, engine="tape")(signal), signal > 0)


def logistic_tested_last(x):
    e = np.exp(-np.abs(x))
    return np.where(x >= 0, 1 / (1 + e), e / (1 + e))


def logistic_tested_first(x):
    is_positive = x > 0
    e = np.exp(-abs(-2 * x) / 2)
    return np.where(is_positive, 1 / (1 + e), e / (1 + e))


def softplus_by_max(x):
    return max(x, 0.0) + math.log1p(math.exp(-abs(x)))


def softplus_by_maximum(x):
    return np.maximum(x, 0) + np.log1p(np.exp(-np.abs(x)))


def cross_entropy(x):
    return np.where(x < 0, 0, x) - 0.2 * x + np.log1p(np.exp(-np.fabs(x)))


def log_of_a_sum(x):
    a, b = 1 + 2 * x, 1 + x
    return max(a, b) + math.log1p(math.exp(-math.fabs(a - b)))


def both_spellings(x):
    is_positive = x > 0
    e = np.exp(-np.abs(x))
    probability = np.where(is_positive, 1, e) / (1 + e)
    return probability + (np.maximum(x, 0) + np.log1p(np.exp(-np.abs(x))))


def softplus_in_place(x):
    linear, size = np.heaviside(x, 1) * x, x * np.ones(1)
    np.abs(size, out=size)
    return linear + np.log1p(np.exp(-size[0]))


#: Each with its first and second derivative at 0.
SMOOTH = [
    (logistic_tested_last, 0.25, 0),
    (logistic_tested_first, 0.25, 0),
    (softplus_by_max, 0.5, 0.25),
    (softplus_by_maximum, 0.5, 0.25),
    (cross_entropy, 0.3, 0.25),
    (log_of_a_sum, 1.5, 0.25),
    (both_spellings, 0.75, 0.25),
    (softplus_in_place, 0.5, 0.25),
    (lambda x: abs(x * (1 + 2j)) ** 2, 0, 10),
    (lambda x: np.linalg.norm(x * np.ones(2)) ** 2, 0, 4),
    (lambda x: abs(x) ** 2, 0, 2),
    (lambda x: (np.abs(x * np.ones(2)) ** 2)[0], 0, 2),
]


@pytest.mark.parametrize(("f", "first", "second"), SMOOTH)
def test_kinks_that_cancel(f, first, second):
    assert grad(f, engine="tape")(0.0) == pytest.approx(first)
    found = [hessian(f, engine="tape")(0.0)]
    if f is not logistic_tested_last:
        push = tangent(f, engine="tape")
        assert push(0.0, 1.0) == pytest.approx(first)
        found += [hvp(f, engine="tape")(0.0, 1.0), grad(push, engine="tape")(0.0, 1.0)]
        found += [tangent(push, engine="tape")(0.0, 1.0, 1.0)]
    assert all(np.isnan(each) or each == pytest.approx(second) for each in found), found


def test_forward_mode_refuses_a_test_that_comes_too_late():
    with pytest.raises(srcdiff.UnsupportedError, match="Make the test before calling `abs`"):
        tangent(logistic_tested_last, engine="tape")(0.0, 1.0)


def test_kinks_in_arrays_and_their_entries():
    x = np.array([0, 1, 0], np.float32)
    logistic = 1 / (1 + np.exp(-x))

    def by_entries(x):
        return sum(max(x[i], 0) + np.log1p(np.exp(-abs(x[i]))) for i in range(3))

    found = grad(lambda x: np.sum(logistic_tested_last(x)), engine="tape")(x)
    np.testing.assert_allclose(found, logistic * (1 - logistic), rtol=1e-6)
    np.testing.assert_allclose(grad(by_entries, engine="tape")(x), logistic, rtol=1e-6)


def test_abs_alone_has_slope_and_curvature_zero():
    def f(x):
        return np.abs(x[0]) + (x[1] if x[1] >= 0 else 0)

    np.testing.assert_array_equal(grad(f, engine="tape")(np.zeros(2)), [0, 1])
    np.testing.assert_array_equal(hessian(f, engine="tape")(np.zeros(2)), np.zeros((2, 2)))


def test_a_factor_of_sign_gives_no_wrong_slope():
    def tanh(x):
        e = np.exp(-2 * np.abs(x))
        return np.sign(x) * (1 - e) / (1 + e)

    def shrunk(x):
        return np.sign(x) * np.maximum(np.abs(x) - 1, 0)

    assert np.isnan(grad(lambda x: np.copysign(np.expm1(abs(x)), x), engine="tape")(0.0))
    assert np.isnan(grad(tanh, engine="tape")(0.0))
    assert grad(shrunk, engine="tape")(0.0) == tangent(shrunk, engine="tape")(0.0, 1.0) == 0
