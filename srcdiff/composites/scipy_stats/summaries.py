"""Statistics of samples."""

import numpy as np
from scipy import special, stats

from srcdiff.rules.registry import composite


@composite(stats.entropy)
def entropy(pk, qk=None, base=None, axis=0):
    if qk is None:
        terms = special.entr(normalised(np.asarray(pk), axis))
    else:
        pk, qk = np.broadcast_arrays(pk, qk)
        terms = special.rel_entr(normalised(pk, axis), normalised(qk, axis))
    return np.sum(terms, axis) if base is None else np.sum(terms, axis) / float(np.log(base))


def normalised(weights, axis):
    return weights / np.sum(weights, axis, keepdims=True)


@composite(stats.zscore)
def zscore(a, axis=0, ddof=0):
    a = np.asarray(a)
    return (a - np.mean(a, axis, keepdims=True)) / np.std(a, axis, ddof=ddof, keepdims=True)


@composite(stats.gmean)
def gmean(a, axis=0):
    return np.exp(np.mean(np.log(a), axis))
