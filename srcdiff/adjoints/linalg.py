"""Solves, inverses, determinants and the Cholesky factor."""

import numpy as np

from srcdiff.rules.registry import adjoint, constant, d
from srcdiff.runtime.arrays import unbroadcast
from srcdiff.runtime.numerics import matrices
from srcdiff.runtime.numerics.matrices import (
    cholesky_adjoint,
    cofactor_change,
    cofactors,
    lower_half,
    lower_inverse,
)

constant(matrices.is_well_conditioned)


def dagger(a):
    """The conjugate transpose."""
    return np.conj(a).mT


def from_triangle(a, upper):
    """The Hermitian matrix that has the lower, or `upper`, triangle of `a`."""
    half = lower_half(dagger(a) if upper else a)
    return half + dagger(half)


def to_triangle(seed, upper):
    """The adjoint of `from_triangle`: each entry that is read stands for its mirror image too."""
    half = lower_half(seed + dagger(seed))
    return dagger(half) if upper else half


def per_matrix(scalars):
    """One number for each matrix of a stack, ready to broadcast against it."""
    return scalars if np.ndim(scalars) == 0 else scalars[..., None, None]


@adjoint(np.linalg.solve)
def solve(x, a, b):
    if b.ndim == 1 and a.ndim == 2:
        solved = np.linalg.solve(a.T, d[x])
        d[a] = np.outer(-solved, x)
        d[b] = solved
    elif b.ndim == 1:
        solved = np.linalg.solve(a.mT, d[x][..., None])
        d[a] = -solved * x[..., None, :]
        d[b] = unbroadcast(solved[..., 0], b)
    else:
        solved = np.linalg.solve(a.mT, d[x])
        d[a] = unbroadcast(-solved @ x.mT, a)
        d[b] = unbroadcast(solved, b)


@adjoint(np.linalg.inv, lower_inverse)
def inv(y, a):
    d[a] = -(y.mT @ d[y] @ y.mT)


@adjoint(np.linalg.det)
def det(y, a):
    d[a] = per_matrix(d[y]) * cofactors(a)


@adjoint(cofactors)
def second_of_det(y, a):
    d[a] = cofactor_change(a, y, d[y])


@adjoint(np.linalg.slogdet)
def slogdet(y, a):
    d_sign, d_logarithm = d[y]
    if np.iscomplexobj(a):
        # The sign is exp(i * phase), and the phase is the imaginary part of the logarithm.
        d_logarithm = d_logarithm + 1j * np.imag(d_sign * y[0])
    d[a] = per_matrix(d_logarithm) * np.linalg.inv(a).mT


@adjoint(np.linalg.cholesky)
def cholesky(y, a, *, upper=False):
    if upper:
        d[a] = cholesky_adjoint(dagger(y), d[y].mT).mT
    else:
        d[a] = np.conj(cholesky_adjoint(y, np.conj(d[y])))


@adjoint(matrices.lower_half)
def halved(y, a):
    d[a] = lower_half(d[y])
