"""Random draws, as a standard draw that is then moved and scaled.

Each definition takes the same numbers from the generator as NumPy's own, so a draw happens once and
has the value that it would have had. The functions of `np.random` are the methods of a hidden
`RandomState`, so the module itself stands in for `self`.
"""

import numpy as np
from numpy.random import Generator, RandomState

from srcdiff.composites.elementwise import as_numbers
from srcdiff.rules.registry import composite, constant, no_rule_for
from srcdiff.runtime.arrays import stop_gradient

#: These give whole numbers, or have no parameter that could vary continuously.
CONSTANT = (
    *("binomial", "geometric", "hypergeometric", "logseries", "multinomial", "negative_binomial"),
    *("poisson", "zipf", "multivariate_hypergeometric", "integers", "randint", "random_integers"),
    *("rand", "randn", "random", "random_sample", "ranf", "sample", "bytes"),
    *("standard_cauchy", "standard_exponential", "standard_normal"),
)
for owner in (Generator, RandomState, np.random):
    constant(*(getattr(owner, name) for name in CONSTANT if hasattr(owner, name)))


def draw(*classes):
    """Register a definition for the method of its name, and for the function of `np.random`."""

    def register(method):
        def function(*args, **kwargs):
            return method(np.random, *args, **kwargs)

        name = method.__name__.removeprefix("legacy_")
        composite(*(getattr(cls, name) for cls in classes))(method)
        if RandomState in classes:
            composite(getattr(np.random, name))(function)
        return method

    return register


def size_for(size, *parameters):
    if size is not None:
        return size
    total = parameters[0]
    for parameter in parameters[1:]:
        total = total + parameter
    return np.shape(total)


def standard(method, size, *parameters):
    """Draws that the parameters can move and scale without changing their shape."""
    noise = method(size=size_for(size, *parameters))
    for parameter in () if size is None else parameters:
        if np.ndim(parameter) > 0:
            require_fit(np.shape(parameter), np.shape(noise))
    return noise


def require_fit(shape, size):
    fits = len(shape) <= len(size)
    for length, wanted in zip(shape[::-1], size[::-1], strict=False):
        fits = fits and (length == 1 or length == wanted)
    if not fits:
        raise ValueError("Output size is not compatible with broadcast dimensions of inputs.")


def spread(scale):
    scale = as_numbers(scale)
    if np.any(scale < 0):
        raise ValueError("scale < 0")
    return scale


def exponent(a):
    """The reciprocal of a shape parameter, in the double precision of every draw."""
    a = as_numbers(a)
    if np.any(a <= 0):
        raise ValueError("a <= 0")
    return np.float64(1.0) / a


@draw(Generator, RandomState)
def normal(self, loc=0.0, scale=1.0, size=None):
    loc, scale = as_numbers(loc), spread(scale)
    return loc + scale * standard(self.standard_normal, size, loc, scale)


@draw(Generator, RandomState)
def lognormal(self, mean=0.0, sigma=1.0, size=None):
    return np.exp(normal(self, mean, sigma, size))


@draw(Generator, RandomState)
def laplace(self, loc=0.0, scale=1.0, size=None):
    loc, scale = as_numbers(loc), spread(scale)
    return loc + scale * standard(self.laplace, size, loc, scale)


@draw(Generator, RandomState)
def logistic(self, loc=0.0, scale=1.0, size=None):
    loc, scale = as_numbers(loc), spread(scale)
    return loc + scale * standard(self.logistic, size, loc, scale)


@draw(Generator, RandomState)
def gumbel(self, loc=0.0, scale=1.0, size=None):
    loc, scale = as_numbers(loc), spread(scale)
    return loc + scale * standard(self.gumbel, size, loc, scale)


@draw(Generator, RandomState)
def uniform(self, low=0.0, high=1.0, size=None):
    low, high = as_numbers(low), as_numbers(high)
    width, u = high - low, standard(self.random, size, low, high)
    if not np.all(np.isfinite(width)):
        raise OverflowError("Range exceeds valid bounds")
    if isinstance(self, Generator) and np.any(width < 0):
        raise ValueError("high - low < 0")
    return low + width * u


