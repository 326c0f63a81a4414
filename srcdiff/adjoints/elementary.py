"""Exponentials, logarithms, roots and trigonometry, of `math`, `cmath` and NumPy.

`divide` gives infinity where `/` on Python floats would raise, as in the slope of `sqrt` at 0.
"""

import cmath
import math

import numpy as np

from srcdiff.rules.registry import adjoint, d, elementwise
from srcdiff.runtime.arrays import astype, divide
from srcdiff.runtime.numerics.kinks import divisor
from srcdiff.runtime.numerics.slopes import over_squares, tanh_slope


@elementwise(np.exp, math.exp, cmath.exp)
def exp(y, x):
    d[x] = d[y] * y


@elementwise(np.exp2, math.exp2)
def exp2(y, x):
    d[x] = d[y] * (np.log(2) * y)


@elementwise(np.expm1, math.expm1)
def expm1(y, x):
    # y + 1 has lost all its digits where x is very negative.
    d[x] = d[y] * np.exp(x)


@elementwise(np.log, np.emath.log)
def log(y, x):
    d[x] = divide(d[y], x)


def define_log_to_base(log):
    @elementwise(log)
    def log_to_base(y, x, base=None):
        if base is None:
            d[x] = d[y] / x
        else:
            d[x] = d[y] / (x * log(base))
            d[base] = -d[y] * y / (base * log(base))


define_log_to_base(math.log)
define_log_to_base(cmath.log)


@elementwise(np.log2, np.emath.log2, math.log2)
def log2(y, x):
    d[x] = divide(d[y], np.log(2) * x)


@elementwise(np.log10, np.emath.log10, math.log10, cmath.log10)
def log10(y, x):
    d[x] = divide(d[y], np.log(10) * x)


@elementwise(np.log1p, math.log1p)
def log1p(y, x):
    d[x] = divide(d[y], 1 + x)


@elementwise(np.logaddexp)
def logaddexp(z, x, y):
    d[x] = d[z] * np.exp(gap(x, z))
    d[y] = d[z] * np.exp(gap(y, z))


@elementwise(np.logaddexp2)
def logaddexp2(z, x, y):
    d[x] = d[z] * np.exp2(gap(x, z))
    d[y] = d[z] * np.exp2(gap(y, z))


def gap(term, total):
    """`term - total` for logarithms, which is -inf and not NaN where both are -inf."""
    return term - np.where(total == -np.inf, 0.0, total)


@elementwise(np.sqrt, np.emath.sqrt, math.sqrt, cmath.sqrt)
def sqrt(y, x):
    d[x] = divide(d[y], 2 * y)


@elementwise(np.cbrt, math.cbrt)
def cbrt(y, x):
    d[x] = divide(d[y], 3 * y * y)


@elementwise(np.square)
def square(y, x):
    d[x] = d[y] * (2 * x)


@elementwise(np.reciprocal)
def reciprocal(y, x):
    d[x] = -(d[y] * y) * y


@elementwise(np.sin, math.sin, cmath.sin)
def sin(y, x):
    d[x] = d[y] * np.cos(x)


@elementwise(np.cos, math.cos, cmath.cos)
def cos(y, x):
    d[x] = -d[y] * np.sin(x)


@elementwise(np.tan, math.tan, cmath.tan)
def tan(y, x):
    d[x] = d[y] * (tanh_slope(1j * x, 1j * y) if np.iscomplexobj(y) else 1 + y * y)


@elementwise(np.arcsin, np.emath.arcsin, math.asin, cmath.asin)
def arcsin(y, x):
    # The cosine of the result is on the right side of the branch cut, whatever x is.
    d[x] = divide(d[y], np.cos(y) if np.iscomplexobj(y) else np.sqrt((1 - x) * (1 + x)))


@elementwise(np.arccos, np.emath.arccos, math.acos, cmath.acos)
def arccos(y, x):
    d[x] = -divide(d[y], np.sin(y) if np.iscomplexobj(y) else np.sqrt((1 - x) * (1 + x)))


@elementwise(np.arctan, math.atan, cmath.atan)
def arctan(y, x):
    d[x] = d[y] / (1 + 1j * x) / (1 - 1j * x) if np.iscomplexobj(y) else d[y] / (1 + x * x)


@elementwise(np.arctan2, math.atan2)
def arctan2(z, y, x):
    across, up = inexact(x, z), inexact(y, z)
    squares = across * across + up * up
    d[y] = d[z] * over_squares(across, up, squares)
    d[x] = -d[z] * over_squares(up, across, squares)


def inexact(x, like):
    """Floats in place of NumPy's integers, whose squares would wrap around."""
    return x if np.issubdtype(np.result_type(x), np.inexact) else astype(x, like)


@elementwise(over_squares, constants=("squares",))
def arctan2_curvature(z, a, b, squares):
    other = over_squares(b, a, squares)
    # The product of two slopes alone may be out of range.
    d[a] = d[z] * (other - z) * (other + z)
    d[b] = -2 * (d[z] * z) * other


@elementwise(np.sinh, math.sinh, cmath.sinh)
def sinh(y, x):
    d[x] = d[y] * np.cosh(x)


@elementwise(np.cosh, math.cosh, cmath.cosh)
def cosh(y, x):
    d[x] = d[y] * np.sinh(x)


@elementwise(np.tanh, math.tanh, cmath.tanh)
def tanh(y, x):
    d[x] = d[y] * tanh_slope(x, y)


@elementwise(tanh_slope, constants=("y",))
def tanh_curvature(slope, x, y):
    d[x] = d[slope] * (-2 * y * slope)


@elementwise(np.arcsinh, math.asinh, cmath.asinh)
def arcsinh(y, x):
    d[x] = d[y] / (np.cosh(y) if np.iscomplexobj(y) else np.hypot(x, 1))


@elementwise(np.arccosh, math.acosh, cmath.acosh)
def arccosh(y, x):
    d[x] = divide(d[y], np.sinh(y) if np.iscomplexobj(y) else np.sqrt(x - 1) * np.sqrt(x + 1))


@elementwise(np.arctanh, np.emath.arctanh, math.atanh, cmath.atanh)
def arctanh(y, x):
    d[x] = divide(divide(d[y], 1 - x), 1 + x)


@elementwise(np.deg2rad, np.radians, math.radians)
def radians(y, x):
    d[x] = d[y] * (math.pi / 180)


@elementwise(np.rad2deg, np.degrees, math.degrees)
def degrees(y, x):
    d[x] = d[y] * (180 / math.pi)


@elementwise(np.hypot)
def hypot(z, x, y):
    # At the origin the slope is taken to be 0, as for `abs`.
    d[x] = d[z] * (x / divisor(z))
    d[y] = d[z] * (y / divisor(z))


@adjoint(math.hypot)
def length(z, *coordinates):
    scale = d[z] / divisor(z)
    d[coordinates] = [scale * each for each in coordinates]
