"""Trees of points. Which points are neighbours has no derivative, but their distances have."""

import numpy as np
from scipy import spatial

from srcdiff.ops.models import Model, StandIn, model
from srcdiff.rules.registry import composite, constant, no_rule_for
from srcdiff.runtime.arrays import stop_gradient
from srcdiff.runtime.numerics.neighbours import ask, build
from srcdiff.runtime.own_values import moved_to

constant(ask, build)


class Tree(StandIn):
    description = "a tree of points"

    def __init__(self, own, data):
        self.own, self.data = own, data
        self.n, self.m = data.shape

    def original(self):
        return self.own

    def __getattr__(self, name):
        if name.startswith("_"):
            raise AttributeError(name)
        no_rule_for(spatial.cKDTree, "this method")

    def query_pairs(self, r, *args, **kwargs):
        return ask(self.own, "query_pairs", (r, *args), kwargs)

    def query_ball_point(self, x, r, *args, **kwargs):
        return ask(self.own, "query_ball_point", (x, r, *args), kwargs)

    def query_ball_tree(self, other, r, *args, **kwargs):
        return ask(self.own, "query_ball_tree", (own_tree(other), r, *args), kwargs)

    def count_neighbors(self, other, r, p=2.0):
        return ask(self.own, "count_neighbors", (own_tree(other), r), {"p": p})

    def query(self, x, k=1, eps=0.0, p=2.0, distance_upper_bound=np.inf, workers=1):
        x, options = np.asarray(x), (k, eps, p, distance_upper_bound)
        distances, found = ask(self.own, "query", (x, *options), {"workers": workers})
        # Where there are too few neighbours, the index is past the end.
        points = self.data[np.minimum(found, self.n - 1)]
        gaps = (x[..., None, :] if points.ndim > x.ndim else x) - points
        if self.own.boxsize is not None:
            box = np.where(self.own.boxsize > 0, self.own.boxsize, np.inf)
            gaps = gaps - self.own.boxsize * np.round(gaps / box)
        lengths = np.where(found < self.n, np.linalg.norm(gaps, p, axis=-1), 0.0)[()]
        return moved_to(distances, lengths), found


def own_tree(tree):
    return tree.own if isinstance(tree, Tree) else tree


def add(cls):
    @composite(cls)
    def tree(data, *args, **kwargs):
        # Later writes do not reach a tree that has a copy. Any other they corrupt, says SciPy.
        data = np.array(data, float)
        return Tree(build(cls, (stop_gradient(data), *args), kwargs), data)

    model(Model(cls, is_periodic, example, stand_in, takes_writes=False), cls)


def is_periodic(tree):
    return tree.boxsize is not None


def example(cls, traits, length):
    return cls(np.eye(length), boxsize=2.0 if traits else None)


def stand_in(tree):
    return Tree(tree, tree.data)


add(spatial.cKDTree)
add(spatial.KDTree)
