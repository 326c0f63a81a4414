"""More densities: the multinomial, the Wisharts, the multivariate t and a kernel estimate."""

import math

import numpy as np
from scipy import linalg, special, stats

from srcdiff.composites.elementwise import as_numbers
from srcdiff.composites.scipy_stats import methods, real_line
from srcdiff.composites.scipy_stats.family import scipys_value
from srcdiff.composites.scipy_stats.multivariate import Normal, as_it_is_now, squeezed
from srcdiff.ops.models import Model, StandIn, model
from srcdiff.rules.registry import composite, no_rule_for
from srcdiff.runtime.arrays import stop_gradient
from srcdiff.runtime.numerics.distributions import with_dataset
from srcdiff.runtime.own_values import own_value, with_slope


def log_multinomial(x, n, p):
    """The last chance is what the others leave."""
    x, p = np.asarray(x), np.asarray(p)
    p = np.concatenate([p[..., :-1], 1 - np.sum(p[..., :-1], axis=-1, keepdims=True)], axis=-1)
    terms = special.gammaln(np.add(n, 1)) + np.sum(special.xlogy(x, p) - special.gammaln(x + 1), -1)
    return np.where(np.sum(x, axis=-1) == n, terms, 0.0)[()]


def wishart_parts(x, df, scale):
    """The degrees of freedom, a stack of points, the scale, and the constant of the density."""
    scale, x = np.asarray(scale, float), np.asarray(x, float)
    scale = scale if scale.ndim == 2 else np.diag(np.ravel(scale))
    size = len(scale)
    df = size if df is None else df
    if x.ndim < 2:
        points = np.reshape(x, (-1, 1 if size == 1 else x.size, 1)) * np.eye(size)
    else:
        points = x[None] if x.ndim == 2 else np.moveaxis(x, -1, 0)
    return df, points, scale, df * size / 2 * math.log(2) + special.multigammaln(df / 2, size)


def log_determinant(root):
    return 2 * np.sum(np.log(np.diagonal(root, axis1=-2, axis2=-1)), axis=-1)


def log_wishart(x, df, scale):
    df, points, scale, volume = wishart_parts(x, df, scale)
    root, own = np.linalg.cholesky(scale), log_determinant(np.linalg.cholesky(points))
    spread = np.sum(np.linalg.inv(root @ root.T) * points, axis=(1, 2))
    return squeezed(((df - len(root) - 1) * own - spread - df * log_determinant(root)) / 2 - volume)


def log_inverse_wishart(x, df, scale):
    df, points, scale, volume = wishart_parts(x, df, scale)
    root, roots = np.linalg.cholesky(scale), np.linalg.cholesky(points)
    spread = np.sum(np.linalg.solve(roots, root) ** 2, axis=(1, 2))
    own = (df + len(root) + 1) * log_determinant(roots)
    return squeezed((df * log_determinant(root) - own - spread) / 2 - volume)


def log_student(x, loc, shape, df):
    normal, x, df = Normal(loc, shape), np.asarray(x, float), 1 if df is None else df
    if normal.singular:
        no_rule_for(type(stats.multivariate_t), "a singular `shape`")
    if df == np.inf:
        return normal.logpdf(x)
    size, is_row = normal.dim, x.ndim == 0 or (x.ndim == 1 and normal.dim == 1)
    points = np.reshape(x, (-1, 1 if is_row else x.shape[-1]))
    volume, white = normal.whitened(points - normal.mean)
    volume += size / 2 * np.log(df * np.pi) + special.gammaln(df / 2)
    tails = (df + size) / 2 * np.log1p(np.sum(white * white, axis=0) / df)
    values = special.gammaln((df + size) / 2) - volume - tails
    return squeezed(np.reshape(values, x.shape[:-1]) if x.ndim > 2 else values)


class Frozen(StandIn):
    """`name` is that of SciPy's generator, and `method` that of its density."""

    description = "a frozen distribution"

    def __init__(self, name, method, formula, parameters):
        self.name, self.method, self.formula, self.parameters = name, method, formula, parameters

    def original(self):
        return getattr(stats, self.name)(*stop_gradient(self.parameters))

    def __getattr__(self, name):
        if name.startswith("_"):
            raise AttributeError(name)
        no_rule_for(stats.rv_continuous, "this method")

    def own(self, method, x, is_frozen):
        """SciPy's value. Freezing checks the parameters more strictly."""
        if not is_frozen:
            return scipys_value(self.name, method, x, *self.parameters)
        frozen = own_value(own_value(getattr, stats, self.name), *self.parameters)
        return own_value(own_value(getattr, frozen, method), x)

    def logpdf(self, x, is_frozen=True):
        value = self.own("log" + self.method, x, is_frozen)
        return with_slope(value, self.formula(x, *self.parameters))

    def pdf(self, x, is_frozen=True):
        return with_slope(self.own(self.method, x, is_frozen), np.exp(self.logpdf(x, is_frozen)))

    logpmf, pmf = logpdf, pdf


def multinomial(n, p):
    return Frozen("multinomial", "pmf", log_multinomial, (as_it_is_now(n), as_it_is_now(p)))


def wishart(df=None, scale=None):
    return Frozen(
        "wishart", "pdf", log_wishart, (df, as_it_is_now(1.0 if scale is None else scale))
    )


def invwishart(df=None, scale=None):
    return Frozen(
        "invwishart",
        "pdf",
        log_inverse_wishart,
        (df, as_it_is_now(1.0 if scale is None else scale)),
    )


def multivariate_t(loc=None, shape=1, df=1):
    loc = np.asarray(loc) if isinstance(loc, list) else loc
    return Frozen("multivariate_t", "pdf", log_student, (loc, as_it_is_now(shape), df))


