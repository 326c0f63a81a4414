"""Straight-line code: arithmetic, broadcasting, dtypes, signatures and names."""

import math

import numpy as np
from numpy import sin as s

from support.case import case

GRAVITY = 9.81
WEIGHTS = np.array([0.5, -1.5, 2.0])


@case(lambda r: (r.normal(), r.uniform(1, 2)), wrt=(0, 1), native=True)
def arithmetic(x, y):
    return (x * y - x / y + 3.0) * -x + (+y - 2) / (1 + x * x)


@case(lambda r: (r.uniform(0.5, 2), r.uniform(0.5, 2)), wrt=(0, 1), native=True)
def powers(x, y):
    return x**y + 2.0**x * y**3 + x**-2 * pow(y, 0.5) + x**x


@case(
    lambda r: (r.uniform(7.1, 7.4), r.uniform(2.0, 2.2)),
    lambda r: (-r.uniform(7.1, 7.4), r.uniform(2.0, 2.2)),
    wrt=(0, 1),
    native=True,
)
def modulo_and_floor_division(x, y):
    quotient, remainder = divmod(x * y, y + 3.5)
    return (x % y) ** 2 + (x // y) * x * y + quotient * math.sin(remainder)


@case(lambda r: (r.uniform(0.1, 0.8), r.uniform(-2, -1)), wrt=(0, 1), native=True)
def math_trigonometry(x, y):
    direct = math.sin(x * y) * math.cos(y) + math.tan(x) * math.atan2(x, y)
    return direct * math.asin(x) + math.acos(x * x) * math.atan(y) + math.hypot(x, y)


@case(lambda r: (r.uniform(0.2, 0.8),), native=True)
def math_exponentials(x):
    a = math.exp(x) * math.log(x) + math.log1p(x) * math.expm1(x) + math.log10(x) * math.log2(x)
    b = math.sinh(x) * math.cosh(a) + math.tanh(a) * math.sqrt(x) + math.erf(x)
    return b * math.asinh(x) + math.atanh(x) * math.acosh(1 + x) + math.fabs(-x) ** 3


@case(lambda r: (r.uniform(2, 3), r.uniform(4, 5)), wrt=(0, 1))
def math_log_with_active_base(x, base):
    return math.log(x * x, base) * math.pow(base, x / 3)


@case(lambda r: (r.uniform(2.1, 2.4),), lambda r: (-r.uniform(2.1, 2.4),), native=True)
def float_keeps_the_derivative_and_int_drops_it(x):
    return float(x * x) * x + int(x * x) * math.sin(x) + round(x) * abs(x)


@case(
    lambda r: (r.normal(), r.normal(size=(2, 3))),
    lambda r: (r.normal(size=(2, 3)), r.normal()),
    lambda r: (r.normal(), r.normal()),
    wrt=(0, 1),
    native=True,
)
def broadcast_scalar(a, b):
    return np.sum(np.sin(a * b + a) / (2.0 + b * b))


@case(
    lambda r: (r.normal(size=3), r.normal(size=(2, 3))),
    lambda r: (r.normal(size=(4, 2, 3)), r.normal(size=3)),
    lambda r: (r.normal(size=3), r.normal(size=(3, 3))),
    wrt=(0, 1),
    native=True,
)
def broadcast_leading_axes(a, b):
    return np.sum(np.cos(np.exp(0.3 * a) - b) * a)


@case(
    lambda r: (r.normal(size=(4, 1)), r.normal(size=(1, 3))),
    lambda r: (r.normal(size=(2, 1, 3)), r.normal(size=(4, 1))),
    lambda r: (r.normal(size=(4, 3)), r.normal(size=(4, 3))),
    lambda r: (r.normal(size=(1, 1)), r.normal(size=(4, 3))),
    wrt=(0, 1),
    native=True,
)
def broadcast_size_one_axes(a, b):
    return np.sum(np.tanh(a * b + np.sin(a)) * b)


@case(lambda r: (r.normal(size=1), r.normal(size=5)), lambda r: (r.normal(), r.normal(size=5)), native=True)
def broadcast_against_inactive_data(x, data):
    # Only the inactive operand says that the sum is longer than x.
    return np.sum(np.sin(x * x + data))


@case(lambda r: (r.normal(size=4), r.normal(size=3)), wrt=(0, 1), native=True)
def broadcast_with_new_axes(a, b):
    gap = np.sin(a)[:, None] - b[np.newaxis, :]
    return np.sum(np.exp(-gap * gap) * b)


@case(lambda r: (np.array(r.normal()), r.normal(size=3)), wrt=(0, 1), native=True)
def zero_dimensional_array(a, x):
    return np.sum(np.sin(a * x)) * np.cos(a)


@case(lambda r: (r.normal(), r.normal(size=0)), lambda r: (r.normal(), r.normal(size=3)), native=True)
def empty_array(a, data):
    return np.sum(np.exp(a * data)) + a**3


@case(
    lambda r: (r.normal(size=(2, 3)).astype(np.float32), np.float32(r.normal())),
    lambda r: (r.normal(size=(2, 3)), r.normal()),
    wrt=(0, 1),
    native=True,
)
def float32_stays_float32(x, a):
    return np.sum(np.tanh(0.5 * x + a) ** 2 * x)


@case(lambda r: (r.normal(size=3).astype(np.float32), r.normal(size=(2, 3))), wrt=(0, 1), native=True)
def float32_mixed_with_float64(x, w):
    return np.sum(np.sin(x * w) * x)


@case(lambda r: (r.normal(size=4), r.integers(1, 5, size=4), 3), native=True)
def integer_arguments(x, counts, n):
    return np.sum(np.sin(x * counts) ** n / counts) / n


@case(lambda r: (r.normal(),), lambda r: (r.normal(size=(2, 3)),), native=True)
def reassignment(x):
    y = x * x
    x = np.sin(x) * y
    y = x * np.cos(y)
    x = x * y + x
    return np.sum(x * x)


@case(lambda r: (r.normal(), r.normal(), r.normal()), wrt=(0, 1, 2), native=True)
def simultaneous_swap(a, b, c):
    a, b = b, a * math.sin(b)
    a, b, c = c * a, a, b
    p = q = a * c
    return math.sin(p) + b * b * q + c**3


@case(lambda r: (r.normal(size=3), r.normal(size=(2, 3)), r.normal()), wrt=(0, 1, 2), native=True)
def unused_arguments_and_results(x, unused, overwritten):
    _ = np.exp(x * overwritten)
    overwritten = 2.0
    return np.sum(np.sin(x) ** 2) * overwritten


@case(lambda r: (r.normal(size=(2, 3)),), native=True)
def constant_result(x):
    return 1.5 * x.shape[1] ** 2 + len(x) * x.ndim + x.size


@case(lambda r: (r.normal(), r.normal()), wrt=(0, 1), native=True)
def argument_returned_unchanged(x, y):
    return y


@case(lambda r: (r.uniform(1, 2),), lambda r: (r.uniform(1, 2, size=3),), native=True)
def same_variable_on_both_sides(x):
    y = x * x
    z = y + y
    return np.sum(np.sin(z) * (x - x + 1) + z / z * y)


@case(lambda r: (r.normal(size=3), r.normal(size=3)), wrt=(0, 1), native=True)
def sum_hands_one_adjoint_to_both_operands(x, y):
    # Accumulating in place into the adjoint of a must not reach the adjoint of b.
    a, b = np.sin(x), np.cos(y)
    early = a * a
    total = a + b
    return np.sum(np.exp(total) * early)


@case(lambda r: (r.normal(size=2), 3, r.normal(size=(3, 2)), r.normal()), wrt=(3, 0), native=True)
def wrt_out_of_order(x, n, data, a):
    return np.sum(np.sin(a * data + x * x) ** n)


@case(lambda r: (r.normal(size=3),), lambda r: (r.normal(size=3), 0.3), native=True)
def default_argument(x, scale=1.7):
    return np.sum(np.sin(scale * x) * x)


@case(lambda r: (r.normal(size=3), r.normal()), wrt=(0, 1))
def positional_only_and_keyword_only(x, /, a, *, power=3, shift=0.25):
    return np.sum(np.cos(a * x + shift) ** power)


@case(lambda r: (r.normal(), r.normal(), r.normal()), wrt=(0, 1, 2), native=True)
def names_like_generated_ones(x, dx, bx):
    _stack = x * dx
    d_x = x_bar = math.sin(bx * _stack)
    _t0 = _t1 = d_x * x
    for _i in range(2):
        _stack = math.cos(_stack) * _t0 + x_bar
    ddx, srcdiff, _return = _stack * bx, _t1 * dx, x * x
    return ddx * srcdiff + _return * _stack


@case(lambda r: (r.normal(size=3), r.normal()), wrt=(0, 1), native=True)
def np_and_builtins_shadowed(x, np):
    # The derivative of sin needs a cosine, which these names no longer lead to.
    math, cos, sum, range = s(x * np), np * np, x * x, 2.0
    return (math * sum + s(cos) * range).sum()


@case(lambda r: (r.normal(size=3),), native=True)
def function_imported_under_another_name(x):
    sin = np.exp
    return np.sum(s(x * x) * sin(x))


@case(lambda r: (r.normal(size=3), r.uniform(1, 2)), wrt=(0, 1), native=True)
def module_constants(x, length):
    period = 2 * math.pi * math.sqrt(length / GRAVITY)
    return np.sum(WEIGHTS * np.cos(np.pi * x / period)) * np.e


@case(lambda r: (r.normal(size=3),), native=True)
def annotations_and_docstring(x: np.ndarray) -> float:
    """Neither this text nor the annotations change the result."""
    total: float
    wave: np.ndarray = np.sin(x) * x
    total = np.sum(wave * wave)
    return total
