"""New arrays: filled, counted, copied and joined."""

from __future__ import annotations

import operator
from functools import reduce
from typing import Any

import numpy as np

from srcdiff.ir.nodes import Method
from srcdiff.native.arrays.elementwise import compute, where
from srcdiff.native.arrays.indexing import steps_between
from srcdiff.native.arrays.shapes import diagonal, expand_dims, flattened, moveaxis, reshaped
from srcdiff.native.formulas.affine import ONE, ZERO, Affine
from srcdiff.native.formulas.builder import ArrayBuilder
from srcdiff.native.formulas.elements import AXES, Apply, Array, cast, number
from srcdiff.native.formulas.list_types import is_list
from srcdiff.native.formulas.table import axis_of, integer, integers, literal, lowers, require
from srcdiff.native.machine import checks
from srcdiff.runtime import heap

FILLS = {np.zeros: 0, np.zeros_like: 0, np.ones: 1, np.ones_like: 1}


@lowers(np.zeros, np.ones, np.empty)
def filled(b: ArrayBuilder, shape: Any, dtype: Any = None, order: Any = "C") -> Array:
    lengths = [b.given_length(length) for length in integers(shape)]
    if b.op.function not in FILLS:
        return b.empty(lengths, b.dtype)
    return b.formula(lengths, number(FILLS[b.op.function], b.dtype))


@lowers(np.zeros_like, np.ones_like, np.empty_like)
def filled_like(b: ArrayBuilder, a: Any, dtype: Any = None, order: Any = "K") -> Array:
    return filled(b, b.array(a).shape)


@lowers(np.full)
def full(
    b: ArrayBuilder, shape: Any, fill_value: Any, dtype: Any = None, order: Any = "C"
) -> Array:
    lengths = [b.given_length(length) for length in integers(shape)]
    return b.copy(b.stretch(b.array(fill_value), lengths), b.dtype)


@lowers(np.full_like)
def full_like(b: ArrayBuilder, a: Any, fill_value: Any, dtype: Any = None) -> Array:
    return full(b, b.array(a).shape, fill_value)


@lowers(np.copy, Method("copy"), np.array, heap.constant_copy, heap.distinct)
def copy(b: ArrayBuilder, a: Any, dtype: Any = None, *, order: Any = "K", copy: Any = True) -> Any:
    require(literal(copy) is True)
    if isinstance(a, (tuple, list)) and a:
        return b.stacked(list(map(b.array, a)), 0, b.dtype)
    array = b.array(a)
    return array if not isinstance(a, Array) and array.dtype == b.dtype else b.copy(array, b.dtype)


@lowers(np.asarray, np.asanyarray, np.ascontiguousarray)
def as_array(b: ArrayBuilder, a: Any, dtype: Any = None) -> Any:
    if not isinstance(a, Array) or a.dtype != b.dtype:
        return copy(b, a)
    if b.op.function is np.ascontiguousarray and b.op in b.aliasing:
        b.require_row_order(a)
    return a


@lowers(np.arange)
def arange(b: ArrayBuilder, *bounds: Any, dtype: Any = None) -> Array:
    given = integers(bounds)
    start, stop, step = (ZERO, *given, ONE) if len(given) == 1 else (*given, ONE)[:3]
    position = start + b.product(AXES[0], step)
    return b.formula([steps_between(b, start, stop, step)], cast(position, b.dtype))


@lowers(np.eye, np.identity)
def eye(b: ArrayBuilder, N: Any, M: Any = None, k: Any = 0, dtype: Any = None) -> Array:
    require(b.op.function is np.eye or M is None)
    shape = [b.given_length(integer(each)) for each in (N, N if M is None else M)]
    on_diagonal = Apply(operator.eq, (AXES[0] + integer(k), AXES[1]), "bool")
    return b.formula(shape, cast(on_diagonal, b.dtype))


@lowers(np.tril, np.triu)
def triangle(b: ArrayBuilder, m: Any, k: Any = 0) -> Array:
    array = b.array(m)
    require(array.rank >= 2)
    row, column = AXES[array.rank - 2 : array.rank]
    relation = operator.ge if b.op.function is np.tril else operator.le
    inside = Apply(relation, (row + integer(k), column), "bool")
    return b.formula(array.shape, where(b, inside, array.element(), ZERO))


