"""Helpers for the rules of Fourier transforms."""

from __future__ import annotations

from typing import Any

import numpy as np


def resized(a: Any, shape: tuple[int, ...]) -> Any:
    """`a` cut to `shape`, or padded to it with zeros, at the end of each axis.

    >>> resized(np.ones((2, 1)), (1, 2))
    array([[1., 0.]])
    """
    if a.shape == shape:
        return a
    result = np.zeros(shape, a.dtype)
    common = tuple(map(slice, map(min, a.shape, shape)))
    result[common] = a[common]
    return result


def scale_paired(spectrum: Any, factor: float, n: int, axis: int) -> Any:
    """Scale the terms of half a spectrum that also stand for a negative frequency.

    `n` is the length of the real signal. Only the constant and Nyquist terms have no such twin.

    >>> scale_paired(np.ones(3), 2.0, 4, -1)
    array([1., 2., 1.])
    """
    scaled = np.array(spectrum)
    np.swapaxes(scaled, 0, axis)[1 : (n + 1) // 2] *= factor
    return scaled
