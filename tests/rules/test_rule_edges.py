"""Exact derivatives where finite differences say nothing: ties, zeros, infinities and NaN."""

import math
import warnings

import numpy as np
import pytest
import scipy.special

import srcdiff
from srcdiff import d
from srcdiff.runtime.numerics.scans import recurrence
from srcdiff.runtime.numerics.special import bessel_i, polygamma

INF, NAN = np.inf, np.nan
TAIL = 4 * math.exp(-40)

GRADIENTS = {
    "clip at its bounds": (lambda x: np.sum(np.clip(x, 0, 1)), [-1, 0, 0.5, 1], [0, 0.5, 1, 0.5]),
    "clip with all three equal": (lambda x: np.clip(x[0], x[1], x[2]), [1, 1, 1], [0.5, 0, 0.5]),
    "fmax at a tie and NaN": (lambda x: np.sum(np.fmax(x, [1, NAN, 3])), [1, 1, 1], [0.5, 1, 0]),
    "max tied with initial": (lambda x: np.max(x, initial=2), [2, 1, 2], [1 / 3, 0, 1 / 3]),
    "nanmax with ties": (lambda x: np.nanmax(x), [NAN, 2, 2], [0, 0.5, 0.5]),
    "median with ties": (lambda x: np.median(x), [1, 2, 2, 2, 7], [0, 1 / 3, 1 / 3, 1 / 3, 0]),
    "median beside infinity": (lambda x: np.median(np.sqrt(x)), [0, 4, 9], [0, 0.25, 0]),
    "quantile at an entry": (lambda x: np.quantile(x, 0.5), [5, 1, 3], [0, 0, 1]),
    "running maximum": (lambda x: np.sum(np.maximum.accumulate(x)), [1, 1, 0, 2], [2, 1, 0, 1]),
    "std of equal entries": (lambda x: np.std(x), [2, 2, 2], [0, 0, 0]),
    "hypot at the origin": (lambda x: np.hypot(x[0], x[1]) + math.hypot(*x), [0, 0], [0, 0]),
    "angle at the origin": (lambda x: np.angle(x[0] + 1j * x[1]), [0, 0], [0, 0]),
    "impossible events": (
        lambda x: np.logaddexp(np.logaddexp(x[0], x[0]), x[1]),
        [-INF, 1],
        [0, 1],
    ),
    "large logarithms": (lambda x: np.logaddexp.reduce(x), [800, -800], [1, 0]),
    "nanmean": (lambda x: np.nanmean((x - [0, NAN, 0]) ** 2), [1, 2, 3], [1, 0, 3]),
    "nanvar": (lambda x: np.nanvar(x * [1, NAN, 1]), [1, 2, 3], [-1, 0, 1]),
    "nanprod": (lambda x: np.nanprod(x * [1, NAN, 1]), [2, 5, 3], [3, 0, 2]),
    "nan_to_num": (lambda x: np.sum(np.nan_to_num(np.sqrt(x))), [-1, 4], [0, 0.25]),
    "sum with where": (lambda x: np.sum(np.log(x), where=x > 0), [0, 2], [0, 0.5]),
    "select": (lambda x: np.sum(np.select([x > 0], [np.sqrt(x)])), [-1, 0, 4], [0, 0, 0.25]),
    "cumprod that underflows": (lambda x: np.sum(np.cumprod(x)), [1e-200, 1e-200], [1, 1e-200]),
    "prod that is subnormal": (lambda x: np.prod(x), [1e-160, 3e-160], [3e-160, 1e-160]),
    "prod that overflows": (lambda x: np.prod(x), [1e200, 3e200], [3e200, 1e200]),
    "hypot.reduce of huge numbers": (lambda x: np.hypot.reduce(x), [3e200, -4e200], [0.6, -0.8]),
    "expm1 far below zero": (lambda x: np.expm1(x[0]), [-50], [math.exp(-50)]),
    "arcsinh of a huge number": (lambda x: np.arcsinh(x[0]), [1e200], [1e-200]),
    "tanh in its tail": (lambda x: np.tanh(x[0]) + math.tanh(x[1]), [20, -20], [TAIL, TAIL]),
    "arctan2 of large integers": (
        lambda x: np.sum(np.arctan2(x, np.array([4 * 10**9]))),
        [3e9],
        [1.6e-10],
    ),
    "sinc near zero": (lambda x: np.sum(np.sinc(x)), [0, 1e-9], [0, -(np.pi**2) / 3e9]),
}
HESSIANS = {
    "prod with two zeros": (lambda x: np.prod(x), [0, 0, 3], [[0, 3, 0], [3, 0, 0], [0, 0, 0]]),
    "cumprod with two zeros": (
        lambda x: np.sum(np.cumprod(x)),
        [0, 0, 3],
        [[0, 4, 0], [4, 0, 0], [0, 0, 0]],
    ),
    "products with a factor that is nearly zero": (
        lambda x: np.prod(x) + np.sum(np.cumprod(x)),
        [7e-17, 1.3, 2.9],
        [[0, 6.8, 2.6], [6.8, 0, 1.4e-16], [2.6, 1.4e-16, 0]],
    ),
    "an exponent of zero": (lambda x: x[0] ** x[1], [2, 0], [[0, 0.5], [0.5, math.log(2) ** 2]]),
    "tanh in its tail": (lambda x: np.sum(np.tanh(x)), [20], [[-2 * TAIL]]),
    "expit in its tail": (lambda x: np.sum(scipy.special.expit(x)), [40], [[-TAIL / 4]]),
    "arctan2 of tiny numbers": (
        lambda x: np.arctan2(1e-170 * x[0], 1e-170 * x[1]),
        [3, 4],
        [[-24 / 625, -7 / 625], [-7 / 625, 24 / 625]],
    ),
    "sinc at zero": (lambda x: np.sinc(x[0]), [0], [[-(np.pi**2) / 3]]),
    "i0 at zero": (lambda x: np.i0(x[0]), [0], [[0.5]]),
}


