"""Sparse matrices as objects: written to, carried through loops, and never made dense."""

import tracemalloc

import numpy as np
import pytest
from samples.scipy_sparse import ARRAY, LOAD, MATRIX, array, matrix
from scipy import sparse
from scipy.sparse import linalg

import srcdiff
from support import rule_checks as checks
from support.rule_checks import Point

X = np.array([1.2, 1.7, 1.1, 1.9])
ROW_SUMS = MATRIX.sum(1)


def assembled_by_elements(x):
    k = sparse.lil_matrix((5, 5))
    for e in range(len(x)):
        k[e, e] += x[e]
        k[e + 1, e + 1] += x[e]
        k[e, e + 1] -= x[e]
        k[e + 1, e] -= x[e]
    k[0, :] = 0
    k[0, 0] = 1.0
    return linalg.spsolve(k.tocsr(), np.ones(5))


def assembled_by_blocks(x):
    k = sparse.dok_array((5, 5))
    for e in range(len(x)):
        ends = [e, e + 1]
        k[np.ix_(ends, ends)] += x[e] * np.array([[1.0, -1.0], [-1.0, 1.0]])
    return linalg.spsolve(k[1:, 1:].tocsc(), LOAD)


def accumulated(x):
    k = sparse.csr_array((4, 4))
    for step in range(20):
        k += array(x) * np.sin(step * x[0])
    return k @ LOAD


def written_through_data(x):
    k = ARRAY.copy()
    k.data[:4] = x
    k[1, 3] = x[0]
    k *= x[1]
    return k @ x


def constant_matrix_changed_after_each_use(x):
    k = ARRAY.copy()
    for step in range(20):
        x = np.sin(k @ x)
        k[0, 0] = 0.1 * step
        k.data *= 0.9
    return x


def relax(k, x, steps):
    return x if steps == 0 else relax(k, np.sin(k @ x), steps - 1)


def passed_to_a_recursive_helper(x):
    return relax(ARRAY, x, 3) + relax(array(x), LOAD, 3)


def power(x, n):
    return 1.0 if n == 0 else x * power(x, n - 1)


def filled_by_a_recursive_helper(x):
    k = sparse.lil_array((4, 4))
    for i in range(len(x)):
        k[i, -i] = power(x[i], i + 1)
    return k.tocsr() @ LOAD


def entries_that_are_zero(x):
    k = sparse.diags(x - X) + sparse.csr_matrix(np.outer(x - X, LOAD))
    return (k @ matrix(x)) @ LOAD


def filtered_by_row_sums(x):
    smoothed = np.asarray(MATRIX * x[None].T / MATRIX.sum(1))[:, 0]
    return smoothed * (2 * matrix(x).sum(0) - x).A1 + np.ravel(matrix(x) * ROW_SUMS)


def asked_for_its_class(x):
    k = array(x)
    return k @ x if isinstance(k, sparse.csr_array) and k.format == "csr" else x


PROGRAMS = [
    *(assembled_by_elements, assembled_by_blocks, accumulated, written_through_data),
    *(constant_matrix_changed_after_each_use, passed_to_a_recursive_helper),
    *(
        filled_by_a_recursive_helper,
        entries_that_are_zero,
        filtered_by_row_sums,
        asked_for_its_class,
    ),
]


#: SciPy warns of the store that adds an entry, in the plain calls that the checks compare with.
ADDS_ENTRIES = pytest.mark.filterwarnings("ignore::scipy.sparse.SparseEfficiencyWarning")


@ADDS_ENTRIES
@pytest.mark.parametrize("program", PROGRAMS)
def test_both_modes(program):
    checks.both_modes(Point(program, (X,), (0,)))


@pytest.mark.slow
@ADDS_ENTRIES
@pytest.mark.parametrize("program", PROGRAMS)
def test_second_order(program):
    checks.second_order(Point(program, (X,), (0,)))


def test_a_matrix_that_only_the_outer_derivative_follows():
    def energy(u, x):
        k = matrix(x)
        return u @ (k @ u) + np.sum(np.sin(linalg.spsolve(k, u) + linalg.splu(k).solve(u)))

    force = srcdiff.grad(energy, engine="source")
    checks.both_modes(Point(lambda x: force(LOAD, x), (X,), (0,)))


def test_memory_follows_the_entries():
    def compliance(k):
        stiffness = sparse.diags([-k[1:-1], k[:-1] + k[1:], -k[1:-1]], [-1, 0, 1], format="csc")
        return np.sum(linalg.spsolve(stiffness @ stiffness.T + stiffness, k[1:]))

    gradient, k = srcdiff.grad(compliance, engine="source"), np.ones(20_000)
    gradient(k[:5])
    tracemalloc.start()
    try:
        gradient(k)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 500 * k.nbytes


def test_one_matrix_is_factorised_once(monkeypatch):
    def implicit(x):
        for _ in range(30):
            x = linalg.spsolve(ARRAY, np.tanh(x))
        return np.sum(x)

    gradient, splu, calls = srcdiff.grad(implicit), linalg.splu, []
    gradient(X)
    monkeypatch.setattr(linalg, "splu", lambda *a, **k: calls.append(a) or splu(*a, **k))
    gradient(X)
    assert len(calls) == 1


def test_a_singular_matrix_warns_and_gives_nan():
    with pytest.warns(linalg.MatrixRankWarning):
        found = srcdiff.grad(lambda x: linalg.spsolve(sparse.diags(x), LOAD)[0])(0 * X)
    assert np.isnan(found).all()


def test_a_matrix_among_the_arguments_is_left_as_it_was():
    def pinned(x, k):
        k[0, 0] = 1.0
        k.data *= 2
        return np.sum(k @ x)

    k = ARRAY.copy()
    np.testing.assert_allclose(srcdiff.grad(pinned)(X, k), [-1.0, 4.0, 6.0, 8.0])
    np.testing.assert_array_equal(k.toarray(), ARRAY.toarray())


def test_extra_data_comes_back_as_scipys_own():
    def with_matrix(x):
        return np.sum(array(x) @ LOAD), {"k": array(x)}

    k = srcdiff.grad(with_matrix, has_aux=True)(X)[1]["k"]
    assert type(k) is sparse.csr_array
    np.testing.assert_allclose(k.toarray(), array(X).toarray())


def test_a_sparse_result_is_refused():
    with pytest.raises(srcdiff.ArgumentError, match="returns a sparse matrix"):
        srcdiff.vjp(array)(X)


def test_active_values_in_a_matrix_from_outside_are_refused():
    k = ARRAY.copy()

    def refilled(x):
        k.data[:4] = x
        return np.sum(k @ LOAD)

    with pytest.raises(srcdiff.UnsupportedError, match="made outside"):
        srcdiff.grad(refilled, engine="source")(X)
    np.testing.assert_array_equal(k.toarray(), ARRAY.toarray())


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: np.sum(np.exp(matrix(x).todense())), "np.matrix"),
        (lambda x: np.sum(np.multiply(ROW_SUMS, x) * x), "np.matrix"),
        (lambda x: np.sum((array(x) @ ARRAY).data), "layout depends on its values"),
        (lambda x: array(x).max(), "this attribute or method"),
        (lambda x: linalg.spsolve_triangular(array(x), x)[0], "not triangular"),
    ],
)
def test_what_has_no_rule_is_refused(function, message):
    with pytest.raises(srcdiff.SrcdiffError, match=message):
        srcdiff.grad(function, engine="source")(X)
