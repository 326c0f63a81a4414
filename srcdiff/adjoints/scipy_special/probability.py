"""The gamma, beta and error functions, their incomplete forms and their inverses."""

import math

import numpy as np
from scipy import special

from srcdiff.ops import declare
from srcdiff.rules.registry import constant, d, elementwise, no_rule_for
from srcdiff.runtime.arrays import astype, keep
from srcdiff.runtime.numerics.orders import beta_tail, gamma_tail

ROOT_PI, ROOT_TWO, ROOT_TWO_PI = math.sqrt(math.pi), math.sqrt(2), math.sqrt(2 * math.pi)
#: From here on, ten terms of the error function's asymptotic series are enough.
FAR = 10.0

constant(special.gammasgn)


@elementwise(special.gamma)
def gamma(y, x):
    d[x] = d[y] * (y * special.digamma(x))


@elementwise(special.gammaln, special.loggamma)
def gammaln(y, x):
    d[x] = d[y] * special.digamma(x)


@elementwise(special.rgamma)
def rgamma(y, x):
    # Left of 1/2 lie the poles of gamma, where the product is 0 * inf, so reflect.
    left = np.real(x) < 0.5
    mirrored = np.where(left, 1 - x, x)
    reflected = np.cos(np.pi * x) * special.gamma(np.where(left, mirrored, 1))
    d[x] = d[y] * (keep(left, reflected) - y * special.digamma(mirrored))


@elementwise(special.digamma)
def digamma(y, x):
    if np.iscomplexobj(x):
        no_rule_for(special.digamma, "a complex argument")
    d[x] = d[y] * special.zeta(2, x)


@elementwise(special.polygamma)
def polygamma(y, n, x):
    d[x] = d[y] * special.polygamma(np.add(n, 1), x)


@elementwise(special.zeta)
def zeta(y, x, q=None):
    d[q] = d[y] * (-x * special.zeta(x + 1, q))


def doubled(x):
    """`x` in double precision."""
    return astype(x, np.float64(0))


def digamma_rise(x, step, like, end=None):
    """`digamma(x + step) - digamma(x)` in the dtype of `like`, even if the step is short.

    `end` is `x + step`, if there is a way to compute that with less rounding.
    """
    x, step = doubled(x), doubled(step)
    rise = special.digamma(x + step if end is None else end) - special.digamma(x)
    short = (x > 0) & (np.abs(step) < 1e-3 * (x + 1))
    if np.any(short):
        x, step = np.where(short, x, 1), np.where(short, step, 0)
        # After the pole at 0, the rest is a series about the middle, or far out a logarithm.
        middle = x + 1 + step / 2
        half = np.where(x < 1e5, step / 2, 0)
        series = 2 * half * (special.zeta(2, middle) + half * half * special.zeta(4, middle))
        rest = np.where(x < 1e5, series, np.log1p(step / (x + 0.5)))
        rise = np.where(short, step / x / (x + step) + rest, rise)
    return astype(rise, like)


declare(digamma_rise, is_pure=True, is_kept_whole=True)


@elementwise(special.beta)
def beta(y, a, b):
    d[a] = -d[y] * (y * digamma_rise(a, b, y))
    d[b] = -d[y] * (y * digamma_rise(b, a, y))


@elementwise(special.betaln)
def betaln(y, a, b):
    d[a] = -d[y] * digamma_rise(a, b, y)
    d[b] = -d[y] * digamma_rise(b, a, y)


@elementwise(special.poch)
def poch(y, z, m):
    d[z] = d[y] * (y * digamma_rise(z, m, y))
    d[m] = d[y] * (y * special.digamma(z + m))


@elementwise(special.binom)
def binom(y, n, k):
    whole, part = doubled(n), doubled(k)
    rest = whole + (1 - part)
    d[n] = d[y] * (y * digamma_rise(rest, part, y, whole + 1))
    d[k] = d[y] * (y * digamma_rise(part + 1, whole - 2 * part, y, rest))


def with_powers(log_factor, *powers):
    """`exp(log_factor)` times each `base ** exponent`, where some base may be 0.

    A logarithm has no slope at 0, although a whole power has, so there the power is taken itself.
    """
    product = 1.0
    for base, exponent in powers:
        is_zero = base == 0
        log_factor = log_factor + exponent * np.log(np.where(is_zero, 1.0, base))
        product = product * np.where(is_zero, base, 1.0) ** exponent
    for base, exponent in powers:
        # So high a power has no slope of any usable order, but its factor may overflow.
        log_factor = np.where((base == 0) & (exponent > 16), 0.0, log_factor)
    return np.exp(log_factor) * product


def gamma_density(a, x):
    if np.any(x == 0):
        return with_powers(-x - special.gammaln(a), (x, a - 1))
    return np.exp(special.xlogy(a - 1, x) - x - special.gammaln(a))


def beta_density(a, b, x):
    if np.any((x == 0) | (x == 1)):
        return with_powers(-special.betaln(a, b), (x, a - 1), (1 - x, b - 1))
    return np.exp(special.xlogy(a - 1, x) + special.xlog1py(b - 1, -x) - special.betaln(a, b))


