"""Calls: helpers, closures, higher-order functions, methods, and code with no source."""

import contextlib
import functools
import logging
import math
import operator

import numpy as np
import numpy as onp
from numpy import cos as sin

from support.case import case

logger = logging.getLogger(__name__)


def softplus(z):
    return np.log1p(np.exp(z))


def layer(w, x):
    return softplus(w @ x)


@case(lambda r: (r.normal(size=(3, 3)), r.normal(size=3)), wrt=(0, 1), native=True)
def helpers_nested_and_reused(w, x):
    return softplus(np.sum(layer(w, layer(w, x)) * x))


def wave(t, amplitude=1.5, frequency=2.0, phase=0.25):
    return amplitude * math.sin(frequency * t + phase)


@case(lambda r: (r.normal(), r.normal()), wrt=(0, 1), native=True)
def defaults_and_keywords_out_of_order(x, y):
    return wave(x) * wave(y, phase=x * y, amplitude=x) + wave(frequency=y, t=0.7)


def horner(t, *coefficients, scale=1.0, **extra):
    value = 0.0
    for c in coefficients:
        value = value * t + c
    return scale * value + math.sin(extra.get("shift", 0.5) * t)


def forwarded(*args, **kwargs):
    return horner(*args, **kwargs) ** 2


@case(lambda r: (r.normal(size=3), r.normal()), wrt=(0, 1))
def star_arguments_forwarded(c, t):
    options = {"scale": c[0] * t, "shift": c[1]}
    return forwarded(t, *c, 2.0, **options) + forwarded(*(c[2], t), t * t)


@case(lambda r: (r.normal(), r.normal(), r.normal(), r.normal()), wrt=(0, 1, 3))
def wrt_reaches_into_star_args(x, *rest):
    return math.sin(x * rest[0]) * rest[1] + rest[-1] ** 3 * x


def polar(x, y):
    return math.hypot(x, y), math.atan2(y, x), x > 0


@case(lambda r: (r.uniform(1, 2), r.uniform(1, 2)), wrt=(0, 1), native=True)
def several_results_some_unused(x, y):
    radius, angle, right = polar(x, y)
    _, turned, _ = polar(-angle, radius * y)
    return radius * math.sin(turned) * right + polar(x * y, 1.0)[0]


def gaussian(x, centre):
    return np.exp(-((x - centre) ** 2)) * centre


@case(lambda r: (r.normal(size=3), r.normal(size=3)), native=True)
def one_helper_with_active_and_inactive_arguments(x, data):
    constant = gaussian(data, 0.5)
    return np.sum(gaussian(x, data) * constant + gaussian(data, x[0]) * gaussian(x, x[::-1]))


