"""Factorisations, eigenvalues and functions of a matrix."""

import numpy as np
from scipy import linalg

from srcdiff.adjoints.decompositions import as_row, turns
from srcdiff.adjoints.linalg import dagger, to_triangle
from srcdiff.adjoints.scipy_linalg.solves import require_matrix, single, unit_lower
from srcdiff.rules.registry import adjoint, d, no_rule_for
from srcdiff.runtime.arrays import is_zero, unbroadcast
from srcdiff.runtime.numerics.matrices import lower_half, row_order


def forward_solve(lower, side, trans=0):
    return linalg.solve_triangular(lower, side, trans, True, check_finite=False)


@adjoint(linalg.cholesky)
def cholesky(y, a, lower=False, *, check_finite=True):
    factor, seed = (y, d[y]) if lower else (y.mT, d[y].mT)
    half = forward_solve(factor, lower_half(factor.mT @ seed), "T")
    read = to_triangle(forward_solve(factor, dagger(half), "T"), False)
    d[a] = read if lower else read.mT


def square_factors(lu):
    single(linalg.lu_factor, lu)
    if lu.shape[0] != lu.shape[1]:
        no_rule_for(linalg.lu_factor, "a matrix that is not square")
    return unit_lower(lu), np.triu(lu)


@adjoint(linalg.lu_factor)
def lu_factor(y, a, *, check_finite=True):
    (lu, pivots), seed = y, d[y][0]
    lower, upper = square_factors(lu)
    core = np.tril(lower.T @ seed, -1) + np.triu(seed @ upper.T)
    permuted = forward_solve(upper.T, forward_solve(lower, core, "T").T, "T").T
    d[a] = permuted[np.argsort(row_order(pivots))]


def whole_basis(y, a, b, lower, subset):
    """All values and vectors, with those of `y` among them, and where those start."""
    if np.iscomplexobj(y[1]):
        no_rule_for(linalg.eigh, "complex eigenvectors, whose phase depends on the driver")
    if subset is None:
        return y[0], y[1], 0
    values, vectors = linalg.eigh(a, b, lower=lower)
    parts = vectors[..., : subset[0]], y[1], vectors[..., subset[1] + 1 :]
    return values, np.concatenate(parts, -1), subset[0]


def from_values(seed, values, vectors, lower):
    """The adjoints of both matrices, from those of the eigenvalues."""
    scaled = np.conj(vectors) * as_row(seed)
    first, second = scaled @ vectors.mT, -(scaled * as_row(values)) @ vectors.mT
    return to_triangle(first, not lower), to_triangle(second, not lower)


@adjoint(linalg.eigh)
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
    if eigvals_only:
        vectors = linalg.eigh(a, b, lower=lower, subset_by_index=subset_by_index)[1]
        first, second = from_values(d[y], y, vectors, lower)
    elif is_zero(d[y][1]):
        first, second = from_values(d[y][0], y[0], y[1], lower)
    else:
        (w, v), (dw, dv) = y, d[y]
        values, basis, start = whole_basis(y, a, b, lower, subset_by_index)
        chosen = np.eye(w.shape[-1], values.shape[-1], start, dtype=w.dtype)
        overlaps = basis.mT @ dv
        if subset_by_index is None:
            turned = basis @ turns(overlaps, values, dw)
        else:
            turned = basis @ (turns(overlaps @ chosen, values, dw @ chosen) @ chosen.T)
        scaled = turned + v * as_row(dw)
        # The vectors keep length 1 in the norm of `b`.
        stretched = 0.5 * v * np.sum(v * dv, axis=-2, keepdims=True)
        first = to_triangle(scaled @ v.mT, not lower)
        second = to_triangle(-(scaled * as_row(w) + stretched) @ v.mT, not lower)
    d[a] = unbroadcast(first, a)
    d[b] = unbroadcast(second, b)


@adjoint(linalg.expm)
def expm(y, A):
    if np.ndim(A) < 2:
        no_rule_for(linalg.expm, "a number in place of a matrix")
    d[A] = linalg.expm_frechet(A.mT, d[y], compute_expm=False, check_finite=False)


@adjoint(linalg.sqrtm)
def sqrtm(y, A):
    require_matrix(linalg.sqrtm, A)
    d[A] = linalg.solve_sylvester(y.mT, y.mT, d[y])
