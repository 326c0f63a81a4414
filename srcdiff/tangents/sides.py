"""`abs` at its kink, on the tape."""

import numpy as np

from srcdiff.rules.registry import d, tangent_
from srcdiff.runtime.numerics.sides import unknown_slope


@tangent_(unknown_slope, constants=("mask",))
def not_a_number(y, x, mask, always=False):
    d[y] = np.where(mask & (d[x] != 0), np.nan, unknown_slope(x, mask, always))
