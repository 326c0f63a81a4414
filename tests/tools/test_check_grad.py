"""`check_grad` passes what is right, and points at what is wrong."""

import random
from dataclasses import dataclass

import numpy as np
import pytest

import srcdiff
from srcdiff import check_grad, d

X = np.array([0.5, -1.0, 2.0])


@dataclass
class Layer:
    w: np.ndarray
    units: int


def writes_to_its_argument(x):
    x *= x
    return np.sum(x)


@pytest.mark.parametrize(
    ("f", "args"),
    [
        (lambda x: np.sum(np.sin(x)), (X,)),
        (lambda x: np.sum(np.exp(x) * x), (X.astype(np.float32),)),
        (lambda z: np.sum(np.abs(z * z - 1j)), (X + 0.5j,)),
        (lambda x: (np.tanh(x), {"sum": np.sum(x)}), (X,)),
        (lambda p: np.sum(p["layer"].w ** 3) * p["b"], ({"layer": Layer(X, 3), "b": 2.0},)),
        (lambda x: x**3, (0,)),
        (lambda x: np.sum((x - X) ** 2), (X,)),
        (lambda x: np.log(x), (1e-9,)),
        (lambda x: np.sin(x) + 1, (1e-12,)),
        (lambda x: np.sin(x), (1e4,)),
        (lambda x: 1e12 + x * x, (3.0,)),
        (lambda x: np.sum(np.sin(x) ** 2), (np.linspace(-3, 3, 5000),)),
        (writes_to_its_argument, (X,)),
        (lambda a: a.ravel("K")[1] ** 2, (np.asfortranarray([X, 2 * X]),)),
        (lambda x, rng: np.sum(x * x * rng.random(3)), (X, np.random.default_rng(0))),
        (lambda x: np.sum(x * x * np.random.rand(3)), (X,)),
        (lambda x: x * x * random.random(), (1.5,)),
        (lambda x, rng: x * x * rng.random(), (1.5, random.Random(0))),
        (lambda x: np.nansum(x) ** 2, (np.array([1.0, np.nan]),)),
        (lambda x: np.sum(np.exp(x)), (np.array([1.0, -np.inf]),)),
    ],
)
def test_passes(f, args):
    before = srcdiff.flatten(args)[0]
    report = check_grad(f, *args)
    assert report, report
    assert "both modes agree" in str(report)
    np.testing.assert_array_equal(srcdiff.flatten(args)[0], before)


def slightly_wrong(factors, reverse=True, forward=True):
    def square(x):
        return x * x

    def adjoint(y, x):
        d[x] = 2 * x * d[y] * (factors if reverse else 1)

    def tangent(y, x):
        d[y] = 2 * x * d[x] * (factors if forward else 1)

    srcdiff.adjoint(square)(adjoint)
    srcdiff.tangent_(square)(tangent)
    return lambda x, scale=1.0: scale * np.sum(square(x))


@pytest.mark.parametrize(("reverse", "mode"), [(True, "reverse"), (False, "forward")])
def test_names_the_mode_and_the_worst_entry(reverse, mode):
    f = slightly_wrong(np.array([1.00001, 1.0001, 1.0]), reverse, not reverse)
    report = check_grad(f, X)
    assert not report
    assert f"{mode} mode disagrees with finite differences for 2 of 3 slopes" in str(report)
    assert "The worst is x[1]." in str(report)


@pytest.mark.parametrize("scale", [1e-20, 1e20])
def test_an_error_shows_at_any_scale(scale):
    assert not check_grad(slightly_wrong(1.001), X, scale=scale)


def test_an_error_shows_in_single_precision():
    assert not check_grad(slightly_wrong(1.01), X.astype(np.float32))


def test_finds_one_wrong_entry_among_thousands():
    factors = np.ones((50, 60))
    factors[31, 47] = 1.5
    report = check_grad(slightly_wrong(factors), np.linspace(1, 2, 3000).reshape(50, 60))
    assert "The worst is x[31, 47]." in str(report)


def test_names_a_nested_entry_of_a_keyword():
    def f(x, *, p):
        return x * np.sum(p["layer"].w) + srcdiff.stop_gradient(p["layer"].w[2])

    report = check_grad(f, 2.0, p={"layer": Layer(X, 3)}, wrt=("x", "p"))
    assert not report
    assert "The worst is p['layer'].w[2]." in str(report)


def test_says_which_mode_has_no_rule():
    def double(x):
        return 2 * x

    @srcdiff.adjoint(double)
    def double_adjoint(y, x):
        d[x] = 2 * d[y]

    report = check_grad(double, 1.0)
    assert report
    assert "Forward mode was not checked: `double` has no forward-mode rule" in str(report)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(
    ("f", "advice"),
    [
        (lambda x: x if x > 0 else 0.0, "kink or a jump"),
        (lambda x: x + (1.0 if x > 0 else 0.0), "kink or a jump"),
        (lambda x: np.sqrt(x), "check_finite=True"),
        (lambda x: x + np.random.default_rng().random(), "noisy, random"),
    ],
)
def test_explains_a_failure_that_is_no_fault_of_a_rule(f, advice):
    report = check_grad(f, 0.0)
    assert not report
    assert advice in str(report)


def from_the_answer(a):
    x = 1.0
    while abs(x * x - a) > 1e-12:
        x = (x + a / x) / 2
    return x


def shortcut(k):
    if k < -5:
        raise ValueError
    if k == 0:
        return 0.0
    return np.sin(k)


def shortcut_for_zeros(w):
    return np.sum(np.sin(w)) if w.any() else 0.0


def close_enough(a):
    return 1.0 if np.allclose(a, 1, rtol=0, atol=1e-14) else a * a


@pytest.mark.parametrize(
    ("f", "x", "line", "text"),
    [
        (from_the_answer, 1.0, 2, "while abs(x * x - a) > 1e-12:"),
        (shortcut, 0.0, 3, "if k == 0:"),
        (shortcut_for_zeros, np.zeros(2), 1, "if w.any() else"),
        (close_enough, 1.0, 1, "np.allclose(a, 1"),
        (lambda x: np.sum(np.where(x == 0.5, 0.25, x * x)), X, 0, "np.where(x == 0.5"),
    ],
)
def test_names_the_test_that_is_decided_at_a_tie(f, x, line, text):
    report = str(check_grad(f, x))
    assert f"test_check_grad.py:{f.__code__.co_firstlineno + line} is decided at a tie" in report
    assert text in report and "@srcdiff.implicit(residual)" in report
    assert "template" not in report


def test_blames_templates_only_if_one_is_in_use():
    assert "your own @srcdiff.adjoint templates" in str(
        check_grad(slightly_wrong(2, True, False), X)
    )
    report = str(check_grad(lambda x: x * srcdiff.stop_gradient(x), 3.0))
    assert "stop_gradient" in report and "template" not in report and "tie" not in report


@pytest.mark.parametrize(("f", "x"), [(lambda x: "text", 1.0), (lambda p: 1.0, {"n": 1})])
def test_nothing_to_check_is_an_error(f, x):
    with pytest.raises(srcdiff.ArgumentError):
        check_grad(f, x)
