"""New arrays: filled, counted, copied and joined."""

from __future__ import annotations

import operator
from functools import reduce
from typing import Any

import numpy as np

from srcdiff.ir.nodes import Method
from srcdiff.native.arrays.elementwise import compute, where
from srcdiff.native.arrays.indexing import length_of, make_range
from srcdiff.native.arrays.registry import axis_of, integer, literal, lowers, require
from srcdiff.native.arrays.shapes import (
    diagonal,
    expand_dims,
    flattened,
    given_shape,
    moveaxis,
    reshaped,
)
from srcdiff.native.formulas import ONE, ZERO, ArrayBuilder
from srcdiff.native.formulas.elements import AXES, Array, cast, holds, number
from srcdiff.native.formulas.list_types import is_list
from srcdiff.native.machine import checks
from srcdiff.runtime import heap

FILLS = {np.zeros: 0, np.zeros_like: 0, np.ones: 1, np.ones_like: 1}


@lowers(np.zeros, np.ones, np.empty)
def filled(b: ArrayBuilder, shape: Any, dtype: Any = None, order: Any = "C") -> Array:
    lengths = given_shape(b, shape)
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
    lengths = given_shape(b, shape)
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
    given = make_range(b, *bounds)
    position = given.start + b.product(AXES[0], given.step)
    return b.formula([length_of(b, given)], cast(position, b.dtype))


@lowers(np.eye, np.identity)
def eye(b: ArrayBuilder, N: Any, M: Any = None, k: Any = 0, dtype: Any = None) -> Array:
    require(b.op.function is np.eye or M is None)
    shape = [b.given_length(integer(each)) for each in (N, N if M is None else M)]
    on_diagonal = holds(operator.eq, AXES[0] + integer(k), AXES[1])
    return b.formula(shape, cast(on_diagonal, b.dtype))


@lowers(np.tril, np.triu)
def triangle(b: ArrayBuilder, m: Any, k: Any = 0) -> Array:
    array = b.array(m)
    require(array.rank >= 2)
    row, column = AXES[array.rank - 2 : array.rank]
    relation = operator.ge if b.op.function is np.tril else operator.le
    inside = holds(relation, row + integer(k), column)
    return b.formula(array.shape, where(b, inside, array.element(), ZERO))


@lowers(np.diag)
def diag(b: ArrayBuilder, v: Any, k: Any = 0) -> Array:
    array = b.array(v)
    if array.rank == 2:
        return diagonal(b, array, k)
    offset = literal(k)
    result = b.zeros([array.shape[0] + abs(offset)] * 2, b.dtype)
    index = AXES[0] + max(-offset, 0), AXES[0] + max(offset, 0)
    b.assign(result.view(array.shape, index), array.element())
    return result


@lowers(np.repeat)
def repeat(b: ArrayBuilder, a: Any, repeats: Any, axis: Any = None) -> Array:
    array, count = b.array(a), b.given_length(integer(repeats))
    axis = axis_of(axis, array.rank, flattens=True) + 1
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


@lowers(np.hstack, np.vstack, np.column_stack)
def joined(b: ArrayBuilder, arrays: Any) -> Array:
    require(isinstance(arrays, (tuple, list)) and arrays)
    parts, function = list(map(b.array, arrays)), b.op.function
    require(all(part.rank for part in parts))
    axis = 0 if function is np.vstack else 1
    if function is np.hstack:
        return concatenate(b, parts, min(parts[0].rank - 1, axis))
    return concatenate(b, [expand_dims(b, x, axis) if x.rank == 1 else x for x in parts], axis)


@lowers(np.roll)
def roll(b: ArrayBuilder, a: Any, shift: Any, axis: Any = None) -> Array:
    array = b.reusable(a)
    axis = axis_of(axis, array.rank, flattens=True)
    length = array.shape[axis]
    moved = b.settled(compute(operator.mod, "int64", integer(shift), length), "shift")
    if axis < array.rank - 1:
        # The innermost loop still runs straight along a row, so this needs no copy.
        index = list(AXES[: array.rank])
        wraps = cast(holds(operator.lt, AXES[axis], moved), "int64")
        index[axis] = AXES[axis] - moved + compute(operator.mul, "int64", wraps, length)
        return b.formula(array.shape, array.element(index))
    result = b.empty(array.shape, b.dtype)
    for source, target, count in (ZERO, moved, length - moved), (length - moved, ZERO, moved):
        b.assign(result.window(axis, target, count), array.window(axis, source, count).element())
    return result


@lowers(np.diff)
def diff(b: ArrayBuilder, a: Any, n: Any = 1, axis: Any = -1) -> Array:
    array = b.array(a)
    axis = axis_of(axis, array.rank)
    require(b.dtype != "bool" and literal(n) > 0)
    for _ in range(literal(n)):
        array = b.reusable(array)
        ahead = array.window(axis, ONE, b.clamped(array.shape[axis] - 1))
        change = compute(operator.sub, b.dtype, ahead.element(), array.element())
        array = b.formula(ahead.shape, change)
    return array
