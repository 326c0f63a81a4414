"""Loads and stores with any of NumPy's indices, and ranges."""

from __future__ import annotations

import operator
from math import prod
from typing import Any, TypeGuard

import numpy as np

from srcdiff.ir import syntax, walk
from srcdiff.ir.nodes import Method, Var
from srcdiff.native.arrays.elementwise import combined
from srcdiff.native.arrays.registry import axis_of, integer, integers, lowers, require
from srcdiff.native.arrays.shapes import squeeze
from srcdiff.native.formulas import ONE, ZERO, Affine, ArrayBuilder, elements as e
from srcdiff.native.formulas.dependence import is_steady
from srcdiff.native.formulas.elements import AXES, Access, Array, Assignment, Range, kind
from srcdiff.native.machine import checks, scalars
from srcdiff.ops import having, record_of
from srcdiff.runtime import arrays

#: The operators that work in place and have no lowering, so that NumPy runs them.
LEFT_TO_NUMPY = {operator.ipow, operator.imatmul, operator.ilshift, operator.irshift}


@lowers(range)
def make_range(b: ArrayBuilder, *bounds: Any) -> Range:
    given = integers(bounds)
    return Range(ZERO, given[0], ONE) if len(given) == 1 else Range(*(*given, ONE)[:3])


def steps_between(b: ArrayBuilder, start: Affine, stop: Affine, step: Affine) -> Affine:
    if step.fixed in (1, -1):
        return b.clamped((stop - start) * step.constant)
    if not step.fixed:
        b.check(checks.check_step, step, ZERO)
    if not (start.terms or stop.terms or step.terms) and step.fixed:
        return Affine(len(range(start.constant, stop.constant, step.constant)))
    return b.natural(b.invariant(scalars.count_steps, start, stop, step))


@lowers(len)
def length_of(b: ArrayBuilder, value: Any) -> Affine:
    if isinstance(value, Range):
        return steps_between(b, value.start, value.stop, value.step)
    require(isinstance(value, (tuple, list)) or (isinstance(value, Array) and value.rank))
    return value.shape[0] if isinstance(value, Array) else Affine(len(value))


def sliced(b: ArrayBuilder, length: Affine, piece: slice) -> tuple[Affine, Affine, Affine]:
    """The start, the step and the number of entries."""
    step = ONE if piece.step is None else integer(piece.step)
    start, stop = (x if x is None else integer(x) for x in (piece.start, piece.stop))
    if step.fixed is not None and step.constant > 0:
        start, stop = start or ZERO, stop or length
        if start.fixed is not None and start.constant < 0:
            start = b.clamped(length + start)
        elif not b.is_natural(start):
            start = b.natural(b.invariant(scalars.slice_bound, start, length, ONE, hint="start"))
        if stop.fixed is not None and stop.constant < 0:
            stop += length
        elif b.is_natural(stop):
            stop = b.least(stop, length)
        else:
            stop = b.natural(b.invariant(scalars.slice_bound, stop, length, ONE, hint="stop"))
        return start, step, steps_between(b, start, stop, step)
    # What an omitted start and stop stand for: positions that `slice_bound` clips to the ends.
    ends = [length, -length - 1]
    if not step.fixed:
        forward, pairs = e.holds(operator.gt, step, ZERO), zip((ZERO, length), ends, strict=True)
        ends = [b.settled(e.apply(scalars.choose, "int64", forward, *pair)) for pair in pairs]
    if step == -1 and start is None and stop is None:
        return length - 1, step, length
    start, stop = (
        b.invariant(scalars.slice_bound, given or end, length, step, hint="bound")
        for given, end in zip((start, stop), ends, strict=True)
    )
    return start, step, steps_between(b, start, stop, step)


@lowers(np.nonzero)
def nonzero(b: ArrayBuilder, a: Any) -> tuple[Array, ...]:
    mask = b.reusable(b.copy(b.array(a), "bool"))
    require(mask.rank)
    count, flag = Var(e.INDEX, "count"), e.cast(mask.element(), "int64")
    b.nest(mask.shape, Assignment(count, flag, operator.add, ZERO))
    b.guesses[count] = prod(map(b.guess, mask.shape))
    # Every trip writes its index, and only a selected one moves on, so the loop has no branch.
    found = [b.empty([b.natural(count) + 1], "int64") for _ in mask.shape]
    cursor = b.zeros((), "int64")
    notes = (Assignment(each.place([cursor.element()]), AXES[i]) for i, each in enumerate(found))
    b.nest(mask.shape, *notes, Assignment(cursor.place(), cursor.element() + flag))
    return tuple(each.view([Affine.of(count)], AXES[:1]) for each in found)


@lowers(np.flatnonzero)
def flatnonzero(b: ArrayBuilder, a: Any) -> Array:
    require(b.array(a).rank == 1)
    return nonzero(b, a)[0]


