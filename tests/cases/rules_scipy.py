"""The rules for SciPy."""

import numpy as np
import scipy.linalg
import scipy.sparse
from scipy import signal, special, stats
from scipy.sparse.linalg import spsolve
from scipy.spatial.distance import cdist

from support.case import case

SPARSE = scipy.sparse.csr_array(
    np.array([[3.0, 0.0, -1.0, 0.0], [0.5, 2.0, 0.0, 0.0], [0.0, 0.0, 4.0, 1.5], [-2.0, 0.0, 0.0, 2.5]])
)
#: The older class, for which `*` is the matrix product.
SPARSE_MATRIX = scipy.sparse.csc_matrix(SPARSE[:3])


def score(y):
    """A scalar that depends on each element of `y` in its own, non-linear way."""
    flat = np.asarray(y).ravel()
    place = np.arange(flat.size)
    return np.sum(np.sin(flat + place) / (1.0 + 0.1 * place))


def matrix(r, n):
    """Unsymmetric, with a dominant diagonal."""
    return r.uniform(-0.4, 0.4, size=(n, n)) + np.diag(r.uniform(1.5, 2.5, size=n))


@case(lambda r: (r.uniform(0.5, 3, size=(2, 3)), r.uniform(0.5, 3, size=3)), wrt=(0, 1))
def gamma_and_beta_functions(a, b):
    gammas = score(special.gammaln(a)) + 2 * score(special.gamma(a)) + 3 * score(special.digamma(b))
    betas = score(special.betaln(a, b)) + 2 * score(special.beta(a, b))
    return gammas + 0.7 * betas + 4 * score(special.polygamma(1, b))


@case(lambda r: (r.normal(size=4), r.uniform(0.1, 0.9, size=3)), wrt=(0, 1))
def error_functions_and_their_inverses(x, p):
    errors = score(special.erf(x)) + 2 * score(special.erfc(x)) + 3 * score(special.erfcx(p))
    normal = score(special.ndtr(x)) + 2 * score(special.log_ndtr(x)) + 3 * score(special.ndtri(p))
    return errors + 0.7 * normal + 4 * score(special.erfinv(p))


@case(lambda r: (r.normal(size=(2, 3)), r.uniform(0.1, 0.9, size=3)), wrt=(0, 1))
def logistic_and_entropy_functions(x, p):
    logistic = score(special.expit(x)) + 2 * score(special.log_expit(x)) + 3 * score(special.logit(p))
    products = score(special.xlogy(x, p)) + 2 * score(special.xlog1py(x, p))
    return logistic + 0.7 * products + 4 * score(special.entr(p)) + 5 * score(special.rel_entr(p, p[::-1]))


@case(lambda r: (r.normal(size=(3, 3)), r.uniform(0.5, 2, size=3)), wrt=(0, 1))
def logsumexp_and_softmax_over_axes(x, b):
    # Without an axis, all three work on the whole array.
    sums = score(special.logsumexp(x)) + 2 * score(x - special.logsumexp(x, axis=-1, keepdims=True))
    soft = score(special.softmax(x)) + 2 * score(special.softmax(x, axis=0))
    return sums + 0.7 * soft + 3 * score(special.logsumexp(x, 0, b=b)) + 4 * score(special.log_softmax(x, 1))


@case(lambda r: (r.uniform(0.5, 3, size=4),))
def bessel_functions(x):
    fixed = special.j0(x) + 2 * special.j1(x) + 3 * special.y0(x) + 4 * special.y1(x)
    modified = special.i0(x) + 2 * special.i1(x) + 3 * special.k0(x) + 4 * special.i0e(x)
    ordered = special.jv(2.5, x) + 2 * special.iv(2, x) + 3 * special.kv(0.5, x)
    return score(fixed) + 2 * score(0.3 * modified) + 3 * score(ordered)


@case(
    lambda r: (matrix(r, 3), r.normal(size=3)),
    lambda r: (matrix(r, 3), r.normal(size=(3, 2))),
    wrt=(0, 1),
)
def solve_triangular_reads_only_one_triangle(a, b):
    solve = scipy.linalg.solve_triangular
    plain = score(solve(a, b)) + 2 * score(solve(a, b, lower=True, trans="T"))
    return plain + 3 * score(solve(a, b, lower=True, unit_diagonal=True))


@case(
    lambda r: (matrix(r, 3), r.normal(size=3), False),
    lambda r: (matrix(r, 3), r.normal(size=(3, 2)), True),
    wrt=(0, 1),
)
def cho_factor_and_cho_solve(a, b, lower):
    factor = scipy.linalg.cho_factor(a, lower=lower)
    solved = score(scipy.linalg.cho_solve(factor, b)) + 2 * score(np.log(np.diag(factor[0])))
    # SciPy's cholesky reads the upper triangle by default, and NumPy's the lower.
    return solved + 3 * score(scipy.linalg.cholesky(a))


@case(
    lambda r: (matrix(r, 4)[[2, 0, 3, 1]], r.normal(size=4)),
    lambda r: (matrix(r, 3), r.normal(size=(3, 2))),
    wrt=(0, 1),
)
def lu_factor_and_lu_solve_with_pivoting(a, b):
    lu, pivots = scipy.linalg.lu_factor(a)
    plain, transposed = scipy.linalg.lu_solve((lu, pivots), b), scipy.linalg.lu_solve((lu, pivots), b, trans=1)
    return score(plain) + 2 * score(transposed) + 3 * score(lu) + 4 * score(scipy.linalg.solve(a, b))


