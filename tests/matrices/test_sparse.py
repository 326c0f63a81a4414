"""Sparse Jacobians and Hessians: their patterns, their colours, and when they are found again."""

import pickle
import sys

import numpy as np
import pytest
from scipy import sparse
from scipy.integrate import solve_ivp
from scipy.optimize import NonlinearConstraint, least_squares, minimize

import srcdiff
from srcdiff.interop.scipy import curve_fit_jac, ode_jac
from srcdiff.matrices import colouring
from srcdiff.runtime.sparsity.graph import Graph
from support.sparse_programs import PROGRAMS, N, arrowhead, one_dense_row, slices

X = np.random.default_rng(0).uniform(0.5, 1.5, N)
QUICK = ("slices", "loop_of_numbers", "graph", "sparse_product", "list_as_result")
NAMES = [pytest.param(name, marks=[pytest.mark.slow] * (name not in QUICK)) for name in PROGRAMS]


def differences(f, x, *args):
    columns = [np.ravel(f(x + e, *args)) - np.ravel(f(x - e, *args)) for e in 1e-6 * np.eye(len(x))]
    return np.transpose(columns) / 2e-6


def assert_matrix(found, wanted, nonzeros=None):
    assert type(found) is sparse.csr_array
    found.check_format()
    np.testing.assert_allclose(found.toarray(), wanted, rtol=1e-6, atol=1e-6)
    assert nonzeros in (None, found.nnz)


@pytest.fixture
def patterns(monkeypatch):
    """One entry for each pattern that is worked out."""
    found, original = [], Graph.pattern
    monkeypatch.setattr(Graph, "pattern", lambda *args: found.append(1) or original(*args))
    return found


@pytest.fixture
def colours(monkeypatch):
    """The number of seeds of each part that is made."""
    found, original = [], colouring.Part
    monkeypatch.setattr(colouring, "Part", lambda *a: found.append(a[1].count) or original(*a))
    return found


@pytest.mark.parametrize("name", NAMES)
def test_pattern_is_exact_and_found_once(name, patterns):
    f, nonzeros = PROGRAMS[name]
    jacobian = srcdiff.jacobian(f, sparse=True)
    for x in X, X[::-1].copy():
        assert_matrix(jacobian(x), differences(f, x), nonzeros)
    assert len(patterns) == 1


@pytest.mark.slow
@pytest.mark.parametrize("name", PROGRAMS)
def test_reverse_mode_and_second_order(name):
    f, nonzeros = PROGRAMS[name]
    found = srcdiff.jacobian(f, mode="reverse", sparse=True)(X)
    assert_matrix(found, differences(f, X), None if name == "list_as_result" else nonzeros)

    def energy(x):
        return np.sum(np.sin(np.asarray(f(x))))

    hessian, touched = srcdiff.hessian(energy, sparse=True)(X), differences(f, X) != 0
    assert_matrix(hessian, differences(srcdiff.grad(energy), X))
    if name not in ("both_sides_of_where", "small_solves"):
        assert hessian.nnz == np.count_nonzero(touched.T @ touched)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["loop_of_numbers", "graph", "time_steps", "sparse_product"])
def test_with_jit(name):
    f, nonzeros = PROGRAMS[name]
    assert_matrix(srcdiff.jacobian(f, sparse=True, jit=True)(X), differences(f, X), nonzeros)


def upwind(x):
    r = np.zeros(len(x))
    for i in range(1, len(x) - 1):
        r[i] = x[i] * (x[i - 1] if x[i] > 1 else x[i + 1])
    return r


def masked(x):
    r = x**2
    r[x > 1] = x[0]
    return r


def nearest(x):
    return x * x[np.argmin(x)]


def as_far_as_needed(x):
    count, total = 0, 0.0
    while total < 3:
        total, count = total + x[count], count + 1
    return np.array([total * x[-1]])


@pytest.mark.parametrize("f", [upwind, masked, nearest, as_far_as_needed])
def test_pattern_follows_decisions(f, patterns):
    jacobian = srcdiff.jacobian(f, sparse=True)
    for x, count in (X, 1), (X * (1 + 1e-9), 1), (2 - X + 0.3, 2), (X, 2):
        wanted = differences(f, x)
        assert_matrix(jacobian(x), wanted, np.count_nonzero(wanted))
        assert len(patterns) == count


def test_pattern_follows_indices_and_matrices_that_change_in_place(patterns):
    def f(x, index, a, time):
        return a @ (x[index] * x) + time

    jacobian, index, a = srcdiff.jacobian(f, sparse=True), np.arange(N), np.eye(N)
    for count, change in enumerate([lambda: None, lambda: index.fill(3), lambda: a[0].fill(2)], 1):
        change()
        for time in 1, 2:
            wanted = differences(f, X, index, a, time)
            assert_matrix(jacobian(X, index, a, time), wanted, np.count_nonzero(wanted))
        assert len(patterns) == count


