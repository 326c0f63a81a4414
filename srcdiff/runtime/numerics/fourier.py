"""Helpers for the rules of Fourier transforms."""

from __future__ import annotations

from typing import Any

import numpy as np


def scale_paired(spectrum: Any, factor: float, n: int, axis: int) -> Any:
    """Scale the terms of half a spectrum that also stand for a negative frequency.

    `n` is the length of the real signal. Only the constant and Nyquist terms have no such twin.

    >>> scale_paired(np.ones(3), 2.0, 4, -1)
    array([1., 2., 1.])
    """
    scaled = np.array(spectrum)
    np.swapaxes(scaled, 0, axis)[1 : (n + 1) // 2] *= factor
    return scaled
