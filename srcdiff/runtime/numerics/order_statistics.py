"""Where values fall among others: between which entries, in which bins, or above all."""

from __future__ import annotations

from typing import Any

import numpy as np

from srcdiff.errors import UnsupportedError

#: Among `n` entries, an interpolating method's rank grows with `q` at the rate `n` plus this.
RATES: dict[str, float] = {"linear": -1, "hazen": 0, "interpolated_inverted_cdf": 0, "weibull": 1}
RATES |= {"median_unbiased": 1 / 3, "normal_unbiased": 1 / 4}


def neighbours(
    a: Any, q: Any, whole: int, axis: Any, method: str, keepdims: bool
) -> tuple[Any, Any, Any, Any]:
    """The flat positions `low` and `high`, and the `rate` and `offset` of the way between them.

    A quantile is `a.flat[low]` moved towards `a.flat[high]` by the fraction `rate * q + offset`,
    where `q` is out of `whole`. Each result has the quantiles' shape. NaN is passed over.

    >>> [each.item() for each in neighbours([7.0, 3.0, 5.0], 75, 100, None, "linear", False)]
    [2, 0, 0.02, -1.0]
    """
    a, levels = np.asarray(a), np.reshape(q, (-1, 1))
    axes = tuple(np.arange(a.ndim)[slice(None) if axis is None else np.atleast_1d(axis)])
    places = np.moveaxis(np.arange(a.size).reshape(a.shape), axes, range(len(axes)))
    places = places.reshape(np.prod(places.shape[: len(axes)], dtype=int), -1)
    values = a.ravel()[places]
    places = np.take_along_axis(places, np.argsort(values, 0, kind="stable"), 0)
    counts = np.maximum(np.sum(~np.isnan(values), 0), 1)
    ranks = np.empty((len(levels), len(counts)))
    for count in np.unique(counts):
        # A quantile of 0, 1, 2 and so on is its own rank, by whichever method.
        ranks[:, counts == count] = np.quantile(np.arange(count), levels / whole, method=method)  # type: ignore[call-overload]
    below = np.clip(ranks.astype(np.intp), 0, np.maximum(counts - 2, 0))
    excess = RATES.get(method)
    moves = method == "linear" or (ranks > 0) & (ranks < counts - 1) & (excess is not None)
    rate = np.broadcast_to((counts + (excess or 0)) * moves / whole, ranks.shape)
    low = np.take_along_axis(places, below, 0)
    high = np.take_along_axis(places, np.minimum(below + 1, counts - 1), 0)
    rest = [1 if i in axes else n for i, n in enumerate(a.shape) if keepdims or i not in axes]
    shape = (*np.shape(q), *rest)
    offset = ranks - below - rate * levels
    return low.reshape(shape), high.reshape(shape), rate.reshape(shape), offset.reshape(shape)


def is_sorted(table: Any) -> bool:
    """NaN sorts last."""
    entries = np.ravel(table)
    if (entries[:-1] <= entries[1:]).all():
        return True
    return bool(((entries[:-1] <= entries[1:]) | (entries[1:] != entries[1:])).all())


def knots_passed(knots: Any, x: Any, are_sorted: bool) -> Any:
    """How many knots are at or below `x`, provided that every way to search them agrees."""
    if not are_sorted:
        known = np.where(np.isnan(knots), np.inf, knots)
        first = np.searchsorted(np.maximum.accumulate(known), x, "right")
        last = np.searchsorted(np.minimum.accumulate(known[::-1])[::-1], x, "right")
        if np.any(first != last):
            raise UnsupportedError(
                "`np.interp` is given an `xp` that does not increase where `x` falls in it, "
                "so its result is an accident of NumPy's search.",
                "Sort `xp` and `fp` by `np.argsort(xp)`.",
            )
    return np.searchsorted(knots, x, "right")


def fixed_edges(a: Any, bins: Any, limits: Any, weights: Any) -> Any:
    """NumPy's choice of a histogram's edges, as a constant."""
    return np.histogram_bin_edges(a, bins, limits, weights)


def extremes_at(a: Any, indices: Any, b: Any, name: str) -> Any:
    """A copy of `a` after `np.maximum.at(a, indices, b)`, or the same with another ufunc's name."""
    result = np.array(a)
    getattr(np, name).at(result, indices, b)
    return result