@lowers(np.ix_)
def open_mesh(b: ArrayBuilder, *sequences: Any) -> tuple[Array, ...]:
    found = []
    for axis, array in enumerate(map(b.array, sequences)):
        require(array.rank == 1 and kind(array.dtype) in "bi")
        # NumPy gives a view of an array of integers.
        require(array.dtype == "bool" or b.written.isdisjoint(walk.regions(b.op.args[axis])))
        places = nonzero(b, array)[0] if array.dtype == "bool" else b.reusable(array)
        shape = [places.shape[0] if each == axis else ONE for each in range(len(sequences))]
        found.append(b.formula(shape, places.element([AXES[axis]])))
    return tuple(found)


def is_fancy(item: Any) -> bool:
    return isinstance(item, (Array, list, tuple, Range))


def is_mask(item: Any) -> TypeGuard[Array]:
    return isinstance(item, Array) and item.dtype == "bool"


def expanded(b: ArrayBuilder, array: Array, index: Any) -> list[Any]:
    """An index with one entry for each axis, besides `None`, and positions in place of masks."""
    items = [b.array(x) if is_fancy(x) else x for x in (index if type(index) is tuple else [index])]
    widths = [x.rank if is_mask(x) else int(x is not None and x is not ...) for x in items]
    require(sum(widths) <= array.rank and sum(x is ... for x in items) <= 1)
    rest = [slice(None)] * (array.rank - sum(widths))
    found: list[Any] = []
    for item in items if any(x is ... for x in items) else [*items, ...]:
        if is_mask(item):
            axis = sum(each is not None and each is not ... for each in found)
            for given, wanted in zip(item.shape, array.shape[axis:], strict=False):
                b.require_equal(given, wanted, checks.check_mask)
            found += nonzero(b, item)
        else:
            found += [*rest, ...] if item is ... else [item]
    return found


def select(b: ArrayBuilder, array: Array, index: Any) -> tuple[Array, bool]:
    """What an index picks, as a view whose formula may hold index arrays; and if it is basic."""
    items = expanded(b, array, index)
    fancy = [item for item in items if isinstance(item, Array)]
    require(all(kind(item.dtype) in "iu" for item in fancy))
    if any(isinstance(item, slice) for item in items):
        fancy = list(map(b.reusable, fancy))
    picked_shape, picks = b.broadcast(fancy) if fancy else ((), [])
    # Index arrays that are next to each other keep their place, and otherwise come first.
    places = [i for i, x in enumerate(items) if not (x is None or x is ... or isinstance(x, slice))]
    is_together = bool(places) and places[-1] - places[0] == len(places) - 1
    leading = items[: places[0]] if is_together else []
    first = sum(item is not ... for item in leading)
    shape: list[Affine] = []
    positions: list[Affine] = []

    def new_axis(length: Affine) -> Affine:
        shape.append(length)
        return AXES[len(shape) - 1 + len(picked_shape) * (len(shape) > first)]

    for item in items:
        if item is None:
            new_axis(ONE)
        elif item is not ...:
            length = array.shape[len(positions)]
            if isinstance(item, slice):
                start, step, count = sliced(b, length, item)
                positions.append(start + b.product(new_axis(count), step))
            elif isinstance(item, Array):
                pick = e.cast(e.at(picks.pop(0), AXES[first:][: len(picked_shape)]), "int64")
                positions.append(e.apply(checks.position, "int64", pick, length))
            else:
                positions.append(b.position(integer(item), length))
    shape[first:first] = picked_shape
    return array.view(shape, positions), not fancy


@lowers(operator.getitem)
def get_item(b: ArrayBuilder, owner: Any, index: Any) -> Any:
    if isinstance(owner, Range):
        if not isinstance(index, slice):
            return owner.start + b.product(
                b.position(integer(index), length_of(b, owner)), owner.step
            )
        start, step, count = sliced(b, length_of(b, owner), index)
        start, step = owner.start + b.product(start, owner.step), b.product(step, owner.step)
        return Range(start, start + b.product(count, step), step)
    if isinstance(owner, (tuple, list)):
        require(not isinstance(index, slice) and not any(map(is_fancy, owner)))
    array = b.array(owner)
    if any(map(is_fancy, index if type(index) is tuple else [index])):
        b.reusable(array)
    picked, is_basic = select(b, array, index)
    return picked if is_basic else b.copy(picked)


@lowers(np.take)
def take(b: ArrayBuilder, a: Any, indices: Any, axis: Any = None) -> Array:
    array = b.reusable(a)
    axis = axis_of(axis, array.rank, flattens=True)
    # Here booleans are the positions 0 and 1, and not a mask.
    indices = b.copy(b.array(indices), "int64") if is_fancy(indices) else indices
    return b.copy(select(b, array, (*[slice(None)] * axis, indices))[0])


