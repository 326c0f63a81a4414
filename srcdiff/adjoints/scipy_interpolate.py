"""A constant curve, at points that are active."""

import numpy as np

from srcdiff.rules.registry import adjoint, d
from srcdiff.runtime.numerics.curves import curve_at


@adjoint(curve_at)
def along_curve(y, curve, x, nu=0):
    terms = d[y] * curve_at(curve, x, nu + 1)
    extra = np.ndim(y) - np.ndim(x)
    d[x] = np.sum(np.reshape(terms, (*np.shape(x), -1)), axis=-1) if extra else terms
