"""Norms of vectors and matrices."""

import numpy as np

from srcdiff.adjoints.norms import is_euclidean, restored, slope, vector_slope
from srcdiff.rules.registry import d, tangent_
from srcdiff.runtime.numerics.kinks import divisor


@tangent_(np.linalg.norm)
def norm(y, x, ord=None, axis=None, keepdims=False):
    if is_euclidean(x, ord, axis):
        d[y] = np.sum(np.real(np.conj(x) * d[x]), axis, keepdims=keepdims) / divisor(y)
    else:
        terms = slope(restored(y, axis, keepdims), x, ord, axis) * d[x]
        d[y] = np.sum(np.real(terms), axis, keepdims=keepdims)


@tangent_(np.linalg.vector_norm)
def vector_norm(y, x, *, axis=None, keepdims=False, ord=2):
    terms = vector_slope(restored(y, axis, keepdims), x, ord, axis) * d[x]
    d[y] = np.sum(np.real(terms), axis, keepdims=keepdims)
