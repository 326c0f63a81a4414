"""Batching rules for loads and stores."""

from __future__ import annotations

import operator

import numpy as np

from srcdiff.ir import syntax, types as t, walk
from srcdiff.ir.nodes import EVERYTHING, Const, Effect, Method, Pack, Value, Var
from srcdiff.ops import having
from srcdiff.runtime import arrays, batches as runtime
from srcdiff.transform.batching.array_rules import one_axis
from srcdiff.transform.batching.edges import Unbatchable, ranked
from srcdiff.transform.batching.operands import (
    LAST,
    NONE,
    WHOLE_AXIS,
    Operands,
    batches,
    from_start,
    require,
)


def items_of(index: Value) -> tuple[Value, ...]:
    return index.items if isinstance(index, Pack) and index.cls is tuple else (index,)


def sparing_batch(b: Operands, index: Value) -> Value:
    """An index that is the same for all members, such that it leaves the last axis alone."""
    if isinstance(index, Var) and not (walk.numeric(index) or type(index.type) is t.Opaque):
        return b.emit(runtime.sparing_last, (index,), t.UNKNOWN, effect=Effect.STATEFUL)
    items = items_of(index)
    may_skip = (item for item in items if not (isinstance(item, Pack) or walk.numeric(item)))
    if index is EVERYTHING or all(map(walk.is_none, may_skip)):
        return index
    return index if walk.constant(index) == (...,) else walk.pack(*items, WHOLE_AXIS)


def is_mask(b: Operands, index: Value) -> bool:
    return bool(walk.numeric(index)) and b.dtype(index) == "bool"


def before_slices(b: Operands, index: Value) -> int:
    """How many items of an index come before the slices at its end that all members share."""
    items = list(items_of(index))
    while isinstance(items[-1], Pack) and items[-1].cls is slice and not b.varies(items[-1]):
        items.pop()
    return len(items)


def own_positions(b: Operands, index: Value, has_batch: bool) -> tuple[Value, int]:
    """For integers that vary: an index, and where the batch axis is in what that selects.

    If the array has a batch axis, that must follow the axes that the integers index.
    """
    count = before_slices(b, index)
    items = [b.array(item) for item in items_of(index)[:count]]
    require(all(np.dtype(b.dtype(item)).kind in "iu" for item in items))
    picks = list(map(b.aligned, items))
    if has_batch:
        picks.append(b.call(np.arange, b.count, rank=1, like=Const(0)))
    return walk.pack(*picks, *items_of(index)[count:]), max(map(b.rank, items))


def for_positions(b: Operands, array: Value, index: Value) -> Value:
    """The array as `own_positions` wants it."""
    if isinstance(array, Var) and b.varies(array):
        return b.moved(array, -1, before_slices(b, index))
    return array


def own_values(b: Operands, value: Value, place: int, spare: int) -> Value:
    """What goes to `own_positions`, which leave so many `spare` axes after the batch's."""
    value = b.lifted(b.array(value))
    assert isinstance(value, Var)
    rank = ranked(value)[1]
    require(rank - 1 <= place + spare)
    if rank - 1 < spare:
        added = walk.literal(tuple(range(spare - rank + 1)))
        value = b.call(np.expand_dims, value, added, rank=spare + 1, like=value)
    return b.moved(value, -1, -1 - spare)


@batches(operator.getitem, data=2)
def load(b: Operands, array: Value, index: Value) -> Value:
    require(isinstance(b.op.result, Var) and walk.numeric(array))
    if not b.varies(index):
        return b.call(operator.getitem, array, sparing_batch(b, index))
    if b.is_written_through(b.op):
        # Each member has a view of another row, and no one view holds them all.
        raise Unbatchable
    if any(b.varies(item) and is_mask(b, item) for item in items_of(index)):
        # The members' results differ in length.
        raise Unbatchable
    positions, place = own_positions(b, index, b.varies(array))
    found = b.call(operator.getitem, for_positions(b, array, index), positions)
    return b.moved(found, place, -1)


@batches(operator.setitem, *syntax.ADDITIONS, np.add.at, data=3)
def store(b: Operands, array: Value, index: Value, value: Value) -> None:
    require(walk.numeric(array))
    if not b.varies(index):
        b.op.args = array, sparing_batch(b, index), b.aligned(value)
    elif is_mask(b, index):
        # One number goes wherever the masks say, so the operation holds as it is.
        require(b.rank(index) == b.rank(array) and not (b.varies(value) or b.rank(value)))
    else:
        positions, place = own_positions(b, index, b.varies(array))
        value = own_values(b, value, place, b.rank(array) - before_slices(b, index))
        b.op.args = for_positions(b, array, index), positions, value
    b.block.body.append(b.op)


@batches(*having("updates_by").keys() - {operator.imatmul}, data=2)
def update(b: Operands, array: Value, value: Value) -> None:
    if not (array in b.before and b.before[array].is_array):
        raise Unbatchable
    b.op.args = array, b.aligned(value)
    b.block.body.append(b.op)


@batches(Method("fill"), data=2)
def fill(b: Operands, array: Value, value: Value) -> None:
    b.op.function = operator.setitem
    store(b, array, EVERYTHING, value)


@batches(arrays.scatter, data=2)
def scatter(b: Operands, values: Value, index: Value, shape: Value) -> Value:
    lengths = b.lengths(shape, b.rank(b.op.result))
    if b.varies(index):
        axis, (index, place) = before_slices(b, index), own_positions(b, index, True)
        values = own_values(b, values, place, len(lengths) - axis)
    else:
        axis, index, values = len(lengths), sparing_batch(b, index), b.aligned(values)
    lengths.insert(axis, b.count)
    return b.moved(b.call(arrays.scatter, values, index, walk.pack(*lengths)), axis, -1)


@batches(np.take)
def take(b: Operands, a: Value, indices: Value, axis: Value = NONE) -> Value:
    a, axis = one_axis(b, a, axis)
    return b.call(np.take, a, indices, axis)


@batches(np.take_along_axis, data=2)
def take_along_axis(b: Operands, arr: Value, indices: Value, axis: Value = LAST) -> Value:
    require(not walk.is_none(axis))
    counted = from_start(axis, b.rank(arr))
    return b.call(np.take_along_axis, b.aligned(arr), b.aligned(indices), counted)
