"""Slopes whose usual formula is quick, but fails far out. Each has a rule.

The usual formula runs first, and one cheap test says whether to compute anything again. On a small
array, `argmin` makes that test in a fifth of the time that `min` takes.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

#: Above these, a difference from 1 keeps four digits in single precision, and eleven in double.
SATURATED, SATURATED_DOUBLE = 1e-3, 1e-5
#: NumPy subtracts from this sooner than from a Python float.
ONE = np.ones(())


def tanh_slope(x: Any, y: Any) -> Any:
    """`1 - y * y`, where `y = tanh(x)`, even where `y` has rounded to 1.

    >>> print(f"{tanh_slope(20.0, np.tanh(20.0)):.3e}")
    1.699e-17
    """
    slope: Any
    if type(y) is float:
        slope = 1.0 - y * y
        if slope > SATURATED_DOUBLE:
            return slope
    elif type(y) is np.ndarray and y.dtype is ONE.dtype and y.ndim and y.size:
        slope = np.square(y)
        np.subtract(ONE, slope, slope)
        if slope.item(slope.argmin()) > SATURATED_DOUBLE:
            return slope
    else:
        slope = 1.0 - y * y
    return repaired(slope, slope, x, 2)


def expit_slope(x: Any, y: Any) -> Any:
    """`y * (1 - y)`, where `y = expit(x)`, even where `y` has rounded to 1."""
    if type(y) is np.ndarray and y.dtype is ONE.dtype and y.ndim and y.size:
        rest = ONE - y
        if rest.item(rest.argmin()) > SATURATED_DOUBLE:
            return np.multiply(y, rest, rest)
    rest = 1.0 - y
    return repaired(y * rest, rest, x, 1)


def repaired(slope: Any, margin: Any, x: Any, rate: int) -> Any:
    """`slope`, with that of `rate * expit(rate * x)` wherever the `margin` is small."""
    if type(slope) is np.ndarray:
        if slope.size and not margin.item(margin.argmin()).real > SATURATED:
            lost = np.abs(margin) <= SATURATED
            far = np.asarray(x)[lost]
            small = np.exp(np.where(far.real > 0, -1.0, 1.0) * far) ** rate
            slope[lost] = rate * rate * small / (1 + small) ** 2
        return slope
    if not abs(margin) <= SATURATED:
        return slope
    small = (math.exp if isinstance(x, float) else np.exp)(-1.0 * x if x.real > 0 else x) ** rate
    return type(slope)(rate * rate * small / (1 + small) ** 2)


def over_squares(a: Any, b: Any, squares: Any) -> Any:
    """`a / squares`, where `squares = a * a + b * b`, even if those are out of range.

    >>> over_squares(np.array([3.0, 3e-200]), np.array([4.0, 4e-200]), np.array([25.0, 0.0]))
    array([1.2e-001, 1.2e+199])
    """
    least = most = squares
    if type(squares) is np.ndarray:
        least = squares.item(squares.argmin()) if squares.size else 1
        most = squares.item(squares.argmax()) if squares.size else 1
    if least > 1e-30 and most < 1e30:
        return a / squares
    radius = np.hypot(a, b)
    found = a / radius / radius
    return float(found) if type(squares) is float else found
