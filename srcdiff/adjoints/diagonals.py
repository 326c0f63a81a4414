"""Diagonals and triangles."""

import numpy as np

from srcdiff.adjoints.axes import shaped_like
from srcdiff.rules.registry import adjoint, d
from srcdiff.runtime.arrays import scatter, unbroadcast


@adjoint(np.tril)
def tril(y, m, k=0):
    d[m] = unbroadcast(np.tril(d[y], k), m)


@adjoint(np.triu)
def triu(y, m, k=0):
    d[m] = unbroadcast(np.triu(d[y], k), m)


def on_diagonal(values, offset, shape):
    """Matrices of `shape` that are zero except for one diagonal."""
    steps = np.arange(np.shape(values)[-1])
    rows, columns = steps - offset if offset < 0 else steps, steps + offset if offset > 0 else steps
    return scatter(values, (rows, columns) if len(shape) == 2 else (..., rows, columns), shape)


@adjoint(np.diag)
def diag(y, v, k=0):
    d[v] = np.diag(d[y], k) if np.ndim(v) == 1 else on_diagonal(d[y], k, np.shape(v))


@adjoint(np.diagflat)
def diagflat(y, v, k=0):
    d[v] = shaped_like(np.diag(d[y], k), v)


@adjoint(np.diagonal)
def diagonal(y, a, offset=0, axis1=0, axis2=1):
    shape = (*np.shape(y)[:-1], np.shape(a)[axis1], np.shape(a)[axis2])
    matrices = on_diagonal(d[y], offset, shape)
    in_place = axis1 % np.ndim(a) == np.ndim(a) - 2 and axis2 % np.ndim(a) == np.ndim(a) - 1
    d[a] = matrices if in_place else np.moveaxis(matrices, (-2, -1), (axis1, axis2))
