"""Let a loop work on copies of the arrays that code which is bound at run time can reach.

All such arrays have one region, and their derivatives are in the heap, which no kernel can use. So
one taped call on a loop's last state would leave the whole loop to Python.
"""

from __future__ import annotations

import operator
from dataclasses import replace

import numpy as np

from srcdiff.analysis.activity import is_active
from srcdiff.ir import types as t, walk
from srcdiff.ir.nodes import (
    EVERYTHING,
    FALSE,
    TRUE,
    Block,
    Branch,
    Effect,
    Loop,
    Op,
    Role,
    Stmt,
    Value,
    Var,
)
from srcdiff.ops import ARITHMETIC

SIMPLE = (Role.PLAIN, Role.RULE, Role.STORE)


def is_shared(value: Value) -> bool:
    return t.SHARED in walk.regions(value) and is_active(value)


def is_array(value: Value) -> bool:
    return bool((number := walk.numeric(value)) and number.is_array and not number.optional)


def copy(body: list[Stmt], source: Value, result: Var, loop: Loop) -> Var:
    result.origin = Op(np.copy, (source,), {}, result, Effect.STATEFUL, Role.RULE, where=loop.where)
    body.append(result.origin)
    return result


def within(var: Var, memory: t.Regions) -> t.Type:
    assert isinstance(var.type, t.Numeric)
    return replace(var.type, regions=var.type.regions - {t.SHARED} | memory)


def unshare_loops(block: Block) -> None:
    # A handler could see that a write has not been copied back.
    if not any(isinstance(stmt, Branch) and stmt.error for stmt in walk.statements(block.body)):
        visit(block, walk.count_uses(block), is_repeated=False)


def visit(block: Block, uses: dict[Var, int], is_repeated: bool) -> None:
    body: list[Stmt] = []
    for stmt in block.body:
        made = unshared(stmt, uses, is_repeated) if isinstance(stmt, Loop) else None
        body += made or [stmt]
        for inner in () if made else walk.blocks(stmt):
            visit(inner, uses, is_repeated or not isinstance(stmt, Branch))
    block.body = body


def keeps_to_itself(op: Op) -> bool:
    """Whether an operation neither hides an array, nor may reach one that it is not given."""
    values = *walk.reads(op), *walk.results(op)
    on_numbers = all(walk.numeric(var) for var in values) or not any(map(is_shared, values))
    is_known = op.effect is not Effect.VISIBLE or op.role is Role.STORE or not op.writes
    return op.role in SIMPLE and on_numbers and is_known


def is_new(value: Value, loop: Loop) -> bool:
    """Whether each trip makes an array afresh."""
    op = walk.origin(value)
    is_computed = op and (
        op.function in [*ARITHMETIC, np.copy] or isinstance(op.function, np.ufunc)
    )
    return bool(is_computed and op in loop.block.body)


def unshared(loop: Loop, uses: dict[Var, int], is_repeated: bool) -> list[Stmt] | None:
    ops = list(walk.operations([loop]))
    own = list(filter(is_shared, walk.definitions([loop])))
    inputs = list(filter(is_shared, walk.free_variables(Block([loop]))))
    if not (inputs and all(map(is_array, (*own, *inputs))) and all(map(keeps_to_itself, ops))):
        return None
    live = [i for i, var in enumerate(loop.results) if is_shared(var) and uses[var]]
    lasts = [loop.block.yields[i] for i in live]
    if len(set(lasts)) < len(lasts) or not all(is_new(last, loop) for last in lasts):
        return None
    # Any two may be one array. And inside another loop, a copy must not cost more than the loop.
    is_written = t.SHARED in walk.written([loop])
    others = [x for x in walk.all_variables(Block([loop])) if t.SHARED in walk.regions(x)]
    if is_written and (live or len(others) > len(own) + 1):
        return None
    if is_repeated and not set(inputs).issubset(walk.variables(*loop.inits)):
        return None
    memory = frozenset({object()})
    before: list[Stmt] = []
    after: list[Stmt] = []
    copies: dict[Var, Value] = {
        var: copy(before, var, replace(var, type=within(var, memory)), loop) for var in inputs
    }
    if live:
        after.append(handed_back(loop, live))
    walk.substitute(Block([loop]), copies)
    for var in filter(is_shared, walk.definitions([loop])):
        var.type = within(var, memory)
    for op in (op for op in ops if t.SHARED in op.writes):
        op.writes = op.writes - {t.SHARED} | memory
    for var in inputs if is_written else ():
        store = Op(operator.setitem, (var, EVERYTHING, copies[var]), effect=Effect.VISIBLE)
        after.append(replace(store, role=Role.STORE, writes=walk.regions(var), where=loop.where))
    return [*before, loop, *after]


def handed_back(loop: Loop, live: list[int]) -> Branch:
    """After no trips, the results are the very arrays that the loop started from."""
    results, copies = [loop.results[i] for i in live], Block()
    for place, var in zip(live, results, strict=True):
        loop.results[place] = replace(var)
        copies.yields.append(copy(copies.body, loop.results[place], replace(var), loop))
    starts = Block([], [loop.inits[i] for i in live])
    loop.params.append(Var(t.BOOL, "has_run", named=True))
    loop.results.append(replace(loop.params[-1]))
    loop.inits.append(FALSE)
    loop.block.yields.append(TRUE)
    return Branch(loop.results[-1], copies, starts, results, where=loop.where)
