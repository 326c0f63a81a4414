"""The methods of the univariate distributions, frozen or not.

They add to a family's formulas what SciPy's do: a location and a scale, constants outside the
support, and NaN for parameters that are not allowed.
"""

from types import MappingProxyType

import numpy as np
from scipy import stats

from srcdiff.composites.elementwise import as_numbers
from srcdiff.composites.scipy_stats import counts, half_line, real_line  # noqa: F401 - families
from srcdiff.composites.scipy_stats.family import REGISTERED
from srcdiff.infer.models import Model, StandIn, is_active, model
from srcdiff.rules.registry import composite, no_rule_for
from srcdiff.runtime import distributions
from srcdiff.runtime.arrays import is_zero, stop_gradient

FAMILIES = MappingProxyType(REGISTERED)
GENERATORS = (stats.rv_continuous, stats.rv_discrete)


def or_nan(value, valid):
    """Adding NaN, unlike selecting it, makes the derivative NaN too."""
    if np.ndim(valid) > 0:
        return value + np.where(valid, 0.0, np.nan)
    offset = 0.0 if valid else np.nan
    return value if is_zero(offset) else value + offset


def as_wide(value):
    """In a narrow integer, `n - k` may wrap around, and `gammaln` gives few digits."""
    value = as_numbers(value)
    dtype = np.result_type(value)
    return value if dtype.kind in "fc" or dtype == np.int64 else 1.0 * value


def finished(result):
    return np.float64(result) if np.ndim(result) == 0 else np.asarray(result, np.float64)


class Distribution(StandIn):
    description = "a frozen distribution"

    def __init__(self, family, args, kwds):
        names = (*family.shapes, "loc") if family.is_discrete else (*family.shapes, "loc", "scale")
        given = {"loc": 0, "scale": 1}
        for position in range(len(args)):
            if position >= len(names) or names[position] in kwds:
                raise TypeError("too many values for the parameters of a distribution")
            given[names[position]] = args[position]
        for name in kwds:
            if name not in names:
                raise TypeError(f"a distribution got an unexpected keyword argument '{name}'")
            given[name] = kwds[name]
        self.family, self.args, self.kwds = family, args, kwds
        self.shapes = tuple(as_wide(given[name]) for name in family.shapes)
        self.loc, self.scale = as_numbers(given["loc"]), as_numbers(given["scale"])
        self.valid = self.scale > 0
        if family.shapes:
            self.valid = self.valid & family.is_valid(*self.shapes)
        #: The scale, or NaN where a parameter is not allowed.
        self.unit = or_nan(self.scale, self.valid)

    @property
    def parameters(self):
        return (
            (*self.shapes, self.loc)
            if self.family.is_discrete
            else (*self.shapes, self.loc, self.scale)
        )

    def original(self):
        return self.family.generator(*stop_gradient(self.parameters))

    def __getattr__(self, name):
        if name.startswith("_"):
            raise AttributeError(name)
        no_rule_for(stats.rv_continuous, "this method")

    def standardised(self, x):
        shifted = as_numbers(x) if is_zero(self.loc) else as_numbers(x) - self.loc
        if np.iscomplexobj(shifted) or np.iscomplexobj(self.unit):
            no_rule_for(stats.rv_continuous, "complex numbers")
        return as_wide(shifted) if self.family.is_discrete else shifted / self.unit

    def density(self, formula, x, outside):
        family, z = self.family, self.standardised(x)
        low, high = family.support(*self.shapes)
        if low is None:
            return formula(z, *self.shapes)
        beyond = z < low if family.is_closed else z <= low
        beyond = beyond if high is None else beyond | (z > high)
        if family.is_discrete:
            beyond = beyond | (z > np.floor(z))
        elif family.is_closed and family.shapes:
            # At an end where the density vanishes, the slopes in the shapes would be 0 * inf.
            for end in (low,) if high is None else (low, high):
                vanishes = family.logpdf(end, *stop_gradient(self.shapes)) == -np.inf
                beyond = beyond | ((z == end) & vanishes)
        return np.where(beyond, outside, formula(np.where(beyond, family.inner, z), *self.shapes))

    def logpdf(self, x):
        return finished(self.density(self.family.logpdf, x, -np.inf) - np.log(self.unit))

    def pdf(self, x):
        return finished(self.density(self.family.pdf, x, 0.0) / self.unit)

    logpmf, pmf = logpdf, pdf

    def tail(self, formula, x, before, after):
        """A distribution function, and its values on either side of the support."""
        family, z = self.family, self.standardised(x)
        low, high = family.support(*self.shapes)
        # An infinite argument, such as a last bin's edge, must not meet the slope in the scale.
        is_before, is_after = z == -np.inf, z == np.inf
        if low is not None:
            is_before = z < low if family.is_discrete else z <= low
        if high is not None:
            is_after = z >= high
        beyond = is_before | is_after
        z = np.where(beyond, family.inner, self.standardised(np.where(beyond, 0, as_numbers(x))))
        inside = formula(np.floor(z) if family.is_discrete else z, *self.shapes)
        result = np.where(beyond, np.where(is_before, before, after), inside)
        return finished(or_nan(result, self.valid) if family.is_discrete else result)

    def cdf(self, x):
        return self.tail(self.family.cdf, x, 0.0, 1.0)

    def sf(self, x):
        return self.tail(self.family.sf, x, 1.0, 0.0)

    def logcdf(self, x):
        return self.tail(self.family.logcdf, x, -np.inf, 0.0)

    def logsf(self, x):
        return self.tail(self.family.logsf, x, 0.0, -np.inf)

    def quantile(self, formula, q):
        q = as_numbers(q)
        z = formula(or_nan(q, (q >= 0) & (q <= 1)), *self.shapes)
        return finished(self.loc + self.unit * z)

    def ppf(self, q):
        return self.quantile(self.family.ppf, q)

    def isf(self, q):
        return self.quantile(self.family.isf, q)

    def median(self):
        return self.ppf(0.5)

    def mean(self):
        return finished(self.loc + self.unit * self.family.moments(*self.shapes)[0])

    def var(self):
        variance = self.unit**2 * self.family.moments(*self.shapes)[1]
        return finished(variance + np.zeros(np.shape(self.loc)))

    def std(self):
        return np.sqrt(self.var())

    def rvs(self, size=None, random_state=None):
        if self.family.is_discrete or is_active(self.shapes):
            no_rule_for(stats.rv_continuous.rvs, "a shape parameter that needs a derivative")
        # Draws for location 0 and scale 1, from the same place in the stream.
        origin, unit = np.zeros(np.shape(self.loc)), np.sign(stop_gradient(self.scale))
        draws = self.family.generator.rvs(
            *self.shapes, origin, unit, size, random_state=random_state
        )
        return self.family.wrapped(self.loc + self.scale * draws)


