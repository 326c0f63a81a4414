"""Families on the whole line, or between two bounds."""

import math

import numpy as np
from scipy import special, stats

from srcdiff.composites.scipy_stats.family import (
    ONLY_LOGARITHM,
    WITH_DENSITY,
    Family,
    Symmetric,
    unless,
)
from srcdiff.rules.registry import no_rule_for
from srcdiff.runtime.arrays import stop_gradient

LOG_ROOT_TWO_PI = math.log(2 * math.pi) / 2


class Normal(Symmetric):
    generator = stats.norm
    exact = ("logpdf", "pdf", "cdf", "sf", "logcdf", "logsf", "ppf", "isf", "mean", "var")

    @staticmethod
    def logpdf(z):
        return -0.5 * (z * z) - LOG_ROOT_TWO_PI

    @staticmethod
    def cdf(z):
        return special.ndtr(z)

    @staticmethod
    def logcdf(z):
        return special.log_ndtr(z)

    @staticmethod
    def ppf(q):
        return special.ndtri(q)

    @staticmethod
    def moments():
        return 0.0, 1.0


class Student(Symmetric):
    generator = stats.t
    exact = WITH_DENSITY

    @staticmethod
    def for_formulas(df):
        # Long before this many, it is the normal distribution to every digit.
        degrees = unless(df == np.inf, 1e100, df)
        return (degrees,)

    @staticmethod
    def logpdf(z, df):
        half_df, exponent = df / 2, (df + 1) / 2
        scale = np.log(special.poch(half_df, 0.5)) - 0.5 * np.log(df * np.pi)
        return scale - exponent * np.log1p(z * z / df)

    @staticmethod
    def cdf(z, df):
        return special.stdtr(df, z)

    @staticmethod
    def ppf(q, df):
        return special.stdtrit(df, q)


class Cauchy(Symmetric):
    generator = stats.cauchy
    exact = WITH_DENSITY

    @staticmethod
    def logpdf(z):
        return -math.log(math.pi) - 2 * np.log(np.hypot(1, z))

    @staticmethod
    def cdf(z):
        return np.arctan2(1, -z) / np.pi

    @staticmethod
    def ppf(q):
        return -np.cos(np.pi * q) / np.sin(np.pi * q)


class Laplace(Symmetric):
    generator = stats.laplace
    exact = ("pdf", "cdf", "sf")

    @staticmethod
    def logpdf(z):
        return -np.abs(z) - math.log(2)

    @staticmethod
    def cdf(z):
        # Not `abs`, whose slope at 0 is 0.
        tail = 0.5 * np.exp(np.where(z > 0, -z, z))
        return np.where(z > 0, 1 - tail, tail)

    @staticmethod
    def ppf(q):
        tail = np.log(2 * np.where(q > 0.5, 1 - q, q))
        return np.where(q > 0.5, -tail, tail)

    @staticmethod
    def moments():
        return 0.0, 2.0


class Logistic(Symmetric):
    generator = stats.logistic
    exact = WITH_DENSITY

    @staticmethod
    def logpdf(z):
        return special.log_expit(z) + special.log_expit(-z)

    @staticmethod
    def cdf(z):
        return special.expit(z)

    @staticmethod
    def logcdf(z):
        return special.log_expit(z)

    @staticmethod
    def ppf(q):
        return special.logit(q)

    @staticmethod
    def moments():
        return 0.0, np.pi**2 / 3


class Gumbel(Family):
    generator = stats.gumbel_r

    @staticmethod
    def logpdf(z):
        return -z - np.exp(-z)

    @staticmethod
    def cdf(z):
        return np.exp(-np.exp(-z))

    @staticmethod
    def logcdf(z):
        return -np.exp(-z)

    @staticmethod
    def sf(z):
        return -np.expm1(-np.exp(-z))

    @staticmethod
    def ppf(q):
        return -np.log(-np.log(q))

    @staticmethod
    def isf(q):
        return -LeftGumbel.ppf(q)

    @staticmethod
    def moments():
        return np.euler_gamma, np.pi**2 / 6


class LeftGumbel(Family):
    generator = stats.gumbel_l

    @staticmethod
    def logpdf(z):
        return z - np.exp(z)

    @staticmethod
    def cdf(z):
        return -np.expm1(-np.exp(z))

    @staticmethod
    def sf(z):
        return np.exp(-np.exp(z))

    @staticmethod
    def logsf(z):
        return -np.exp(z)

    @staticmethod
    def ppf(q):
        return np.log(-np.log1p(-q))

    @staticmethod
    def isf(q):
        return -Gumbel.ppf(q)


