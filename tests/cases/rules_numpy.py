"""The rules for `math` and NumPy, through their less obvious arguments too."""

import math

import numpy as np

from support.case import case

MASK = np.array([[True, False, True, True], [False, True, True, False], [True, True, False, True]])
HOLES = np.where(MASK, 0.0, np.nan)


def score(y):
    """A scalar that depends on each element of `y` in its own, non-linear way."""
    flat = np.asarray(y).ravel()
    place = np.arange(flat.size)
    return np.sum(np.sin(flat + place) / (1.0 + 0.1 * place))


def complex_score(z):
    return score(z.real) + 0.7 * score(z.imag)


def normal(*shapes):
    """A maker of one array for each shape, or a float for `None`."""
    return lambda r: tuple(r.normal(size=shape) for shape in shapes)


def uniform(low, high, *shapes):
    return lambda r: tuple(r.uniform(low, high, size=shape) for shape in shapes)


def complex_normal(*shapes):
    return lambda r: tuple(r.normal(size=shape) + 1j * r.normal(size=shape) for shape in shapes)


# The math module, beyond what basics.py covers.


@case(uniform(1.2, 2.8, None), uniform(-0.7, -0.3, None))
def math_gamma_and_error_functions(x):
    return math.sin(math.gamma(x)) + 2 * math.lgamma(x) ** 2 + 3 * x * math.erfc(x / 2)


@case(uniform(0.5, 2, None), uniform(-2, -0.5, None))
def math_roots_and_angle_units(x):
    angles = math.sin(0.1 * math.degrees(x)) + math.cos(40 * math.radians(x))
    return math.cbrt(x) * math.exp2(x) + angles * math.ldexp(x, 2)


@case(
    lambda r: (r.uniform(5.6, 5.9), r.uniform(2.05, 2.15)),
    lambda r: (-r.uniform(5.6, 5.9), r.uniform(2.05, 2.15)),
    lambda r: (r.uniform(5.6, 5.9), -r.uniform(2.05, 2.15)),
    wrt=(0, 1),
)
def math_remainders_and_parts_of_a_float(x, y):
    fraction, whole = math.modf(x)
    mantissa, exponent = math.frexp(y)
    remainders = math.sin(math.fmod(x, y)) + 2 * math.sin(math.remainder(x, y))
    steps = math.floor(x) * y + math.ceil(y) * x + math.trunc(x * 1.01)
    parts = fraction**2 * whole + mantissa**3 * exponent
    return remainders * math.copysign(x, y) + 0.01 * steps**2 + parts


@case(normal(3, 3), wrt=(0, 1))
def math_functions_of_sequences(p, q):
    lengths = math.dist(p, q) * math.hypot(p[0], q[1], p[2])
    return math.sin(math.fsum(p * q)) + 2 * math.prod([p[0], q[2], p[1]], start=q[0]) + lengths


# Elementwise functions.


@case(uniform(0.5, 2, (2, 3), 3), uniform(0.5, 2, None, 3), wrt=(0, 1))
def arithmetic_ufuncs_by_name(x, y):
    binary = score(np.add(x, y)) + 2 * score(np.subtract(x, y)) + 3 * score(np.multiply(x, y))
    unary = score(np.negative(x)) + 2 * score(np.positive(y)) + 3 * score(np.reciprocal(x))
    return binary + 4 * score(np.divide(x, y)) + 5 * score(np.true_divide(y, x)) + 0.7 * unary


@case(uniform(-0.9, 0.9, (2, 3)), uniform(-0.9, 0.9, None))
def trigonometric_ufuncs(x):
    direct = score(np.sin(x)) + 2 * score(np.cos(x)) + 3 * score(np.tan(x))
    return direct + 4 * score(np.arcsin(x)) + 6 * score(np.arccos(x)) + 5 * score(np.arctan(x))


@case(uniform(-0.9, 0.9, (2, 3)), uniform(-0.9, 0.9, None))
def hyperbolic_ufuncs(x):
    direct = score(np.sinh(x)) + 2 * score(np.cosh(x)) + 3 * score(np.tanh(x))
    inverse = score(np.arcsinh(x)) + 2 * score(np.arccosh(2 + x)) + 3 * score(np.arctanh(x))
    return direct + 0.7 * inverse


@case(uniform(0.3, 1.5, (2, 3)), uniform(0.3, 1.5, None))
def exponential_and_logarithm_ufuncs(x):
    up = score(np.exp(x)) + 2 * score(np.exp2(x)) + 3 * score(np.expm1(x))
    down = score(np.log(x)) + 2 * score(np.log2(x)) + 3 * score(np.log10(x))
    return up + 0.7 * down + 4 * score(np.log1p(x))


