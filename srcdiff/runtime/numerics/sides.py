"""What the tape calls for `abs` at its kink; see `tape/recorders/kinks.py`."""

from __future__ import annotations

from typing import Any

import numpy as np


def sided_abs(x: Any, slopes: Any, pushes_forward: bool = False) -> Any:
    """`abs`, with these `slopes` where `x` is 0. They are 0 elsewhere."""
    return abs(x)


def unknown_slope(x: Any, mask: Any, always: bool = False) -> Any:
    """Zeros, whose derivative is NaN where `mask` is true. With `always`, even for a seed of 0."""
    return np.zeros_like(x)[()]
