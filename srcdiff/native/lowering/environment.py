"""What each variable of the core stands for while a kernel is being written.

A number is an element, an array is an `Array`, a range is a `Range`, and a tuple is a tuple of
these. Where a value has to exist at run time, it is flattened into its components.
"""

from __future__ import annotations

import operator
import sys
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from math import prod
from typing import Any

import numpy as np

from srcdiff.analysis.demand import retained
from srcdiff.ir import syntax, types as t, walk
from srcdiff.ir.nodes import UNBOUND, Block, Const, Op, Pack, Stmt, Value, Var
from srcdiff.native.formulas import (
    Affine,
    ArrayBuilder,
    crossing,
    elements as e,
    memory_order,
    refusals,
)
from srcdiff.native.formulas.elements import Array, Backing, Range
from srcdiff.ops import record_of
from srcdiff.runtime import arrays

#: A formula with more parts than this gets memory of its own, which bounds the time to compile.
LARGEST_FORMULA = 150
CHEAP = (operator.add, operator.sub, operator.mul)
#: The most elements of an array that is spread.
FEW_ELEMENTS = 16


@dataclass(frozen=True)
class KnownLayout:
    """What is known of an array that arrives from a branch, a loop or a stack."""

    lengths: tuple[Affine | None, ...] = ()
    dense: bool = False
    #: Whether it is so small that it travels as its elements, and needs no memory on the way.
    is_spread: bool = False

    @property
    def shape(self) -> tuple[int, ...]:
        """The lengths, if they are known and make only a few elements. Otherwise nothing."""
        counts = tuple((length and length.fixed) or 0 for length in self.lengths)
        return counts if 0 < prod(counts) <= FEW_ELEMENTS else ()


def elements_read(stmt: Stmt) -> list[Var]:
    """What a statement reads, apart from arrays of which it takes only the shape."""
    if isinstance(stmt, Op) and record_of(stmt.function).reads_only:
        return walk.variables(*stmt.args[1:], *stmt.kwargs.values())
    if isinstance(stmt, Op) and stmt.function in (arrays.unbroadcast, arrays.unreduce):
        return walk.variables(*stmt.args[:1])
    return walk.reads(stmt)