@case(uniform(0.5, 2, (2, 3), 3), uniform(0.5, 2, None, 3), wrt=(0, 1))
def power_and_root_ufuncs(x, y):
    powers = score(np.power(x, y)) + 2 * score(np.float_power(y, x)) + 3 * score(np.power(-x, 3))
    return powers + 4 * score(np.sqrt(x)) + 5 * score(np.cbrt(-y)) + 6 * score(np.square(x))


@case(normal((4, 1), 3), normal(None, None), wrt=(0, 1))
def arctan2_hypot_and_logaddexp(x, y):
    polar = score(np.arctan2(x, y)) + 2 * score(np.hypot(x, y))
    return polar + 3 * score(np.logaddexp(x, y)) + 4 * score(np.logaddexp2(x, y))


@case(normal(4))
def angle_unit_ufuncs(x):
    down = score(np.deg2rad(50 * x)) + 2 * score(np.radians(70 * x))
    return down + 3 * score(np.rad2deg(0.02 * x)) + 4 * score(np.degrees(0.03 * x))


@case(normal((3, 4), 4), wrt=(0, 1))
def absolute_value_and_sign_ufuncs(x, y):
    sizes = score(np.abs(x)) + 2 * score(np.fabs(y)) + 3 * score(np.copysign(x, y))
    return sizes + 4 * score(np.sign(x) * y) + 5 * score(np.heaviside(x, 0.5) * y)


@case(normal(6))
def rounding_has_slope_zero(x):
    y = 3 * x
    stairs = np.floor(y) + 2 * np.ceil(y) + 3 * np.trunc(y) + 4 * np.rint(y) + 5 * np.round(y, 1)
    return score(0.1 * stairs * x)


@case(lambda r: (4 * r.normal(size=(3, 2)), r.uniform(1, 2, size=2) * [1, -1]), wrt=(0, 1))
def remainder_floors_and_fmod_truncates(x, y):
    floored = score(np.remainder(x, y)) + 2 * score(np.floor_divide(x, y) * y)
    return floored + 3 * score(np.fmod(x, y))


@case(lambda r: (4 * r.normal(size=5), r.uniform(1, 2, size=5)), wrt=(0, 1))
def ufuncs_with_two_results(x, y):
    quotient, remainder = np.divmod(x, y)
    fraction, whole = np.modf(x)
    mantissa, exponent = np.frexp(x)
    parts = score(fraction + whole * y) + 2 * score(mantissa) + 3 * score(np.ldexp(y, exponent))
    return parts + 4 * score(remainder + quotient * y * y)


@case(normal((3, 4), 4), normal(5, None), wrt=(0, 1))
def maximum_and_minimum_broadcast(x, y):
    return score(np.maximum(x, y)) + 2 * score(np.minimum(y, x)) + 3 * score(np.maximum(x, 0.2))


@case(normal((3, 4), 4), wrt=(0, 1))
def fmax_fmin_and_nan_to_num_pass_over_nans(x, y):
    gappy = x + HOLES
    extremes = score(np.fmax(gappy, y)) + 2 * score(np.fmin(y, gappy))
    return extremes + 3 * score(np.nan_to_num(gappy, nan=0.5))


@case(normal(5))
def sinc_i0_unwrap_and_nextafter(x):
    smooth = score(np.sinc(x)) + 2 * score(np.i0(x))
    return smooth + 3 * score(np.unwrap(5 * x)) + 4 * score(np.nextafter(x, np.inf))


@case(complex_normal(4))
def parts_of_complex_numbers(z):
    parts = score(np.real(z)) + 2 * score(np.imag(z)) + 3 * complex_score(np.conjugate(z))
    return parts + 4 * score(np.abs(z)) + 5 * score(np.angle(z)) + 6 * complex_score(np.sign(z))


@case(complex_normal(3, 3), wrt=(0, 1))
def elementwise_functions_of_complex_numbers(z, w):
    unary = np.exp(z) + 2 * np.log(w) + 3 * np.sqrt(z) + np.sin(w) * np.tanh(0.5 * z)
    return complex_score(unary) + 2 * complex_score(z * w + z / (w + 4) + (z + 3) ** (0.3 * w))


# Reductions.


@case(normal((2, 3, 4)), normal((3, 3, 3)))
def sum_and_mean_over_one_axis(x):
    sums = score(np.sum(x, axis=0)) + 2 * score(np.sum(x, 1)) + 3 * score(np.sum(x, axis=-1))
    return sums + 4 * score(np.mean(x))


@case(normal((2, 3, 4)), normal((3, 3, 3)))
def sum_and_mean_with_axis_tuples_and_keepdims(x):
    sums = score(np.sum(x, axis=(2, 0))) + 2 * score(x * np.sum(x, (-1, 1), keepdims=True))
    means = score(np.mean(x, axis=(0, -1))) + 2 * score(x * np.mean(x, axis=-2, keepdims=True))
    return sums + 0.7 * means + 3 * score(np.sum(x, axis=()))


