"""Diagonals and triangles."""

import numpy as np

from srcdiff.rules.registry import adjoint, d
from srcdiff.runtime.arrays import scatter, unbroadcast


@adjoint(np.tril)
def tril(y, m, k=0):
    d[m] = unbroadcast(np.tril(d[y], k), m)


@adjoint(np.triu)
def triu(y, m, k=0):
    d[m] = unbroadcast(np.triu(d[y], k), m)


@adjoint(np.diag)
def diag(y, v, k=0):
    if np.ndim(v) == 1:
        d[v] = np.diag(d[y], k)
    else:
        steps = np.arange(len(y))
        d[v] = scatter(d[y], (steps + max(-k, 0), steps + max(k, 0)), np.shape(v))
