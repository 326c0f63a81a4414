"""A value of unknown type is taken for a number, and the call starts again if it is not one."""

import functools
import math
from datetime import date, timedelta
from fractions import Fraction

import numpy as np
import pytest

import srcdiff

X = np.array([0.3, -0.5])
FLOWS = [(date(2024, 1, 1) + timedelta(days=73 * k), 1.0 + k) for k in range(30)]


def present_value(x):
    total = 0.0
    for day, amount in FLOWS:
        years = (day - FLOWS[0][0]).days / 365
        total += amount * math.exp(-x[0] * years) + x[1] * years
    return total


def test_arithmetic_after_an_unknown_value_is_typed():
    years, amounts = np.arange(30) / 5, np.arange(1.0, 31)
    wanted = [-np.sum(amounts * years * np.exp(-X[0] * years)), years.sum()]
    df = srcdiff.grad(present_value)
    np.testing.assert_allclose(df(X), wanted)
    np.testing.assert_allclose(srcdiff.tangent(present_value)(X, np.ones(2)), sum(wanted))
    text = srcdiff.source(df, X)
    assert "bind(" not in text
    assert text.count("expect_number(") == 1


def seasonal(x):
    days = [(day - FLOWS[0][0]).days for day, _ in FLOWS]
    return sum(x[0] * math.cos(count / 58) + x[1] * np.exp(-count / 365) for count in days)


def test_functions_of_an_unknown_constant_leave_the_rest_typed():
    days, df = 73 * np.arange(30), srcdiff.grad(seasonal)
    np.testing.assert_allclose(df(X), [np.cos(days / 58).sum(), np.exp(-days / 365).sum()])
    assert "bind(" not in srcdiff.source(df, X)


def scaled_by(table):
    lookup = functools.cache(table.__getitem__)

    @functools.cache
    def weight(k):
        return lookup(k)

    def f(x, k):
        x[0] *= 2
        return np.sum(x[0] ** 2 * weight(k))

    return f


ODD_ONES = [2.0, 3, True, np.array([1.0, 4.0]), np.float32(0.5), Fraction(1, 4)]


@pytest.mark.parametrize("transform", ["grad", "vjp", "tangent", "jacobian", "hessian"])
@pytest.mark.parametrize("first", [0, 3])
def test_a_surprise_starts_the_call_again(transform, first):
    f, x = scaled_by(ODD_ONES), X.copy()
    df = getattr(srcdiff, transform)(f)
    for k in (first, *range(5)):
        if transform == "vjp":
            found = df(x, k)[1](1.0)[0]
        elif transform == "tangent":
            found = df(x, k, np.array([1.0, 0.0]))
        else:
            found = df(x, k).flat[0] * (X[0] if transform == "hessian" else 1)
        np.testing.assert_allclose(found, 8 * X[0] * float(np.sum(ODD_ONES[k])), rtol=1e-6)
        np.testing.assert_array_equal(x, X)


@functools.cache
def ones(count):
    return np.ones(count)


LOG = []


def logs(x):
    LOG.append("called")
    return np.sum(x[0] * ones(3))


def draws(x, rng):
    return rng.random() * x[1] + np.sum(x[0] * ones(3))


def consumes(x, items):
    total = 0.0
    for item in items:
        total += x[1] * item
    return total + np.sum(x[0] * ones(3))


def sums(x, items):
    return x[1] * sum(items) + np.sum(x[0] * ones(3))


def sums_exactly(x, items):
    return x[1] * math.fsum(items) + np.sum(x[0] * ones(3))


def unpacks(x, items):
    first, second = items
    return x[1] * (first + second) + np.sum(x[0] * ones(3))


def test_effects_happen_once():
    rng, twin = np.random.default_rng(0), np.random.default_rng(0)
    np.testing.assert_allclose(srcdiff.grad(logs)(X), [3, 0])
    assert LOG == ["called"]
    np.testing.assert_allclose(srcdiff.grad(draws)(X, rng), [3, twin.random()])
    assert rng.random() == twin.random()


@pytest.mark.parametrize("f", [consumes, sums, sums_exactly, unpacks])
@pytest.mark.parametrize("make", [iter, lambda items: (item for item in items)])
def test_an_iterator_is_read_once(f, make):
    np.testing.assert_allclose(srcdiff.grad(f)(X, make([2.0, 5.0])), [3, 7])


COUNTS = np.zeros(1)


def counts(v, tally):
    tally[0] += 1
    return np.array([v, v])


def squares(v, tally):
    return v * v


@functools.cache
def chosen(name):
    return globals()[name]


def through_unknown_callee(x, name):
    value = chosen(name)(x[0], COUNTS)
    return np.sum(x[1] * value + 3 * x[1] * value)


def test_an_unknown_callee_costs_one_call():
    df = srcdiff.grad(through_unknown_callee)
    np.testing.assert_allclose(df(X, "squares"), [8 * X[0] * X[1], 4 * X[0] ** 2])
    assert srcdiff.source(df, X, "squares").count("bind(") == 1
    before = COUNTS[0]
    np.testing.assert_allclose(df(X, "counts"), [8 * X[1], 8 * X[0]])
    assert COUNTS[0] == before + 1


def test_an_exported_module_does_not_start_again():
    module, df = {}, srcdiff.grad(present_value)
    wanted, text = df(X), srcdiff.export(df, X)
    exec(text, module)
    assert "Surprise" not in text
    np.testing.assert_allclose(module["grad_present_value"](X), wanted)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::srcdiff.JitFallbackWarning")
def test_a_surprise_passes_through_a_kernel():
    df = srcdiff.grad(scaled_by(ODD_ONES), jit=True)
    for k in range(5):
        wanted = 8 * X[0] * float(np.sum(ODD_ONES[k]))
        np.testing.assert_allclose(df(X, k), [wanted, 0], rtol=1e-6)