@case(normal((3, 4), None), wrt=(0, 1))
def reductions_with_where_and_initial(x, start):
    sums = score(np.sum(x, axis=1, where=MASK, initial=start)) + 2 * score(np.mean(x, 0, where=MASK))
    others = score(np.prod(x, 1, where=MASK)) + 2 * score(np.var(x, axis=1, where=MASK))
    return sums + 0.7 * others + 3 * score(np.max(x, axis=0, where=MASK, initial=start))


@case(normal((2, 3)))
def whole_array_reductions(x):
    extremes = score(np.max(x)) + 2 * score(np.min(x)) + 3 * score(np.ptp(x))
    return extremes + 4 * score(np.prod(x)) + 5 * score(np.var(x)) + 6 * score(np.std(x))


@case(normal((2, 3, 2)), lambda r: (r.normal(size=(2, 3, 4)) * MASK,))
def prod_over_axes_with_and_without_zeros(x):
    # Dividing the product by each factor fails at a zero, where the slope is still there.
    kept = np.prod(x, axis=(0, 2), keepdims=True)
    return score(np.prod(x, axis=1)) + 2 * score(kept) + 3 * score(np.prod(x, -1))


@case(normal((2, 3, 4)), normal((3, 3, 3)))
def max_min_and_ptp_over_axes(x):
    highs = score(np.max(x, axis=1)) + 2 * score(x - np.amax(x, axis=(0, -1), keepdims=True))
    return highs + 3 * score(np.min(x, -1)) + 4 * score(np.amin(x, (1, 0))) + 5 * score(np.ptp(x, 0))


@case(normal((3, 4, 3)))
def var_and_std_with_ddof(x):
    variances = score(np.var(x, axis=1, ddof=1)) + 2 * score(np.var(x, axis=(0, -1), ddof=2))
    return variances + 3 * score(x * np.std(x, axis=-2, ddof=1, keepdims=True))


@case(lambda r: (r.normal(size=(3, 3)), r.uniform(1, 2, size=3)), wrt=(0, 1))
def average_with_active_weights(x, w):
    mean, total = np.average(x, axis=1, weights=w, returned=True)
    others = score(np.average(x, axis=0, weights=w)) + 2 * score(np.average(x, weights=x * x + w))
    return score(mean * total) + 0.7 * others + 3 * score(np.average(x, axis=0))


@case(normal((3, 4)))
def nan_sums_and_moments(x):
    y = x + HOLES
    sums = score(np.nansum(y, axis=0)) + 2 * score(np.nanmean(y, axis=1)) + 3 * score(np.nanprod(y, 1))
    return sums + 4 * score(np.nanvar(y, axis=1, ddof=1)) + 5 * score(np.nanstd(y))


@case(normal((3, 4)))
def nan_order_statistics_and_scans(x):
    y = x + HOLES
    order = score(np.nanmax(y, axis=0)) + 2 * score(np.nanmin(y, 1)) + 3 * score(np.nanmedian(y, 1))
    scans = score(np.nancumsum(y, axis=1)) + 2 * score(np.nancumprod(y, axis=0))
    return order + 0.7 * scans + 4 * score(np.nanpercentile(y, 30))


@case(normal(5), normal((2, 3)))
def cumsum_and_cumprod_flatten_by_default(x):
    return score(np.cumsum(x)) + 2 * score(np.cumprod(x))


@case(normal((3, 4)), lambda r: (r.normal(size=(3, 4)) * MASK,))
def cumsum_and_cumprod_along_axes_with_and_without_zeros(x):
    sums = score(np.cumsum(x, axis=0)) + 2 * score(np.cumsum(x, -1))
    return sums + 3 * score(np.cumprod(x, axis=0)) + 4 * score(np.cumprod(x, axis=-1))


@case(normal((3, 4)))
def sort_and_partition(x):
    ordered = score(np.sort(x)) + 2 * score(np.sort(x, axis=0)) + 3 * score(np.sort(x, axis=None))
    return ordered + 4 * score(np.partition(x, 2, axis=1)[:, 2]) + 5 * score(x[1][np.argsort(x[0])])


@case(normal((3, 4)))
def median_of_odd_and_even_counts(x):
    along = score(np.median(x, axis=0)) + 2 * score(x * np.median(x, axis=-1, keepdims=True))
    return along + 3 * score(np.median(x))


@case(normal((3, 6)))
def percentile_and_quantile_interpolate(x):
    linear = score(np.percentile(x, 37)) + 2 * score(np.percentile(x, [10, 55, 100], axis=1))
    return linear + 3 * score(np.quantile(x, 0.3, axis=0)) + 4 * score(np.quantile(x, 0.7, method="lower"))