def add_methods(freeze, density):
    generator = getattr(stats, freeze.__name__)
    composite(generator)(freeze)

    @composite(getattr(type(generator), f"log{density}"))
    def logarithm(self, x, *args, **kwargs):
        return freeze(*args, **kwargs).logpdf(x, is_frozen=False)

    @composite(getattr(type(generator), density))
    def itself(self, x, *args, **kwargs):
        return freeze(*args, **kwargs).pdf(x, is_frozen=False)


add_methods(multinomial, "pmf")
for _freeze in (wishart, invwishart, multivariate_t):
    add_methods(_freeze, "pdf")


def no_traits(frozen):
    return ()


def add_model(generator, stand_in):
    def example(cls, traits, length):
        return generator(df=length + 3, **{size: np.eye(length)})

    size = "shape" if generator is stats.multivariate_t else "scale"
    cls = type(example(None, (), 1))
    model(Model(cls, no_traits, example, stand_in, takes_writes=False), cls)


add_model(stats.wishart, lambda frozen: wishart(frozen.df, frozen.scale))
add_model(stats.invwishart, lambda frozen: invwishart(frozen.df, frozen.scale))
add_model(stats.multivariate_t, lambda frozen: multivariate_t(frozen.loc, frozen.shape, frozen.df))


class NewNormal(methods.Distribution):
    """`stats.Normal`, which has other names for the same methods."""

    base = methods.Distribution
    ccdf, logccdf, icdf, iccdf = base.sf, base.logsf, base.ppf, base.isf
    variance, standard_deviation, mode = base.var, base.std, base.mean

    def original(self):
        return stats.Normal(mu=stop_gradient(self.loc), sigma=stop_gradient(self.scale))

    def current(self):
        return new_normal(mu=self.given[0], sigma=self.given[1])


@composite(stats.Normal)
def new_normal(*, mu=0.0, sigma=1.0):
    given = as_numbers(mu), as_numbers(sigma)
    mu, sigma = (np.where(np.isinf(each), np.nan, each)[()] for each in given)
    made = NewNormal(real_line.Normal, (mu, sigma), {})
    made.mu, made.sigma, made.given = mu, sigma, given
    return made


def normal_traits(normal):
    return np.ndim(normal.mu), np.ndim(normal.sigma), np.result_type(normal.mu, normal.sigma)


def normal_example(cls, traits, length):
    mu, sigma = (np.ones((length,) * rank, traits[2]) for rank in traits[:2])
    return cls(mu=mu, sigma=sigma) if cls is stats.Normal else cls()


def normal_stand_in(normal):
    return new_normal(mu=normal.mu, sigma=normal.sigma)


_NORMALS = stats.Normal, type(stats.Normal())
model(
    Model(stats.Normal, normal_traits, normal_example, normal_stand_in, takes_writes=False),
    *_NORMALS,
)


class Kernels(StandIn):
    description = "a kernel density estimate"

    def __init__(self, own, dataset, weights, covariance):
        self.own, self.dataset, self.weights, self.covariance = own, dataset, weights, covariance
        self.d, self.n = dataset.shape

    def original(self):
        no_rule_for(stats.gaussian_kde, "this use of an estimate")

    def __getattr__(self, name):
        if name.startswith("_"):
            raise AttributeError(name)
        no_rule_for(stats.gaussian_kde, "this method")

    def present(self):
        """SciPy's estimate reads the data's own array at each call, and so sees later writes."""
        return None if self.own is None else own_value(with_dataset, self.own, self.dataset)

    def logpdf(self, x):
        points, size = np.atleast_2d(x), len(self.dataset)
        points = points if len(points) == size else np.reshape(points, (size, 1))
        root = np.linalg.cholesky(self.covariance)
        white = linalg.solve_triangular(root, points, lower=True)
        centres = linalg.solve_triangular(root, self.dataset, lower=True)
        squares = np.sum((white[:, :, None] - centres[:, None, :]) ** 2, axis=0)
        volume = (log_determinant(root) + size * math.log(2 * math.pi)) / 2
        formula = special.logsumexp(-squares / 2, axis=1, b=self.weights) - volume
        return with_slope(own_value(own_value(getattr, self.present(), "logpdf"), x), formula)

    def pdf(self, x):
        return with_slope(own_value(self.present(), x), np.exp(self.logpdf(x)))

    __call__ = evaluate = pdf


@composite(stats.gaussian_kde)
def gaussian_kde(dataset, bw_method=None, weights=None):
    own, dataset = (
        own_value(stats.gaussian_kde, dataset, bw_method, weights),
        np.atleast_2d(dataset),
    )
    size, count = dataset.shape
    weights = np.ones(count) if weights is None else np.asarray(weights, float)
    weights = weights / np.sum(weights)
    purity = np.sum(weights**2)
    if callable(bw_method):
        no_rule_for(stats.gaussian_kde, "a function as `bw_method`")
    factor = bw_method
    if bw_method is None or isinstance(bw_method, str):
        factor = (purity * 4 / (size + 2) if bw_method == "silverman" else purity) ** (
            1 / (size + 4)
        )
    centred = dataset - (dataset @ weights)[:, None]
    return Kernels(
        own, dataset, weights, (centred * weights) @ centred.T / (1 - purity) * factor**2
    )


def kernels_example(cls, traits, length):
    return cls(np.eye(length, length + 2))


def kernels_stand_in(own):
    return Kernels(own, own.dataset, own.weights, own.covariance)


_KDE = stats.gaussian_kde
model(Model(_KDE, no_traits, kernels_example, kernels_stand_in, takes_writes=False), _KDE)
