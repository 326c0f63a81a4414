"""Distances between all pairs of points, or between two. A distance of 0 has slope 0."""

import numpy as np
from scipy import spatial
from scipy.spatial import distance

from srcdiff.composites.elementwise import length
from srcdiff.ops.models import is_active
from srcdiff.rules.registry import composite, no_rule_for, restated
from srcdiff.runtime.arrays import stop_gradient
from srcdiff.runtime.care import is_compiled
from srcdiff.runtime.numerics.distances import squared_distances
from srcdiff.runtime.numerics.kinks import root_of_squares
from srcdiff.runtime.own_values import own_value, with_slope


def weighted(terms, w):
    return np.sum(terms if w is None else terms * w, axis=-1)


def weights(w, count):
    if w is None:
        return None
    w = np.asarray(w)
    if np.iscomplexobj(w):
        no_rule_for(distance.cdist, "complex weights")
    if w.ndim != 1 or len(w) != count or np.any(w < 0):
        raise ValueError("Input weights should be all non-negative, one for each coordinate.")
    return w


def stretched(steps, p, w):
    """The steps whose plain norm is the weighted one."""
    if is_active(p):
        no_rule_for(distance.minkowski, "an active `p`")
    if p <= 0:
        no_rule_for(distance.minkowski, "a `p` that is not positive")
    if w is None:
        return steps
    return steps * (w != 0) if p == np.inf else steps * w ** (1 / p)


def between(u, v, metric, p, w, V, VI):
    """The distance along the last axis."""
    if metric == "euclidean" or metric == "sqeuclidean":
        squares = weighted((u - v) ** 2, w)
        return root_of_squares(squares) if metric == "euclidean" else squares
    if metric == "seuclidean":
        return root_of_squares(np.sum((u - v) ** 2 / np.asarray(V), axis=-1))
    if metric == "mahalanobis":
        return root_of_squares(np.sum(((u - v) @ np.asarray(VI)) * (u - v), axis=-1))
    if metric == "cityblock":
        return weighted(np.abs(u - v), w)
    if metric == "chebyshev":
        return np.max(np.abs(stretched(u - v, np.inf, w)), axis=-1)
    if metric == "minkowski":
        return np.linalg.norm(stretched(u - v, p, w), p, axis=-1)
    if metric == "cosine" or metric == "correlation":
        u, v = direction(u, w, metric), direction(v, w, metric)
        return 1 - weighted(u * v, w)
    no_rule_for(distance.cdist, "this metric")


def direction(u, w, metric):
    if metric == "correlation":
        u = u - np.expand_dims(weighted(u, w) / (u.shape[-1] if w is None else np.sum(w)), -1)
    return u / np.expand_dims(np.sqrt(weighted(u * u, w)), -1)


def rows(points):
    points = np.asarray(points, float)
    if points.ndim != 2:
        raise ValueError("The points must be the rows of a matrix.")
    return points


def all_pairs(x, y, observed, metric, p=2, w=None, V=None, VI=None):
    if x.shape[1] == 0:
        no_rule_for(distance.cdist, "points without coordinates")
    w = weights(w, x.shape[1])
    if metric == "seuclidean" and V is None:
        V = np.var(observed(), axis=0, ddof=1)
    if metric == "mahalanobis" and VI is None:
        covariance = np.atleast_2d(np.cov(observed().T))
        if np.all(np.isfinite(covariance)) and np.linalg.matrix_rank(covariance) < len(covariance):
            no_rule_for(distance.cdist, "points whose covariance is singular")
        VI = np.linalg.inv(covariance).T
    if metric in ("euclidean", "sqeuclidean") and not is_active(w):
        x, y = (x, y) if w is None else (x * np.sqrt(w), y * np.sqrt(w))
        squares = squared_distances(x, y)
        return root_of_squares(squares) if metric == "euclidean" else squares
    if metric in ("cosine", "correlation") and w is None:
        return 1 - direction(x, None, metric) @ direction(y, None, metric).T
    return between(x[:, None], y, metric, p, w, V, VI)


def is_scipys_own(metric, options):
    """Whether the formula is SciPy's own calculation already, and has no option to check."""
    return metric in ("euclidean", "sqeuclidean") and len(options) == 0


