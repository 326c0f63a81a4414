"""Roots of polynomials, and the derivatives and integrals of the series of `np.polynomial`."""

import numpy as np
from numpy.polynomial import chebyshev, hermite, hermite_e, laguerre, legendre, polynomial

from srcdiff.rules.registry import adjoint, d

#: The module of each family of series, by the prefix of its functions.
FAMILIES = {"poly": polynomial, "cheb": chebyshev, "leg": legendre, "lag": laguerre}
FAMILIES |= {"herm": hermite, "herme": hermite_e}


def root_slopes(roots, p):
    """How each root moves with each coefficient, so as to stay a root."""
    powers = np.vander(roots, len(p))
    slopes = powers[:, 1:] @ (p[:-1] * np.arange(len(p) - 1, 0, -1, dtype=p.dtype))
    return -powers / slopes[:, None]


@adjoint(np.roots)
def roots(y, p):
    d[p] = d[y] @ root_slopes(y, p)


@adjoint(polynomial.polyroots)
def polyroots(y, c):
    d[c] = (d[y] @ root_slopes(y, c[::-1]))[::-1]


def transposed(matrix, seed, axis):
    """The adjoint of coefficients along `axis`, if `matrix` maps them to those of the result."""
    if seed.ndim == 1:
        return seed @ matrix
    return np.moveaxis(np.moveaxis(seed, axis, -1) @ matrix, -1, axis)


def define_calculus(differentiate, integrate):
    @adjoint(differentiate)
    def derivative(y, c, m=1, scl=1, axis=0):
        d[c] = transposed(differentiate(np.eye(c.shape[axis]), m, scl), d[y], axis)

    @adjoint(integrate)
    def integral(y, c, m=1, k=(), lbnd=0, scl=1, axis=0):
        d[c] = transposed(integrate(np.eye(c.shape[axis]), m, lbnd=lbnd, scl=scl), d[y], axis)


for prefix, module in FAMILIES.items():
    define_calculus(getattr(module, f"{prefix}der"), getattr(module, f"{prefix}int"))
