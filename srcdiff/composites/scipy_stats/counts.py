"""Families of counts. Here `logpdf` is the logarithm of the mass."""

import numpy as np
from scipy import special, stats

from srcdiff.adjoints.scipy_special.probability import with_powers
from srcdiff.composites.scipy_stats.family import ONLY_LOGARITHM, Positive


class Count(Positive):
    inner = 1


def log_choices(n, k):
    return -np.log1p(n) - special.betaln(n - k + 1, k + 1)


def is_chance(p):
    return (p >= 0) & (p <= 1)


def is_whole(n):
    return (n >= 0) & (n == np.floor(n))


class Poisson(Count):
    generator = stats.poisson
    exact = ("logpmf", "pmf", "cdf", "sf")
    has_density_at_infinity = False

    @staticmethod
    def is_valid(mu):
        return mu >= 0

    @staticmethod
    def logpdf(k, mu):
        return special.xlogy(k, mu) - special.gammaln(k + 1) - mu

    @classmethod
    def pdf(cls, k, mu):
        if np.any(mu == 0):
            return with_powers(-special.gammaln(k + 1) - mu, (mu, k))
        return np.exp(cls.logpdf(k, mu))

    @staticmethod
    def cdf(k, mu):
        return special.gammaincc(k + 1, mu)

    @staticmethod
    def sf(k, mu):
        return special.gammainc(k + 1, mu)

    @staticmethod
    def moments(mu):
        return mu, mu


class Bernoulli(Count):
    generator = stats.bernoulli
    exact = ONLY_LOGARITHM
    inner = 0

    @staticmethod
    def support(p):
        return 0, 1

    @staticmethod
    def is_valid(p):
        return is_chance(p)

    @staticmethod
    def logpdf(k, p):
        return special.xlogy(k, p) + special.xlog1py(1 - k, -p)

    @staticmethod
    def pdf(k, p):
        return np.where(k == 1, p, 1 - p)

    @staticmethod
    def cdf(k, p):
        return 1 - p

    @staticmethod
    def moments(p):
        return p, p * (1 - p)


class Binomial(Count):
    generator = stats.binom
    exact = ONLY_LOGARITHM
    inner = 0

    @staticmethod
    def support(n, p):
        return 0, n

    @staticmethod
    def is_valid(n, p):
        return is_whole(n) & is_chance(p)

    @staticmethod
    def logpdf(k, n, p):
        return log_choices(n, k) + special.xlogy(k, p) + special.xlog1py(n - k, -p)

    @classmethod
    def pdf(cls, k, n, p):
        if np.any((p == 0) | (p == 1)):
            return with_powers(log_choices(n, k), (p, k), (1 - p, n - k))
        return np.exp(cls.logpdf(k, n, p))

    @staticmethod
    def cdf(k, n, p):
        return special.betaincc(k + 1, n - k, p)

    @staticmethod
    def sf(k, n, p):
        return special.betainc(k + 1, n - k, p)

    @staticmethod
    def moments(n, p):
        return n * p, n * p * (1 - p)


class NegativeBinomial(Count):
    generator = stats.nbinom
    exact = ONLY_LOGARITHM

    @staticmethod
    def is_valid(n, p):
        return (n > 0) & (p > 0) & (p <= 1)

    @staticmethod
    def logpdf(k, n, p):
        ways = special.gammaln(n + k) - special.gammaln(k + 1) - special.gammaln(n)
        return ways + n * np.log(p) + special.xlog1py(k, -p)

    @staticmethod
    def pdf(k, n, p):
        # The differences of `gammaln` in SciPy's logarithm lose their digits for a large `n`.
        log_factor = n * np.log(p) - np.log(n + k) - special.betaln(n, k + 1)
        if np.any(p == 1):
            return with_powers(log_factor, (1 - p, k))
        return np.exp(log_factor + special.xlog1py(k, -p))

    @staticmethod
    def cdf(k, n, p):
        return special.betainc(n, k + 1, p)

    @staticmethod
    def sf(k, n, p):
        return special.betaincc(n, k + 1, p)

    @staticmethod
    def moments(n, p):
        return n * (1 - p) / p, n * (1 - p) / p**2


class Geometric(Count):
    generator = stats.geom

    @staticmethod
    def support(p):
        return 1, None

    @staticmethod
    def is_valid(p):
        return (p > 0) & (p <= 1)

    @staticmethod
    def logpdf(k, p):
        return special.xlog1py(k - 1, -p) + np.log(p)

    @classmethod
    def pdf(cls, k, p):
        return p * cls.sf(k - 1, p)

    @classmethod
    def cdf(cls, k, p):
        return 1 - cls.sf(k, p) if np.any(p == 1) else -np.expm1(cls.logsf(k, p))

    @classmethod
    def sf(cls, k, p):
        return with_powers(0.0, (1 - p, k)) if np.any(p == 1) else np.exp(cls.logsf(k, p))

    @staticmethod
    def logsf(k, p):
        return k * np.log1p(-p)

    @staticmethod
    def moments(p):
        return 1 / p, (1 - p) / p**2


class BetaBinomial(Count):
    generator = stats.betabinom
    exact = ONLY_LOGARITHM
    inner = 0

    @staticmethod
    def support(n, a, b):
        return 0, n

    @staticmethod
    def is_valid(n, a, b):
        return is_whole(n) & (a > 0) & (b > 0)

    @staticmethod
    def logpdf(k, n, a, b):
        return log_choices(n, k) + special.betaln(k + a, n - k + b) - special.betaln(a, b)

    @classmethod
    def cdf(cls, k, n, a, b):
        counts, k, n = (
            np.arange(np.max(np.where(np.isfinite(k), k, 0), initial=0) + 1),
            np.expand_dims(k, -1),
            np.expand_dims(n, -1),
        )
        is_counted = (counts <= k) & (counts <= n)
        terms = cls.pdf(
            np.where(is_counted, counts, 0), n, np.expand_dims(a, -1), np.expand_dims(b, -1)
        )
        return np.sum(np.where(is_counted, terms, 0), axis=-1)
