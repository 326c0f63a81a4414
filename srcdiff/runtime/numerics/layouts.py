"""The orders of `ravel` and `reshape` that depend on how an array lies in memory."""

from __future__ import annotations

from typing import Any

import numpy as np


def reading_order(a: Any, order: Any) -> Any:
    """Where in `np.ravel(a)` each entry of `np.ravel(a, order)` is. It reads only the strides."""
    if order in ("A", "a"):
        order = "F" if np.isfortran(np.asarray(a)) else "C"
    # A ufunc lays out its result in the order in which NumPy walks through the operand.
    positions = np.empty_like(np.isnan(a), np.intp)
    positions[...] = np.arange(positions.size).reshape(positions.shape)
    return positions.ravel(order)


def fixed_order(a: Any, order: Any) -> Any:
    """`order` for `np.reshape(a, ...)`, as one that means the same for any other array."""
    return ("F" if np.isfortran(np.asarray(a)) else "C") if order in ("A", "a") else order
