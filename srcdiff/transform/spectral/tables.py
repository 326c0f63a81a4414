"""Emit the derivatives of a formula in the values, as code that can itself be differentiated."""

from __future__ import annotations

import operator

from srcdiff.building.emitter import Emitter
from srcdiff.ir import types as t, walk
from srcdiff.ir.nodes import Block, Branch, Op, Repeated, Stmt, Value, Var, Zero
from srcdiff.rules.registry import RULES, Mode
from srcdiff.transform import expansion


class NoSlope(Exception):
    """A rule's own code is more than these tables can follow."""


class Slopes:
    """Forward mode along all the values at once, which suits an elementwise formula."""

    def __init__(self, ctx: Emitter, values: Value, ones: Value) -> None:
        self.ctx, self.slopes = ctx, {values: ones}

    def of(self, value: Value) -> Value:
        return walk.map_leaves(value, lambda leaf: self.slopes.get(leaf, Zero(leaf)))

    def extend(self, block: Block) -> None:
        """Follow each statement of a block with its slope."""
        statements, block.body = block.body, []
        with self.ctx.inside(block):
            for stmt in statements:
                block.body.append(stmt)
                if isinstance(stmt, Branch):
                    self.branch(stmt)
                elif not self.slopes.keys().isdisjoint(read_within(stmt)):
                    if not isinstance(stmt, Op):
                        raise NoSlope
                    self.operation(stmt)

    def operation(self, op: Op) -> None:
        ctx, number = self.ctx, walk.numeric(op.result)
        if not (op.result and number and number.may_be_inexact):
            return
        if op.function is operator.getitem:
            self.slopes[op.result] = ctx.apply(operator.getitem, self.of(op.args[0]), op.args[1])
        elif RULES.rule(op.function, Mode.FORWARD):
            if not isinstance(slope := expansion.tangent(ctx, op, self.of), Zero):
                self.slopes[op.result] = slope
        elif not RULES.is_constant(op.function):
            raise NoSlope

    def branch(self, stmt: Branch) -> None:
        sides = walk.blocks(stmt)
        for side in sides:
            self.extend(side)
        for position, var in enumerate(list(stmt.results)):
            if any(s.yields[position] in self.slopes for s in sides):
                for side in sides:
                    with self.ctx.inside(side):
                        side.yields.append(self.ctx.operand(self.of(side.yields[position])))
                type_ = t.join_all(self.ctx.type_of(side.yields[-1]) for side in sides)
                self.slopes[var] = merged = self.ctx.variable(type_)
                stmt.results.append(merged)


def read_within(stmt: Stmt) -> list[Var]:
    return walk.free_variables(Block([stmt])) if isinstance(stmt, Repeated) else walk.reads(stmt)
