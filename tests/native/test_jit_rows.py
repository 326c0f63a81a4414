"""Nests that share their outer loop, reductions to an extreme, and searches of even grids."""

import numpy as np
import pytest

import srcdiff
from support.jit import private_cache  # noqa: F401

pytestmark = pytest.mark.slow

RNG = np.random.default_rng(0)
X, Y = RNG.normal(size=300), RNG.normal(size=300)


def soft_assignment(x, y):
    scores = -((x[:, None] - y) ** 2)
    weights = np.exp(scores - scores.max(axis=1, keepdims=True))
    weights = weights / weights.sum(axis=1, keepdims=True)
    return np.sum(weights * np.sin(y))


def nearest(x, y):
    return np.sum(np.min(np.abs(x[:, None] - y), axis=1) ** 2)


def rows_then_columns(x, y):
    table = np.exp(np.sin(x[:, None] * y))
    table = table / table.sum(axis=1, keepdims=True)
    return np.sum((table / table.sum(axis=0)) ** 2)


def reads_its_transpose(x, y):
    table = np.cos(x[:, None] - 2 * y)
    table = table - table.mean(axis=1, keepdims=True)
    return np.sum(np.max(table * table.T, axis=1))


def reads_the_next_row(x, y):
    table = np.cos(x[:, None] * y)
    table /= np.sum(table**2, axis=1, keepdims=True)
    return np.sum(np.max(table[1:] * table[:-1], axis=1))


def needs_a_total_of_all_rows(x, y):
    table = np.exp(np.sin(x[:, None] + y * x[:, None]))
    sums = table.sum(axis=1)
    return np.sum(np.max(table / table.sum() * sums[:, None], axis=1))


def repeated_in_place(x, y):
    table = np.exp(np.sin(x[:, None] * y))
    for _ in range(3):
        table /= table.sum(axis=1, keepdims=True)
        table *= table + y**2
    return np.sum(np.log(table.max(axis=1)))


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize(
    "f",
    [
        soft_assignment,
        nearest,
        rows_then_columns,
        reads_its_transpose,
        reads_the_next_row,
        needs_a_total_of_all_rows,
        repeated_in_place,
    ],
)
def test_agrees_with_python(f, threads):
    native = srcdiff.value_and_grad(f, (0, 1), jit=True, threads=threads)
    for size in (300, 40):
        args = X[:size], Y[:size]
        found, expected = native(*args), srcdiff.value_and_grad(f, (0, 1))(*args)
        flat = srcdiff.flatten(found)[0], srcdiff.flatten(expected)[0]
        np.testing.assert_allclose(*flat, rtol=1e-9, atol=1e-11)


@pytest.mark.parametrize("f", [soft_assignment, nearest])
def test_no_table_of_pairs_is_made(f):
    text = srcdiff.source(srcdiff.grad(f, (0, 1), jit=True), X, Y)
    assert "np.empty(" in text and "np.empty((x_length, y_length)" not in text


def extremes(x):
    return np.sum(x), (np.max(x), np.min(x))


@pytest.mark.parametrize("odd", [np.nan, np.inf, -np.inf])
def test_an_extreme_sees_every_entry(odd):
    native = srcdiff.grad(extremes, has_aux=True, jit=True)
    for place in (0, 7, 150, 299):
        x = X.copy()
        x[place] = odd
        np.testing.assert_array_equal(native(x)[1], extremes(x)[1])


def places(scale, grid, points):
    return scale, (np.searchsorted(grid, points), np.searchsorted(grid, points, side="right"))


@pytest.mark.parametrize(
    "grid",
    [
        np.linspace(-1, 2, 31),
        np.geomspace(0.01, 2, 31),
        np.repeat(np.arange(8.0), 4),
        np.ones(20),
        np.r_[-np.inf, np.arange(20.0), np.inf],
        np.r_[np.arange(20.0), np.nan],
    ],
)
def test_search_of_a_grid(grid):
    points = np.r_[grid, np.nextafter(grid, 9), np.nextafter(grid, -9), 3 * X, np.nan, np.inf]
    _, found = srcdiff.grad(places, has_aux=True, jit=True)(1.0, grid, points)
    np.testing.assert_array_equal(found, places(1.0, grid, points)[1])


def test_search_of_a_table_that_is_not_sorted():
    native = srcdiff.grad(places, has_aux=True, jit=True)
    rng = np.random.default_rng(0)
    tables = [rng.normal(size=size) for size in (2, 7, 16, 40)]
    for table in (*tables, np.linspace(2, -2, 20), np.r_[-1.0, np.nan, np.arange(20.0)]):
        for points in (X, *X[:40]):
            _, found = native(1.0, table, points)
            np.testing.assert_array_equal(found, places(1.0, table, points)[1])


def written_table(scale, table, points):
    total = 0.0
    for k in range(5):
        total += scale * np.searchsorted(table, points).sum()
        table[3 * k] = 1.0 - k
    return total


def carried_table(scale, table, points):
    total = 0.0
    for _ in range(5):
        total += scale * np.searchsorted(table, points).sum()
        table = np.sin(3 * table)
    return total


def chosen_table(scale, table, points):
    total, backwards = 0.0, -table
    for k in range(5):
        total += scale * np.searchsorted(backwards if k == 3 else table, points).sum()
    return total


@pytest.mark.parametrize("f", [written_table, carried_table, chosen_table])
def test_search_of_a_table_that_loses_its_order_in_a_loop(f):
    slope = srcdiff.grad(f, jit=True)(1.0, np.linspace(-2, 2, 20), X)
    assert slope == f(1.0, np.linspace(-2, 2, 20), X)


def narrow_products(points, matrix):
    moved = points @ matrix
    return np.sum(np.sin(moved @ matrix.T)) + np.sum((points[::-2].T @ moved[::2]) ** 2) / 1e4


@pytest.mark.parametrize(("columns", "dtype"), [(3, float), (10, float), (16, float), (11, "f4")])
def test_products_with_few_columns(columns, dtype):
    rng = np.random.default_rng(0)
    native, plain = (srcdiff.grad(narrow_products, (0, 1), jit=jit) for jit in (True, False))
    # Later calls have a last block that overlaps, too few rows for one, and another width.
    for rows, width in ((600, columns), (601, columns), (2, columns), (600, columns + 1)):
        args = [rng.uniform(-1, 1, shape).astype(dtype) for shape in ((rows, 9), (9, width))]
        for found, wanted in zip(native(*args), plain(*args), strict=True):
            tolerance = 300 * np.finfo(dtype).eps * np.abs(wanted).max()
            np.testing.assert_allclose(found, wanted, atol=tolerance, rtol=0)
        if rows == 600 and width == columns:
            assert "multiply_narrow" in srcdiff.source(native, *args)