@case(
    lambda r: (r.uniform(-0.5, 0.5, size=(3, 5)) + [[0], [2], [0]], r.normal(size=5), (1, 1)),
    lambda r: (r.uniform(-0.5, 0.5, size=(4, 5)) + [[0], [2], [0], [0]], r.normal(size=(5, 2)), (2, 1)),
    wrt=(0, 1),
)
def solve_banded_ignores_the_corners(bands, b, widths):
    return score(scipy.linalg.solve_banded(widths, bands, b))


@case(lambda r: (0.5 * r.normal(size=(3, 3)),), lambda r: (np.zeros((2, 2)),), lambda r: (np.eye(2, k=1),))
def expm_also_where_eigenvalues_repeat(a):
    return score(scipy.linalg.expm(a))


@case(lambda r: (r.normal(size=(2, 3)), r.normal(size=3), r.uniform(1, 2)), wrt=(0, 1, 2))
def normal_distribution(x, loc, scale):
    densities = score(stats.norm.logpdf(x, loc, scale)) + 2 * score(stats.norm.pdf(x, scale=scale))
    tails = score(stats.norm.cdf(x, loc=loc, scale=scale)) + 2 * score(stats.norm.logcdf(x, loc))
    return densities + 0.7 * tails + 3 * score(stats.norm.sf(x))


@case(lambda r: (r.uniform(0.2, 0.8, size=4), r.uniform(2, 4), r.uniform(1, 2)), wrt=(0, 1, 2))
def log_densities_with_active_shape_parameters(x, a, b):
    positive = score(stats.gamma.logpdf(x, a, scale=b)) + 2 * score(stats.expon.logpdf(x, scale=b))
    others = score(stats.beta.logpdf(x, a, b)) + 2 * score(stats.t.logpdf(x, a, loc=0.1, scale=b))
    return positive + 0.7 * others + 3 * score(stats.poisson.logpmf(np.array([0, 3, 1, 6]), a * x))


@case(lambda r: (r.normal(size=(4, 3)), r.normal(size=3), matrix(r, 3)), wrt=(0, 1, 2))
def multivariate_normal_log_density(x, mean, root):
    return score(stats.multivariate_normal.logpdf(x, mean=mean, cov=root @ root.T))


@case(
    lambda r: (r.normal(size=(4, 5)), r.normal(size=(3, 3))),
    lambda r: (r.normal(size=(4, 5)), r.normal(size=(2, 4))),
    wrt=(0, 1),
)
def convolve2d_in_each_mode(image, kernel):
    plain = score(signal.convolve2d(image, kernel)) + 2 * score(signal.convolve2d(image, kernel, "valid"))
    same = signal.convolve2d(image, kernel, mode="same")
    wrapped = signal.convolve2d(image, kernel, mode="same", boundary="wrap")
    return plain + 3 * score(same) + 4 * score(wrapped)


@case(
    lambda r: (r.normal(size=3), r.uniform(-0.3, 0.3, size=3) + [1.5, 0, 0], r.normal(size=7)),
    lambda r: (r.normal(size=4), r.uniform(-0.3, 0.3, size=2) + [1.5, 0], r.normal(size=(2, 6))),
    wrt=(0, 1, 2),
)
def lfilter_in_coefficients_and_signal(b, a, x):
    return score(signal.lfilter(b, a, x)) + 2 * score(signal.lfilter(b, [1.0], x, axis=0))


@case(lambda r: (r.normal(size=(4, 3)), r.normal(size=(2, 3))), wrt=(0, 1))
def cdist_with_several_metrics(x, y):
    euclidean = score(cdist(x, y)) + 2 * score(cdist(x, x, "sqeuclidean"))
    return euclidean + 3 * score(cdist(x, y, metric="cityblock")) + 4 * score(cdist(x, y, "cosine"))


@case(lambda r: (r.normal(size=4),), lambda r: (r.normal(size=(4, 2)),))
def constant_sparse_matrix_times_active_values(x):
    products = score(SPARSE @ x) + 2 * score(x.T @ SPARSE) + 3 * score(SPARSE.T.dot(np.sin(x)))
    return products + 4 * score(SPARSE_MATRIX * x)


@case(lambda r: (r.normal(size=4),), lambda r: (r.normal(size=(4, 2)),))
def spsolve_with_an_active_right_side(b):
    return score(spsolve(SPARSE, b * np.cos(b)))


@case(lambda r: (r.uniform(1, 2, size=4), r.normal(size=5)), wrt=(0, 1))
def spsolve_with_a_matrix_assembled_from_active_entries(stiffness, load):
    # Neighbouring springs give the same entry twice, and the constructor adds them.
    left = np.arange(4)
    rows = np.concatenate([left, left + 1, left, left + 1])
    columns = np.concatenate([left, left + 1, left + 1, left])
    entries = np.concatenate([stiffness, stiffness, -stiffness, -stiffness])
    k = scipy.sparse.coo_matrix((entries, (rows, columns)), shape=(5, 5)).tocsc()
    moved = spsolve(k[1:, :][:, 1:], load[1:])
    return score(moved) + score(k @ load)
