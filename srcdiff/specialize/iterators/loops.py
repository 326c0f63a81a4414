"""The ways in which items can come, and the loop for each: unrolled, by index, or Python's own.

An item is read when its trip begins, as in Python, so it shows what earlier trips have written.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from srcdiff.ir import syntax, types as t, walk
from srcdiff.ir.nodes import FALSE, OWN_WORD, Const, Loop, Pack, Value, Var
from srcdiff.runtime.checkpoints import checkpointed
from srcdiff.specialize.control import merging, peeling, sequences, variables
from srcdiff.specialize.control.carrying import LoopBuilder
from srcdiff.specialize.iterators import lookahead
from srcdiff.specialize.state import ITEM, Context, values as v

MOST_UNROLLED, MOST_UNROLLED_NESTED, SHORT_RANGE = 16, 128, 8
Body = Callable[[Value], object]
Stop = Callable[[], Value]


@dataclass
class Static:
    """Items that are known one by one."""

    count: int
    item: Callable[[int], Value]

    @staticmethod
    def of(items: list[Value]) -> Static:
        return Static(len(items), items.__getitem__)

    def all(self) -> list[Value]:
        return [self.item(position) for position in range(self.count)]


@dataclass
class Indexed:
    length: Value
    item: Callable[[Value], Value]
    #: Whether some items are known one by one, which only a constant position can tell.
    prefers_unrolling: bool = False


@dataclass
class Native:
    """A real iterable, what it gives, and how the item is made from that."""

    iterable: Value
    gives: t.Type
    make: Callable[[Value], Value] | None = None
    are_positions: bool = False

    def item(self, given: Value) -> Value:
        return self.make(given) if self.make else given


#: A `Thunk` is a generator: its code is inlined, with the loop's body in place of its `yield`.
Items = Static | Indexed | Native | v.Thunk


def never() -> Value:
    return FALSE


def run(ctx: Context, items: Items, body: Body, stop: Stop = never) -> None:
    """Emit `body(item)` for each item, until `stop()` holds after one of them."""
    if isinstance(items, v.Thunk):
        here = ctx.frames[-1:]
        items.run(v.Sink(partial(ctx.in_frames, here, body), partial(ctx.in_frames, here, stop)))
        return
    site = ctx.site()
    if isinstance(items, Indexed):
        length, by_index = items.length, items.item
        if items.prefers_unrolling and isinstance(length, Const):
            items = Static(length.value, lambda position: by_index(Const(position)))
        else:
            items = by_position(ctx, items)
    if isinstance(items, Native) and site in ctx.facts.unrolled:
        if isinstance(fixed := items.iterable, Const) and len(fixed.value) <= SHORT_RANGE:
            item = items.item
            items = Static(len(fixed.value), lambda position: item(Const(fixed.value[position])))
    if isinstance(items, Native):
        spare = peeling.MOST_TRIPS if peeling.bounds_of(items.iterable) else 0
        peel_or_loop(ctx, site, items, body, stop, spare)
    elif can_unroll(ctx, items.count):
        unroll(ctx, site, items, body, stop)
    else:
        loop(ctx, site, ahead_of_time(ctx, items), body, stop)


def by_position(ctx: Context, items: Indexed) -> Native:
    def item(position: Value) -> Value:
        if isinstance(position, Var):
            variables.suggest_name(position, "index", weight=OWN_WORD)
        return items.item(position)

    return Native(ctx.apply(range, items.length), t.INT, item, are_positions=True)


def can_unroll(ctx: Context, count: int) -> bool:
    return count <= MOST_UNROLLED and count * ctx.unrolled_trips <= MOST_UNROLLED_NESTED


def unroll(ctx: Context, site: int, items: Static, body: Body, stop: Stop) -> None:
    def trip(position: int) -> None:
        body(items.item(position))

    outer_trips = ctx.unrolled_trips
    ctx.unrolled_trips *= max(items.count, 1)
    try:
        for position in range(items.count):
            with ctx.at((site, position)):
                done = stop() if position else FALSE
                merging.branch(ctx, done, lambda: None, partial(trip, position))
    finally:
        ctx.unrolled_trips = outer_trips


def peel_or_loop(
    ctx: Context, site: int, items: Native, body: Body, stop: Stop, spare: int
) -> None:
    """Up to `spare` trips may stand before the loop."""
    if site not in ctx.facts.peeled:
        loop(ctx, site, items, body, stop, can_peel=spare > 0)
        return
    where = ctx.where
    rest = peeling.first_trip(ctx, site, items.iterable, lambda given: body(items.item(given)))
    ctx.where = where
    items = replace(items, iterable=rest)
    others = partial(peel_or_loop, ctx, ctx.site(), items, body, stop, spare - 1)
    merging.branch(ctx, stop(), lambda: None, others)


def loop(
    ctx: Context, site: int, items: Native, body: Body, stop: Stop, can_peel: bool = False
) -> None:
    type_ = ctx.settle(items.gives)
    direct = isinstance(type_, t.Numeric) and type_.is_scalar and not ctx.is_active(type_)
    target = ctx.variable(type_ if direct else t.UNKNOWN)
    fixed = items.iterable.value if isinstance(items.iterable, Const) else None
    origin = walk.origin(items.iterable, checkpointed)
    given = origin.args[0] if origin else None
    steps = given.value if isinstance(given, Const) else fixed if isinstance(fixed, range) else ()
    is_certain = bool(steps)
    trips = len(fixed) if isinstance(fixed, range) else None
    if trips is not None and trips <= SHORT_RANGE and can_unroll(ctx, trips):
        ctx.short_loops[target] = site

    def trip() -> Value:
        body(items.item(target if direct else ctx.emit_load(syntax.identity, (target,), type_)))
        return ctx.apply(operator.truth, stop())

    try:
        LoopBuilder(ctx, site, can_peel).emit(items.iterable, target, trip, is_certain)
    finally:
        ctx.short_loops.pop(target, None)
    if isinstance(made := ctx.block.body[-1], Loop):
        made.over_items = items.are_positions


def listed(ctx: Context, items: Items) -> Native:
    """All the items at once, in a real sequence. What is real already stays as it is."""
    if isinstance(items, Native) and not items.make:
        return items
    if isinstance(items, Static):
        made = sequences.real(ctx, walk.pack(*items.all()))
    else:
        made = sequences.real(ctx, Pack(list, ()))
        run(ctx, items, partial(ctx.apply, list.append, made))
    return Native(made, ctx.load(ctx.type_of(made), ITEM))


def ahead_of_time(ctx: Context, items: Items) -> Native:
    """The same, in place of an iterator that Python would advance only on demand."""
    if isinstance(items, Native) and not items.make:
        return items
    with lookahead.watching(ctx) as snapshot:
        made = listed(ctx, items)
        snapshot.items = made.iterable
    return made
