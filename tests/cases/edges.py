"""Kinks, NaN traps and unusual arrays. Each `expect` follows from the rules at kinks."""

import math

import numpy as np

from support.case import case


def at(*values):
    """Inputs that ignore the generator. Lists become arrays."""
    return lambda r: tuple(np.array(v, dtype=float) if isinstance(v, list) else v for v in values)


def exactly(*gradients):
    return {"expect": at(*gradients)(None), "smooth": False}


@case(at([0, -2, 3], 0.0), wrt=(0, 1), **exactly([1, -2, 4], 5.0), native=True)
def abs_at_zero(x, a):
    return np.sum(np.abs(x) * np.array([7.0, 3.0, 3.0]) + x) + 2 * abs(a) + 5 * a


@case(at([0, 0, 0]), **exactly([1, 2, 3]), native=True)
def norm_at_zero(x):
    return 5 * np.linalg.norm(x) + np.linalg.norm(x) ** 2 + np.sum(np.exp(x) * np.arange(1, 4))


@case(at([[0, 0], [3, 4]]), **exactly([[0, 0], [4.8, 6.4]]))
def distances_include_each_point_to_itself(points):
    distance = np.linalg.norm(points[:, None] - points[None], axis=-1)
    return np.sum(np.linalg.norm(points, axis=1)) * 8 + np.sum(np.diag(distance))


@case(at([3, 1, 3, 3, 1]), **exactly([2, 2.5, 2, 2, 2.5]), native=True)
def max_and_min_share_ties(x):
    return np.max(x) ** 2 + 5 * x.min()


@case(at([[2, 2, 1], [0, 5, 1]]), **exactly([[2, 2, 1.5], [3, 10, 1.5]]))
def ties_are_counted_along_the_axis(a):
    return np.sum(np.max(a, axis=1) ** 2) + 3 * np.sum(a.min(axis=0)[::2])


@case(at([1, 2, 3], 2.0), wrt=(0, 1), **exactly([10, 7, 6], 21.0), native=True)
def maximum_and_minimum_share_ties(x, level):
    return np.sum(np.maximum(x, level) ** 2 + 10 * np.minimum(x, level))


@case(at([0, -1, 2]), **exactly([1, 1, 1]), native=True)
def kinks_that_cancel(x):
    # This is the identity, but only an even split of each tie says so at 0.
    return np.sum(np.maximum(x, 0.0) - np.maximum(-x, 0.0))


@case(at(2.0, 2.0), wrt=(0, 1), **exactly(4.0, 12.0), native=True)
def branch_at_a_tie_follows_the_path_taken(x, y):
    larger = x if x >= y else y
    smaller = x if x < y else y
    return larger**2 + smaller**3


@case(at([0, 2, -1]), **exactly([0, 3, -2]), native=True)
def steps_give_zero_even_at_the_jump(x):
    return np.sum(np.floor(x) * x + np.sign(x) * x)


@case(at([-1, 0, 4]), **exactly([-2, 0, 0.25]), native=True)
def where_hides_a_nan_and_an_infinite_slope(x):
    return np.sum(np.where(x > 0, np.sqrt(x), x * x))


@case(at([0, 1, 2]), **exactly([0, -1, -1 - math.log(2)]), native=True)
def where_guards_an_entropy(p):
    # The unselected side is several operations deep: 0 * -inf, then 0 / 0 on the way back.
    return -np.sum(np.where(p > 0, p * np.log(p), 0.0))


@case(at([1, 3, 2], [0, 2, 4], 2.0), wrt=(0, 1, 2), **exactly([0, 1, 0.5], [0, -1.5, -0.25], 6.0))
def where_guards_a_division_computed_earlier(a, b, scale):
    # scale is broadcast, so a NaN from the hidden entry would spread to its whole sum.
    ratio = scale * a / b
    return np.sum(np.where(b != 0, ratio, scale * scale))


