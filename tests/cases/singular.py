"""Smooth functions at points where one of their steps is not. A name starts with its kind."""

import math

import numpy as np
from scipy import special, stats

from support.case import case


def at(*values):
    """Inputs that ignore the generator. Lists become arrays, and arrays are copied."""

    def fresh(value):
        if isinstance(value, list):
            return np.array(value, dtype=float)
        return value.copy() if isinstance(value, np.ndarray) else value

    return lambda r: tuple(map(fresh, values))


def exactly(*gradients):
    return {"expect": at(*gradients)(None), "smooth": False}


def single(*values):
    return np.array(values, dtype=np.float32)


WEIGHTS = np.array([[0.3, -1.2, 0.5], [0.7, 0.4, 2.0], [-0.6, 1.1, 0.9]])
TURN = np.linalg.qr(WEIGHTS)[0]
CHAIN = np.array([[2.0, -1.0, 0.0], [-1.0, 2.0, -1.0], [0.0, -1.0, 2.0]])


# curvature: a smooth function of `abs` or of a norm has a second derivative at 0.


@case(at([1, 2]))
def curvature_of_least_squares_at_a_perfect_fit(x):
    return np.linalg.norm(CHAIN[:, :2] @ x - np.array([0.0, 3.0, -2.0])) ** 2


@case(at([0, 0.5, 0]))
def curvature_of_a_huber_loss_at_zero_residuals(r):
    size = np.abs(r)
    return np.sum(np.where(size < 1, 0.5 * size**2, size - 0.5))


@case(at([0, 0]))
def curvature_of_a_well_written_with_hypot(p):
    return 0.5 * np.hypot(p[0], p[1]) ** 2 + p[0]


@case(at(0.0), may_be_nan=True)
def curvature_of_a_matern_kernel_at_no_distance(x):
    r = math.sqrt(5) * np.abs(x)
    return (1 + r + r * r / 3) * np.exp(-r) + x


@case(at([0, 1]))
def curvature_of_a_stable_softplus_at_zero(x):
    return np.sum(np.maximum(x, 0) + np.log1p(np.exp(-np.abs(x))))


# clamp: one Python selection keeps a value, and the next discards it.


@case(at(0.0), **exactly(1.0))
def clamp_by_min_of_max(x):
    return x + min(2.0, max(0.2, 5 + math.sqrt(abs(x))))


@case(at([1, 1]))
def clamp_of_an_adaptive_step_at_equilibrium(k):
    y, t, h = np.ones(2), 0.0, 0.1
    while t < 1:
        h = min(h, 1 - t)
        first = k[1] - k[0] * y
        second = k[1] - k[0] * (y + h * first)
        error = np.sqrt(np.mean((h * (second - first) / 2) ** 2)) / 1e-2
        if error <= 1:
            y, t = y + h * (first + second) / 2, t + h
        h = h * min(2.0, max(0.2, 0.9 / np.sqrt(error + 1e-10)))
    return y[0]


# spectral: second derivatives of smooth functions of repeated eigenvalues or singular values.


@case(at(np.eye(3)), may_be_nan=True)
def spectral_energy_of_stretches_at_rest(f):
    return np.sum((np.linalg.svd(f, compute_uv=False) - 1) ** 2) + f[0, 1]


@case(at(np.zeros((2, 2))), at(np.ones((3, 3))))
def spectral_determinant_two_ranks_short(a):
    return np.linalg.det(a) + a[0, 0]


# repeated: a smooth matrix function, built from the vectors of repeated values.


def of_symmetric(function, a):
    w, v = np.linalg.eigh((a + a.T) / 2)
    return (v * function(w)) @ v.T


@case(at(np.eye(3)))
def repeated_shear_of_a_logarithm_at_the_identity(a):
    return of_symmetric(np.log, a)[0, 1]


@case(at(2 * np.eye(3)), at(TURN @ np.diag([2.0, 2.0, 1.0]) @ TURN.T))
def repeated_square_root_of_a_covariance(a):
    return np.sum(WEIGHTS * of_symmetric(np.sqrt, a))


@case(
    at(np.diag([1.0, 1.0, 2.0])), at(np.outer([1.0, 2.0, 3.0], [1.0, -1.0, 2.0])), may_be_nan=True
)
def repeated_matrix_rebuilt_from_its_svd(a):
    u, s, vt = np.linalg.svd(a, full_matrices=False)
    return np.sum(WEIGHTS * ((u * s) @ vt))


