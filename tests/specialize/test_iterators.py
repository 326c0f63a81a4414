"""Iterators make each item when it is asked for, so they see what has been written meanwhile."""

import itertools
import math
import operator
from types import SimpleNamespace

import numpy as np
import pytest

import srcdiff
from support import rule_checks as checks
from support.rule_checks import Point

X = np.array([0.7, -0.4, 1.3, 0.9])
COMPILED, TAPED = [], []


def compiled(function):
    COMPILED.append(function)
    return function


def taped(function):
    TAPED.append(function)
    return function


@compiled
def later_items_written_during_enumerate(x):
    items = [x[0], x[1], x[2]]
    for i, item in enumerate(items):
        if i < 2:
            items[i + 1] += item * item
    return items[2]


@compiled
def the_same_in_a_list_too_long_to_unroll(x):
    items = [x[0], x[1], x[2], x[3]] * 4 + [x[0], x[1]]
    for i, item in enumerate(items):
        if i < 17:
            items[i + 1] = np.sin(items[i + 1] + item)
    return items[17]


@compiled
def later_items_written_during_zip_and_reversed(x):
    items = [x[0], x[1], x[2]]
    for i, item in zip((0, 1), items, strict=False):
        items[i + 1] *= item
    total = 0
    for item in reversed(items):
        items[0] *= 2
        total += item * item
    return total


@compiled
def list_that_grows_and_shrinks_in_its_loop(x):
    items, product = [x[0], x[1]], 1
    for i, item in enumerate(items):
        if i < 3:
            items.append(item * items[-1])
    for item in items:
        product *= item + items.pop()
    return product


@compiled
def views_of_a_dict(x):
    table = {"a": x[0], "b": x[1]}
    values, total = table.values(), 0
    for _, value in table.items():
        table["b"] *= value
        total += value
    table["c"] = x[2] * total
    return sum(values) * (2 if table.keys() == {"c": 0, "b": 0, "a": 0}.keys() else 1)


@compiled
def generator_that_reads_what_its_loop_writes(x):
    total = 0.0
    for i, item in enumerate(x[j] * 2 for j in range(3)):
        x[i + 1] += item
        total += item
        if total > 100:
            break
    return total


@compiled
def itertools_over_an_array_that_is_written(x):
    total = 0.0
    for item in itertools.chain(itertools.islice(x, 1, 4), x):
        x[3] = np.sin(x[3] + item)
        total += item
    for first, second in itertools.pairwise(x):
        x[3] += first * second
    for i, item in zip(itertools.count(), x):
        x[i - 3] += item
    return total * x


@compiled
def series_without_an_end(x):
    total = 0
    for term in (x[0] ** k / math.factorial(k) for k in itertools.count()):
        total += term
        if abs(term) < 1e-14:
            break
    total += sum(itertools.takewhile(lambda p: p > 1e-3, (x[0] ** k for k in itertools.count())))
    return total * sum(itertools.islice((x[1] ** k for k in itertools.count()), 2, 9, 3))


@compiled
def searches_stop_at_the_first_hit(x):
    def squared(i):
        x[i] *= x[i]
        return x[i] > 0.2

    assert any(map(squared, range(4))) and False in map(squared, range(4))
    return x * next(map(math.sqrt, x - 0.1))


@compiled
def running_products(x):
    return sum(itertools.accumulate(x, operator.mul)) * max(itertools.accumulate(x, initial=x[0]))


@compiled
def stored_iterators(x):
    items = [x[0], x[1]]
    walker, squares = iter(items), (item * item for item in x)
    items[1] *= next(walker)
    return next(walker) * next(squares) + sum(squares)


class Halvings:
    def __init__(self, value):
        self.value = value

    def __iter__(self):
        return self

    def __next__(self):
        self.value *= 0.5
        return self.value


class Squares:
    def __init__(self, items):
        self.items = items

    def __getitem__(self, position):
        return self.items[position] ** 2


@compiled
def users_iterator_left_early(x):
    halvings = Halvings(x[0])
    for value in halvings:
        if value < 0.1:
            break
    return halvings.value * sum(Squares(x))


def same(x, depth):
    return same(x, depth - 1) if depth else 1.0 * x


@compiled
def array_of_unknown_type_written_in_its_loop(x):
    y = same(x, 1)
    for i, item in enumerate(y):
        y[i - 3] += item * item
    return y


@compiled
def closures_from_two_runs_of_a_comprehension(x):
    readers = []
    for start in range(2):
        readers += [lambda: item for item in x[start : start + 2]]  # noqa: B023
    return readers[0]() ** 2 * readers[2]()


