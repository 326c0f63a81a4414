"""Rewrite the checkpoints of `transform/reverse/replay.py` in terms that a kernel holds.

The schedule becomes an array of integers, and the snapshots one list for each part of the state.
"""

from __future__ import annotations

import operator
from collections.abc import Container, Sequence
from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np

from srcdiff.errors import GaveUp
from srcdiff.ir import syntax, types as t, walk
from srcdiff.ir.nodes import Block, Branch, Const, Effect, Method, Op, Pack, Stmt, Value, Var
from srcdiff.native.arrays.registry import lowers
from srcdiff.native.formulas import ArrayBuilder, crossing, elements as e, refusals
from srcdiff.native.formulas.list_types import APPEND, POP
from srcdiff.native.machine import schedule, views
from srcdiff.runtime import language
from srcdiff.runtime.checkpoints import Schedule, copy_state

STEPS = schedule.drops_snapshot, schedule.takes_snapshot


@lowers(*STEPS, views.overlap)
def call_on_arrays(b: ArrayBuilder, *arrays: Any) -> Var:
    answer = Var(e.scalar_type("bool"))
    b.perform(b.op.function, list(map(b.real, arrays)), answer, b.op.writes)
    return answer


class Writer:
    """The statements that take the place of one operation."""

    def __init__(self, op: Op) -> None:
        self.op = op
        self.body: list[Stmt] = []

    def do(self, function: Any, *args: Value, result: Value | None = None) -> None:
        is_store = function in STEPS or (function is operator.setitem)
        effect = Effect.VISIBLE if is_store or not result or function == POP else Effect.STATEFUL
        writes = walk.regions(args[0]) if is_store else t.NO_REGIONS
        op = Op(function, args, {}, result, effect, writes=writes, generated=True)
        op.where, op.comment = self.op.where, self.op.comment
        self.body.append(op)

    def get(self, type_: t.Type, function: Any, *args: Value, hint: str = "") -> Var:
        self.do(function, *args, result=(result := Var(type_, hint, named=bool(hint))))
        return result

    def when(self, test: Value) -> Writer:
        inner = Writer(self.op)
        self.body.append(Branch(test, Block(inner.body), Block(), where=self.op.where))
        return inner

    def copies(self, state: Sequence[Value], written: int) -> list[Value]:
        return [
            self.get(var.type, np.copy, var, hint=var.hint)
            if isinstance(var, Var) and place < written and walk.regions(var)
            else var
            for place, var in enumerate(state)
        ]


class Snapshots:
    """The kernel's form of one `Schedule`."""

    def __init__(self, out: Writer, given: Container[Var]) -> None:
        self.steps, most, start, written = out.op.args
        assert isinstance(start, Var) and isinstance(start.type, t.TupleOf)
        self.written: int = getattr(written, "value", 0)
        count = out.get(t.INT, len, self.steps)
        room = out.get(t.INT, max, out.get(t.INT, min, most, count), Const(1))
        size = out.get(t.INT, operator.add, room, Const(schedule.POSITIONS))
        type_ = e.array_type("int64", 1, frozenset({object()}))
        self.table = out.get(type_, np.zeros, size, Const(np.int64), hint="schedule")
        out.do(operator.setitem, self.table, Const(schedule.GOAL), count)
        out.do(operator.setitem, self.table, Const(schedule.KEPT), Const(1))
        first = [Var(item) for item in start.type.items]
        out.do(syntax.identity, start, result=walk.pack(*first))
        self.lists = []
        # The lists hold contiguous arrays, which those from outside the kernel need not be.
        for var in walk.variables(*out.copies(first, self.written * (start in given))):
            if (held := crossing.held_as(var.type)) is None:
                raise refusals.cannot_hold(var, out.op)
            display = Pack(list, (var,))
            self.lists.append(out.get(e.ListOf(held), syntax.identity, display, hint="snapshots"))

    def restore(self, out: Writer) -> None:
        dropping = out.when(out.get(t.BOOL, schedule.drops_snapshot, self.table))
        for place, (own, var) in enumerate(zip(self.lists, walk.results(out.op), strict=True)):
            dropping.do(POP, own, result=Var(var.type))
            is_copied = place < self.written and walk.regions(var)
            last = replace(var, hint="snapshot") if is_copied else var
            out.do(operator.getitem, own, Const(-1), result=last)
            if is_copied:
                out.do(np.copy, last, result=var)

    def missing(self, out: Writer) -> None:
        places = map(Const, (schedule.REACHED, schedule.GOAL))
        ends = [out.get(t.INT, operator.getitem, self.table, place) for place in places]
        out.do(
            operator.getitem, self.steps, Pack(slice, (*ends, Const(None))), result=out.op.result
        )

    def offer(self, out: Writer) -> None:
        keeping = out.when(out.get(t.BOOL, schedule.takes_snapshot, self.table))
        state = keeping.copies(list(walk.leaves(out.op.args[1])), self.written)
        for pair in zip(self.lists, state, strict=True):
            keeping.do(APPEND, *pair)


def first_snapshot(out: Writer) -> None:
    state, written = list(walk.leaves(out.op.args[0])), getattr(out.op.args[1], "value", 0)
    for first, second in combinations(state[:written], 2):
        if walk.regions(first) & walk.regions(second):
            # Only Python's copies overlap as their originals do.
            sharing = out.when(out.get(t.BOOL, views.overlap, first, second))
            sharing.do(language.refuse, Const(GaveUp("Arrays in the loop's state overlap.")))
    out.do(syntax.identity, walk.pack(*out.copies(state, written)), result=out.op.result)


def is_schedule(var: Var) -> bool:
    return getattr(var.type, "cls", None) is Schedule


def is_bookkeeping(op: Op) -> bool:
    return op.function is copy_state or any(map(is_schedule, (*walk.reads(op), *walk.results(op))))


def keep_in_lists(block: Block) -> None:
    schedules: dict[Value | None, Snapshots] = {}
    if any(map(is_schedule, given := walk.free_variables(block))):
        raise refusals.refusal("checkpoints in this loop", "", block.body[0].where)

    def rewritten(op: Op) -> list[Stmt]:
        out = Writer(op)
        if op.function is copy_state:
            first_snapshot(out)
        elif op.function is Schedule:
            schedules[op.result] = Snapshots(out, given)
        elif isinstance(op.function, Method) and op.args[0] in schedules:
            getattr(schedules[op.args[0]], op.function.name)(out)
        else:
            return [op]
        return out.body

    walk.rewrite(block, rewritten)