@case(normal(3, (2, 2)), wrt=(0, 1))
def ufunc_outer(x, y):
    tables = score(np.add.outer(x, y)) + 2 * score(np.subtract.outer(x, x * x))
    return tables + 3 * score(np.multiply.outer(y, x)) + 4 * score(np.maximum.outer(x, y))


@case(normal((3, 4)))
def ufunc_reduce_defaults_to_the_first_axis(x):
    plain = score(np.add.reduce(x)) + 2 * score(np.multiply.reduce(x, axis=1))
    others = score(np.maximum.reduce(x)) + 2 * score(np.logaddexp.reduce(x, axis=None))
    return plain + 0.7 * others + 3 * score(np.add.reduceat(x, [0, 1, 3], axis=1))


@case(normal((3, 4)))
def ufunc_accumulate(x):
    plain = score(np.add.accumulate(x)) + 2 * score(np.multiply.accumulate(x, axis=1))
    return plain + 3 * score(np.maximum.accumulate(x, 1)) + 4 * score(np.logaddexp.accumulate(x))


# Selection.


@case(lambda r: (r.normal(size=(4, 3)), r.uniform(-0.6, -0.2, size=3), r.uniform(0.2, 0.6)), wrt=(0, 1, 2))
def clip_with_active_bounds(x, low, high):
    one_sided = score(np.clip(x, None, high)) + 2 * score(np.clip(x, low, None))
    # With the bounds crossed, the result is the upper one everywhere.
    return score(np.clip(x, low, high)) + 0.7 * one_sided + 3 * score(np.clip(x, high, low))


@case(normal((3, 4), 4, None), wrt=(0, 1, 2))
def where_broadcasts_all_three(x, y, c):
    return score(np.where(x > 0, x * y, c)) + 2 * score(np.where(MASK, c * c, y))


@case(normal(8, None), wrt=(0, 1))
def select_takes_the_first_true_condition(x, c):
    return score(np.select([x > 0.5, x > -0.3], [x * x, c * np.sin(x)], default=c))


@case(normal((3, 4)))
def take_with_repeats_and_modes(x):
    plain = score(np.take(x, [[7, 0], [7, -1]])) + 2 * score(np.take(x, [2, 2, 0], axis=1))
    wrapped, clipped = np.take(x, [4, -5], axis=0, mode="wrap"), np.take(x, [9, -2], 1, mode="clip")
    return plain + 3 * score(wrapped) + 4 * score(clipped)


@case(normal((3, 4), 4), wrt=(0, 1))
def take_along_axis_choose_and_compress(x, y):
    taken = np.take_along_axis(x, np.array([[3, 3], [0, 2], [1, 0]]), axis=1)
    spread = np.take_along_axis(x, np.array([[2], [0]]), axis=0)
    chosen = np.choose(np.array([[2, 0, 1, 1], [0, 0, 2, 1]]), [x[0], y, x[2, 1]])
    kept = np.compress([True, False, True], x, axis=0)
    return score(taken) + 2 * score(spread) + 3 * score(chosen) + 4 * score(kept)


# Shapes.


@case(normal((2, 3, 2)))
def reshape_transpose_and_new_axes(x):
    turned = score(np.transpose(x)) + 2 * score(np.transpose(x, (1, 2, 0)))
    return turned + 3 * score(np.reshape(x, (4, -1)).T) + 4 * score(np.expand_dims(x[0], 1) * x[1])


@case(normal((3, 4)), lambda r: (np.asfortranarray(r.normal(size=(3, 4))),))
def reshape_and_ravel_in_each_order(x):
    # "A" and "K" follow the memory order of the input, which its adjoint need not share.
    fixed = score(np.reshape(x, (2, 6), order="F")) + 2 * score(np.ravel(x, order="F"))
    return fixed + 3 * score(x.reshape(6, 2, order="A")) + 4 * score(np.ravel(x, "K"))


@case(normal((2, 3, 4)), normal((3, 3, 3)))
def permutations_of_axes(x):
    moved = score(np.moveaxis(x, 0, -1)) + 2 * score(np.moveaxis(x, (0, 1), (2, 0)))
    others = score(np.swapaxes(x, 0, -1)) + 2 * score(np.rollaxis(x, 2)) + 3 * score(x.mT)
    return moved + 0.7 * others + 4 * score(np.transpose(x, (-1, 0, 1)))


@case(normal((1, 3, 1)))
def squeeze_atleast_and_broadcast_to(x):
    squeezed = score(np.squeeze(x)) + 2 * score(np.squeeze(x, axis=-1) * x)
    raised = score(np.atleast_2d(x[0, :, 0]) * x) + 2 * score(np.atleast_1d(x[0, 1, 0]))
    left, right = np.broadcast_arrays(x, np.atleast_3d(x[0, 1:]).T)
    spread = score(np.broadcast_to(x, (2, 2, 3, 2))) + 2 * score(left * np.cos(right))
    return squeezed + 0.7 * raised + 1.3 * spread


