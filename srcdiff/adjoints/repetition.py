"""Functions that repeat entries. The adjoint sums over the copies."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from srcdiff.adjoints.axes import (
    as_tuple,
    between,
    flattened,
    leading,
    shaped_like,
    trailing,
    with_length,
)
from srcdiff.rules.registry import adjoint, d
from srcdiff.runtime.arrays import scatter, unbroadcast


@adjoint(np.broadcast_to)
def broadcast_to(y, array, shape):
    d[array] = unbroadcast(d[y], array)


@adjoint(np.tile)
def tile(y, A, reps):
    counts = as_tuple(reps)
    counts = (1,) * (np.ndim(y) - len(counts)) + counts
    lengths = (1,) * (np.ndim(y) - np.ndim(A)) + np.shape(A)
    # Each axis of the result is one of copies, then one of `A`.
    split, copies = [], []
    for axis, length in enumerate(lengths):
        split += [counts[axis], length]
        copies.append(2 * axis)
    total = np.sum(np.reshape(d[y], tuple(split)), tuple(copies))
    d[A] = total if np.ndim(y) == np.ndim(A) else np.reshape(total, np.shape(A))


@adjoint(np.repeat)
def repeat(y, a, repeats, axis=None):
    if axis is None:
        d[a] = shaped_like(unrepeated(d[y], np.size(a), repeats, 0), a)
    elif np.ndim(a) == 0:
        d[a] = np.sum(d[y])
    else:
        d[a] = unrepeated(d[y], np.shape(a)[axis], repeats, axis)


def unrepeated(copies, length, repeats, axis):
    if not isinstance(repeats, (tuple, list)) and np.ndim(repeats) == 0:
        shape, axis = np.shape(copies), axis % np.ndim(copies)
        return np.sum(
            np.reshape(copies, (*shape[:axis], length, repeats, *shape[axis + 1 :])), axis + 1
        )
    rows = leading(copies, axis)
    total = scatter(rows, np.repeat(np.arange(length), repeats), with_length(rows, 0, length))
    return trailing(total, axis)


@adjoint(np.resize)
def resize(y, a, new_shape):
    if np.size(a):
        sources = np.arange(np.size(y)) % np.size(a)
        d[a] = shaped_like(scatter(flattened(d[y]), sources, (np.size(a),)), a)


@adjoint(sliding_window_view)
def windows(y, x, window_shape, axis=None):
    axes = [k for k, _ in enumerate(np.shape(x))] if axis is None else as_tuple(axis)
    total = d[y]
    for each in reversed(axes):
        total = overlaid(total, each % np.ndim(x))
    d[x] = total


def overlaid(windows, axis):
    """Add up windows, which run along the last axis, where they overlap along `axis`."""
    count, width = np.shape(windows)[axis], np.shape(windows)[-1]
    shape = with_length(windows, axis, count + width - 1)[:-1]
    total = np.zeros(shape, np.result_type(windows))
    for offset in range(width):
        total[between(total, axis, offset, offset + count)] += windows[..., offset]
    return total
