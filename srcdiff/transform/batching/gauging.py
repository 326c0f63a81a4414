"""Make a function measure the work and the memory that each member of a batch would need."""

from __future__ import annotations

import operator

import numpy as np

from srcdiff.ir import types as t, walk
from srcdiff.ir.nodes import Const, Effect, Function, Loop, Method, Op, Stmt, Value, Var
from srcdiff.runtime.batches import Gauge
from srcdiff.transform.batching.operands import full_name
from srcdiff.transform.batching.variation import PUSH, Variation

PRODUCTS = (operator.matmul, np.matmul, np.dot)


def gauged(function: Function, places: tuple[int, ...]) -> None:
    """The function takes a `Gauge` last."""
    varying = Variation(function.block, (function.params[place] for place in places))
    function.params.append(gauge := Var(t.Opaque(Gauge), "gauge", named=True))

    def note(method: str, value: Value) -> Op:
        return Op(Method(method), (gauge, value), effect=Effect.VISIBLE, generated=True)

    def with_notes(op: Op) -> list[Stmt]:
        notes = [note("make", var) for var in walk.results(op) if var in varying and rank(var) != 0]
        if op.function in (PUSH, Method("append")):
            notes += (note("keep", var) for var in walk.variables(*op.args[1:]) if var in varying)
        if op.result in varying and (op.function in PRODUCTS or "solve" in full_name(op.function)):
            matrices = (var for var in walk.reads(op) if var not in varying and rank(var) == 2)
            notes += (note("share", var) for var in matrices)
        return [op, *notes]

    for loop in (stmt for stmt in walk.statements(function.block.body) if isinstance(stmt, Loop)):
        made = (var for stmt in loop.block.body for var in walk.results(stmt) if var in varying)
        loop.block.body.insert(0, note("trip", Const(sum(rank(var) == 0 for var in made))))
    walk.rewrite(function.block, with_notes)


def rank(var: Var) -> int | None:
    return getattr(walk.numeric(var), "rank", 0)
