"""The functions of `scipy.linalg` that can be written with NumPy's, or with others of SciPy's."""

import numpy as np
from scipy import linalg

from srcdiff.adjoints.linalg import dagger, from_triangle
from srcdiff.adjoints.scipy_linalg.solves import single, triangle, unit_lower
from srcdiff.composites.elementwise import length
from srcdiff.composites.solvers import riccati  # noqa: F401
from srcdiff.rules.registry import composite, no_rule_for, restated
from srcdiff.runtime.arrays import stop_gradient
from srcdiff.runtime.numerics.matrices import row_order

#: Before SciPy 1.18, `cho_factor` leaves the triangle that it does not read as it was.
KEEPS_TRIANGLE = bool(linalg.cho_factor(np.tri(2))[0][1, 0])


def finite(a, check_finite):
    a = np.asarray(a)
    if check_finite and not np.all(np.isfinite(a)):
        raise ValueError("array must not contain infs or NaNs")
    return a


def square(a):
    if a.ndim < 2 or a.shape[-1] != a.shape[-2]:
        raise ValueError("expected a square matrix")
    return a


@composite(linalg.cho_factor)
def cho_factor(a, lower=False, *, check_finite=True):
    factor = linalg.cholesky(a, lower, check_finite=check_finite)
    return factor + triangle(a, not lower, strict=True) if KEEPS_TRIANGLE else factor, lower


@composite(linalg.lu)
def lu(a, permute_l=False, *, check_finite=True, p_indices=False):
    packed, pivots = linalg.lu_factor(a, check_finite=check_finite)
    single(linalg.lu, packed)
    if packed.shape[0] != packed.shape[1]:
        no_rule_for(linalg.lu, "a matrix that is not square")
    rows = np.argsort(row_order(pivots))
    if permute_l:
        return unit_lower(packed)[rows], np.triu(packed)
    order = rows.astype(np.int32) if p_indices else np.eye(len(rows), dtype=packed.real.dtype)[rows]
    return order, unit_lower(packed), np.triu(packed)


@composite(linalg.det)
def det(a, *, check_finite=True):
    # SciPy gives double precision for single too.
    return np.linalg.det(finite(a, check_finite)) * np.float64(1)


@composite(linalg.norm)
def norm(a, ord=None, axis=None, keepdims=False, check_finite=True):
    a = finite(a, check_finite)
    if a.ndim == 1 and axis is None and not keepdims and (ord is None or ord == 2):
        return length(linalg.norm, a)
    return np.linalg.norm(a, ord, axis, keepdims)


@composite(linalg.eigvalsh)
def eigvalsh(a, b=None, *, lower=True, check_finite=True, subset_by_index=None, driver=None):
    options = {"check_finite": check_finite, "subset_by_index": subset_by_index, "driver": driver}
    return linalg.eigh(a, b, lower=lower, eigvals_only=True, **options)


@composite(linalg.eigvals)
def eigvals(a, *, check_finite=True):
    return np.linalg.eigvals(finite(a, check_finite)) + 0j


@composite(linalg.svd)
def svd(a, full_matrices=True, compute_uv=True, *, check_finite=True):
    a = finite(a, check_finite)
    return tuple(np.linalg.svd(a, full_matrices)) if compute_uv else np.linalg.svdvals(a)


@composite(linalg.svdvals)
def svdvals(a, *, check_finite=True):
    return np.linalg.svdvals(finite(a, check_finite))


@composite(linalg.qr)
def qr(a, *, mode="full", check_finite=True):
    if mode not in ("full", "economic", "r"):
        no_rule_for(linalg.qr, "this `mode`")
    q, r = np.linalg.qr(finite(a, check_finite), "reduced" if mode == "economic" else "complete")
    return (r,) if mode == "r" else (q, r)


@composite(linalg.pinv)
def pinv(a, *, rtol=None, check_finite=True):
    a = finite(a, check_finite)
    if rtol is not None and rtol < 0:
        raise ValueError("atol and rtol values must be positive.")
    return np.linalg.pinv(a, max(a.shape[-2:]) * np.finfo(a.dtype).eps if rtol is None else rtol)


