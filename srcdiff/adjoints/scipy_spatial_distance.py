"""Euclidean distances."""

import numpy as np

from srcdiff.rules.registry import adjoint, d
from srcdiff.runtime.arrays import stop_gradient
from srcdiff.runtime.numerics.distances import squared_distances


def centred(x, y):
    """Both sets, moved to the origin so that their products do not cancel."""
    centre = stop_gradient(np.sum(y, axis=0) / max(len(y), 1))
    return x - centre, y - centre


@adjoint(squared_distances)
def squares(z, x, y):
    first, second = centred(x, y)
    d[x] = 2 * (np.sum(d[z], axis=1)[:, None] * first - d[z] @ second)
    d[y] = 2 * (np.sum(d[z], axis=0)[:, None] * second - d[z].T @ first)
