"""Solves of every structure. Only the entries that LAPACK reads have a derivative."""

import numpy as np
from scipy import linalg

from srcdiff.adjoints.linalg import dagger, from_triangle, to_triangle
from srcdiff.ops import declare
from srcdiff.rules.registry import adjoint, constant, d, no_rule_for
from srcdiff.runtime.arrays import keep, unbroadcast
from srcdiff.runtime.numerics.matrices import lower_half, row_order

HERMITIAN = ("pos", "positive definite", "her", "hermitian")
SYMMETRIC = ("sym", "symmetric")

constant(row_order)


def single(function, *matrices):
    for matrix in matrices:
        if np.ndim(matrix) > 2:
            no_rule_for(function, "a stack of matrices")


def require_matrix(function, a):
    """Refuse a number or a vector, which SciPy would treat as a matrix of one row."""
    if np.ndim(a) < 2:
        no_rule_for(function, "a matrix of fewer than two dimensions")


def outer(left, right, b):
    """`left @ right.T` for solutions whose right side is `b`, a vector or a matrix."""
    if b.ndim > 1:
        return left @ right.mT
    return np.outer(left, right) if left.ndim == 1 else left[..., None] * right[..., None, :]


def times(a, x, b):
    return (a @ x[..., None])[..., 0] if b.ndim == 1 and x.ndim > 1 else a @ x


def applied(solver, side, b):
    """`solver(side)`, where a stack of vectors must not be taken for a matrix."""
    return solver(side[..., None])[..., 0] if b.ndim == 1 and side.ndim > 1 else solver(side)


def triangle(a, lower, strict=False):
    return np.tril(a, -1 if strict else 0) if lower else np.triu(a, 1 if strict else 0)


def structured(a, assume_a, lower):
    """The whole matrix that SciPy solves with, given that it reads only a part of `a`."""
    if assume_a in HERMITIAN:
        return from_triangle(a, not lower)
    if assume_a in SYMMETRIC:
        half = lower_half(a if lower else a.mT)
        return half + half.mT
    if assume_a == "diagonal":
        return np.tril(np.triu(a))
    if assume_a == "tridiagonal":
        return np.tril(np.triu(a, -1), 1)
    if assume_a == "lower triangular" or assume_a == "upper triangular":
        return triangle(a, assume_a == "lower triangular")
    return a


def read_part(seed, assume_a, lower):
    """The adjoint of `structured`."""
    if assume_a in HERMITIAN:
        return to_triangle(seed, not lower)
    if assume_a in SYMMETRIC:
        half = lower_half(seed + seed.mT)
        return half if lower else half.mT
    return structured(seed, assume_a, lower)


def mirrored(assume_a):
    if assume_a == "lower triangular":
        return "upper triangular"
    return "lower triangular" if assume_a == "upper triangular" else assume_a


def square(function, a, b):
    if np.ndim(a) < 2 or np.ndim(b) < 1 or a.shape[-1] != b.shape[0 if b.ndim == 1 else -2]:
        no_rule_for(function, "a number in place of a matrix or a vector")


@adjoint(linalg.solve)
def solve(x, a, b, lower=False, *, check_finite=True, assume_a=None, transposed=False):
    square(linalg.solve, a, b)
    if transposed:
        flipped, side, kind = a, lower, assume_a
    else:
        flipped, side, kind = a.mT, not lower, mirrored(assume_a)
    solved = applied(
        lambda y: linalg.solve(flipped, y, side, check_finite=False, assume_a=kind), d[x], b
    )
    whole = outer(x, -solved, b) if transposed else outer(-solved, x, b)
    d[a] = unbroadcast(read_part(whole, assume_a, lower), a)
    d[b] = unbroadcast(solved, b)


@adjoint(linalg.inv)
def inv(y, a, *, check_finite=True, assume_a=None, lower=False):
    d[a] = read_part(-(y.mT @ d[y] @ y.mT), assume_a, lower)


def is_plain(trans):
    return trans == 0 or trans == "N"


def is_conjugated(trans):
    return trans == 2 or trans == "C"


def transposed_solve(solver, seed, trans):
    """Solve with the transpose of the system that `solver(side, trans)` solves."""
    if is_conjugated(trans):
        return np.conj(solver(np.conj(seed), 0))
    return solver(seed, 1 if is_plain(trans) else 0)


def rank_one_factors(solved, x, trans):
    """Two factors whose `outer` is the adjoint of the matrix, before `trans` acts on it."""
    if is_plain(trans):
        return -solved, x
    return (np.conj(x), -np.conj(solved)) if is_conjugated(trans) else (x, -solved)


@adjoint(linalg.solve_triangular)
def solve_triangular(x, a, b, trans=0, lower=False, unit_diagonal=False, *, check_finite=True):
    def solver(side, how):
        return linalg.solve_triangular(a, side, how, lower, unit_diagonal, check_finite=False)

    solved = applied(lambda side: transposed_solve(solver, side, trans), d[x], b)
    left, right = rank_one_factors(solved, x, trans)
    d[a] = unbroadcast(triangle(outer(left, right, b), lower, unit_diagonal), a)
    d[b] = unbroadcast(solved, b)


@adjoint(linalg.cho_solve, sequences=("c_and_lower",))
def cho_solve(x, c_and_lower, b, *, check_finite=True):
    c, lower = c_and_lower
    seed = np.conj(d[x])
    solved = applied(lambda side: linalg.cho_solve((c, lower), side, check_finite=False), seed, b)
    d[c_and_lower] = unbroadcast(from_both_sides(c, lower, solved, x, b), c), 0.0
    d[b] = unbroadcast(np.conj(solved), b)


