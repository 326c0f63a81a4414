"""Emit branches and loops, and merge the environments of their paths."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from srcdiff.frontend import surface as s
from srcdiff.infer import shapes
from srcdiff.ir import types as t
from srcdiff.ir import walk
from srcdiff.ir.nodes import UNBOUND, Block, Branch, Const, Dim, Loop, Pack, Value, Var
from srcdiff.specialize import records
from srcdiff.specialize import values as v
from srcdiff.specialize.context import Context, folded
from srcdiff.specialize.facts import Leaf, LoopFacts, Unreachable
from srcdiff.specialize.storage import has_unknown
from srcdiff.specialize.values import Key, MaybeBound, Unmerged, Zero

Action = Callable[[], Value | None]
#: Where a branch's own value waits to be merged.
VALUE = "value"


class Costly(Exception):
    """A merge would lose track of a value or need a real object."""


@dataclass
class Side:
    block: Block
    #: None if the side always raises.
    env: dict[Key, Value] | None


def user_name(key: Key) -> str:
    """The user's name for a variable; empty for the compiler's own keys."""
    name = key[1] if isinstance(key, tuple) and isinstance(key[1], str) else "$"
    return "" if name.startswith("$") else name.partition(".")[0]


def is_internal(ctx: Context) -> bool:
    """Whether the variables at hand are srcdiff's own, whose names give way to the user's."""
    return bool(ctx.frames) and ctx.frames[-1].internal


def hint_for(key: Key) -> str:
    name = key[1] if isinstance(key, tuple) and isinstance(key[1], str) else ""
    return name.lstrip("$").partition(".")[0]


def field_hints(pack: Pack, hint: str) -> list[str]:
    """A name for each item: that of its field or key, if it has one."""
    names = pack.keys or getattr(pack.cls, "_fields", None) or [None] * len(pack.items)
    return [name if isinstance(name, str) and name.isidentifier() else hint for name in names]


def run_side(ctx: Context, env: dict[Key, Value], action: Action) -> Side:
    ctx.env = dict(env)
    with ctx.inside(Block()) as block, suppress(Unreachable):
        ctx.env[VALUE] = action() or v.NOTHING
        return Side(block, ctx.env)
    return Side(block, None)


def branch(ctx: Context, test: Value, then: Action, otherwise: Action) -> Value:
    """Emit `then() if test else otherwise()`."""
    condition = ctx.apply(operator.truth, test)
    if isinstance(condition, Const):
        return (then() if condition.value else otherwise()) or v.NOTHING
    before = ctx.env
    sides = run_side(ctx, before, then), run_side(ctx, before, otherwise)
    stmt = Branch(condition, sides[0].block, sides[1].block, where=ctx.where)
    ctx.block.body.append(stmt)
    living = [side for side in sides if side.env is not None]
    if not living:
        raise Unreachable
    if len(living) == 1:
        # The other side raises, so this one simply follows the branch.
        ctx.block.body += living[0].block.body
        living[0].block.body = []
        ctx.env = living[0].env or {}
    else:
        ctx.env = BranchMerger(ctx, stmt, sides).merged()
    return ctx.env.pop(VALUE)


def same_layout(left: Value, right: Value) -> bool:
    if not (isinstance(left, Pack) and isinstance(right, Pack)):
        return False
    return (left.cls, len(left.items), left.keys) == (right.cls, len(right.items), right.keys)


def identical(left: Value, right: Value) -> bool:
    if isinstance(left, Zero) and isinstance(right, Zero):
        return True
    return left is right or walk.same(left, right)


def placeholder(like: Value) -> Value:
    """What stands for `like` on a path that never assigned it."""
    if isinstance(like, Pack) and like.cls is MaybeBound:
        return Pack(MaybeBound, (placeholder(like.items[0]), v.FALSE))
    if isinstance(like, Pack):
        return Pack(like.cls, tuple(map(placeholder, like.items)), like.keys)
    return UNBOUND


def with_flag(value: Value) -> Value:
    if isinstance(value, Unmerged) or is_flagged(value):
        return value
    return Pack(MaybeBound, (value, v.TRUE))


def unassigned(value: Value) -> Value:
    """What a variable holds after `del`. It keeps its layout, in case a later trip assigns it."""
    return value if isinstance(value, Unmerged) else placeholder(with_flag(value))


def is_flagged(value: Value) -> bool:
    return isinstance(value, Pack) and value.cls is MaybeBound


def is_cheap(*values: Value) -> bool:
    """Whether the values merge into one variable with nothing lost."""
    if not all(isinstance(value, (Var, Const)) for value in values):
        return False
    types = [value.type for value in values if isinstance(value, (Var, Const))]
    return not has_unknown(t.join_all(types)) or all(x in (t.UNKNOWN, t.NEVER) for x in types)


class BranchMerger:
    def __init__(self, ctx: Context, stmt: Branch, sides: tuple[Side, Side]) -> None:
        self.ctx, self.stmt, self.sides = ctx, stmt, sides
        #: The contents of the objects that the merge itself makes.
        self.made: dict[Key, Value] = {}

    def merged(self) -> dict[Key, Value]:
        first, second = (side.env or {} for side in self.sides)
        env = dict(first)
        for key in {**first, **second}:
            left, right = first.get(key), second.get(key)
            if left is not right:
                env[key] = self.variable(key, left, right)
        return env | self.made

    def variable(self, key: Key, left: Value | None, right: Value | None) -> Value:
        present = [value for value in (left, right) if value is not None]
        for value in present:
            if isinstance(value, Unmerged) or (isinstance(value, v.Thunk) and len(present) == 1):
                return value
        if user_name(key) and (len(present) == 1 or any(map(is_flagged, present))):
            left, right = left and with_flag(left), right and with_flag(right)
        left = left or placeholder(right or UNBOUND)
        right = right or placeholder(left)
        if isinstance(key, int) and not same_layout(left, right):
            return Unmerged(key, needs_real_object=True)
        try:
            return self.merge(key, left, right)
        except Costly:
            return Unmerged(key)

    def merge(self, key: Key, left: Value, right: Value, depth: int = 0, hint: str = "") -> Value:
        if identical(left, right):
            return left
        if UNBOUND in (left, right):
            other = right if left is UNBOUND else left
            if isinstance(other, Pack):
                left, right = (placeholder(other) if x is UNBOUND else x for x in (left, right))
            elif not isinstance(other, Var):
                return other
        if isinstance(left, Pack) and isinstance(right, Pack) and same_layout(left, right):
            rows = zip(left.items, right.items, field_hints(left, hint), strict=True)
            items = (self.merge(key, a, b, depth, name) for a, b, name in rows)
            return Pack(left.cls, tuple(items), left.keys)
        forced = key == VALUE or key in self.ctx.facts.needed or self.ctx.plain
        if not forced and not is_cheap(left, right):
            raise Costly
        return self.by_contents(key, left, right, depth) or self.join(key, [left, right], hint)

    def by_contents(self, key: Key, left: Value, right: Value, depth: int) -> Value | None:
        ctx, found = self.ctx, []
        if not (isinstance(left, v.Virtual) or isinstance(right, v.Virtual)):
            return None
        for side, value in zip(self.sides, (left, right), strict=True):
            ctx.env = side.env or {}
            found.append(records.opened(ctx, value, key, depth))
        first, second = found
        if not (first and second and first.matches(second)):
            return None
        records.freeze(ctx, key, left, right)
        made = records.merged(ctx, key, ctx.site(), first.cls)
        self.made[made.site] = self.merge(key, first.contents, second.contents, depth + 1)
        return made

    def join(self, key: Key, values: list[Value], hint: str) -> Value:
        ctx, stmt = self.ctx, self.stmt
        truths = [value.value for value in values if isinstance(value, Const)]
        if len(truths) == 2 and truths[0] is True and truths[1] is False:
            # The compiler's own flags only steer, so NumPy's kind will do for them.
            is_own = isinstance(key, tuple) and not user_name(key) and key[1] != s.RESULT
            flag = walk.numeric(stmt.condition)
            if flag and (flag == t.BOOL or is_own) and isinstance(stmt.condition, Var):
                return stmt.condition
        numbers = all(walk.numeric(value) or value is UNBOUND for value in values)
        for position, side in enumerate(self.sides):
            ctx.env = side.env or {}
            with ctx.inside(side.block):
                values[position] = values[position] if numbers else ctx.reify(values[position])
                side.block.yields.append(values[position])
        result = ctx.variable(ctx.widen(*map(ctx.type_of, values)), hint or hint_for(key))
        result.named = bool(hint or user_name(key)) and not is_internal(ctx)
        known = [shape for shape in map(shapes.shape_of, values) if shape is not None]
        if result.shape and len(known) == 2:
            result.shape = tuple(map(shapes.merged, *known))
        stmt.results.append(result)
        return folded(result)


class LoopBuilder:
    """Emits a loop's body again and again, until its variables' types cover every trip."""

    def __init__(self, ctx: Context, site: int) -> None:
        self.ctx, self.site = ctx, site
        self.known = ctx.facts.loops.setdefault(site, LoopFacts())
        self.params: dict[Leaf, Var] = {}
        self.inits: list[Value] = []
        self.yields: dict[Leaf, Value] = {}
        #: The contents of the objects that are carried by them, and the name of each leaf.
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
                stop = after.pop(VALUE, v.NOTHING)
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
        try:
            yield
        finally:
            self.ctx.repeated_loops -= is_repeated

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
            made = records.merged(ctx, key, (self.site, leaf), self.known.records[leaf][0])
            self.made[made.site] = self.carry((key, (*place, -1)), self.contents(leaf, value))
            return made
        if leaf not in self.known.types:
            if not isinstance(value, Pack):
                return value
            rows = enumerate(zip(value.items, field_hints(value, hint), strict=True))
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
        record = records.opened(ctx, value, leaf[0], leaf[1].count(-1))
        if not (record and record.cls is cls and same_layout(record.contents, layout)):
            ctx.facts.restart_with(ctx.facts.by_reference, leaf[0])
        records.freeze(ctx, leaf[0], value)
        return record.contents

    def carrier(self, leaf: Leaf, first: Value) -> Var:
        var = self.ctx.variable(self.known.types[leaf], self.hints[leaf] or hint_for(leaf[0]))
        var.named = bool(self.hints[leaf] or user_name(leaf[0])) and not is_internal(self.ctx)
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
                self.compare_leaves(
                    (key, ()), first, with_flag(last) if is_flagged(first) else last
                )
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
        if key not in ctx.facts.needed and not ctx.plain and not is_cheap(first, last):
            raise Costly
        if isinstance(last, v.Virtual) and leaf not in known.types:
            if record := records.opened(ctx, last, key, place.count(-1)):
                layout = tuple(UNBOUND for _ in record.contents.items)
                known.records[leaf] = (
                    record.cls,
                    Pack(record.contents.cls, layout, record.contents.keys),
                )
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
