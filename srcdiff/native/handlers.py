"""Rid a function of `try` and `with` where that changes nothing, and refuse it elsewhere."""

from __future__ import annotations

import numpy as np

from srcdiff.ir import syntax, walk
from srcdiff.ir.nodes import Block, Branch, Const, Op, Stmt, Value, Var
from srcdiff.native.formulas.refusals import refusal
from srcdiff.optimize.dead_code import remove_dead_code
from srcdiff.optimize.trivial_variables import remove_trivial_variables
from srcdiff.runtime import language


def remove_handlers(block: Block, has_effects: bool) -> None:
    """An exception leaves a kernel at once, so no handler or cleanup may have a visible effect."""
    for op in walk.operations(block.body):
        is_unwinding = op.function is language.half_done and has_effects
        if op.function is language.catches or is_unwinding:
            raise refusal("`except`", "Test for the condition with `if`.", op.where)
    while True:
        mapping: dict[Var, Value] = {}
        if not inline_sides(block, mapping, has_effects):
            return
        walk.substitute(block, mapping)
        remove_trivial_variables(block)
        remove_dead_code(block, walk.written(block.body), lambda op: False)


def inline_sides(block: Block, mapping: dict[Var, Value], has_effects: bool) -> bool:
    """Replace each attempt, and each branch on a constant, by the side that runs."""
    body: list[Stmt] = []
    changed = False
    for stmt in block.body:
        for inner in walk.blocks(stmt):
            changed |= inline_sides(inner, mapping, has_effects)
        if isinstance(stmt, Branch) and (stmt.error or isinstance(stmt.condition, Const)):
            if stmt.error and has_effects:
                cause = "`try` or `with`"
                raise refusal(cause, "Move it out of the loop.", stmt.where)
            runs_first = stmt.error or getattr(stmt.condition, "value", None)
            side = stmt.then if runs_first else stmt.otherwise
            mapping.update(zip(stmt.results, side.yields, strict=True))
            body += side.body
            changed = True
        elif not (isinstance(stmt, Op) and only_silences(stmt)):
            body.append(stmt)
    block.body = body
    return changed


def only_silences(op: Op) -> bool:
    """Whether an operation is part of an `np.errstate` that raises nothing. Kernels never warn."""
    if op.function is np.errstate:
        return all(walk.constant(x) in (("ignore",), ("warn",)) for x in op.kwargs.values())
    if op.function is syntax.ENTER_WITH:
        manager = walk.origin(op.args[0])
        if not (manager and only_silences(manager)):
            raise refusal("this `with`", "Move it out of the loop.", op.where)
    return op.function in (syntax.ENTER_WITH, syntax.EXIT_WITH)
