"""Under `jit`, a solver in machine code gives SciPy's answer, and leaves failures to it."""

import numpy as np
import pytest
from scipy import integrate, optimize, sparse
from scipy.sparse import linalg

import srcdiff
from srcdiff.native import krylov
from srcdiff.runtime.numerics import sparse as patterns

pytestmark = pytest.mark.slow


def agree(f, *points, rtol=1e-9):
    fast, slow = srcdiff.value_and_grad(f, jit=True), srcdiff.value_and_grad(f)
    for point in points:
        (value, gradient), expected = fast(point), slow(point)
        assert value == pytest.approx(expected[0], rel=1e-11)
        np.testing.assert_allclose(gradient, expected[1], rtol=rtol)
    return fast


def test_roots_in_a_loop():
    def roots(p):
        total = 0.0
        for a in p:
            total += optimize.brentq(lambda x: x**3 - a, -1.0, 3.0, xtol=1e-3) ** 2  # noqa: B023
        return total

    fast = agree(roots, np.array([0.3, 2.0, 26.0, 27.0]))
    with pytest.raises(ValueError, match="different signs"):
        fast(np.array([1.0, 30.0]))
    with pytest.raises(srcdiff.UnsupportedError, match="singular"):
        fast(np.array([1.0, 0.0]))


@pytest.mark.parametrize("end", [4.0, -1.0])
def test_an_ode(end):
    times = np.linspace(0, end, 5)

    def rates(t, y, k):
        return [y[1], k[2] * y[0] ** 3 - k[0] * y[0] - k[1] * y[1] + np.sin(t)]

    def swings(k):
        options = {"t_eval": times, "args": (k,), "rtol": 1e-8, "atol": 1e-10}
        return np.sum(integrate.solve_ivp(rates, (0.0, end), [k[1], 1.0], **options).y ** 2)

    # The second takes more steps than there is room for at first.
    fast = agree(swings, np.array([2.0, 0.3, -1.0]), np.array([9e3, 0.3, -1.0]), rtol=1e-4)
    with pytest.raises(srcdiff.UnsupportedError, match="failed"):
        fast(np.array([2.0, 3.0, 50.0]))


@pytest.mark.parametrize("form", ["csr", "csc"])
@pytest.mark.parametrize("is_banded", [True, False])
def test_conjugate_gradients(is_banded, form):
    rng = np.random.default_rng(0)
    matrix = sparse.diags_array([-1.0, 2.5, -0.99], offsets=[-3, 0, 3], shape=(40, 40)).tocsr()
    order, b = np.arange(40) if is_banded else rng.permutation(40), rng.normal(size=40)
    matrix = matrix[order][:, order].asformat(form)
    for given, options in (b, {}), (b, {"atol": 0.1}), (b, {"maxiter": 2}), (0 * b, {}):
        found, expected = krylov.cg(matrix, given, **options), linalg.cg(matrix, given, **options)
        np.testing.assert_allclose(found[0], expected[0], atol=1e-13)
        assert found[1] == expected[1]


def test_a_solver_is_compiled_though_nothing_around_it_is(monkeypatch):
    def first(k):
        return linalg.cg(sparse.diags_array(k), np.ones(3), rtol=1e-12)[0][0]

    solves, iterate = [], krylov.iterate
    monkeypatch.setattr(krylov, "iterate", lambda *args: solves.append(1) or iterate(*args))
    np.testing.assert_allclose(srcdiff.grad(first, jit=True)(np.arange(2.0, 5.0)), [-0.25, 0, 0])
    assert len(solves) == 2


def test_a_remembered_pattern_is_shared_with_nothing():
    given = patterns.positions(np.arange(2000)[::-1], np.arange(2000), None)
    for _ in range(2):
        pattern, slots = patterns.merged(given)
        assert (pattern.col[0], slots[0]) == (1999, 1999)
        pattern.col[0] = slots[0] = 0
    given.col[-1] = 5
    assert patterns.merged(given)[0].col[0] == 5
