"""Operators, remainders, and the parts of a float or a complex number."""

import cmath
import math
import operator

import numpy as np

from support.samples import normal, sample, uniform

PAIR, NUMBERS = uniform(0.5, 2, (2, 1), 3), uniform(0.5, 2, None, None)

for function in (operator.add, operator.sub, operator.mul, operator.truediv, operator.pow):
    sample(function, PAIR, wrt=(0, 1), complex=True)
for function in (np.add, np.subtract, np.multiply, np.divide, np.power, np.float_power):
    sample(function, PAIR, wrt=(0, 1), complex=True)
for function in (operator.neg, operator.pos, np.negative, np.positive):
    sample(function, normal(3), complex=True)
sample(math.pow, NUMBERS, wrt=(0, 1), single=False)
sample(operator.pow, lambda r: (1.5, 0.0), wrt=(0, 1), single=False)
sample(np.power, lambda r: (-r.uniform(1, 2, 3), 0.5 + 1j), wrt=(0, 1))


def signed(r):
    return np.array([5.7, -5.7, 5.8, -1.1]), np.array([2.1, 2.1, -2.1, -2.1])


for function in (operator.mod, np.remainder, np.fmod, np.divmod, np.copysign, np.nextafter):
    sample(function, signed, wrt=(0, 1))
for function in (math.fmod, math.remainder, math.copysign, math.nextafter):
    sample(function, lambda r: (-5.7, 2.1), wrt=(0, 1), single=False)
for function in (np.frexp, np.modf):
    sample(function, lambda r: signed(r)[:1])
for function in (math.frexp, math.modf, math.fabs, float, np.float64):
    sample(function, lambda r: (-5.7,), single=False)
for function in (np.float16, np.float32, np.complex64):
    exact = complex if function is np.complex64 else float
    sample(function, lambda r: (np.float32(1.3),), unrounded=exact, smooth=False)
sample(np.ldexp, lambda r: (r.normal(size=3), np.array([2, -1, 0])))
sample(math.ldexp, lambda r: (r.normal(), 3), single=False)

sample(math.fsum, normal(4), single=False)
sample(math.fsum, normal(4), call=lambda a: math.fsum(x * x for x in a), single=False)
sample(math.prod, normal(3, None), call=lambda a, b: math.prod(a, start=b), wrt=(0, 1))
sample(math.dist, lambda r: ([1.0, 2.0], r.normal(size=2)), wrt=(0, 1), single=False)
if hasattr(math, "sumprod"):
    sample(math.sumprod, normal(3, 3), wrt=(0, 1))
if hasattr(math, "fma"):
    sample(math.fma, normal(None, None, None), wrt=(0, 1, 2), single=False)

for function in (np.real, np.imag, np.conj, np.abs, abs, np.sign, np.angle):
    sample(function, lambda r: (r.normal(size=3) + 1j * r.normal(size=3),))
    sample(function, normal(3))
sample(np.fabs, normal(3))
sample(np.angle, normal(3), keywords={"deg": True}, complex=True)
sample(np.real_if_close, lambda r: (r.normal(size=3) + 1j,))
sample(np.real_if_close, normal(3), call=lambda a: np.real_if_close((a + 1j) * (a - 1j)))
for function in (cmath.phase, cmath.polar, complex, np.complex128):
    sample(function, lambda r: (1.5 - 0.7j,), single=False)
for function in (complex, cmath.rect):
    sample(function, NUMBERS, wrt=(0, 1), single=False)