@restated(linalg.pinvh)
def pinvh(a, *, rtol=None, lower=True, check_finite=True):
    return pinv(
        from_triangle(square(finite(a, check_finite)), not lower), rtol=rtol, check_finite=False
    )


@composite(linalg.lstsq)
def lstsq(a, b, cond=None, *, check_finite=True):
    a, b = finite(a, check_finite), finite(b, check_finite)
    single(linalg.lstsq, a, b)
    x, residues, rank, s = np.linalg.lstsq(
        a, b, np.finfo((a[:0].T @ b[:0]).dtype).eps if cond is None else cond
    )
    return x, residues[0] if b.ndim == 1 and len(residues) else residues, int(rank), s


@composite(linalg.solve_continuous_lyapunov)
def solve_continuous_lyapunov(a, q):
    a, q = square(finite(a, True)), finite(q, True)
    if a.shape[-2:] != q.shape[-2:]:
        raise ValueError("Matrix a and q should have the same shape.")
    return linalg.solve_sylvester(a, dagger(a), q)


@restated(linalg.expm_frechet)
def expm_frechet(A, E, method=None, compute_expm=True, check_finite=True):
    A, E = np.broadcast_arrays(finite(A, check_finite), finite(E, check_finite))
    order = A.shape[-1]
    # A large direction would make `expm` square more often, and lose digits.
    size = 2.0 ** np.frexp(np.max(np.abs(stop_gradient(E)), initial=0))[1]
    top, bottom = np.concatenate([A, E / size], -1), np.concatenate([np.zeros_like(A), A], -1)
    whole = linalg.expm(np.concatenate([top, bottom], -2))
    slope = size * whole[..., :order, order:]
    return (whole[..., :order, :order], slope) if compute_expm else slope


@restated(linalg.polar)
def polar(a, side="right"):
    u, _, vh = np.linalg.svd(a, full_matrices=False)
    factor = u @ vh
    return factor, dagger(factor) @ a if side == "right" else a @ dagger(factor)


def vector(function, values):
    if np.ndim(values) > 1:
        no_rule_for(function, "a stack of vectors")
    return np.atleast_1d(values)


@restated(linalg.toeplitz)
def toeplitz(c, r=None):
    c = vector(linalg.toeplitz, c)
    r = np.conj(c) if r is None else vector(linalg.toeplitz, r)
    lags = np.arange(len(c))[:, None] - np.arange(len(r))
    return np.concatenate([c, r[:0:-1]])[lags]


@restated(linalg.hankel)
def hankel(c, r=None):
    c = vector(linalg.hankel, c)
    r = np.zeros_like(c) if r is None else vector(linalg.hankel, r)
    return np.concatenate([c, r[1:]])[np.arange(len(c))[:, None] + np.arange(len(r))]


@composite(linalg.circulant)
def circulant(c):
    c = np.atleast_1d(c)
    steps = np.arange(c.shape[-1])
    return c[..., steps[:, None] - steps]


@composite(linalg.block_diag)
def block_diag(*arrs):
    blocks = [np.atleast_2d(each) for each in arrs]
    width = sum(block.shape[-1] for block in blocks)
    rows, start = [], 0
    for block in blocks:
        single(linalg.block_diag, block)
        stop = start + block.shape[1]
        rows.append(np.pad(block, ((0, 0), (start, width - stop))))
        start = stop
    return np.concatenate(rows)


@composite(linalg.khatri_rao)
def khatri_rao(a, b):
    a, b = np.asarray(a), np.asarray(b)
    if a.shape[-1] != b.shape[-1]:
        raise ValueError("The number of columns for both arrays should be equal.")
    products = a[..., :, None, :] * b[..., None, :, :]
    return np.reshape(products, (*products.shape[:-3], a.shape[-2] * b.shape[-2], a.shape[-1]))
