"""Functions that join arrays. Each part takes back its own piece of the adjoint."""

import numpy as np

from srcdiff.adjoints.axes import at, flattened, leading, numbered, shaped_like, span
from srcdiff.rules.registry import adjoint, d
from srcdiff.runtime.arrays import scatter


def pieces(whole, parts, axis):
    """Cut `whole` as `parts` were joined along `axis`, or flat if that is None.

    A part of lower rank than the whole fills one place along the axis.
    """
    found, start = [], 0
    for part in parts:
        if axis is None:
            stop = start + np.size(part)
            found.append(shaped_like(whole[start:stop], part) if np.ndim(part) else whole[start])
        elif np.ndim(part) == np.ndim(whole):
            stop = start + np.shape(part)[axis]
            found.append(span(whole, axis, start, stop))
        else:
            stop, piece = start + 1, at(whole, axis, start)
            is_whole = np.ndim(piece) == np.ndim(part)
            found.append(piece if is_whole else shaped_like(np.ravel(piece), part))
        start = stop
    return gathered(found, parts)


def gathered(shares, parts):
    """The adjoints of a sequence's items, as one array if the sequence is one."""
    return np.stack(shares) if isinstance(parts, np.ndarray) else shares


@adjoint(np.concatenate, sequences=("arrays",))
def concatenate(y, arrays, axis=0, *, dtype=None, casting="same_kind"):
    d[arrays] = pieces(d[y], arrays, axis)


@adjoint(np.stack, sequences=("arrays",))
def stack(y, arrays, axis=0, *, dtype=None, casting="same_kind"):
    if isinstance(arrays, np.ndarray) or axis == 0:
        d[arrays] = leading(d[y], axis)
    else:
        d[arrays] = [at(d[y], axis, position) for position, _ in enumerate(arrays)]


@adjoint(np.hstack, sequences=("tup",))
def hstack(y, tup, *, dtype=None, casting="same_kind"):
    d[tup] = pieces(d[y], tup, 0 if np.ndim(y) == 1 else 1)


@adjoint(np.vstack, sequences=("tup",))
def vstack(y, tup, *, dtype=None, casting="same_kind"):
    d[tup] = pieces(d[y], tup, 0)


@adjoint(np.column_stack, sequences=("tup",))
def column_stack(y, tup):
    d[tup] = pieces(d[y], tup, 1)


@adjoint(np.dstack, sequences=("tup",))
def dstack(y, tup):
    d[tup] = pieces(d[y], tup, 2)


@adjoint(np.append)
def append(y, arr, values, axis=None):
    d[arr], d[values] = pieces(d[y], (arr, values), axis)


@adjoint(np.insert)
def insert(y, arr, obj, values, axis=None):
    # The same insertion, of positions into -1s, shows where each entry came from.
    sources = np.insert(np.full(np.shape(arr), -1), obj, numbered(values), axis)
    is_new = sources >= 0
    d[arr] = shaped_like(d[y][~is_new], arr)
    d[values] = shaped_like(scatter(d[y][is_new], sources[is_new], (np.size(values),)), values)


@adjoint(np.delete)
def delete(y, arr, obj, axis=None):
    kept = flattened(np.delete(numbered(arr), obj, axis))
    d[arr] = shaped_like(scatter(flattened(d[y]), kept, (np.size(arr),)), arr)
