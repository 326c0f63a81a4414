"""Importable functions, which pickles name. The stored pickles depend on these names."""

import numpy as np

import srcdiff


def misfit(w, x, y):
    return np.sum((x @ w - y) ** 2)


def misfit_gradient(w, x, y):
    return 2 * x.T @ (x @ w - y)


@srcdiff.grad
@srcdiff.grad
def curvature(x):
    return x**4


class Spring:
    def __init__(self, stiffness):
        self.stiffness = stiffness

    def energy(self, x):
        return 0.5 * self.stiffness * x * x

    @srcdiff.grad(wrt="x")
    def force(self, x):
        return -self.energy(x)


def shards(count=4):
    rng = np.random.default_rng(0)
    return [(rng.normal(size=(6, 3)), rng.normal(size=6)) for _ in range(count)]
