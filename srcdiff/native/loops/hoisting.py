"""Allocate a loop's scratch arrays once, before it, unless they outlive the trip.

One of a few elements goes in the kernel's frame instead, where LLVM makes registers of it.
"""

from __future__ import annotations

import operator

import numpy as np

from srcdiff.ir import syntax, walk
from srcdiff.ir.nodes import Block, Branch, Const, Loop, Method, Op, Stmt, Value, Var
from srcdiff.native.formulas.elements import INDEX
from srcdiff.native.machine import scalars
from srcdiff.native.machine.allocation import MOST_IN_FRAME, scratch
from srcdiff.native.machine.bridge import in_python

#: Integer arithmetic that is harmless where no trip would have reached it.
HARMLESS = (operator.add, operator.sub, operator.mul, syntax.dimension, scalars.larger)


def hoist_allocations(block: Block) -> None:
    kept = handed_on(block)
    for op in walk.operations(block.body):
        shape = op.function is np.empty and op.result not in kept and walk.constant(op.args[0])
        if shape and 0 <= np.prod(shape[0], dtype=float) <= MOST_IN_FRAME:  # type: ignore[call-overload]
            op.function = scratch

    def visit(current: Block) -> None:
        body: list[Stmt] = []
        for stmt in current.body:
            for inner in walk.blocks(stmt):
                visit(inner)
            if isinstance(stmt, Loop):
                body += extract(stmt.block, walk.definitions([stmt]), kept)
            body.append(stmt)
        current.body = body

    visit(block)


def handed_on(block: Block) -> set[Var]:
    """The arrays that a later trip, or what follows the loop, may still refer to."""
    found = set(walk.variables(*block.yields))
    for stmt in reversed(list(walk.statements(block.body))):
        for inner in walk.blocks(stmt):
            found.update(walk.variables(*inner.yields))
        found.update(walk.variables(*stmt.inits) if isinstance(stmt, Loop) else ())
    for op in reversed(list(walk.operations(block.body))):
        views = [var for var in walk.results(op) if walk.regions(var)]
        is_kept = isinstance(op.function, Method) or op.function is operator.setitem
        is_kept |= op.function is in_python
        if (is_kept and not walk.numeric(op.args[0])) or not found.isdisjoint(views):
            found.update(walk.reads(op))
    return found


def extract(block: Block, local: set[Var], kept: set[Var]) -> list[Stmt]:
    """Take the allocations out of a block, with the arithmetic for their shapes."""
    moved: list[Stmt] = []
    makers = {op.result: op for op in block.body if isinstance(op, Op)}

    def recipe(var: Var) -> list[Op] | None:
        if var not in local:
            return []
        op = makers.get(var)
        if op is None or op.function not in HARMLESS:
            return None
        parts = list(map(recipe, walk.reads(op)))
        return None if None in parts else [*(each for part in parts for each in part or ()), op]

    def at_least_zero(length: Value) -> Value:
        """Clamp a length, since the allocation now comes before the check of its sign."""
        if isinstance(length, Const):
            return Const(max(length.value, 0))
        assert isinstance(length, Var)
        if length.origin and length.origin.function in (syntax.dimension, scalars.larger):
            return length
        safe = Var(INDEX)
        safe.origin = Op(scalars.larger, (length, Const(0)), {}, safe, generated=True)
        moved.append(safe.origin)
        return safe

    for stmt in list(block.body):
        if isinstance(stmt, Branch):
            for side in walk.blocks(stmt):
                moved += extract(side, local, kept)
        elif isinstance(stmt, Op) and stmt.function is np.empty and stmt.result not in kept:
            parts = list(map(recipe, walk.reads(stmt)))
            if None not in parts:
                needed = list(dict.fromkeys(op for part in parts for op in part or ()))
                moved += needed
                stmt.args = (walk.map_leaves(stmt.args[0], at_least_zero), *stmt.args[1:])
                moved.append(stmt)
                for op in (*needed, stmt):
                    op.comment = ""
                    block.body.remove(op)
                    local.difference_update(walk.results(op))
    return moved
