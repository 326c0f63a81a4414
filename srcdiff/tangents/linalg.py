"""Solves, inverses, determinants and the Cholesky factor."""

import numpy as np

from srcdiff.adjoints.linalg import dagger, from_triangle
from srcdiff.rules.registry import d, linear, tangent_
from srcdiff.runtime.numerics.matrices import cofactor_change, cofactors, lower_half, lower_inverse

linear(lower_half, "a")


@tangent_(np.linalg.solve)
def solve(x, a, b):
    if b.ndim == 1 and a.ndim > 2:
        d[x] = np.linalg.solve(a, d[b][:, None] - d[a] @ x[..., None])[..., 0]
    else:
        d[x] = np.linalg.solve(a, d[b] - d[a] @ x)


@tangent_(np.linalg.inv, lower_inverse)
def inv(y, a):
    d[y] = -(y @ d[a] @ y)


@tangent_(np.linalg.det)
def det(y, a):
    d[y] = np.sum(cofactors(a) * d[a], axis=(-2, -1))


@tangent_(cofactors)
def second_of_det(y, a):
    d[y] = cofactor_change(a, y, d[a])


@tangent_(np.linalg.slogdet)
def slogdet(y, a):
    change = np.sum(np.linalg.inv(a).mT * d[a], axis=(-2, -1))
    d_sign = 1j * np.imag(change) * y[0] if np.iscomplexobj(a) else np.zeros_like(y[0])
    d[y] = d_sign, np.real(change)


@tangent_(np.linalg.cholesky)
def cholesky(y, a, *, upper=False):
    lower, d_read = (y.mT, d[a].mT) if upper else (y, d[a])
    inverse = lower_inverse(lower)
    d_lower = lower @ lower_half(inverse @ from_triangle(d_read, False) @ dagger(inverse))
    d[y] = d_lower.mT if upper else d_lower
