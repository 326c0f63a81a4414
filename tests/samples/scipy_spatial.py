"""`scipy.spatial.distance`."""

import numpy as np
from scipy import spatial
from scipy.spatial import distance
from scipy.spatial.transform import Rotation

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


def uses(turn):
    both = turn * FIXED
    forms = turn.as_matrix(), turn.as_quat(), both.as_rotvec(), turn.inv().as_mrp()
    return *forms, both.as_euler("zyx"), turn.as_euler("XZX", True), turn.apply([1.0, 2.0, 3.0])


FIXED = Rotation.from_rotvec([0.3, -0.2, 0.9])
for function, shape, call in (
    (Rotation.from_rotvec, (2, 3), lambda x: uses(Rotation.from_rotvec(x))),
    (
        Rotation.from_rotvec,
        3,
        lambda x: Rotation.from_rotvec(1e-3 * x).as_rotvec() + FIXED.apply(x),
    ),
    (Rotation.from_quat, 4, lambda x: uses(Rotation.from_quat(x, scalar_first=True))),
    (Rotation, 4, lambda x: (FIXED * Rotation(x)).magnitude()),
    (Rotation.from_mrp, 3, lambda x: Rotation.from_mrp(x).as_matrix()),
    (Rotation.from_euler, 3, lambda x: Rotation.from_euler("XYZ", x).as_euler("xyz")),
    (Rotation.from_euler, (2, 2), lambda x: Rotation.from_euler("zx", x, True)[1].as_euler("YXZ")),
    (Rotation.from_matrix, (3, 3), lambda x: Rotation.from_matrix(np.eye(3) + x / 4).as_quat()),
    (
        Rotation.concatenate,
        3,
        lambda x: Rotation.concatenate([Rotation.from_rotvec(x), FIXED]).as_matrix(),
    ),
    (spatial.cKDTree, (5, 2), lambda x: spatial.cKDTree(x).query(x[:2] + 0.1, 2)[0]),
    (
        spatial.KDTree,
        (5, 2),
        lambda x: x[spatial.KDTree(x).query_pairs(1.5, output_type="ndarray")],
    ),
):
    sample(function, lambda r, shape=shape: (r.normal(size=shape),), call=call, single=False)
