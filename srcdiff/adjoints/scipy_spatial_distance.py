"""Euclidean distances."""

import numpy as np

from srcdiff.adjoints.norms import divisor
from srcdiff.rules.registry import adjoint, d, elementwise
from srcdiff.runtime.arrays import stop_gradient
from srcdiff.runtime.distances import root_of_squares, squared_distances


def centred(x, y):
    """Both sets, moved to the origin so that their products do not cancel."""
    centre = stop_gradient(np.sum(y, axis=0) / max(len(y), 1))
    return x - centre, y - centre


@adjoint(squared_distances)
def squares(z, x, y):
    first, second = centred(x, y)
    d[x] = 2 * (np.sum(d[z], axis=1)[:, None] * first - d[z] @ second)
    d[y] = 2 * (np.sum(d[z], axis=0)[:, None] * second - d[z].T @ first)


@elementwise(root_of_squares)
def root(y, squares):
    d[squares] = d[y] / divisor(2 * y)
