"""`scipy.spatial.distance`."""

import numpy as np
from scipy import spatial
from scipy.spatial import distance

from srcdiff.runtime.numerics import distances
from support.samples import deprecated, sample, uniform

WEIGHTS = np.array([0.5, 1.0, 2.0])


def sets(r):
    return r.normal(size=(4, 3)), r.normal(size=(2, 3))


def points(r):
    return r.normal(size=3), r.normal(size=3), r.uniform(1, 2, 3)


sample(distances.squared_distances, sets, wrt=(0, 1))
for keywords in (
    *({"metric": name} for name in ("cityblock", "chebyshev", "correlation", "seuclidean")),
    *({"metric": "mahalanobis"}, {"metric": "minkowski", "p": 3}, {"w": WEIGHTS}),
    {"metric": lambda u, v: np.sum(np.sin(u - v))},
):
    sample(distance.cdist, sets, wrt=(0, 1), keywords=keywords, single=False)
sample(distance.cdist, uniform(-1, 1, (4, 3)), call=lambda x: distance.cdist(x, x))
for keywords in ({}, {"metric": "cosine"}):
    sample(distance.pdist, uniform(-1, 1, (4, 3)), keywords=keywords, single=False)
if hasattr(spatial, "distance_matrix"):
    call = deprecated(spatial.distance_matrix)
    sample(spatial.distance_matrix, sets, wrt=(0, 1), call=call, single=False)
sample(distance.squareform, uniform(1, 2, 6))
sample(distance.squareform, uniform(1, 2, (3, 3)), keywords={"checks": False})
for name in ("euclidean", "sqeuclidean", "cityblock", "cosine", "correlation", "seuclidean"):
    sample(getattr(distance, name), points, wrt=(0, 1, 2), single=False)
sample(distance.chebyshev, points, wrt=(0, 1), single=False)
sample(distance.minkowski, lambda r: (*points(r)[:2], 1.5, WEIGHTS), wrt=(0, 1, 3), single=False)
sample(distance.mahalanobis, lambda r: (*points(r)[:2], np.eye(3) + 0.2), wrt=(0, 1, 2))
