"""Write `i + 1`, `len(x)` or `range(n)` again at each use, rather than name it."""

from __future__ import annotations

import operator
from dataclasses import replace

from srcdiff.ir import syntax, types as t, walk
from srcdiff.ir.nodes import Block, Const, Effect, Function, Op, Stmt, Value, Var
from srcdiff.optimize.dead_code import remove_dead_code

#: How many trivial operations may be nested in one expression.
DEEPEST = 3


def repeat_trivial_operations(function: Function) -> None:
    trivial: dict[Var, Op] = {}
    depths: dict[Var, int] = {}
    copies: list[Var] = []
    arguments = set(function.params)

    def is_trivial(op: Op, result: Var) -> bool:
        if result.named or op.effect is not Effect.PURE:
            return False
        if op.function is syntax.dimension:
            # Any other array would be kept alive for its length.
            return op.args[0] in arguments
        is_offset = op.function in (operator.add, operator.sub) and isinstance(op.args[1], Const)
        return op.function is range or (is_offset and result.type == t.INT)

    def repeated(var: Var, user: Stmt, body: list[Stmt]) -> Value:
        clone = replace(trivial[var], result=(copy := replace(var)), comment=user.comment)
        clone.generated, copy.origin = getattr(user, "generated", True), clone
        supply(clone, body)
        body.append(clone)
        copies.append(copy)
        return copy

    def supply(user: Stmt, body: list[Stmt]) -> None:
        def leaf(value: Value) -> Value:
            if isinstance(value, Var) and value in trivial:
                return repeated(value, user, body)
            return value

        if not trivial.keys().isdisjoint(walk.reads(user)):
            walk.map_reads(user, leaf)

    def visit(block: Block) -> None:
        body: list[Stmt] = []
        for stmt in block.body:
            var = stmt.result if isinstance(stmt, Op) else None
            if isinstance(stmt, Op) and isinstance(var, Var) and is_trivial(stmt, var):
                depths[var] = 1 + max((depths.get(each, 0) for each in walk.reads(stmt)), default=0)
                if depths[var] <= DEEPEST:
                    trivial[var] = replace(stmt)
            supply(stmt, body)
            for inner in walk.blocks(stmt):
                visit(inner)
            body.append(stmt)
        block.body = body

    visit(function.block)
    spare, written = {*trivial, *copies}, walk.written(function.block.body)
    remove_dead_code(function.block, written, lambda op: op.result in spare)
