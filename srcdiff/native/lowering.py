"""Turn a block of the core into one that has only numbers, loops and loads and stores."""

from __future__ import annotations

import inspect
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from srcdiff.infer import library
from srcdiff.ir import syntax, walk
from srcdiff.ir import types as t
from srcdiff.ir.nodes import (
    UNBOUND,
    Block,
    Branch,
    Const,
    Loop,
    Method,
    Op,
    Pack,
    Stmt,
    Value,
    Var,
)
from srcdiff.native import crossing, outlining, preparation
from srcdiff.native import elements as e
from srcdiff.native.affine import Affine
from srcdiff.native.arrays import elementwise
from srcdiff.native.builder import Builder
from srcdiff.native.elements import Array, NotLowered, Range, Storage
from srcdiff.native.emitter import alone_or_tuple, tuple_of
from srcdiff.native.machine.bridge import in_python
from srcdiff.native.table import LOWERINGS
from srcdiff.runtime import arrays
from srcdiff.runtime.stack import Stack
from srcdiff.transform.saving import STACK

#: A formula with more parts than this gets memory of its own, which bounds the time to compile.
LARGEST_FORMULA = 150
signature_of = cache(inspect.signature)


class Lowering(Builder):
    """`varying` has the axes of loop variables that an earlier attempt saw change in length."""

    def __init__(
        self,
        block: Block,
        optimistic: bool,
        varying: set[tuple[Var, int]],
        names: Callable[[str], str],
    ) -> None:
        super().__init__(optimistic)
        self.varying, self.names = varying, names
        self.env: dict[Var, Any] = {}
        self.uses = walk.count_uses(block)
        self.written = walk.written(block.body)
        self.aliasing = preparation.aliasing_operations(block)
        self.makers = {var: op for op in walk.operations(block.body) for var in walk.results(op)}
        self.inputs = walk.free_variables(block)
        #: For each variable, the block of each statement that reads its elements.
        self.readers: dict[Var, list[Block]] = defaultdict(list)
        self.find_readers(block)
        self.current = block
        #: The formulas that no statement has used yet.
        self.waiting: dict[Var, Storage] = {}
        #: For each stack, the lengths that are the same for all that it holds.
        self.stacked_lengths: dict[Var, list[list[Affine | None]]] = {}
        self.outlined: dict[Var, outlining.Outlined] = {}
        #: The inputs that have to be in C order, with the operation that depends on it.
        self.ordered: dict[Var, Op] = {}
        self.by_rows: set[Var] = set()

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
        copies = sum(op.function is np.copy and op.args[0] is given for op in self.makers.values())
        is_only_copied = copies == len(self.readers[given])
        return not (is_only_copied or self.written.isdisjoint(walk.regions(given)))

    def require_row_order(self, array: Array) -> None:
        sources = preparation.row_order_sources(self.op.args[0], self.makers)
        if sources is None or not sources.issubset(self.inputs):
            raise crossing.order_error(self.op.where)
        self.ordered.update(dict.fromkeys(sorted(sources, key=self.inputs.index), self.op))
        if array.storage.buffer in self.by_rows:
            array.storage.dense = True
        if self.offset(array) is None:
            raise crossing.order_error(self.op.where)

    def operand(self, value: Value) -> Any:
        if isinstance(value, Pack):
            items = [self.operand(item) for item in value.items]
            return walk.assemble(value, items) if value.cls in (list, slice, dict) else tuple(items)
        if isinstance(value, Var):
            return self.env[value]
        assert isinstance(value, Const)
        if isinstance(given := value.value, range):
            return Range(Affine(given.start), Affine(given.stop), Affine(given.step))
        held = crossing.held_as(value.type)
        if held and held.dtype and not held.is_array:
            return e.number(given, held.dtype)
        return given

    def flatten(self, value: Any, type_: t.Type) -> list[Value]:
        """The components of a value as the kernel's own, in the types that `type_` is held in."""
        if type_ == crossing.RANGE and isinstance(value, Range):
            return [self.value(each) for each in (value.start, value.stop, value.step)]
        if isinstance(type_, t.TupleOf):
            items = value if value is not None else [None] * len(type_.items)
            return [p for pair in zip(items, type_.items, strict=True) for p in self.flatten(*pair)]
        found: list[Value] = []
        for held in crossing.components(type_) or ():
            assert held.dtype
            if value is None:
                found.append(UNBOUND if held.is_array else self.value(e.number(0, held.dtype)))
            elif held.is_array:
                array = self.array(value)
                found.append(
                    self.real(array if array.dtype == held.dtype else self.copy(array, held.dtype))
                )
            else:
                found.append(self.value(e.cast(self.array(value).element(), held.dtype)))
        return found

    def unflatten(
        self, like: Var, parts: Iterator[Var], known: Any = (), dense: bool = False
    ) -> Any:
        if like.type == crossing.RANGE:
            return Range(*(Affine.of(next(parts)) for _ in range(3)))
        if isinstance(like.type, t.TupleOf):
            return tuple(self.unflatten(Var(item), parts) for item in like.type.items)
        if isinstance(like.type, t.Known):
            return like.type.value
        part = next(parts)
        is_array = isinstance(part.type, t.Numeric) and part.type.is_array
        return self.adopt(part, like, known, dense) if is_array else e.normal(part)

    def define(self, var: Var, value: Any) -> None:
        held = crossing.held_as(var.type)
        if held is None:
            self.env[var] = value
            return
        array = self.array(value)
        assert held.dtype and array.rank == held.rank, f"{var} is not {array}"
        is_written = not self.written.isdisjoint(walk.regions(var))
        if not held.rank and not is_written:
            self.env[var] = number = self.settled(e.cast(array.element(), held.dtype), var.hint)
            self.name(number.atom if isinstance(number, Affine) else number, var)
            return
        if not held.is_array:
            raise outlining.cannot_hold(replace(var, type=replace(held, rank=None)), self.op)
        if array.dtype != held.dtype or walk.regions(var).isdisjoint(array.storage.regions):
            array = self.copy(array, held.dtype)
        storage, readers = array.storage, self.readers[var]
        storage.hint = storage.hint or var.hint
        self.env[var] = array
        if storage.buffer and storage.buffer.hint == "array" and var.hint:
            storage.buffer.hint = var.hint
        if storage.formula is not None:
            is_small = len(list(e.parts(storage.formula))) <= LARGEST_FORMULA
            is_local = all(block is self.current for block in readers)
            if is_written or not (is_local and is_small and (len(readers) <= 1 or storage.is_free)):
                self.force(array)
            elif readers:
                self.waiting[var] = storage

    def name(self, made: Any, var: Var) -> None:
        if isinstance(made, Var) and var.named and not made.named:
            made.hint, made.named = var.hint, True

    def lower(self, block: Block) -> None:
        outer, self.current, position = self.current, block, 0
        while position < len(block.body):
            stmt = block.body[position]
            self.where, self.comment = stmt.where or self.where, stmt.comment
            if not isinstance(stmt, Op):
                self.before_writes([stmt], set())
                self.branch(stmt) if isinstance(stmt, Branch) else self.loop(stmt)  # type: ignore[arg-type]
                done: list[Any] = [stmt]
            elif all(map(crossing.is_native, walk.results(stmt))) and self.operation(stmt):
                done = [stmt]
            else:
                self.call_python(done := outlining.span_from(block.body, position, self.uses))
            for var in (var for each in done for var in elements_read(each)):
                self.waiting.pop(var, None)
            position += len(done)
        self.current = outer

    def before_writes(self, body: list[Any], spared: set[Var]) -> None:
        """Compute the formulas that read what these statements write."""
        if writes := walk.written(body):
            for var, storage in self.waiting.items():
                reads = e.loads(storage.formula) if storage.formula and var not in spared else ()
                if not writes.isdisjoint(walk.regions(*(load.buffer for load in reads))):
                    self.force(Array.of(storage))

    def operation(self, op: Op) -> bool:
        """Whether the operation could be lowered."""
        if op.function is syntax.TURN:
            self.add(replace(op, args=(), writes=t.NO_REGIONS))
            return True
        self.op = op
        if op.function is Stack or any(var.type == STACK for var in walk.variables(*op.args[:1])):
            self.on_stack(op)
            return True
        lowering = LOWERINGS.get(op.function) if library.is_hashable(op.function) else None
        lowering = lowering or elementwise.special(op.function)
        if not lowering or not all(map(crossing.is_native, walk.reads(op))):
            return False
        args = [self.operand(arg) for arg in op.args]
        kwargs = {name: self.operand(arg) for name, arg in op.kwargs.items()}
        held = crossing.held_as(op.result.type) if isinstance(op.result, Var) else None
        self.dtype = (held and held.dtype) or "float64"
        try:
            signature_of(lowering).bind(self, *args, **kwargs)
        except TypeError:
            return False
        self.before_writes([op], set(walk.reads(op)))
        try:
            self.unpack(op.result, lowering(self, *args, **kwargs))
        except NotLowered:
            return False
        return True

    def unpack(self, target: Value | None, value: Any) -> None:
        if isinstance(target, Var):
            self.define(target, value)
        elif isinstance(target, Pack):
            if isinstance(value, Array):
                self.require_equal(self.reusable(value).shape[0], Affine(len(target.items)))
                rest = e.AXES[: value.rank - 1]
                value = [
                    value.view(value.shape[1:], [Affine(i), *rest])
                    for i in range(len(target.items))
                ]
            for pair in zip(target.items, value, strict=True):
                self.unpack(*pair)

    def on_stack(self, op: Op) -> None:
        if op.function is Stack or op.function == Method("copy"):
            assert isinstance(op.result, Var)
            self.env[op.result] = stack = replace(op.result)
            source = (self.env[op.args[0]],) if op.args else (Pack(list, ()),)  # type: ignore[index]
            self.perform(op.function if op.args else syntax.identity, source, stack)
            return
        stack = self.env[op.args[0]]  # type: ignore[index]
        if op.function == Method("push"):
            saved = list(walk.leaves(op.args[1]))
            self.require_native(walk.variables(*saved), op)
            parts = [p for x in saved for p in self.flatten(self.operand(x), x.type)]  # type: ignore[attr-defined]
            self.stacked_lengths[stack] = [self.lasting_lengths(self.operand(x), 0) for x in saved]
            self.perform(Method("append"), (stack, alone_or_tuple(parts)))
            return
        if op.function != Method("pop"):
            raise outlining.cannot_compile(op, self.in_loop)
        results = walk.results(op)
        popped = [crossing.parts_of(var) for var in results]
        self.perform(op.function, (stack,), alone_or_tuple(p for parts in popped for p in parts))
        lengths = self.stacked_lengths.get(stack, [[]] * len(results))
        for var, own, known in zip(results, popped, lengths, strict=False):
            self.env[var] = self.unflatten(var, iter(own), known)

    def lasting_lengths(self, value: Any, depth: int) -> list[Affine | None]:
        """Those of an array's lengths that are at hand in the scope at this depth."""
        shape = map(self.canonical, value.shape) if isinstance(value, Array) else ()
        return [length if self.depth(length) <= depth else None for length in shape]

    def require_native(self, variables: list[Var], stmt: Stmt) -> None:
        for var in variables:
            if crossing.components(var.type) is None:
                raise outlining.cannot_hold(
                    var, self.makers.get(var, stmt) if not stmt.where else stmt
                )

    def flatten_all(self, values: list[Value], likes: list[Var]) -> list[Value]:
        self.op = Op(syntax.identity, ())
        pairs = zip(values, likes, strict=True)
        return [p for value, like in pairs for p in self.flatten(self.operand(value), like.type)]

    def branch(self, stmt: Branch) -> None:
        self.require_native(stmt.results, stmt)
        self.op = Op(syntax.identity, ())
        condition = self.operand(stmt.condition)
        if not isinstance(stmt.condition, Const) and not walk.numeric(stmt.condition):
            raise outlining.cannot_hold(stmt.condition, stmt)  # type: ignore[arg-type]
        test = self.value(self.array(condition).element())
        sides, shapes, depth = [], [], len(self.scopes) - 1
        for side in walk.blocks(stmt):
            with self.nested() as body:
                self.lower(side)
                sides.append(Block(body, self.flatten_all(side.yields, stmt.results)))
                shapes.append([self.lasting_lengths(self.operand(x), depth) for x in side.yields])
        parts = [crossing.parts_of(var) for var in stmt.results]
        self.add(Branch(test, *sides, results=[p for own in parts for p in own]))  # type: ignore[misc]
        for var, own, first, second in zip(stmt.results, parts, *shapes, strict=True):
            known = [a if a and a == b else None for a, b in zip(first, second, strict=False)]
            self.env[var] = self.unflatten(var, iter(own), known)

    def loop(self, stmt: Loop) -> None:
        self.require_native(stmt.params, stmt)
        inits = self.flatten_all(stmt.inits, stmt.params)
        shapes = [
            [None if (var, axis) in self.varying else length for axis, length in enumerate(shape)]
            for var, init in zip(stmt.params, stmt.inits, strict=True)
            for shape in [self.lasting_lengths(self.operand(init), len(self.scopes))]
        ]
        iterable = self.operand(stmt.iterable) if stmt.iterable else None
        if stmt.iterable and not isinstance(iterable, Range):
            cause = "a loop over anything but a range or an array"
            raise preparation.refusal(cause, "Put the values in an array, or ", stmt.where)
        trips = iterable and self.make_range(iterable)
        params = [crossing.parts_of(var) for var in stmt.params]
        with self.nested(is_loop=True) as body:
            for var, own, known in zip(stmt.params, params, shapes, strict=True):
                self.declare(own)
                self.env[var] = self.unflatten(var, iter(own), known)
            assert isinstance(stmt.target, Var)
            target = (
                self.counter(stmt.target, iterable)
                if iterable
                else params[stmt.params.index(stmt.target)][0]
            )
            self.lower(stmt.block)
            yields = self.flatten_all(stmt.block.yields, stmt.params)
            stop = stmt.stop and self.value(self.array(self.operand(stmt.stop)).element())
            for var, last, known in zip(stmt.params, stmt.block.yields, shapes, strict=True):
                final = value.shape if isinstance(value := self.operand(last), Array) else ()
                changed = (
                    i
                    for i, pair in enumerate(zip(known, final, strict=False))
                    if pair[0] and not self.same(*pair)
                )
                self.varying.update((var, axis) for axis in changed)
        results = [crossing.parts_of(var) for var in stmt.results]
        flat_params, flat_results = ([p for own in x for p in own] for x in (params, results))
        self.add(Loop(trips, target, Block(body, yields), flat_params, inits, flat_results, stop))
        for var, own, known in zip(stmt.results, results, shapes, strict=True):
            self.env[var] = self.unflatten(var, iter(own), known)

    def make_range(self, given: Range) -> Var:
        bounds = [given.start, given.stop, given.step]
        shown = bounds if given.step != 1 else bounds[given.start == 0 : 2]
        return self.compute(range, map(self.value, shown), crossing.RANGE)

    def counter(self, target: Var, values: Range) -> Var:
        (index,) = crossing.parts_of(target)
        self.declare([index])
        self.env[target], start, stop = Affine.of(index), values.start, values.stop
        if values.step.fixed and values.step.constant > 0:
            # A loop that has a trip at all has a positive length, so its clamp did nothing.
            inner = self.unclamped.get(stop) if self.is_natural(start) else None
            self.bounds.note(index, [start], [stop - 1, *([inner - 1] if inner else [])])
        elif values.step.fixed:
            self.bounds.note(index, [stop + 1], [start])
        return index

    def call_python(self, ops: list[Op]) -> None:
        outlining.check_allowed(ops, self.in_loop)
        self.before_writes(ops, set())
        stem = library.name_of(ops[-1].function) or getattr(ops[-1].function, "name", "")
        made = outlining.outline(ops, self.uses, self.written, self.names(f"call_{stem}"))
        self.op, operands = Op(syntax.identity, ()), []
        for var in made.inputs:
            is_native = crossing.is_native(var)
            operands += self.flatten(self.env[var], var.type) if is_native else [self.env[var]]
        function = Var(t.UNKNOWN, made.function.name, named=True)
        self.outlined[function] = made
        parts = [crossing.parts_of(var) for var in made.outputs]
        flat = [p for own in parts for p in own]
        result = alone_or_tuple(flat) if flat else None
        self.perform(in_python, (function, tuple_of(operands)), result, walk.written(ops))
        for var, own in zip(made.outputs, parts, strict=True):
            is_dense = not walk.regions(var) & walk.regions(*made.inputs) & self.written
            self.env[var] = self.unflatten(var, iter(own), dense=is_dense)


def elements_read(stmt: Stmt) -> list[Var]:
    """What a statement reads, apart from arrays of which it takes only the shape."""
    if isinstance(stmt, Op) and library.is_metadata(stmt.function):
        return walk.variables(*stmt.args[1:], *stmt.kwargs.values())
    if isinstance(stmt, Op) and stmt.function in (arrays.unbroadcast, arrays.unreduce):
        return walk.variables(stmt.args[0])
    return walk.reads(stmt)
