"""`scipy.stats`. `tests/rules/test_scipy_stats.py` checks each family's values."""

from itertools import product

import numpy as np
from scipy import stats

from srcdiff.composites.scipy_stats.methods import FAMILIES
from srcdiff.runtime.numerics import distributions
from support.samples import sample, uniform

PRIOR = stats.gamma(np.array([2.0, 3.0, 4.0]), scale=1.5)
BLOB = stats.multivariate_normal([0.5, -0.5], [[2.0, 0.3], [0.3, 1.0]])
#: Shapes where (2.5, 1.5) will not do. The last one is differentiated.
SHAPES = {"truncnorm": (-0.5, 1.5), "bernoulli": (0.3,), "geom": (0.3,), "binom": (5, 0.3)}
SHAPES |= {"genextreme": (0.3,), "genpareto": (-0.3,)}
SHAPES |= {"nbinom": (2.5, 0.3), "betabinom": (5, 2.5, 1.5)}


def shapes_of(family):
    return SHAPES.get(family.generator.name, (2.5, 1.5)[: len(family.shapes)])


def enrol(family):
    generator, shapes = family.generator, shapes_of(family)
    if family.is_discrete:
        sample(
            generator,
            lambda r: shapes[-1:],
            call=lambda last: generator(*shapes[:-1], last).logpmf(np.array([1, 1])),
        )
    else:
        centre = generator.median(*shapes)
        sample(
            generator,
            lambda r: (centre + r.uniform(0.1, 0.2, 2), (*shapes, 0.05, 1.1)),
            wrt=(0, 1),
            call=lambda x, parameters: generator(*parameters).logpdf(x),
            single=False,
        )


for _family in FAMILIES.values():
    enrol(_family)


def method(name, generator, inputs, wrt):
    function = getattr(type(generator), name)
    sample(function, inputs, wrt=wrt, call=getattr(generator, name), single=False)


for name in ("logpdf", "pdf", "cdf", "sf", "logcdf", "logsf", "ppf", "isf"):
    method(name, stats.weibull_min, lambda r: (r.uniform(0.2, 0.8, 3), 1.5, 0.1, 1.2), (0, 1, 2, 3))
for name in ("logpmf", "pmf", "cdf", "sf", "logcdf", "logsf"):
    method(name, stats.poisson, lambda r: (np.array([0, 2, 5]), r.uniform(1, 3, 3)), (1,))
for name in ("mean", "var", "std", "median"):
    method(name, stats.lognorm, lambda r: (r.uniform(0.5, 1, 2), 0.3, 1.5), (0, 1, 2))
sample(
    stats.rv_continuous.rvs,
    lambda r: (r.normal(size=3), 1.5),
    wrt=(0, 1),
    call=lambda loc, scale: stats.t.rvs(4, loc, scale, random_state=np.random.default_rng(0)),
    single=False,
)
for function in (distributions.generator_class, distributions.parameters_of):
    sample(function, uniform(1, 2, 3), call=lambda x: PRIOR.logpdf(x) + PRIOR.cdf(x), single=False)


def gaussian(*shape):
    return lambda r: (r.normal(size=shape), r.normal(size=2), r.uniform(0, 0.5, (2, 2)) + np.eye(2))


for name, shape in (("logpdf", (2,)), ("logpdf", (2, 3, 2)), ("pdf", (3, 2)), ("pdf", (1, 2))):
    method(name, stats.multivariate_normal, gaussian(*shape), (0, 1, 2))
method("logpdf", stats.multivariate_normal, lambda r: (r.normal(size=3), 0.5, 2.0), (0, 1, 2))
method("entropy", stats.multivariate_normal, lambda r: (np.zeros(3), r.uniform(1, 2, 3)), (1,))
sample(
    stats.multivariate_normal,
    gaussian(3, 2),
    wrt=(0, 1, 2),
    call=lambda x, mean, cov: stats.multivariate_normal(mean, cov).logpdf(x) + BLOB.logpdf(x),
    single=False,
)
for name, shape in (("logpdf", 2), ("pdf", (2, 4))):
    method(
        name,
        stats.dirichlet,
        lambda r, n=shape: (r.uniform(0.1, 0.4, n), r.uniform(1, 3, 3)),
        (0, 1),
    )

