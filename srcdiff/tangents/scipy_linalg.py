"""`scipy.linalg`."""

import numpy as np
from scipy import linalg

from srcdiff.adjoints.decompositions import as_row
from srcdiff.adjoints.linalg import dagger, from_triangle
from srcdiff.adjoints.scipy_linalg.equations import feedback, logm_along, settled
from srcdiff.adjoints.scipy_linalg.factors import forward_solve, square_factors, whole_basis
from srcdiff.adjoints.scipy_linalg.solves import (
    applied,
    band_rows,
    column_and_row,
    halved_diagonal,
    is_conjugated,
    is_plain,
    require_matrix,
    single,
    square,
    structured,
    times,
    transposed_bands,
    triangle,
    unit_lower,
)
from srcdiff.rules.registry import d, no_rule_for, tangent_
from srcdiff.runtime.arrays import is_zero, keep
from srcdiff.runtime.numerics.decompositions import over_gaps
from srcdiff.runtime.numerics.matrices import lower_half, row_order


def turned(a, trans):
    return a if is_plain(trans) else dagger(a) if is_conjugated(trans) else a.mT


def unbalanced(side, change, x):
    """`db - da @ x` in the shape of `x`: the right side of `a @ dx`, given its two terms."""
    return np.broadcast_to(side - change, x.shape)


@tangent_(linalg.solve)
def solve(x, a, b, lower=False, *, check_finite=True, assume_a=None, transposed=False):
    def solver(side):
        options = {"check_finite": False, "assume_a": assume_a, "transposed": transposed}
        return linalg.solve(a, side, lower, **options)

    square(linalg.solve, a, b)
    change = 0
    if not is_zero(d[a]):
        change = times(turned(structured(d[a], assume_a, lower), 1 if transposed else 0), x, b)
    d[x] = applied(solver, unbalanced(d[b], change, x), b)


@tangent_(linalg.inv)
def inv(y, a, *, check_finite=True, assume_a=None, lower=False):
    d[y] = -(y @ structured(d[a], assume_a, lower) @ y)


@tangent_(linalg.solve_triangular)
def solve_triangular(x, a, b, trans=0, lower=False, unit_diagonal=False, *, check_finite=True):
    def solver(side):
        return linalg.solve_triangular(a, side, trans, lower, unit_diagonal, check_finite=False)

    change = (
        0 if is_zero(d[a]) else times(turned(triangle(d[a], lower, unit_diagonal), trans), x, b)
    )
    d[x] = applied(solver, unbalanced(d[b], change, x), b)


def lower_factor(c, lower):
    return np.tril(c) if lower else dagger(np.triu(c))


def first_of(pair):
    """The tangent of the matrix in a pair, or None if that is zero."""
    return None if is_zero(pair) or is_zero(pair[0]) else pair[0]


@tangent_(linalg.cho_solve, sequences=("c_and_lower",))
def cho_solve(x, c_and_lower, b, *, check_finite=True):
    (c, lower), dc, change = c_and_lower, first_of(d[c_and_lower]), 0
    if dc is not None:
        factor, moved = lower_factor(c, lower), lower_factor(dc, lower)
        change = times(moved, times(dagger(factor), x, b), b)
        change = change + times(factor, times(dagger(moved), x, b), b)
    side = unbalanced(d[b], change, x)
    d[x] = applied(lambda y: linalg.cho_solve((c, lower), y, check_finite=False), side, b)


@tangent_(linalg.lu_solve, sequences=("lu_and_piv",))
def lu_solve(x, lu_and_piv, b, trans=0, *, check_finite=True):
    (lu, pivots), dlu, change = lu_and_piv, first_of(d[lu_and_piv]), 0
    single(linalg.lu_solve, lu, b)
    if dlu is not None:
        order = row_order(pivots)
        lower, upper = turned(unit_lower(lu), trans), turned(np.triu(lu), trans)
        d_lower, d_upper = turned(np.tril(dlu, -1), trans), turned(np.triu(dlu), trans)
        if is_plain(trans):
            change = (d_lower @ (upper @ x) + lower @ (d_upper @ x))[np.argsort(order)]
        else:
            change = upper @ (d_lower @ x[order]) + d_upper @ (lower @ x[order])
    d[x] = linalg.lu_solve((lu, pivots), unbalanced(d[b], change, x), trans, check_finite=False)


def transposed_product(ab, above, x):
    """`a.T @ x`, for a banded `a`."""
    rows, inside = band_rows(ab, above)
    bands = keep(inside, ab)
    return np.sum((bands if x.ndim == 1 else bands[..., None]) * x[rows], axis=0)


def banded_product(ab, above, x):
    return transposed_product(transposed_bands(ab, above), len(ab) - 1 - above, x)


@tangent_(linalg.solve_banded)
def solve_banded(x, l_and_u, ab, b, *, check_finite=True):
    single(linalg.solve_banded, ab, b)
    change = 0 if is_zero(d[ab]) else banded_product(d[ab], l_and_u[1], x)
    d[x] = linalg.solve_banded(l_and_u, ab, unbalanced(d[b], change, x), check_finite=False)


