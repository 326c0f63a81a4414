"""Operators, and the functions that choose between their operands.

`divide` and `power` stand where Python floats would raise although the function itself did not.
`keep` makes what is not selected exactly zero.
"""

import math
import operator

import numpy as np

from srcdiff.ir import syntax
from srcdiff.rules.registry import constant, d, elementwise
from srcdiff.runtime.arrays import divide, keep, power

constant(operator.floordiv, np.floor_divide, np.sign, np.floor, np.ceil, np.trunc, np.rint)
constant(math.floor, math.ceil, math.trunc, round, np.round, np.isfinite, np.isnan, np.isinf)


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


@elementwise(operator.truediv, np.divide)
def true_divide(z, x, y):
    d[x] = d[z] / y
    d[y] = -(d[z] / y) * z


@elementwise(divide, syntax.float_divide)
def quiet_divide(z, a, b):
    d[a] = divide(d[z], b)
    d[b] = -divide(d[z], b) * z


@elementwise(operator.neg, np.negative)
def negative(y, x):
    d[x] = -d[y]


@elementwise(operator.pos, np.positive, float, np.float64, np.float32, complex, np.complex128)
def unchanged(y, x):
    d[x] = d[y]


@elementwise(operator.mod, np.remainder)
def remainder(z, x, y):
    d[x] = d[z]
    d[y] = -d[z] * (x // y)


@elementwise(operator.pow, np.power, math.pow, power)
def raise_to(z, x, y):
    # Lowering an exponent of 0, or taking the logarithm of a base of 0, would give 0 * inf.
    d[x] = d[z] * (y * power(x, y - (y != 0)))
    d[y] = d[z] * (z * np.log(x + (x == 0)))


@elementwise(abs, np.abs, np.fabs, math.fabs)
def absolute(y, x):
    d[x] = d[y] * np.conj(np.sign(x))


@elementwise(np.real)
def real(y, val):
    d[val] = d[y]


@elementwise(np.imag)
def imag(y, val):
    d[val] = -1j * d[y]


@elementwise(np.conj)
def conjugate(y, x):
    d[x] = np.conj(d[y])


@elementwise(np.where, syntax.select, constants=("condition",))
def where(z, condition, x, y):
    d[x] = keep(truth(condition), d[z])
    d[y] = keep(np.logical_not(condition), d[z])


def truth(condition):
    return condition if np.result_type(condition) == np.bool_ else condition != 0


@elementwise(keep, constants=("mask",))
def kept(y, mask, value):
    d[value] = keep(mask, d[y])


@elementwise(np.maximum)
def maximum(z, x, y):
    d[x] = share_of(d[z], x >= y, x == y)
    d[y] = share_of(d[z], y >= x, x == y)


@elementwise(np.minimum)
def minimum(z, x, y):
    d[x] = share_of(d[z], x <= y, x == y)
    d[y] = share_of(d[z], y <= x, x == y)


def share_of(derivative, wins, ties):
    return keep(wins, derivative - 0.5 * keep(ties, derivative))
