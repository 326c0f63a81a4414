"""Products of vectors, matrices and stacks of them."""

import operator

import numpy as np

from srcdiff.rules.registry import adjoint, d
from srcdiff.runtime.arrays import unbroadcast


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
