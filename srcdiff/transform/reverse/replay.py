"""Give the reversal of a `checkpointed` loop its values by running trips again.

Each backward trip restores a snapshot, runs on to its own trip, and runs that once more in full.
A replay has no effects: what an impure operation gave, such as a random draw, comes from a log.
"""

from __future__ import annotations

import operator
from dataclasses import replace

import numpy as np

from srcdiff.analysis.aliases import is_view
from srcdiff.analysis.demand import is_store
from srcdiff.errors import UnsupportedError
from srcdiff.ir import syntax, types as t, walk
from srcdiff.ir.cloning import clone
from srcdiff.ir.nodes import UNBOUND, Block, Const, Effect, Loop, Method, Op, Stmt, Value, Var
from srcdiff.runtime import heap, language
from srcdiff.runtime.checkpoints import Schedule, checkpointed, copy_state
from srcdiff.runtime.stack import Stack

#: Effects that a replay has too.
REPEATED = (syntax.RAISE, syntax.ENTER_WITH, syntax.EXIT_WITH, language.refuse, Stack)
TABLES = (t.Opaque(heap.Heap), t.Opaque(heap.Marks))


def is_checkpointed(loop: Stmt | None) -> bool:
    source = loop.iterable if isinstance(loop, Loop) else None
    return bool(walk.origin(source, checkpointed))


def emitted(body: list[Stmt], function: object, *args: Value, result: Value | None = None) -> Value:
    body.append(Op(function, args, {}, result, Effect.VISIBLE, generated=True))
    return result or UNBOUND


def constant_type(var: Var) -> t.Type:
    """No derivative passes through a snapshot."""
    return replace(var.type, active=False) if isinstance(var.type, t.Numeric) else var.type


def is_push(op: Op) -> bool:
    return op.generated and op.function == Method("push")


def is_repeated(op: Op) -> bool:
    return op.effect is Effect.PURE or is_store(op) or is_push(op) or op.function in REPEATED


