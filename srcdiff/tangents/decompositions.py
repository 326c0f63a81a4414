"""Eigenvalues, singular values, QR, pseudoinverses and least squares."""

import numpy as np

from srcdiff.adjoints.decompositions import (
    as_columns,
    as_row,
    column_sums,
    eigenvectors_for,
    is_upper,
    leaning,
    phase_weights,
    pseudoinverse,
)
from srcdiff.adjoints.linalg import dagger, from_triangle
from srcdiff.errors import ForwardNotImplementedError
from srcdiff.rules.registry import d, tangent_
from srcdiff.runtime.arrays import is_zero, resized
from srcdiff.runtime.numerics.decompositions import over_gaps, pinv_change, quotient
from srcdiff.runtime.numerics.matrices import lower_half
from srcdiff.runtime.numerics.matrix_functions import function_change, with_change
from srcdiff.runtime.numerics.reflections import extra_change, from_twist, untwisted
from srcdiff.runtime.numerics.repeats import in_use


def diagonal_of(a):
    return np.diagonal(a, 0, -2, -1)


def turn_back(change, vectors, row):
    """The factor whose product with `vectors`, added to `change`, keeps their real entries real."""
    return -1j * np.imag(column_sums(phase_weights(vectors, row) * change))


@tangent_(np.linalg.eigh)
def eigh(y, a, UPLO="L"):
    w, v = y
    core = dagger(v) @ from_triangle(d[a], is_upper(UPLO)) @ v
    dv = v @ over_gaps(core, w)
    if np.iscomplexobj(v):
        dv = dv + v * turn_back(dv, v, -1 if is_upper(UPLO) else 0)
    d[y] = np.real(diagonal_of(core)), dv


@tangent_(np.linalg.eigvalsh)
def eigvalsh(w, a, UPLO="L"):
    v = np.linalg.eigh(a, UPLO)[1]
    d[w] = np.sum(np.real(np.conj(v) * (from_triangle(d[a], is_upper(UPLO)) @ v)), axis=-2)


@tangent_(np.linalg.eig)
def eig(y, a):
    w, v = y
    core = np.linalg.solve(v, d[a] @ v)
    dv = v @ over_gaps(core, w)
    dv = dv - v * np.real(column_sums(np.conj(v) * dv))
    if np.iscomplexobj(v):
        dv = dv + v * turn_back(dv, v, None)
    d[y] = diagonal_of(core), dv


@tangent_(np.linalg.eigvals)
def eigvals(w, a):
    v = eigenvectors_for(w, a)
    d[w] = diagonal_of(np.linalg.solve(v, d[a] @ v))


def of_singular_values(a, change):
    u, _, vh = np.linalg.svd(a, full_matrices=False)
    return np.sum(np.real(np.conj(u) * (change @ dagger(vh))), axis=-2)


@tangent_(np.linalg.svdvals)
def svdvals(s, a):
    d[s] = of_singular_values(a, d[a])


@tangent_(np.linalg.svd)
def svd(y, a, full_matrices=True, compute_uv=True, hermitian=False):
    change = from_triangle(d[a], False) if hermitian else d[a]
    if not compute_uv:
        d[y] = of_singular_values(from_triangle(a, False) if hermitian else a, change)
    elif full_matrices:
        u, s, vh = y
        k, v = s.shape[-1], dagger(vh)
        du, ds, dv = of_thin_factors(u[..., :k], s, v[..., :k], change)
        du, dv = completed(du, u, a, change), completed(dv, v, dagger(a), dagger(change))
        d[y] = du, ds, dagger(dv)
    else:
        du, ds, dv = of_thin_factors(y[0], y[1], dagger(y[2]), change)
        d[y] = du, ds, dagger(dv)


def of_thin_factors(u, s, v, change):
    is_tall, is_wide = u.shape[-2] > v.shape[-2], u.shape[-2] < v.shape[-2]
    core = dagger(u) @ change @ v
    together = over_gaps(core + dagger(core), s)
    apart = quotient(core - dagger(core), s[..., None] + as_row(s))
    du, dv = u @ (0.5 * (together + apart)), v @ (0.5 * (together - apart))
    if is_tall:
        du = du + quotient(change @ v - u @ core, as_row(s))
    if is_wide:
        dv = dv + quotient(dagger(change) @ u - v @ dagger(core), as_row(s))
    if np.iscomplexobj(u):
        turn = turn_back(du, u, 0) if is_wide else turn_back(dv, v, 0)
        du, dv = du + u * turn, dv + v * turn
    return du, np.real(diagonal_of(core)), dv


