"""Turn a block of the core into one that has only numbers, loops and loads and stores."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import Any

from srcdiff.errors import GaveUp
from srcdiff.externals.paths import Path
from srcdiff.ir import syntax, types as t, walk
from srcdiff.ir.nodes import TRUE, Block, Branch, Const, Effect, Loop, Op, Pack, Stmt, Value, Var
from srcdiff.native.arrays.registry import LOWERINGS
from srcdiff.native.arrays.special import special_lowering
from srcdiff.native.formulas import Affine, crossing, memory_order
from srcdiff.native.formulas.elements import Array, ListOf, NotLowered
from srcdiff.native.formulas.scalar_builder import alone_or_tuple
from srcdiff.native.lowering import lists, outlining
from srcdiff.native.lowering.control import Control, Varying, joined
from srcdiff.native.lowering.environment import KnownLayout, elements_read
from srcdiff.native.machine import exits
from srcdiff.native.machine.bridge import in_python
from srcdiff.ops import library, record_of
from srcdiff.runtime import language
from srcdiff.runtime.stack import Stack
from srcdiff.transform.reverse.saving import STACK

signature_of = cache(inspect.signature)


class KernelBuilder(Control):
    def __init__(self, block: Block, optimistic: bool, varying: Varying, may_defer: bool) -> None:
        super().__init__(block, optimistic, varying, may_defer)
        self.uses = walk.count_uses(block)
        #: The Python functions that the kernel calls, by its parameter for each.
        self.outlined: dict[Var, outlining.Outlined] = {}
        #: The operations of each.
        self.called: list[list[Op]] = []
        #: The parameters for those that end by raising.
        self.raising: set[Value] = set()
        #: The memory that Python would find changed if it took over, apart from outside state.
        self.lasting = t.NO_REGIONS
        self.has_acted = False

    def lower(self, block: Block) -> None:
        outer, self.current, position = self.current, block, 0
        while position < len(block.body):
            stmt = block.body[position]
            done: list[Any] = [stmt]
            self.where, self.comment = stmt.where or self.where, stmt.comment
            # A write inside loops is noted before the outermost one, which keeps them fast.
            if not (self.in_loop or isinstance(stmt, Branch)) and self.writes_outside(stmt):
                self.note_effect()
            if isinstance(stmt, (Branch, Loop)):
                self.before_writes(done, [])
                self.branch(stmt) if isinstance(stmt, Branch) else self.loop(stmt)
            elif not (isinstance(stmt, Op) and self.operation(stmt)):
                self.call_python(done := outlining.span_from(block.body, position, self.uses))
            for var in (var for each in done for var in elements_read(each)):
                self.waiting.pop(var, None)
            position += len(done)
        self.current = outer

    def note_effect(self) -> None:
        self.has_acted = True
        self.perform(exits.note_effect, ())

    def writes_outside(self, stmt: Stmt) -> bool:
        """Whether a statement may write to an array that the kernel did not make."""
        written = walk.written([stmt])
        return any(isinstance(each, (Path, str)) or each in self.lasting for each in written)

    def operation(self, op: Op) -> bool:
        """Emit an operation. False if it has no lowering, and so must run in Python."""
        if op.function is syntax.TURN:
            self.add(replace(op, args=(), writes=t.NO_REGIONS))
            return True
        if gives_up(op):
            self.give_up_if(TRUE)
            return True
        if op.function is Stack or any(var.type == STACK for var in walk.variables(*op.args[:1])):
            self.on_stack(op)
            return True
        lowering = lowering_for(op)
        if not lowering or not crossing.is_all_native(op):
            return False
        held = crossing.held_as(op.result.type) if isinstance(op.result, Var) else None
        self.op, self.dtype = op, (held and held.dtype) or "float64"
        args = [self.operand(arg) for arg in op.args]
        kwargs = {name: self.operand(arg) for name, arg in op.kwargs.items()}
        try:
            signature_of(lowering).bind(self, *args, **kwargs)
        except TypeError:
            return False
        self.before_writes([op], walk.reads(op))
        try:
            self.guard_operands(op)
            self.unpack(op.result, lowering(self, *args, **kwargs))
        except NotLowered:
            return self.with_integers(op, lowering, kwargs)
        self.follow_form(op, args)
        self.guard_result(op)
        return True

    def with_integers(self, op: Op, lowering: Callable[..., Any], kwargs: dict[str, Any]) -> bool:
        """Try again where a length or an index is held as a float."""
        positions = [x for i, x in enumerate(op.args) if i in record_of(op.function).integers]
        if not any(map(crossing.is_int_or_float, walk.variables(*positions))):
            return False
        args = [self.as_integer(x) if x in positions else self.operand(x) for x in op.args]
        try:
            self.unpack(op.result, lowering(self, *args, **kwargs))
        except NotLowered:
            return False
        return True

    def unpack(self, target: Value | None, value: Any) -> None:
        if isinstance(target, Var):
            self.define(target, value)
        elif isinstance(target, Pack):
            count = len(target.items)
            if not isinstance(value, (tuple, list)):
                rows = self.reusable(value)
                self.require_equal(rows.shape[0], Affine(count))
                value = [rows.row(Affine(i)) for i in range(count)]
            for pair in zip(target.items, value, strict=True):
                self.unpack(*pair)

    def call_python(self, ops: list[Op]) -> None:
        outlining.check_allowed(ops)
        self.called.append(ops)
        for op in filter(memory_order.reads_order, ops):
            self.follow_order(op)
        self.before_writes(ops, [])
        made = outlining.outline(ops, self.uses, self.written)
        operands: list[Value] = []
        for var in made.inputs:
            value = self.env[var]
            self.item_shapes.update({var.type: None} if isinstance(var.type, ListOf) else {})
            if isinstance(value, Array) and value.backing.formula is not None:
                # This may be inside a block that the formula's one real reader comes after.
                value = self.copy(value)
            operands += self.flatten(value, var.type) if crossing.is_native(var) else [value]
            if crossing.is_int_or_float(var):
                # An integer serves wherever an equal float does, except that it prints otherwise.
                operands.append(self.is_python_int(var, ops[-1].function not in outlining.TEXT))
        function = Var(t.UNKNOWN, made.function.name, named=True)
        self.outlined[function] = made
        parts = list(map(crossing.parts_of, made.outputs))
        result = alone_or_tuple(joined(parts)) if joined(parts) else None
        if ops[-1].function is syntax.RAISE:
            self.raising.add(function)
        elif any(op.effect is Effect.VISIBLE for op in ops):
            self.note_effect()
        self.perform(in_python, (function, walk.pack(*operands)), result, walk.written(ops))
        viewed = outlining.viewable(ops, made.inputs) & self.written
        layouts = [KnownLayout(dense=viewed.isdisjoint(walk.regions(var))) for var in made.outputs]
        self.receive(made.outputs, parts, layouts)


def gives_up(stmt: Stmt) -> bool:
    match stmt:
        case Op(function=language.refuse, args=(Const(value=GaveUp()),)):
            return True
    return False


def lowering_for(op: Op) -> Callable[..., Any] | None:
    if not library.is_hashable(op.function):
        return None
    if lists.acts_on_list(op):
        return lists.lower_list_operation
    return LOWERINGS.get(op.function) or special_lowering(op.function)
