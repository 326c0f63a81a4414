"""Families on a half line."""

import math

import numpy as np
from scipy import special, stats

from srcdiff.composites.scipy_stats.family import ONLY_LOGARITHM, WITH_DENSITY, Positive, Survival
from srcdiff.composites.scipy_stats.real_line import LOG_ROOT_TWO_PI, Cauchy, Normal


class Exponential(Survival):
    generator = stats.expon
    exact = WITH_DENSITY

    @staticmethod
    def logpdf(z):
        return -z

    @staticmethod
    def logsf(z):
        return -z

    @staticmethod
    def inverse_logsf(log_q):
        return -log_q

    @staticmethod
    def moments():
        return 1.0, 1.0


class Weibull(Survival):
    generator = stats.weibull_min

    @staticmethod
    def logpdf(z, c):
        return np.log(c) + special.xlogy(c - 1, z) - z**c

    @staticmethod
    def logsf(z, c):
        return -(z**c)

    @staticmethod
    def inverse_logsf(log_q, c):
        return (-log_q) ** (1 / c)

    @staticmethod
    def moments(c):
        mean = special.gamma(1 + 1 / c)
        return mean, special.gamma(1 + 2 / c) - mean**2


class Rayleigh(Survival):
    generator = stats.rayleigh
    exact = WITH_DENSITY
    is_closed = False

    @staticmethod
    def logpdf(z):
        return np.log(z) - 0.5 * (z * z)

    @staticmethod
    def logsf(z):
        return -0.5 * (z * z)

    @staticmethod
    def inverse_logsf(log_q):
        return np.sqrt(-2 * log_q)


class Pareto(Survival):
    generator = stats.pareto
    exact = ()
    inner = 2.0

    @staticmethod
    def support(b):
        return 1, None

    @staticmethod
    def logpdf(z, b):
        return np.log(b) - (b + 1) * np.log(z)

    @staticmethod
    def logsf(z, b):
        return -b * np.log(z)

    @staticmethod
    def inverse_logsf(log_q, b):
        return np.exp(-log_q / b)


class Gamma(Positive):
    generator = stats.gamma

    @staticmethod
    def logpdf(z, a):
        return special.xlogy(a - 1, z) - z - special.gammaln(a)

    @staticmethod
    def cdf(z, a):
        return special.gammainc(a, z)

    @staticmethod
    def sf(z, a):
        return special.gammaincc(a, z)

    @staticmethod
    def ppf(q, a):
        return special.gammaincinv(a, q)

    @staticmethod
    def isf(q, a):
        return special.gammainccinv(a, q)

    @staticmethod
    def moments(a):
        return a, a


class ChiSquared(Positive):
    generator = stats.chi2

    @staticmethod
    def logpdf(z, df):
        return special.xlogy(df / 2 - 1, z) - z / 2 - special.gammaln(df / 2) - math.log(2) * df / 2

    @staticmethod
    def cdf(z, df):
        return special.gammainc(df / 2, z / 2)

    @staticmethod
    def sf(z, df):
        return special.gammaincc(df / 2, z / 2)

    @staticmethod
    def ppf(q, df):
        return 2 * special.gammaincinv(df / 2, q)

    @staticmethod
    def isf(q, df):
        return 2 * special.gammainccinv(df / 2, q)

    @staticmethod
    def moments(df):
        return df, 2 * df


class InverseGamma(Positive):
    generator = stats.invgamma
    exact = WITH_DENSITY
    is_closed = False

    @staticmethod
    def logpdf(z, a):
        return -(a + 1) * np.log(z) - special.gammaln(a) - 1 / z

    @staticmethod
    def cdf(z, a):
        return special.gammaincc(a, 1 / z)

    @staticmethod
    def sf(z, a):
        return special.gammainc(a, 1 / z)


class LogNormal(Positive):
    generator = stats.lognorm
    exact = WITH_DENSITY
    is_closed = False

    @staticmethod
    def logpdf(z, s):
        return -(np.log(z) ** 2) / (2 * s * s) - np.log(s * z * math.sqrt(2 * math.pi))

    @staticmethod
    def cdf(z, s):
        return special.ndtr(np.log(z) / s)

    @staticmethod
    def sf(z, s):
        return special.ndtr(-np.log(z) / s)

    @staticmethod
    def logcdf(z, s):
        return special.log_ndtr(np.log(z) / s)

    @staticmethod
    def logsf(z, s):
        return special.log_ndtr(-np.log(z) / s)

    @staticmethod
    def ppf(q, s):
        return np.exp(s * special.ndtri(q))

    @staticmethod
    def isf(q, s):
        return np.exp(-s * special.ndtri(q))

    @staticmethod
    def moments(s):
        return np.exp(s * s / 2), np.exp(s * s) * np.expm1(s * s)


class HalfNormal(Positive):
    generator = stats.halfnorm
    exact = WITH_DENSITY

    @staticmethod
    def logpdf(z):
        return Normal.logpdf(z) + math.log(2)

    @staticmethod
    def cdf(z):
        return special.erf(z / math.sqrt(2))

    @staticmethod
    def sf(z):
        return 2 * special.ndtr(-z)

    @staticmethod
    def ppf(q):
        return math.sqrt(2) * special.erfinv(q)

    @staticmethod
    def isf(q):
        return -special.ndtri(q / 2)


class HalfCauchy(Positive):
    generator = stats.halfcauchy
    exact = WITH_DENSITY

    @staticmethod
    def logpdf(z):
        return math.log(2 / math.pi) - np.log1p(z * z)

    @staticmethod
    def cdf(z):
        return 2 / np.pi * np.arctan(z)

    @staticmethod
    def sf(z):
        return 2 / np.pi * np.arctan2(1, z)

    @staticmethod
    def ppf(q):
        return np.tan(np.pi / 2 * q)

    @staticmethod
    def isf(q):
        return Cauchy.isf(q / 2)


class InverseGaussian(Positive):
    generator = stats.invgauss
    exact = ONLY_LOGARITHM
    is_closed = False

    @staticmethod
    def logpdf(z, mu):
        return -LOG_ROOT_TWO_PI - 1.5 * np.log(z) - np.square(z / mu - 1) / (2 * z)


class Fisher(Positive):
    generator = stats.f
    exact = ()

    @staticmethod
    def logpdf(z, dfn, dfd):
        powers = special.xlogy(dfn / 2 - 1, z) - (dfn + dfd) / 2 * np.log1p(dfn / dfd * z)
        return powers + dfn / 2 * np.log(dfn / dfd) - special.betaln(dfn / 2, dfd / 2)
