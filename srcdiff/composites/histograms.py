"""Histograms. Counts are steps, but weights, densities and the edges themselves move smoothly."""

import numpy as np

from srcdiff.rules.registry import composite, constant, no_rule_for
from srcdiff.runtime.arrays import stop_gradient
from srcdiff.runtime.numerics.order_statistics import fixed_edges

constant(fixed_edges)


@composite(np.histogram_bin_edges)
def histogram_bin_edges(a, bins=10, range=None, weights=None):
    edges = fixed_edges(a, bins, range, weights)
    if np.ndim(bins) == 1:
        if len(bins) == 0 or np.any(np.isnan(edges)):
            no_rule_for(np.histogram, "bins without an edge, or with a NaN")
        return np.asarray(bins)
    if range is None and np.size(a) == 0:
        return edges
    low, high = (np.min(a), np.max(a)) if range is None else range
    fractions = np.linspace(0, 1, len(edges), dtype=edges.dtype)
    return edges + (1 - fractions) * motion(low) + fractions * motion(high)


def motion(x):
    """Zero, with the derivative of `x`. Adding it leaves NumPy's own values exactly as they are."""
    return x - stop_gradient(x)


@composite(np.histogram)
def histogram(a, bins=10, range=None, density=None, weights=None):
    edges = histogram_bin_edges(a, bins, range, weights)
    totals = binned([np.ravel(a)], [edges], flat_weights(weights, np.shape(a)))
    return totals / np.diff(edges).astype(float) / np.sum(totals) if density else totals, edges


@composite(np.histogram2d)
def histogram2d(x, y, bins=10, range=None, density=None, weights=None):
    if not isinstance(bins, (tuple, list)) or len(bins) != 2:
        bins = bins if np.shape(bins) == (2,) else (bins, bins)
    if len(x) != len(y):
        raise ValueError("x and y must have the same length.")
    totals, edges = histogramdd((x, y), bins, range, density, weights)
    return totals, edges[0], edges[1]


@composite(np.histogramdd)
def histogramdd(sample, bins=10, range=None, density=None, weights=None):
    columns = [np.asarray(each) for each in as_columns(sample)]
    if not isinstance(bins, (int, np.integer)) and len(bins) != len(columns):
        raise ValueError("The dimension of bins must be equal to the dimension of the sample x.")
    edges = [
        histogram_bin_edges(
            column,
            bins if isinstance(bins, (int, np.integer)) else bins[i],
            None if range is None else range[i],
        )
        for i, column in enumerate(columns)
    ]
    totals = binned(columns, edges, flat_weights(weights, columns[0].shape).astype(float))
    if density:
        volumes = np.diff(edges[0]).astype(float)
        for each in edges[1:]:
            volumes = np.multiply.outer(volumes, np.diff(each))
        totals = totals / volumes / np.sum(totals)
    return totals, edges


def as_columns(sample):
    if isinstance(sample, np.ndarray):
        return [sample] if sample.ndim == 1 else sample.T
    # Unlike an array's rows, the items of a list are the coordinates, unless they are numbers.
    return [sample] if np.ndim(sample[0]) == 0 else sample


def flat_weights(weights, shape):
    if weights is not None and np.shape(weights) != shape:
        raise ValueError("weights should have the same shape as the data")
    return np.ones(shape, np.intp).ravel() if weights is None else np.ravel(weights)


def binned(columns, edges, weights):
    """The last bin is closed. One more on either side takes what lies outside, and is dropped."""
    numbers = [
        np.searchsorted(each, column, "right") - (column == each[-1])
        for column, each in zip(columns, edges, strict=True)
    ]
    totals = np.zeros(tuple([len(each) + 1 for each in edges]), weights.dtype)
    np.add.at(totals, tuple(numbers), weights)
    return totals[(slice(1, -1),) * len(edges)]
