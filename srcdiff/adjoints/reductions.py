"""Sums, extremes and other functions that take an axis away."""

import numpy as np

from srcdiff.rules.registry import adjoint, d
from srcdiff.runtime.arrays import keep, unreduce


@adjoint(np.sum)
def sum_(y, a, axis=None, *, keepdims=False):
    d[a] = unreduce(d[y], a, axis, keepdims)


@adjoint(np.mean)
def mean(y, a, axis=None, *, keepdims=False):
    d[a] = unreduce(d[y] / count_along(a, axis), a, axis, keepdims)


def count_along(a, axis):
    """How many entries a reduction takes together."""
    if axis is None:
        return np.size(a)
    count = 1
    for each in axis if isinstance(axis, tuple) else (axis,):
        count = count * np.shape(a)[each]
    return count


@adjoint(np.max, np.min, np.amax, np.amin)
def extreme(y, a, axis=None, *, keepdims=False):
    chosen = a == unreduce(y, a, axis, keepdims)
    d[a] = keep(chosen, unreduce(d[y] / np.sum(chosen, axis, keepdims=keepdims), a, axis, keepdims))
