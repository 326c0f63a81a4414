"""Continue an array past its edges as SciPy's filters do, and fold such a border back in."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

Widths = Sequence[tuple[int, int]]
#: By the name in `ndimage` or `convolve2d`, the mode of `np.pad`.
PADDING = {
    **dict.fromkeys(["reflect", "grid-mirror", "symm", "symmetric"], "symmetric"),
    **dict.fromkeys(["wrap", "grid-wrap", "circular"], "wrap"),
    **dict.fromkeys(["constant", "grid-constant", "fill", "pad"], "constant"),
    "mirror": "reflect",
    "nearest": "edge",
}


def bordered(a: Any, widths: Widths, mode: str, fill: Any = 0) -> Any:
    """`a` with a border.

    >>> bordered(np.array([1.0, 2.0, 3.0]), [(2, 1)], "mirror")
    array([3., 2., 1., 2., 3., 2.])
    """
    padding: Any = PADDING[mode]
    options = {"constant_values": fill} if padding == "constant" else {}
    return np.pad(a, widths, padding, **options)


def folded(a: Any, widths: Widths, mode: str) -> Any:
    """The transpose of `bordered`: each entry of the border is added to the one that it repeats.

    >>> folded(np.ones(6), [(2, 1)], "mirror")
    array([1., 3., 2.])
    """
    padding: Any = PADDING[mode]
    a = a.copy()
    for axis, (before, after) in enumerate(widths):
        whole = np.moveaxis(a, axis, 0)
        stop = len(whole) - after
        inner = whole[before:stop]
        if padding != "constant" and (before or after):
            sources = np.pad(np.arange(len(inner)), (before, after), padding)
            for position in (*range(before), *range(stop, len(whole))):
                inner[sources[position]] += whole[position]
        a = np.moveaxis(inner, 0, axis)
    return a
