"""The special functions that `math` and NumPy have."""

import math

import numpy as np

from srcdiff.runtime.numerics.slopes import expit_slope, over_squares, tanh_slope
from srcdiff.runtime.numerics.special import bessel_i, polygamma
from support.samples import normal, sample

for function in (math.erf, math.erfc, math.gamma, math.lgamma):
    sample(function, lambda r: (1.7,), single=False)
    sample(function, lambda r: (-1.3,), single=False)
sample(polygamma, lambda r: (1, -0.3), wrt=(1,), single=False)
sample(tanh_slope, normal(3), call=lambda x: tanh_slope(x, np.tanh(x)), complex=True)
sample(expit_slope, normal(3), call=lambda x: expit_slope(x, 1 / (1 + np.exp(-x))))
sample(over_squares, normal(3, 3), wrt=(0, 1), call=lambda a, b: over_squares(a, b, a * a + b * b))
sample(np.i0, lambda r: (np.array([0.0, -0.4, 3.0]),))
sample(bessel_i, lambda r: (1, r.normal(size=3)), wrt=(1,))
sample(np.kaiser, lambda r: (5, 2.5), wrt=(1,), single=False)
sample(np.sinc, lambda r: (np.array([0.0, 0.03, -0.04, 2.0]),), complex=True)
sample(np.sinc, normal(None), single=False)
