"""The base classes of the distributions, whose formulas are for location 0 and scale 1."""

import numpy as np
from scipy import stats

from srcdiff.rules.registry import no_rule_for
from srcdiff.runtime.own_values import own_value


def unless(flags, other, value):
    """`np.where`, which for one number is a quicker branch."""
    if np.ndim(flags) == 0 and np.ndim(value) == 0:
        return other if flags else value
    return np.where(flags, other, value)


#: Values for `Family.exact`.
ONLY_LOGARITHM = ("logpdf", "logpmf")
WITH_DENSITY = ("logpdf", "pdf", "cdf", "sf")


class Family:
    """Each function takes the argument and then the shapes. What has no closed form is refused."""

    #: SciPy's generator, such as `stats.norm`.
    generator = None
    name = ""
    shapes = ()
    is_discrete = False
    #: An argument at which the formulas are harmless, for use in place of one outside the support.
    inner = 0.5
    #: Whether the density at an end of the support comes from the formula, or is zero.
    is_closed = True
    #: False if SciPy's density is NaN at an infinite argument, rather than 0.
    has_density_at_infinity = True
    #: The methods whose formulas are SciPy's own calculation. SciPy gives the others' values.
    exact: tuple[str, ...] = ("logpdf", "logpmf", "cdf", "sf")

    def __init_subclass__(cls):
        if cls.generator:
            cls.name = cls.generator.name
            cls.shapes = tuple((cls.generator.shapes or "").replace(",", " ").split())
            cls.is_discrete = isinstance(cls.generator, stats.rv_discrete)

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
    def for_formulas(*shapes):
        """The shapes as the formulas can take them."""
        return shapes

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


def scipys_value(generator, method, *args):
    """SciPy's own result. It is looked up by name, so that an export can import `stats.t.cdf`."""
    return own_value(own_value(getattr, own_value(getattr, stats, generator), method), *args)
