"""Functions that order entries by value. Equal entries keep their order."""

import numpy as np

from srcdiff.rules.registry import adjoint, d


@adjoint(np.sort)
def sort(y, a, axis=-1, kind=None, *, stable=None):
    ranks = np.argsort(np.argsort(a, axis, kind="stable"), axis)
    d[a] = np.reshape(np.take_along_axis(d[y], ranks, axis), np.shape(a))
