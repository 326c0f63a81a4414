"""Gradients through solvers with thousands of parameters or unknowns, against the solve alone."""

import tracemalloc
from time import process_time

import numpy as np
from common import show, table
from scipy import integrate, optimize, sparse

import srcdiff

CELLS, SIDE = 2000, 100
BANDS = sparse.diags_array([1.0, 1.0, 1.0], offsets=[-1, 0, 1], shape=(CELLS, CELLS))


def network(weights):
    """RK45 on 10 states, read at 10 times."""
    first, second = weights[:1000].reshape(100, 10), weights[1000:].reshape(10, 100)

    def rates(t, y):
        return second @ np.tanh(first @ y) - y

    options = {"t_eval": np.linspace(0.5, 5, 10), "rtol": 1e-7, "atol": 1e-9}
    return np.sum(integrate.solve_ivp(rates, (0, 5), np.ones(10), **options).y ** 2)


def conduction(log_k):
    """BDF on 2,000 stiff states, read at 20 times."""

    def rates(t, u):
        flux, change = 4e4 * np.exp(log_k[:-1]) * np.diff(u), -(u**3)
        change[:-1] += flux
        change[1:] -= flux
        return change

    options = {"t_eval": np.linspace(0.05, 1, 20), "rtol": 1e-6, "jac_sparsity": BANDS}
    start = np.sin(np.linspace(0, np.pi, CELLS))
    return np.sum(integrate.solve_ivp(rates, (0, 1), start, "BDF", atol=1e-9, **options).y ** 2)


def combustion(source):
    """Bratu's equation on a grid, whose Jacobian is sparse and ill-conditioned."""

    def excess(u):
        rim = np.pad(u, 1)
        around = rim[2:, 1:-1] + rim[:-2, 1:-1] + rim[1:-1, 2:] + rim[1:-1, :-2]
        return (around - 4 * u) * (SIDE + 1) ** 2 + np.exp(u + source.reshape(SIDE, SIDE))

    return np.sum(optimize.newton_krylov(excess, np.zeros((SIDE, SIDE)), f_tol=1e-7) ** 2)


def mean_field(source):
    """A root whose Jacobian is full."""

    def excess(u):
        return u + u**3 + 0.5 * np.cumsum(u) / len(u) + np.mean(u) - 1 - source

    return np.sum(optimize.newton_krylov(excess, np.zeros(len(source)), f_tol=1e-10) ** 2)


def row(f, size):
    gradient, x = srcdiff.grad(f), np.random.default_rng(0).normal(0, 0.2, size)
    best = [np.inf, np.inf]
    for _ in range(5):
        for i, function in enumerate((f, gradient)):
            start = process_time()
            function(x)
            best[i] = min(best[i], process_time() - start)
    tracemalloc.start()
    gradient(x)
    most = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return [f.__name__, f"{size:,}", show(best[0], 1e3), show(best[1] / best[0]), show(most, 1e-6)]


if __name__ == "__main__":
    sizes = {network: 2000, conduction: CELLS, combustion: SIDE**2, mean_field: 10_000}
    heading = ["", "parameters", "function, ms", "gradient / function", "peak MB"]
    table("Best of five, in CPU time", [heading, *(row(*each) for each in sizes.items())])