def t_density(df, t):
    scale = np.log(df) / 2 + special.betaln(0.5, df / 2)
    # The square of a huge `t` is out of range, so its excess goes in as a logarithm.
    near, excess = np.clip(t, -1e15, 1e15), np.maximum(np.abs(t) / 1e15, 1)
    return np.exp(-(df + 1) * (np.log1p(near * near / df) / 2 + np.log(excess)) - scale)


def log_power(x, shape, share, scale):
    """`(shape - 1) * log(x)` for a quantile `x`, which may have underflowed.

    That close to 0, the `share` of the distribution below it is `x**shape / (shape * exp(scale))`.
    """
    found, lost = special.xlogy(shape - 1, x), (x < 1e-30) & (share > 0)
    if np.any(lost):
        logarithm = (np.log(np.where(lost, share, 1)) + np.log(shape) + scale) / shape
        found = np.where(lost, (shape - 1) * logarithm, found)
    return found


def gamma_quantile_slope(x, a, below):
    scale = special.gammaln(a)
    return np.exp(x + scale - log_power(x, a, below, scale))


def beta_quantile_slope(x, a, b, below, above, find_rest):
    """`find_rest` gives `1 - x` where `x` is too close to 1 to tell."""
    scale, upper = special.betaln(a, b), special.xlog1py(b - 1, -x)
    if np.any(x > 0.999):
        upper = np.where(x > 0.999, log_power(astype(find_rest(), x), b, above, scale), upper)
    return np.exp(scale - log_power(x, a, below, scale) - upper)


@elementwise(special.gammainc)
def gammainc(y, a, x):
    d[a] = d[y] * gamma_tail(a, x, 1)
    d[x] = d[y] * gamma_density(a, x)


@elementwise(special.gammaincc)
def gammaincc(y, a, x):
    d[a] = -d[y] * gamma_tail(a, x, 1)
    d[x] = -d[y] * gamma_density(a, x)


@elementwise(special.gammaincinv)
def gammaincinv(x, a, p):
    d[a] = -d[x] * (gamma_tail(a, x, 1) * gamma_quantile_slope(x, a, p))
    d[p] = d[x] * gamma_quantile_slope(x, a, p)


@elementwise(special.gammainccinv)
def gammainccinv(x, a, q):
    d[a] = -d[x] * (gamma_tail(a, x, 1) * gamma_quantile_slope(x, a, 1 - q))
    d[q] = -d[x] * gamma_quantile_slope(x, a, 1 - q)


@elementwise(special.betainc)
def betainc(y, a, b, x):
    d[a] = d[y] * beta_tail(a, b, special.logit(x), 1, 0)
    d[b] = d[y] * beta_tail(a, b, special.logit(x), 0, 1)
    d[x] = d[y] * beta_density(a, b, x)


@elementwise(special.betaincc)
def betaincc(y, a, b, x):
    d[a] = -d[y] * beta_tail(a, b, special.logit(x), 1, 0)
    d[b] = -d[y] * beta_tail(a, b, special.logit(x), 0, 1)
    d[x] = -d[y] * beta_density(a, b, x)


@elementwise(special.betaincinv)
def betaincinv(x, a, b, p):
    d[a] = -d[x] * (beta_tail(a, b, special.logit(x), 1, 0) / beta_density(a, b, x))
    d[b] = -d[x] * (beta_tail(a, b, special.logit(x), 0, 1) / beta_density(a, b, x))
    d[p] = d[x] * beta_quantile_slope(
        x, a, b, p, 1 - p, lambda: special.betainccinv(b, a, doubled(p))
    )


@elementwise(special.betainccinv)
def betainccinv(x, a, b, q):
    d[a] = -d[x] * (beta_tail(a, b, special.logit(x), 1, 0) / beta_density(a, b, x))
    d[b] = -d[x] * (beta_tail(a, b, special.logit(x), 0, 1) / beta_density(a, b, x))
    d[q] = -d[x] * beta_quantile_slope(
        x, a, b, 1 - q, q, lambda: special.betaincinv(b, a, doubled(q))
    )


def t_shape_slope(df, t):
    """The slope of `stdtr` in `df`. A tail is half an incomplete beta function."""
    # In single precision the bound rounds to 0, which must still count.
    is_centre = np.abs(t) <= 1e-100
    safe = np.where(is_centre | np.isinf(t), 1.0, t)
    tail = beta_tail(df / 2, 0.5, np.log(df) - 2 * np.log(np.abs(safe)), 1, 0)
    slope = -np.sign(safe) * tail / 4 - t_density(df, safe) * safe / (2 * df)
    rise = (special.digamma((df + 1) / 2) - special.digamma(df / 2) - 1 / df) / 2
    near = np.where(is_centre, t, 0.0) * t_density(df, 0.0) * rise
    return np.where(is_centre | np.isinf(t), near, slope)


@elementwise(special.stdtr)
def stdtr(y, df, t):
    d[df] = d[y] * t_shape_slope(df, t)
    d[t] = d[y] * t_density(df, t)


