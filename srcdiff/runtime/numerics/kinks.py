"""Functions with a kink, each with a rule that says what happens just at the kink."""

from __future__ import annotations

from typing import Any

import numpy as np


def abs_from_above(x: Any) -> Any:
    """`abs`, with slope 1 at 0."""
    return abs(x)


def abs_from_below(x: Any) -> Any:
    """`abs`, with slope -1 at 0."""
    return abs(x)


def maximum_or_first(x: Any, y: Any) -> Any:
    """`np.maximum`, where a tie goes to `x`."""
    return np.maximum(x, y)


def minimum_or_first(x: Any, y: Any) -> Any:
    """`np.minimum`, where a tie goes to `x`."""
    return np.minimum(x, y)


def root_of_squares(squares: Any) -> Any:
    """A square root whose slope at 0 is 0, as that of a norm is."""
    return squares**0.5


def divisor(norm: Any) -> Any:
    """What to divide by for a quotient that is 0 where `norm` is.

    A norm has no second derivative there, so the slope of this is NaN.
    """
    if isinstance(norm, float):
        return norm or type(norm)(np.inf)
    return np.where(norm == 0, np.inf, norm)[()]


# The tape calls these for `abs` at its kink; see `tape/recorders/kinks.py`.


def sided_abs(x: Any, slopes: Any, pushes_forward: bool = False) -> Any:
    """`abs`, with these `slopes` where `x` is 0. They are 0 elsewhere."""
    return abs(x)


def unknown_slope(x: Any, mask: Any, always: bool = False) -> Any:
    """Zeros, whose derivative is NaN where `mask` is true. With `always`, even for a seed of 0."""
    return np.zeros_like(x)[()]
