"""Running totals, products and extremes.

Each result is a function of the one before and of one new entry. Its derivative is therefore a
linear recurrence, whose factors are the slopes in the result before.
"""

import numpy as np

from srcdiff.adjoints.axes import leading, shaped_like, trailing
from srcdiff.adjoints.elementary import gap
from srcdiff.adjoints.reductions import can_divide, merged_first
from srcdiff.rules.registry import adjoint, d
from srcdiff.runtime.arrays import keep
from srcdiff.runtime.numerics.scans import recurrence

RUNNING_EXTREMES = [each.accumulate for each in (np.maximum, np.minimum, np.fmax, np.fmin)]


@adjoint(np.cumsum)
def cumsum(y, a, axis=None, dtype=None):
    d[a] = unflattened(sums_from_the_end(d[y], axis), a)


@adjoint(np.cumprod)
def cumprod(y, a, axis=None, dtype=None):
    if can_divide(y, a):
        d[a] = unflattened(sums_from_the_end(d[y] * y, axis), a) / a
    else:
        totals = backwards(merged_first(a, axis)[1:], merged_first(d[y], axis))
        d[a] = unflattened(restored(totals * products_before(y, axis), axis), a)


@adjoint(*RUNNING_EXTREMES)
def running_extreme(y, array, axis=0, dtype=None):
    own = shares_of_extreme(leading(y, axis), leading(array, axis))
    d[array] = trailing(keep(own != 0, own * backwards(1 - own[1:], leading(d[y], axis))), axis)


@adjoint(np.logaddexp.accumulate)
def running_log_sum_exp(y, array, axis=0, dtype=None):
    rows = leading(y, axis)
    totals = backwards(np.exp(gap(rows[:-1], rows[1:])), leading(d[y], axis))
    d[array] = trailing(totals, axis) * np.exp(gap(array, y))


@adjoint(recurrence)
def solved(y, factors, terms):
    totals = backwards(factors, d[y])
    d[factors] = totals[1:] * y[:-1]
    d[terms] = totals


def backwards(factors, terms):
    """The transposed recurrence, which runs from the last entry to the first."""
    return recurrence(factors[::-1], terms[::-1])[::-1]


def sums_from_the_end(a, axis):
    if np.ndim(a) == 1:
        return np.cumsum(a[::-1])[::-1]
    return np.flip(np.cumsum(np.flip(a, axis), axis), axis)


def unflattened(scanned, a):
    """`scanned` in the shape of `a`, which a scan with `axis=None` has flattened."""
    return scanned if np.ndim(scanned) == np.ndim(a) else shaped_like(scanned, a)


def restored(rows, axis):
    return rows if axis is None else trailing(rows, axis)


def products_before(y, axis):
    rows = merged_first(y, axis)
    return np.concatenate((np.ones_like(rows[:1]), rows[:-1]))


def shares_of_extreme(y, a):
    """Each entry's part in its own running extreme: 1 if it sets a record, a half if it ties."""
    ties = np.concatenate((np.zeros_like(y[:1]), y[1:] == y[:-1]))
    return keep(a == y, 1 - ties / 2)
