"""Remove the variables of branches and loops that only ever take one value."""

from __future__ import annotations

from srcdiff.ir import walk
from srcdiff.ir.nodes import UNBOUND, Block, Branch, Loop, Value, Var


def remove_trivial_variables(block: Block) -> None:
    while True:
        mapping: dict[Var, Value] = {}
        for stmt in walk.statements(block.body):
            if isinstance(stmt, (Branch, Loop)):
                trivial = in_branch(stmt) if isinstance(stmt, Branch) else in_loop(stmt)
                mapping |= trivial
                walk.keep_variables(stmt, [var not in trivial for var in stmt.results])
        if not mapping:
            return
        walk.substitute(block, mapping)


def in_branch(stmt: Branch) -> dict[Var, Value]:
    rows = zip(stmt.results, stmt.then.yields, stmt.otherwise.yields, strict=True)
    return {var: a for var, a, b in rows if a is not UNBOUND and walk.same(a, b)}


def in_loop(stmt: Loop) -> dict[Var, Value]:
    trivial = {}
    rows = zip(stmt.params, stmt.inits, stmt.block.yields, stmt.results, strict=True)
    for param, init, last, result in rows:
        is_fixed = last is param or walk.same(last, init)
        if is_fixed and param is not stmt.target and init is not UNBOUND:
            trivial[param] = trivial[result] = init
    return trivial