class Environment(ArrayBuilder):
    def __init__(self, block: Block, optimistic: bool) -> None:
        super().__init__(optimistic)
        self.env: dict[Var, Any] = {}
        self.dtype = "float64"
        self.written = walk.written(block.body)
        self.aliasing = memory_order.aliasing_operations(block)
        self.makers = {var: op for op in walk.operations(block.body) for var in walk.results(op)}
        self.inputs = walk.free_variables(block)
        #: For each variable, the block of each statement that reads its elements.
        self.readers: dict[Var, list[Block]] = defaultdict(list)
        self.find_readers(block)
        self.current = block
        #: The formulas that no statement has used yet.
        self.waiting: dict[Var, Backing] = {}
        #: The inputs that have to be in C order, with the operation that depends on it.
        self.ordered: dict[Var, Op] = {}
        self.outlasting = self.written | walk.regions(*block.yields) | retained(block)

    def find_readers(self, block: Block) -> None:
        for stmt in block.body:
            for var in elements_read(stmt):
                self.readers[var].append(block)
            for inner in walk.blocks(stmt):
                self.find_readers(inner)
        for var in walk.variables(*block.yields):
            self.readers[var].append(block)

    def is_changed(self, given: Var) -> bool:
        """Whether an input may be written. A private copy has the regions of its original."""
        if self.written.isdisjoint(walk.regions(given)):
            return False
        copies = sum(op.function is np.copy and op.args[0] is given for op in self.makers.values())
        return copies < len(self.readers[given])

    def follow_order(self, op: Op) -> None:
        """Refuse unless NumPy has the first operand in C order too, or leave that to the host."""
        sources = memory_order.row_order_sources(op.args[0], self.makers)
        if sources is None or not sources.issubset(self.inputs):
            raise memory_order.order_error(op.where)
        for source in sorted(sources, key=self.inputs.index):
            self.ordered[source], self.env[source].backing.dense = op, True

    def require_row_order(self, array: Array) -> None:
        self.follow_order(self.op)
        if self.offset(array) is None:
            raise memory_order.order_error(self.op.where)

    def operand(self, value: Value) -> Any:
        if isinstance(value, Pack):
            items = [self.operand(item) for item in value.items]
            return walk.assemble(value, items) if value.cls in (list, slice, dict) else tuple(items)
        if isinstance(value, Var):
            return self.env[value]
        assert isinstance(value, Const)
        if isinstance(given := value.value, range):
            return Range(Affine(given.start), Affine(given.stop), Affine(given.step))
        if type(given) is int and not -(2**63) <= given < 2**63:
            # `guard_literals` gives up wherever this substitute would change the result.
            is_unsigned = 0 < given < 2**64 and self.dtype == "uint64"
            limit = int(sys.float_info.max)
            return Const(np.uint64(given) if is_unsigned else float(max(-limit, min(given, limit))))
        held = crossing.held_as(value.type)
        return e.number(given, held.dtype) if held and held.dtype and not held.is_array else given

    def flatten(self, value: Any, type_: t.Type) -> list[Value]:
        """The components of a value as run-time values. None stands for an unbound variable."""
        self.op = Op(syntax.identity, ())
        if type_ == e.RANGE:
            bounds = (value.start, value.stop, value.step) if value else [Affine(1)] * 3
            return list(map(self.value, bounds))
        if isinstance(type_, t.TupleOf):
            items = value or [None] * len(type_.items)
            return [p for pair in zip(items, type_.items, strict=True) for p in self.flatten(*pair)]
        if isinstance(type_, e.ListOf):
            return [value or self.new_list(type_)]
        held = crossing.held_as(type_)
        if not (held and held.dtype):
            return []
        if value is None:
            return [UNBOUND if held.is_array else self.value(e.number(0, held.dtype))]
        array = self.array(value)
        if not held.is_array:
            return [self.value(e.cast(array.element(), held.dtype))]
        return [self.real(self.as_dtype(array, held.dtype))]

    def flatten_all(self, values: list[Value], likes: list[Var]) -> list[Value]:
        pairs = zip(values, likes, strict=True)
        return [p for value, like in pairs for p in self.flatten(self.operand(value), like.type)]

    def spread_if_small(self, layout: KnownLayout, like: Value) -> KnownLayout:
        """No one can tell an array from a copy of it, unless one of them is written."""
        is_steady = self.written.isdisjoint(walk.regions(like))
        return replace(layout, is_spread=bool(layout.shape) and is_steady)

    def parts_for(self, var: Var, layout: KnownLayout) -> list[Var]:
        held = crossing.held_as(var.type)
        if not (layout.is_spread and held):
            return crossing.parts_of(var)
        hints = (f"{var.hint or 'item'}_{i}" for i in range(prod(layout.shape)))
        return [Var(e.scalar_type(str(held.dtype)), hint, named=True) for hint in hints]

    def pass_on(
        self, values: list[Value], likes: list[Var], layouts: list[KnownLayout]
    ) -> list[Value]:
        """The run-time values for variables that have these layouts."""
        found: list[Value] = []
        for value, like, layout in zip(values, likes, layouts, strict=True):
            if not (layout.is_spread and (held := crossing.held_as(like.type))):
                found += self.flatten_all([value], [like])
                continue
            array = self.as_dtype(self.array(self.operand(value)), str(held.dtype))
            found += self.elements_of(array, layout.shape)
        return found

    def unflatten(
        self, like: Var, parts: Iterator[Var], layout: KnownLayout = KnownLayout()
    ) -> Any:
        if like.type == e.RANGE:
            return Range(*(Affine.of(next(parts)) for _ in range(3)))
        if isinstance(like.type, t.TupleOf):
            return tuple(self.unflatten(Var(item), parts) for item in like.type.items)
        if isinstance(like.type, t.Known):
            return like.type.value
        if layout.is_spread:
            return self.from_elements(parts, layout.shape, like)
        part = next(parts)
        if not isinstance(part.type, t.Numeric):
            return part
        if part.type.is_array:
            return self.adopt(part, like, layout.lengths, layout.dense)
        return e.normal(part)

    def layout_of(self, value: Value, depth: int) -> KnownLayout:
        """A value's layout, leaving out the lengths that are defined deeper than `depth`."""
        if not isinstance(array := self.operand(value), Array):
            return KnownLayout(dense=value is UNBOUND)
        lengths = (n if self.depth(n) <= depth else None for n in map(self.canonical, array.shape))
        return KnownLayout(tuple(lengths), self.offset(array) is not None)

    def require_native(self, variables: list[Var], stmt: Stmt) -> None:
        for var in variables:
            if crossing.components(var.type) is None:
                raise refusals.cannot_hold(var, stmt if stmt.where else self.makers.get(var, stmt))

    def define(self, var: Var, value: Any) -> None:
        """Bind a result. An array stays a formula if one statement of this block will read it."""
        held = crossing.held_as(var.type)
        if held is None:
            self.env[var] = value
            # A formula in a tuple is out of sight of `before_writes`.
            for item in value if isinstance(value, tuple) else ():
                if isinstance(item, Array):
                    self.force(item)
            return
        array = self.array(value)
        assert held.dtype and array.rank == held.rank, f"{var} is not {array}"
        is_written = not self.written.isdisjoint(walk.regions(var))
        if not held.rank and not is_written:
            self.env[var] = number = self.settled(e.cast(array.element(), held.dtype), var.hint)
            made = number.atom if isinstance(number, Affine) else number
            if isinstance(made, Var) and var.named and not made.named:
                made.hint, made.named = var.hint, True
            return
        if not held.is_array:
            raise refusals.cannot_hold(replace(var, type=replace(held, rank=None)), self.op)
        if array.dtype != held.dtype or walk.regions(var).isdisjoint(array.backing.regions):
            array = self.copy(array, held.dtype)
        self.env[var], backing, readers = array, array.backing, self.readers[var]
        backing.hint = backing.hint or var.hint
        if backing.buffer and backing.buffer.hint == "array" and var.hint:
            backing.buffer.hint = var.hint
        if backing.formula is not None:
            backing.is_cheap = self.is_broadcast(backing)
            is_small = len(list(e.parts(backing.formula))) <= LARGEST_FORMULA
            is_local = all(block is self.current for block in readers)
            if is_written or not (is_local and is_small and (len(readers) <= 1 or backing.is_free)):
                self.force(array)
            elif readers:
                self.waiting[var] = backing

    def is_broadcast(self, backing: Backing) -> bool:
        """Whether a formula is one operation on far smaller arrays that never change, as in
        `x[:, None] - y`. Computing it again is quicker than reading it from memory.
        """
        formula, rank = backing.formula, sum(length != 1 for length in backing.shape)
        if not (isinstance(formula, e.Apply) and formula.function in CHEAP):
            return False
        return all(
            isinstance(arg, e.Access)
            and len(e.loads(arg)) == 1
            and len(e.axes_in(arg)) < rank
            and self.written.isdisjoint(walk.regions(arg.buffer))
            for arg in formula.args
        )

    def before_writes(self, body: list[Any], spared: list[Var]) -> None:
        """Compute the formulas that read what these statements write."""
        if writes := walk.written(body):
            for var, backing in self.waiting.items():
                reads = e.loads(backing.formula) if backing.formula and var not in spared else ()
                if not writes.isdisjoint(walk.regions(*(load.buffer for load in reads))):
                    self.force(Array.of(backing))
