"""Functions that build complex numbers or take them apart. Few have a complex derivative.

For these, `d[x]` is whatever makes `real(d[x] * dx)` equal `real(d[y] * dy)` for every step `dx`.
"""

import cmath
import math

import numpy as np

from srcdiff.rules.registry import adjoint, d, elementwise
from srcdiff.runtime.arrays import keep
from srcdiff.runtime.numerics.kinks import divisor


@elementwise(complex, np.complex128, np.complex64)
def from_parts(z, real=0, imag=0):
    d[real] = d[z]
    d[imag] = 1j * d[z]


@elementwise(cmath.rect)
def rect(z, r, phi):
    d[r] = d[z] * cmath.exp(1j * phi)
    d[phi] = d[z] * (1j * z)


@elementwise(np.real)
def real(y, val):
    d[val] = d[y]


@elementwise(np.real_if_close, constants=("tol",))
def real_if_close(y, a, tol=100):
    d[a] = d[y] if np.iscomplexobj(y) else np.real(d[y])


@elementwise(np.imag)
def imag(y, val):
    d[val] = -1j * d[y]


@elementwise(np.conj)
def conjugate(y, x):
    d[x] = np.conj(d[y])


@elementwise(abs, np.abs, np.fabs, math.fabs)
def absolute(y, x):
    if np.iscomplexobj(x):
        d[x] = d[y] * (np.conj(x) / divisor(y))
    else:
        d[x] = d[y] * ((x > 0) - (x < 0) if type(x) is float else np.sign(x))


@elementwise(np.angle, cmath.phase)
def angle(y, z, deg=False):
    d[z] = d[y] * (-1j * (180 / math.pi if deg else 1) * inverse_or_zero(z))


@adjoint(np.sign)
def sign(y, x):
    # A step moves the result round the unit circle: dy = 1j * y * imag(dx / x).
    if np.iscomplexobj(x):
        d[x] = 1j * np.imag(d[y] * y) * inverse_or_zero(x)


def inverse_or_zero(z):
    return keep(z != 0, 1 / (z + (z == 0)))
