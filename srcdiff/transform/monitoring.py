"""Have generated code report each derivative to `runtime.finite`, for `check_finite`."""

from __future__ import annotations

import operator
from collections.abc import Iterable
from typing import Any

from srcdiff.backend.loader import users_location
from srcdiff.building.emitter import Emitter
from srcdiff.ir import types as t, walk
from srcdiff.ir.nodes import NOTHING, Block, Const, Effect, Loop, Op, Value, Var, Zero
from srcdiff.ops import library
from srcdiff.ops.library import name_for
from srcdiff.runtime import finite

SYMBOLS = {"add": "+", "sub": "-", "mul": "*", "truediv": "/", "mod": "%"}
SYMBOLS |= {"pow": "**", "matmul": "@"}
SYMBOLS |= {f"i{name}": f"{symbol}=" for name, symbol in SYMBOLS.items()}
SYMBOLS |= {"neg": "-", "getitem": "[...]", "setitem": "[...] ="}


def spelled(function: Any) -> str:
    """An operation as the user wrote it."""
    name = name_for(function)
    return SYMBOLS.get(name, name) if library.module_of(function) == "_operator" else name


class Monitor:
    """Gives each loop of a function a count of its trips, so it must come before any analysis."""

    def __init__(self, ctx: Emitter, block: Block) -> None:
        self.ctx = ctx
        self.loops: dict[Op, tuple[tuple[Loop, Var], ...]] = {}
        self.count_trips(block, ())

    def count_trips(self, block: Block, around: tuple[tuple[Loop, Var], ...]) -> None:
        for stmt in block.body:
            inside = around
            if isinstance(stmt, Op):
                self.loops[stmt] = around
            elif isinstance(stmt, Loop):
                trip, after = Var(t.INT, "iteration", True), Var(t.INT, "iteration", True)
                step = Op(operator.add, (trip, Const(1)), {}, after, generated=True)
                stmt.block.body.append(step)
                stmt.params.append(trip)
                stmt.inits.append(Const(0))
                stmt.block.yields.append(after)
                stmt.results.append(Var(t.INT, "iteration", True))
                inside = (*around, (stmt, trip))
            for inner in walk.blocks(stmt):
                self.count_trips(inner, inside)

    def report(
        self, op: Op, given: Iterable[Value], made: Iterable[Value], seen: dict[Var, Value]
    ) -> None:
        """Emit the report of an operation's derivative. Its operands are read through `seen`."""
        operands = [each for arg in op.args for each in walk.leaves(arg) if walk.numeric(each)]
        operands = [] if op.function is operator.getitem else operands
        names = [
            each.hint if isinstance(each, Var) and each.named else f"operand {position}"
            for position, each in enumerate(operands, 1)
        ]
        loops = [(loop, trip, counter(loop)) for loop, trip in self.loops.get(op, ())]
        lines = [users_location(loop.where).line if loop.where else 0 for loop, _, _ in loops]
        variables = [item.hint if item else "" for _, _, item in loops]
        where, around = op.where and users_location(op.where), zip(lines, variables, strict=True)
        site = finite.Site(spelled(op.function), where, tuple(names), tuple(around))
        values = walk.pack(*(walk.replaced(each, seen) for each in operands))
        trips = walk.pack(*(walk.pack(trip, item or NOTHING) for _, trip, item in loops))
        arguments = Const(site), non_zero(given), non_zero(made), values, trips
        self.ctx.emit(finite.note_derivatives, arguments, effect=Effect.VISIBLE)


def counter(loop: Loop) -> Var | None:
    """A loop's variable, if it is a number that the user has named."""
    target, number = loop.target, walk.numeric(loop.target)
    is_number = loop.iterable and number and number.is_scalar
    is_named = isinstance(target, Var) and target.named and target.hint != "_"
    return target if isinstance(target, Var) and is_number and is_named else None


def non_zero(derivatives: Iterable[Value]) -> Value:
    leaves = (leaf for each in derivatives for leaf in walk.leaves(each))
    return walk.pack(*(leaf for leaf in leaves if not isinstance(leaf, Zero)))