@lowers(np.take_along_axis)
def take_along_axis(b: ArrayBuilder, arr: Any, indices: Any, axis: Any = -1) -> Array:
    array = b.reusable(arr)
    axis = axis_of(axis, array.rank)
    require(b.array(indices).rank == array.rank)
    shapes = (
        [n if i == each else ONE for i in range(array.rank)] for each, n in enumerate(array.shape)
    )
    grids = (indices if i == axis else b.formula(shape, AXES[i]) for i, shape in enumerate(shapes))
    return b.copy(select(b, array, tuple(grids))[0])


def is_safe(b: ArrayBuilder, target: Array, load: Access) -> bool:
    """Whether a load sees the same values if the target is written element by element."""
    place = target.place()
    if b.overlaps.are_apart(place, load):
        return True
    pairs = zip(place.index, load.index, strict=False)
    # Two fixed rows are the same or have nothing in common, and either is safe.
    alike = tuple(own if is_steady(own) and is_steady(other) else other for own, other in pairs)
    is_alike = load.buffer is place.buffer and alike == place.index
    return is_alike and b.overlaps.meet_only_in_step(place, place, target.shape)


def write(b: ArrayBuilder, target: Array, value: Any, combine: Any = None) -> None:
    """Like NumPy, this reads all of the value and of the index before it writes."""
    source = b.array(value)
    if source.rank > target.rank:
        source = squeeze(b, source, tuple(range(source.rank - target.rank)))
    dtype = np.result_type(target.dtype, source.dtype).name if combine else target.dtype
    # NumPy refuses to add floats into an integer array, which is left for it to say.
    require(not (combine and target.rank) or np.can_cast(source.dtype, target.dtype, "same_kind"))
    wide = b.stretch(source, target.shape)
    if target.rank and not all(is_safe(b, target, load) for load in e.loads(wide.element())):
        wide = b.stretch(b.force(b.copy(source)), target.shape)
    b.assign(target, e.cast(wide.element(), dtype), combine)


def detached(b: ArrayBuilder, array: Array, index: Any) -> Any:
    """The index, with a copy of each of its arrays that a write to `array` could change."""
    if type(index) is tuple:
        return tuple(detached(b, array, item) for item in index)
    reads = e.loads(index.element()) if isinstance(index, Array) else []
    is_apart = all(b.overlaps.are_apart(array.place(), load) for load in reads)
    return index if is_apart else b.force(b.copy(index))


@lowers(operator.setitem, *syntax.AS_OPERATOR)
def set_item(b: ArrayBuilder, owner: Any, index: Any, value: Any) -> None:
    require(isinstance(owner, Array))
    owner, combine = b.force(owner), syntax.AS_OPERATOR.get(b.op.function)
    if is_mask(index) and index.rank == owner.rank and not b.array(value).rank and not combine:
        for given, wanted in zip(index.shape, owner.shape, strict=True):
            b.require_equal(given, wanted, checks.check_mask)
        sides = e.cast(b.array(value).element(), owner.dtype), owner.element()
        chosen = e.apply(scalars.choose, owner.dtype, index.element(), *sides)
        return write(b, owner, b.formula(owner.shape, chosen))
    target, is_basic = select(b, owner, detached(b, owner, index))
    if combine and not is_basic:
        # A position that the index repeats is still updated only once.
        b.dtype = np.result_type(owner.dtype, b.array(value).dtype).name
        value = b.force(combined(b, combine, target, value))
        combine = None
    return write(b, target, value, combine)


@lowers(*having("updates_by").keys() - LEFT_TO_NUMPY)
def update(b: ArrayBuilder, owner: Any, value: Any) -> Any:
    require(isinstance(owner, Array))
    function = record_of(b.op.function).updates_by
    b.dtype = np.result_type(owner.dtype, b.array(value).dtype).name
    require(np.can_cast(b.dtype, owner.dtype, "same_kind"))
    require(function is not operator.truediv or kind(b.dtype) in "fc")
    source = b.stretch(b.array(value), b.force(owner).shape)
    write(b, owner, combined(b, function, owner, source))
    return owner


@lowers(Method("fill"))
def fill(b: ArrayBuilder, owner: Any, value: Any) -> None:
    require(isinstance(owner, Array) and not b.array(value).rank)
    write(b, b.force(owner), value)


@lowers(np.add.at, np.subtract.at)
def add_at(b: ArrayBuilder, a: Any, indices: Any, values: Any) -> None:
    require(isinstance(a, Array))
    combine = operator.sub if b.op.function == np.subtract.at else operator.add
    write(b, select(b, a, detached(b, b.force(a), indices))[0], values, combine)


@lowers(arrays.scatter)
def scatter(b: ArrayBuilder, values: Any, index: Any, shape: Any) -> Array:
    result = b.zeros(integers(shape), b.dtype)
    add_at(b, result, index, values)
    return result


@lowers(arrays.survivors)
def survivors(b: ArrayBuilder, shape: Any, index: Any) -> Array:
    writers = b.empty(integers(shape), "int64")
    selected, _ = select(b, writers, index)
    order = b.flat_index(selected.shape)
    b.assign(selected, order)
    return b.formula(selected.shape, e.holds(operator.eq, selected.element(), order))