def test_pattern_holds_entries_that_happen_to_be_zero():
    assert srcdiff.jacobian(slices, sparse=True)(np.zeros(N)).nnz == 34
    assert srcdiff.jacobian(lambda x: np.outer(x, x) @ x, sparse=True)(np.zeros(3)).nnz == 9


def test_results_share_nothing():
    jacobian = srcdiff.jacobian(slices, sparse=True)
    first = jacobian(X)
    first.data[:] = 0
    first.eliminate_zeros()
    assert_matrix(jacobian(X), differences(slices, X), 34)


@pytest.mark.parametrize("f", [one_dense_row, arrowhead])
def test_dense_rows_and_columns_take_few_seeds(f, colours):
    x = np.linspace(0, 1, 20_000)
    v, found = np.cos(np.arange(len(x))), srcdiff.jacobian(f, sparse=True)(x)
    np.testing.assert_allclose(found @ v, srcdiff.tangent(f)(x, v))
    assert sum(colours) <= 3


def test_hessian_uses_symmetry(colours):
    def f(x):
        total = 0.0
        for i in range(1, len(x)):
            total += np.sin(x[0] * x[i])
        return total

    x = np.linspace(0, 1, 3000)
    np.testing.assert_allclose(srcdiff.hessian(f, sparse=True)(x) @ x, srcdiff.hvp(f)(x, x))
    assert colours == [2]


def test_hessian_that_a_rule_makes_unsymmetric():
    def link(a, b):
        return a * b

    rules = srcdiff.Registry()

    @rules.adjoint(link)
    def lopsided(y, a, b):
        srcdiff.d[a] = b * srcdiff.d[y]
        srcdiff.d[b] = 2 * a * srcdiff.d[y]

    def f(x):
        return np.sum(link(x[1:], x[:-1]) + x[1:] ** 2)

    wanted = differences(srcdiff.grad(f, rules=rules), X)
    assert_matrix(srcdiff.hessian(f, sparse=True, rules=rules)(X), wanted)


def test_effects_happen_once(capsys):
    class Model:
        calls = 0

        def residual(self, x):
            self.calls += 1
            for _ in range(2):
                print("step")
                x = x * np.roll(x, 1)
            return x

    model = Model()
    value, found = srcdiff.value_and_jacobian(model.residual, sparse=True)(X)
    assert (model.calls, capsys.readouterr().out) == (1, "step\nstep\n")
    np.testing.assert_array_equal(value, model.residual(X))
    assert_matrix(found, differences(model.residual, X), 3 * N)


def test_several_arguments_and_other_dtypes():
    def f(a, b):
        return np.sum(a[1:] * a[:-1]) * b["scale"] ** 2

    a = np.arange(3, dtype=np.float32)
    (aa, ab), (ba, bb) = srcdiff.hessian(f, (0, 1), sparse=True)(a, {"scale": np.float32(2)})
    assert_matrix(aa, [[0, 4, 0], [4, 0, 4], [0, 4, 0]], 4)
    assert_matrix(ab, [[4], [8], [4]])
    assert_matrix(ba, [[4, 8, 4]])
    assert_matrix(bb, [[4]])
    assert aa.dtype == np.float32
    assert srcdiff.hessian(np.sum, sparse=True)(X).nnz == 0


def test_unknown_pattern_is_dense_if_small():
    jacobian = srcdiff.jacobian(slices, sparse=True, engine="tape")
    assert_matrix(jacobian(X), differences(slices, X), N * N)
    with pytest.raises(srcdiff.UnsupportedError, match="sparse=pattern"):
        jacobian(np.ones(5000))


@pytest.mark.parametrize("engine", ["auto", "tape"])
def test_given_pattern(engine):
    band = abs(np.subtract.outer(range(N), range(N))) <= 1
    for pattern in band, sparse.coo_matrix(band):
        found = srcdiff.jacobian(slices, sparse=pattern, engine=engine)(X)
        assert_matrix(found, differences(slices, X), 34)
    band[4, 3] = False
    with pytest.raises(srcdiff.ArgumentError, match=r"(?s)test_sparse.py.*lacks an entry"):
        srcdiff.jacobian(slices, sparse=band, engine=engine)(X)


def test_lacking_entry_in_a_row_of_other_units():
    scales = np.logspace(-12, 12, N - 1)

    def f(x):
        return scales * x[1:] * x[:-1]

    band = np.eye(N - 1, N) + np.eye(N - 1, N, 1)
    assert srcdiff.jacobian(f, sparse=band)(X).nnz == 2 * (N - 1)
    band[0, 1] = 0
    with pytest.raises(srcdiff.ArgumentError, match="lacks an entry in row 0"):
        srcdiff.jacobian(f, sparse=band)(X)


def test_rounding_is_no_lacking_entry():
    def f(x):
        return np.append(x, (np.sin(x) ** 2 + np.cos(x) ** 2) * (x * 3 / 7 / x))

    assert srcdiff.jacobian(f, sparse=np.eye(2 * N, N))(X).nnz == N


