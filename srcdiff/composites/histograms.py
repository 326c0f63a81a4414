"""Histograms. Counts are steps, but weights, densities and the edges themselves move smoothly."""

import numpy as np

from srcdiff.rules.registry import composite
from srcdiff.runtime.arrays import stop_gradient


@composite(np.histogram_bin_edges)
def histogram_bin_edges(a, bins=10, range=None, weights=None):
    if not isinstance(bins, str) and np.ndim(bins) == 1:
        return np.asarray(bins)
    fixed = np.histogram_bin_edges(*stop_gradient((a, bins, range, weights)))
    low, high = (np.min(a), np.max(a)) if range is None else range
    return following(fixed, low, high)


def following(edges, low, high):
    """Even edges with exactly the given values, which move as their two limits do."""
    fractions = np.linspace(0, 1, len(edges), dtype=edges.dtype)
    return (
        edges
        + (1 - fractions) * (low - stop_gradient(low))
        + fractions * (high - stop_gradient(high))
    )


@composite(np.histogram)
def histogram(a, bins=10, range=None, density=None, weights=None):
    edges = np.histogram_bin_edges(a, bins, range, weights)
    totals = np.histogram(stop_gradient(a), stop_gradient(edges))[0]
    if weights is not None:
        weights = np.asarray(weights)
        if weights.shape != np.shape(a):
            raise ValueError("weights should have the same shape as a.")
        totals = np.zeros(len(edges) + 1, weights.dtype)
        np.add.at(totals, bin_numbers(a, edges), weights)
        totals = totals[1:-1]
    return totals / np.diff(edges).astype(float) / np.sum(totals) if density else totals, edges


def bin_numbers(a, edges):
    """Counted from 1, with a bin on either side for what is outside. The last one is closed."""
    return np.searchsorted(edges, a, "right") - np.equal(a, edges[-1])