def family_of(cls):
    if cls not in FAMILIES:
        no_rule_for(cls, "any of its methods")
    return FAMILIES[cls]


def of_argument(name):
    ours = getattr(Distribution, name)

    # No discrete family has quantiles.
    owners = (stats.rv_continuous,) if name in ("ppf", "isf") else GENERATORS

    @composite(*(getattr(cls, name) for cls in owners if hasattr(cls, name)))
    def method(self, x, *args, **kwds):
        return ours(Distribution(family_of(type(self)), args, kwds), x)


def of_parameters(name):
    ours = getattr(Distribution, name)

    @composite(getattr(stats.rv_continuous, name))
    def method(self, *args, **kwds):
        return ours(Distribution(family_of(type(self)), args, kwds))


for _name in ("logpdf", "pdf", "logpmf", "pmf", "cdf", "sf", "logcdf", "logsf", "ppf", "isf"):
    of_argument(_name)
for _name in ("mean", "var", "std", "median"):
    of_parameters(_name)


@composite(stats.rv_continuous.rvs)
def rvs(self, *args, size=None, random_state=None, **kwds):
    family = family_of(type(self))
    if len(args) == len(family.shapes) + 3:
        args, size = args[:-1], args[-1]
    return Distribution(family, args, kwds).rvs(size, random_state)


def freezing(family):
    @composite(family.generator)
    def freeze(*args, **kwds):
        return Distribution(family, args, kwds)


for _family in FAMILIES.values():
    freezing(_family)


def traits(frozen):
    if type(frozen.dist) not in FAMILIES:
        return None
    parameters = distributions.parameters_of(frozen)
    kinds = tuple((type(each), np.result_type(each), np.ndim(each)) for each in parameters)
    return FAMILIES[type(frozen.dist)].generator, kinds


def example(cls, traits, length):
    generator, kinds = traits
    return generator(
        *(
            np.ones((length,) * rank, dtype) if kind is np.ndarray else kind(1)
            for kind, dtype, rank in kinds
        )
    )


def stand_in(frozen):
    family = family_of(distributions.generator_class(frozen))
    return Distribution(family, distributions.parameters_of(frozen), {})


_CLASSES = stats.distributions.rv_frozen.__subclasses__()
model(Model(stats.distributions.rv_frozen, traits, example, stand_in), *_CLASSES)


@composite(distributions.generator_class)
def generator_class(frozen):
    return type(frozen.family.generator)


@composite(distributions.parameters_of)
def parameters_of(frozen):
    return frozen.parameters