@case(at(np.diag([3.0, 0.0, 0.0])), may_be_nan=True)
def repeated_zeros_under_singular_value_shrinkage(a):
    u, s, vt = np.linalg.svd(a)
    return np.sum(WEIGHTS * ((u * np.maximum(s - 1, 0)) @ vt))


# polar: the rotation `u @ vt`, which is smooth wherever the matrix is regular.


@case(at(TURN + 1e-14 * WEIGHTS))
def polar_factor_of_a_rotation_with_rounding_errors(a):
    u, _, vt = np.linalg.svd(a)
    return np.sum(WEIGHTS * (u @ vt))


@case(at(1.2 * np.eye(3)))
def polar_energy_of_a_uniform_expansion(a):
    u, _, vt = np.linalg.svd(a)
    return np.sum((a - u @ vt) ** 2)


# overflow: an intermediate value overflows, and the result is finite and smooth.


@case(at([-800, 0, 2]), at(single(-100, 0, 2)))
def overflow_in_a_plain_logistic(x):
    return np.sum(1 / (1 + np.exp(-x)))


@case(at(1.0))
def overflow_in_the_tail_of_a_planck_spectrum(temperature):
    return np.sum(1 / np.expm1(np.array([1.0, 900.0]) / temperature))


# pinned: an entry is 0 whatever the parameters, and meets an infinite slope.


@case(at([1.3, 0.6]))
def pinned_zero_dose_in_a_hill_curve(p):
    return np.sum(1 / (1 + (np.array([0.0, 2.0]) / p[0]) ** p[1]))


@case(at(1.3))
def pinned_zero_time_in_a_diffusion_length(d):
    return np.sum(np.sqrt(d * np.array([0.0, 2.0])))


@case(at([[0, 0], [3, 4], [1, -1]]))
def pinned_diagonal_of_a_distance_matrix(p):
    return np.sum(np.sqrt(np.sum((p[:, None] - p[None]) ** 2, axis=-1)))


@case(at(1.0), may_be_nan=True)
def pinned_underflow_under_a_square_root(length):
    return np.sum(np.sqrt(length * np.exp(-length * length * np.array([1.0, 900.0]))))


@case(at([0.7, 0.4, 0.3]))
def pinned_forbidden_transitions_of_a_markov_chain(p):
    moves = np.log(np.array([[p[0], 1 - p[0], 0], [0, p[1], 1 - p[1]], [0, 0, 1.0]]))
    state = np.log(np.array([1.0, 0.0, 0.0]))
    for _ in range(4):
        state = special.logsumexp(state[:, None] + moves, axis=0) + np.log(p[2]) * np.arange(3)
    return special.logsumexp(state)


# edge: the outer bins of a likelihood end at infinity.

EDGES = np.array([-np.inf, 0.0, 1.0, np.inf])


@case(at([0.3, 1.2]))
def edge_of_an_ordered_probit(p):
    return np.sum(np.log(np.diff(special.ndtr((EDGES - p[0]) / p[1]))))


@case(at(0.3))
def edge_of_censored_waiting_times(rate):
    return np.sum(np.log(-np.diff(np.exp(-rate * EDGES[1:]))))


# dropped: a NaN or an infinite slope is dropped by an index, a store or `nansum`.

GAPS = np.array([[1.0, 2.0], [np.nan, 1.0], [0.0, 3.0]])


@case(at([0.5, 0.2, 0.1]))
def dropped_missing_targets_by_a_mask(x):
    data = np.array([1.0, np.nan, 2.0])
    return np.sum(((x - data) ** 2)[~np.isnan(data)])


@case(at([0, 1]), **exactly([0, 0.5]))
def dropped_square_root_of_zero_by_an_index(x):
    return np.sqrt(x)[1]


@case(at([0.5, 0.2]))
def dropped_missing_features_after_a_product(w):
    return np.nansum((GAPS @ w - 1) ** 2)


@case(at([0.5, 0.2]))
def dropped_missing_samples_after_a_filter(taps):
    return np.nansum(np.convolve(np.array([1, 2, np.nan, 3, 1.0]), taps, "valid") ** 2)


# removable: an infinite slope meets an exact 0, and the derivative exists.


