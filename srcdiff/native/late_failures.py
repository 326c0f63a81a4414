"""Keep a function that has effects from giving up once it is too late to start again."""

from __future__ import annotations

import operator
from collections import defaultdict
from typing import Any

from srcdiff.errors import GaveUp
from srcdiff.ir import syntax, walk
from srcdiff.ir.cloning import clone
from srcdiff.ir.nodes import Block, Branch, Const, Effect, Function, Op, Stmt, Value, Var
from srcdiff.native import python_lines
from srcdiff.native.formulas import refusals
from srcdiff.native.lowering.operations import KernelBuilder, gives_up


class GaveUpAtOnce(GaveUp):
    """Raised before any of the function has run."""


def feeds_itself(op: Op, block: Block) -> bool:
    """Whether an integer product is a factor of itself on a later trip, with nothing to cap it."""
    has_large_factor = any(isinstance(x, Const) and abs(x.value) >= 2**32 for x in op.args)
    sources: dict[Var, list[Var]] = defaultdict(list)
    for stmt in walk.statements(block.body):
        for var, value in walk.edges(stmt):
            sources[var] += walk.variables(value)
        is_cap = getattr(stmt, "function", None) in (operator.mod, operator.and_)
        for var in walk.results(stmt) if isinstance(stmt, Op) else ():
            sources[var] += walk.reads(stmt) if has_large_factor or not is_cap else []
    seen, pending = set[Var](), walk.reads(op)
    while pending:
        number = walk.numeric(var := pending.pop())
        if var not in seen and number and number.is_scalar and "i" in number.kinds:
            seen.add(var)
            pending += sources[var]
    return op.result in seen


def refuse_growing_integers(
    block: Block, builder: KernelBuilder, acts_first: bool, is_section: bool
) -> None:
    """A section that has no effects of its own can still hand over to Python, so prefer such.

    A loop that has both effects and an integer that keeps growing is left to Python.
    """
    if not (builder.unbounded and (acts_first or builder.has_acted)):
        return
    inner = {stmt for stmt, _, _ in python_lines.in_loops(block)}
    calls = (ops for ops in builder.called if ops[-1].function not in python_lines.ENDING)
    acts_in_loop = any(op in inner and op.effect is Effect.VISIBLE for ops in calls for op in ops)
    for op in builder.unbounded:
        if not (is_section or acts_in_loop) or feeds_itself(op, block):
            cause = "an integer that may outgrow 64 bits, beside effects that cannot be repeated"
            raise refusals.refusal(cause, "Start it as a float.", op.where)


def require_at_once(holds: Any) -> None:
    if not holds:
        raise GaveUpAtOnce("A loop has too few trips.")


def check_trips_first(function: Function) -> None:
    """Give up at the start, where the arguments alone show that a loop will have too few trips."""
    body = function.block.body
    makers = {op.result: op for op in body if isinstance(op, Op) and op.effect is Effect.PURE}
    count = next((i for i, stmt in enumerate(body) if not is_entry(stmt)), 0)
    at_hand = {*function.params, *walk.definitions(body[:count])}
    written = walk.written(body)

    def recipe(value: Value) -> list[Op] | None:
        if value in at_hand or not isinstance(value, Var):
            return []
        if (op := makers.get(value)) is None or op.kwargs or walk.regions(op.result):
            return None
        is_steady = op.function in (len, syntax.dimension) or written.isdisjoint(
            walk.regions(*op.args)
        )
        parts = list(map(recipe, walk.reads(op)))
        return (
            [x for part in parts for x in part or ()] + [op]
            if is_steady and None not in parts
            else None
        )

    for stmt in list(body):
        if isinstance(stmt, Branch) and any(map(gives_up, stmt.otherwise.body)):
            if (ops := recipe(stmt.condition)) is not None:
                test = Op(require_at_once, (stmt.condition,), effect=Effect.VISIBLE)
                early = clone(Block([*dict.fromkeys(ops), test]), {}).body
                for op in walk.operations(early):
                    # The host makes these calls, since no kernel has a form for them.
                    op.function, op.args = operator.call, (Const(op.function), *op.args)
                    op.boundary = True
                body[count:count] = early


def is_entry(stmt: Stmt) -> bool:
    return isinstance(stmt, Op) and stmt.generated and stmt.boundary
