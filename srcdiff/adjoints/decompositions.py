"""Eigenvalues, singular values, QR, pseudoinverses and least squares.

Most are not holomorphic, and their formulas read best with conjugate transposes. Those take the
conjugate of `d[y]` and give the conjugate of `d[a]`, which the compiler then cancels.
"""

import numpy as np

from srcdiff.adjoints.linalg import dagger, from_triangle, to_triangle
from srcdiff.errors import ReverseNotImplementedError
from srcdiff.rules.registry import adjoint, constant, d, elementwise
from srcdiff.runtime.arrays import is_zero, keep, resized, unbroadcast
from srcdiff.runtime.care import is_compiled
from srcdiff.runtime.numerics import repeats
from srcdiff.runtime.numerics.decompositions import (
    anchors,
    drops_values,
    matching,
    nan_if_ambiguous,
    over_gaps,
    pinv_change,
    quotient,
)
from srcdiff.runtime.numerics.matrices import lower_half
from srcdiff.runtime.numerics.matrix_functions import function_adjoint, with_change
from srcdiff.runtime.numerics.reflections import extra_change, from_twist, untwisted

constant(np.linalg.matrix_rank, anchors, drops_values, matching, nan_if_ambiguous)
constant(repeats.are_close, repeats.are_same_positions, repeats.is_diagonal, repeats.repeat_marks)
constant(repeats.divided_differences, repeats.gap_weights, repeats.sum_weights)
constant(repeats.span_weights, repeats.column_scales)


def as_row(values):
    """Values that scale the columns of a matrix, or of each in a stack."""
    return values if values.ndim == 1 else values[..., None, :]


def column_sums(a):
    return np.sum(a, axis=-2, keepdims=True)


def phase_weights(vectors, row):
    """`column_sums(weights * change).imag` is how far a change turns each column's real entry."""
    chosen = anchors(vectors, row)
    return keep(chosen, 1 / np.where(chosen, vectors, 1))


def anchored(seed, vectors, row, sensitivity):
    """`seed`, plus the adjoint of the phase change that keeps one entry of each vector real."""
    return seed - 1j * np.conj(phase_weights(vectors, row)) * sensitivity


def sensitivity_to_phase(seed, vectors):
    return np.imag(column_sums(np.conj(vectors) * seed))


def turns(overlaps, values, seed):
    """`overlaps / (w[j] - w[i])`, or NaN if repeated values make the gradient ambiguous.

    `overlaps` is the vectors' adjoint in their own basis, and `seed` is the adjoint of the values.
    """
    if is_zero(seed):
        doubt = nan_if_ambiguous(values, 0.0, overlaps)
    else:
        doubt = nan_if_ambiguous(values, seed, overlaps, not is_compiled())
    return over_gaps(overlaps, values) + doubt


def is_upper(triangle):
    return triangle == "U" or triangle == "u"


@adjoint(np.linalg.eigh)
def eigh(y, a, UPLO="L"):
    (w, v), (dw, dv) = y, d[y]
    scaled = v * as_row(dw) if not is_zero(dw) else 0
    if not is_zero(dv):
        dv = np.conj(dv)
        if np.iscomplexobj(v):
            dv = anchored(dv, v, -1 if is_upper(UPLO) else 0, sensitivity_to_phase(dv, v))
        scaled = scaled + v @ turns(dagger(v) @ dv, w, dw)
    d[a] = np.conj(to_triangle(scaled @ dagger(v), is_upper(UPLO)))


@adjoint(np.linalg.eigvalsh)
def eigvalsh(w, a, UPLO="L"):
    v = np.linalg.eigh(a, UPLO)[1]
    d[a] = np.conj(to_triangle((v * as_row(d[w])) @ dagger(v), is_upper(UPLO)))


@adjoint(np.linalg.eig)
def eig(y, a):
    (w, v), (dw, dv) = y, d[y]
    scaled = dw[..., None] * v.mT if not is_zero(dw) else 0
    if not is_zero(dv):
        # Each vector keeps length 1, and its largest entry stays real.
        dv = np.conj(dv)
        if np.iscomplexobj(v):
            dv = anchored(dv, v, None, sensitivity_to_phase(dv, v))
        dv = dv - v * np.real(column_sums(np.conj(v) * dv))
        scaled = scaled + turns(v.mT @ np.conj(dv), w, dw) @ v.mT
    d[a] = np.linalg.solve(v.mT, scaled)


@adjoint(np.linalg.eigvals)
def eigvals(w, a):
    v = eigenvectors_for(w, a)
    d[a] = np.linalg.solve(v.mT, d[w][..., None] * v.mT)