@case(normal((2, 3)))
def tile_repeat_and_resize(x):
    tiled = score(np.tile(x, 2)) + 2 * score(np.tile(x, (2, 1, 2))) + 3 * score(np.resize(x, (4, 4)))
    return tiled + 4 * score(np.repeat(x, 2)) + 5 * score(np.repeat(x, [2, 0, 3], axis=1))


@case(normal((3, 4)))
def roll_flip_and_rot90(x):
    rolled = score(np.roll(x, 5)) + 2 * score(np.roll(x, (1, -1), axis=(0, 1)))
    flipped = score(np.flip(x)) + 2 * score(np.flip(x, -1)) + 3 * score(np.flipud(x) * np.fliplr(x))
    return rolled + 0.7 * flipped + 4 * score(np.rot90(x)) + 5 * score(np.rot90(x, k=-1))


@case(normal((2, 3), None), wrt=(0, 1))
def pad_with_an_active_constant(x, c):
    return score(np.pad(x, 1)) + 2 * score(np.pad(x, ((0, 2), (1, 0)), constant_values=c))


@case(normal((3, 4)), normal(2))
def pad_modes_that_copy_elements(x):
    # A pad wider than the array goes round it more than once.
    total = score(np.pad(x, (1, 3), mode="edge")) + 2 * score(np.pad(x, (3, 1), mode="wrap"))
    return total + 3 * score(np.pad(x, (2, 3), "reflect")) + 4 * score(np.pad(x, (3, 2), "symmetric"))


@case(normal((2, 3)))
def pad_modes_that_compute_elements(x):
    total = score(np.pad(x, (1, 2), mode="mean")) + 2 * score(np.pad(x, 2, mode="linear_ramp"))
    return total + 3 * score(np.pad(x, 1, "reflect", reflect_type="odd")) + 4 * score(np.pad(x, 1, "maximum"))


@case(normal((3, 5)))
def sliding_windows_overlap(x):
    windows = np.lib.stride_tricks.sliding_window_view
    return score(windows(x, 3, axis=1)) + 2 * score(windows(x, (2, 2)))


@case(normal((2, 3), (2, 3)), wrt=(0, 1))
def concatenate_and_stack(x, y):
    joined = score(np.concatenate((x, y, x))) + 2 * score(np.concatenate((y[:, :1], x), axis=-1))
    return joined + 3 * score(np.stack((x, y))) + 4 * score(np.stack((y, x * y, x), axis=-1))


@case(normal(3, 3), normal((2, 3), (2, 3)), wrt=(0, 1))
def named_stacks_depend_on_rank(x, y):
    flat = score(np.hstack([x, y])) + 2 * score(np.vstack([y, np.ones(3), x]))
    deep = score(np.dstack([x, y])) + 2 * score(np.column_stack([y, x]))
    return flat + 0.7 * deep + 3 * score(np.concatenate([x, [[1.0, 2.0]], y], axis=None))


@case(normal((2, 2), 2, None), wrt=(0, 1, 2))
def block_r_and_c(a, v, c):
    bordered = np.block([[a, v[:, None]], [v * v, c]])
    return score(bordered) + 2 * score(np.r_[c, v, 0.0, a[1]]) + 3 * score(np.c_[v, a, v * c])


@case(normal((4, 6)))
def splits_with_unused_pieces(x):
    left, _, right = np.split(x, 3, axis=1)
    uneven = np.array_split(x, 3)
    top, bottom = np.vsplit(x, [1])
    others = score(top * bottom) + 2 * score(np.hsplit(x, [1, 4])[1])
    return score(left * np.cos(right)) + 2 * score(uneven[0] * uneven[2]) + 0.7 * others


@case(normal((3, 4), 4), wrt=(0, 1))
def append_delete_and_insert(x, v):
    appended = score(np.append(x, v)) + 2 * score(np.append(x, [v], axis=0))
    deleted = score(np.delete(x, [0, 2], axis=1)) + 2 * score(np.delete(x, slice(1, None, 3)))
    inserted = score(np.insert(x, 1, v, axis=0)) + 2 * score(np.insert(v, [3, 0, 3], x[:, 0]))
    return appended + 0.7 * deleted + 1.3 * inserted


@case(normal((3, 4), 3), normal((4, 2), 1), wrt=(0, 1))
def diag_triangles_and_trace_with_offsets(a, v):
    diagonals = score(np.diag(a)) + 2 * score(np.diag(a, -1)) + 3 * score(np.diag(v, 1))
    triangles = score(np.tril(a)) + 2 * score(np.triu(a, 1)) + 3 * score(np.tril(a, -1))
    return diagonals + 0.7 * triangles + 4 * score(np.trace(a)) + 5 * score(np.trace(a, 1))