def power_by_squaring(x, n):
    if n == 0:
        return 1.0
    half = power_by_squaring(x, n // 2)
    return half * half * x if n % 2 else half * half


@case(lambda r: (r.uniform(0.8, 1.2), 11), lambda r: (r.uniform(0.8, 1.2), 0))
def recursion(x, n):
    return math.sin(power_by_squaring(x, n) * x)


@case(lambda r: (r.uniform(0.5, 1), 0.7, 4))
def recursion_swaps_active_and_inactive_arguments(a, b, depth):
    if depth == 0:
        return a * math.sin(b)
    left = recursion_swaps_active_and_inactive_arguments(b, a * a, depth - 1)
    return left * math.cos(recursion_swaps_active_and_inactive_arguments(a, 0.3, depth - 1))


def shrink(x):
    return x * x if x < 0.5 else math.sin(x) * stretch(0.4 * x)


def stretch(x):
    return x + shrink(1.3 * x) * x


@case(lambda r: (r.uniform(2.5, 3),), lambda r: (r.uniform(0.1, 0.3),))
def mutual_recursion_with_data_dependent_depth(x):
    return shrink(x) * stretch(x)


@case(lambda r: (r.normal(size=3), r.normal()), wrt=(0, 1), native=True)
def closure_reads_an_active_variable(x, a):
    scale = a * a

    def bump(t):
        return np.sin(scale * t) + x

    return np.sum(bump(bump(x)) * bump(1.0))


@case(lambda r: (r.normal(size=4),), native=True)
def closure_writes_a_nonlocal(x):
    total = 0.5

    def absorb(value):
        nonlocal total
        total = math.sin(total * value) + value

    absorb(x[0])
    early = total
    for i in range(1, 4):
        absorb(x[i] * early)
    return total * early


@case(lambda r: (r.normal(), r.normal()), wrt=(0, 1))
def closure_sees_rebinding_and_default_does_not(x, y):
    k = x * x

    def late(t):
        return math.sin(k * t)

    def early(t, k=k):
        return math.cos(k * t)

    first = late(y)
    k = x * y
    return first * late(y) + early(y) * k


@case(lambda r: (r.normal(size=3), r.normal()), wrt=(0, 1))
def lambdas_made_in_a_loop_share_its_variable(x, t):
    # Every one of the shared lambdas sees the last c.
    shared, bound = [], []
    for c in np.sin(x):
        shared.append(lambda u: math.sin(c * u))  # noqa: B023
        bound.append(lambda u, c=c: c * u * u)
    for i in range(3):
        t = shared[i](t) + bound[i](t)
    return t


def moving_average(rate):
    level = 1.0

    def update(value):
        nonlocal level
        level = level + rate * (value * value - level)
        return level

    return update


@case(lambda r: (r.normal(size=4), r.uniform(0.2, 0.8)), wrt=(0, 1))
def returned_closures_keep_separate_state(x, rate):
    fast, slow = moving_average(rate), moving_average(rate * rate)
    total = 0.0
    for value in x:
        total += fast(value) / slow(value)
    return total


def make_loss(data, power):
    def loss(w):
        return np.sum(np.tanh(data @ w) ** power)

    return loss


# One code object, two sets of cells: a cache keyed on the code alone confuses them.
case(lambda r: (r.normal(size=2),), name="made_by_a_factory")(make_loss(np.eye(3, 2) + 0.5, 2))
case(lambda r: (r.normal(size=2),), name="made_by_the_same_factory")(make_loss(np.tri(4, 2), 3))

FIRST, SECOND = (lambda x: np.sum(np.sin(x) * x)), (lambda x: np.sum(np.exp(x) * x))
case(lambda r: (r.normal(size=3),), name="second_lambda_on_its_line")(SECOND)


def midpoint_rule(f, low, high, n):
    h = (high - low) / n
    total = 0.0
    for i in range(n):
        total += f(low + (i + 0.5) * h)
    return total * h


@case(lambda r: (r.uniform(0.5, 1), r.uniform(1, 2)), wrt=(0, 1))
def function_passed_as_an_argument(a, b):
    # The second call has constant limits: all its activity is inside the lambda.
    direct = midpoint_rule(math.sin, a, b, 3) * midpoint_rule(softplus, 0.0, b, 2)
    return direct + midpoint_rule(lambda t: math.exp(-a * b * t * t), 0.0, 1.0, 4)


ACTIVATIONS = {"tanh": np.tanh, "softplus": softplus, "cube": lambda z: z**3}


@case(
    lambda r: (r.normal(size=3), np.sin, ("tanh", "cube", "softplus")),
    lambda r: (r.normal(size=3), softplus, ("cube", "tanh")),
)
def callee_known_only_at_run_time(x, last, names):
    y = x
    for name in names:
        y = ACTIVATIONS[name](y) + 0.5 * x
    return np.sum(last(y) * x)


@case(lambda r: (r.normal(size=3), r.normal()), wrt=(0, 1))
def partial_holds_active_arguments(x, a):
    ripple = functools.partial(wave, amplitude=a * a, phase=x[0])
    scaled = functools.partial(np.multiply, x)
    return ripple(x[1]) * ripple(0.5, phase=x[2]) * np.sum(np.sin(scaled(a)))


@case(lambda r: (r.normal(size=4), r.normal(size=(3, 2, 2))), wrt=(0, 1))
def reduce_and_the_operator_module(x, matrices):
    folded = functools.reduce(lambda total, v: math.sin(total) * v + v, x[1:], x[0])
    product = functools.reduce(operator.matmul, matrices)
    first, last = operator.itemgetter(0, -1)(x)
    ratio = operator.truediv(operator.neg(first), operator.add(2.0, operator.pow(last, 2)))
    return folded * np.sum(np.sin(product)) + ratio * functools.reduce(operator.mul, x)


def squashed(gain):
    def decorate(function):
        @functools.wraps(function)
        def wrapper(x, *args, **kwargs):
            return np.tanh(gain * function(x * x, *args, **kwargs))

        return wrapper

    return decorate


@squashed(0.5)
def energy(x, stiffness):
    return stiffness * np.sum(x * x)


@case(lambda r: (r.uniform(0.3, 0.9, size=3), r.uniform(0.5, 1)), wrt=(0, 1))
@squashed(0.3)
def wraps_decorator_changes_the_result(x, k):
    # inspect.getsource follows __wrapped__, and so shows a function that is not the one called.
    return energy(x, stiffness=k) * x[0] + k


@case(lambda r: (r.normal(size=4), r.normal(size=4)), wrt=(0, 1))
def map_filter_and_sum(x, y):
    waves = list(map(wave, x, y))
    positive = filter(lambda v: v > 0, map(math.cos, x * y))
    return sum(waves, x[0]) * sum(v**k for k, v in enumerate(positive, 2))


@case(lambda r: (r.normal(size=5), r.normal()), wrt=(0, 1))
def sorted_with_a_key(x, centre):
    # The key only orders: centre gets nothing through it.
    total = 0.5
    for value in sorted(x, key=lambda v: abs(v - centre), reverse=True)[1:]:
        total = math.sin(total * centre) + value * value
    return total


@case(lambda r: (r.normal(size=5), r.normal()), wrt=(0, 1))
def builtin_min_max_and_abs(x, a):
    clamped = max(-0.5, min(a * x[0], 0.5, x[1]))
    nearest = min(x, key=lambda v: (v - a) ** 2)
    height, where = max((math.sin(v * a), v) for v in x)
    return math.exp(clamped) * abs(nearest - 3 * a) + height * where * max(x)


class Spring:
    EXPONENT = 3

    def __init__(self, stiffness, rest=1.0):
        self.stiffness = stiffness
        self.rest = rest

    def force(self, length):
        return self.stiffness * (length - self.rest) ** self.EXPONENT

    def work(self, length):
        return self.force(length) * (length - self.rest) / (self.EXPONENT + 1)

    @property
    def compliance(self):
        return 1.0 / self.stiffness

    @compliance.setter
    def compliance(self, value):
        self.stiffness = 1.0 / value

    @staticmethod
    def in_series(a, b):
        return a * b / (a + b)

    @classmethod
    def from_period(cls, period):
        return cls((2 * math.pi / period) ** 2)


class DampedSpring(Spring):
    EXPONENT = 1

    def __init__(self, stiffness, damping=0.3):
        super().__init__(stiffness, rest=damping * damping)
        self.damping = damping

    def force(self, length):
        return super().force(length) * math.exp(-self.damping * length)


@case(lambda r: (r.uniform(1, 2), r.uniform(2, 3)), wrt=(0, 1))
def methods_bound_and_unbound(k, length):
    spring = Spring(k * k, rest=math.sin(k))
    pull = spring.force
    return pull(length) * Spring.work(spring, 2.0) + Spring(2.0).work(length)


@case(lambda r: (r.uniform(1, 2), r.uniform(2, 3)), wrt=(0, 1))
def property_getter_and_setter(k, length):
    spring = Spring(k * k)
    before = spring.compliance
    spring.compliance += length * k
    return spring.force(length) * math.sin(before)


@case(lambda r: (r.uniform(4, 5), r.uniform(2, 3)), wrt=(0, 1))
def static_and_class_methods(period, length):
    a, b = Spring.from_period(period), DampedSpring.from_period(period * length)
    return a.in_series(a.force(length), b.force(length)) * Spring.in_series(period, 2.0)


@case(lambda r: (r.uniform(1, 2), r.uniform(0.2, 0.6), r.uniform(2, 3)), wrt=(0, 1, 2))
def inheritance_and_super(k, damping, length):
    # One call site in work reaches two different force methods.
    total = 1.0
    for spring in (Spring(k), DampedSpring(k * k, damping)):
        total = total * spring.work(length) + damping
    return total


case(lambda r: (r.uniform(2, 3),), name="bound_method_as_the_function")(DampedSpring(1.5).work)


class Polynomial:
    def __init__(self, coefficients):
        self.coefficients = coefficients

    def __add__(self, other):
        return Polynomial(self.coefficients + other.coefficients)

    def __mul__(self, factor):
        return Polynomial(self.coefficients * factor)

    def __rmul__(self, factor):
        # Deliberately not the same as __mul__: it scales the variable.
        return Polynomial(self.coefficients * factor ** np.arange(len(self)))

    def __neg__(self):
        return self * -1.0

    def __iadd__(self, other):
        self.coefficients = self.coefficients + other.coefficients
        return self

    def __len__(self):
        return len(self.coefficients)

    def __getitem__(self, k):
        return self.coefficients[k]

    def __call__(self, t):
        return np.sum(self.coefficients * t ** np.arange(len(self)))


@case(lambda r: (r.normal(size=3), r.uniform(0.5, 1)), wrt=(0, 1))
def overloaded_operators(c, a):
    p = Polynomial(np.sin(c))
    alias = p
    q = p * a + a * -p
    p += q
    return math.sin(alias[2] * q[0]) + q[2] * p[1]


@case(lambda r: (r.normal(size=3), r.uniform(0.5, 1)), wrt=(0, 1))
def callable_object(c, t):
    p = Polynomial(c * c)
    return math.sin(p(t)) * midpoint_rule(p, 0.0, 1.0, 3)


LATEST = 0.0
SHELF = {}


def remember(value):
    global LATEST
    LATEST = value * value


def recall():
    return np.sin(LATEST)


@case(lambda r: (r.normal(size=3),))
def value_travels_through_a_global_name(x):
    # Neither call shows a flow: one returns nothing and the other takes nothing.
    remember(x)
    return np.sum(recall() * x)


def shelve(key, value):
    SHELF[key] = value


@case(lambda r: (r.normal(size=3),))
def value_travels_through_a_global_dict(x):
    shelve("hidden", np.sin(x) * x)
    return np.sum(SHELF["hidden"] ** 2 * x)


def reported(label, value):
    assert np.all(np.isfinite(value)), f"{label} is {value!r}"
    logger.debug("%s: mean %.3f", label, np.mean(value))
    print(f"{label:>8}", np.array2string(value, precision=2), "%.2e" % np.median(value))
    return value


@case(lambda r: (r.normal(size=3),))
def logging_and_formatting_of_active_values(x):
    y = reported("input", np.sin(x))
    summary = "largest {:.2f}, all {}".format(y.max(), str(y.tolist()))
    return np.sum(reported(summary, y * x) ** 2)


def d(x, dx):
    return x * np.sin(dx)


def push(stack, pop):
    return stack * np.exp(pop)


def unbroadcast(dy, y):
    return dy * dy + y


@case(lambda r: (r.normal(size=3), r.normal()), wrt=(0, 1), native=True)
def helpers_named_like_the_runtime(x, dx):
    stack = d(dx, x)
    for _ in range(2):
        stack = np.tanh(push(stack, dx)) + d(x, dx)
    return np.sum(unbroadcast(stack, dx) * x)


@case(lambda r: (r.normal(size=3),), native=True)
def imports_that_mislead(x):
    # In this module sin is the cosine.
    np = onp.tanh(x)
    return onp.sum(sin(np * x) * onp.sin(np))


@case(lambda r: (r.normal(size=3),))
def import_inside_the_function(x):
    import numpy.linalg as la
    from math import tanh as softplus

    return softplus(0.3 * la.norm(x)) * layer(np.ones(3), x)


class Scaled:
    def __init__(self, spring, factor):
        self.spring, self.factor = spring, factor

    def __enter__(self):
        self.spring.stiffness = self.spring.stiffness * self.factor
        return self.spring

    def __exit__(self, *error):
        self.spring.stiffness = self.spring.stiffness + self.factor


@case(lambda r: (r.uniform(1, 2), r.uniform(2, 3)), wrt=(0, 1), opaque=True)
def context_manager_computes_on_entry_and_exit(k, length):
    spring = Spring(k)
    with Scaled(spring, length * k) as stiffer:
        inside = stiffer.force(length)
    return np.log(inside) * spring.force(length)


def quiet_logarithm(z):
    with np.errstate(divide="ignore"), contextlib.nullcontext(z * z) as square:
        return np.log(square) * z


@case(lambda r: (r.uniform(0.5, 2, size=3),))
def callee_returns_from_inside_a_with(x):
    return np.sum(np.sin(quiet_logarithm(x)) * x)


BUILT = {"np": np}
exec("def mystery(a, b):\n    return np.sin(a * b) + a * np.sum(b * b)", BUILT)
mystery = BUILT["mystery"]


@case(lambda r: (r.normal(size=3), r.normal()), wrt=(0, 1), opaque=True)
def callee_without_source(x, a):
    y = x * x
    for _ in range(2):
        y = np.tanh(mystery(a, y))
    return np.sum(y * x)


@case(lambda r: (r.normal(size=3), r.normal(size=3)))
def callee_without_source_on_inactive_values(x, data):
    return np.sum(np.sin(x * mystery(0.5, data)))


def orbit(z, rate, n):
    for _ in range(n):
        z = rate * z * (1 - z)
        yield z


def trajectory_cost(z, rate):
    return sum(k * point**2 for k, point in enumerate(orbit(z, rate, 4), 1))


@case(lambda r: (r.uniform(0.2, 0.8), r.uniform(2, 3)), wrt=(0, 1), opaque=True)
def generator_consumed_in_a_helper(z, rate):
    return math.sin(trajectory_cost(z * z, rate)) * rate


@case(lambda r: (r.uniform(0.2, 0.8), r.uniform(2, 3)), wrt=(0, 1), opaque=True)
def generator_left_unfinished(z, rate):
    points = orbit(z, rate, 10**9)
    total = next(points) * next(points)
    for k, point in enumerate(points):
        total = np.sin(total) + point * z
        if k == 2:
            break
    return total


def solve_or_damp(a, b):
    try:
        factor = np.linalg.cholesky(a)
    except np.linalg.LinAlgError:
        factor = a @ a + np.eye(2)
    return np.linalg.solve(factor, b)


@case(lambda r: (r.normal(size=2), 3.0), lambda r: (r.normal(size=2), -0.1), opaque=True)
def callee_catches_an_exception(x, shift):
    return np.sum(np.sin(solve_or_damp(np.outer(x, x) + shift * np.eye(2), x)))