def eigenvectors_for(w, a):
    """The eigenvectors in the order of `w`, since LAPACK may order the values differently."""
    values, vectors = np.linalg.eig(a)
    return np.take_along_axis(vectors, matching(values, w)[..., None, :], -1)


@adjoint(np.linalg.svdvals)
def svdvals(s, a):
    d[a] = from_singular_values(d[s], a)


def from_singular_values(seed, a):
    u, _, vh = np.linalg.svd(a, full_matrices=False)
    return np.conj((u * as_row(seed)) @ vh)


@adjoint(np.linalg.svd)
def svd(y, a, full_matrices=True, compute_uv=True, hermitian=False):
    if not compute_uv:
        share = from_singular_values(d[y], from_triangle(a, False) if hermitian else a)
    else:
        (u, s, vh), (du, ds, dvh) = y, d[y]
        k = s.shape[-1]
        thin_u, thin_vh = (u[..., :k], vh[..., :k, :]) if full_matrices else (u, vh)
        ds = None if is_zero(ds) else ds
        share = 0 if ds is None else (thin_u * as_row(ds)) @ thin_vh
        if not (is_zero(du) and is_zero(dvh)):
            du = np.zeros_like(u) if is_zero(du) else np.conj(du)
            dv = np.zeros_like(vh).mT if is_zero(dvh) else dvh.mT
            if full_matrices and ds is None:
                share = np.zeros_like(a)
            if full_matrices and u.shape[-1] > k:
                du, turned = folded_in(du, u, k, a)
                share = share + turned
            if full_matrices and vh.shape[-2] > k:
                dv, turned = folded_in(dv, dagger(vh), k, dagger(a))
                share = share + dagger(turned)
            share = share + from_singular_vectors(du, ds, dv, thin_u, s, dagger(thin_vh))
        share = np.conj(share)
    d[a] = to_triangle(share, False) if hermitian else share


def folded_in(seed, basis, k, a):
    """The adjoint of the first `k` columns of a `basis` for those of `a`, and a share for `a`.

    The extra columns stay orthogonal to the first, and turn among themselves with `a`.
    """
    rest, d_rest = basis[..., k:], seed[..., k:]
    turn = dagger(rest) @ d_rest
    turned = from_twist(0.5 * (turn - dagger(turn)), a, rest, d_rest)
    return seed[..., :k] - rest @ (dagger(d_rest) @ basis[..., :k]), turned


def from_singular_vectors(du, ds, dv, u, s, v):
    is_tall, is_wide = u.shape[-2] > v.shape[-2], u.shape[-2] < v.shape[-2]
    if np.iscomplexobj(u):
        # Each pair of vectors shares a phase, which makes the first row of the shorter ones real.
        sensitivity = sensitivity_to_phase(du, u) + sensitivity_to_phase(dv, v)
        if is_wide:
            du = anchored(du, u, 0, sensitivity)
        else:
            dv = anchored(dv, v, 0, sensitivity)
    left, right = dagger(u) @ du, dagger(v) @ dv
    together, apart = left + right, left - right
    twist, apart = together - dagger(together), apart - dagger(apart)
    if ds is None:
        # What stays as it is when both bases turn together, such as `u @ vh`, has a gradient.
        doubt = nan_if_ambiguous(s, 0.0, twist)
    else:
        # The extra rows or columns count as singular values of 0.
        doubt = nan_if_ambiguous(s, ds, together, not is_compiled(), is_tall or is_wide)
    core = over_gaps(twist, s) + quotient(apart, s[..., None] + as_row(s)) + doubt
    share = u @ (0.5 * core) @ dagger(v)
    if is_tall:
        share = share + quotient(du - u @ left, as_row(s)) @ dagger(v)
    if is_wide:
        share = share + u @ dagger(quotient(dv - v @ right, as_row(s)))
    return share


@adjoint(np.linalg.qr)
def qr(y, a, mode="reduced"):
    if mode == "r":
        share = from_qr(np.linalg.qr(a)[0], y, np.zeros_like(a[..., : y.shape[-2]]), np.conj(d[y]))
    elif mode == "reduced" or mode == "complete":
        (q, r), (dq, dr) = y, d[y]
        dq = np.zeros_like(q) if is_zero(dq) else np.conj(dq)
        dr = np.zeros_like(r) if is_zero(dr) else np.conj(dr)
        k = r.shape[-1]
        if mode == "complete" and q.shape[-1] > k:
            lean, rest, d_rest = leaning(q, k), q[..., k:], dq[..., k:]
            q, r, dr = q[..., :k], r[..., :k, :], dr[..., :k, :]
            back = dagger(d_rest) @ (rest @ dagger(lean))
            off_span = back - dagger(rest) @ (d_rest @ dagger(lean)) - dagger(d_rest) @ q
            dq = dq[..., :k] + rest @ off_span + q @ (lean @ back)
        share = from_qr(q, r, dq, dr)
    else:
        raise ReverseNotImplementedError("`np.linalg.qr` has no rule for raw reflectors.")
    d[a] = np.conj(share)