sample(stats.entropy, uniform(0.5, 2, (3, 2)), keywords={"base": 2})
sample(stats.entropy, lambda r: (r.uniform(1, 2, 3), r.uniform(1, 2, 3)), wrt=(0, 1))
for call in (
    lambda p, q: q * stats.entropy(np.append(p, 0)),
    lambda p, q: stats.entropy(np.append(p, 0), q),
):
    sample(distributions.steep, uniform(0.5, 2, 3, 4), wrt=(0, 1), call=call, single=False)
sample(stats.zscore, uniform(0.5, 2, (4, 2)), keywords={"ddof": 1})
sample(stats.gmean, uniform(0.5, 2, (4, 2)))


for generator, shapes in {
    stats.gamma: (2.5,),
    stats.skewnorm: (1.5,),
    stats.vonmises: (2.0,),
}.items():
    method("cdf", generator, lambda r, shapes=shapes: (np.array([0.3, 1.9]), *shapes), (0, 1))
method("cdf", stats.betabinom, lambda r: (np.array([0, 3]), 5, 2.5, 1.5), (2, 3))
for generator, name in product((stats.genextreme, stats.genpareto), ("logpdf", "sf", "ppf")):
    method(name, generator, lambda r: (0.4, np.array([-0.3, 0.0, 0.2])), (0, 1))
method("logpdf", stats.multivariate_normal, lambda r: (*gaussian(2)(r), True), (0, 1, 2))
sample(
    stats.multivariate_normal,
    lambda r: (0.7, r.normal(size=2)),
    wrt=(0, 1),
    call=lambda t, v: stats.multivariate_normal(None, np.outer(v, v), True).logpdf(t * v),
    single=False,
)

SCALE = np.array([[2.0, 0.3], [0.3, 1.0]])
for generator, density, parameters in (
    (stats.multinomial, "pmf", lambda a, t: ([3, 4], 7, np.array([t / 9, 1 - t / 9]))),
    (stats.wishart, "pdf", lambda a, t: (a @ a.T, t, SCALE + a.T @ a)),
    (stats.invwishart, "pdf", lambda a, t: (a @ a.T, t, SCALE + a.T @ a)),
    (stats.multivariate_t, "pdf", lambda a, t: (a, a[0] ** 2, SCALE + a.T @ a, t)),
):

    def frozen(x, *rest, generator=generator, name=f"log{density}"):
        return getattr(generator(*rest), name)(x)

    names = density, f"log{density}"
    calls = {getattr(type(generator), name): getattr(generator, name) for name in names}
    for function, call in (calls | {generator: frozen}).items():
        sample(
            function,
            lambda r: (r.normal(size=(2, 2)) + np.eye(2), 4.5),
            wrt=(0, 1),
            call=lambda a, t, call=call, parameters=parameters: call(*parameters(a, t)),
            single=False,
        )

STANDARD, PRIORS = stats.Normal(), (stats.wishart(4, SCALE), stats.multivariate_t(None, SCALE, 3))
ESTIMATE = stats.gaussian_kde(np.array([0.1, 0.5, 0.6, 1.3]))
for function, call in (
    (stats.Normal, lambda x: stats.Normal(mu=x[0], sigma=x[1]).ccdf(x) + STANDARD.logpdf(x)),
    (stats.wishart, lambda x: PRIORS[0].logpdf(np.diag(x[:2])) + PRIORS[1].pdf(x[:2])),
    (stats.gaussian_kde, lambda x: stats.gaussian_kde(x)(x**2) + ESTIMATE.logpdf(x)),
    (stats.gaussian_kde, lambda x: stats.gaussian_kde([x, x**3], "silverman", x).logpdf(x[:2])),
):
    sample(function, uniform(0.5, 1.5, 5), call=call, single=False)
