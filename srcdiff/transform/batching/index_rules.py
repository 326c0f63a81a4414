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


def own_positions(b: Operands, array: Value, index: Value) -> tuple[Value, Value, int]:
    """For integers that vary: an array and an index for it, and where the batch axis then is."""
    items = [b.array(item) for item in items_of(index)]
    require(all(np.dtype(b.dtype(item)).kind in "iu" for item in items))
    place, picks = max(map(b.rank, items)), list(map(b.aligned, items))
    if b.varies(array):
        assert isinstance(array, Var)
        array = b.moved(array, -1, len(items))
        picks.append(b.call(np.arange, b.count, rank=1, like=Const(0)))
    return array, walk.pack(*picks), place


@batches(operator.getitem, data=2)
def load(b: Operands, array: Value, index: Value) -> Value:
    require(isinstance(b.op.result, Var) and walk.numeric(array))
    if not b.varies(index):
        return b.call(operator.getitem, array, sparing_batch(b, index))
    if b.is_written_through(b.op):
        # Each member has a view of another row, and no one view holds them all.
        raise Unbatchable
    array, index, place = own_positions(b, array, index)
    return b.moved(b.call(operator.getitem, array, index), place, -1)


@batches(operator.setitem, *syntax.ADDITIONS, np.add.at, data=3)
def store(b: Operands, array: Value, index: Value, value: Value) -> None:
    require(walk.numeric(array))
    if b.varies(index):
        spare = b.rank(array) - len(items_of(index))
        array, index, place = own_positions(b, array, index)
        value = b.lifted(b.array(value))
        assert isinstance(value, Var)
        rank = ranked(value)[1]
        require(rank - 1 <= place + spare)
        if rank - 1 < spare:
            added = walk.literal(tuple(range(spare - rank + 1)))
            value = b.call(np.expand_dims, value, added, rank=spare + 1, like=value)
        value = b.moved(value, -1, -1 - spare)
    else:
        index, value = sparing_batch(b, index), b.aligned(value)
    b.op.args = array, index, value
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


@batches(arrays.scatter)
def scatter(b: Operands, values: Value, index: Value, shape: Value) -> Value:
    lengths = walk.pack(*b.lengths(shape, b.rank(b.op.result)), b.count)
    return b.call(arrays.scatter, b.aligned(values), sparing_batch(b, index), lengths)


@batches(np.take)
def take(b: Operands, a: Value, indices: Value, axis: Value = NONE) -> Value:
    a, axis = one_axis(b, a, axis)
    return b.call(np.take, a, indices, axis)


@batches(np.take_along_axis, data=2)
def take_along_axis(b: Operands, arr: Value, indices: Value, axis: Value = LAST) -> Value:
    require(not walk.is_none(axis))
    counted = from_start(axis, b.rank(arr))
    return b.call(np.take_along_axis, b.aligned(arr), b.aligned(indices), counted)
