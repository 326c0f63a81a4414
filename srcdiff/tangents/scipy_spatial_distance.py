"""Euclidean distances."""

import numpy as np

from srcdiff.adjoints.scipy_spatial_distance import centred
from srcdiff.rules.registry import d, tangent_
from srcdiff.runtime.arrays import is_zero
from srcdiff.runtime.numerics.distances import squared_distances


@tangent_(squared_distances)
def squares(z, x, y):
    first, second = centred(x, y)
    if not is_zero(d[x]):
        d[z] = 2 * (np.sum(first * d[x], axis=1)[:, None] - d[x] @ second.T)
    if not is_zero(d[y]):
        d[z] = 2 * (np.sum(second * d[y], axis=1) - first @ d[y].T)
