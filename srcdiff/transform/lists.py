"""The derivative of a list that is a list too. `analysis/lists.py` says when it can be.

In forward mode the second list undergoes the same operations. In reverse mode it starts with the
final length, and each operation is undone.
"""

from __future__ import annotations

import operator

import numpy as np

from srcdiff.analysis.activity import is_active
from srcdiff.analysis.lists import APPEND, POP, entering, is_access, is_copy, plain_lists
from srcdiff.building.emitter import Emitter
from srcdiff.ir import syntax, types as t, walk
from srcdiff.ir.nodes import Block, Effect, Method, Op, Pack, Role, Value, Var, Zero
from srcdiff.ir.types import Form


def is_plain_item(item: t.Numeric) -> bool:
    return not item.may_be_complex and not (item.optional and not item.is_scalar)


def candidates(ctx: Emitter, block: Block) -> dict[Var, t.Numeric]:
    """The active lists of numbers that the function makes, each with its type of item."""
    items = {}
    for op in walk.operations(block.body):
        if isinstance(var := op.result, Var) and ctx.class_of(var) is list and ctx.active(var):
            item = ctx.item_type(var.type)
            if isinstance(item, t.Numeric) and is_plain_item(item):
                items[var] = item
    return items


def find_lists(ctx: Emitter, block: Block) -> dict[Var, t.Numeric]:
    """Give the operations on plain lists their role, and return each list's type of item."""
    items = candidates(ctx, block)
    found = plain_lists(block, items, ctx.active)
    items |= ctx.given_columns
    found |= ctx.given_columns.keys()

    def assign_roles(current: Block) -> None:
        for stmt in list(current.body):
            for inner in walk.blocks(stmt):
                assign_roles(inner)
            if isinstance(stmt, Op) and stmt.role is not Role.RULE:
                accesses = stmt.args and stmt.args[0] in found and is_access(stmt)
                if accesses or stmt.result in found:
                    stmt.role = Role.LIST
                    for value in filter(is_active, entering(stmt)):
                        unpublish(current, stmt, value)

    if found:
        assign_roles(block)
    return {var: item for var, item in items.items() if var in found}


def unpublish(block: Block, user: Op, value: Value) -> None:
    for stmt in reversed(block.body[: block.body.index(user)]):
        if isinstance(stmt, Op) and stmt.role is Role.PUBLISH and stmt.args[0] is value:
            block.body.remove(stmt)
            return


class Lists:
    """Emits the operations on derivative lists. Their arrays are replaced, and never written."""

    def __init__(self, ctx: Emitter, items: dict[Var, t.Numeric]) -> None:
        self.ctx, self.items = ctx, items

    def __contains__(self, value: object) -> bool:
        return value in self.items

    def item_type(self, like: Var) -> t.Numeric:
        item = self.items[like]
        dtypes = {"float64", *(name for name in item.dtypes if np.dtype(name).kind == "f")}
        variants = {(Form.ARRAY, name) for name in dtypes if Form.ARRAY in item.forms}
        if not (item.is_array and item.rank):
            variants |= {(Form.PYTHON, "float64"), *((Form.SCALAR, name) for name in dtypes)}
        return t.Numeric(frozenset(variants), item.rank, frozenset({("items", like)}))

    def new(self, like: Var, function: object, *args: Value) -> Value:
        type_ = self.ctx.container(list, self.item_type(like))
        made = self.ctx.define(function, args, type_, effect=Effect.STATEFUL)
        made.name_after(like, "d")
        made.named = True
        return made

    def zeros(self, like: Var) -> Value:
        ctx = self.ctx
        if self.items[like].is_scalar:
            one_zero = Pack(list, (ctx.zeros(None),))
            return self.new(like, operator.mul, one_zero, ctx.apply(len, like))
        made = self.new(like, syntax.identity, Pack(list, ()))
        ctx.for_each(like, lambda item: self.edit(APPEND, made, ctx.zeros(item)))
        return made

    def converted(self, like: Var, sequence: Value) -> Value:
        """A new list from an array or any other sequence of derivatives."""
        if isinstance(sequence, Zero):
            return self.zeros(like)
        number = walk.numeric(sequence)
        if number and number.may_be_complex:
            sequence = self.ctx.apply(np.real, sequence)
        if number and not self.ctx.changing.isdisjoint(number.regions):
            sequence = self.ctx.apply(np.copy, sequence)
        return self.new(like, Method("tolist") if number and number.rank == 1 else list, sequence)

    def edit(self, function: object, *args: Value) -> None:
        self.ctx.emit(function, args, effect=Effect.VISIBLE)

    def read(self, like: Var, function: object, *args: Value) -> Value:
        effect = Effect.VISIBLE if function == POP else Effect.STATEFUL
        return self.ctx.emit(function, args, self.item_type(like), effect=effect)

    def add(self, like: Var, totals: Value, position: Value, share: Value) -> None:
        old = self.read(like, operator.getitem, totals, position)
        self.edit(operator.setitem, totals, position, self.ctx.apply(operator.add, old, share))

    def add_all(self, like: Var, totals: Value, shares: Value, where: Value | None = None) -> None:
        """Add a sequence of shares to all of a derivative, or to the slice `where`."""
        ctx = self.ctx
        positions = ctx.apply(range, ctx.apply(len, totals))
        if where:
            positions = ctx.emit(operator.getitem, (positions, where), t.Opaque(range))

        def add_one(counter: Value) -> None:
            assert isinstance(counter, Var)
            counter.hint = "position"
            position = ctx.apply(operator.getitem, positions, counter) if where else counter
            share = ctx.apply(np.real, ctx.apply(operator.getitem, shares, counter))
            self.add(like, totals, position, share)

        ctx.for_each(ctx.apply(range, ctx.apply(len, shares)), add_one)

    def repeat_on_tangents(self, op: Op, tangents: tuple[Value, ...]) -> Value | None:
        """Forward mode. `tangents` are those of the operands; the result is that of the result."""
        if isinstance(op.result, Var) and op.result in self:
            if isinstance(tangents[0], Zero) or not (is_copy(op) or entering(op)):
                is_empty = op.function is syntax.identity
                if is_empty:
                    return self.new(op.result, op.function, *op.args)
                return self.zeros(op.result)
            return self.new(op.result, op.function, tangents[0], *op.args[1:])
        owner = op.args[0]
        assert isinstance(owner, Var)
        if entering(op):
            self.edit(op.function, tangents[0], *op.args[1:-1], tangents[-1])
            return None
        return self.read(owner, op.function, tangents[0], *op.args[1:])
