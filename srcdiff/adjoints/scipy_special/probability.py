"""The gamma, beta and error functions, their incomplete forms and their inverses.

A parameter that a template gives no derivative, such as the shape of `gammainc`, is refused.
"""

import math

import numpy as np
from scipy import special

from srcdiff.rules.registry import constant, d, elementwise, no_rule_for
from srcdiff.runtime.arrays import keep

ROOT_PI, ROOT_TWO, ROOT_TWO_PI = math.sqrt(math.pi), math.sqrt(2), math.sqrt(2 * math.pi)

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


@elementwise(special.beta)
def beta(y, a, b):
    both = special.digamma(a + b)
    d[a] = d[y] * (y * (special.digamma(a) - both))
    d[b] = d[y] * (y * (special.digamma(b) - both))


@elementwise(special.betaln)
def betaln(y, a, b):
    both = special.digamma(a + b)
    d[a] = d[y] * (special.digamma(a) - both)
    d[b] = d[y] * (special.digamma(b) - both)


@elementwise(special.poch)
def poch(y, z, m):
    d[z] = d[y] * (y * (special.digamma(z + m) - special.digamma(z)))
    d[m] = d[y] * (y * special.digamma(z + m))


@elementwise(special.binom)
def binom(y, n, k):
    rest = special.digamma(n - k + 1)
    d[n] = d[y] * (y * (special.digamma(n + 1) - rest))
    d[k] = d[y] * (y * (rest - special.digamma(k + 1)))


def gamma_density(a, x):
    return np.exp(special.xlogy(a - 1, x) - x - special.gammaln(a))


def beta_density(a, b, x):
    return np.exp(special.xlogy(a - 1, x) + special.xlog1py(b - 1, -x) - special.betaln(a, b))


def t_density(df, t):
    scale = np.log(df) / 2 + special.betaln(0.5, df / 2)
    return np.exp(-(df + 1) / 2 * np.log1p(t * t / df) - scale)


@elementwise(special.gammainc)
def gammainc(y, a, x):
    d[x] = d[y] * gamma_density(a, x)


@elementwise(special.gammaincc)
def gammaincc(y, a, x):
    d[x] = -d[y] * gamma_density(a, x)


@elementwise(special.gammaincinv)
def gammaincinv(x, a, p):
    d[p] = d[x] / gamma_density(a, x)


@elementwise(special.gammainccinv)
def gammainccinv(x, a, q):
    d[q] = -d[x] / gamma_density(a, x)


@elementwise(special.betainc)
def betainc(y, a, b, x):
    d[x] = d[y] * beta_density(a, b, x)


@elementwise(special.betaincc)
def betaincc(y, a, b, x):
    d[x] = -d[y] * beta_density(a, b, x)


@elementwise(special.betaincinv)
def betaincinv(x, a, b, p):
    d[p] = d[x] / beta_density(a, b, x)


@elementwise(special.betainccinv)
def betainccinv(x, a, b, q):
    d[q] = -d[x] / beta_density(a, b, x)


@elementwise(special.stdtr)
def stdtr(y, df, t):
    d[t] = d[y] * t_density(df, t)


@elementwise(special.stdtrit)
def stdtrit(t, df, p):
    d[p] = d[t] / t_density(df, t)


@elementwise(special.erf)
def erf(y, x):
    d[x] = d[y] * (2 / ROOT_PI * np.exp(-x * x))


@elementwise(special.erfc)
def erfc(y, x):
    d[x] = d[y] * (-2 / ROOT_PI * np.exp(-x * x))


@elementwise(special.erfcx)
def erfcx(y, x):
    # Far out the closed form cancels, so the asymptotic series takes over.
    far = np.real(x) > 100
    t = 1 / np.where(far, x, 1) ** 2
    series = -t * (1 - 1.5 * t * (1 - 2.5 * t * (1 - 3.5 * t))) / ROOT_PI
    d[x] = d[y] * np.where(far, series, 2 * x * y - 2 / ROOT_PI)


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
    d[x] = d[y] * (1 - 2 * x * y)


@elementwise(special.wofz)
def wofz(y, z):
    d[z] = d[y] * (2j / ROOT_PI - 2 * z * y)


@elementwise(special.voigt_profile)
def voigt_profile(y, x, sigma, gamma):
    if np.any(sigma == 0):
        no_rule_for(special.voigt_profile, "a `sigma` of 0")
    z = (x + 1j * gamma) / (ROOT_TWO * sigma)
    slope = (2j / ROOT_PI - 2 * z * special.wofz(z)) / (2 * ROOT_PI * sigma * sigma)
    d[x] = d[y] * np.real(slope)
    d[sigma] = -d[y] * (ROOT_TWO * np.real(z * slope) + y / sigma)
    d[gamma] = -d[y] * np.imag(slope)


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
