"""The families of extreme values, whose support depends on their shape."""

import numpy as np
from scipy import special, stats

from srcdiff.composites.scipy_stats.family import Family, Survival

#: In place of an infinite end, so that the formulas can be tried there.
FAR = 1e300


def log_growth(z, c):
    """`log1p(c * z) / c`, which is smooth where `c` is 0."""
    is_small = np.abs(c * z) < 1e-2
    u, series = np.where(is_small, c * z, 0), 1 / 12
    for n in range(11, 0, -1):
        series = 1 / n - u * series
    return np.where(is_small, z * series, special.log1p(c * z) / np.where(is_small, 1, c))


def end_at(c):
    return np.where(c > 0, 1 / np.where(c > 0, c, 1), FAR)


class GeneralisedExtreme(Family):
    generator = stats.genextreme
    exact = ()
    inner = 0.0
    is_closed = False

    @staticmethod
    def support(c):
        return -end_at(-c), end_at(c)

    @staticmethod
    def is_valid(c):
        return np.isfinite(c)

    @staticmethod
    def logpdf(z, c):
        growth = log_growth(z, -c)
        return (c - 1) * growth - np.exp(-growth)

    @staticmethod
    def logcdf(z, c):
        return -np.exp(-log_growth(z, -c))

    @classmethod
    def cdf(cls, z, c):
        return np.exp(cls.logcdf(z, c))

    @classmethod
    def sf(cls, z, c):
        return -np.expm1(cls.logcdf(z, c))

    @staticmethod
    def ppf(q, c):
        return -special.boxcox(-np.log(q), c)

    @staticmethod
    def isf(q, c):
        return -special.boxcox(-np.log1p(-q), c)


class GeneralisedPareto(Survival):
    generator = stats.genpareto
    exact = ()
    inner = 1e-9

    @staticmethod
    def support(c):
        return 0, end_at(-c)

    @staticmethod
    def is_valid(c):
        return np.isfinite(c)

    @staticmethod
    def logpdf(z, c):
        return -(1 + c) * log_growth(z, c)

    @staticmethod
    def logsf(z, c):
        return -log_growth(z, c)

    @staticmethod
    def inverse_logsf(log_q, c):
        return -special.boxcox(np.exp(log_q), -c)
