"""Move out of a loop the operations that give the same value on every trip.

The loop may have no trips, so only operations that cannot raise are moved.
"""

from __future__ import annotations

import operator

import numpy as np

from srcdiff.analysis.demand import contents_read, with_identity
from srcdiff.ir import syntax, walk
from srcdiff.ir.nodes import Block, Const, Effect, Method, Op, Repeated, Stmt
from srcdiff.ir.types import Foreign, Form, Regions
from srcdiff.optimize.common_subexpressions import may_share_results
from srcdiff.runtime.numerics.order_statistics import is_sorted

TRANSPOSING = (np.matrix_transpose, np.transpose)
NEVER_RAISE = (operator.neg, syntax.dimension, *TRANSPOSING, Method("copy"), is_sorted)
#: These raise only if two arrays do not broadcast.
BROADCASTING = (operator.add, operator.sub, operator.mul)
#: Their slopes are finite, in the forms that `cannot_raise` accepts.
SMOOTH = (operator.neg, operator.truediv, operator.pow, np.exp, np.sin, np.cos, np.tanh)


def hoist_invariants(block: Block, smooth_only: bool = False) -> None:
    """Before differentiating, pass `smooth_only`: with no trips, `sqrt(0)` would add 0 * inf."""
    hoist_within(block, with_identity(block), smooth_only)


def hoist_within(block: Block, separate: Regions, smooth_only: bool) -> None:
    body: list[Stmt] = []
    for stmt in block.body:
        for inner in walk.blocks(stmt):
            hoist_within(inner, separate, smooth_only)
        if isinstance(stmt, Repeated):
            body += take_invariants(stmt, separate, smooth_only)
        body.append(stmt)
    block.body = body


def take_invariants(loop: Repeated, separate: Regions, smooth_only: bool) -> list[Stmt]:
    varying = walk.definitions([loop, loop.reverses] if loop.reverses else [loop])
    written = walk.written([loop])
    moved: dict[Stmt, None] = {}
    for op in loop.block.body:
        if not (isinstance(op, Op) and cannot_raise(op) and varying.isdisjoint(walk.reads(op))):
            continue
        if smooth_only and op.function not in (*BROADCASTING, *SMOOTH):
            continue
        once_is_enough = may_share_results(op, separate) or is_transposition(op)
        if once_is_enough and written.isdisjoint(contents_read(op)):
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
        # A Python float raises where its power overflows.
        may_overflow = types[0] and Form.PYTHON in types[0].forms
        return walk.constant(op.args[1]) == (2,) and not may_overflow
    return op.function in NEVER_RAISE or (op.function in BROADCASTING and arrays <= 1)
