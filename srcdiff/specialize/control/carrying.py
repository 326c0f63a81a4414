"""Emit a loop, and find the variables that it carries from trip to trip."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from srcdiff.ir import types as t, walk
from srcdiff.ir.nodes import NOTHING, UNBOUND, Block, Const, Dim, Loop, Pack, Value, Var
from srcdiff.ops import shapes
from srcdiff.specialize.control import by_contents, peeling
from srcdiff.specialize.control.merging import (
    VALUE,
    Action,
    Costly,
    field_hints,
    identical,
    is_cheap,
    is_flagged,
    named_for,
    placeholder,
    run_side,
    same_layout,
    user_name,
    with_flag,
)
from srcdiff.specialize.state import Context, values as v
from srcdiff.specialize.state.facts import Leaf, LoopFacts
from srcdiff.specialize.state.values import Key, Unmerged


class LoopBuilder:
    """Emits a loop's body again and again, until its variables' types cover every trip."""

    def __init__(self, ctx: Context, site: int, can_peel: bool) -> None:
        self.ctx, self.site = ctx, site
        wants_ranks = ctx.is_native or ctx.externals.call.is_staged
        self.may_peel = can_peel and wants_ranks and ctx.speculates
        self.known = ctx.facts.loops.setdefault(site, LoopFacts())
        self.params: dict[Leaf, Var] = {}
        self.inits: list[Value] = []
        self.yields: dict[Leaf, Value] = {}
        #: The fields of each object that the loop carries field by field, and their names.
        self.made: dict[Key, Value] = {}
        self.hints: dict[Leaf, str] = {}
        self.grew = False

    def emit(
        self,
        iterable: Value | None,
        target: Var | Key,
        body: Action,
        runs_at_least_once: bool = False,
    ) -> None:
        """`body` returns the stop condition. Without an iterable, `target` is the test's key."""
        ctx, before, where = self.ctx, self.ctx.env, self.ctx.where
        while True:
            self.params, self.inits, self.yields, self.grew = {}, [], {}, False
            ctx.env, self.made = before, {}
            with ctx.inside(Block()) as preheader, ctx.at(self.site, "entry"):
                entry = self.entry(before)
            with ctx.at(self.site), self.emitting():
                side = run_side(ctx, entry, body)
                ctx.env = after = side.env or entry
                stop = after.pop(VALUE, NOTHING)
                with ctx.inside(side.block):
                    for key, value in list(after.items()):
                        if entry.get(key) is not value:
                            self.compare(key, entry.get(key), value)
            if not self.grew:
                break
        side.block.yields = [self.yields.get(leaf, param) for leaf, param in self.params.items()]
        stmt = Loop(iterable, target if isinstance(target, Var) else entry[target], side.block)
        stmt.params, stmt.inits, stmt.where = list(self.params.values()), self.inits, where
        stmt.stop = None if walk.constant(stop) in ((None,), (False,)) else stop
        finals: dict[Var, Value] = {}
        for (leaf, param), last in zip(self.params.items(), side.block.yields, strict=True):
            stmt.results.append(self.carrier(leaf, param))
            settled = runs_at_least_once and isinstance(last, Const) and last is not UNBOUND
            finals[param] = last if settled else stmt.results[-1]
        ctx.block.body += [*preheader.body, stmt]
        ctx.env = {key: Unmerged(key) for key in after} | entry
        for key in (*(key for key, _ in self.params), *self.made):
            ctx.env[key] = walk.replaced(entry[key], finals)

    @contextmanager
    def emitting(self) -> Iterator[None]:
        is_repeated = self.known != LoopFacts()
        self.ctx.repeated_loops += is_repeated
        self.ctx.loop_depth += 1
        try:
            yield
        finally:
            self.ctx.repeated_loops -= is_repeated
            self.ctx.loop_depth -= 1

    def entry(self, before: dict[Key, Value]) -> dict[Key, Value]:
        env = dict(before)
        for key, layout in self.known.placeholders.items():
            if env.get(key, UNBOUND) is UNBOUND:
                env[key] = layout
        env.update({key: with_flag(env[key]) for key in self.known.deleted & env.keys()})
        env.update(self.known.unmerged)
        for key in dict.fromkeys(key for key, _ in (*self.known.types, *self.known.records)):
            if key in env and not isinstance(env[key], Unmerged):
                env[key] = self.carry((key, ()), env[key])
        return env | self.made

    def carry(self, leaf: Leaf, value: Value, hint: str = "") -> Value:
        ctx, (key, place) = self.ctx, leaf
        if leaf in self.known.records:
            made = by_contents.merged(ctx, key, (self.site, leaf), self.known.records[leaf][0])
            self.made[made.site] = self.carry((key, (*place, -1)), self.contents(leaf, value))
            return made
        if leaf not in self.known.types:
            if not isinstance(value, Pack):
                return value
            rows = enumerate(zip(value.items, field_hints(value, key, hint), strict=True))
            items = (self.carry((key, (*place, i)), *row) for i, row in rows)
            return Pack(value.cls, tuple(items), value.keys)
        self.hints[leaf] = hint
        if not (walk.numeric(value) and is_number(t.join(self.known.types[leaf], value.type))):  # type: ignore[attr-defined]
            value = ctx.reify(value)
        self.known.types[leaf] = ctx.widen(self.known.types[leaf], ctx.type_of(value))
        self.inits.append(value)
        self.params[leaf] = self.carrier(leaf, value)
        return self.params[leaf]

    def contents(self, leaf: Leaf, value: Value) -> Value:
        """What an object that is carried by its contents holds."""
        ctx, (cls, layout) = self.ctx, self.known.records[leaf]
        if value is UNBOUND:
            return layout
        record = by_contents.opened(ctx, value, leaf[0], leaf[1].count(-1))
        if not (record and record.cls is cls and same_layout(record.contents, layout)):
            ctx.facts.restart_with(ctx.facts.by_reference, leaf[0])
        by_contents.freeze(ctx, leaf[0], value)
        return record.contents

    def carrier(self, leaf: Leaf, first: Value) -> Var:
        var = self.ctx.variable(self.known.types[leaf])
        named_for(self.ctx, var, leaf[0], self.hints[leaf])
        shape, varying = shapes.shape_of(first), self.known.varying
        if var.shape and shape:
            var.shape = tuple(
                Dim(object(), dim.unit if dim.unit == varying[leaf, axis] else None)
                if (leaf, axis) in varying
                else dim
                for axis, dim in enumerate(shape)
            )
        return var

    def compare(self, key: Key, first: Value | None, last: Value) -> None:
        """Record how a variable at the end of a trip differs from the start."""
        facts, known = self.ctx.facts, self.known
        if isinstance(first, Unmerged):
            return
        if first is None:
            if key in facts.needed and not isinstance(last, Unmerged):
                known.placeholders[key] = placeholder(with_flag(last) if user_name(key) else last)
                self.grew = True
            return
        if isinstance(last, Unmerged):
            known.unmerged[key], self.grew = last, True
        elif isinstance(key, int) and not same_layout(first, last):
            if self.site in self.ctx.short_loops.values() and isinstance(last, Pack):
                facts.restart_with(facts.unrolled, self.site)
            known.unmerged[key], self.grew = Unmerged(key, needs_real_object=True), True
        elif is_flagged(last) and not is_flagged(first):
            known.deleted.add(key)
            known.forget(key)
            self.grew = True
        else:
            try:
                last = with_flag(last) if is_flagged(first) else last
                self.compare_leaves((key, ()), first, last)
            except Costly:
                known.unmerged[key], self.grew = Unmerged(key), True

    def compare_leaves(self, leaf: Leaf, first: Value, last: Value) -> None:
        ctx, known, (key, place) = self.ctx, self.known, leaf
        if identical(first, last):
            return
        if isinstance(first, Pack) and isinstance(last, Pack) and same_layout(first, last):
            for i, pair in enumerate(zip(first.items, last.items, strict=True)):
                self.compare_leaves((key, (*place, i)), *pair)
            return
        if leaf in known.records:
            assert isinstance(first, v.Virtual)
            inside = (key, (*place, -1))
            self.compare_leaves(inside, self.made[first.site], self.contents(leaf, last))
            return
        peels = self.may_peel and peeling.outgrows(first, last)
        may_wait = ctx.speculates and not ctx.facts.must_merge(key)
        if may_wait and (peels or not is_cheap(first, last)):
            raise Costly
        if peels:
            ctx.facts.restart_with(ctx.facts.peeled, self.site)
        if isinstance(last, v.Virtual) and leaf not in known.types:
            if record := by_contents.opened(ctx, last, key, place.count(-1)):
                layout = tuple(UNBOUND for _ in record.contents.items)
                known.records[leaf] = record.cls, replace(record.contents, items=layout)
                self.grew = True
                return
        start = first if isinstance(first, (Var, Const)) else ctx.reify(first)
        if not (walk.numeric(last) and is_number(t.join(ctx.type_of(start), ctx.type_of(last)))):
            last = ctx.reify(last)
        self.yields[leaf] = last
        wider = ctx.settle(ctx.widen(ctx.type_of(start), ctx.type_of(last)))
        if isinstance(wider, t.TupleOf):
            wider = ctx.widen(wider, t.UNKNOWN)
        if leaf not in self.params or wider != self.params[leaf].type:
            known.types[leaf], self.grew = wider, True
        pairs = zip(shapes.shape_of(first) or (), shapes.shape_of(last) or (), strict=False)
        for axis, (old, new) in enumerate(pairs):
            unit = old.unit if old.unit == new.unit else None
            if old != new and known.varying.get((leaf, axis), "fixed") not in (unit, None):
                known.varying[leaf, axis], self.grew = unit, True


def is_number(type_: t.Type) -> bool:
    return isinstance(type_, t.Numeric)
