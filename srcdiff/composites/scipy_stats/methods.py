"""The methods of the univariate distributions, frozen or not.

They add to a family's formulas what SciPy's do: a location and a scale, constants outside the
support, and NaN for parameters that are not allowed.
"""

from types import MappingProxyType

import numpy as np
from scipy import stats

from srcdiff.composites.elementwise import as_numbers
from srcdiff.composites.scipy_stats import counts, extremes, half_line, real_line
from srcdiff.composites.scipy_stats.family import Family, scipys_value, unless
from srcdiff.ops.models import Model, StandIn, is_active, model
from srcdiff.rules.registry import composite, no_rule_for
from srcdiff.runtime.arrays import is_zero, stop_gradient
from srcdiff.runtime.callbacks import with_code
from srcdiff.runtime.numerics import distributions
from srcdiff.runtime.own_values import with_slope

#: By the class of SciPy's generator, its family. It is read-only so that the compiler can fold it.
FAMILIES = MappingProxyType(
    {
        type(member.generator): member
        for module in (counts, real_line, half_line, extremes)
        for member in vars(module).values()
        if isinstance(member, type) and issubclass(member, Family) and member.generator
    }
)
GENERATORS = (stats.rv_continuous, stats.rv_discrete)


def or_nan(value, valid):
    """`value`, or NaN if not `valid`. The NaN is added, since selecting it would give slope 0."""
    if np.ndim(valid) > 0:
        return value + np.where(valid, 0.0, np.nan)
    offset = 0.0 if valid else np.nan
    if is_zero(offset):
        return value
    checked = value + offset
    return checked


def as_wide(value):
    """Narrow integers as floats, since `n - k` may wrap around, and `gammaln` lose digits."""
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
        self.given_shapes = tuple(as_wide(given[name]) for name in family.shapes)
        self.loc, self.scale = as_numbers(given["loc"]), as_numbers(given["scale"])
        self.valid = self.scale > 0
        if family.shapes:
            self.valid = self.valid & family.is_valid(*self.given_shapes)
        # Where they are not allowed, NaN keeps Python's own floats from raising.
        self.shapes = family.for_formulas(*[or_nan(each, self.valid) for each in self.given_shapes])
        #: The scale, or NaN where a parameter is not allowed.
        self.unit = or_nan(self.scale, self.valid)

    @property
    def parameters(self):
        scale = () if self.family.is_discrete else (self.scale,)
        return (*self.given_shapes, self.loc, *scale)

    def own(self, name, *points):
        """What SciPy's method gives, or None if the formula may give the value."""
        if name in self.family.exact:
            return None
        return scipys_value(self.family.name, name, *points, *self.parameters)

    def original(self):
        return self.family.generator(*stop_gradient(self.parameters))

    def __getattr__(self, name):
        if name.startswith("_"):
            raise AttributeError(name)
        no_rule_for(stats.rv_continuous, "this method")

    def current(self):
        """SciPy reads the parameters at each call, and so sees later writes to them."""
        return Distribution(self.family, self.args, self.kwds)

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
        beyond = z < low if family.is_closed else (z <= low) | (z == np.inf)
        beyond = beyond if high is None else beyond | (z > high)
        if family.is_discrete:
            beyond = beyond | (z > np.floor(z))
        elif family.is_closed and family.shapes:
            # At an end where the density vanishes, the slopes in the shapes would be 0 * inf.
            for end in (low,) if high is None else (low, high):
                vanishes = family.logpdf(end, *stop_gradient(self.shapes)) == -np.inf
                beyond = beyond | ((z == end) & vanishes)
        inside = np.where(beyond, family.inner, z)
        return np.where(beyond, outside, formula(inside, *self.shapes))

    def logpdf(self, x):
        value = self.own("logpmf" if self.family.is_discrete else "logpdf", x)
        found = self.density(self.family.logpdf, x, -np.inf) - np.log(self.unit)
        return with_slope(value, finished(found))

    def pdf(self, x):
        value = self.own("pmf" if self.family.is_discrete else "pdf", x)
        if not self.family.has_density_at_infinity:
            return with_slope(value, finished(self.density(self.family.pdf, x, 0.0) / self.unit))
        # An infinite argument, such as a last bin's edge, must not meet the slope in the scale.
        is_far = np.isinf(self.standardised(x))
        near = self.density(self.family.pdf, unless(is_far, self.family.inner, x), 0.0)
        return with_slope(value, finished(unless(is_far, 0.0, near) / self.unit))

    logpmf, pmf = logpdf, pdf

    def tail(self, name, x, before, after):
        """A distribution function, and its values on either side of the support."""
        value, family, z = self.own(name, x), self.family, self.standardised(x)
        low, high = family.support(*self.shapes)
        is_before, is_after = z == -np.inf, z == np.inf
        if low is not None:
            is_before = z < low if family.is_discrete else z <= low
        if high is not None:
            is_after = z >= high
        # An infinite argument must not meet the slope in the scale here either.
        beyond = is_before | is_after
        z = np.where(beyond, family.inner, self.standardised(np.where(beyond, 0, as_numbers(x))))
        inside = getattr(family, name)(np.floor(z) if family.is_discrete else z, *self.shapes)
        result = np.where(beyond, np.where(is_before, before, after), inside)
        return with_slope(
            value, finished(or_nan(result, self.valid) if family.is_discrete else result)
        )

    def cdf(self, x):
        return self.tail("cdf", x, 0.0, 1.0)

    def sf(self, x):
        return self.tail("sf", x, 1.0, 0.0)

    def logcdf(self, x):
        return self.tail("logcdf", x, -np.inf, 0.0)

    def logsf(self, x):
        return self.tail("logsf", x, 0.0, -np.inf)

    def quantile(self, name, q, first, last):
        """`first` and `last` are the probabilities of the two ends of the support."""
        value, q = self.own(name, q), as_numbers(q)
        q = or_nan(q, (q >= 0) & (q <= 1))
        low, high = self.family.support(*self.shapes)
        formula = getattr(self.family, name)
        if low is None or is_active(q):
            z = formula(q, *self.shapes)
        else:
            # An end stays where it is whatever the shapes, but the formula would give 0 * inf.
            is_end = (q == first) | (q == last)
            end = np.where(q == first, low, np.inf if high is None else high)
            z = np.where(is_end, end, formula(np.where(is_end, 0.5, q), *self.shapes))
        return with_slope(value, finished(self.loc + self.unit * z))

    def ppf(self, q):
        return self.quantile("ppf", q, 0, 1)

    def isf(self, q):
        return self.quantile("isf", q, 1, 0)

    def median(self):
        return self.ppf(0.5)

    def mean(self):
        value = self.own("mean")
        return with_slope(
            value, finished(self.loc + self.unit * self.family.moments(*self.shapes)[0])
        )

    def var(self):
        value, variance = (
            self.own("var"),
            self.unit * self.unit * self.family.moments(*self.shapes)[1],
        )
        return with_slope(value, finished(or_nan(variance, np.equal(self.loc, self.loc))))

    def std(self):
        return np.sqrt(self.var())

    def rvs(self, size=None, random_state=None):
        if self.family.is_discrete or is_active(self.given_shapes):
            no_rule_for(stats.rv_continuous.rvs, "a shape parameter that needs a derivative")
        # Draws for location 0 and scale 1, from the same place in the stream.
        origin, unit = np.zeros(np.shape(self.loc)), np.sign(stop_gradient(self.scale))
        draws = self.family.generator.rvs(
            *self.given_shapes, origin, unit, size, random_state=random_state
        )
        moved = self.loc + self.scale * draws
        # For parameters of one entry, SciPy gives a number.
        return self.family.wrapped(np.sum(moved) if np.ndim(moved) > np.ndim(draws) else moved)


