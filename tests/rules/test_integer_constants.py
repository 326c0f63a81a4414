"""Integers and flags beside an active value, as images and masks are. They must not wrap around."""

import numpy as np
import pytest
from scipy import special, stats

import srcdiff
from support import rule_checks as checks
from support.rule_checks import Point

X = np.array([0.7, 0.4, 1.3, 0.9])
CONSTANTS = {
    "uint8": np.array([0, 2, 100, 200], np.uint8),
    "int8": np.array([-128, 0, 100, 5], np.int8),
    "uint16 scalar": np.uint16(300),
    "bool": np.array([True, False, True, True]),
}


def products(x, k):
    return -np.sum(x * k) - 2 * np.sum(k * (3 * x) * k) - x @ (k * np.ones(4, k.dtype))


def quotients(x, k):
    return np.sum(k / x) - np.sum((k - x) ** 2)


def angles(x, k):
    return np.sum(np.arctan2(x, k) + np.hypot(k, x) + np.logaddexp(k, x) + np.maximum(k, x))


def powers(x, k):
    return np.sum((1 + x / 100) ** k + np.maximum(k, True) ** (x / 10))


def orders(x, k):
    return special.jv(k, x)


@pytest.mark.parametrize("engine", ["source", "tape"])
@pytest.mark.parametrize("constant", CONSTANTS)
@pytest.mark.parametrize("f", [products, quotients, angles, powers, orders])
def test_both_modes(f, constant, engine):
    checks.both_modes(Point(f, (X, CONSTANTS[constant]), (0,), engine))


@pytest.mark.parametrize("engine", ["source", "tape"])
@pytest.mark.parametrize("constant", CONSTANTS)
def test_counts_of_a_distribution(constant, engine):
    def f(p, k):
        return np.sum(stats.binom.logpmf(k, np.uint8(250), p))

    p, k = X / 2, abs(CONSTANTS[constant] // 2)
    value, gradient = srcdiff.value_and_grad(f, engine=engine)(p, k)
    # Not `f(p, k)`: SciPy 1.18 takes the factorials of narrow integers in single precision.
    wide = k.astype(int)
    np.testing.assert_allclose(value, np.sum(stats.binom.logpmf(wide, 250, p)), rtol=1e-12)
    np.testing.assert_allclose(gradient, wide / p - (250 - wide) / (1 - p), rtol=1e-12)


@pytest.mark.parametrize("jit", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_range_from_an_unsigned_zero(jit):
    def f(x, bounds):
        product = 1.0
        for i in range(bounds[0], bounds[1]):
            product *= x[i]
        return product

    gradient = srcdiff.grad(f, jit=jit)(np.array([2.0, 3.0, 5.0]), np.array([0, 2], np.uint32))
    assert gradient.tolist() == [3, 2, 0]


def test_factors_are_not_regrouped_into_an_overflow():
    checks.both_modes(Point(lambda x, k: np.sum(x * k * k), (X, np.int64(2**40)), (0,)))