@composite(distance.cdist)
def cdist(XA, XB, metric="euclidean", **options):
    x, y = rows(XA), rows(XB)
    if x.shape[1] != y.shape[1]:
        raise ValueError("XA and XB must have the same number of columns.")
    if not isinstance(metric, str):
        found = np.array([metric(u, v, **options) for u in x for v in y], float)
        return np.reshape(found, (len(x), len(y)))
    if not is_compiled() and XA is XB and metric == "euclidean" and len(options) == 0:
        # The diagonal is 0 wherever the points are, which the tape cannot see. Adding 1 there keeps
        # it away from the kink of the root.
        return root_of_squares(squared_distances(x, x) + np.eye(len(x))) - np.eye(len(x))
    value = (
        None
        if is_scipys_own(metric, options)
        else own_value(distance.cdist, x, y, metric, **options)
    )
    return with_slope(
        value, all_pairs(x, y, lambda: np.concatenate([x, y]), metric, **known(options))
    )


@composite(distance.pdist)
def pdist(X, metric="euclidean", **options):
    x = rows(X)
    firsts, seconds = np.triu_indices(len(x), 1)
    if not isinstance(metric, str):
        pairs = zip(firsts, seconds, strict=True)
        return np.array([metric(x[i], x[j], **options) for i, j in pairs], float)
    value = (
        None if is_scipys_own(metric, options) else own_value(distance.pdist, x, metric, **options)
    )
    if not is_compiled() and metric == "euclidean" and len(options) == 0 and x.shape[1]:
        # The zeros on the diagonal never meet the root.
        return root_of_squares(squared_distances(x, x)[firsts, seconds])
    return with_slope(value, all_pairs(x, x, lambda: x, metric, **known(options))[firsts, seconds])


def known(options):
    for name in options:
        if name not in ("p", "w", "V", "VI"):
            no_rule_for(distance.cdist, "this keyword")
    return options


if hasattr(spatial, "distance_matrix"):  # SciPy has deprecated it.

    @composite(spatial.distance_matrix)
    def distance_matrix(x, y, p=2):
        return cdist(x, y) if p == 2 else cdist(x, y, "minkowski", p=p)


@restated(distance.squareform)
def squareform(X, force="no", checks=True):
    X = np.asarray(X)
    # SciPy's own call gives the shape of the result.
    order = len(X) if X.ndim == 2 else len(distance.squareform(stop_gradient(X), force))
    upper = np.triu_indices(order, 1)
    if X.ndim == 2:
        return X[upper]
    half = np.zeros((order, order), X.dtype)
    half[upper] = X
    return half + half.T


def vectors(u, v):
    u, v = np.asarray(u), np.asarray(v)
    if u.ndim != 1 or v.ndim != 1 or np.iscomplexobj(u) or np.iscomplexobj(v):
        no_rule_for(distance.cdist, "points that are not real vectors")
    return u, v


def weighable(function):
    @restated(function)
    def measure(u, v, w=None):
        u, v = vectors(u, v)
        return between(u, v, function.__name__, 2, weights(w, np.size(w)), None, None)


for _name in ("sqeuclidean", "cityblock", "chebyshev", "cosine", "correlation"):
    weighable(getattr(distance, _name))


@composite(distance.minkowski)
def minkowski(u, v, p=2, w=None):
    u, v = vectors(u, v)
    w = weights(w, np.size(w))
    if p == 2 and is_active(w):
        # The root of a weight has no slope at 0, where the distance has one.
        return with_slope(
            own_value(distance.minkowski, u, v, p, w),
            float(between(u, v, "euclidean", p, w, None, None)),
        )
    steps = stretched(u - v, p, w)
    if not np.all(np.isfinite(steps)):
        raise ValueError("array must not contain infs or NaNs")
    return length(distance.minkowski, steps) if p == 2 else np.linalg.norm(steps, p)


@composite(distance.euclidean)
def euclidean(u, v, w=None):
    return minkowski(u, v, 2, w)


@composite(distance.seuclidean)
def seuclidean(u, v, V):
    if len(V) != len(u) or len(u) != len(v):
        raise TypeError("V must be a 1-D array of the same dimension as u and v.")
    return minkowski(u, v, 2, 1 / np.asarray(V, float))


@restated(distance.mahalanobis)
def mahalanobis(u, v, VI):
    return between(*vectors(u, v), "mahalanobis", 2, None, None, VI)
