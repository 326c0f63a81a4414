"""Each family at extreme points and parameters, and its slopes at the ends of their ranges."""

import itertools
from contextlib import suppress

import numpy as np
import pytest
from samples.scipy_stats import shapes_of
from scipy import special, stats

import srcdiff
from srcdiff.composites.scipy_stats.methods import FAMILIES, Distribution

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
EXTREMES = [0.0, 1e-200, 1e-9, 0.3, 1.0, 2.0, 40.0, 800.0, 1e14, 1e200, np.inf]
POINTS = np.array([np.nan, *EXTREMES, *(-x for x in EXTREMES)])


def settings(family):
    """The parameters, with each in turn at each extreme."""
    usual = (*shapes_of(family), 0.0) if family.is_discrete else (*shapes_of(family), 0.0, 1.0)
    for position, value in itertools.product(range(len(usual)), [np.nan, -1.0, *EXTREMES]):
        yield (*usual[:position], value, *usual[position + 1 :])


@pytest.mark.parametrize("family", FAMILIES.values(), ids=lambda family: family.generator.name)
def test_formulas_that_give_the_value_are_scipys_at_every_extreme(family):
    names = [name for name in family.exact if hasattr(family.generator, name)]
    for name, parameters in itertools.product(names, settings(family)):
        args = () if name in ("mean", "var") else (POINTS,)
        want = getattr(family.generator, name)(*args, *parameters)
        got = getattr(Distribution(family, parameters, {}), name)(*args)
        slack = 1e-13 if name in ("logpdf", "logpmf") else 1e-300
        np.testing.assert_allclose(got, want, 1e-9, slack, err_msg=f"{name}{parameters}")


def assert_slopes_from(side, function, at, engine):
    """Both modes and the second derivative, against differences of SciPy's values on one side."""
    step = side * 1e-3
    values = np.array([function(at + i * step) for i in range(5)])
    slope = np.dot([-25, 48, -36, 16, -3], values) / (12 * step)
    bend = np.dot([35, -104, 114, -56, 11], values) / (12 * step**2)
    found = [
        srcdiff.grad(function, engine=engine)(at),
        srcdiff.tangent(function, engine=engine)(at, 1.0),
        srcdiff.hessian(function, engine=engine)(at),
    ]
    np.testing.assert_allclose(found, [slope, slope, bend], 1e-4, 1e-5)


ENGINES = pytest.mark.parametrize(
    "engine", ["tape", pytest.param("source", marks=pytest.mark.slow)]
)
#: A generator, its first shapes, an end of the range of the last one, and the side it is on.
ENDS = [
    (stats.poisson, (), 0.0, 1),
    *[(stats.bernoulli, (), 0.0, 1), (stats.bernoulli, (), 1.0, -1)],
    *[(stats.binom, (3,), 0.0, 1), (stats.binom, (3,), 1.0, -1)],
    *[(stats.nbinom, (2.5,), 1.0, -1), (stats.geom, (), 1.0, -1), (stats.vonmises, (), 0.0, 1)],
]


@ENGINES
@pytest.mark.parametrize(("generator", "shapes", "end", "side"), ENDS)
def test_slopes_at_the_end_of_a_parameters_range(generator, shapes, end, side, engine):
    points, weights = np.arange(5), np.array([1.0, -2.0, 3.0, 0.5, 4.0])
    for name in ("pmf", "cdf", "sf") if hasattr(generator, "pmf") else ("pdf", "logpdf"):

        def total(last, method=getattr(generator, name)):  # noqa: B008
            return np.sum(weights * method(points, *shapes, last))

        assert_slopes_from(side, total, end, engine)


@pytest.mark.parametrize("family", FAMILIES.values(), ids=lambda family: family.generator.name)
@pytest.mark.slow
def test_slopes_beside_infinite_edges_and_extreme_quantiles(family):
    *shapes, last = shapes_of(family) if family.is_discrete else (*shapes_of(family), 1.1)
    edges = np.array([-np.inf, 1.0 if family.is_discrete else 1.4, np.inf])
    calls = dict.fromkeys(["pmf" if family.is_discrete else "pdf", "cdf", "sf"], edges)
    calls |= (
        {} if family.is_discrete else {"ppf": np.array([0.0, 0.5]), "isf": np.array([1.0, 0.5])}
    )
    for name, points in calls.items():

        def total(p, method=getattr(family.generator, name), points=points):  # noqa: B008
            moving = (p,) if family.is_discrete else (p - 1, p)
            return np.sum(method(points, *shapes, *moving))

        if np.isfinite(total(last)):
            with suppress(srcdiff.ReverseNotImplementedError):
                assert_slopes_from(1, total, last, "source")


@ENGINES
def test_students_distribution_with_infinitely_many_degrees_of_freedom(engine):
    def total(x):
        return stats.t.logpdf(x, np.inf) + stats.t.cdf(x, np.inf) + stats.t.ppf(x, np.inf)

    assert_slopes_from(1, total, 0.3, engine)


def test_a_negative_binomial_that_is_nearly_poisson():
    def mass(p):
        return stats.nbinom.pmf(3, 1e14, p)

    p = 1 - 2e-14
    assert srcdiff.grad(mass)(p) == pytest.approx(mass(p) * (1e14 / p - 3 / (1 - p)), rel=1e-6)


@ENGINES
def test_a_zero_probability_leaves_the_other_slopes_of_an_entropy(engine):
    assert_slopes_from(1, lambda p: stats.entropy(np.array([p, 0.8, 0.0])), 0.4, engine)
    assert srcdiff.grad(stats.entropy, engine=engine)(np.array([0.2, 0.8, 0.0]))[2] == np.inf


@ENGINES
def test_a_weight_of_zero_drops_a_term_that_would_overflow(engine):
    def total(a):
        return special.logsumexp(a * np.array([1000.0, 2.0, 3.0]), b=np.array([0.0, 0.4, 0.6]))

    assert_slopes_from(1, total, 1.0, engine)
