"""Medians and quantiles, which lie on the line between two neighbours in sorted order."""

import numpy as np

from srcdiff.adjoints.quantiles import as_axes, leading_axes, weights_in_median
from srcdiff.rules.registry import d, tangent_
from srcdiff.runtime.arrays import keep
from srcdiff.runtime.numerics.order_statistics import neighbours


@tangent_(np.median)
def median(y, a, axis=None, *, keepdims=False):
    weights = weights_in_median(y, a, axis, keepdims)
    d[y] = np.sum(keep(weights != 0, d[a] * weights), as_axes(axis), keepdims=keepdims)


@tangent_(np.nanmedian)
def nanmedian(y, a, axis=None, *, keepdims=False):
    d[y] = moved(d[a], 0.0, a, 0.5, 1, axis, "linear", keepdims)


@tangent_(np.quantile, np.nanquantile)
def quantile(y, a, q, axis=None, *, method="linear", keepdims=False):
    d[y] = moved(d[a], d[q], a, q, 1, axis, method, keepdims)


@tangent_(np.percentile, np.nanpercentile)
def percentile(y, a, q, axis=None, *, method="linear", keepdims=False):
    d[y] = moved(d[a], d[q], a, q, 100, axis, method, keepdims)


def moved(da, dq, a, q, whole, axis, method, keepdims):
    low, high, rate, offset = neighbours(a, q, whole, axis, method, keepdims)
    fraction = rate * leading_axes(q, low) + offset
    entries, steps = np.ravel(a), np.ravel(da)
    ends = keep(fraction != 1, (1 - fraction) * steps[low]) + keep(
        fraction != 0, fraction * steps[high]
    )
    gaps = keep(np.isfinite(entries[high] - entries[low]), entries[high] - entries[low])
    return ends + leading_axes(dq, low) * (rate * gaps)