@pytest.mark.parametrize("mode", ["reverse", "forward"])
@pytest.mark.parametrize("name", GRADIENTS)
def test_gradient(name, mode):
    function, x, want = GRADIENTS[name]
    with np.errstate(all="ignore"):
        got = srcdiff.jacobian(function, mode=mode, engine="source")(np.array(x, float))
    np.testing.assert_allclose(got, want, rtol=1e-14)


@pytest.mark.parametrize("name", HESSIANS)
def test_hessian(name):
    function, x, want = HESSIANS[name]
    got = srcdiff.hessian(function, engine="source")(np.array(x, float))
    np.testing.assert_allclose(got, want, rtol=1e-14)


@pytest.mark.parametrize(
    ("function", "x"),
    [(math.sqrt, 0.0), (math.cbrt, 0.0), (math.asin, 1.0), (math.acosh, 1.0), (np.log, 0.0)],
)
def test_infinite_slope_of_a_float_does_not_raise(function, x):
    with np.errstate(divide="ignore"):
        assert srcdiff.grad(lambda x: function(x))(x) == INF


def test_entries_that_a_ufunc_skips_do_not_warn():
    def ratio(a, b):
        return np.sum(np.divide(a, b, out=np.zeros(2), where=b != 0))

    with warnings.catch_warnings(action="error"):
        da, db = srcdiff.grad(ratio, wrt=(0, 1))(np.array([1.0, 3.0]), np.array([0.0, 2.0]))
    assert (da.tolist(), db.tolist()) == ([0, 0.5], [0, -0.75])


def test_a_real_sign_is_a_constant():
    gradient = srcdiff.grad(lambda x: np.sum(x) * len(np.sign(x).tobytes()), engine="source")
    assert gradient(np.array([-1.0, 2.0])).tolist() == [16, 16]


def test_a_template_may_replace_the_zero_slope_of_sign():
    rules = srcdiff.Registry()

    @rules.adjoint(np.sign)
    def straight_through(y, x):
        d[x] = d[y]

    assert srcdiff.grad(lambda x: 3 * np.sign(x), rules=rules)(-2.0) == 3


def test_a_ufunc_computes_in_the_dtype_that_it_is_given():
    def squares(x):
        return np.sum(np.multiply(x, x, dtype=np.float64))

    x = np.array([1e30], np.float32)
    value, gradient = srcdiff.value_and_grad(squares, engine="source")(x)
    assert (value, gradient.tolist()) == (squares(x), (2 * x).tolist())


def test_a_keyword_without_a_rule_is_refused():
    def weighted(x):
        return np.quantile(x, 0.5, method="inverted_cdf", weights=[1, 2])

    with pytest.raises(srcdiff.ReverseNotImplementedError, match="`weights`"):
        srcdiff.grad(weighted)(np.array([1.0, 2.0]))


@pytest.mark.parametrize("order", range(4))
def test_polygamma_and_bessel_agree_with_scipy(order):
    for x in (1e-3, 0.5, 3.7, 19.9, 20.1, 650.0, -0.3, -7.25):
        assert polygamma(order, x) == pytest.approx(scipy.special.polygamma(order, x), rel=1e-12)
        assert bessel_i(order, x) == pytest.approx(scipy.special.iv(order, x), rel=1e-12, abs=0)


def test_recurrence_agrees_with_its_loop_at_every_length():
    rng = np.random.default_rng(0)
    for count in range(35):
        factors, terms = rng.normal(size=(2, count))
        want = terms.copy()
        for i in range(1, count):
            want[i] += factors[i - 1] * want[i - 1]
        np.testing.assert_allclose(recurrence(factors[:-1], terms), want, rtol=1e-11)


@pytest.mark.filterwarnings("ignore:floating point number truncated")
@pytest.mark.parametrize("name", ["yn", "kn", "expn", "spherical_jn", "spherical_kn"])
def test_an_order_loses_its_fraction_as_in_scipy(name):
    function, x = getattr(scipy.special, name), np.array([0.6, 1.4, 1.1])
    gradient = srcdiff.grad(lambda x, n: np.sum(function(n, x)))
    np.testing.assert_allclose(gradient(x, np.array([0.2, 0.9, 2.5])), gradient(x, [0, 0, 2]))