def from_qr(q, r, dq, dr):
    along = dagger(q) @ dq
    turn = along - dr @ dagger(r)
    seed = dq + q @ (lower_half(turn - dagger(turn)) - along)
    leading = dagger(np.linalg.solve(r[..., : r.shape[-2]], dagger(seed)))
    return q @ dr + resized(leading, (*leading.shape[:-1], r.shape[-1]))


def leaning(q, k):
    """What ties the last columns of a product of `k` Householder reflections to its first `k`.

    The last are `(I[:, :k] - q[:, :k]) @ lean + I[:, k:]`. Where LAPACK skips a reflection there
    are many solutions, and each keeps the changed columns orthonormal.
    """
    return np.linalg.pinv(np.eye(k, dtype=q.dtype) - q[..., :k, :k]) @ q[..., :k, k:]


@adjoint(np.linalg.pinv, constants=("rcond", "rtol"))
def pinv(y, a, rcond=None, hermitian=False, *, rtol=None):
    share = np.conj(pinv_change(from_triangle(a, False) if hermitian else a, y, d[y].mT))
    d[a] = to_triangle(share, False) if hermitian else share


@adjoint(np.linalg.lstsq, constants=("rcond",))
def lstsq(y, a, b, rcond=None):
    x, (dx, d_residuals, _, ds) = y[0], d[y]
    if not is_zero(dx):
        inverse = pseudoinverse(a, rcond)
        d[a] = np.conj(pinv_change(a, inverse, as_columns(b) @ as_columns(dx).T))
        d[b] = inverse.T @ dx
    if not is_zero(d_residuals):
        # NumPy gives no residuals unless the system is overdetermined and of full rank.
        weights = resized(d_residuals, as_columns(b).shape[1:])
        d_misfit = 2 * weights * np.conj(b - a @ x)
        d[a] = -as_columns(d_misfit) @ as_columns(x).T
        d[b] = d_misfit
    if not is_zero(ds):
        d[a] = from_singular_values(ds, a)


def as_columns(b):
    return b[:, None] if b.ndim == 1 else b


def pseudoinverse(a, rcond):
    """With the cutoff of `lstsq`, which works in double precision."""
    eps = 2.0**-52
    cutoff = eps * max(a.shape) if rcond is None else rcond if 0 <= rcond < 1 else eps
    return np.linalg.pinv(a, cutoff)


@elementwise(quotient)
def divided(z, a, b):
    d[a] = quotient(d[z], b)
    d[b] = -quotient(d[z] * z, b)


@adjoint(over_gaps)
def gaps(y, a, values, order=1):
    d[a] = over_gaps(d[y], values, 2)
    weights = over_gaps(d[y] * y, values, 2)
    d[values] = np.sum(weights, axis=-1) - np.sum(weights, axis=-2)


@adjoint(from_twist, constants=("a", "extra", "seed"))
def twisted(y, twist, a, extra, seed):
    # `untwisted` refuses a twist other than 0. At 0 the result is 0 whatever the matrix and its
    # vectors are, so they count as constants.
    moved = extra_change(np.conj(untwisted(d[y], twist, seed)), a, extra)
    d[twist] = np.conj(dagger(extra) @ moved)


@adjoint(untwisted, constants=("twist", "seed"))
def checked(y, change, twist, seed):
    d[change] = untwisted(d[y], twist, seed)


# The helpers that keep derivatives right, or NaN, at repeated eigenvalues and singular values.


@elementwise(repeats.held)
def held(y, x, orders):
    # `transform/spectral` treats `held` as a constant for the planned `orders`. So this rule is
    # reached only by a higher order, for which the series is too short.
    d[x] = d[y] * np.nan


@adjoint(repeats.in_use, constants=("marks",))
def in_use(y, x, marks):
    d[x] = d[y] + marks


@adjoint(with_change, constants=("operands",))
def changed(y, value, a, *operands):
    d[value] = d[y]
    d[a] = unbroadcast(function_adjoint(d[y], *operands), a)
