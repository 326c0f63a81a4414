"""Tell the reverse rules which repeated values and vectors the result uses.

A rule sees only adjoints. In `(v * np.log(w)) @ v.T` at the identity they can all be 0, just as if
the vectors were unused. Only the program can tell, so each use adds NaN to the adjoint of the
repeats that it reads. It takes both a value and its vector to do harm, so one of them will do.
"""

from __future__ import annotations

import operator
from collections import defaultdict
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from srcdiff.analysis.homes import Homes
from srcdiff.analysis.usefulness import Usefulness
from srcdiff.building.emitter import Emitter
from srcdiff.ir import syntax, walk
from srcdiff.ir.nodes import Block, Const, Loop, Op, Role, Stmt, Value, Var
from srcdiff.runtime.numerics import repeats
from srcdiff.transform.spectral.axes import TRANSPOSITIONS
from srcdiff.transform.spectral.decompositions import Decomposition, decomposition
from srcdiff.transform.spectral.editing import Edits, emitting
from srcdiff.transform.spectral.operations import COPIES

#: Operations that only move entries about, and can do the same to their marks.
PICKING = (operator.getitem, np.flip, np.fliplr, np.take, np.take_along_axis)
MOVING = (*PICKING, *TRANSPOSITIONS, *COPIES, np.conj, np.real)


@dataclass
class Side:
    """The values of a matrix, or its vectors."""

    results: list[tuple[Decomposition, Var]] = field(default_factory=list)
    moves: list[Op] = field(default_factory=list)
    #: Each variable that is used, by an operation, or at the start or a block's end of a statement.
    uses: list[tuple[Var, Stmt, Block | None]] = field(default_factory=list)
    is_read_whole: bool = False
    #: Whether a use needs the very array, and so cannot be given a marked copy.
    escapes: bool = False


class Uses:
    def __init__(self, ctx: Emitter, block: Block, ignored: list[Op]) -> None:
        """Products that are `ignored` have another form wherever values repeat."""
        self.ctx, self.block, self.edits = ctx, block, Edits(ctx)
        self.ignored = ignored
        self.needed = self.find_needed()

    def find_needed(self) -> set[Var]:
        for op in self.ignored:
            op.role = Role.PLAIN
        needed = Usefulness(self.block, Homes(self.block), self.ctx.mode, ()).needed
        for op in self.ignored:
            op.role = Role.RULE
        return needed

    def is_used(self, var: Var) -> bool:
        return var in self.needed

    def mark(self) -> None:
        self.needed = self.find_needed()
        sides: dict[Value, tuple[Side, Side]] = defaultdict(lambda: (Side(), Side()))
        for source in filter(None, map(decomposition, walk.operations(self.block.body))):
            for var in filter(self.is_used, (source.values, *source.vectors)):
                sides[source.matrix][var is not source.values].results.append((source, var))
        for pair in sides.values():
            for side in pair:
                self.find_uses(side)
            if all(side.uses or side.escapes for side in pair):
                self.mark_side(min(pair, key=lambda side: (side.escapes, side.is_read_whole)))
        self.edits.apply(self.block)

    def find_uses(self, side: Side) -> None:
        whole = {var for _, var in side.results}
        followed, written = set(whole), walk.written(self.block.body)
        side.escapes = not whole.isdisjoint(walk.variables(*self.block.yields))
        for stmt in walk.statements(self.block.body):
            if isinstance(stmt, Op) and followed.intersection(walk.reads(stmt)):
                self.operation(stmt, side, followed, whole)
        # A branch's yields are made after the walk has passed the branch itself.
        for stmt in walk.statements(self.block.body):
            starts = [(None, stmt.inits)] if isinstance(stmt, Loop) else []
            for block, values in (*starts, *((each, each.yields) for each in walk.blocks(stmt))):
                for value, result in zip(values, walk.results(stmt), strict=True):
                    if isinstance(value, Var) and value in followed and self.is_used(result):
                        side.uses.append((value, stmt, block))
                        side.escapes |= bool(written & walk.regions(value))
        leaving = *walk.variables(*self.block.yields), *walk.passed_by_calls(self.block.body)
        side.escapes |= not followed.isdisjoint(leaving)
        side.is_read_whole = any(var in whole for var, _, _ in side.uses)

    def operation(self, op: Op, side: Side, followed: set[Var], whole: set[Var]) -> None:
        read = [var for var in dict.fromkeys(walk.reads(op)) if var in followed]
        if op.role is Role.STORE:
            is_stored = op.args[2] in read and self.is_used(*walk.variables(op.args[0]))
            side.uses += [(var, op, None) for var in read if is_stored and var is op.args[2]]
        elif op.role is not Role.RULE:
            side.escapes |= op.role is not Role.PLAIN and op.function is not syntax.TURN
        elif op in self.ignored or not any(map(self.is_used, walk.results(op))):
            return
        elif op.function in MOVING and read == [op.args[0]] and isinstance(op.result, Var):
            side.moves.append(op)
            followed.add(op.result)
            whole.update([op.result] if read[0] in whole and op.function not in PICKING else [])
        else:
            side.uses += [(var, op, None) for var in read]
            aliased = walk.regions(*read) & walk.regions(op.result)
            side.escapes |= bool(aliased & walk.written(self.block.body))

    def mark_side(self, side: Side) -> None:
        ctx, marks = self.ctx, dict[Value, Value]()
        for source, var in side.results:
            own = replace(var, named=False) if side.escapes else var
            op = source.op
            assert op.result
            op.result = walk.replaced(op.result, {var: own} if side.escapes else {})
            values = walk.results(op)[len(source.vectors) // 2]
            with self.edits.after(op):
                axis = Const(source.axis_of(var))
                marks[var] = ctx.apply(repeats.repeat_marks, values, source.matrix, own, axis)
                if side.escapes:
                    operands = own, marks[var]
                    var.origin = Op(repeats.in_use, operands, {}, var, role=Role.RULE)
                    var.origin.where = op.where
                    ctx.block.body.append(var.origin)
        if side.escapes:
            return
        for op in side.moves:
            with self.edits.before(op):
                moved = ctx.apply(op.function, marks[op.args[0]], *op.args[1:], **op.kwargs)
                marks[walk.results(op)[0]] = moved
        for var, stmt, block in side.uses:
            with emitting(ctx, block, stmt) if block else self.edits.before(stmt):
                marked = {var: ctx.apply(repeats.in_use, var, marks[var])}
            if block:
                block.yields = list(map(partial(walk.replaced, mapping=marked), block.yields))
            else:
                walk.replace_reads(stmt, marked)
