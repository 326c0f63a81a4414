"""The facts in the catalogue are true of the installed NumPy, on samples.

A function is tried on a matrix, or on two if it takes two. One that needs other operands lists
them in `CALLS`.
"""

import copy
import math
import operator

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from srcdiff.building.builder import Builder
from srcdiff.ir import syntax, types as t, walk
from srcdiff.ir.nodes import Dim, Method, Var
from srcdiff.ops import library
from srcdiff.ops.catalogue.arithmetic import ARITHMETIC, BITWISE, COMPARISONS
from srcdiff.ops.records import having, record_of
from srcdiff.runtime import arrays, care
from srcdiff.runtime.numerics import kinks, matrices, repeats, slopes

A = np.array([[1.5, 0.25, 3.0], [2.0, 4.5, 0.75]])
ROW, COLUMN = np.array([0.25, 2.0, 4.0]), np.array([[2.0], [3.0]])
SQUARE = np.array([[2.0, 0.0], [0.5, 3.0]])
INTEGERS = np.array([[5, 2, 7], [1, 6, 3]])
UNARY = (operator.neg, operator.pos, operator.abs, operator.invert)
BINARY = (*ARITHMETIC, *COMPARISONS, arrays.divide, arrays.power)
BINARY += (kinks.maximum_or_first, kinks.minimum_or_first)

#: The operands of each sample call.
CALLS = {
    **{each: [(A, ROW), (COLUMN, ROW)] for each in BINARY if each not in UNARY},
    **{each: [(INTEGERS, INTEGERS[0] % 3)] for each in BITWISE},
    operator.invert: [(INTEGERS,)],
    operator.matmul: [(A, A.T @ A)],
    operator.getitem: [(A, np.s_[:1]), (A, np.s_[:, None])],
    operator.setitem: [(A, 0, 9.0)],
    **{each: [(1.5, 2.0)] for each in (syntax.float_divide, arrays.real_power, pow, math.pow)},
    math.fmod: [(-5.5, 2.0)],
    math.cbrt: [(2.5,)],
    math.exp2: [(2.5,)],
    np.float_power: [(A, ROW)],
    **{each: [(A,), (A + 1j * ROW,)] for each in (np.real, np.imag, np.conj)},
    np.where: [(A > 1, ROW, COLUMN)],
    np.clip: [(ROW, 0.5, COLUMN)],
    np.moveaxis: [(A[None], 0, 2)],
    np.swapaxes: [(A, 0, 1)],
    np.expand_dims: [(A, 1)],
    np.squeeze: [(COLUMN,), (A,)],
    np.reshape: [(A, (3, 2)), (A, (6,))],
    np.broadcast_to: [(A, (4, 2, 3))],
    sliding_window_view: [(A, 2, 1)],
    **{each: [((2, 3),)] for each in (np.zeros, np.ones, np.empty, care.dead_zeros)},
    np.full: [((2, 3), 1.5)],
    np.eye: [(3,)],
    np.full_like: [(A, 1.5)],
    np.astype: [(A, np.float32)],
    np.roll: [(A, 1)],
    np.repeat: [(A, 2)],
    np.dot: [(A, ROW)],
    np.take: [(A, [0, 4])],
    np.choose: [(INTEGERS % 2, [A, -A])],
    np.put: [(A, [0], [9.0])],
    np.searchsorted: [(ROW, 1.0)],
    np.argpartition: [(A, 1)],
    **{each: [(A,), (A, 1)] for each in (np.cumsum, np.cumprod)},
    **{each: [(A,), (A, 0), (A, -1)] for each, it in having("shape").items() if it == "reduced"},
    **{each: [(SQUARE,)] for each in (np.linalg.inv, np.linalg.cholesky)},
    **{each: [(SQUARE,)] for each in (matrices.lower_half, matrices.lower_inverse)},
    matrices.cholesky_adjoint: [(SQUARE, SQUARE)],
    arrays.unbroadcast: [(A, (3,)), (A, (2, 1))],
    arrays.scatter: [(ROW, 1, (2, 3))],
    arrays.astype: [(A, np.dtype("f4"))],
    **{each: [(ROW > 1, A)] for each in (arrays.keep, care.spared, care.still)},
    repeats.held: [(A, 1)],
    repeats.in_use: [(A, A)],
    **{each: [(A, A / 5)] for each in (slopes.tanh_slope, slopes.expit_slope)},
    slopes.over_squares: [(A, ROW, A * A + ROW * ROW)],
}


