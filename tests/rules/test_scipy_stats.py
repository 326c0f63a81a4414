"""Each family's formulas against SciPy's values, inside and outside the support."""

import numpy as np
import pytest
from samples.scipy_stats import shapes_of
from scipy import stats

import srcdiff
from srcdiff.composites.scipy_stats.methods import FAMILIES, Distribution
from srcdiff.runtime import own_values

POINTS = np.array([-3.0, -0.7, 0.0, 0.3, 0.9, 1.0, 1.4, 2.0, 4.0, 5.0, 9.0])
FUNCTIONS = {
    **dict.fromkeys(["logpdf", "pdf"], (POINTS,)),
    **dict.fromkeys(["cdf", "sf", "logcdf", "logsf"], (np.r_[-np.inf, POINTS, np.inf],)),
    **dict.fromkeys(["ppf", "isf"], (np.array([-0.5, 1e-15, 0.01, 0.4, 0.5, 0.9, 1.5]),)),
    **dict.fromkeys(["mean", "var", "median"], ()),
}


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("family", FAMILIES.values(), ids=lambda family: family.generator.name)
@pytest.mark.parametrize("sign", [1, -1], ids=["valid", "negated"])
def test_formulas_agree_with_scipy(family, sign, monkeypatch):
    monkeypatch.setattr(own_values, "tied", lambda value, formula: formula)
    shapes = shapes_of(family)
    parameters = (
        (*shapes[:-1], sign * shapes[-1], 1) if family.is_discrete else (*shapes, 0, sign * 2)
    )
    ours, theirs = Distribution(family, parameters, {}), family.generator(*parameters)
    compared = []
    for name, args in FUNCTIONS.items():
        try:
            got = getattr(ours, name)(*args)
        except srcdiff.UnsupportedError:
            continue
        want = getattr(theirs, name.replace("pdf", "pmf") if family.is_discrete else name)(*args)
        if name == "logcdf" and sign < 0:
            # SciPy's discrete families forget that the parameter is not allowed beyond the support.
            want = np.log(theirs.cdf(*args))
        np.testing.assert_allclose(got, want, rtol=1e-9, atol=1e-12, err_msg=name)
        compared.append(name)
    assert {"logpdf", "pdf"} <= set(compared)


def test_points_outside_the_support_contribute_nothing():
    def mass(scale):
        return np.sum(stats.lognorm.pdf(np.array([-1.0, 0.0, 1.0]), 1.0, scale=scale))

    # The density at 1 is norm.pdf(log(scale)).
    assert srcdiff.grad(mass)(np.e) == pytest.approx(-stats.norm.pdf(1) / np.e)


def test_an_end_where_the_density_vanishes_contributes_nothing():
    def response(a, times):
        return np.sum(stats.gamma.pdf(times, a, scale=a) + stats.beta.pdf(times, a, a))

    gradient = srcdiff.grad(response)
    with_end, without = gradient(3.0, np.array([0.0, 0.5])), gradient(3.0, np.array([0.5]))
    assert with_end == pytest.approx(without)


def test_infinite_bin_edges_contribute_nothing():
    def total(scale):
        return np.sum(stats.norm.cdf(np.array([-np.inf, 2.0, np.inf]), scale=scale))

    assert srcdiff.grad(total)(2.0) == pytest.approx(-stats.norm.pdf(1) / 2)


def test_a_parameter_that_is_not_allowed_has_derivative_nan():
    assert np.isnan(srcdiff.grad(lambda scale: stats.norm.logpdf(0.5, 0, scale))(-1.0))


def test_frozen_distributions_of_several_families_in_one_loop():
    priors = [stats.norm(0, 2), stats.gamma(3.0), stats.expon(scale=0.5)] * 7

    def log_prior(x):
        return sum(prior.logpdf(each) for prior, each in zip(priors, x, strict=True))

    found = srcdiff.grad(log_prior, engine="source")(np.ones(21))
    np.testing.assert_allclose(found, [-0.25, 1.0, -2.0] * 7)


def test_draws_of_an_angle_are_wrapped():
    def spread(centre):
        return np.sum(stats.vonmises(1.0, centre).rvs(20, random_state=0) ** 2)

    draws = stats.vonmises(1.0, 2.7).rvs(20, random_state=0)
    assert srcdiff.value_and_grad(spread)(2.7) == pytest.approx((spread(2.7), 2 * draws.sum()))


def test_compiling_takes_no_draws():
    def noisy(x):
        return x * stats.norm.rvs() + stats.expon.rvs(scale=x)

    np.random.seed(0)
    want = noisy(1.0)
    np.random.seed(0)
    assert srcdiff.grad(noisy)(1.0) == pytest.approx(want)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda a: stats.gamma.rvs(a), "shape parameter"),
        (lambda a: stats.levy.logpdf(a), "logpdf"),
        (lambda a: stats.norm(a).moment(3), "this method"),
    ],
)
def test_what_has_no_formula_is_refused(function, message):
    with pytest.raises(srcdiff.ReverseNotImplementedError, match=message):
        srcdiff.grad(function, engine="source")(2.0)


@pytest.mark.slow
@pytest.mark.parametrize("freedom", [3.0, 4000.0])
def test_degrees_of_freedom_in_a_compiled_loop(freedom):
    def f(freedom):
        total = 0.0
        for i in range(3):
            total += stats.t.logpdf(0.5 * i, freedom)
        return total

    assert srcdiff.grad(f, jit=True)(freedom) == pytest.approx(srcdiff.grad(f)(freedom), rel=1e-9)
