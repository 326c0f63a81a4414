"""The derivatives of SciPy's interpolating curves, which each class offers in its own way."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import interpolate


def curve_at(curve: Any, x: Any, nu: int = 0) -> Any:
    """The derivative of order `nu`.

    >>> curve_at(interpolate.interp1d([0, 1, 3], [0, 2, 3]), np.array([0.5, 2.0]), 1)
    array([2. , 0.5])
    """
    if nu == 0:
        return curve(x)
    if isinstance(curve, interpolate.interp1d):
        return legacy_derivative(curve, x, nu)
    if isinstance(curve, interpolate.UnivariateSpline):
        knots = curve.get_knots()
        if nu > len(curve.get_coeffs()) - len(knots) + 1:
            return np.zeros(np.shape(x))
        is_held = (curve.ext == 3) & ((x < knots[0]) | (x > knots[-1]))
        return np.where(is_held, 0.0, curve(x, nu))
    return curve(x, nu)


def legacy_derivative(curve: Any, x: Any, nu: int) -> Any:
    """`interp1d` has no public way to tell its kind, but is frozen."""
    shape = (*np.shape(x), *curve.y.shape[1:])
    if curve._kind == "spline":
        slopes = curve._spline(np.ravel(x), nu)
    elif curve._kind == "linear" and nu == 1:
        right = np.clip(np.searchsorted(curve.x, np.ravel(x)), 1, len(curve.x) - 1)
        slopes = ((curve.y[right] - curve.y[right - 1]).T / (curve.x[right] - curve.x[right - 1])).T
    else:
        return np.zeros(shape, curve.y.dtype)
    if not curve._extrapolate:
        slopes[np.ravel((x < curve.x[0]) | (x > curve.x[-1]))] = 0
    return slopes.reshape(shape)