def from_both_sides(c, lower, solved, x, b):
    """The adjoint of a Cholesky factor, which has a term for each side of `L @ dagger(L)`."""
    upper = dagger(np.tril(c)) if lower else np.triu(c)
    first, second = times(upper, x, b), times(upper, solved, b)
    if b.ndim == 1:
        ends, middles = np.stack([solved, x], -1), np.stack([first, second], -1)
    else:
        ends, middles = np.concatenate([solved, x], -1), np.concatenate([first, second], -1)
    if lower:
        return np.tril(-np.conj(ends) @ middles.mT)
    return np.triu(-np.conj(middles) @ ends.mT)


def unit_lower(lu):
    return np.tril(lu, -1) + np.eye(len(lu), dtype=lu.dtype)


@adjoint(linalg.lu_solve, sequences=("lu_and_piv",))
def lu_solve(x, lu_and_piv, b, trans=0, *, check_finite=True):
    lu, pivots = lu_and_piv
    single(linalg.lu_solve, lu, b)

    def solver(side, how):
        return linalg.lu_solve((lu, pivots), side, how, check_finite=False)

    solved = transposed_solve(solver, d[x], trans)
    left, right = rank_one_factors(solved, x, trans)
    left = left[row_order(pivots)]
    below = np.tril(outer(left, np.triu(lu) @ right, b), -1)
    d[lu_and_piv] = below + np.triu(outer(unit_lower(lu).T @ left, right, b)), 0.0
    d[b] = solved


def band_rows(ab, above):
    """The row of the matrix that each entry of `ab` lies in, and whether there is such a row."""
    count, order = ab.shape
    rows = np.arange(count)[:, None] - above + np.arange(order)
    return rows % order, (rows >= 0) & (rows < order)


def transposed_bands(ab, above):
    rows, inside = band_rows(ab, len(ab) - 1 - above)
    return keep(inside, ab[np.arange(len(ab))[::-1, None], rows])


def banded_outer(left, right, ab, above):
    """`outer(left, right)`, in the storage of `ab`."""
    rows, inside = band_rows(ab, above)
    terms = left[rows] * right
    return keep(inside, terms if right.ndim == 1 else np.sum(terms, axis=-1))


def with_one_band(l_and_u, ab, b, check_finite=True):
    """For type inference, whose sample arrays do not have the rows that `l_and_u` asks for."""
    return linalg.solve_banded((0, 0), np.asarray(ab)[..., :1, :], b)


declare(linalg.solve_banded, tried_instead=with_one_band)


@adjoint(linalg.solve_banded)
def solve_banded(x, l_and_u, ab, b, *, check_finite=True):
    single(linalg.solve_banded, ab, b)
    below, above = l_and_u
    solved = linalg.solve_banded(
        (above, below), transposed_bands(ab, above), d[x], check_finite=False
    )
    d[ab] = banded_outer(-solved, x, ab, above)
    d[b] = solved


def halved_diagonal(ab, lower):
    """The bands whose sum with their conjugate transpose is the Hermitian matrix."""
    is_diagonal = np.arange(len(ab))[:, None] == (0 if lower else len(ab) - 1)
    return np.where(is_diagonal, 0.5 * ab, ab)


@adjoint(linalg.solveh_banded)
def solveh_banded(x, ab, b, *, lower=False, check_finite=True):
    single(linalg.solveh_banded, ab, b)
    require_matrix(linalg.solveh_banded, ab)
    solved = np.conj(linalg.solveh_banded(ab, np.conj(d[x]), lower=lower, check_finite=False))
    above = 0 if lower else len(ab) - 1
    both = banded_outer(solved, x, ab, above) + np.conj(banded_outer(x, solved, ab, above))
    d[ab] = -halved_diagonal(both, lower)
    d[b] = solved


@adjoint(linalg.solve_sylvester)
def solve_sylvester(x, a, b, q):
    solved = linalg.solve_sylvester(a.mT, b.mT, d[x])
    d[a] = unbroadcast(-solved @ x.mT, a)
    d[b] = unbroadcast(-x.mT @ solved, b)
    d[q] = unbroadcast(solved, q)


@adjoint(linalg.solve_discrete_lyapunov)
def solve_discrete_lyapunov(x, a, q, method=None):
    solved = linalg.solve_discrete_lyapunov(a.mT, d[x], method)
    d[a] = unbroadcast(solved @ np.conj(a) @ x.mT + np.conj(solved.mT @ a @ x), a)
    d[q] = unbroadcast(solved, q)


def transposed_toeplitz(c, r):
    """The first column and row of the transpose. The corner is read from the column."""
    return np.concatenate([c[:1], r[1:]]), c


def column_and_row(c_or_cr):
    c, r = c_or_cr if isinstance(c_or_cr, tuple) else (c_or_cr, np.conj(c_or_cr))
    if np.ndim(c) != 1 or np.ndim(r) != 1:
        no_rule_for(linalg.solve_toeplitz, "a stack of matrices")
    return np.asarray(c), np.asarray(r)


@adjoint(linalg.solve_toeplitz, sequences=("c_or_cr",))
def solve_toeplitz(x, c_or_cr, b, check_finite=True):
    single(linalg.solve_toeplitz, b)
    c, r = column_and_row(c_or_cr)
    solved = linalg.solve_toeplitz(transposed_toeplitz(c, r), d[x], False)
    if b.ndim == 1:
        lags = -np.convolve(solved, x[::-1])
    else:
        lags = -np.convolve(solved[:, 0], x[::-1, 0])
        for column in range(1, b.shape[1]):
            lags = lags - np.convolve(solved[:, column], x[::-1, column])
    below, above = lags[len(c) - 1 :], keep(np.arange(len(c)) > 0, lags[len(c) - 1 :: -1])
    d[c_or_cr] = (below, above) if isinstance(c_or_cr, tuple) else below + np.conj(above)
    d[b] = solved