@case(normal((3, 2, 4)))
def diagonal_and_trace_of_chosen_axes(x):
    diagonals = score(np.diagonal(x)) + 2 * score(np.diagonal(x, 1, axis1=2, axis2=0))
    others = score(np.triu(x)) + 2 * score(np.diagflat(x[:2, :, 0], -1))
    return diagonals + 3 * score(np.trace(x, offset=1, axis1=0, axis2=-1)) + 0.7 * others


# Products.


@case(normal(3, 3), normal((2, 3), 3), normal(3, (3, 2)), normal((2, 3), (3, 4)), wrt=(0, 1))
def dot_and_matmul_of_vectors_and_matrices(a, b):
    return score(np.dot(a, b)) + 2 * score(np.sin(a) @ b)


@case(
    normal(None, None),
    normal(None, (2, 3)),
    normal(3, None),
    normal((2, 4, 3), 3),
    normal(3, (2, 3, 4)),
    normal((2, 2, 3), (3, 4)),
    normal((2, 3), (2, 3, 4)),
    normal((3, 3, 3), (3, 3, 3)),
    wrt=(0, 1),
)
def dot_of_scalars_and_higher_ranks(a, b):
    return score(np.dot(a, b))


@case(
    normal((2, 4, 3), 3),
    normal(3, (2, 3, 4)),
    normal((2, 2, 3), (3, 4)),
    normal((2, 3), (2, 3, 4)),
    normal((3, 3, 3), (3, 3, 3)),
    normal((2, 1, 2, 3), (3, 3, 2)),
    wrt=(0, 1),
)
def matmul_broadcasts_its_batches(a, b):
    return score(np.matmul(a, b))


@case(complex_normal((2, 3), 3), wrt=(0, 1))
def only_some_complex_products_conjugate(a, v):
    plain = complex_score(a @ v) + 2 * complex_score(np.inner(a, v))
    return plain + 3 * complex_score(np.vdot(a[0], v)) + 4 * complex_score(np.vecdot(v, a))


@case(normal((2, 2, 3), 3, 2), wrt=(0, 1, 2))
def matvec_vecmat_and_vecdot(a, v, u):
    return score(np.matvec(a, v)) + 2 * score(np.vecmat(u, a)) + 3 * score(np.vecdot(a, v))


@case(normal(3, 3), normal((2, 3), 3), normal((2, 3), (4, 3)), wrt=(0, 1))
def outer_inner_and_kron(a, b):
    return score(np.outer(a, b)) + 2 * score(np.inner(a, b)) + 3 * score(np.kron(a, b))


@case(normal((2, 3, 3), (3, 3, 2)), wrt=(0, 1))
def tensordot_with_each_form_of_axes(a, b):
    counted = score(np.tensordot(a, b)) + 2 * score(np.tensordot(a, b, 1))
    paired = score(np.tensordot(a, b, axes=([2, 0], [0, 2]))) + 2 * score(np.tensordot(a, b, (-2, 1)))
    return counted + 0.7 * paired + 3 * score(np.tensordot(a[0, 0], b[0], axes=0))


@case(normal((3, 3), (3, 3)), normal((3, 3), 3), normal((3, 1, 3), (3, 2, 3)), wrt=(0, 1))
def cross_with_broadcasting_and_axis(a, b):
    return score(np.cross(a, b)) + 2 * score(np.cross(a, b, axis=0))


@case(normal((2, 3), (3, 4), 4), wrt=(0, 1, 2))
def einsum_explicit_and_implicit(a, b, v):
    # Without an arrow the free indices come out in alphabetical order, here transposed.
    implicit = score(np.einsum("kj,ji", a, b)) + 2 * score(np.einsum(a, [2, 1], b, [1, 0]))
    three = np.einsum("ij, jk, k -> ki", a, b, v, optimize=True)
    return implicit + 3 * score(three) + 4 * score(np.einsum("ij,k->j", a, v))


@case(normal((2, 2, 3), (2, 3)), normal((2, 1, 2, 3), (4, 3)), normal((2, 3), 3), wrt=(0, 1))
def einsum_with_an_ellipsis(a, b):
    others = score(np.einsum("i...j->j...", a)) + 2 * score(np.einsum("...j,...j", b, np.cos(b)))
    return score(np.einsum("...ij,...j->...i", a, b)) + 0.7 * others


@case(normal((3, 3), (3, 2, 3)), wrt=(0, 1))
def einsum_with_a_repeated_index(a, b):
    alone = score(np.einsum("ii", a)) + 2 * score(np.einsum("ii->i", a))
    return alone + 3 * score(np.einsum("iji,ik->kj", b, a)) + 4 * score(np.einsum("ii,jkj->k", a, b))


