"""Functions and methods that write to an array, as stores through a subscript."""

import numpy as np

from srcdiff.adjoints.axes import lined_up, within
from srcdiff.composites.indexing import as_indices
from srcdiff.ir.nodes import Method
from srcdiff.rules.registry import composite


@composite(Method("fill"))
def fill(a, value):
    # A scalar has the method too, which fills a copy.
    if isinstance(a, np.ndarray):
        a[...] = value


@composite(Method("sort"))
def sort(a, axis=-1, kind=None, *, stable=None):
    a[...] = np.sort(a, axis)


@composite(Method("partition"))
def partition(a, kth, axis=-1, kind="introselect"):
    a[...] = np.partition(a, kth, axis, kind)


@composite(np.copyto)
def copyto(dst, src, casting="same_kind", where=True):
    # Copying no entries leaves NumPy to check the cast.
    kind = 0.0 if type(src) is float else np.empty(0, np.asarray(src).dtype)
    np.copyto(np.empty(0, dst.dtype), kind, casting)
    dst[...] = src if where is True else np.where(where, src, dst)


def cycled(values, count):
    """`values`, repeated or cut short to fill `count` places."""
    return values if np.ndim(values) == 0 else np.resize(values, count)


@composite(np.fill_diagonal)
def fill_diagonal(a, val, wrap=False):
    if np.ndim(a) < 2:
        raise ValueError("array must be at least 2-d")
    if np.ndim(a) > 2 and min(np.shape(a)) != max(np.shape(a)):
        raise ValueError("All dimensions of input must be of equal length")
    if wrap and np.ndim(a) == 2:
        a.flat[:: np.shape(a)[1] + 1] = val
    elif np.size(val) > 0:
        steps = np.arange(min(len(a), np.shape(a)[1]))
        a[(steps,) * np.ndim(a)] = cycled(val, len(steps))


@composite(np.put)
def put(a, ind, v, mode="raise"):
    a.flat[within(np.ravel(as_indices(ind)), np.size(a), mode)] = v


@composite(np.put_along_axis)
def put_along_axis(arr, indices, values, axis):
    if axis is None:
        arr.flat[indices] = np.broadcast_to(values, np.shape(indices))
    else:
        arr[lined_up(arr, indices, axis)] = values


def as_mask(mask, a):
    return np.reshape(np.asarray(mask) != 0, np.shape(a))


@composite(np.place)
def place(arr, mask, vals):
    mask = as_mask(mask, arr)
    if np.size(vals) == 0 and np.any(mask):
        raise ValueError("Cannot insert from an empty array!")
    arr[mask] = cycled(vals, np.count_nonzero(mask))


@composite(np.putmask)
def putmask(a, /, mask, values):
    mask = as_mask(mask, a)
    if np.size(values) > 0:
        a[mask] = values if np.ndim(values) == 0 else np.resize(values, np.shape(a))[mask]
