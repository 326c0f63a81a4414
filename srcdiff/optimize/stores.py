"""Write `a[i] = x` for `a[i] = 0.0` and then `a[i] += x`."""

from __future__ import annotations

import operator

from srcdiff.analysis.demand import contents_read, is_store
from srcdiff.infer.indexing import is_basic
from srcdiff.ir import syntax, walk
from srcdiff.ir.nodes import Block, Const, Effect, Op, Stmt


def merge_stores(block: Block) -> None:
    cleared: Op | None = None
    needless: set[Stmt] = set()
    for stmt in block.body:
        for inner in walk.blocks(stmt):
            merge_stores(inner)
        if not isinstance(stmt, Op) or (stmt.effect is not Effect.PURE and not is_store(stmt)):
            cleared = None
            continue
        if cleared and not cleared.writes.isdisjoint(contents_read(stmt)):
            cleared = None
        if cleared and not cleared.writes.isdisjoint(stmt.writes):
            if stmt.function is syntax.ADD_INTO and all(
                map(walk.same, stmt.args, cleared.args[:2])
            ):
                stmt.function = operator.setitem
                needless.add(cleared)
            cleared = None
        elif stmt.generated and is_store(stmt) and stmt.function is operator.setitem:
            value = stmt.args[2]
            if isinstance(value, Const) and value.value == 0 and is_basic(stmt.args[1]):
                cleared = stmt
    block.body = [stmt for stmt in block.body if stmt not in needless]
