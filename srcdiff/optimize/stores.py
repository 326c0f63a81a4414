"""Write `a[i] = x` for `a[i] += x`, where `a[i]` has just been made zero."""

from __future__ import annotations

import operator

import numpy as np

from srcdiff.analysis.demand import contents_read, is_store
from srcdiff.ir import syntax, walk
from srcdiff.ir.nodes import Block, Const, Effect, Op, Stmt
from srcdiff.ir.types import Regions
from srcdiff.ops import is_basic


def merge_stores(block: Block) -> None:
    #: The operations whose zeros nothing has touched since, with the memory of each.
    cleared: dict[Op, Regions] = {}
    needless: set[Stmt] = set()
    for stmt in block.body:
        for inner in walk.blocks(stmt):
            merge_stores(inner)
        if not isinstance(stmt, Op) or (stmt.effect is not Effect.PURE and not is_store(stmt)):
            cleared = {}
            continue
        read = contents_read(stmt)
        for op, memory in list(cleared.items()):
            if stmt.function is syntax.ADD_INTO and read.isdisjoint(memory) and covers(op, stmt):
                stmt.function = operator.setitem
                needless.update([op] if is_store(op) else [])
            if not memory.isdisjoint(read | stmt.writes):
                del cleared[op]
        if stmt.generated and makes_zeros(stmt):
            cleared[stmt] = stmt.writes | walk.regions(stmt.result)
    block.body = [stmt for stmt in block.body if stmt not in needless]


def makes_zeros(op: Op) -> bool:
    if is_store(op) and op.function is operator.setitem:
        return isinstance(value := op.args[2], Const) and value.value == 0 and is_basic(op.args[1])
    return op.function is np.zeros


def covers(zeros: Op, addition: Op) -> bool:
    """Whether an addition touches only these zeros, and all of them if a store made them."""
    if is_store(zeros):
        return all(map(walk.same, addition.args, zeros.args[:2]))
    return addition.generated and addition.args[0] is zeros.result
