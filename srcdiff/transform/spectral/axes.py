"""Follow the axis of the values through an index or a transposition. Axes count from the end."""

from __future__ import annotations

import operator

import numpy as np

from srcdiff.ir import walk
from srcdiff.ir.nodes import Const, Op, Pack, Value
from srcdiff.ops import shapes

TRANSPOSITIONS = (np.transpose, np.matrix_transpose, np.swapaxes, np.moveaxis)
EVERY, BACKWARDS = walk.literal(slice(None)), walk.literal(slice(None, None, -1))


def rank_of(value: Value | None) -> int | None:
    number = walk.numeric(value)
    return number.rank if number else None


def is_unit(value: Value, axis: int) -> bool:
    """Whether broadcasting certainly repeats a value along an axis."""
    shape = shapes.shape_of(value)
    return shape is not None and (len(shape) < -axis or bool(shape[axis].unit))


def is_every(item: Value) -> bool:
    return walk.same(item, EVERY)


def swaps_last_two(op: Op) -> bool:
    rank, rest = rank_of(op.args[0]), walk.constant(Pack(tuple, op.args[1:]))
    if op.function not in TRANSPOSITIONS or not (rank and rest) or rank < 2 or op.kwargs:
        return False
    lengths = tuple(range(2, rank + 2))
    try:
        moved = op.function(np.broadcast_to(0, lengths), *rest[0])  # type: ignore[misc]
    except (TypeError, ValueError):
        return False
    return bool(moved.shape == (*lengths[:-2], lengths[-1], lengths[-2]))


def index_of(op: Op) -> Value | None:
    """The index that an operation applies, or amounts to."""
    if op.function is operator.getitem:
        return op.args[1]
    if op.function is np.reshape and (rank_of(op.args[0]), rank_of(op.result)) == (1, 2):
        is_column, is_row = (op.result and is_unit(op.result, axis) for axis in (-1, -2))
        return walk.literal((..., None)) if is_column else Const(None) if is_row else None
    if op.function not in (np.flip, np.expand_dims):
        return None
    rank, given = rank_of(op.result), (*op.args[1:], *op.kwargs.values())
    axis = walk.constant(given[0]) if given else (0,) if rank == 1 else None
    if not (rank and axis and type(axis[0]) is int):
        return None
    item = BACKWARDS if op.function is np.flip else Const(None)
    return Pack(tuple, (*(EVERY,) * (axis[0] % rank), item))


def along(index: Value, rank: int, axis: int) -> tuple[Value, list[int]] | None:
    """The item for `axis` of an index that keeps all other axes whole.

    It comes with the place of that axis in the result, and then the places of new axes.
    """
    items = list(index.items if isinstance(index, Pack) and index.cls is tuple else (index,))
    dots = [i for i, item in enumerate(items) if isinstance(item, Const) and item.value is ...]
    missing = rank - sum(not walk.is_none(item) for item in items) + len(dots)
    start = dots[0] if dots else len(items)
    items[start : start + 1] = [EVERY] * missing
    places = {i - len(items): item for i, item in enumerate(items)}
    kept = [place for place, item in places.items() if not walk.is_none(item)]
    if len(kept) != rank or not all(is_every(places[p]) for p in kept if p != kept[axis]):
        return None
    return places[kept[axis]], [kept[axis], *(place for place in places if place not in kept)]
