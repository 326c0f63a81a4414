"""Elementwise functions that are a few choices, and `math`'s functions of sequences."""

import cmath
import math

import numpy as np

from srcdiff.rules.registry import composite, no_rule_for, restated


def unwrapped(a):
    """A scalar in place of an array with no axes, which `np.where` gives."""
    return a[()] if np.ndim(a) == 0 else a


def as_numbers(a):
    """An array in place of a list, so that operators and indices act on the entries."""
    return a if isinstance(a, (np.ndarray, np.generic, int, float, complex)) else np.asarray(a)


def length(function, vector):
    """The Euclidean norm as a float, for a `function` whose squares neither overflow nor vanish."""
    found = float(np.linalg.norm(np.asarray(vector, np.result_type(vector, np.float64))))
    if (found < 1e-150 or found == np.inf) and np.any(vector != 0) and np.all(np.isfinite(vector)):
        no_rule_for(function, "numbers whose squares are out of range")
    return found


@composite(np.select)
def select(condlist, choicelist, default=0):
    if len(condlist) != len(choicelist):
        raise ValueError("list of cases must be same length as list of conditions")
    result = default
    for condition, choice in zip(condlist[::-1], choicelist[::-1], strict=False):
        result = np.where(condition, choice, result)
    return result


@composite(np.nan_to_num)
def nan_to_num(x, copy=True, nan=0.0, posinf=None, neginf=None):
    x = np.asarray(x)
    result = made_finite(np.real(x), nan, posinf, neginf)
    if np.iscomplexobj(x):
        result = result + 1j * made_finite(np.imag(x), nan, posinf, neginf)
    if not copy:
        x[...] = result
    return unwrapped(result if copy else x)


def made_finite(x, nan, posinf, neginf):
    largest = np.finfo(x.dtype).max
    result = np.where(x == np.inf, largest if posinf is None else posinf, x)
    result = np.where(x == -np.inf, -largest if neginf is None else neginf, result)
    return np.where(np.isnan(x), nan, result)


@composite(np.divmod)
def divmod_(x, y):
    return np.floor_divide(x, y), np.remainder(x, y)


@restated(np.kaiser)
def kaiser(M, beta):
    middle = (M - 1) / 2
    offsets = (np.arange(M) - middle) / (middle + (M == 1))
    return np.i0(beta * np.sqrt(1 - offsets**2)) / np.i0(beta)


@composite(cmath.polar)
def polar(z):
    return abs(z), cmath.phase(z)


@composite(math.dist)
def dist(p, q):
    if len(p) != len(q):
        raise ValueError("both points must have the same number of dimensions")
    steps = np.subtract(p, q)
    if steps.ndim != 1:
        raise TypeError("the coordinates of a point must be numbers")
    return length(math.dist, steps)


if hasattr(math, "sumprod"):

    @composite(math.sumprod)
    def sumprod(p, q):
        return sum(a * b for a, b in zip(p, q, strict=True))
