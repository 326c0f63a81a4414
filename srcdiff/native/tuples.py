"""Hold the function's own tuples of numbers as arrays, of which a slice is only a view."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from srcdiff.ir import syntax, types as t, walk
from srcdiff.ir.nodes import Block, Const, Effect, Loop, Method, Op, Pack, Stmt, Var
from srcdiff.native.formulas.elements import ListOf, array_type
from srcdiff.native.formulas.list_types import POP, is_list


def as_arrays(block: Block, tuples: set[Var]) -> None:
    """The `tuples` have been typed as lists, and stay so unless all that is done to them fits."""
    items = {var.type.item if isinstance(var.type, ListOf) else None for var in tuples}
    item = items.pop() if len(items) == 1 else None
    loops = (stmt for stmt in walk.statements(block.body) if isinstance(stmt, Loop))
    if not item or item.is_array or any(loop.iterable in tuples for loop in loops):
        return
    ops = [
        op for op in walk.operations(block.body) if tuples & {*walk.reads(op), *walk.results(op)}
    ]
    calls = [for_arrays(op, tuples, Const(np.dtype(item.dtype).type)) for op in ops]
    tested = (getattr(stmt, "condition", None) for stmt in walk.statements(block.body))
    if None in calls or not tuples.isdisjoint(tested):
        return
    memory = frozenset({object()})
    for var in tuples:
        var.type = array_type(str(item.dtype), 1, memory)
    for op, call in zip(ops, calls, strict=True):
        assert call
        op.function, op.args = call

    def with_truth(op: Op) -> list[Stmt]:
        if op.function is not bool or op.args[0] not in tuples:
            return [op]
        count = Op(len, op.args, {}, Var(t.INT), Effect.PURE, where=op.where)
        op.args = tuple(walk.results(count))
        return [count, op]

    walk.rewrite(block, with_truth)


def for_arrays(op: Op, tuples: set[Var], dtype: Const) -> tuple[Any, tuple[Any, ...]] | None:
    function, args = op.function, op.args
    if function is operator.add:
        return np.concatenate, (walk.pack(*args),)
    if op.result in tuples and function is syntax.identity and isinstance(args[0], Pack):
        return (np.array, (args[0], dtype)) if args[0].items else (np.empty, (Const(0), dtype))
    if op.result in tuples and function is list:
        return (
            (np.array, (args[0], dtype))
            if args and (is_list(args[0]) or walk.numeric(args[0]))
            else None
        )
    is_saving = function in (Method("push"), POP)
    return (
        (function, args) if is_saving or function in (operator.getitem, len, bool, list) else None
    )
