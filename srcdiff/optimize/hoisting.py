"""Move out of a loop the operations that give the same value on every trip.

The loop may have no trips, so only operations that cannot raise are moved.
"""

from __future__ import annotations

import operator

import numpy as np

from srcdiff.analysis import aliases
from srcdiff.analysis.demand import contents_read, with_identity
from srcdiff.ir import syntax, walk
from srcdiff.ir.nodes import Block, Const, Effect, Loop, Method, Op, Stmt
from srcdiff.ir.types import Foreign, Form, Regions

ON_SCALARS = (operator.add, operator.sub, operator.mul)
SMOOTH = (operator.neg, operator.truediv, operator.pow, np.exp, np.sin, np.cos, np.tanh)
ON_ANYTHING = (operator.neg, syntax.dimension, np.matrix_transpose, np.transpose, Method("copy"))


def hoist_invariants(block: Block, cheap_only: bool = False) -> None:
    """Before differentiating, only `cheap_only` is safe: a slope elsewhere may be infinite."""
    hoist_within(block, with_identity(block), cheap_only)


def hoist_within(block: Block, separate: Regions, cheap_only: bool) -> None:
    body: list[Stmt] = []
    for stmt in block.body:
        for inner in walk.blocks(stmt):
            hoist_within(inner, separate, cheap_only)
        if isinstance(stmt, Loop):
            body += take_invariants(stmt, separate, cheap_only)
        body.append(stmt)
    block.body = body


def take_invariants(loop: Loop, separate: Regions, cheap_only: bool) -> list[Stmt]:
    varying = walk.definitions([loop, loop.reverses] if loop.reverses else [loop])
    written = walk.written([loop])
    moved: dict[Stmt, None] = {}
    for op in loop.block.body:
        if not (isinstance(op, Op) and cannot_raise(op) and varying.isdisjoint(walk.reads(op))):
            continue
        if cheap_only and op.function not in (*ON_SCALARS, *SMOOTH):
            continue
        is_shared = (
            separate.isdisjoint(walk.regions(r)) or aliases.is_view(op, r) for r in walk.results(op)
        )
        if written.isdisjoint(contents_read(op)) and (all(is_shared) or is_transposition(op)):
            varying.difference_update(walk.results(op))
            moved[op], op.comment = None, ""
    loop.block.body = [stmt for stmt in loop.block.body if stmt not in moved]
    return list(moved)


def is_transposition(op: Op) -> bool:
    """A template's `.T` of a sparse matrix, which takes longer than a small product with it."""
    reads_object = op.function is getattr and isinstance(getattr(op.args[0], "type", None), Foreign)
    return op.generated and reads_object and walk.constant(op.args[1]) == ("T",)


def cannot_raise(op: Op) -> bool:
    if is_transposition(op):
        return True
    types = [walk.numeric(arg) for arg in op.args]
    if op.effect is not Effect.PURE or not all(each and not each.optional for each in types):
        return False
    arrays = sum(not each.is_scalar for each in types if each)
    if op.function is operator.truediv:
        return isinstance(op.args[1], Const) and op.args[1].value != 0
    if isinstance(op.function, np.ufunc):
        return arrays <= 1 and not op.kwargs and all(each and each.kinds == {"f"} for each in types)
    if op.function is operator.pow:
        return walk.constant(op.args[1]) == (2,) and not (
            types[0] and Form.PYTHON in types[0].forms
        )
    return op.function in ON_ANYTHING or (op.function in ON_SCALARS and arrays <= 1)
