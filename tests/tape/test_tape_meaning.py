"""A taped function computes what it would on plain values, whatever it asks or overwrites."""

import dataclasses
import functools
import math
import operator
from collections import abc
from typing import SupportsComplex

import numpy as np
import pytest
from scipy import fft, interpolate, linalg, sparse, stats

import srcdiff
from srcdiff.tape.recorders import backward
from support import rule_checks as checks
from support.rule_checks import Point

X = np.array([0.7, 1.4, 2.1])
MATRIX = np.array([[4.0, 1, 0], [1, 5, 1], [0, 1, 6]])
NAMES = [
    "__call__",
    "__len__",
    "__array__",
    "__array_priority__",
    "__getitem__",
    "T",
    "flat",
    "base",
    "raw",
    "memory",
    "hex",
]
CLASSES = (float, np.ndarray, np.generic, abc.Sized, abc.Hashable, SupportsComplex)


def answers(x):
    found = [x[1:].base is x, (2 * x).base is None, np.asarray(x) is x, x.real is x]
    for value in (x, x[0], x[0].item(), 1j * x[0].item()):
        found += [hasattr(value, name) for name in NAMES]
        found += [getattr(value, name, None) is None for name in NAMES if name != "hex"]
        found += [isinstance(value, cls) for cls in CLASSES]
        found += [type(value), callable(value), dir(value), repr(value)]
    return found


def test_a_watched_value_answers_as_the_plain_one():
    _, found = srcdiff.grad(lambda x: (x[0], answers(x)), engine="tape", has_aux=True)(X)
    assert found == answers(X)


class Holder:
    def __init__(self, stored):
        self.stored = stored

    def __array__(self, dtype=None, copy=None):
        return self.stored

    @functools.cached_property
    def sine(self):
        return math.sin(self.stored[0])


def objects_as_operands(x):
    holder = Holder(x * x)
    return np.sum(x * holder) + np.sum([holder, holder]) * getattr(holder, "sine", None)


@dataclasses.dataclass
class Pair:
    first: float
    second: float

    def __array__(self, dtype=None, copy=None):
        return np.array([self.first, self.second])


def an_array_like_taken_apart(x):
    first, second = dataclasses.astuple(pair := Pair(x[0], x[1] ** 2))
    return first * second * np.average(x[1:], weights=pair)


def written_through_the_base(x):
    y = 2 * x
    y[1:].base[0] = x[1] ** 2
    return y @ x


def solved_in_place(x):
    b = 2 * x
    solution = linalg.solve_triangular(MATRIX, b, overwrite_b=True)
    solution[0] *= 3
    return b @ x


def constants_solved_in_place(x):
    b, order = np.ones(3), np.array([3, 1, 2])
    before = b @ x
    linalg.cho_solve(linalg.cho_factor(MATRIX), b, True)
    np.median(order, overwrite_input=True)
    return before * (b * order) @ x


def transformed_in_place(x):
    z, strided = x + 0j, np.repeat(x, 2)[::2]
    fft.fft(z, overwrite_x=True)
    linalg.solve_triangular(MATRIX * x, strided, overwrite_b=True)
    return abs(z[1]) * strided @ x


def spoiled_and_dropped(x):
    return np.median(x[::-1] * x[0], overwrite_input=True)


def written_by_a_librarys_callback(x):
    table = np.array([[3.0, 1.0, 2.0]])
    before = table @ x
    np.apply_along_axis(np.ndarray.sort, 1, table)
    between = table @ x
    np.apply_along_axis(operator.imul, 1, table, 2)
    return np.sum(before * between * (table @ x))


def written_as_bits(x):
    table = np.ones(3)
    before = table @ x
    table.view(np.int64)[0] = 0
    return before * (table @ x)


def interpolated_then_written(x):
    table = np.ones(3) * [1, 2, 4]
    curve = interpolate.interp1d([0, 1, 2], table, copy=False, assume_sorted=True)
    before = curve(x[0])
    table[0] = 5
    return before * curve(x[0])


def asked_about_a_librarys_objects(x):
    matrix, polynomial = sparse.csr_array(np.diag(x)), np.poly1d(x)
    curve = interpolate.interp1d([0, 1, 2], x)
    found = [type(matrix) is sparse.csr_array, isinstance(polynomial, np.poly1d)]
    found += [not hasattr(matrix, "coeffs"), not isinstance(curve, float)]
    return sum(found) * x[0] + isinstance(x.flat, np.flatiter)


def frozen_then_written(x):
    means, scales = [x[1], 0.0, 1.0], 1 * x
    normal = stats.norm(means, scales)
    before = normal.logpdf(0.5)
    means[0], scales[0] = x[2], 3 * x[0]
    return before @ normal.logpdf(0.5)


def negative_bases(x):
    a, b, c = x.tolist()
    return abs(1 + (1 - 4 * a) ** 0.5) + ((-2.0) ** b).real + pow(-c, a).imag


RIGHT = [objects_as_operands, written_through_the_base, solved_in_place, constants_solved_in_place]
RIGHT += [an_array_like_taken_apart, frozen_then_written]
RIGHT += [transformed_in_place, spoiled_and_dropped, written_by_a_librarys_callback]
RIGHT += [
    written_as_bits,
    interpolated_then_written,
    asked_about_a_librarys_objects,
    negative_bases,
]


@pytest.mark.parametrize("f", RIGHT, ids=lambda f: f.__name__)
def test_both_modes(f):
    checks.both_modes(Point(f, (X,), (0,), "tape"))


def spoiled_and_read(x):
    y = x[::-1] * 1
    return np.median(y, overwrite_input=True) * y[0]


def stored_beside_a_view_of_bits(x):
    table = np.zeros(3)
    bits = table.view(np.int64)
    table[:] = x
    return bits.view(float) @ x


def stored_in_a_bytearray(x):
    memory = bytearray(24)
    np.frombuffer(memory)[:] = x
    return np.frombuffer(memory) @ x


def stored_under_an_iterator(x):
    table = np.zeros(3)
    entries = np.ndenumerate(table)
    table[:] = x
    return sum(entry for _, entry in entries)


@pytest.mark.parametrize("mode", ["forward", "reverse"])
@pytest.mark.parametrize(
    ("f", "cause"),
    [
        (spoiled_and_read, "overwrites an operand"),
        (stored_beside_a_view_of_bits, "of which a plain view exists"),
        (stored_under_an_iterator, "of which a plain view exists"),
        (stored_in_a_bytearray, "Making a plain array"),
        (lambda x: x.__array_interface__["data"][0] * x[0], "would lose the derivative"),
    ],
)
def test_refused(f, cause, mode):
    with pytest.raises(srcdiff.UnsupportedError, match=cause):
        srcdiff.jacobian(f, engine="tape", mode=mode)(X)


def test_a_crash_of_the_backward_pass_is_no_refusal(monkeypatch):
    monkeypatch.setattr(backward.LoadEntry, "reverse", operator.getitem)
    with pytest.raises(srcdiff.InternalError, match="backward pass failed"):
        srcdiff.grad(lambda x: x[0], engine="tape")(X)
