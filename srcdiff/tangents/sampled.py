"""Functions of sampled data: interpolation, binning and unwrapping."""

import numpy as np

from srcdiff.adjoints.sampled import segments
from srcdiff.rules.registry import d, linear, tangent_
from srcdiff.runtime.arrays import keep

linear(np.bincount, "weights")


@tangent_(np.interp)
def interp(y, x, xp, fp, left=None, right=None, period=None):
    low, high, fraction, slope, before, after = segments(x, xp, fp, period)
    shift = d[x] - between(d[xp], low, high, fraction)
    total = between(d[fp], low, high, fraction) + keep(~(before | after), slope * shift)
    if left is not None and period is None:
        total = np.where(before, d[left], total)
    if right is not None and period is None:
        total = np.where(after, d[right], total)
    d[y] = total


def between(values, low, high, fraction):
    return values[low] * (1 - fraction) + values[high] * fraction


@tangent_(np.unwrap, constants=("discont",))
def unwrap(y, p, discont=None, axis=-1, *, period=2 * np.pi):
    d[y] = d[p] + d[period] * np.rint((y - p) / period)