@compiled
def headers_of_loops_in_a_try(x):
    position, total = 0, 0.0
    try:
        while x[position] > -5:
            total += x[position] ** 2
            position += 1
    except IndexError:
        total *= 2
    try:
        for first, second in [(x[0], x[1]), (x[2],)]:
            total += first * second
    except ValueError:
        total *= 3
    return total


@compiled
def generators_made_in_a_try_or_a_branch(x):
    try:
        for item in itertools.chain(np.sin(x), x[:2]):
            x += item
    finally:
        x[1] = 2
    if x[0] > -100:
        later = itertools.islice(x * x, 3)
    return sum(later)


@taped
def variable_rebound_between_two_items(x):
    scale = x[0]
    scaled = (scale * item for item in x)
    first = next(scaled)
    scale = x[1]
    return first + next(scaled)


@taped
def array_written_between_two_items(x):
    items = iter(x)
    x[1] *= next(items)
    return next(items)


@taped
def attribute_written_between_two_items(x):
    state = SimpleNamespace(scale=x[0])
    scaled = (state.scale * item for item in x)
    state.scale = next(scaled)
    return next(scaled)


@compiled
def endless_generator_in_a_zip(x):
    return sum(a * b for a, b in zip(x, (x[0] ** k for k in itertools.count()), strict=False))


@compiled
def draws_in_turns(x):
    rng, total = np.random.default_rng(0), 0
    for item, draw in zip(x, (rng.normal() for _ in range(9)), strict=False):
        total += item * draw * rng.normal()
    for draw, item in zip((rng.normal() for _ in range(9)), [x[0], x[1]], strict=False):
        total += item * draw
    return total * rng.normal()


@compiled
def recursion_in_a_zip(x):
    return sum(w * y for w, y in zip([1, 2, 3, 4], (same(item, 2) for item in x), strict=True))


@taped
def two_endless_generators(x):
    powers = (x[0] ** k for k in itertools.count())
    return sum(a * b for a, b in zip(map(np.sin, x), powers, strict=False))


@taped
def two_users_of_one_iterator(x):
    items = iter(list(x))
    doubled = (2 * item for item in items)
    return next(doubled) * next(doubled) * next(items)


@pytest.mark.parametrize("function", COMPILED, ids=lambda function: function.__name__)
def test_compiled(function):
    checks.both_modes(Point(function, (X,), (0,)))


@pytest.mark.slow
@pytest.mark.parametrize("function", COMPILED, ids=lambda function: function.__name__)
def test_on_the_tape_and_at_second_order(function):
    checks.both_modes(Point(function, (X,), (0,), engine="tape"))
    checks.second_order(Point(function, (X,), (0,)))


@pytest.mark.parametrize("function", TAPED, ids=lambda function: function.__name__)
def test_snapshot_that_could_be_wrong_is_left_to_the_tape(function):
    with pytest.raises(srcdiff.UnsupportedError, match="all the items of this iterator at once"):
        srcdiff.grad(function, engine="source")(X)
    with pytest.warns(srcdiff.TapeFallbackWarning):
        checks.both_modes(Point(function, (X,), (0,), engine="auto"))


def test_exception_from_an_iterator_in_a_try():
    def roots(x, caught):
        total = 0
        try:
            for root in (math.sqrt(item) for item in x):
                total += root
        except caught:
            total *= 2
        return total

    gradient = srcdiff.grad(roots, engine="source")
    assert gradient(np.array([1.0, 4.0]), ValueError).tolist() == [0.5, 0.25]
    with pytest.raises(srcdiff.UnsupportedError, match="half a statement"):
        gradient(X, ValueError)
    with pytest.raises(ValueError, match=r"domain|nonnegative"):
        gradient(X, KeyError)


def test_enumerate_in_an_unrolled_loop_in_a_try():
    def accumulate(s, state):
        try:
            for _ in (s, s):
                for _i, _item in enumerate(state["items"]):
                    state["total"] += s
            if s > 0.15:
                raise KeyError
        except KeyError:
            pass
        return s * state["total"]

    state = {"total": 1.0, "items": np.ones(3)}
    assert srcdiff.grad(accumulate, engine="source")(0.3, state) == pytest.approx(1 + 12 * 0.3)


def orbit(z, steps):
    for _ in range(steps):
        z = 3 * z * (1 - z)
        yield z


@pytest.mark.filterwarnings("ignore::srcdiff.TapeFallbackWarning")
@pytest.mark.parametrize(
    "f",
    [
        lambda z, n: next(points := orbit(z, n)) * next(points),
        lambda z, n: next(points := orbit(z, 10**12)) * next(points),
    ],
)
def test_a_generator_that_is_left_unfinished_is_not_run_to_its_end(f):
    assert srcdiff.grad(f)(0.25, 10**12) == pytest.approx(0.791015625)
