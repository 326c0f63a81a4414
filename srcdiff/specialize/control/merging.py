"""Emit a branch, and merge the environments of its two paths."""

from __future__ import annotations

import operator
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from srcdiff.building.builder import folded
from srcdiff.frontend import surface as s
from srcdiff.ir import types as t, walk
from srcdiff.ir.nodes import (
    FALSE,
    NOTHING,
    OWN_WORD,
    TRUE,
    UNBOUND,
    Block,
    Branch,
    Const,
    Pack,
    Value,
    Var,
    Zero,
)
from srcdiff.ops import shapes
from srcdiff.specialize.control import by_contents, narrowing
from srcdiff.specialize.state import Context, Unreachable, values as v
from srcdiff.specialize.state.storage import has_unknown
from srcdiff.specialize.state.values import Key, MaybeBound, Unmerged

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
    present: frozenset[Value] = frozenset()


def user_name(key: Key) -> str:
    """The user's name for a variable; empty for the compiler's own keys."""
    name = key[1] if isinstance(key, tuple) and isinstance(key[1], str) else "$"
    return "" if name.startswith("$") else name.partition(".")[0]


def hint_for(key: Key) -> str:
    name = key[1] if isinstance(key, tuple) and isinstance(key[1], str) else ""
    return name.lstrip("$").partition(".")[0]


def named_for(ctx: Context, var: Var, key: Key, field: str) -> Var:
    """Name what a branch or loop leaves in a variable, or in a `field` of what that holds."""
    keys = [frame.key for frame in ctx.frames]
    is_local = isinstance(key, tuple) and key[0] in keys
    depth = keys.index(key[0]) + 1 if isinstance(key, tuple) and is_local else len(keys)
    var.hint, var.weight = field or hint_for(key), OWN_WORD
    if var.hint in ("running", "stop") and not user_name(key):
        var.weight = 0
    elif depth and ctx.frames[depth - 1].internal:
        ctx.frames[depth - 1].name_own(var, var.hint)
    elif field or user_name(key):
        var.named, var.weight = True, -depth
    return var


def field_hints(pack: Pack, key: Key, hint: str) -> list[str]:
    """A name for each item: that of its field or key, if it has one."""
    if pack.cls is MaybeBound:
        return [hint, f"has_{hint or hint_for(key)}"]
    names = pack.keys or getattr(pack.cls, "_fields", None) or [None] * len(pack.items)
    return [name if isinstance(name, str) and name.isidentifier() else hint for name in names]


def run_side(ctx: Context, env: dict[Key, Value], action: Action) -> Side:
    ctx.env = dict(env)
    with ctx.inside(Block()) as block, suppress(Unreachable):
        ctx.env[VALUE] = action() or NOTHING
        return Side(block, ctx.env)
    return Side(block, None)


def branch(ctx: Context, test: Value, then: Action, otherwise: Action) -> Value:
    """Emit `then() if test else otherwise()`."""
    condition = ctx.apply(operator.truth, test)
    if isinstance(condition, Const):
        return (then() if condition.value else otherwise()) or NOTHING
    before, present = ctx.env, {}

    def side(action: Action, outcome: bool) -> Value | None:
        with narrowing.assuming(ctx, condition, outcome):
            present[outcome] = ctx.present
            return action()

    sides = (
        run_side(ctx, before, partial(side, then, True)),
        run_side(ctx, before, partial(side, otherwise, False)),
    )
    sides[0].present, sides[1].present = present[True], present[False]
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
        return Pack(MaybeBound, (placeholder(like.items[0]), FALSE))
    if isinstance(like, Pack):
        return like.mapped(placeholder)
    return UNBOUND


def with_flag(value: Value) -> Value:
    if isinstance(value, Unmerged) or is_flagged(value):
        return value
    return Pack(MaybeBound, (value, TRUE))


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
            rows = zip(left.items, right.items, field_hints(left, key, hint), strict=True)
            items = (self.merge(key, a, b, depth, name) for a, b, name in rows)
            return Pack(left.cls, tuple(items), left.keys)
        forced = key == VALUE or self.ctx.facts.must_merge(key) or not self.ctx.speculates
        if not forced and not is_cheap(left, right):
            raise Costly
        return self.by_contents(key, left, right, depth) or self.join(key, [left, right], hint)

    def by_contents(self, key: Key, left: Value, right: Value, depth: int) -> Value | None:
        ctx, found = self.ctx, []
        if not (isinstance(left, v.Virtual) or isinstance(right, v.Virtual)):
            return None
        for side, value in zip(self.sides, (left, right), strict=True):
            ctx.env = side.env or {}
            found.append(by_contents.opened(ctx, value, key, depth))
        first, second = found
        if not (first and second and first.matches(second)):
            return None
        by_contents.freeze(ctx, key, left, right)
        made = by_contents.merged(ctx, key, ctx.site(), first.cls)
        self.made[made.site] = self.merge(key, first.contents, second.contents, depth + 1)
        return made

    def join(self, key: Key, values: list[Value], hint: str) -> Value:
        ctx, stmt = self.ctx, self.stmt
        truths = [value.value for value in values if isinstance(value, Const)]
        if len(truths) == 2 and truths[0] is True and truths[1] is False:
            # Our own flags are only ever tested, so `np.bool_` may stand for `bool` in them.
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
        pairs = zip(values, self.sides, strict=True)
        types = (ctx.type_given(value, side.present) for value, side in pairs)
        result = named_for(ctx, ctx.variable(ctx.widen(*types)), key, hint)
        known = [shape for shape in map(shapes.shape_of, values) if shape is not None]
        if result.shape and len(known) == 2:
            result.shape = tuple(map(shapes.merged, *known))
        stmt.results.append(result)
        return folded(result)
