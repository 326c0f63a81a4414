"""The one helper for singular points that is not elementwise."""

import numpy as np

from srcdiff.rules.registry import d, tangent_
from srcdiff.runtime.numerics.kinks import unknown_slope


@tangent_(unknown_slope, constants=("mask",))
def not_a_number(y, x, mask, always=False):
    d[y] = np.where(mask & (d[x] != 0), np.nan, unknown_slope(x, mask, always))