@case(normal((1, 3), (2, 3)), normal((2, 1), (2, 3)), normal((2, 3), (1, 1)), wrt=(0, 1))
def einsum_broadcasts_length_one(a, b):
    return score(np.einsum("ij,ij->i", a, b)) + 2 * score(np.einsum("ij,ij->ji", a, b))


# Calculus, signals, constructors and statistics.


@case(normal((3, 5), None), wrt=(0, 1))
def diff_with_order_and_ends(x, c):
    plain = score(np.diff(x)) + 2 * score(np.diff(x, n=2, axis=0)) + 3 * score(np.ediff1d(x))
    return plain + 4 * score(np.diff(x, prepend=c, append=x[:, :1]))


@case(normal((4, 5)))
def gradient_is_one_sided_at_the_edges(x):
    down, across = np.gradient(x, 0.5, 2.0)
    uneven = np.gradient(x, np.array([0.0, 0.7, 1.2, 2.4, 3.0]), axis=1, edge_order=2)
    return score(down) + 2 * score(across) + 3 * score(uneven) + 4 * score(np.gradient(x[0]))


@case(lambda r: (r.normal(size=(3, 4)), np.cumsum(r.uniform(0.5, 1, size=4)), r.uniform(1, 2)), wrt=(0, 1, 2))
def trapezoid_with_active_spacing(y, x, step):
    return score(np.trapezoid(y, x)) + 2 * score(np.trapezoid(y, dx=step, axis=0))


@case(normal(6, 3), normal(5, 4), normal(2, 5), normal(4, 4), wrt=(0, 1))
def convolve_in_each_mode(a, v):
    full, same, valid = np.convolve(a, v), np.convolve(a, v, "same"), np.convolve(a, v, mode="valid")
    return score(full) + 2 * score(same) + 3 * score(valid)


@case(normal(6, 3), normal(5, 4), normal(2, 5), normal(4, 4), wrt=(0, 1))
def correlate_in_each_mode(a, v):
    valid, same, full = np.correlate(a, v), np.correlate(a, v, "same"), np.correlate(a, v, mode="full")
    return score(full) + 2 * score(same) + 3 * score(valid)


@case(
    lambda r: (
        np.array([1.5, -1.0, 0.4, 4.0, 1.3, 2.6]) + r.uniform(-0.1, 0.1, size=6),
        np.arange(4.0) + r.uniform(-0.1, 0.1, size=4),
        r.normal(size=4),
    ),
    wrt=(0, 1, 2),
)
def interp_in_all_three_arguments(x, knots, values):
    # Two points lie outside the knots, where the result is an end value or the given fill.
    filled = np.interp(x, knots, values, left=0.5, right=-0.5)
    return score(np.interp(x, knots, values)) + 2 * score(filled) + 3 * score(np.interp(x[0], knots, values))


@case(uniform(-1, 1, 4, 3), wrt=(0, 1))
def polyval_in_both_orders_and_vander(p, x):
    values = score(np.polyval(p, x)) + 2 * score(np.polynomial.polynomial.polyval(x, p))
    return values + 3 * score(np.polyval(p, x[0])) + 4 * score(np.vander(x, 4))


@case(normal(6))
def bincount_weights(w):
    bins = np.array([3, 0, 3, 1, 0, 3])
    return score(np.bincount(bins, weights=w)) + 2 * score(np.bincount(bins, w * w, minlength=6))


@case(normal(None, None), normal(2, None), wrt=(0, 1))
def linspace_with_active_ends(a, b):
    grid, step = np.linspace(a, b, 4, endpoint=False, retstep=True)
    return score(np.linspace(a, b, 5)) + 2 * score(grid * step) + 3 * score(np.logspace(a / 4, b / 4, 3))


@case(normal(3, 2, None), wrt=(0, 1, 2))
def full_and_meshgrid(x, y, c):
    filled = score(np.full((2, 2), c)) + 2 * score(np.full((2, 3), x)) + 3 * score(np.full_like(y, c))
    across, down = np.meshgrid(x, y)
    rows, columns = np.meshgrid(x, y, indexing="ij", sparse=True)
    return filled + 4 * score(across * np.cos(down)) + 5 * score(rows * columns**2)


@case(normal((3, 5), 5), wrt=(0, 1))
def cov_and_corrcoef(x, y):
    plain = score(np.cov(x)) + 2 * score(np.cov(x, rowvar=False, bias=True)) + 3 * score(np.cov(y))
    weighted = np.cov(x, y, ddof=2, aweights=[1.0, 2.0, 0.5, 1.5, 1.0])
    return plain + 4 * score(weighted) + 5 * score(np.corrcoef(x, y))


# Array methods.


