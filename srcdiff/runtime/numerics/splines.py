"""Helpers for the interpolation of `scipy.ndimage`."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import ndimage

#: Up to this length the two ends of a line feel each other, and SciPy's filter is not symmetric.
SHORT = 64
SYMMETRIC = ("reflect", "grid-mirror", "nearest", "grid-wrap")


def spline_filter_transposed(seed: Any, order: int, axis: int, mode: str) -> Any:
    """The transpose of `ndimage.spline_filter1d`."""
    lines = np.moveaxis(seed, axis, -1)
    length = lines.shape[-1]
    if length <= SHORT:
        result = lines @ ndimage.spline_filter1d(np.eye(length), order, 0, mode=mode)
    else:
        # Under a mirror, each entry but the two at the ends stands for two.
        counts = np.ones(length)
        counts[[0, -1]] = 1 if mode in SYMMETRIC else 0.5
        result = counts * ndimage.spline_filter1d(lines / counts, order, mode=mode)
    return np.moveaxis(result, -1, axis)


def source_index(index: Any, length: int, mode: str) -> Any:
    """The coefficient that stands at each index of a line that is continued by `mode`.

    >>> source_index(np.arange(-2, 5), 3, "mirror")
    array([2, 1, 0, 1, 2, 1, 0])
    """
    if mode in ("nearest", "grid-constant"):
        return np.clip(index, 0, length - 1)
    if mode == "grid-wrap":
        return index % length
    if mode in ("reflect", "grid-mirror"):
        return np.minimum(index % (2 * length), (-1 - index) % (2 * length))
    period = max(2 * length - 2, 1)
    return np.minimum(index % period, -index % period)
