"""Statistics of samples."""

import numpy as np
from scipy import special, stats

from srcdiff.rules.registry import composite, d, elementwise, restated
from srcdiff.runtime.arrays import stop_gradient
from srcdiff.runtime.numerics.distributions import steep


@composite(stats.entropy)
def entropy(pk, qk=None, base=None, axis=0):
    if base is not None and base <= 0:
        raise ValueError("`base` must be a positive number or `None`.")
    given = (np.asarray(pk),) if qk is None else np.broadcast_arrays(pk, qk)
    if np.any(given[0] == 0):
        nats = beside_zeros(axis, *[rescaled(each, axis) for each in given])
    else:
        nats = summed(axis, *[each / np.sum(each, axis, keepdims=True) for each in given])
    return nats if base is None else nats / float(np.log(base))


def summed(axis, p, q=None):
    return np.sum(special.entr(p) if q is None else special.rel_entr(p, q), axis)


def beside_zeros(axis, p, q=None):
    """The entropy of weights that include zeros, where the slope is infinite.

    They are not normalised first, since the total would spread that slope over all the weights.
    """
    is_zero, total = p == 0, np.sum(p, axis)
    # Ones add nothing to either sum. The zeros add nothing but their slopes.
    edge, others = np.sum(steep(np.where(is_zero, p, 0)), axis), np.where(is_zero, 1, p)
    if q is None:
        return (summed(axis, others) + edge) / total + np.log(total)
    terms = summed(axis, others, np.where(is_zero, 1, q)) - edge
    return terms / total + np.log(np.sum(q, axis) / total)


@elementwise(steep)
def steep_slope(y, x):
    d[x] = steep(d[y])


def rescaled(weights, axis):
    """The scale changes no entropy, so it may count as a constant."""
    return weights / stop_gradient(np.sum(weights, axis, keepdims=True))


@restated(stats.zscore)
def zscore(a, axis=0, ddof=0):
    a = np.asarray(a)
    return (a - np.mean(a, axis, keepdims=True)) / np.std(a, axis, ddof=ddof, keepdims=True)


@composite(stats.gmean)
def gmean(a, axis=0):
    return np.exp(np.mean(np.log(a), axis))
