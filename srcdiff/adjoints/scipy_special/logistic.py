"""The logistic, entropy, Huber and Box-Cox families, and sums of exponentials."""

import numpy as np
from scipy import special

from srcdiff.adjoints.elementary import expm1, log1p
from srcdiff.rules.registry import adjoint, d, elementwise, no_rule_for
from srcdiff.runtime.arrays import divide, power, unbroadcast
from srcdiff.runtime.numerics.slopes import expit_slope

elementwise(special.expm1)(expm1)
elementwise(special.log1p)(log1p)


@elementwise(special.expit)
def expit(y, x):
    d[x] = d[y] * expit_slope(x, y)


@elementwise(special.log_expit)
def log_expit(y, x):
    d[x] = d[y] * special.expit(-x)


@elementwise(special.logit)
def logit(y, p):
    d[p] = divide(d[y], p * (1 - p))


@elementwise(special.exprel)
def exprel(y, x):
    d[x] = d[y] * exprel_slope(x)


def exprel_slope(x):
    """The derivative of `expm1(x) / x`, whose closed form cancels near 0."""
    near = np.abs(x) < 1
    # Far out, SciPy's series is wrong or never ends.
    series = 0.5 * special.hyp1f1(2, 3, np.where(near, x, 0))
    value, far = special.exprel(x), np.where(near, 1, x)
    left = (np.exp(np.minimum(x, 0)) - value) / far
    return np.where(near, series, np.where(x < 0, left, value - (value - 1) / far))


def ratio(x, y):
    """`x / y`, with 0 for 0 / 0: a term with weight 0 is 0 whatever its logarithm."""
    return divide(x, y + ((x == 0) & (y == 0)))


@elementwise(special.xlogy)
def xlogy(z, x, y):
    d[x] = d[z] * np.log(y)
    d[y] = d[z] * ratio(x, y)


@elementwise(special.xlog1py)
def xlog1py(z, x, y):
    d[x] = d[z] * np.log1p(y)
    d[y] = d[z] * ratio(x, 1 + y)


@elementwise(special.entr)
def entr(y, x):
    d[x] = -d[y] * (1 + np.log(x))


def log_ratio(x, y):
    """`log(x / y)`, even if the quotient is out of range."""
    far = np.log(x) - np.log(y)
    near = np.abs(far) < 20
    return np.where(near, np.log(np.where(near, x, 1) / np.where(near, y, 1)), far)


@elementwise(special.rel_entr)
def rel_entr(z, x, y):
    d[x] = d[z] * (1 + (np.log(x) - np.log(y)))
    d[y] = -d[z] * ratio(x, y)


@elementwise(special.kl_div)
def kl_div(z, x, y):
    d[x] = d[z] * log_ratio(x, y)
    d[y] = d[z] * (1 - ratio(x, y))


@elementwise(special.huber)
def huber(y, delta, r):
    inside = np.abs(r) <= delta
    d[delta] = d[y] * np.where(inside, 0, np.abs(r) - delta)
    d[r] = d[y] * np.where(inside, r, delta * np.sign(r))


@elementwise(special.pseudo_huber)
def pseudo_huber(y, delta, r):
    length = np.hypot(delta, r)
    excess = r * (r / (length + delta))
    d[delta] = d[y] * (excess * (excess / length))
    d[r] = d[y] * np.where(np.abs(r) < delta, r * (delta / length), delta * (r / length))


def boxcox_slope(logarithm, lmbda):
    """The transform is `logarithm * exprel(lmbda * logarithm)`, also at `lmbda = 0`."""
    return logarithm * logarithm * exprel_slope(lmbda * logarithm)


@elementwise(special.boxcox)
def boxcox(y, x, lmbda):
    d[x] = d[y] * power(x, lmbda - 1.0)
    d[lmbda] = d[y] * boxcox_slope(np.log(x), lmbda)


@elementwise(special.boxcox1p)
def boxcox1p(y, x, lmbda):
    d[x] = d[y] * power(1 + x, lmbda - 1.0)
    d[lmbda] = d[y] * boxcox_slope(np.log1p(x), lmbda)


@elementwise(special.inv_boxcox, special.inv_boxcox1p)
def inv_boxcox(x, y, lmbda):
    # The result may have rounded to its limit, so its logarithm comes from the operands.
    t = lmbda * y
    near = np.abs(t) < 1e-4
    series = y * (1 - t * (1 / 2 - t * (1 / 3 - t / 4)))
    logarithm = np.where(near, series, np.log1p(t) / np.where(near, 1, lmbda))
    slope = np.exp((1 - lmbda) * logarithm)
    d[y] = d[x] * slope
    d[lmbda] = -d[x] * (slope * logarithm * (logarithm * exprel_slope(lmbda * logarithm)))


def weighed(a, b, y, axis, keepdims, return_sign):
    """The slope in each exponent. A weight of 0 drops even a share that overflows."""
    if b is not None:
        top = spread(y[0] if return_sign else y, axis, keepdims)
        largest = 88.0 if np.result_type(top) in (np.float32, np.complex64) else 709.0
        a = np.where((b != 0) | (np.real(a - top) < largest), a, -np.inf)
    found = shares(y, a, axis, keepdims, return_sign)
    return found if b is None else found * b


def shares(y, a, axis, keepdims, return_sign):
    """The slope of `logsumexp` in each weight. A sum of nothing but `exp(-inf)` has slope 0."""
    if return_sign and np.iscomplexobj(y[1]):
        no_rule_for(special.logsumexp, "the sign of a complex sum")
    total = y[0] if return_sign else y
    found = np.exp(a - spread(np.where(total == -np.inf, np.inf, total), axis, keepdims))
    return found * spread(y[1], axis, keepdims) if return_sign else found


def spread(y, axis, keepdims):
    return y if axis is None or keepdims or np.ndim(y) == 0 else np.expand_dims(y, axis)


@adjoint(special.logsumexp)
def logsumexp(y, a, axis=None, b=None, keepdims=False, return_sign=False):
    seed = spread(d[y][0] if return_sign else d[y], axis, keepdims)
    d[a] = unbroadcast(seed * weighed(a, b, y, axis, keepdims, return_sign), a)
    d[b] = unbroadcast(seed * shares(y, a, axis, keepdims, return_sign), b)


@adjoint(special.softmax)
def softmax(y, x, axis=None):
    d[x] = y * (d[y] - np.sum(d[y] * y, axis, keepdims=True))


@adjoint(special.log_softmax)
def log_softmax(y, x, axis=None):
    d[x] = d[y] - np.exp(y) * np.sum(d[y], axis, keepdims=True)