@case(normal((3, 4)))
def reduction_methods(x):
    moments = score(x.sum(0)) + 2 * score(x.mean(axis=1)) + 3 * score(x.var(0, ddof=1)) + 4 * x.std()
    extremes = score(x.max(1)) + 2 * score(x * x.min(axis=0, keepdims=True)) + 3 * score(x.prod(-1))
    return moments + 0.7 * extremes + 5 * score(x.cumsum(1)) + 6 * score(x.cumprod(axis=0))


@case(normal((2, 3, 2)))
def shape_methods_take_loose_or_packed_arguments(x):
    turned = score(x.transpose(1, 2, 0)) + 2 * score(x.transpose((2, 0, 1))) + 3 * score(x.swapaxes(0, 1))
    shaped = score(x.reshape(3, 4).T) + 2 * score(x.reshape((6, -1)).T) + 3 * score(x.flatten("F"))
    return turned + 0.7 * shaped + 4 * score(x[:1].squeeze(0)) + 5 * score(x.repeat(2, axis=1))


@case(normal((3, 3), 3), wrt=(0, 1))
def other_array_methods(a, v):
    picked = score(a.diagonal(1)) + 2 * score(a.trace()) + 3 * score(a.take([2, 2, 0], axis=1))
    same = score(a.astype(np.float64).conj().real) + 2 * math.sin(a.item(5) * v.tolist()[1])
    return picked + 0.7 * same + 4 * score(a.dot(v)) + 5 * score(a.clip(-0.4, 0.6))


# Fourier transforms.


@case(normal(5), complex_normal(4), complex_normal((2, 3)))
def fft_and_ifft(x):
    return complex_score(np.fft.fft(x)) + 2 * complex_score(np.fft.ifft(x))


@case(normal((4, 3)), complex_normal((5, 2)))
def fft_crops_pads_and_scales(x):
    cropped, padded = np.fft.fft(x, n=3, axis=0), np.fft.fft(x, 5, norm="ortho")
    inverse = np.fft.ifft(0.3 * x, n=6, axis=0, norm="forward")
    return complex_score(cropped) + 2 * complex_score(padded) + 3 * complex_score(inverse)


@case(normal(6), normal(7), normal((2, 5)))
def rfft_of_odd_and_even_lengths(x):
    resized = complex_score(np.fft.rfft(x, n=4)) + 2 * complex_score(np.fft.rfft(x, 9, norm="ortho"))
    return complex_score(np.fft.rfft(x)) + 0.7 * resized


@case(complex_normal(4), complex_normal((2, 4)), normal(4))
def irfft_to_odd_and_even_lengths(z):
    # The imaginary part of the first term is ignored, and of the last one for even lengths.
    whole = score(np.fft.irfft(z)) + 2 * score(np.fft.irfft(z, n=7))
    return whole + 3 * score(np.fft.irfft(z, 4, norm="forward")) + 4 * score(np.fft.irfft(z, 10, norm="ortho"))


@case(normal((3, 4)), normal((2, 4, 3)))
def transforms_over_several_axes(x):
    full = complex_score(np.fft.fft2(x)) + 2 * complex_score(np.fft.ifft2(x, s=(2, 5)))
    filtered = np.fft.irfft2(0.1 * np.fft.rfft2(x) ** 2, s=x.shape[-2:])
    return full + 3 * score(filtered) + 4 * complex_score(np.fft.fftn(x, norm="ortho"))


@case(normal((3, 5)), normal((4, 3)))
def fftshift_is_not_its_own_inverse_at_odd_lengths(x):
    return score(np.fft.fftshift(x)) + 2 * score(np.fft.ifftshift(x, axes=-1))


# Random draws: the derivative holds the underlying random numbers fixed.


@case(lambda r: (r.normal(size=3), r.uniform(0.5, 1)), uniform(0.5, 1, None, (2, 1)), wrt=(0, 1))
def normal_draws_with_active_loc_and_scale(loc, scale):
    rng = np.random.default_rng(7)
    first = rng.normal(loc, scale, size=(2, 3))
    second = rng.normal(scale=scale, loc=first)
    return score(first) + 2 * score(second) + 3 * score(loc + scale * rng.standard_normal(3))


@case(lambda r: (r.uniform(-1, 0, size=3), r.uniform(0.3, 0.6)), wrt=(0, 1))
def other_draws_with_active_loc_and_scale(loc, scale):
    rng = np.random.default_rng(11)
    shifted = score(rng.laplace(loc, scale)) + 2 * score(rng.gumbel(loc, scale))
    positive = score(rng.exponential(scale, size=4)) + 2 * score(rng.lognormal(loc, scale))
    return shifted + 0.7 * positive + 3 * score(rng.uniform(loc, scale)) + 4 * score(rng.logistic(loc, scale))