@lowers(np.diag)
def diag(b: ArrayBuilder, v: Any, k: Any = 0) -> Array:
    array = b.array(v)
    if array.rank == 2:
        return diagonal(b, array, k)
    length = array.shape[0] + abs(literal(k))
    result = b.force(b.formula([length, length], number(0, b.dtype)))
    b.assign(result.view(array.shape, diagonal_index(literal(k))), array.element())
    return result


def diagonal_index(offset: int) -> list[Affine]:
    return [AXES[0] + max(-offset, 0), AXES[0] + max(offset, 0)]


@lowers(np.repeat)
def repeat(b: ArrayBuilder, a: Any, repeats: Any, axis: Any = None) -> Array:
    array, count = b.array(a), b.given_length(integer(repeats))
    axis = axis_of(0 if axis is None and array.rank == 1 else axis, array.rank) + 1
    before, after = array.shape[:axis], array.shape[axis:]
    copies = b.copy(b.stretch(expand_dims(b, array, axis), (*before, count, *after)))
    return reshaped(b, copies, (*before[:-1], b.product(before[-1], count), *after))


@lowers(np.stack)
def stack(b: ArrayBuilder, arrays: Any, axis: Any = 0, *, dtype: Any = None) -> Array:
    if is_list(arrays):
        b.check(checks.check_stack, b.count_items(arrays), ZERO)
    if not isinstance(arrays, (tuple, list)):
        return b.copy(moveaxis(b, arrays, 0, axis), b.dtype) if literal(axis) else copy(b, arrays)
    parts = list(map(b.array, arrays))
    return b.stacked(parts, axis_of(axis, parts[0].rank + 1), b.dtype)


@lowers(np.concatenate)
def concatenate(b: ArrayBuilder, arrays: Any, axis: Any = 0, *, dtype: Any = None) -> Array:
    require(isinstance(arrays, (tuple, list)) and arrays)
    parts = list(map(b.array, arrays))
    if axis is None:
        parts, axis = [flattened(b, part) for part in parts], 0
    require(len({part.rank for part in parts}) == 1)
    axis = axis_of(axis, parts[0].rank)
    columns = enumerate(zip(*(part.shape for part in parts), strict=True))
    shape = [reduce(operator.add if i == axis else b.require_equal, each) for i, each in columns]
    result, index = b.empty(shape, b.dtype), list(AXES[: len(shape)])
    for part in parts:
        b.assign(result.view(part.shape, index), part.element())
        index[axis] += part.shape[axis]
    return result


@lowers(np.roll)
def roll(b: ArrayBuilder, a: Any, shift: Any, axis: Any = None) -> Array:
    array = b.reusable(a)
    axis = axis_of(0 if axis is None and array.rank == 1 else axis, array.rank)
    length, result = array.shape[axis], b.empty(array.shape, b.dtype)
    moved = b.settled(compute(operator.mod, "int64", integer(shift), length), "shift")

    def piece(whole: Array, start: Affine, count: Affine) -> Array:
        shape, index = list(whole.shape), list(AXES[: whole.rank])
        shape[axis], index[axis] = count, index[axis] + start
        return whole.view(shape, index)

    for source, target, count in (ZERO, moved, length - moved), (length - moved, ZERO, moved):
        b.assign(piece(result, target, count), piece(array, source, count).element())
    return result


@lowers(np.diff)
def diff(b: ArrayBuilder, a: Any, n: Any = 1, axis: Any = -1) -> Array:
    array = b.array(a)
    axis = axis_of(axis, array.rank)
    require(b.dtype != "bool" and literal(n) > 0)
    for _ in range(literal(n)):
        array, shape, ahead = b.reusable(array), list(array.shape), list(AXES[: array.rank])
        shape[axis], ahead[axis] = b.clamped(shape[axis] - 1), ahead[axis] + 1
        change = compute(operator.sub, b.dtype, array.element(ahead), array.element())
        array = b.formula(shape, change)
    return array