@case(at([0, 1000]), **exactly([0.5, 1]), native=True)
def where_hides_an_overflow(x):
    return np.sum(np.where(x > 30, x, np.log1p(np.exp(x))))


@case(at([-1, 4]), **exactly([0, 0.75]), native=True)
def floor_under_a_square_root(v):
    return np.sum(np.sqrt(np.maximum(v, 0.0)) + 2 * np.sqrt(np.clip(v, 0.0, 9.0)))


@case(at([1, 2, 3], [0, np.nan, 1]), **exactly([2, 0, 4]))
def nansum_passes_over_missing_data(x, data):
    return np.nansum((x - data) ** 2)


@case(at([0, 2], 0.0), wrt=(0, 1), **exactly([3, 7], 1.0), native=True)
def constant_powers_at_zero(x, a):
    # Neither n * x ** (n - 1) at n = 0 nor n * y / x survives x = 0.
    return np.sum(5 * x**0 + 3 * x**1 + x**2) + a**0 + a**1 + a**2.0 + a**1.5


@case(at([1, 2, 3, 4], 0.0), wrt=(0, 1), **exactly([1, 0, 0, 0], 2.0), native=True)
def polynomial_with_an_array_of_powers_at_zero(c, t):
    return np.sum(c * t ** np.arange(4))


@case(at([0, 2], 2.0), wrt=(0, 1), **exactly([0, 4], 4 * math.log(2)), native=True)
def zero_to_an_active_power(x, y):
    # 0 ** y is 0 for every y near 2, although log(0) appears in the usual formula.
    return np.sum(x**y)


@case(lambda r: (-r.uniform(1, 2, size=3), 3.0), native=True)
def negative_base_with_an_inactive_exponent(x, n):
    return np.sum(np.sin(x**n) + x**2.0)


@case(at([[2, 0, 3], [0, 5, 0], [1, 2, 4]]), **exactly([[0, 6, 0], [0, 0, 0], [8, 4, 2]]))
def prod_with_one_two_and_no_zeros(a):
    return np.sum(np.prod(a, axis=1)) + a.prod()


@case(at([2, 0, 3, 0, 5]), **exactly([1, 8, 0, 0, 0]), native=True)
def cumprod_with_zeros(x):
    return np.sum(np.cumprod(x))


@case(at([[1, 2], [3, 6]]), **exactly([[6, -3], [-2, 1]]), native=True)
def det_of_a_singular_matrix(a):
    # The gradient is the matrix of cofactors, which det(a) * inv(a).T cannot reach.
    return np.linalg.det(a)


@case(at([0, 0], 3.0), wrt=(0, 1), **exactly([3, 3], 0.0), native=True)
def infinite_slope_in_a_value_that_only_steers(x, a):
    size = np.sqrt(np.sum(x * x))
    return np.sum(np.sin(a * x)) if size < 1 else size


@case(lambda r: (r.normal(size=4), np.array([1.0, np.nan, -2.0, np.inf])), native=True)
def missing_data_masked_before_use(x, data):
    known = np.isfinite(data)
    return np.sum((np.sin(x)[known] - data[known]) ** 2)


@case(lambda r: (r.normal(size=4), np.array([0.0, -np.inf, 0.0, 0.0])), native=True)
def minus_infinity_as_a_softmax_mask(x, mask):
    logits = x * x + mask
    weights = np.exp(logits - np.max(logits))
    return np.sum(weights * x) / np.sum(weights)


@case(lambda r: (r.normal(size=4).astype(np.float32), r.normal()), wrt=(0, 1))
def float32_through_a_double_buffer_and_back(x, a):
    buffer = np.zeros(4)
    for i in range(4):
        buffer[i] = np.sin(x[i]) * a + buffer[i - 1]
    return np.sum(np.tanh(buffer).astype(x.dtype) * x.astype(np.float64))


