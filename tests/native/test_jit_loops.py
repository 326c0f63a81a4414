"""Loops under `jit=True`: variables that the first trip settles, and iterators as nests."""

import itertools
import math

import numpy as np
import pytest

import srcdiff
from support.jit import assert_agrees, assert_same, private_cache  # noqa: F401

pytestmark = pytest.mark.slow
X = np.array([0.3, 1.2, 0.7])


def series(x, terms):
    total = 0
    for k in range(1, terms + 1):
        total += np.sin(k * x) / k
    return np.sum(total**2)


def nested(x, count):
    total = 0.0
    for i in range(count):
        for j in range(1 - i, 0, -1):
            total += x * j
        total += np.cos(x * i)
    return total


def momentum(x, limit):
    velocity = 0.0
    while np.sum(x) > limit:
        velocity = 0.9 * velocity - 0.1 * np.tanh(x)
        x += velocity
    return x


def until_large(x, limit):
    total = 0.0
    while True:
        total = total + x * x
        if total[0] > limit:
            return total


def with_exits(x, last):
    total = 0.0
    for k in range(7, 0, -2):
        total = total + np.outer(x, x) / k
        if k == last:
            break
        if k == 5:
            continue
        total *= x
    else:
        total = total**2
    return total


def summed(x, count):
    rows = np.outer(np.arange(count), x)
    return sum(np.sin(row) for row in rows) * sum([x**k for k in range(count)])


def changes(x, count):
    previous, least, total = None, None, 0.0
    for k in range(count):
        current = np.sin(x * (k + 1))
        if previous is not None:
            total += np.sum((current - previous) ** 2)
        if least is None or current[1] < least:
            least = current[1]
        previous = current
    return total * least


def clenshaw(x, count):
    last = before = 0.0
    for k in range(count):
        last, before = k + 2 * x * last - before, last
    return last - before


def first_above(x, start):
    for i in range(start, len(x)):
        if x[i] > 1:
            return x * x[i]
    return x**2


def never_read(x, count):
    scratch, total = 0.0, x[0]
    for k in range(count):
        scratch = x * k
        total += scratch @ scratch
    return total


@pytest.mark.parametrize(
    ("f", "settings"),
    [
        (series, (1, 4)),
        (nested, (1, 3)),
        (momentum, (2.1, 0.5)),
        (until_large, (0.0, 0.3)),
        (with_exits, (7, 3, 0)),
        (summed, (1, 4)),
        (changes, (1, 5)),
        (clenshaw, (2, 5)),
        (first_above, (0, 2, 3)),
        (never_read, (0, 3)),
    ],
    ids=lambda each: getattr(each, "__name__", ""),
)
def test_one_trip_and_several(f, settings) -> None:
    assert_agrees(f, *((X, each) for each in settings))


def test_forward_mode() -> None:
    assert_same(srcdiff.tangent(series, jit=True)(X, 4, X), srcdiff.tangent(series)(X, 4, X))


@pytest.mark.parametrize(("f", "setting"), [(series, 0), (momentum, 9.0)])
def test_no_trips_are_left_to_python(f, setting) -> None:
    pushed = (srcdiff.value_and_tangent(f, jit=jit)(X, setting, X) for jit in (True, False))
    assert_same(*pushed)


def test_a_loop_whose_test_never_changes() -> None:
    def cube_root(a):
        root = a + 1
        while True:
            step = (root**3 - a) / (3 * root**2)
            root -= step
            if abs(step) < 1e-14:
                return root

    assert srcdiff.grad(cube_root, jit=True)(8.0) == pytest.approx(1 / 12)


@pytest.mark.parametrize(
    "select",
    [itertools.combinations, itertools.combinations_with_replacement, itertools.permutations],
)
def test_selections_come_in_order(select) -> None:
    def f(x, first):
        total = x[0]
        for i, j, k in select(range(first, len(x)), 3):
            total = 0.9 * total + x[i] * x[j] ** 2 * k
        for a, b in select(x, 2):
            x[-1] *= 0.5
            total = 0.9 * total + a * b**2
        return total

    assert_agrees(f, *((np.linspace(0.5, 2, 5), first) for first in (0, 1, 4)))


def test_products_and_their_exits() -> None:
    def f(x, limit):
        total, grid = 0.0, np.outer(x, x[:2])
        for row, i, again, j in itertools.product(grid, range(4, 0, -2), repeat=2):
            row[0] *= 0.9
            total += row @ again * i / j
            if total > limit:
                break
        for (i, j), entry in np.ndenumerate(grid):
            total = 0.9 * total + entry * (i - j)
        for entry in grid.T.flat:
            total = 0.9 * total + entry**2
        return total

    assert_agrees(f, (X, 0.0), (X, 3.0), (X, 1e9))


def test_counting_without_end() -> None:
    def exponential(x):
        total = term = 1.0
        for k in itertools.count(1):
            term *= x / k
            total += term
            if term < 1e-17:
                break
        return total

    assert srcdiff.grad(exponential, jit=True)(1.5) == pytest.approx(np.exp(1.5))


def test_a_loop_over_a_list_of_arrays() -> None:
    def f(x, steps):
        history, grids = [x], [np.arange(3.0) * k for k in range(steps)]
        for grid in grids:
            history.append(history[-1] + 0.1 * np.sin(history[-1] * grid))
        return max(state[0] for state in history) + sum(state[1] for state in history)

    native, plain = srcdiff.grad(f, jit=True), srcdiff.grad(f)
    for steps in (0, 4):
        assert_same(native(X, steps), plain(X, steps))


def test_tests_of_convergence() -> None:
    def f(x, pairs):
        total = 0.0
        for a, b in pairs:
            flags = math.isclose(a, b) + 2 * math.isclose(a, b, rel_tol=0.1, abs_tol=1e-7)
            total = total * 16 + x * (flags + 4 * np.isclose(a, b) + 8 * np.isclose(a, b, 0.1))
        return total

    ordinary = [[1, 1 + 1e-10], [1, 1 + 1e-6], [0, 1e-9], [0.905, 1], [1, 0.905], [1, 2]]
    unusual = [[np.inf, np.inf], [1, np.inf], [np.inf, 1], [np.inf, -np.inf], [np.nan, np.nan]]
    assert_agrees(f, *((1.0, np.array([pair])) for pair in ordinary + unusual))


def test_gamma_functions_in_a_loop() -> None:
    def f(x):
        return sum(math.lgamma(value) + math.gamma(value - 1) for value in x)

    assert_agrees(f, (X,))
