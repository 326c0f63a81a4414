"""Averages, covariances, and the reductions that pass over NaN."""

import numpy as np

from srcdiff.adjoints.axes import as_tuple, counting, span
from srcdiff.adjoints.reductions import tally
from srcdiff.composites.elementwise import unwrapped
from srcdiff.rules.registry import composite, no_rule_for, restated


def filled(a, value):
    return np.where(np.isnan(a), value, a)


def present(a, where):
    return ~np.isnan(a) if where is True else ~np.isnan(a) & (np.asarray(where) != 0)


@composite(np.ptp)
def ptp(a, axis=None, *, keepdims=False):
    return np.max(a, axis, keepdims=keepdims) - np.min(a, axis, keepdims=keepdims)


@composite(np.nansum)
def nansum(a, axis=None, dtype=None, **options):
    return np.sum(filled(a, 0), axis, dtype, **options)


@composite(np.nanprod)
def nanprod(a, axis=None, dtype=None, **options):
    return np.prod(filled(a, 1), axis, dtype, **options)


@composite(np.nancumsum)
def nancumsum(a, axis=None, dtype=None):
    return np.cumsum(filled(a, 0), axis, dtype)


@composite(np.nancumprod)
def nancumprod(a, axis=None, dtype=None):
    return np.cumprod(filled(a, 1), axis, dtype)


@composite(np.nanmean)
def nanmean(a, axis=None, dtype=None, *, keepdims=False, where=True):
    known = present(a, where)
    total = np.sum(np.where(known, a, 0), axis, dtype, keepdims=keepdims)
    return total / tally(total, known, axis, keepdims)


@composite(np.nanvar)
def nanvar(a, axis=None, dtype=None, *, where=True, **options):
    return spread_of_known(np.var, a, axis, dtype, where, options)


@composite(np.nanstd)
def nanstd(a, axis=None, dtype=None, *, where=True, **options):
    return spread_of_known(np.std, a, axis, dtype, where, options)


def spread_of_known(function, a, axis, dtype, where, options):
    spread = function(filled(a, 0), axis, dtype, where=present(a, where), **options)
    # With too few entries left, NumPy gives NaN here and infinity in `var`.
    count = np.sum(present(a, where), axis, keepdims=options.get("keepdims", False))
    enough = count > options.get("correction", options.get("ddof", 0))
    return unwrapped(np.where(enough, spread, np.nan))


@composite(np.cumulative_sum)
def cumulative_sum(x, /, *, axis=None, dtype=None, include_initial=False):
    return cumulative(np.cumsum, 0, x, axis, dtype, include_initial)


@composite(np.cumulative_prod)
def cumulative_prod(x, /, *, axis=None, dtype=None, include_initial=False):
    return cumulative(np.cumprod, 1, x, axis, dtype, include_initial)


def cumulative(scan, identity, x, axis, dtype, include_initial):
    if axis is None and np.ndim(x) > 1:
        raise ValueError("For arrays which have more than one dimension `axis` is required.")
    totals = scan(x, axis, dtype)
    if not include_initial:
        return totals
    axis = axis or 0
    nothing = np.sum(np.zeros_like(span(totals, axis, 0, 0)), axis, keepdims=True)
    return np.concatenate((nothing + identity, totals), axis)


@composite(np.average)
def average(a, axis=None, weights=None, returned=False, *, keepdims=False):
    a = np.asarray(a)
    if weights is None:
        mean = np.mean(a, axis, keepdims=keepdims)
        total = a.size / np.size(mean)
    else:
        weights = aligned(np.asarray(weights, np.result_type(a, np.asarray(weights))), a, axis)
        total = np.sum(weights, axis, keepdims=keepdims)
        if np.any(total == 0):
            raise ZeroDivisionError("Weights sum to zero, can't be normalized")
        mean = np.sum(a * weights, axis, keepdims=keepdims) / total
    return (mean, np.zeros_like(mean) + total) if returned else mean


def aligned(weights, a, axis):
    """Weights that are given along `axis` only, ready to broadcast against `a`."""
    axes = () if axis is None else as_tuple(axis)
    if weights.ndim == a.ndim and (len(axes) != a.ndim or a.ndim == 1):
        if weights.shape != a.shape:
            raise ValueError("Shape of weights must be consistent with shape of a.")
        return weights
    if axis is None:
        raise TypeError("Axis must be specified when shapes of a and weights differ.")
    if weights.ndim == a.ndim and weights.shape == a.shape:
        return weights
    if weights.shape != tuple([a.shape[each] for each in axes]):
        raise ValueError("Shape of weights must be consistent with shape of a along the axis.")
    padded = weights[(..., *(None,) * (a.ndim - len(axes)))]
    return np.moveaxis(padded, tuple(counting(len(axes))), axes)


@restated(np.cov)
def cov(m, y=None, rowvar=True, bias=False, ddof=None, fweights=None, aweights=None, *, dtype=None):
    return np.squeeze(covariances(m, y, rowvar, bias, ddof, fweights, aweights, dtype))


def covariances(m, y, rowvar, bias, ddof, fweights, aweights, dtype):
    rows = variables(m, rowvar)
    if y is not None:
        others = variables(y, rowvar)
        if not rowvar and np.ndim(y) == 2 and np.shape(y)[0] == 1:
            others = others.T
        rows = np.concatenate((rows, others))
    rows = np.asarray(rows, np.result_type(rows, np.float64) if dtype is None else dtype)
    lost = (1 if bias == 0 else 0) if ddof is None else ddof
    if fweights is None and aweights is None:
        centred = rows - np.mean(rows, 1, keepdims=True)
        return centred @ np.conj(centred).T / max(rows.shape[1] - lost, 0)
    reliability = 1.0 if aweights is None else np.asarray(aweights)
    weights = reliability if fweights is None else np.asarray(fweights) * reliability
    if np.any(weights < 0):
        raise ValueError("weights cannot be negative")
    centred = rows - np.average(rows, 1, weights, keepdims=True)
    total = np.sum(weights)
    freedom = np.maximum(total - lost * np.sum(weights * reliability) / total, 0)
    return centred @ np.conj(centred * weights).T / freedom


def variables(m, rowvar):
    """One row for each variable."""
    m = np.asarray(m)
    if m.ndim > 2:
        raise ValueError("m has more than 2 dimensions")
    if m.size == 0:
        no_rule_for(np.cov, "an empty array")
    if m.ndim < 2:
        return np.reshape(m, (1, -1))
    return m if rowvar else m.T


@restated(np.corrcoef)
def corrcoef(x, y=None, rowvar=True, *, dtype=None):
    matrix = covariances(x, y, rowvar, False, None, None, None, dtype)
    spreads = np.sqrt(np.real(np.diag(matrix)))
    scaled = matrix / spreads[:, None] / spreads
    return scaled[0, 0] if y is None and np.ndim(x) < 2 else np.squeeze(scaled)
