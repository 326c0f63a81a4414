"""Roots of polynomials, and the derivatives and integrals of the series of `np.polynomial`."""

import numpy as np
from numpy.polynomial import polynomial

from srcdiff.adjoints.polynomials import FAMILIES, root_slopes
from srcdiff.rules.registry import d, linear, tangent_


@tangent_(np.roots)
def roots(y, p):
    d[y] = root_slopes(y, p) @ d[p]


@tangent_(polynomial.polyroots)
def polyroots(y, c):
    d[y] = root_slopes(y, c[::-1]) @ d[c][::-1]


def define_integral(integrate):
    @tangent_(integrate)
    def integral(y, c, m=1, k=(), lbnd=0, scl=1, axis=0):
        # The constants of integration do not move.
        d[y] = integrate(d[c], m, lbnd=lbnd, scl=scl, axis=axis)


for prefix, module in FAMILIES.items():
    linear(getattr(module, f"{prefix}der"), "c")
    define_integral(getattr(module, f"{prefix}int"))
