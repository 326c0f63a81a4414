"""Operators, remainders, and the parts of a float.

`divide` and `power` give infinity where `/` and `**` on Python floats would raise, as in the slope
of `x ** 0.5` at 0.
"""

import math
import operator

import numpy as np

from srcdiff.ir import syntax
from srcdiff.rules.registry import adjoint, d, elementwise
from srcdiff.runtime.arrays import divide, power, real_power, unreduce


@elementwise(operator.add, np.add)
def add(z, x, y):
    d[x] = d[z]
    d[y] = d[z]


@elementwise(operator.sub, np.subtract)
def subtract(z, x, y):
    d[x] = d[z]
    d[y] = -d[z]


@elementwise(operator.mul, np.multiply)
def multiply(z, x, y):
    d[x] = d[z] * y
    d[y] = d[z] * x


@elementwise(operator.truediv)
def true_divide(z, x, y):
    d[x] = d[z] / y
    d[y] = -(d[z] / y) * z


@elementwise(np.divide, divide, syntax.float_divide)
def quiet_divide(z, a, b):
    d[a] = divide(d[z], b)
    d[b] = -divide(d[z], b) * z


@elementwise(operator.neg, np.negative)
def negative(y, x):
    d[x] = -d[y]


@elementwise(operator.pos, np.positive, float, np.float64, np.float32, np.float16)
def unchanged(y, x):
    d[x] = d[y]


@elementwise(operator.pow, np.power, np.float_power, math.pow, power, real_power)
def raise_to(z, x, y):
    # With a base of 0, lowering an exponent of 0 or taking the logarithm would give 0 * inf.
    if np.ndim(y) > 0:
        base = x + ((x == 0) & (y == 0))
    elif y == 0:
        base = x + (x == 0)
    else:
        base = x
    d[x] = d[z] * (y * power(base, y - 1))
    nonzero = x + (x == 0)
    if np.iscomplexobj(z):
        nonzero = np.asarray(nonzero, np.result_type(z))
    d[y] = d[z] * (z * np.log(nonzero))


@elementwise(operator.mod, np.remainder)
def remainder(z, x, y):
    d[x] = d[z]
    d[y] = -d[z] * (x // y)


@elementwise(np.fmod, math.fmod, math.remainder)
def other_remainder(z, x, y):
    d[x] = d[z]
    d[y] = -d[z] * np.rint(divide(x - z, y))


@elementwise(np.copysign, math.copysign, constants=("y",))
def copysign(z, x, y):
    d[x] = d[z] * (np.sign(x) * np.sign(z))


@elementwise(np.nextafter, math.nextafter, constants=("y",))
def nextafter(z, x, y, *, steps=None):
    d[x] = d[z]


@elementwise(np.ldexp, math.ldexp)
def ldexp(y, x, exponent):
    d[x] = np.ldexp(d[y], exponent)


@adjoint(np.frexp, math.frexp)
def frexp(y, x):
    d[x] = np.ldexp(d[y][0], -y[1])


@adjoint(np.modf, math.modf)
def modf(y, x):
    d[x] = d[y][0]


@adjoint(math.fsum)
def fsum(y, seq):
    d[seq] = unreduce(d[y], seq)


if hasattr(math, "fma"):

    @elementwise(math.fma)
    def fma(result, x, y, z):
        d[x] = d[result] * y
        d[y] = d[result] * x
        d[z] = d[result]