def family_of(cls):
    if cls not in FAMILIES:
        no_rule_for(cls, "any of its methods")
    return FAMILIES[cls]


def of_argument(name):
    ours = getattr(Distribution, name)

    # No discrete family has quantiles.
    owners = (stats.rv_continuous,) if name in ("ppf", "isf") else GENERATORS

    for theirs in (getattr(cls, name) for cls in owners if hasattr(cls, name)):
        add_method(theirs, ours)


def add_method(theirs, ours):
    # A copy has no rule, so for a family without formulas the tape follows SciPy's source.
    source = with_code(theirs, theirs.__code__)

    @composite(theirs)
    def method(self, x, *args, **kwds):
        if type(self) not in FAMILIES:
            return source(self, x, *args, **kwds)
        return ours(Distribution(FAMILIES[type(self)], args, kwds), x)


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


def family_and_kinds(frozen):
    parameters = distributions.parameters_of(frozen)
    kinds = tuple((type(each), np.result_type(each), np.ndim(each)) for each in parameters)
    return type(frozen.dist).__name__, kinds


def traits(frozen):
    if type(frozen.dist) not in FAMILIES:
        return None
    return FAMILIES[type(frozen.dist)].generator, family_and_kinds(frozen)[1]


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


_BASE = stats.distributions.rv_frozen
_CLASSES = _BASE.__subclasses__()
model(Model(_BASE, traits, example, stand_in, exported_traits=family_and_kinds), *_CLASSES)


@composite(distributions.generator_class)
def generator_class(frozen):
    return type(frozen.family.generator)


@composite(distributions.parameters_of)
def parameters_of(frozen):
    return frozen.parameters
