"""Make, fill and view arrays while a kernel is being written."""

from __future__ import annotations

import operator
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np

from srcdiff.ir import syntax, walk
from srcdiff.ir import types as t
from srcdiff.ir.nodes import Block, Const, Loop, Op, Stmt, Value, Var
from srcdiff.native.formulas import elements as e
from srcdiff.native.formulas.affine import ONE, ZERO, Affine
from srcdiff.native.formulas.dependence import Memory
from srcdiff.native.formulas.elements import AXES, Array, Assignment, Element, Index, Nest, Storage
from srcdiff.native.formulas.emitter import alone_or_tuple, tuple_of
from srcdiff.native.formulas.lengths import Lengths
from srcdiff.native.machine import bridge, views


class ArrayBuilder(Lengths):
    #: The operation that is being lowered, and the dtype of its result.
    op: Op
    dtype: str
    #: The operations for which it matters whether the result is a view.
    aliasing: set[Op]
    #: The memory that the function writes in place.
    written: t.Regions

    def __init__(self, optimistic: bool) -> None:
        super().__init__(optimistic)
        self.memory = Memory()
        self.dense_shapes: dict[Var, Index] = {}

    def add(self, stmt: Stmt) -> None:
        super().add(stmt)
        self.declare(stmt.results if isinstance(stmt, Nest) else walk.results(stmt))

    def declare(self, variables: Any) -> None:
        super().declare(variables)
        self.memory.declare(variables)

    @abstractmethod
    def require_row_order(self, array: Array) -> None:
        """Refuse unless NumPy too would have the first operand contiguous, in C order."""

    @abstractmethod
    def refuse_if(self, condition: Element, cause: str, advice: str) -> None:
        """Refuse when the kernel runs, if the condition holds."""

    def own_regions(self) -> t.Regions:
        """Regions for an array that the operation makes, which may turn out to be its result."""
        return walk.regions(self.op.result) or frozenset({object()})

    def formula(self, shape: Sequence[Affine], element: Element) -> Array:
        """An array that is computed where it is used."""
        dtype = e.dtype_of(element)
        return Array.of(Storage(tuple(shape), dtype, self.own_regions(), formula=element))

    def array(self, value: Any) -> Array:
        """An operand as an array, which has no axes if it is a number."""
        if isinstance(value, Array):
            return value
        if isinstance(value, (Var, Const, Affine, e.Load, e.Apply)) and (
            not isinstance(value, Var) or walk.numeric(value)
        ):
            return self.formula((), value)
        if isinstance(value, Var) and isinstance(value.type, e.ListOf):
            return self.gathered(value, value.type.item)
        if isinstance(value, e.Range) and value.step == 1:
            return self.formula([self.clamped(value.stop - value.start)], AXES[0] + value.start)
        if not isinstance(value, (tuple, list)) or not value:
            raise e.NotLowered
        parts = list(map(self.array, value))
        return self.stacked(parts, 0, np.result_type(*(part.dtype for part in parts)).name)

    def stacked(self, parts: list[Array], axis: int, dtype: str) -> Array:
        if len({part.rank for part in parts}) > 1:
            raise e.NotLowered
        columns = zip(*(part.shape for part in parts), strict=True)
        shape = tuple(reduce(self.require_equal, column) for column in columns)
        result = self.empty((*shape[:axis], Affine(len(parts)), *shape[axis:]), dtype)
        for i, part in enumerate(parts):
            index = (*AXES[:axis], Affine(i), *AXES[axis : len(shape)])
            self.assign(result.view(shape, index), part.element())
        return result

    @contextmanager
    def counting(self, count: Affine) -> Iterator[Affine]:
        """A loop whose body is more than assignments of elements."""
        trips = self.compute(range, [self.value(count)], t.Opaque(range))
        index = Var(e.scalar_type("int64"), "i", named=True)
        with self.nested(is_loop=True) as body:
            self.declare([index])
            yield Affine.of(index)
        self.add(Loop(trips, index, Block(body)))

    def new_list(self, type_: e.ListOf) -> Var:
        item, made = type_.item, Var(type_, getattr(self.op.result, "hint", "items"), named=True)
        form = np.dtype(item.dtype).type, item.rank if item.is_array else None
        self.perform(bridge.list_of, map(Const, form), made)
        return made

    def count_items(self, items: Var) -> Affine:
        self.perform(len, [items], count := Var(e.scalar_type("int64"), "count"))
        return self.natural(count)

    def gathered(self, items: Var, item: t.Numeric) -> Array:
        """The items of a list, stacked."""

        def fetch(position: Affine) -> Array:
            self.perform(operator.getitem, (items, self.value(position)), part := Var(item, "item"))
            return (
                self.adopt(part, part, dense=True) if item.is_array else self.array(e.normal(part))
            )

        count = self.count_items(items)
        if item.rank:
            cause = "an array made from a list of arrays that is empty, since it has fewer axes"
            advice = "Test for the empty list with `if`, or "
            self.refuse_if(e.Apply(operator.eq, (count, ZERO), "bool"), cause, advice)
        shape = fetch(ZERO).shape if item.rank else ()
        result = self.empty((count, *shape), str(item.dtype))
        with self.counting(count) as i:
            part = fetch(i)
            for pair in zip(shape, part.shape, strict=True):
                self.require_equal(*pair)
            self.assign(result.view(shape, (i, *AXES[: len(shape)])), part.element())
        return result

    def allocate(self, storage: Storage) -> None:
        dtype = [Const(np.dtype(storage.dtype).type)] * (storage.dtype != "float64")
        type_ = e.array_type(storage.dtype, len(storage.shape), storage.regions)
        shape = alone_or_tuple(map(self.value, map(self.canonical, storage.shape)))
        storage.buffer = self.compute(np.empty, (shape, *dtype), type_, storage.hint or "array")
        storage.buffer.named, storage.formula = True, None
        self.memory.fresh.add(storage.buffer)
        self.dense_shapes[storage.buffer] = storage.shape

    def empty(self, shape: Sequence[Affine], dtype: str) -> Array:
        self.allocate(storage := Storage(tuple(shape), dtype, self.own_regions()))
        return Array.of(storage)

    def force(self, array: Array) -> Array:
        """Give the array memory, if it has none."""
        storage, formula = array.storage, array.storage.formula
        if formula is not None:
            self.allocate(storage)
            self.assign(Array.of(storage), formula)
        return array

    def reusable(self, value: Any) -> Array:
        """An operand whose elements will be read more than once."""
        array = self.array(value)
        if array.storage.formula is not None and not array.storage.shape:
            array.storage.formula = self.settled(array.storage.formula)
        return array if array.storage.is_free else self.force(array)

    def copy(self, array: Array, dtype: str = "") -> Array:
        return self.formula(array.shape, e.cast(array.element(), dtype or array.dtype))

    def stretch(self, array: Array, shape: Sequence[Affine]) -> Array:
        """`np.broadcast_to`."""
        if (extra := len(shape) - array.rank) < 0:
            raise e.NotLowered
        pairs = list(zip(array.shape, shape[extra:], strict=True))
        index = [
            self.stretched(*pair, axis) for pair, axis in zip(pairs, AXES[extra:], strict=False)
        ]
        if any(each != 1 for each in shape[:extra]) or not all(self.same(*pair) for pair in pairs):
            self.reusable(array)
        return array.view(shape, index)

    def common_shape(self, shapes: Sequence[Index]) -> Index:
        rank = max(map(len, shapes))
        padded = ((ONE,) * (rank - len(shape)) + shape for shape in shapes)
        return tuple(reduce(self.common_length, column) for column in zip(*padded, strict=True))

    def broadcast(self, values: Sequence[Any]) -> tuple[Index, list[Any]]:
        """The common shape of the operands, and the formula for each one's element."""
        arrays = list(map(self.array, values))
        shape = self.common_shape([array.shape for array in arrays])
        return shape, [self.stretch(array, shape).element() for array in arrays]

    def nest(self, extents: Sequence[Affine], *assignments: Assignment) -> None:
        """Emit loops, leaving out those that have one trip."""
        extents = list(map(self.canonical, extents))
        kept = [axis for axis, extent in enumerate(extents) if extent != 1]
        index = [AXES[kept.index(axis)] if axis in kept else ZERO for axis in range(len(extents))]
        moved = []
        for each in assignments:
            target, value = e.at(each.target, index), e.at(each.value, index)
            depth = max(e.axes_in(target), default=-1) + 1
            moved.append(replace(each, target=target, value=value, depth=depth))
        nest = Nest(tuple(extents[axis] for axis in kept), moved)
        nest.is_flat = len(kept) > 1 and self.is_flat(nest)
        self.add(nest)

    def is_flat(self, nest: Nest) -> bool:
        places = [*nest.reads, *nest.writes]
        for place in places:
            shape = self.dense_shapes.get(place.buffer, ())
            is_whole = len(shape) == len(nest.extents) and all(map(self.same, shape, nest.extents))
            if not is_whole or place.index != AXES[: len(shape)]:
                return False
        # An index may be used for nothing but those accesses.
        parts = (part for each in nest.assignments for part in e.parts(each.value))
        uses = sum(isinstance(part, Var) and part in e.AXIS_NUMBERS for part in parts)
        return uses == len(nest.extents) * len(e.loads(*(each.value for each in nest.assignments)))

    def assign(self, target: Array, element: Element, combine: Any = None) -> None:
        """Set each element of the target in turn, or combine it with the given one."""
        place = target.place()
        if target.rank:
            self.nest(target.shape, Assignment(place, element, combine, None))
            return
        how = syntax.AS_UPDATE.get(combine, operator.setitem)
        if combine and combine not in syntax.AS_UPDATE:
            element = e.Apply(combine, (place, element), e.dtype_of(element))
        value = self.value(element if combine else e.cast(element, target.dtype))
        self.store(place.buffer, self.subscript(place), value, how)

    def size(self, shape: Sequence[Affine]) -> Any:
        return reduce(self.product, map(self.canonical, shape), ONE)

    def flat_index(self, shape: Sequence[Affine], index: Sequence[Affine] = AXES) -> Affine:
        total = ZERO
        for length, position in zip(shape, index, strict=False):
            total = self.product(total, length) + position
        return total

    def offset(self, array: Array) -> Affine | None:
        """Where a view starts in its storage, if its elements follow each other in order."""
        if not array.storage.dense:
            return None
        moving = [axis for axis in range(array.rank) if array.shape[axis] != 1]
        index = [AXES[axis] if axis in moving else ZERO for axis in range(array.rank)]
        start, is_whole = [], True
        for position, length in reversed(list(zip(array.index, array.storage.shape, strict=True))):
            position = e.at(position, index)
            if moving and length != 1:
                position -= AXES[axis := moving.pop()]
                if not is_whole:
                    return None
                is_whole = position == 0 and self.same(length, array.shape[axis])
            if e.axes_in(position):
                return None
            start.append(position)
        return None if moving else self.flat_index(array.storage.shape, start[::-1])

    def real(self, array: Array) -> Var:
        """The array as a value of the kernel's own."""
        base, rank = self.force(array).storage.buffer, array.rank
        assert base
        type_ = e.array_type(array.dtype, rank, walk.regions(base))
        leading = len(array.index) - rank
        is_whole = leading >= 0 and all(map(self.same, array.shape, array.storage.shape[leading:]))
        if is_whole and array.index[leading:] == AXES[:rank]:
            if not leading:
                return base
            if rank and not e.axes_in(*array.index[:leading]):
                row = alone_or_tuple(map(self.value, array.index[:leading]))
                return self.compute(operator.getitem, (base, row), type_, "row")
        shape = self.values(array.shape)
        if (offset := self.offset(array)) is not None:
            return self.compute(views.block, (base, self.value(offset), shape), type_, "block")

        def index_at(moved: int) -> list[Affine]:
            return [
                e.at(each, [Affine(axis == moved) for axis in range(rank)]) for each in array.index
            ]

        start = index_at(-1)
        steps = (self.values(map(operator.sub, index_at(axis), start)) for axis in range(rank))
        operands: tuple[Value, ...] = base, self.values(start), shape, tuple_of(steps)
        return self.compute(views.strided, operands, type_, "view")

    def adopt(
        self, buffer: Var, like: Var, known: Sequence[Affine | None] = (), dense: bool = False
    ) -> Array:
        """The array that arrives in a buffer. Lengths that are not `known` are read from it."""
        type_, shape = walk.numeric(buffer), []
        assert type_ and type_.dtype and type_.rank is not None
        for axis in range(type_.rank):
            dim = like.shape[axis] if like.shape else None
            if dim and (dim.unit or type(dim.symbol) is int):
                shape.append(ONE if dim.unit else Affine(dim.symbol))  # type: ignore[arg-type]
            elif known and (length := known[axis]):
                shape.append(length)
            else:
                name = ("rows", "columns")[axis] if type_.rank == 2 else "length"
                operands, hint = (buffer, Const(axis)), f"{buffer.hint}_{name}".lstrip("_")
                read = self.compute(syntax.dimension, operands, e.scalar_type("int64"), hint)
                shape.append(self.natural(read))
                self.never_one.update(shape[-1:] if dim and dim.unit is False else ())
        self.dense_shapes.update({buffer: tuple(shape)} if dense else {})
        return Array.of(Storage(tuple(shape), type_.dtype, type_.regions, buffer, dense=dense))