def completed(d_first, basis, a, change):
    """The tangent of a whole `basis` for the columns of `a`, from that of its first vectors."""
    k = d_first.shape[-1]
    if basis.shape[-1] == k:
        return d_first
    first, rest = basis[..., :k], basis[..., k:]
    moved = extra_change(change, a, rest)
    d_rest = moved - first @ (dagger(first) @ moved + dagger(d_first) @ rest)
    return np.concatenate((d_first, d_rest), axis=-1)


@tangent_(np.linalg.qr)
def qr(y, a, mode="reduced"):
    if mode == "r":
        d[y] = of_qr(np.linalg.qr(a)[0], y, d[a])[1]
    elif mode == "complete" and a.shape[-2] > a.shape[-1]:
        q, r = y
        k = r.shape[-1]
        first, rest, lean = q[..., :k], q[..., k:], leaning(q, k)
        dq, dr = of_qr(first, r[..., :k, :], d[a])
        across = dagger(dq) @ rest
        d_rest = (rest @ dagger(lean)) @ (across + dagger(dq) @ first @ lean)
        d_rest = d_rest - (rest @ dagger(across)) @ lean - first @ across
        d[y] = np.concatenate((dq, d_rest), axis=-1), resized(dr, r.shape)
    elif mode == "reduced" or mode == "complete":
        d[y] = of_qr(y[0], y[1], d[a])
    else:
        raise ForwardNotImplementedError("`np.linalg.qr` has no rule for raw reflectors.")


def of_qr(q, r, change):
    k = r.shape[-2]
    moved = np.linalg.solve(r[..., :k].mT, change[..., :k].mT).mT
    along = dagger(q) @ moved
    half = lower_half(along)
    turn = half - dagger(half)
    return moved - q @ (along - turn), np.triu(dagger(q) @ change - turn @ r)


@tangent_(np.linalg.pinv, constants=("rcond", "rtol"))
def pinv(y, a, rcond=None, hermitian=False, *, rtol=None):
    if hermitian:
        d[y] = dagger(pinv_change(from_triangle(a, False), y, from_triangle(d[a], False)))
    else:
        d[y] = dagger(pinv_change(a, y, d[a]))


@tangent_(np.linalg.lstsq, constants=("rcond",))
def lstsq(y, a, b, rcond=None):
    x, residuals, _, s = y
    inverse = pseudoinverse(a, rcond)
    dx, ds = inverse @ d[b], np.zeros_like(s)
    if not is_zero(d[a]):
        dx, ds = dx + dagger(pinv_change(a, inverse, d[a])) @ b, of_singular_values(a, d[a])
    terms = as_columns(np.real(np.conj(b - a @ x) * (d[b] - d[a] @ x)))
    d[y] = dx, resized(2 * np.sum(terms, axis=0), residuals.shape), None, ds


@tangent_(over_gaps)
def gaps(y, a, values, order=1):
    change = over_gaps(d[a], values, 2)
    if not is_zero(d[values]):
        change = change - over_gaps(y * (as_row(d[values]) - d[values][..., None]), values, 2)
    d[y] = change


@tangent_(from_twist, constants=("a", "extra", "seed"))
def twisted(y, twist, a, extra, seed):
    d[y] = from_twist(untwisted(d[twist], twist, seed), a, extra, 0.0)


@tangent_(untwisted, constants=("twist", "seed"))
def checked(y, change, twist, seed):
    d[y] = untwisted(d[change], twist, seed)


# The helpers that keep derivatives right, or NaN, at repeated eigenvalues and singular values.


@tangent_(in_use, constants=("marks",))
def marked(y, x, marks):
    d[y] = d[x]


@tangent_(with_change, constants=("operands",))
def changed(y, value, a, *operands):
    d[y] = d[value] + function_change(d[a], *operands)
