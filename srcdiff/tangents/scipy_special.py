"""The functions of `scipy.special` that are not elementwise, or have several results."""

import numpy as np
from scipy import special

from srcdiff.adjoints.scipy_special.logistic import shares, weighed
from srcdiff.rules.registry import d, tangent_
from srcdiff.runtime.arrays import is_zero


@tangent_(special.logsumexp)
def logsumexp(y, a, axis=None, b=None, keepdims=False, return_sign=False):
    terms = weighed(a, b, y, axis, keepdims, return_sign) * d[a]
    if b is not None and not is_zero(d[b]):
        terms = terms + shares(y, a, axis, keepdims, return_sign) * d[b]
    total = np.sum(np.atleast_1d(terms), axis, keepdims=keepdims)
    d[y] = (total, np.zeros_like(y[1])) if return_sign else total


@tangent_(special.softmax)
def softmax(y, x, axis=None):
    d[y] = y * (d[x] - np.sum(d[x] * y, axis, keepdims=True))


@tangent_(special.log_softmax)
def log_softmax(y, x, axis=None):
    d[y] = d[x] - np.sum(np.exp(y) * d[x], axis, keepdims=True)


@tangent_(special.airy)
def airy(y, z):
    ai, ai_slope, bi, bi_slope = y
    d[y] = ai_slope * d[z], z * ai * d[z], bi_slope * d[z], z * bi * d[z]
