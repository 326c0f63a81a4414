"""Medians and quantiles, which lie on the line between two neighbours in sorted order."""

import numpy as np

from srcdiff.adjoints.reductions import merged_first, winners
from srcdiff.rules.registry import adjoint, constant, d
from srcdiff.runtime.arrays import keep, scatter, unbroadcast, unreduce
from srcdiff.runtime.numerics.order_statistics import neighbours

constant(neighbours)


@adjoint(np.median)
def median(y, a, axis=None, *, keepdims=False):
    weights = weights_in_median(y, a, axis, keepdims)
    d[a] = keep(weights != 0, unreduce(d[y], a, as_axes(axis), keepdims) * weights)


@adjoint(np.nanmedian)
def nanmedian(y, a, axis=None, *, keepdims=False):
    d[a] = shares(d[y], a, 0.5, 1, axis, "linear", keepdims)[0]


@adjoint(np.quantile, np.nanquantile)
def quantile(y, a, q, axis=None, *, method="linear", keepdims=False):
    d[a], d[q] = shares(d[y], a, q, 1, axis, method, keepdims)


@adjoint(np.percentile, np.nanpercentile)
def percentile(y, a, q, axis=None, *, method="linear", keepdims=False):
    d[a], d[q] = shares(d[y], a, q, 100, axis, method, keepdims)


def as_axes(axis):
    return tuple(axis) if isinstance(axis, list) else axis


def weights_in_median(y, a, axis, keepdims):
    """The lower and the upper middle value each count a half, shared among their ties."""
    ordered = np.sort(merged_first(a, axis), 0)
    both = ordered[(len(ordered) - 1) // 2], ordered[len(ordered) // 2]
    if keepdims:
        both = np.reshape(both[0], np.shape(y)), np.reshape(both[1], np.shape(y))
    weights = 0.0
    for middle in both:
        chosen, ties = winners(middle, a, as_axes(axis), keepdims, None, True)
        weights = weights + chosen * unreduce(0.5 / ties, a, as_axes(axis), keepdims)
    return weights


def leading_axes(q, y):
    """`q`, ready to broadcast against the quantiles, whose first axes are its own."""
    return q if np.ndim(q) == 0 else q[(..., *(None,) * (np.ndim(y) - np.ndim(q)))]


def shares(adjoint, a, q, whole, axis, method, keepdims):
    """The adjoints of `a` and of `q`."""
    low, high, rate, offset = neighbours(a, q, whole, axis, method, keepdims)
    levels, entries = leading_axes(q, low), np.ravel(a)
    fraction = rate * levels + offset
    flat = scatter(keep(fraction != 1, adjoint * (1 - fraction)), low, entries.shape)
    flat = flat + scatter(keep(fraction != 0, adjoint * fraction), high, entries.shape)
    slopes = unbroadcast(adjoint * rate * (entries[high] - entries[low]), levels)
    return np.reshape(flat, np.shape(a)), np.reshape(slopes, np.shape(q))