@tangent_(linalg.solveh_banded)
def solveh_banded(x, ab, b, *, lower=False, check_finite=True):
    single(linalg.solveh_banded, ab, b)
    require_matrix(linalg.solveh_banded, ab)
    change = 0
    if not is_zero(d[ab]):
        half, above = halved_diagonal(d[ab], lower), 0 if lower else len(ab) - 1
        change = banded_product(half, above, x) + transposed_product(np.conj(half), above, x)
    d[x] = linalg.solveh_banded(ab, unbalanced(d[b], change, x), lower=lower, check_finite=False)


@tangent_(linalg.solve_toeplitz, sequences=("c_or_cr",))
def solve_toeplitz(x, c_or_cr, b, check_finite=True):
    single(linalg.solve_toeplitz, b)
    c, r = column_and_row(c_or_cr)
    change = np.zeros_like(x)
    if not is_zero(d[c_or_cr]):
        dc, dr = d[c_or_cr] if isinstance(c_or_cr, tuple) else (d[c_or_cr], np.conj(d[c_or_cr]))
        lags = np.concatenate([np.flip(dr)[:-1], dc])
        if b.ndim == 1:
            change = np.convolve(lags, x, "valid")
        else:
            change = np.stack([np.convolve(lags, column, "valid") for column in x.T], 1)
    d[x] = linalg.solve_toeplitz((c, r), unbalanced(d[b], change, x), False)


@tangent_(linalg.solve_sylvester)
def solve_sylvester(x, a, b, q):
    d[x] = linalg.solve_sylvester(a, b, d[q] - d[a] @ x - x @ d[b])


@tangent_(linalg.solve_discrete_lyapunov)
def solve_discrete_lyapunov(x, a, q, method=None):
    change = d[q]
    if not is_zero(d[a]):
        change = change + d[a] @ x @ dagger(a) + a @ x @ dagger(d[a])
    d[x] = linalg.solve_discrete_lyapunov(a, change, method)


@tangent_(linalg.cholesky)
def cholesky(y, a, lower=False, *, check_finite=True):
    factor, read = (y, d[a]) if lower else (y.mT, d[a].mT)
    half = forward_solve(factor, from_triangle(read, False))
    change = factor @ lower_half(forward_solve(factor, dagger(half)))
    d[y] = change if lower else change.mT


@tangent_(linalg.lu_factor)
def lu_factor(y, a, *, check_finite=True):
    lower, upper = square_factors(y[0])
    core = forward_solve(upper.T, forward_solve(lower, d[a][row_order(y[1])]).T).T
    d[y] = lower @ np.tril(core, -1) + np.triu(core) @ upper, np.zeros(len(lower))


@tangent_(linalg.eigh)
def eigh(
    y,
    a,
    b=None,
    *,
    lower=True,
    eigvals_only=False,
    check_finite=True,
    subset_by_index=None,
    driver=None,
):
    w, v = linalg.eigh(a, b, lower=lower, subset_by_index=subset_by_index) if eigvals_only else y
    pushed = 0 if is_zero(d[a]) else from_triangle(d[a], not lower) @ v
    if not is_zero(d[b]):
        weighed = from_triangle(d[b], not lower) @ v
        pushed = pushed - weighed * as_row(w)
    dw = np.real(np.sum(np.conj(v) * pushed, axis=-2))
    if eigvals_only:
        d[y] = dw
    else:
        values, basis, start = whole_basis(y, a, b, lower, subset_by_index)
        overlaps = basis.mT @ pushed
        if subset_by_index is None:
            dv = basis @ over_gaps(overlaps, values)
        else:
            chosen = np.eye(w.shape[-1], values.shape[-1], start, dtype=w.dtype)
            dv = basis @ (over_gaps(overlaps @ chosen, values) @ chosen.T)
        if not is_zero(d[b]):
            dv = dv - 0.5 * v * np.sum(v * weighed, axis=-2, keepdims=True)
        d[y] = dw, dv


@tangent_(linalg.expm)
def expm(y, A):
    if np.ndim(A) < 2:
        no_rule_for(linalg.expm, "a number in place of a matrix")
    d[y] = linalg.expm_frechet(A, d[A], compute_expm=False, check_finite=False)


@tangent_(linalg.sqrtm)
def sqrtm(y, A):
    require_matrix(linalg.sqrtm, A)
    d[y] = linalg.solve_sylvester(y, y, d[A])


@tangent_(linalg.logm)
def logm(y, A):
    d[y] = logm_along(A, d[A])


def riccati(function):
    @tangent_(function)
    def equation(x, a, b, q, r, e=None, s=None, balanced=True):
        gain, dynamics = feedback(function, x, a, b, r, e, s)
        cost = x if function is linalg.solve_continuous_are else dynamics.T @ x
        push = 2 * cost @ (np.atleast_2d(d[a]) - np.atleast_2d(d[b]) @ gain)
        source = push + d[q] + gain.T @ np.atleast_2d(d[r]) @ gain
        d[x] = settled(function, dynamics.T, source)


riccati(linalg.solve_continuous_are)
riccati(linalg.solve_discrete_are)
