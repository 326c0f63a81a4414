"""The functions of `scipy.special` that are not elementwise, or have several results."""

import numpy as np
from scipy import special

from srcdiff.adjoints.scipy_special.logistic import shares
from srcdiff.rules.registry import d, tangent_


@tangent_(special.logsumexp)
def logsumexp(y, a, axis=None, b=None, keepdims=False, return_sign=False):
    change = d[a] if b is None else d[a] * b + d[b]
    terms = shares(y, a, axis, keepdims, return_sign) * change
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
