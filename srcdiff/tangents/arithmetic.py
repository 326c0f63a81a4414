"""The parts of a float, and sums and lengths of several."""

import math

import numpy as np

from srcdiff.rules.registry import d, linear, tangent_
from srcdiff.runtime.numerics.kinks import divisor

linear(math.fsum, "seq")


@tangent_(np.frexp, math.frexp)
def frexp(y, x):
    d[y] = np.ldexp(d[x], -y[1]), None


@tangent_(np.modf, math.modf)
def modf(y, x):
    d[y] = d[x], 0.0 if np.ndim(x) == 0 else np.zeros_like(y[1])


@tangent_(math.hypot)
def length(z, *coordinates):
    total = 0.0
    for position in range(len(coordinates)):
        total = total + coordinates[position] * d[coordinates][position]
    d[z] = total / divisor(z)
