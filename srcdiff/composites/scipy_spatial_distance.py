"""Distances between all pairs of points, or between two. A distance of 0 has slope 0."""

import numpy as np
from scipy import spatial
from scipy.spatial import distance

from srcdiff.infer.models import is_active
from srcdiff.rules.registry import composite, no_rule_for
from srcdiff.runtime.arrays import stop_gradient
from srcdiff.runtime.distances import root_of_squares, squared_distances


def weighted(terms, w):
    return np.sum(terms if w is None else terms * w, axis=-1)


def between(u, v, metric, p, w, V, VI):
    """The distance along the last axis."""
    w = None if w is None else np.asarray(w)
    if w is not None and np.iscomplexobj(w):
        no_rule_for(distance.cdist, "complex weights")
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
        return np.max(np.abs(u - v) if w is None else np.abs(u - v) * (w > 0), axis=-1)
    if metric == "minkowski":
        if is_active(p):
            no_rule_for(distance.minkowski, "an active `p`")
        return np.linalg.norm(u - v if w is None else (u - v) * w ** (1 / p), p, axis=-1)
    if metric == "cosine" or metric == "correlation":
        u, v = direction(u, w, metric), direction(v, w, metric)
        return 1 - weighted(u * v, w)
    no_rule_for(distance.cdist, "this metric")


def direction(u, w, metric):
    if metric == "correlation":
        u = u - np.expand_dims(weighted(u, w) / (u.shape[-1] if w is None else np.sum(w)), -1)
    return u / np.expand_dims(np.sqrt(weighted(u * u, w)), -1)


def all_pairs(x, y, observed, metric, p, w, V, VI):
    if x.ndim != 2 or y.ndim != 2 or x.shape[1] != y.shape[1]:
        raise ValueError("The points must be the rows of matrices with as many columns.")
    if not isinstance(metric, str):
        return np.array([[metric(u, v) for v in y] for u in x], float)
    if metric == "seuclidean" and V is None:
        V = np.var(observed(), axis=0, ddof=1)
    if metric == "mahalanobis" and VI is None:
        VI = np.linalg.inv(np.atleast_2d(np.cov(observed().T))).T
    if metric in ("euclidean", "sqeuclidean") and not is_active(w):
        x, y = (x, y) if w is None else (x * np.sqrt(w), y * np.sqrt(w))
        squares = squared_distances(x, y)
        return root_of_squares(squares) if metric == "euclidean" else squares
    if metric in ("cosine", "correlation") and w is None:
        return 1 - direction(x, None, metric) @ direction(y, None, metric).T
    return between(x[:, None], y, metric, p, w, V, VI)


@composite(distance.cdist)
def cdist(XA, XB, metric="euclidean", *, p=2, w=None, V=None, VI=None):
    x, y = np.asarray(XA, float), np.asarray(XB, float)
    return all_pairs(x, y, lambda: np.concatenate([x, y]), metric, p, w, V, VI)


@composite(distance.pdist)
def pdist(X, metric="euclidean", *, p=2, w=None, V=None, VI=None):
    x = np.asarray(X, float)
    rows, columns = np.triu_indices(len(x), 1)
    if not isinstance(metric, str):
        return np.array([metric(x[i], x[j]) for i, j in zip(rows, columns, strict=True)], float)
    return all_pairs(x, x, lambda: x, metric, p, w, V, VI)[rows, columns]


if hasattr(spatial, "distance_matrix"):  # SciPy has deprecated it.

    @composite(spatial.distance_matrix)
    def distance_matrix(x, y, p=2):
        return cdist(x, y) if p == 2 else cdist(x, y, "minkowski", p=p)


@composite(distance.squareform)
def squareform(X, force="no", checks=True):
    X = np.asarray(X)
    # SciPy's own call checks the shape, and gives that of the result.
    order = len(X) if X.ndim == 2 else len(distance.squareform(stop_gradient(X), force))
    upper = np.triu_indices(order, 1)
    if X.ndim == 2:
        distance.squareform(stop_gradient(X), force, checks)
        return X[upper]
    half = np.zeros((order, order), X.dtype)
    half[upper] = X
    return half + half.T


def of_two(u, v, metric, p=2, w=None, V=None, VI=None):
    u, v = np.asarray(u), np.asarray(v)
    if u.ndim != 1 or v.ndim != 1 or np.iscomplexobj(u) or np.iscomplexobj(v):
        no_rule_for(distance.cdist, "points that are not real vectors")
    return between(u, v, metric, p, w, V, VI)


def weighable(function):
    @composite(function)
    def measure(u, v, w=None):
        return of_two(u, v, function.__name__, w=w)


for _name in ("euclidean", "sqeuclidean", "cityblock", "chebyshev", "cosine", "correlation"):
    weighable(getattr(distance, _name))


@composite(distance.minkowski)
def minkowski(u, v, p=2, w=None):
    return of_two(u, v, "minkowski", p, w)


@composite(distance.seuclidean)
def seuclidean(u, v, V):
    return of_two(u, v, "seuclidean", V=V)


@composite(distance.mahalanobis)
def mahalanobis(u, v, VI):
    return of_two(u, v, "mahalanobis", VI=VI)