@elementwise(special.stdtrit)
def stdtrit(t, df, p):
    d[df] = -d[t] * (t_shape_slope(df, t) / t_density(df, t))
    d[p] = d[t] / t_density(df, t)


@elementwise(special.erf)
def erf(y, x):
    d[x] = d[y] * (2 / ROOT_PI * np.exp(-x * x))


@elementwise(special.erfc)
def erfc(y, x):
    d[x] = d[y] * (-2 / ROOT_PI * np.exp(-x * x))


def far_slope(usual, z, far, factor, order=1):
    """A derivative of `erfcx`, `dawsn` or `wofz`, whose `usual` form cancels where `z` is `far`.

    There each is `factor / z` times a series in `1 / z**2`, with `1j * x` as the `z` of `erfcx`.
    """
    if not np.any(far):
        return usual
    inverse = 1 / np.where(far, z, FAR)
    term, total = -inverse if order == 1 else inverse * inverse, np.zeros_like(inverse)
    for k in range(10):
        total = total + term * ((2 * k + 1) * (1 if order == 1 else 2 * k + 2))
        term = term * (inverse * inverse) * (k + 0.5)
    return np.where(far, factor * inverse * total, usual)


@elementwise(special.erfcx)
def erfcx(y, x):
    slope = far_slope(2 * x * y - 2 / ROOT_PI, 1j * x, np.real(x) > FAR, -1 / ROOT_PI)
    d[x] = d[y] * (slope if np.iscomplexobj(y) else np.real(slope))


@elementwise(special.erfi)
def erfi(y, x):
    d[x] = d[y] * (2 / ROOT_PI * np.exp(x * x))


@elementwise(special.erfinv)
def erfinv(y, x):
    d[x] = d[y] * (ROOT_PI / 2 * np.exp(y * y))


@elementwise(special.erfcinv)
def erfcinv(y, x):
    d[x] = d[y] * (-ROOT_PI / 2 * np.exp(y * y))


@elementwise(special.dawsn)
def dawsn(y, x):
    far = np.abs(np.real(x)) > FAR + np.abs(np.imag(x)) if np.iscomplexobj(x) else np.abs(x) > FAR
    d[x] = d[y] * far_slope(1 - 2 * x * y, x, far, 0.5)


@elementwise(special.wofz)
def wofz(y, z):
    # Below the real axis there is a Gaussian too, which is negligible only to the sides.
    far = (np.abs(z) > FAR) & ((np.imag(z) >= 0) | (np.abs(np.real(z)) > FAR - np.imag(z)))
    d[z] = d[y] * far_slope(2j / ROOT_PI - 2 * z * y, z, far, 1j / ROOT_PI)


@elementwise(special.voigt_profile)
def voigt_profile(y, x, sigma, gamma):
    if np.any(sigma == 0):
        no_rule_for(special.voigt_profile, "a `sigma` of 0")
    z = (doubled(x) + 1j * doubled(gamma)) / (ROOT_TWO * doubled(sigma))
    # With next to no `gamma`, the real part is the Gaussian's, which the series leaves out.
    w, far = special.wofz(z), (np.abs(z) > FAR) & (np.imag(z) > 1e-25)
    slope = far_slope(2j / ROOT_PI - 2 * z * w, z, far, 1j / ROOT_PI)
    curvature = far_slope(-2 * (w + z * slope), z, far, 1j / ROOT_PI, 2)
    scale = d[y] / (2 * ROOT_PI * sigma * sigma)
    d[x] = scale * astype(np.real(slope), y)
    d[sigma] = scale * astype(np.real(curvature) / ROOT_TWO, y)
    d[gamma] = -scale * astype(np.imag(slope), y)


@elementwise(special.ndtr)
def ndtr(y, x):
    d[x] = d[y] * (np.exp(-0.5 * x * x) / ROOT_TWO_PI)


def hazard(x, log_cdf):
    """The normal density over its integral. In the left tail their logarithms would cancel."""
    far = np.real(x) < -5
    tail = 2 / special.erfcx(-np.where(far, x, 0) / ROOT_TWO)
    return (
        np.where(far, tail, np.exp(keep(np.logical_not(far), -0.5 * x * x - log_cdf))) / ROOT_TWO_PI
    )


@elementwise(special.log_ndtr)
def log_ndtr(y, x):
    d[x] = d[y] * hazard(x, y)


@elementwise(special.ndtri)
def ndtri(y, p):
    d[p] = d[y] * (ROOT_TWO_PI * np.exp(0.5 * y * y))


@elementwise(special.ndtri_exp)
def ndtri_exp(x, log_p):
    d[log_p] = d[x] / hazard(x, log_p)


@elementwise(special.owens_t)
def owens_t(y, h, a):
    d[h] = -d[y] * (np.exp(-0.5 * h * h) * special.erf(a * h / ROOT_TWO) / (2 * ROOT_TWO_PI))
    d[a] = d[y] * (np.exp(-0.5 * h * h * (1 + a * a)) / (2 * math.pi * (1 + a * a)))
