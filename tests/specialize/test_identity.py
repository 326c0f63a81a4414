"""Which object an array is, as `is` and `id` tell it, survives the optimiser and the kernels."""

import numpy as np
import pytest

import srcdiff
from support.jit import private_cache  # noqa: F401

X = np.array([0.7, 1.3, 0.4])
pytestmark = pytest.mark.filterwarnings("ignore::srcdiff.JitFallbackWarning")
both_back_ends = pytest.mark.parametrize("jit", [False, pytest.param(True, marks=pytest.mark.slow)])


def equal_views(x):
    return x[0] * (x[:2] is x[:2]) + x[1]


def unchanged_product(x):
    y = np.sin(x)
    return x[0] * (y * 1 is y) + x[1] * (np.asarray(y) is y)


def distinct_by_id(x):
    first, second = np.sin(x), np.sin(x)
    return x[0] * (id(first) == id(second)) + x[1] * (len({id(y) for y in [x[1:], x[1:]]}) - 1)


def swapped(x):
    a, b = np.sin(x), np.cos(x)
    first, total = a, 0.0
    for i in range(len(x)):
        a, b = b, a
        total += x[i] * (a is first)
    return total


@both_back_ends
@pytest.mark.parametrize("f", [equal_views, unchanged_product, distinct_by_id, swapped])
def test_arrays_that_the_function_makes(f, jit):
    np.testing.assert_array_equal(srcdiff.grad(f, jit=jit)(X), [0.0, 1.0, 0.0])


def covariance(noise, a, b):
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i] + (noise if a is b else 0.0)
    return total


@both_back_ends
def test_arguments(jit):
    df, strided = srcdiff.grad(covariance, jit=jit), np.arange(6.0)[::2]
    assert (df(0.1, strided, strided), df(0.1, strided, strided[:])) == (3.0, 0.0)
    assert ("def kernel" in srcdiff.source(df, 0.1, X, X)) == jit


@both_back_ends
@pytest.mark.parametrize(
    "is_pythons",
    [
        lambda t: type(t) is float,
        lambda t: not isinstance(t, np.floating),
        lambda t: not hasattr(t, "dtype"),
    ],
)
def test_whose_number_it_is(is_pythons, jit):
    def f(x):
        last, total = 0.0, 0.0
        for i in range(len(x)):
            total += x[i] * is_pythons(last)
            last = x[i] if x[i] > 1 else 1.0
        return total

    np.testing.assert_array_equal(srcdiff.grad(f, jit=jit)(X), [1.0, 1.0, 0.0])
