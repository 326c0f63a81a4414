"""Large, stiff and dissipative problems: the work is counted, and the answers are known."""

import tracemalloc

import numpy as np
import pytest
from scipy import integrate, linalg, optimize, sparse
from scipy.sparse.linalg import spsolve

import srcdiff

pytestmark = pytest.mark.slow


def with_peak(df, x):
    """The derivative, and the most bytes that a second call holds."""
    df(x)
    tracemalloc.start()
    try:
        return df(x), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_an_ode_with_thousands_of_parameters():
    def loss(k):
        solution = integrate.solve_ivp(lambda t, y: -k * y, (0, 1), np.ones(len(k)), rtol=1e-7)
        return np.sum(solution.y[:, -1] ** 2)

    k = np.linspace(0.5, 2.0, 2000)
    gradient, peak = with_peak(srcdiff.grad(loss, engine="source"), k)
    np.testing.assert_allclose(gradient, -2 * np.exp(-2 * k), rtol=1e-4)
    assert peak < 8 * len(k) ** 2 / 4


def test_a_root_with_thousands_of_unknowns():
    def excess(u, b):
        around = np.concatenate([[0.0], u, [0.0]])
        return 3 * u - around[2:] - around[:-2] + u**3 - b

    def solve(b):
        start = np.zeros(len(b))
        return optimize.root(excess, start, (b,), "krylov", options={"fatol": 1e-10}).x

    b = np.sin(np.arange(10_000.0))
    gradient, peak = with_peak(srcdiff.grad(lambda b: np.sum(solve(b) ** 2), engine="source"), b)
    u = solve(b)
    slopes = sparse.diags_array([-1, 3 + 3 * u**2, -1], offsets=[-1, 0, 1], shape=(len(b),) * 2)
    np.testing.assert_allclose(gradient, spsolve(slopes.tocsc(), 2 * u), atol=1e-7)
    assert peak < 8 * len(b) ** 2 / 20


@pytest.mark.parametrize("size", [3, 20])
@pytest.mark.parametrize("method", ["RK45", "BDF", "LSODA"])
def test_a_system_that_cannot_be_run_backwards(method, size):
    matrix = 200 * (np.eye(size, k=1) + np.eye(size, k=-1) - 2 * np.eye(size))
    matrix[0, 0] = matrix[-1, -1] = -201
    start = np.cos(np.arange(size)) + 1

    def heat(p):
        options = {"method": method, "rtol": 1e-8, "atol": 1e-11}
        flow = integrate.solve_ivp(
            lambda t, y: p[0] * matrix @ y, (0, 0.5), p[1] * start, **options
        )
        return flow.y[0, -1]

    end = linalg.expm(0.5 * matrix) @ start
    gradient = srcdiff.grad(heat, engine="source")(np.ones(2))
    np.testing.assert_allclose(gradient, [0.5 * matrix[0] @ end, end[0]], rtol=1e-5)


def test_many_parameters_share_the_allowed_error():
    bands = sparse.diags_array([1.0, 1.0, 1.0], offsets=[-1, 0, 1], shape=(1000, 1000))

    def conduction(log_k, rtol):
        def rates(t, u):
            flux = 1e4 * np.exp(log_k) * np.diff(u)
            return np.append(flux, 0.0) - np.append(0.0, flux) - u**3

        options = {"t_eval": [0.25, 0.5, 1.0], "rtol": rtol, "atol": 1e-10, "jac_sparsity": bands}
        start = np.sin(np.linspace(0, np.pi, 1000))
        return np.sum(integrate.solve_ivp(rates, (0, 1), start, "BDF", **options).y ** 2)

    gradient, log_k = srcdiff.grad(conduction, engine="source"), np.sin(np.arange(999.0)) / 5
    rough, fine = gradient(log_k, 1e-6), gradient(log_k, 1e-9)
    assert np.linalg.norm(rough - fine) < 1e-4 * np.linalg.norm(fine)