class Replay:
    """`before` and `ahead` get what must precede the forward loop and the backward one.

    If the forward loop `leads`, it takes the first snapshots itself, which spares one run of it.
    """

    def __init__(self, forward: Loop, backward: Loop, changing: t.Regions, leads: bool) -> None:
        self.forward, self.backward, self.changing = forward, backward, changing
        self.leads = leads
        self.before: list[Stmt] = []
        self.ahead: list[Stmt] = []
        self.written = walk.written([forward])
        self.log = Var(t.UNKNOWN, "log", named=True)
        ops = walk.operations(forward.block.body)
        self.has_log = any(op.result and not is_repeated(op) for op in ops)

    def check(self) -> None:
        forward, obstacle = self.forward, ""
        ops = list(walk.operations([forward, self.backward]))
        if forward.stop:
            obstacle = "leaves early"
        elif any(var.type in TABLES for op in ops for var in walk.reads(op)):
            obstacle = (
                "keeps differentiated values in objects, or makes calls that are bound at run time"
            )
        elif any(op.writes and not is_store(op) for op in ops):
            obstacle = "lets a library write to an array"
        elif walk.regions(*forward.params) & (walk.written([self.backward]) - self.changing):
            obstacle = "passes from trip to trip an array that is written through several views"
        if obstacle:
            cause = f"This code {obstacle}, so it cannot be run again from a checkpoint."
            raise UnsupportedError(cause, "Leave out the checkpoint here.", forward.where)

    def run(self) -> None:
        self.check()
        forward, backward = self.forward, self.backward
        steps = forward.iterable
        assert isinstance(steps, Var) and steps.origin
        self.take_views_again()
        bound = walk.bound_inside(forward)
        outer = [var for var in walk.free_variables(forward.block) if var not in bound]
        state = [*forward.params, *(var for var in outer if walk.regions(var) & self.written)]
        state.sort(key=lambda var: self.changing.isdisjoint(walk.regions(var)))
        written = Const(sum(not self.changing.isdisjoint(walk.regions(var)) for var in state))
        inits = map(self.initial, forward.params, forward.inits)
        first = dict(zip(forward.params, inits, strict=True))
        start = Var(t.TupleOf(tuple, tuple(map(constant_type, state))), "start", named=True)
        initial = walk.pack(*(first.get(var, var) for var in state))
        emitted(self.before, copy_state, initial, written, result=start)
        # What is only written after the loop needs just one copy.
        kept: dict[Var, Value] = {
            var: emitted(self.before, heap.distinct, var, result=replace(var, origin=None))
            for var in outer
            if var not in state and walk.regions(var) & self.changing and walk.numeric(var)
        }
        schedule = Var(t.Opaque(Schedule), "schedule", named=True)
        place = self.before if self.leads else self.ahead
        emitted(place, Schedule, *steps.origin.args, start, written, result=schedule)

        body: list[Stmt] = []
        restored = [replace(var, origin=None) for var in state]
        emitted(body, Method("restore"), schedule, result=walk.pack(*restored))
        kept |= dict(zip(state, restored, strict=True))
        missing = Var(t.Opaque(range), "missing")
        emitted(body, Method("missing"), schedule, result=missing)
        advance = Loop(missing, Var(t.INT, "step", named=True), Block(), where=forward.where)
        advance.inits = [kept[param] for param in forward.params]
        advance.params, advance.results = ([replace(p) for p in forward.params] for _ in range(2))
        advance.block = self.trip(kept, advance.target, advance.params)[0]
        walk.remove_operations(advance.block, is_push)
        reached = kept | dict(zip(forward.params, advance.block.yields, strict=True))
        advanced = walk.pack(*(reached[var] for var in state))
        emitted(advance.block.body, Method("offer"), schedule, advanced)
        last, mapping = self.trip(kept, backward.target, advance.results)
        local = walk.definitions([forward]).difference(forward.results)
        walk.substitute(backward.block, {var: mapping[var] for var in local if var in mapping})
        backward.block.body[:0] = [*body, advance, *last.body]
        self.keep_log()
        if self.leads:
            ends = dict(zip(forward.params, forward.block.yields, strict=True))
            advanced = walk.pack(*(ends.get(var, var) for var in state))
            emitted(forward.block.body, Method("offer"), schedule, advanced)

    def take_views_again(self) -> None:
        """A view that each trip takes for itself is no part of the state."""
        block = self.forward.block
        while views := {
            var: op
            for var in walk.free_variables(block)
            if (op := var.origin) and op.result is var and is_view(op, var)
            if walk.regions(var) & self.written
        }:
            own: dict[Var, Value] = {var: replace(var) for var in views}
            walk.substitute(block, own)
            for var, op in views.items():
                block.body.insert(0, again := replace(op, result=own[var]))
                walk.results(again)[0].origin = again

    def initial(self, param: Var, init: Value) -> Value:
        """An array that has no value before the loop may still be asked for its shape."""
        number = walk.numeric(param)
        if init is not UNBOUND or number is None or not number.rank:
            return init
        shape = walk.literal((0,) * number.rank)
        return emitted(self.before, np.empty, shape, result=replace(param))

    def trip(
        self, outer: dict[Var, Value], counter: Value, params: list[Var]
    ) -> tuple[Block, dict[Var, Value]]:
        """A trip without its effects, and the new name of each variable."""
        forward, entries = self.forward, Var(t.UNKNOWN, "logged", named=True)
        mapping = outer | dict(zip(forward.params, params, strict=True))
        mapping |= dict.fromkeys(walk.variables(forward.target), counter)
        block = clone(forward.block, mapping)

        def from_log(op: Op) -> list[Stmt]:
            if is_repeated(op) or not op.result:
                return [op] * is_repeated(op)
            body: list[Stmt] = []
            if not walk.regions(op.result) & self.changing:
                emitted(body, next, entries, result=op.result)
            else:
                entry = emitted(body, next, entries, result=Var(t.UNKNOWN))
                emitted(body, heap.snapshot, entry, result=op.result)
            return body

        walk.rewrite(block, from_log)
        if self.has_log:
            start: list[Stmt] = []
            found = emitted(start, operator.getitem, self.log, counter, result=Var(t.UNKNOWN))
            emitted(start, iter, found, result=entries)
            block.body[:0] = start
        return block, mapping

    def keep_log(self) -> None:
        """Make the forward loop save what cannot be repeated, and nothing else."""
        forward, entries = self.forward, Var(t.UNKNOWN, "logged", named=True)

        def logged(op: Op) -> list[Stmt]:
            body: list[Stmt] = [] if is_push(op) else [op]
            if (entry := op.result) and not is_repeated(op):
                if walk.regions(entry) & self.changing:
                    entry = emitted(body, heap.snapshot, entry, result=Var(t.UNKNOWN))
                emitted(body, Method("append"), entries, entry)
            return body

        walk.rewrite(forward.block, logged)
        if self.has_log:
            emitted(self.before, dict, result=self.log)
            start: list[Stmt] = []
            emitted(start, list, result=entries)
            emitted(start, operator.setitem, self.log, forward.target, entries)
            forward.block.body[:0] = start
