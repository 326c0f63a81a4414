"""Products of vectors, matrices and stacks of them."""

import operator

import numpy as np

from srcdiff.rules.registry import adjoint, d
from srcdiff.runtime.arrays import keep, unbroadcast


@adjoint(operator.matmul, np.matmul)
def matmul(z, a, b):
    if a.ndim == 1 and b.ndim == 1:
        d[a] = d[z] * b
        d[b] = d[z] * a
    elif b.ndim == 1:
        d[a] = d[z][..., None] * b
        d[b] = d[z] @ a if a.ndim == 2 else unbroadcast(d[z][..., None] * a, b)
    elif a.ndim == 1:
        d[a] = b @ d[z] if b.ndim == 2 else unbroadcast(d[z][..., None, :] * b, a[:, None])[:, 0]
        d[b] = a[:, None] * (d[z] if b.ndim == 2 else d[z][..., None, :])
    elif a.ndim == 2 and b.ndim == 2:
        d[a] = d[z] @ b.T
        d[b] = a.T @ d[z]
    else:
        d[a] = unbroadcast(d[z] @ b.mT, a)
        d[b] = unbroadcast(a.mT @ d[z], b)


@adjoint(np.outer)
def outer(z, a, b):
    d[a] = np.reshape(d[z] @ np.ravel(b), np.shape(a))
    d[b] = np.reshape(np.ravel(a) @ d[z], np.shape(b))


@adjoint(np.dot)
def dot(z, a, b):
    if np.ndim(a) == 0 or np.ndim(b) == 0:
        d[a] = unbroadcast(d[z] * b, a)
        d[b] = unbroadcast(d[z] * a, b)
    elif a.ndim == 1 and b.ndim == 1:
        d[a] = d[z] * b
        d[b] = d[z] * a
    elif a.ndim == 2 and b.ndim == 2:
        d[a] = d[z] @ b.T
        d[b] = a.T @ d[z]
    elif b.ndim == 1:
        d[a] = d[z][..., None] * b
        d[b] = d[z] @ a if a.ndim == 2 else np.tensordot(d[z], a, a.ndim - 1)
    elif a.ndim == 1 and b.ndim == 2:
        d[a] = b @ d[z]
        d[b] = a[:, None] * d[z]
    else:
        d[a] = np.tensordot(d[z], np.moveaxis(b, -2, -1), b.ndim - 1)
        d[b] = np.moveaxis(np.tensordot(np.moveaxis(a, -1, 0), d[z], a.ndim - 1), 0, -2)


@adjoint(np.trace)
def trace(y, a, offset=0, axis1=0, axis2=1, dtype=None):
    diagonal = np.eye(a.shape[axis1], a.shape[axis2], offset, dtype=bool)
    if a.ndim == 2:
        d[a] = keep(diagonal if axis1 % 2 == 0 else diagonal.T, d[y])
    else:
        d[a] = np.moveaxis(keep(diagonal, d[y][..., None, None]), (-2, -1), (axis1, axis2))
