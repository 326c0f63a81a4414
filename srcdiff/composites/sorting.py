"""Functions that order entries by value, as subscripts.

Equal entries keep their order, and where only one of them is kept, it is the first.
"""

from typing import Any

import numpy as np

from srcdiff.adjoints.axes import flattened
from srcdiff.rules.registry import composite, restated
from srcdiff.runtime.arrays import stop_gradient


@restated(np.sort)
def sort(a, axis=-1, kind=None, *, stable=None):
    a = np.asarray(a)
    return np.take_along_axis(a, np.argsort(a, axis, kind="stable"), axis)


@composite(np.sort_complex)
def sort_complex(a):
    ordered = sort(a)
    return ordered if np.iscomplexobj(ordered) else ordered.astype(np.complex128)


@composite(np.partition)
def partition(a, kth, axis=-1, kind="introselect"):
    # `np.argpartition` may arrange the two sides in another way.
    a = np.asarray(a)
    arranged = np.partition(stop_gradient(a), kth, axis, kind)
    ranks = np.argsort(np.argsort(arranged, axis, kind="stable"), axis)
    return np.take_along_axis(sort(a, axis), ranks, axis)


def found_in(pool, values):
    """`values`, which are constants, as the first entries of the vector `pool` that equal them."""
    order = np.argsort(pool, kind="stable")
    return pool[order[np.searchsorted(stop_gradient(pool), values, sorter=order)]]


@composite(np.unique)
def unique(
    ar, return_index=False, return_inverse=False, return_counts=False, axis=None, *, equal_nan=True
):
    ar = np.asarray(ar)
    found = np.unique(stop_gradient(ar), True, True, True, axis, equal_nan=equal_nan)
    results: tuple[Any, ...] = (np.take(ar, found[1], axis),)
    results += (found[1],) if return_index else ()
    results += (found[2],) if return_inverse else ()
    results += (found[3],) if return_counts else ()
    return results if return_index or return_inverse or return_counts else results[0]


@composite(np.unique_values)
def unique_values(x):
    return found_in(np.ravel(x), np.unique_values(stop_gradient(np.asarray(x))))


@composite(np.unique_all)
def unique_all(x):
    return with_values_from(x, np.unique_all(stop_gradient(np.asarray(x))))


@composite(np.unique_counts)
def unique_counts(x):
    return with_values_from(x, np.unique_counts(stop_gradient(np.asarray(x))))


@composite(np.unique_inverse)
def unique_inverse(x):
    return with_values_from(x, np.unique_inverse(stop_gradient(np.asarray(x))))


def with_values_from(x, found):
    return found._replace(values=found_in(np.ravel(x), found.values))


def pooled(ar1, ar2):
    return np.concatenate((np.ravel(ar1), np.ravel(ar2)))


@composite(np.union1d)
def union1d(ar1, ar2):
    return unique(np.concatenate((ar1, ar2), axis=None))


@composite(np.intersect1d)
def intersect1d(ar1, ar2, assume_unique=False, return_indices=False):
    found = np.intersect1d(stop_gradient(ar1), stop_gradient(ar2), assume_unique, True)
    common = pooled(ar1, ar2)[found[1]]
    return (common, found[1], found[2]) if return_indices else common


@composite(np.setdiff1d)
def setdiff1d(ar1, ar2, assume_unique=False):
    values = flattened(np.asarray(ar1)) if assume_unique else unique(ar1)
    return values[np.isin(stop_gradient(values), stop_gradient(ar2), invert=True)]


@composite(np.setxor1d)
def setxor1d(ar1, ar2, assume_unique=False):
    values = np.setxor1d(stop_gradient(ar1), stop_gradient(ar2), assume_unique)
    return found_in(pooled(ar1, ar2), values)
