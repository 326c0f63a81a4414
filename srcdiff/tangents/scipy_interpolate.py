"""A constant curve, at points that are active."""

import numpy as np

from srcdiff.rules.registry import d, tangent_
from srcdiff.runtime.numerics.curves import curve_at


@tangent_(curve_at)
def along_curve(y, curve, x, nu=0):
    steps = np.reshape(d[x], np.shape(x) + (1,) * (np.ndim(y) - np.ndim(x)))
    d[y] = steps * curve_at(curve, x, nu + 1)
