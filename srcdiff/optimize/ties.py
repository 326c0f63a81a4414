"""Remove the ties between a library's value and a composite's formula, after differentiation.

`y = tied(np.cov(x), formula)` becomes `y = np.cov(x)`, which a higher order can differentiate
afresh. The formula is then dead code, apart from what the derivative reads of it.
"""

from __future__ import annotations

from collections.abc import Callable

from srcdiff.ir import types as t, walk
from srcdiff.ir.nodes import Block, Effect, Op, Stmt, Value, Var
from srcdiff.runtime import heap
from srcdiff.runtime.own_values import tied

#: Given a library's call and the statements of its formula, whether to take the formula's value.
Preference = Callable[[Op, list[Stmt]], bool]


def remove_ties(block: Block, prefers_formula: Preference) -> None:
    calls: dict[Value, Op] = {}
    body: list[Stmt] = []
    for stmt in block.body:
        for inner in walk.blocks(stmt):
            remove_ties(inner, prefers_formula)
        if isinstance(stmt, Op) and stmt.function is tied:
            value, formula = stmt.args
            assert isinstance(stmt.result, Var)
            call = calls.get(value)
            if call and prefers_formula(call, body[body.index(call) + 1 :]):
                stmt.function, stmt.args = heap.distinct, (formula,)
            elif call and call.result and isinstance(value, Var):
                call.result = walk.replaced(call.result, {value: stmt.result})
                if all(map(walk.numeric, walk.reads(call))):
                    call.effect = Effect.PURE
                stmt.result.origin = call
                continue
        elif isinstance(stmt, Op) and stmt.effect is Effect.STATEFUL:
            # Only the results of `own_value` have no type. Any other value keeps its tie.
            calls |= {var: stmt for var in walk.results(stmt) if var.type == t.Opaque(object)}
        body.append(stmt)
    block.body = body
