"""The multivariate normal and Dirichlet distributions."""

import math

import numpy as np
from scipy import linalg, special, stats

from srcdiff.adjoints.linalg import from_triangle
from srcdiff.composites.scipy_stats.family import scipys_value
from srcdiff.ops.models import Model, StandIn, model
from srcdiff.rules.registry import composite, no_rule_for
from srcdiff.runtime.arrays import stop_gradient
from srcdiff.runtime.own_values import own_value, with_slope

NORMAL, DIRICHLET = type(stats.multivariate_normal), type(stats.dirichlet)


def squeezed(values):
    if values.ndim == 1:
        return values[0] if len(values) == 1 else values
    return np.squeeze(values)[()] if 1 in values.shape else values


def as_it_is_now(parameter):
    """SciPy factorises a matrix when it freezes a distribution, and so sees no later write."""
    return np.array(parameter) if isinstance(parameter, (np.ndarray, list)) else parameter


class Normal(StandIn):
    description = "a frozen distribution"

    def __init__(self, mean, cov, allow_singular=False):
        self.allow_singular = allow_singular
        cov = np.asarray(1.0 if cov is None else cov, float)
        mean = np.zeros(len(cov) if cov.ndim else 1) if mean is None else mean
        self.mean = np.ravel(np.asarray(mean, float))
        self.dim = len(self.mean)
        if self.dim == 0:
            no_rule_for(NORMAL, "an empty mean")
        self.cov = cov if cov.ndim == 2 else np.diag(cov) if cov.ndim else cov * np.eye(self.dim)
        if cov.ndim == 1 and len(cov) != self.dim:
            no_rule_for(NORMAL, "variances that are not one for each entry of the mean")
        if self.cov.shape != (self.dim, self.dim):
            raise ValueError("Dimension mismatch: 'mean' and 'cov' are of different sizes.")

    @property
    def singular(self):
        """Whether SciPy takes the covariance to be singular, as it may though Cholesky works."""
        if not np.all(np.isfinite(self.cov)):
            raise ValueError("array must not contain infs or NaNs")
        variances = np.linalg.eigvalsh(self.cov)
        return variances[0] <= 1e6 * np.finfo(float).eps * variances[-1]

    def original(self):
        return stats.multivariate_normal(
            stop_gradient(self.mean), stop_gradient(self.cov), self.allow_singular
        )

    def __getattr__(self, name):
        if name.startswith("_"):
            raise AttributeError(name)
        no_rule_for(NORMAL, "this method")

    def whitened(self, deviations):
        """Half the logarithm of the determinant, and deviations of unit covariance, as columns."""
        root = linalg.cholesky(self.cov, lower=True)
        white = linalg.solve_triangular(root, deviations.T, lower=True, check_finite=False)
        return np.sum(np.log(np.diag(root))), white

    def logpdf(self, x):
        if not self.allow_singular and self.singular:
            raise np.linalg.LinAlgError("The covariance must be symmetric positive definite.")
        x = np.asarray(x, float)
        if x.ndim == 0 or (x.ndim == 1 and self.dim == 1):
            return squeezed(self.at_points(np.reshape(x, (-1, 1))))
        if x.ndim > 2:
            values = self.at_points(np.reshape(x, (-1, x.shape[-1])))
            return squeezed(np.reshape(values, x.shape[:-1]))
        return self.at_points(x) if x.ndim == 1 else squeezed(self.at_points(x))

    def in_subspace(self, x):
        """The density in the span of a singular covariance, whose rank is taken to stay."""
        cov = from_triangle(self.cov, False)
        variances, cutoff = np.linalg.eigvalsh(cov), 1e6 * np.finfo(float).eps
        volume = np.sum(np.log(2 * np.pi * variances[variances > cutoff * variances[-1]]))
        deviations = x - self.mean
        squares = np.sum(deviations @ np.linalg.pinv(cov, cutoff) * deviations, axis=-1)
        own = scipys_value("multivariate_normal", "logpdf", x, self.mean, self.cov, True)
        return with_slope(own_value(np.reshape, own, squares.shape), -0.5 * (squares + volume))[()]

    def at_points(self, x):
        if self.allow_singular and self.singular:
            return self.in_subspace(x)
        volume, white = self.whitened(x - self.mean)
        return (
            -0.5 * np.sum(white * white, axis=0) - volume - 0.5 * self.dim * math.log(2 * math.pi)
        )

    def pdf(self, x):
        return np.exp(self.logpdf(x))

    def entropy(self):
        if self.singular:
            no_rule_for(NORMAL, "the entropy of a singular covariance")
        return self.whitened(self.mean)[0] + 0.5 * self.dim * (1 + math.log(2 * math.pi))


def normal(mean, cov, allow_singular=False):
    if not isinstance(cov, (np.ndarray, np.number, int, float, list, tuple, type(None))):
        no_rule_for(NORMAL, "a covariance that is not an array")
    return Normal(mean, cov, allow_singular)


@composite(stats.multivariate_normal)
def freeze_normal(mean=None, cov=1, allow_singular=False):
    return normal(mean, as_it_is_now(cov), allow_singular)


@composite(NORMAL.logpdf)
def normal_logpdf(self, x, mean=None, cov=1, allow_singular=False):
    return normal(mean, cov, allow_singular).logpdf(x)


@composite(NORMAL.pdf)
def normal_pdf(self, x, mean=None, cov=1, allow_singular=False):
    return normal(mean, cov, allow_singular).pdf(x)


@composite(NORMAL.entropy)
def normal_entropy(self, mean=None, cov=1):
    return normal(mean, cov).entropy()


def traits(frozen):
    return ()


def example(cls, traits, length):
    return stats.multivariate_normal(np.zeros(length))


def stand_in(frozen):
    return Normal(frozen.mean, frozen.cov, bool(frozen.allow_singular))


_FROZEN = type(stats.multivariate_normal())
model(Model(_FROZEN, traits, example, stand_in), _FROZEN)


def log_dirichlet(x, alpha):
    x, alpha = np.asarray(x), np.asarray(alpha)
    if len(x) < len(alpha):
        x = np.concatenate([x, 1 - np.sum(x, axis=0, keepdims=True)])
    volume = np.sum(special.gammaln(alpha)) - special.gammaln(np.sum(alpha))
    values = np.sum(special.xlogy(alpha - 1, x.T), axis=-1) - volume
    return values if x.ndim == 1 else squeezed(values)


@composite(DIRICHLET.logpdf)
def dirichlet_logpdf(self, x, alpha):
    return with_slope(scipys_value("dirichlet", "logpdf", x, alpha), log_dirichlet(x, alpha))


@composite(DIRICHLET.pdf)
def dirichlet_pdf(self, x, alpha):
    return with_slope(scipys_value("dirichlet", "pdf", x, alpha), np.exp(log_dirichlet(x, alpha)))
