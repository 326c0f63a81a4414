"""Norms of vectors and matrices. Every norm has slope 0 at 0, and extremes share their ties."""

import numpy as np

from srcdiff.rules.registry import adjoint, d
from srcdiff.runtime.arrays import keep
from srcdiff.runtime.numerics.kinks import divisor


@adjoint(np.linalg.norm)
def norm(y, x, ord=None, axis=None, keepdims=False):
    if is_euclidean(x, ord, axis):
        d[x] = restored(d[y] / divisor(y), axis, keepdims) * np.conj(x)
    else:
        d[x] = restored(d[y], axis, keepdims) * slope(restored(y, axis, keepdims), x, ord, axis)


@adjoint(np.linalg.vector_norm)
def vector_norm(y, x, *, axis=None, keepdims=False, ord=2):
    slopes = vector_slope(restored(y, axis, keepdims), x, ord, axis)
    d[x] = restored(d[y], axis, keepdims) * slopes


def restored(y, axis, keepdims):
    """A reduction's result, ready to broadcast against its operand."""
    return y if axis is None or keepdims else np.expand_dims(y, axis)


def is_of_matrices(x, axis):
    return np.ndim(x) == 2 if axis is None else isinstance(axis, tuple) and len(axis) == 2


def is_euclidean(x, ord, axis):
    if ord is None:
        return True
    return (ord == "fro" or ord == "f") if is_of_matrices(x, axis) else ord == 2


def slope(y, x, ord, axis):
    """The gradient of each norm `y` in the entries that it is made of."""
    if is_of_matrices(x, axis):
        rows, columns = (0, 1) if axis is None else axis
        return matrix_slope(x, ord, rows, columns)
    return vector_slope(y, x, ord, axis)


def vector_slope(y, x, ord, axis):
    if ord == 2:
        return np.conj(x) / divisor(y)
    direction = np.conj(np.sign(x))
    if ord == 1:
        return direction
    if ord == 0:
        return np.zeros_like(x)
    if ord == np.inf or ord == -np.inf:
        return shared(np.abs(x) == y, direction, axis)
    counts = (x != 0) & (y != 0)
    return keep(counts, direction * np.where(counts, np.abs(x) / divisor(y), 1.0) ** (ord - 1))


def matrix_slope(x, ord, rows, columns):
    if ord == "nuc" or ord == 2 or ord == -2:
        u, s, vh = np.linalg.svd(np.moveaxis(x, (rows, columns), (-2, -1)), full_matrices=False)
        weights = np.sign(s)
        if ord != "nuc":
            weights = shared(s == (s[..., :1] if ord == 2 else s[..., -1:]), weights, -1)
        return np.moveaxis(np.conj((u * weights[..., None, :]) @ vh), (-2, -1), (rows, columns))
    summed, compared = (rows, columns) if ord == 1 or ord == -1 else (columns, rows)
    sums = np.sum(np.abs(x), summed, keepdims=True) * (1 if ord == 1 or ord == np.inf else -1)
    return shared(sums == np.max(sums, compared, keepdims=True), np.conj(np.sign(x)), compared)


def shared(chosen, slopes, axis):
    """The `chosen` slopes, each divided by how many are chosen along `axis`."""
    return keep(chosen, slopes / np.sum(chosen, axis, dtype=slopes.dtype, keepdims=True))
