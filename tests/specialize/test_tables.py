"""A loop over a table of constants is not unrolled, however short the table is."""

from collections import Counter, namedtuple
from dataclasses import dataclass

import numpy as np
import pytest

import srcdiff
from support.exports import exported

Row = namedtuple("Row", "dose t c")


@dataclass
class Subject:
    dose: float
    t: np.ndarray
    c: np.ndarray

    def __iter__(self):
        return iter((self.dose, self.t, self.c))


def residual(p, dose, t, c):
    return np.sum((dose * p[0] * np.exp(-p[1] * t) - c) ** 2)


def unpacked(p, rows):
    total = 0.0
    for dose, t, c in rows:
        total += residual(p, dose, t, c)
    return total


def starred(p, rows):
    return sum(residual(p, *row) for row in reversed(rows))


def numbered(p, rows):
    return sum(p[i] * residual(p, *row) for i, row in enumerate(rows))


def zipped(p, rows):
    return sum(weight * residual(p, *row) for weight, row in zip(p, rows, strict=False))


def table(make, count, cls=list):
    rng = np.random.default_rng(count)
    return cls(make(1.0 + i, rng.random(2 + i), rng.random(2 + i)) for i in range(count))


P = np.linspace(0.5, 1.5, 20)


@pytest.mark.parametrize("cls", [list, tuple])
@pytest.mark.parametrize("make", [lambda *row: row, Row, Subject], ids=["tuple", "named", "object"])
@pytest.mark.parametrize("f", [unpacked, starred, numbered, zipped])
def test_the_body_stands_once(f, make, cls):
    rows = table(make, 16, cls)
    assert srcdiff.source(srcdiff.grad(f), P, rows).count("= np.exp(") == 1
    assert srcdiff.check_grad(f, P, rows)


def test_other_lengths_need_no_new_version(capsys):
    gradient = srcdiff.grad(unpacked, verbose=True)
    for count in (4, 9, 16, 17):
        rows = table(Row, count)
        expected = sum(srcdiff.grad(residual)(P, *row) for row in rows)
        np.testing.assert_allclose(gradient(P, rows), expected)
    assert capsys.readouterr().out.count("def ") == 1


def test_export_and_second_order():
    rows, gradient = table(Row, 5), srcdiff.grad(unpacked)
    np.testing.assert_allclose(exported(gradient, P, rows)(P, rows), gradient(P, rows))
    expected = sum(srcdiff.hessian(residual)(P, *row) for row in rows)
    np.testing.assert_allclose(srcdiff.hessian(unpacked)(P, rows), expected)


def test_a_row_that_is_edited():
    def f(p, rows):
        for row in rows:
            row.c[0] = row.dose * p[0]
        return sum(np.sum(row.c**2) for row in rows)

    rows = table(Subject, 5)
    before = [row.c.copy() for row in rows]
    assert srcdiff.grad(f)(P, rows)[0] == pytest.approx(2 * P[0] * 55)
    assert all(np.array_equal(row.c, c) for row, c in zip(rows, before, strict=True))


def square(x):
    return x * x


@pytest.mark.parametrize(
    ("f", "rows"),
    [
        (lambda p, rows: sum(np.sum(g(k * p)) for g, k in rows), [(square, 2.0)] * 5),
        (lambda p, rows: sum(residual(p, **row) for row in rows), [*map(vars, table(Subject, 5))]),
    ],
    ids=["functions", "keywords"],
)
def test_rows_that_steer_the_body_are_still_unrolled(f, rows):
    assert "bind(" not in srcdiff.source(srcdiff.grad(f), P, rows)
    assert srcdiff.check_grad(f, P, rows)


def by_name(p, edges):
    nodes = sorted({node for edge in edges for node in edge} - {"ground"})
    flows, degrees = dict.fromkeys(nodes, 0.0), Counter(node for edge in edges for node in edge)
    for i, (_, node) in enumerate(edges):
        flows[node] += p[i] * degrees[node]
    return sum(flow**2 for flow in flows.values())


def test_sets_and_counters_of_names_keep_their_types():
    edges = [("ground", "a"), ("a", "b"), ("ground", "b"), ("b", "c")]
    assert "bind(" not in srcdiff.source(srcdiff.grad(by_name), P, edges)
    assert srcdiff.check_grad(by_name, P, edges)