@draw(Generator, RandomState)
def triangular(self, left, mode, right, size=None):
    left, mode, right = as_numbers(left), as_numbers(mode), as_numbers(right)
    if np.any((left > mode) | (mode > right) | (left == right)):
        raise ValueError("left <= mode <= right and left < right must hold")
    u, base = standard(self.random, size, left, mode, right), right - left
    rising = left + np.sqrt(u * (mode - left) * base)
    falling = right - np.sqrt((1 - u) * (right - mode) * base)
    return np.where(u <= (mode - left) / base, rising, falling)[()]


@draw(Generator, RandomState)
def exponential(self, scale=1.0, size=None):
    return spread(scale) * standard(self.standard_exponential, size, scale)


@draw(Generator, RandomState)
def rayleigh(self, scale=1.0, size=None):
    return spread(scale) * standard(self.rayleigh, size, scale)


@draw(Generator, RandomState)
def gamma(self, shape, scale=1.0, size=None):
    shape, scale = as_numbers(shape), spread(scale)
    return scale * standard(lambda size: self.standard_gamma(shape, size), size, shape, scale)


@draw(Generator, RandomState)
def weibull(self, a, size=None):
    if np.any(as_numbers(a) == 0):
        no_rule_for(Generator.weibull, "a shape of 0, which takes no draw")
    return standard(self.standard_exponential, size, a) ** exponent(a)


@draw(Generator, RandomState)
def pareto(self, a, size=None):
    scaled = standard(self.standard_exponential, size, a) * exponent(a)
    return np.expm1(scaled) if isinstance(self, Generator) else np.exp(scaled) - 1


@draw(Generator, RandomState)
def power(self, a, size=None):
    return (-np.expm1(-standard(self.standard_exponential, size, a))) ** exponent(a)


def white_noise(self, mean, cov, size, **checks):
    # A draw of nothing makes NumPy's own checks of the covariance.
    self.multivariate_normal(stop_gradient(mean), stop_gradient(cov), 0, **checks)
    count = () if size is None else size if isinstance(size, (tuple, list)) else (size,)
    return self.standard_normal((*count, len(mean)))


@draw(Generator)
def multivariate_normal(self, mean, cov, size=None, check_valid="warn", tol=1e-8, *, method="svd"):
    mean, cov = np.asarray(mean), np.asarray(cov, np.float64)
    noise = white_noise(self, mean, cov, size, check_valid=check_valid, tol=tol, method=method)
    if method == "cholesky":
        return mean + noise @ np.linalg.cholesky(cov).T
    if method == "eigh":
        variances, axes = np.linalg.eigh(cov)
    else:
        axes, variances, _ = np.linalg.svd(cov, full_matrices=False)
    return mean + noise @ (axes * np.sqrt(np.abs(variances))).T


@draw(RandomState)
def legacy_multivariate_normal(self, mean, cov, size=None, check_valid="warn", tol=1e-8):
    mean, cov = np.asarray(mean), np.asarray(cov, np.float64)
    noise = white_noise(self, mean, cov, size, check_valid=check_valid, tol=tol)
    _, variances, axes = np.linalg.svd(cov, full_matrices=False)
    return mean + noise @ (np.sqrt(variances)[:, None] * axes)


@draw(Generator)
def choice(self, a, size=None, replace=True, p=None, axis=0, shuffle=True):
    count = a if np.ndim(a) == 0 else np.shape(a)[axis]
    picked = self.choice(count, size, replace, stop_gradient(p), shuffle=shuffle)
    return picked if np.ndim(a) == 0 else np.take(a, picked, axis)


@draw(RandomState)
def legacy_choice(self, a, size=None, replace=True, p=None):
    picked = self.choice(a if np.ndim(a) == 0 else len(a), size, replace, stop_gradient(p))
    return picked if np.ndim(a) == 0 else np.asarray(a)[picked]


@draw(Generator, RandomState)
def permutation(self, x, axis=0):
    return np.take(x, self.permutation(np.shape(x)[axis]), axis)


@draw(Generator, RandomState)
def shuffle(self, x, axis=0):
    if isinstance(x, np.ndarray):
        x[...] = permutation(self, x, axis)
    else:
        x[:] = [x[i] for i in self.permutation(len(x))]


@draw(Generator)
def permuted(self, x, *, axis=None):
    places = np.reshape(np.arange(np.size(x)), np.shape(x))
    return np.ravel(x)[self.permuted(places, axis=axis)]
