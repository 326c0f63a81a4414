"""Functions that pick entries, as subscripts, whose adjoints touch only the picked entries."""

import numpy as np

from srcdiff.adjoints.axes import at, axis_of, flattened, lined_up, within
from srcdiff.ir.nodes import Method
from srcdiff.rules.registry import composite, no_rule_for


def as_indices(indices):
    """An integer array, also from booleans and from an empty list, as in `np.take`."""
    return np.asarray(indices, np.intp)


@composite(np.take)
def take(a, indices, axis=None, *, mode="raise"):
    a = np.asarray(a)
    if not isinstance(mode, str):
        no_rule_for(np.take, "a `mode` that is not a name")
    if axis is None or np.ndim(a) == 0:
        return flattened(a)[within(as_indices(indices), np.size(a), mode)]
    axis = axis_of(a, axis)
    indices = within(as_indices(indices), np.shape(a)[axis], mode)
    if np.ndim(indices) == 1 or axis == 0:
        return at(a, axis, indices)
    picked = at(a, axis, np.ravel(indices))
    return np.reshape(picked, (*np.shape(a)[:axis], *np.shape(indices), *np.shape(a)[axis + 1 :]))


@composite(np.take_along_axis)
def take_along_axis(arr, indices, axis=-1):
    if axis is None or np.ndim(arr) == 1:
        if np.ndim(indices) != 1:
            raise ValueError("`indices` must have a single dimension")
        return flattened(arr)[indices]
    return arr[lined_up(arr, indices, axis)]


@composite(np.compress)
def compress(condition, a, axis=None):
    if np.ndim(condition) != 1:
        raise ValueError("condition must be a 1-d array")
    return take(a, np.flatnonzero(np.asarray(condition) != 0), axis)


@composite(Method("compress"))
def compress_method(a, condition, axis=None):
    return compress(condition, a, axis)


@composite(np.extract)
def extract(condition, arr):
    return compress(np.ravel(condition), arr)


@composite(np.choose)
def choose(a, choices, *, mode="raise"):
    picks = within(as_indices(a), len(choices), mode)
    if np.any((picks < 0) | (picks >= len(choices))):
        raise ValueError("invalid entry in choice array")
    chosen = np.where(picks == 0, choices[0], choices[-1])
    for position, choice in enumerate(choices[1:-1]):
        chosen = np.where(picks == position + 1, choice, chosen)
    return chosen[()]


@composite(Method("item"))
def item(a, *index):
    if len(index) == 1 and isinstance(index[0], tuple):
        index = index[0]
    if len(index) == 0 and np.size(a) != 1:
        raise ValueError("can only convert an array of size 1 to a Python scalar")
    if len(index) > 1:
        a = a[index]
    elif np.ndim(a) > 0:
        a = np.ravel(a)[index[0] if index else 0]
    return complex(a) if np.iscomplexobj(a) else float(a)