@case(lambda r: (np.array(r.normal()),), lambda r: (np.float64(r.normal()),), lambda r: (r.normal(),))
def zero_dimensional_arrays_are_mutable(x):
    total = np.array(0.5)
    alias = total
    total += np.sin(x) * x
    total[()] = total[...] * x
    return np.cos(alias) * total.item()


@case(
    lambda r: (r.normal(size=(0, 3)), r.normal(size=3)),
    lambda r: (r.normal(size=(2, 3)), r.normal(size=3)),
    wrt=(0, 1),
)
def empty_batch(batch, w):
    scores = np.tanh(batch @ w)
    joined = np.concatenate([scores, w[3:], w[w > 99], w])
    return np.sum(joined**3) + np.prod(scores) * np.sum(np.sin(batch * w)) + np.prod(scores) * w[0]


@case(
    lambda r: (r.normal(size=(3, 1)), r.normal(size=(3, 4))),
    lambda r: (r.normal(size=(3, 4)), r.normal(size=(3, 4))),
    lambda r: (r.normal(size=(3, 4)), r.normal(size=(1, 4))),
    wrt=(0, 1),
)
def length_one_axes_in_einsum_where_and_stores(a, b):
    # Ranks and dtypes never change here: only the lengths say what is broadcast.
    grid = np.ones((3, 4))
    grid[:] = np.sin(a)
    grid *= b
    return np.sum(np.sin(np.einsum("ij,ij->i", a, b))) + np.sum(np.where(grid > 0, a, b) * grid)


@case(
    lambda r: (np.asfortranarray(r.normal(size=(2, 3))),),
    lambda r: (r.normal(size=(2, 3)),),
)
def flattening_follows_memory_order(a):
    weights = np.arange(1.0, 7.0)
    by_layout = np.sin(a.ravel(order="K") * weights) + a.reshape(6, order="A") ** 2 * weights
    return np.sum(by_layout * a.flatten(order="F") * a.ravel())


def read_only(array):
    array.flags.writeable = False
    return array


@case(
    lambda r: (r.normal(size=(4, 6))[::-2, 1::2],),
    lambda r: (read_only(r.normal(size=(2, 3))),),
    native=True,
)
def strided_or_read_only_argument(a):
    return np.sum(np.sin(a[0] * a[1]) * a)


@case(at(1 + 2j), **exactly(2 + 4j), native=True)
def complex_gradient_points_uphill(z):
    return np.abs(z) ** 2


@case(lambda r: (r.normal(size=3) + 1j * r.normal(size=3), r.normal()), wrt=(0, 1), native=True)
def complex_argument_beside_a_real_one(z, a):
    w = np.exp(a * z) * np.conj(z) / (3 + z * z)
    return np.sum(w.real * z.imag + np.abs(w) + np.angle(z) * a)


@case(lambda r: (r.uniform(1, 2), r.uniform(1, 2), r.uniform(0.5, 2, size=4)), wrt=(0, 1), native=True)
def real_arguments_with_complex_intermediates(resistance, capacitance, omega):
    impedance = resistance + 1 / (1j * omega * capacitance)
    return np.sum(np.abs(resistance / impedance) ** 2 + np.log(impedance).imag)


@case(lambda r: (r.normal(size=4), r.uniform(0.5, 1)), wrt=(0, 1))
def seeded_draws_are_not_redrawn(x, spread):
    # Drawing again on the way back gives other numbers.
    rng = np.random.default_rng(7)
    for _ in range(3):
        keep = rng.random(4) < 0.8
        x = np.sin(x + spread * rng.standard_normal(4)) * keep + 0.5 * x[rng.permutation(4)]
    return np.sum(x * x)


@case(lambda r: (r.normal(size=3), r.uniform(0.5, 1)), wrt=(0, 1))
def draw_with_active_location_and_scale(mean, spread):
    return np.sum(np.sin(np.random.default_rng(7).normal(mean, spread)) * mean)
