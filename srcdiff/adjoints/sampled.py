"""Functions of sampled data: interpolation, binning and unwrapping."""

import numpy as np

from srcdiff.rules.registry import adjoint, constant, d
from srcdiff.runtime.arrays import keep, scatter
from srcdiff.runtime.numerics.order_statistics import is_sorted, knots_passed

constant(is_sorted, knots_passed)


@adjoint(np.interp)
def interp(y, x, xp, fp, left=None, right=None, period=None):
    low, high, fraction, slope, before, after = segments(x, xp, fp, period)
    d[x] = keep(~(before | after), d[y] * slope)
    moving = keep(~(before | after), -d[y] * slope)
    d[xp] = spread(moving, low, high, fraction, xp)
    inside = d[y]
    if left is not None and period is None:
        d[left] = np.sum(keep(before, d[y]))
        inside = keep(~before, inside)
    if right is not None and period is None:
        d[right] = np.sum(keep(after, d[y]))
        inside = keep(~after, inside)
    d[fp] = spread(inside, low, high, fraction, fp)


def segments(x, xp, fp, period):
    """The knots on either side of `x`, its fraction of the way, the slope, and if it is outside."""
    if period is not None:
        period = abs(period)
        order = np.argsort(xp % period)
        order = np.concatenate((order[-1:], order, order[:1]))
        turns = np.concatenate(([-1], np.zeros(len(xp)), [1]))
        x, xp = x % period, xp[order] % period + turns * period
    passed = knots_passed(xp, x, period is not None or is_sorted(xp))
    high = np.minimum(np.maximum(passed, 1), len(xp) - 1)
    low = np.maximum(high - 1, 0)
    width = xp[high] - xp[low]
    width = width + (width == 0)
    fraction = np.where(x < xp[0], 0.0, np.where(x > xp[-1], 1.0, 1 - (xp[high] - x) / width))
    if period is not None:
        low, high = order[low], order[high]
    return low, high, fraction, (fp[high] - fp[low]) / width, x < xp[0], x > xp[-1]


def spread(values, low, high, fraction, knots):
    shape = np.shape(knots)
    return scatter(values * (1 - fraction), low, shape) + scatter(values * fraction, high, shape)


@adjoint(np.bincount)
def bincount(y, x, weights=None, minlength=0):
    d[weights] = d[y][np.asarray(x)]


@adjoint(np.unwrap, constants=("discont",))
def unwrap(y, p, discont=None, axis=-1, *, period=2 * np.pi):
    d[p] = d[y]
    d[period] = np.sum(d[y] * np.rint((y - p) / period))
