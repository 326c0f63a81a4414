"""A user's own template takes a sparse matrix or a callback."""

import numpy as np
import pytest
from scipy import sparse
from scipy.sparse.linalg import splu

import srcdiff
from srcdiff import adjoint, d, tangent_

ENGINES = pytest.mark.parametrize("engine", ["source", "tape"])
POINT = np.array([2.0, 3.0, 5.0])


def solve(A, b, scale=1.0):
    return scale * splu(A.tocsc()).solve(b)


@adjoint(solve)
def solve_adjoint(x, A, b, scale):
    weights = solve(A.T, d[x])
    d[b] = scale * weights
    d[A] = -np.outer(weights, x)


@tangent_(solve)
def solve_tangent(x, A, b, scale):
    d[x] = solve(A, scale * d[b] - d[A] @ x)


def squares(*, A):
    return A.multiply(A).sum()


@adjoint(squares)
def squares_adjoint(y, *, A):
    d[A] = 2 * d[y] * A


def matrix(p):
    return sparse.diags_array([p, p[1:] / 4], offsets=[0, 1])


def with_templates(p):
    return np.sum(solve(matrix(p), p, 2.0) ** 2)


def dense(p):
    return np.sum((2 * np.linalg.solve(matrix(p).toarray(), p)) ** 2)


@ENGINES
def test_a_sparse_matrix(engine):
    gradient = srcdiff.grad(dense)(POINT)
    np.testing.assert_allclose(srcdiff.grad(with_templates, engine=engine)(POINT), gradient)
    slope = srcdiff.tangent(with_templates, engine=engine)(POINT, POINT**2)
    assert slope == pytest.approx(gradient @ POINT**2)


@ENGINES
def test_a_sparse_adjoint_of_a_keyword(engine):
    gradient = srcdiff.grad(lambda p: squares(A=matrix(p)), engine=engine)(POINT)
    np.testing.assert_allclose(gradient, 2 * POINT + [0, 1 / 8, 1 / 8] * POINT)


@pytest.mark.slow
@ENGINES
def test_a_sparse_matrix_at_second_order(engine):
    product = srcdiff.hvp(with_templates, engine=engine)(POINT, POINT**2)
    np.testing.assert_allclose(product, srcdiff.hvp(dense)(POINT, POINT**2))


def applied(f, x):
    return f(x)


@adjoint(applied)
def applied_adjoint(y, f, x):
    d[x] = d[y] * (f(x + 0.5) - f(x - 0.5))


@ENGINES
def test_a_callback(engine):
    assert srcdiff.grad(lambda x: applied(lambda z: z * z, x), engine=engine)(3.0) == 6


@ENGINES
def test_a_callback_that_holds_an_input_is_refused(engine):
    def scaled(p):
        return applied(lambda z: p[1] * z * z, p[0])

    with pytest.raises(srcdiff.SrcdiffError, match="as an argument") as caught:
        srcdiff.grad(scaled, engine=engine)(POINT)
    assert "@srcdiff.adjoint" not in str(caught.value)
