"""The functions of `scipy.special` that are other functions by another name."""

import numpy as np
from scipy import special

from srcdiff.rules.registry import composite, no_rule_for, restated


@composite(special.softplus)
def softplus(x):
    return np.logaddexp(0, x)


@composite(special.cbrt)
def cbrt(x):
    return np.cbrt(x)


@composite(special.exp2)
def exp2(x):
    return np.exp2(x)


@composite(special.exp10)
def exp10(x):
    return np.power(10.0, x)


@restated(special.multigammaln)
def multigammaln(a, d):
    if d < 1:
        no_rule_for(special.multigammaln, "a dimension below 1")
    if np.any(np.asarray(a) <= 0.5 * (d - 1)):
        raise ValueError("condition a > 0.5 * (d-1) not met")
    terms = special.gammaln(np.expand_dims(a, -1) - np.arange(d, dtype=np.float32) / 2)
    return d * (d - 1) / 4 * np.log(np.pi) + np.sum(terms, axis=-1)
