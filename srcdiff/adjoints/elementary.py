"""Exponentials, logarithms, roots and trigonometry, of `math` and of NumPy."""

import math

import numpy as np

from srcdiff.rules.registry import d, elementwise
from srcdiff.runtime.arrays import divide


@elementwise(np.exp, math.exp)
def exp(y, x):
    d[x] = d[y] * y


@elementwise(np.log, math.log)
def log(y, x):
    d[x] = d[y] / x


@elementwise(np.log1p, math.log1p)
def log1p(y, x):
    d[x] = d[y] / (1 + x)


@elementwise(np.sqrt, math.sqrt)
def sqrt(y, x):
    d[x] = divide(d[y], 2 * y)


@elementwise(np.square)
def square(y, x):
    d[x] = d[y] * (2 * x)


@elementwise(np.sin, math.sin)
def sin(y, x):
    d[x] = d[y] * np.cos(x)


@elementwise(np.cos, math.cos)
def cos(y, x):
    d[x] = -d[y] * np.sin(x)


@elementwise(np.tanh, math.tanh)
def tanh(y, x):
    d[x] = d[y] * (1 - y * y)


@elementwise(math.erf)
def erf(y, x):
    d[x] = d[y] * (2 / math.sqrt(math.pi) * np.exp(-x * x))


@elementwise(np.hypot, math.hypot)
def hypot(z, x, y):
    # At the origin the slope is taken to be 0, as for `abs`.
    d[x] = d[z] * (x / (z + (z == 0)))
    d[y] = d[z] * (y / (z + (z == 0)))


@elementwise(np.arctan2, math.atan2)
def arctan2(z, y, x):
    d[y] = d[z] * divide(x, x * x + y * y)
    d[x] = -d[z] * divide(y, x * x + y * y)
