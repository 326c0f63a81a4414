"""Make, fill and view arrays while a kernel is being written."""

from __future__ import annotations

import operator
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import reduce
from itertools import chain, product
from math import prod
from typing import Any

import numpy as np

from srcdiff.ir import syntax, types as t, walk
from srcdiff.ir.nodes import Block, Const, Loop, Op, Stmt, Value, Var
from srcdiff.native import examples
from srcdiff.native.formulas import elements as e
from srcdiff.native.formulas.affine import ONE, ZERO, Affine
from srcdiff.native.formulas.dependence import Overlaps
from srcdiff.native.formulas.elements import AXES, Array, Assignment, Backing, Element, Index, Nest
from srcdiff.native.formulas.lengths import Lengths
from srcdiff.native.formulas.scalar_builder import alone_or_tuple
from srcdiff.native.machine import bridge, views


class ArrayBuilder(Lengths):
    #: The operation that is being lowered, and the dtype of its result.
    op: Op
    dtype: str
    #: The operations for which it matters whether the result is a view.
    aliasing: set[Op]
    #: The memory that the function writes in place.
    written: t.Regions
    #: That, and the memory that is handed out or kept.
    outlasting: t.Regions

    def __init__(self, optimistic: bool) -> None:
        super().__init__(optimistic)
        self.overlaps = Overlaps()
        self.dense_shapes: dict[Var, Index] = {}
        #: The lengths and integers that are known in the first call.
        self.guesses: dict[Var, int] = {}
        #: For each kind of list whose arrays are held as tuples of their elements, their shape.
        #: It is None once that has failed. A change here means lowering the whole kernel again.
        self.item_shapes: dict[e.ListOf, tuple[int, ...] | None] = {}

    def add(self, stmt: Stmt) -> None:
        super().add(stmt)
        self.declare(stmt.results if isinstance(stmt, Nest) else walk.results(stmt))

    def declare(self, variables: Any) -> None:
        super().declare(variables)
        self.overlaps.declare(variables)

    @abstractmethod
    def require_row_order(self, array: Array) -> None:
        """Refuse unless NumPy too would have the first operand contiguous, in C order."""

    @abstractmethod
    def give_up_if(self, test: Element | None, *risks: Element) -> None:
        """Leave the call to Python, if the test holds when the kernel runs."""

    def own_regions(self) -> t.Regions:
        """Regions for an array that the operation makes, which may turn out to be its result."""
        return walk.regions(self.op.result) or frozenset({object()})

    def formula(self, shape: Sequence[Affine], element: Element) -> Array:
        """An array that is computed where it is used."""
        dtype = e.dtype_of(element)
        return Array.of(Backing(tuple(shape), dtype, self.own_regions(), formula=element))

    def array(self, value: Any) -> Array:
        """An operand as an array, which has no axes if it is a number."""
        if isinstance(value, Array):
            return value
        if isinstance(value, (Var, Const, Affine, e.Access, e.Apply)) and (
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
        """A `for` over `range(count)` that, unlike a nest, may hold any statements."""
        trips = self.compute(range, [self.value(count)], e.RANGE)
        index = Var(e.INDEX, "i", named=True)
        with self.nested(is_loop=True) as body:
            self.declare([index])
            yield Affine.of(index)
        self.add(Loop(trips, index, Block(body)))

    def new_list(self, type_: e.ListOf) -> Var:
        item, made = type_.item, Var(type_, getattr(self.op.result, "hint", "items"), named=True)
        form = np.dtype(item.dtype).type, item.rank if item.is_array else None
        if shape := self.item_shapes.get(type_):
            form = form[0], -prod(shape)
        self.perform(bridge.list_of, map(Const, form), made)
        return made

    def elements_of(self, array: Array, shape: Sequence[int]) -> list[Value]:
        places = product(*map(range, shape))
        return [self.value(array.element(list(map(Affine, place)))) for place in places]

    def from_elements(self, parts: Iterator[Var], shape: Sequence[int], like: Var) -> Array:
        first, lengths = next(parts), tuple(map(Affine, shape))
        backing = Backing(lengths, e.dtype_of(first), walk.regions(like), hint=like.hint)
        self.allocate(backing)
        for place, part in zip(product(*map(range, shape)), chain([first], parts), strict=False):
            self.assign(Array.of(backing).row(*map(Affine, place)), e.normal(part))
        return Array.of(backing)

    def item_target(self, type_: e.ListOf, hint: str) -> Value:
        """What an item that is taken from a list is assigned to."""
        if shape := self.item_shapes.get(type_):
            number = e.scalar_type(str(type_.item.dtype))
            return walk.pack(*(Var(number, f"{hint or 'item'}_{i}") for i in range(prod(shape))))
        return Var(type_.item, hint)

    def item_from(self, target: Value, type_: e.ListOf, like: Var) -> Any:
        if shape := self.item_shapes.get(type_):
            return self.from_elements(iter(walk.variables(target)), shape, like)
        assert isinstance(target, Var)
        return self.adopt(target, like, dense=True) if type_.item.is_array else e.normal(target)

    def count_items(self, items: Var) -> Affine:
        self.perform(len, [items], count := Var(e.INDEX, "count"))
        return self.natural(count)

    def gathered(self, items: Var, item: t.Numeric) -> Array:
        """The items of a list, stacked."""

        def fetch(position: Affine) -> Array:
            type_ = e.ListOf(item)
            part = self.item_target(type_, "item")
            self.perform(operator.getitem, (items, self.value(position)), part)
            return self.array(self.item_from(part, type_, Var(item, "item")))

        count = self.count_items(items)
        if item.rank:
            # An empty list makes an array with fewer axes.
            self.give_up_if(e.holds(operator.eq, count, ZERO))
        shape = fetch(ZERO).shape if item.rank else ()
        result = self.empty((count, *shape), str(item.dtype))
        with self.counting(count) as i:
            part = fetch(i)
            for pair in zip(shape, part.shape, strict=True):
                self.require_equal(*pair)
            self.assign(result.row(i), part.element())
        return result

    def allocate(self, backing: Backing) -> None:
        dtype = [Const(np.dtype(backing.dtype).type)] * (backing.dtype != "float64")
        type_ = e.array_type(backing.dtype, len(backing.shape), backing.regions)
        shape = alone_or_tuple(map(self.value, map(self.canonical, backing.shape)))
        backing.buffer = self.compute(np.empty, (shape, *dtype), type_, backing.hint or "array")
        backing.buffer.named, backing.formula = True, None
        self.overlaps.fresh.add(backing.buffer)
        self.dense_shapes[backing.buffer] = backing.shape

    def empty(self, shape: Sequence[Affine], dtype: str) -> Array:
        self.allocate(backing := Backing(tuple(shape), dtype, self.own_regions()))
        return Array.of(backing)

    def zeros(self, shape: Sequence[Affine], dtype: str) -> Array:
        """Zeros that are in memory, and so can be written to."""
        return self.force(self.formula(shape, e.number(0, dtype)))

    def force(self, array: Array) -> Array:
        """Give the array memory, if it has none."""
        backing, formula = array.backing, array.backing.formula
        if formula is not None:
            self.allocate(backing)
            self.assign(Array.of(backing), formula)
        return array

    def reusable(self, value: Any) -> Array:
        """An operand that will be read more than once, stored unless its formula is cheap."""
        array = self.array(value)
        if array.backing.formula is not None and not array.backing.shape:
            array.backing.formula = self.settled(array.backing.formula)
        return array if array.backing.is_free else self.force(array)

    def copy(self, array: Array, dtype: str = "") -> Array:
        return self.formula(array.shape, e.cast(array.element(), dtype or array.dtype))

    def as_dtype(self, array: Array, dtype: str) -> Array:
        return array if array.dtype == dtype else self.copy(array, dtype)

    def stretch(self, array: Array, shape: Sequence[Affine]) -> Array:
        """`np.broadcast_to`."""
        if (extra := len(shape) - array.rank) < 0:
            raise e.NotLowered
        pairs = list(zip(array.shape, shape[extra:], strict=True))
        index = [self.stretched(*pair, AXES[axis]) for axis, pair in enumerate(pairs, extra)]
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
        index = e.index_along(kept, len(extents))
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

    def guess(self, length: Affine) -> int:
        """About how long an axis is in the first call."""
        terms = self.canonical(length).terms.items()
        known = (self.guesses.get(atom, examples.USUAL_SIZE) * factor for atom, factor in terms)
        return max(self.canonical(length).constant + sum(known), 0)

    def flat_index(self, shape: Sequence[Affine], index: Sequence[Affine] = AXES) -> Affine:
        total = ZERO
        for length, position in zip(shape, index, strict=False):
            total = self.product(total, length) + position
        return total

    def offset(self, array: Array) -> Affine | None:
        """Where a view starts in its backing, if its elements follow each other in order."""
        if not array.backing.dense:
            return None
        moving = [axis for axis in range(array.rank) if array.shape[axis] != 1]
        index = [AXES[axis] if axis in moving else ZERO for axis in range(array.rank)]
        start, is_whole = [], True
        for position, length in reversed(list(zip(array.index, array.backing.shape, strict=True))):
            position = e.at(position, index)
            if moving and length != 1:
                position -= AXES[axis := moving.pop()]
                if not is_whole:
                    return None
                is_whole = position == 0 and self.same(length, array.shape[axis])
            if e.axes_in(position):
                return None
            start.append(position)
        return None if moving else self.flat_index(array.backing.shape, start[::-1])

    def real(self, array: Array) -> Var:
        """The array as a run-time value: its buffer, or a view of that."""
        base, rank = self.force(array).backing.buffer, array.rank
        assert base
        type_ = e.array_type(array.dtype, rank, walk.regions(base))
        leading = len(array.index) - rank
        is_whole = leading >= 0 and all(map(self.same, array.shape, array.backing.shape[leading:]))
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
            unit = [Affine(axis == moved) for axis in range(rank)]
            return [e.at(each, unit) for each in array.index]

        start = index_at(-1)
        steps = (self.values(map(operator.sub, index_at(axis), start)) for axis in range(rank))
        operands: tuple[Value, ...] = base, self.values(start), shape, walk.pack(*steps)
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
                read = self.compute(syntax.dimension, operands, e.INDEX, hint)
                shape.append(self.natural(read))
                guess = examples.length_near(dim) if dim else None
                if (guess := examples.length_by_name(like, axis) or guess) is not None:
                    self.guesses[read] = guess
                self.never_one.update(shape[-1:] if dim and dim.unit is False else ())
        self.dense_shapes.update({buffer: tuple(shape)} if dense else {})
        return Array.of(Backing(tuple(shape), type_.dtype, type_.regions, buffer, dense=dense))
