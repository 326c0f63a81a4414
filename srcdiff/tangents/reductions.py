"""Sums, extremes and other functions that take an axis away."""

import numpy as np

from srcdiff.rules.registry import d, linear, tangent_
from srcdiff.runtime.arrays import keep, unreduce

linear(np.sum, "a")
linear(np.mean, "a")


@tangent_(np.max, np.min, np.amax, np.amin)
def extreme(y, a, axis=None, *, keepdims=False):
    chosen = a == unreduce(y, a, axis, keepdims)
    total = np.sum(keep(chosen, d[a]), axis, keepdims=keepdims)
    d[y] = total / np.sum(chosen, axis, keepdims=keepdims)