@case(at([0, 0]), **exactly([1, 2]))
def removable_quadratic_drag_at_rest(v):
    return (v + v * np.sqrt(v @ v)) @ np.array([1.0, 2.0])


@case(at([0, 0, 1]), **exactly([1, 0, 0]), may_be_nan=True)
def removable_squared_angle_between_aligned_vectors(n):
    return np.arccos(np.clip(n[2] / np.linalg.norm(n), -1, 1)) ** 2 + n[0]


@case(at([1, 0, 0, 0]), **exactly([0, 1, 2, 3]), may_be_nan=True)
def removable_logarithm_of_the_unit_quaternion(q):
    q = q / np.linalg.norm(q)
    angle = np.arccos(np.clip(q[0], -1, 1))
    return (q[1:] / np.sinc(angle / np.pi)) @ np.array([1.0, 2.0, 3.0])


# boundary: a probability is 0 at the end of a parameter's range, and has a slope there.


@case(at(0.0), **exactly(1.0))
def boundary_poisson_probability_at_rate_zero(rate):
    return stats.poisson.pmf(1, rate)


@case(at(0.0), **exactly(5.0))
def boundary_binomial_probability_at_zero(p):
    return stats.binom.pmf(1, 5, p)


# tail: the result has rounded to its limit, and the slope is still representable.


@case(at(20.0), **exactly(4e17 * math.exp(-40)))
def tail_of_tanh(x):
    return 1e17 * np.tanh(x)


@case(at(40.0), **exactly(1e18 * math.exp(-40)))
def tail_of_expit(x):
    return 1e18 * special.expit(x)


# range: the squares of the arguments overflow or underflow, and the slope does not.


@case(at([3, 4]))
def range_of_arctan2_with_tiny_arguments(p):
    return np.arctan2(1e-170 * p[0], 1e-170 * p[1])


@case(at(single(3, 4)))
def range_of_arctan2_in_single_precision(p):
    moment = p * 1e-24
    return np.arctan2(moment[0], moment[1])


# search: the answer reaches the result only through comparisons.


def bisect(function, low, high):
    for _ in range(60):
        middle = (low + high) / 2
        if function(middle) > 0:
            high = middle
        else:
            low = middle
    return middle


@case(at(2.0), refusal="bisect|bracket|search")
def search_by_bisection_in_a_fixed_bracket(a):
    return bisect(lambda x: x**3 + x - a, 0.0, 5.0)


@case(at([0.2, 0.7]), refusal="bisect|bracket|search")
def search_for_quantiles_with_where(p):
    low, high = np.full(2, -9.0), np.full(2, 9.0)
    for _ in range(60):
        middle = (low + high) / 2
        above = special.ndtr(middle) > p
        low, high = np.where(above, low, middle), np.where(above, middle, high)
    return np.sum(middle)


# kinks: two kinks at the same point cancel.


@case(at(0.0), **exactly(0.5))
def kinks_in_a_softplus_with_python_max(x):
    return max(x, 0.0) + math.log1p(math.exp(-abs(x)))


@case(at([0, 0, 0]))
def kinks_in_a_logistic_function_split_by_sign(w):
    e = np.exp(-np.abs(w))
    return np.sum(np.where(w >= 0, 1 / (1 + e), e / (1 + e)))


# rules: a library function at a zero weight.


@case(at([0.3, 0.5]))
def rules_entropy_with_a_zero_probability(p):
    return stats.entropy(np.append(p, 0.0))


@case(at([1000, 2, 3]), **exactly(np.append(0, special.softmax(np.log([0.4, 0.6]) + [2, 3]))))
def rules_logsumexp_with_a_zero_weight(a):
    return special.logsumexp(a, b=np.array([0.0, 0.4, 0.6]))


# genuine: zero times infinity, where the answer is not 0. Taking every such product for 0 fails here.


@case(at(0.0), may_be_nan=True, **exactly(1.0))
def genuine_square_of_a_square_root(x):
    return np.sqrt(x) ** 2


@case(at([0, 1]), may_be_nan=True, **exactly([1, 1]))
def genuine_cube_root_of_a_cube(x):
    return np.sum(np.cbrt(x**3))


@case(at([0, 1]), may_be_nan=True, **exactly([1, 1]))
def genuine_exponential_of_a_logarithm(x):
    return np.sum(np.exp(np.log(x)))