def calls(function):
    """Fresh operands for each sample. Those of `np.add` and `iadd` are those of `add`."""
    record = record_of(function)
    plain = record.means or record.updates_by
    return copy.deepcopy(CALLS.get(function) or CALLS.get(plain) or [(A,)])


def layouts(function):
    """Each sample, with its first operand in C order, in Fortran order and with gaps."""
    for first, *rest in calls(function):
        yield first, *rest
        if isinstance(first, np.ndarray):
            yield np.asfortranarray(first), *rest
            yield np.repeat(first, 2, axis=0)[::2], *rest


def name_in_tests(each):
    return f"{library.module_of(each)}.{library.name_of(each)}"


def each_with(fact):
    # The catalogue is filled from sets, and parallel workers must collect in one order.
    declared = dict(sorted(having(fact).items(), key=lambda pair: name_in_tests(pair[0])))
    names = list(map(name_in_tests, declared))
    return pytest.mark.parametrize(("function", "fact"), list(declared.items()), ids=names)


def assert_same(got, want):
    np.testing.assert_allclose(got, want, rtol=1e-14, strict=True)


@each_with("view")
def test_view(function, fact):
    sharing = []
    for array, *rest in layouts(function):
        result = function(array, *rest)
        assert np.isin(result, array).all()
        assert result.flags.writeable != record_of(function).is_read_only
        sharing.append(np.shares_memory(result, array))
    if fact == "by layout":
        assert sharing[0] and not all(sharing)
    else:
        assert all(sharing)
    if fact == "by index":
        assert not np.shares_memory(function(A, [0]), A)


@each_with("order")
def test_order(function, fact):
    for first, *rest in layouts(function):
        result = function(first, *rest)
        if fact == "rows" or first.flags.c_contiguous:
            assert result.flags.c_contiguous
        if fact == "copied":
            assert not np.shares_memory(result, first)
        elif fact == "viewed" and first.flags.c_contiguous:
            assert np.shares_memory(result, first)


def test_a_product_is_in_row_order_only_up_to_one_batch_axis():
    """`native/formulas/memory_order.py` relies on this."""
    for batch in (np.ones((3, 4, 5)), np.ones((3, 4, 5), order="F")):
        assert (batch @ np.ones((5, 2))).flags.c_contiguous
    assert not (np.ones((2, 3, 4, 5)).swapaxes(0, 1) @ np.ones((5, 2))).flags.c_contiguous


def operand(value):
    if not isinstance(value, np.ndarray):
        return walk.literal(value)
    return Var(t.numeric_type(value), shape=tuple(Dim(n, n == 1) for n in value.shape))


@each_with("shape")
def test_shape(function, fact):
    """Every length that the builder infers is right, and for some sample it infers them all."""
    is_inferred = False
    for args in calls(function):
        result = function(*args)
        made = Builder({}).emit(function, tuple(map(operand, args)), t.numeric_type(result))
        lengths = [dim.symbol for dim in made.shape]
        for length, actual in zip(lengths, np.shape(result), strict=True):
            assert length == actual or not isinstance(length, int)
        # A reduction to one number proves nothing.
        is_telling = bool(lengths) or not np.ndim(args[0])
        is_inferred |= is_telling and tuple(lengths) == np.shape(result)
    assert is_inferred


@each_with("keeps_zero")
def test_keeps_zero(function, fact):
    for first, *rest in calls(function):
        assert not np.any(function(np.zeros_like(first), *rest))


@each_with("means")
def test_means(function, fact):
    for args in calls(function):
        assert_same(function(*args), fact(*args))


@each_with("updates_by")
def test_updates_by(function, fact):
    target, other = calls(function)[0]
    expected = fact(target, other)
    assert function(target, other) is target
    assert_same(target, expected)


@each_with("methods")
def test_methods(function, fact):
    for name in fact:
        ours, theirs = calls(function)[0], calls(function)[0]
        np.testing.assert_equal(Method(name)(*ours), function(*theirs))
        # Some write to the array, and return nothing.
        assert_same(ours[0], theirs[0])


@each_with("takes_loose_items")
def test_takes_loose_items(function, fact):
    items = (1, 0) if function is np.transpose else (3, 2)
    for name in record_of(function).methods:
        assert_same(Method(name)(A, *items), function(A, items))


@each_with("attribute")
def test_attribute(function, fact):
    for array in (A, A[None] + 1j * ROW):
        np.testing.assert_equal(getattr(array, fact), function(array))
