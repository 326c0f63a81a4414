"""Small Python idioms from whole programs, each against finite differences."""

import bisect
import copy
import dataclasses
import enum
import functools
import heapq
import math
import operator
import random
import sys
from collections import Counter, OrderedDict, deque
from fractions import Fraction

import numpy as np
import pytest

import srcdiff
from support import rule_checks as checks
from support.rule_checks import Point

X = np.array([0.4, -1.3, 0.9, 1.7, -0.2, 0.6])
IDIOMS = []


def idiom(function):
    IDIOMS.append(function)
    return function


@idiom
def assigned_on_some_trips(x):
    total = 0
    for i, value in enumerate(x):
        if i % 3 == 0:
            scaled = x * value
        total += scaled[i] * value
    return total


@idiom
def none_until_the_first_trip(x):
    product = None
    for value in x:
        product = value * x if product is None else product * value
    return product


@idiom
def flags_made_python_booleans(x):
    return (bool(x[0] > 0) + bool(x[2] > 0)) * [x[0], x[1]][bool(x[3] > 0)]


@idiom
def priority_queue(x):
    queue, ordered = [], []
    for position, value in enumerate(x):
        heapq.heappush(queue, (value * value, position))
        bisect.insort(ordered, value)
    heapq.heappop(queue)
    return heapq.heappop(queue)[0] * ordered[bisect.bisect(ordered, x[0])]


class OnesByDefault(dict):
    def __missing__(self, key):
        return 1.0


@idiom
def missing_keys(x):
    sums, products = Counter(), OnesByDefault()
    for position, value in enumerate(x):
        sums[position % 2] += value
        products[position % 2] *= value
    return sums[0] * products[1] + sums[5]


@idiom
def items_of_unknown_type(x):
    table = OrderedDict(name="plate", ratios=[x[0], x[1] * x[2]])
    first, second = reversed(table.popitem()[1])
    return np.array([[1, first], [second, 1]])


class Settings:
    def __init__(self, **values):
        self.__dict__.update(values)

    def __array__(self, dtype=None, copy=None):
        return self.rate * self.weights


@idiom
def attributes_as_a_dict(x):
    settings = Settings(rate=x[0], weights=x)
    vars(settings)["rate"] *= x[1]
    return np.asarray(settings) * next(iter(settings.__dict__.values()))


@dataclasses.dataclass
class Pair:
    first: float
    second: float


@idiom
def fields_of_a_dataclass(x):
    pair = Pair(x[0], x[1])
    return math.prod(getattr(pair, field.name) for field in dataclasses.fields(pair))


@idiom
def methods_as_functions(x):
    np.testing.assert_array_less(x, 5)
    return np.ndarray.sum(x * x) * operator.methodcaller("max")(x)


@idiom
def deleted_variables(x):
    factor, total = x[0], 1.0
    for value in x:
        try:
            total *= factor
            del factor
        except NameError:
            total += value
    return total


@idiom
def pattern_and_comprehension_share_a_name(x):
    match x[0], x[1]:
        case item, other:
            product = item * other
    return product * sum([item * item for item in x]) + item


class Length:
    def __init__(self, value):
        self.value = value

    def __add__(self, other):
        return self.value + other.value


class Factor(Length):
    def __radd__(self, other):
        return self.value * other.value


@idiom
def reflected_method_of_a_subclass_goes_first(x):
    return Length(x[0]) + Factor(x[1])


@idiom
def copies_keep_the_memory_order(x):
    columns = np.asfortranarray(np.outer(x, x * x))
    return copy.copy(columns).ravel("K") * copy.deepcopy(columns).ravel("K")


@idiom
def helper_found_by_name(x):
    return globals()["methods_as_functions"](x)


@idiom
def conjugate_of_a_real_array_is_itself(x):
    same = x.conj()
    same *= same
    return x


@idiom
def queue_extended_on_the_left(x):
    queue = deque(x[:2], maxlen=3)
    queue.extendleft(x[2:4] ** 2)
    return np.array(queue)


@pytest.mark.parametrize("function", IDIOMS, ids=lambda function: function.__name__)
def test_idiom(function):
    checks.both_modes(Point(function, (X,), (0,)))


@pytest.mark.slow
@pytest.mark.parametrize("function", IDIOMS, ids=lambda function: function.__name__)
def test_idiom_on_the_tape(function):
    checks.both_modes(Point(function, (X,), (0,), engine="tape"))


class Side(enum.IntEnum):
    LEFT, RIGHT = -1, 2


def with_constants_of_the_standard_library(x):
    draws = random.Random(3)
    total = x[0] * draws.random() + x[1] * draws.gauss(0, sigma=2) + draws.randint(1, 3) * x[2]
    total += Fraction(2, 3) * x[3] ** 2 + x[4] * sys.float_info.epsilon * 1e16
    return total * Side.RIGHT + Side.LEFT * x * x[5]


def test_constants_of_the_standard_library_need_no_heap():
    checks.both_modes(Point(with_constants_of_the_standard_library, (X,), (0,)))
    derivative = srcdiff.vjp(with_constants_of_the_standard_library)
    assert "heap" not in srcdiff.source(derivative, X)


def thrown(x):
    def fail(value):
        raise ArithmeticError(value * value)

    try:
        fail(x[0])
    except ArithmeticError as error:
        return error.args[0]


SETTINGS = {}


@functools.lru_cache(maxsize=0)
def shifted(value):
    return value - SETTINGS["shift"]


def through_a_global(x):
    SETTINGS["shift"] = x[0]
    return shifted(2.0)


def through_globals(x):
    globals()["LATEST"] = x[0]
    return LATEST  # noqa: F821


def resized(x):
    weights = np.ones(2)
    weights.resize(6, refcheck=False)
    return weights @ x


def through_a_ratio(x):
    numerator, denominator = x[0].as_integer_ratio()
    return numerator / denominator


def third(x):
    return np.sum(x * Fraction(1, 3))


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (thrown, "an exception"),
        (third, "`Fraction`"),
        (through_a_global, "shifted"),
        (through_a_ratio, "as_integer_ratio"),
        (resized, "resize"),
        (through_globals, "globals()"),
    ],
)
def test_refusal_names_the_function_and_the_cause(function, cause):
    with pytest.raises(srcdiff.SrcdiffError) as caught:
        srcdiff.grad(function, engine="source")(X)
    assert cause in caught.value.cause
    assert caught.value.where.function == function.__name__


class Lookup:
    """Can be both called and indexed, as pandas' `iloc` can."""

    def __init__(self, value):
        self.value = value

    def __call__(self):
        return self

    def __getitem__(self, power):
        return self.value ** (power + 2)


def indexed_at_run_time(x, holder):
    # A set keeps the copy, and so the class of what is indexed, from being known in advance.
    copied, _ = copy.deepcopy([holder(x), {1}])
    return copied[0]


def test_a_callable_is_indexed_after_lists_of_many_layouts():
    df = srcdiff.grad(indexed_at_run_time)
    for count in range(6):
        assert df(2.0, lambda x, count=count: [x] + ["text"] * count) == 1.0
    assert df(2.0, Lookup) == 4.0
