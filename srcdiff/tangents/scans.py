"""Running totals, products and extremes."""

import numpy as np

from srcdiff.adjoints.axes import leading, trailing
from srcdiff.adjoints.elementary import gap
from srcdiff.adjoints.reductions import can_divide, merged_first
from srcdiff.adjoints.scans import RUNNING_EXTREMES, products_before, restored, shares_of_extreme
from srcdiff.rules.registry import d, linear, tangent_
from srcdiff.runtime.arrays import keep
from srcdiff.runtime.numerics.scans import recurrence

linear(np.cumsum, "a")


@tangent_(np.cumprod)
def cumprod(y, a, axis=None, dtype=None):
    if can_divide(y, a):
        d[y] = y * np.cumsum(d[a] / a, axis)
    else:
        terms = merged_first(d[a], axis) * products_before(y, axis)
        d[y] = restored(recurrence(merged_first(a, axis)[1:], terms), axis)


@tangent_(*RUNNING_EXTREMES)
def running_extreme(y, array, axis=0, dtype=None):
    own = shares_of_extreme(leading(y, axis), leading(array, axis))
    d[y] = trailing(recurrence(1 - own[1:], keep(own != 0, own * leading(d[array], axis))), axis)


@tangent_(np.logaddexp.accumulate)
def running_log_sum_exp(y, array, axis=0, dtype=None):
    rows, terms = leading(y, axis), leading(d[array] * np.exp(gap(array, y)), axis)
    d[y] = trailing(recurrence(np.exp(gap(rows[:-1], rows[1:])), terms), axis)


@tangent_(recurrence)
def solved(y, factors, terms):
    carried = np.concatenate((np.zeros_like(y[:1]), d[factors] * y[:-1]))
    d[y] = recurrence(factors, d[terms] + carried)