@pytest.mark.slow
def test_errors_of_an_inner_matrix_name_the_users_line(expects_detours):
    diagonal = srcdiff.jacobian(slices, sparse=np.eye(N))
    with pytest.raises(srcdiff.ArgumentError, match=r"(?s)^test_sparse.py.*lacks an entry"):
        srcdiff.grad(lambda x: np.sum(diagonal(x) @ x))(X)
    with pytest.raises(srcdiff.ArgumentError, match=r"(?s)^sparse_programs.py.*real scalar"):
        srcdiff.hessian(slices, sparse=True)(X)


@pytest.mark.parametrize(
    "pattern", [np.eye(3), np.eye(N, 3), np.eye(3, N), np.ones(N), "yes", [[1], [1, 1]]]
)
def test_pattern_of_the_wrong_shape(pattern):
    with pytest.raises(srcdiff.ArgumentError, match="`sparse`") as caught:
        srcdiff.jacobian(slices, sparse=pattern)(X)
    assert "sparse=pattern" in caught.value.where.excerpt()


def test_without_scipy(monkeypatch):
    monkeypatch.setitem(sys.modules, "scipy.sparse", None)
    with pytest.raises(srcdiff.UnsupportedError, match=r"(?s)test_sparse.py.*SciPy"):
        srcdiff.hessian(np.sum, sparse=True)


def test_exception_of_the_function_passes_through(expects_detours):
    def f(x):
        if x[0] > 0:
            raise KeyError("mine")
        return x

    with pytest.raises(KeyError, match="mine"):
        srcdiff.jacobian(f, sparse=True)(X)


@pytest.mark.slow
def test_pickled_exported_and_differentiated():
    jacobian, wanted = srcdiff.jacobian(slices, sparse=True), differences(slices, X)
    assert_matrix(pickle.loads(pickle.dumps(jacobian))(X), wanted, 34)
    exec(srcdiff.export(jacobian, X), module := {})
    assert_matrix(module["jacobian_slices"](X), wanted)

    def f(x):
        return np.sum(jacobian(x) @ x)

    np.testing.assert_allclose(srcdiff.grad(f)(X), differences(f, X)[0], 1e-6)


@pytest.mark.slow
def test_stays_sparse_under_a_higher_order():
    jacobian = srcdiff.jacobian(slices, sparse=True)

    def f(scale):
        return np.sum(jacobian(scale * x) @ x)

    x = np.linspace(0, 1, 100_000)
    assert srcdiff.grad(f)(1.0) == pytest.approx((f(1 + 1e-5) - f(1 - 1e-5)) / 2e-5)


@pytest.mark.slow
def test_kernel_follows_decisions():
    jacobian = srcdiff.jacobian(upwind, sparse=True, jit=True)
    for x in X, 2 - X, X:
        assert_matrix(jacobian(x), differences(upwind, x), 20)


def bratu(u):
    return np.diff(np.pad(u, 1), 2) * (len(u) + 1) ** 2 + np.exp(u)


@pytest.mark.slow
@pytest.mark.parametrize("method", ["BDF", "Radau"])
def test_stiff_integrators(method):
    def rates(t, u):
        return bratu(u) + np.sin(t)

    call = {"fun": rates, "t_span": (0, 1), "y0": np.zeros(40), "rtol": 1e-8, "atol": 1e-10}
    found = solve_ivp(**call, method=method, jac=ode_jac(rates, sparse=True))
    assert found.njev and ode_jac(rates, sparse=True)(0.0, np.zeros(40)).nnz == 118
    np.testing.assert_allclose(found.y[:, -1], solve_ivp(**call, method="LSODA").y[:, -1], 1e-5)


@pytest.mark.slow
def test_optimisers():
    fit = least_squares(bratu, np.zeros(20), srcdiff.jacobian(bratu, sparse=True))
    assert fit.cost < 1e-10

    def cost(u):
        return np.sum(np.diff(u) ** 2) + np.sum((u - 1) ** 4)

    def ends(u):
        return u[[0, -1]] ** 3

    hessians = srcdiff.hessian(lambda u, weights: weights @ ends(u), sparse=True)
    held = NonlinearConstraint(ends, 8, 8, srcdiff.jacobian(ends, sparse=True), hessians)
    slopes = {"jac": srcdiff.grad(cost), "hess": srcdiff.hessian(cost, sparse=True)}
    found = minimize(cost, np.full(20, 1.5), method="trust-constr", constraints=held, **slopes)
    assert found.success and found.x[0] == pytest.approx(2)

    def model(t, rate, size):
        return size * np.exp(-rate * t)

    wanted = curve_fit_jac(model)(X, 2.0, 3.0)
    assert_matrix(curve_fit_jac(model, sparse=True)(X, 2.0, 3.0), wanted)