class SkewNormal(Family):
    generator = stats.skewnorm
    exact = ()

    @staticmethod
    def is_valid(a):
        return np.isfinite(a)

    @staticmethod
    def logpdf(z, a):
        return math.log(2) + Normal.logpdf(z) + special.log_ndtr(a * z)

    @staticmethod
    def cdf(z, a):
        return special.ndtr(z) - 2 * special.owens_t(z, a)

    @classmethod
    def sf(cls, z, a):
        return cls.cdf(-z, -a)


class VonMises(Family):
    generator = stats.vonmises
    exact = ONLY_LOGARITHM

    @staticmethod
    def is_valid(kappa):
        return kappa >= 0

    @staticmethod
    def logpdf(z, kappa):
        scaled = special.i0e(kappa)
        if np.any(kappa == 0):
            # `i0e` has a kink there, since it scales by the absolute value.
            near = np.where(kappa == 0, kappa, 0.0)
            scaled = np.where(kappa == 0, special.i0(near) * np.exp(-near), scaled)
        return -2 * kappa * np.sin(z / 2) ** 2 - np.log(2 * np.pi * scaled)

    @staticmethod
    def cdf(z, kappa):
        """Its Fourier series, whose terms fall off as a Gaussian of width `sqrt(kappa)` does."""
        largest = np.max(np.fmax(stop_gradient(kappa), 0))
        if largest > 1e9:
            no_rule_for(stats.vonmises.cdf, "a `kappa` above 1e9")
        k = np.arange(1.0, 30 + 9 * np.sqrt(largest))
        z, kappa = np.expand_dims(z, -1), np.expand_dims(kappa, -1)
        terms = special.ive(k, kappa) / special.i0e(kappa) * np.sin(k * z) / k
        return 0.5 + (z[..., 0] / 2 + np.sum(terms, axis=-1)) / np.pi

    @staticmethod
    def wrapped(draws):
        return np.remainder(draws + np.pi, 2 * np.pi) - np.pi


class Uniform(Family):
    generator = stats.uniform
    exact = WITH_DENSITY

    @staticmethod
    def support():
        return 0, 1

    @staticmethod
    def logpdf(z):
        return np.where(np.isnan(z), np.nan, 0.0)

    @staticmethod
    def cdf(z):
        return z

    @staticmethod
    def ppf(q):
        return q

    @staticmethod
    def moments():
        return 0.5, 1 / 12


class Beta(Family):
    generator = stats.beta

    @staticmethod
    def support(a, b):
        return 0, 1

    @staticmethod
    def logpdf(z, a, b):
        return special.xlogy(a - 1, z) + special.xlog1py(b - 1, -z) - special.betaln(a, b)

    @staticmethod
    def cdf(z, a, b):
        return special.betainc(a, b, z)

    @staticmethod
    def sf(z, a, b):
        return special.betaincc(a, b, z)

    @staticmethod
    def ppf(q, a, b):
        return special.betaincinv(a, b, q)

    @staticmethod
    def isf(q, a, b):
        return special.betainccinv(a, b, q)

    @staticmethod
    def moments(a, b):
        return a / (a + b), a * b / ((a + b) ** 2 * (a + b + 1))


def log_normal_mass(low, high):
    """The logarithm of the normal mass between two bounds, from the tail that has the digits."""
    flip = low > 0
    low, high = np.where(flip, -high, low), np.where(flip, -low, high)
    has_low, has_high = low > -np.inf, high < np.inf
    upper = np.where(has_high, special.log_ndtr(np.where(has_high, high, 0)), 0)
    lower = special.log_ndtr(np.where(has_low, low, np.where(has_high, high, 0) - 1))
    return upper + np.where(has_low, np.log(-np.expm1(lower - upper)), 0)


class TruncatedNormal(Family):
    generator = stats.truncnorm
    exact = ONLY_LOGARITHM

    @staticmethod
    def support(a, b):
        return a, b

    @staticmethod
    def is_valid(a, b):
        return a < b

    @staticmethod
    def logpdf(z, a, b):
        return Normal.logpdf(z) - log_normal_mass(a, b)
