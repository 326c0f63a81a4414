"""What a family of distributions has to say, for location 0 and scale 1."""

import numpy as np
from scipy import stats

from srcdiff.rules.registry import no_rule_for

#: By the class of SciPy's generator, its family.
REGISTERED: dict[type, type["Family"]] = {}


class Family:
    """Each function takes the argument and then the shapes. What has no closed form is refused."""

    #: SciPy's generator, such as `stats.norm`.
    generator = None
    shapes = ()
    is_discrete = False
    #: An argument at which the formulas are harmless, for use in place of one outside the support.
    inner = 0.5
    #: Whether the density at an end of the support comes from the formula, or is zero.
    is_closed = True

    def __init_subclass__(cls):
        if cls.generator:
            cls.shapes = tuple((cls.generator.shapes or "").replace(",", " ").split())
            cls.is_discrete = isinstance(cls.generator, stats.rv_discrete)
            REGISTERED[type(cls.generator)] = cls

    @staticmethod
    def support(*shapes):
        """The two ends, with None for an infinite one."""
        return None, None

    @staticmethod
    def is_valid(*shapes):
        valid = shapes[0] > 0
        for shape in shapes[1:]:
            valid = valid & (shape > 0)
        return valid

    @staticmethod
    def logpdf(z, *shapes):
        raise NotImplementedError

    @classmethod
    def pdf(cls, z, *shapes):
        return np.exp(cls.logpdf(z, *shapes))

    @classmethod
    def cdf(cls, z, *shapes):
        no_rule_for(type(cls.generator), "its distribution function")

    @classmethod
    def sf(cls, z, *shapes):
        return 1 - cls.cdf(z, *shapes)

    @classmethod
    def logcdf(cls, z, *shapes):
        return np.log(cls.cdf(z, *shapes))

    @classmethod
    def logsf(cls, z, *shapes):
        return np.log(cls.sf(z, *shapes))

    @classmethod
    def ppf(cls, q, *shapes):
        no_rule_for(type(cls.generator), "its quantiles")

    @classmethod
    def isf(cls, q, *shapes):
        # Where `ppf` has a tail, this would lose it to rounding, so such a family has its own.
        return cls.ppf(1 - q, *shapes)

    @staticmethod
    def wrapped(draws):
        """Draws that have been moved and scaled, as SciPy returns them."""
        return draws

    @classmethod
    def moments(cls, *shapes):
        """The mean and the variance."""
        no_rule_for(type(cls.generator), "its moments")


class Symmetric(Family):
    @classmethod
    def sf(cls, z, *shapes):
        return cls.cdf(-z, *shapes)

    @classmethod
    def logsf(cls, z, *shapes):
        return cls.logcdf(-z, *shapes)

    @classmethod
    def isf(cls, q, *shapes):
        return -cls.ppf(q, *shapes)


class Positive(Family):
    @staticmethod
    def support(*shapes):
        return 0, None


class Survival(Positive):
    """A family whose upper tail is the simple one. It gives `logsf` and `inverse_logsf`."""

    @classmethod
    def ppf(cls, q, *shapes):
        return cls.inverse_logsf(np.log1p(-q), *shapes)

    @classmethod
    def isf(cls, q, *shapes):
        return cls.inverse_logsf(np.log(q), *shapes)

    @classmethod
    def sf(cls, z, *shapes):
        return np.exp(cls.logsf(z, *shapes))

    @classmethod
    def cdf(cls, z, *shapes):
        return -np.expm1(cls.logsf(z, *shapes))
