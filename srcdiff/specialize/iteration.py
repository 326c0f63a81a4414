"""Loops over anything: unrolled over known items, by index over arrays, natively over the rest."""

from __future__ import annotations

import operator
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from types import FunctionType, GeneratorType
from typing import Any

import numpy as np

from srcdiff.ir import syntax, walk
from srcdiff.ir import types as t
from srcdiff.ir.nodes import Const, Effect, Method, Pack, Value, Var
from srcdiff.runtime.checkpoints import checkpointed
from srcdiff.specialize import merging, prelude, primitives, sequences, variables
from srcdiff.specialize import values as v
from srcdiff.specialize.context import Context
from srcdiff.specialize.facts import ITEM
from srcdiff.specialize.intrinsics import intrinsic
from srcdiff.specialize.paths import Path, Step
from srcdiff.specialize.values import Virtual

MOST_UNROLLED, MOST_UNROLLED_NESTED, SHORT_RANGE = 16, 128, 8
Body = Callable[[Value], object]
Stop = Callable[[], Value] | None


@dataclass
class Static:
    """Items that are known one by one."""

    items: list[Value]


@dataclass
class Indexed:
    length: Value
    item: Callable[[Value], Value]
    #: Whether some items are known one by one, which only a constant position can tell.
    prefers_unrolling: bool = False


@dataclass
class Native:
    iterable: Value
    item: t.Type


Items = Static | Indexed | Native


def iterate(ctx: Context, source: Value, body: Body, stop: Stop = None) -> None:
    """Emit `body(item)` for each item, until `stop()` holds after one of them."""
    if isinstance(source, Virtual) and source.cls is GeneratorType and stop is None:
        thunk = consume(ctx, source)
        assert isinstance(thunk, v.Thunk)
        thunk.run(v.Sink(in_current_frame(ctx, body)))
        return
    outer, lists = (ctx.indexing, ctx.indexed), set[t.Site]()
    ctx.indexing = lists
    try:
        items = items_of(ctx, source)
        ctx.indexing, ctx.indexed = None, ctx.indexed | lists
        iterate_items(ctx, source, items, body, stop)
    finally:
        ctx.indexing, ctx.indexed = outer


def iterate_items(ctx: Context, source: Value, items: Items, body: Body, stop: Stop) -> None:
    site = ctx.site()
    if isinstance(items, Indexed):
        by_index, with_item = items.item, body

        def body(position: Value) -> object:
            if isinstance(position, Var):
                position.hint = position.hint or "index"
            return with_item(by_index(position))

        if items.prefers_unrolling and isinstance(items.length, Const):
            items = Static(list(map(Const, range(items.length.value))))
        else:
            items = items_of(ctx, ctx.apply(range, items.length))
    if site in ctx.facts.unrolled and isinstance(items, Native):
        if isinstance(items.iterable, Const) and len(items.iterable.value) <= SHORT_RANGE:
            items = Static(list(map(Const, items.iterable.value)))
    if isinstance(items, Static) and can_unroll(ctx, len(items.items)):
        unroll(ctx, site, source, items, body, stop)
    else:
        loop(ctx, site, native(ctx, items), body, stop)


def in_current_frame(ctx: Context, body: Body) -> Callable[[Value], None]:
    frames = ctx.frames[-1:]

    def take(item: Value) -> None:
        before, ctx.frames = ctx.frames, ctx.frames + frames
        try:
            body(item)
        finally:
            ctx.frames = before

    return take


def can_unroll(ctx: Context, count: int) -> bool:
    return count <= MOST_UNROLLED and count * ctx.unrolled_trips <= MOST_UNROLLED_NESTED


def unroll(ctx: Context, site: int, source: Value, items: Static, body: Body, stop: Stop) -> None:
    outer_trips = ctx.unrolled_trips
    ctx.unrolled_trips *= max(len(items.items), 1)
    is_list = isinstance(source, Virtual) and source.cls is list
    before = ctx.env.get(getattr(source, "site", None))
    try:
        for position, item in enumerate(items.items):
            with ctx.at((site, position)):
                done = stop() if stop and position else v.FALSE
                merging.branch(ctx, done, lambda: None, lambda item=item: discard(body(item)))  # type: ignore[misc]
            if isinstance(source, Virtual) and is_list and ctx.env[source.site] is not before:
                ctx.realise(source)
    finally:
        ctx.unrolled_trips = outer_trips


def discard(_: object) -> None:
    return None


def loop(ctx: Context, site: int, items: Native, body: Body, stop: Stop) -> None:
    type_ = ctx.settle(items.item)
    direct = isinstance(type_, t.Numeric) and type_.is_scalar and not ctx.is_active(type_)
    target = ctx.variable(type_ if direct else t.UNKNOWN)
    fixed = items.iterable.value if isinstance(items.iterable, Const) else None
    origin = items.iterable.origin if isinstance(items.iterable, Var) else None
    given = origin.args[0] if origin and origin.function is checkpointed else None
    is_certain = bool(
        given.value if isinstance(given, Const) else isinstance(fixed, range) and fixed
    )
    trips = len(fixed) if isinstance(fixed, range) else None
    if trips is not None and trips <= SHORT_RANGE and can_unroll(ctx, trips):
        ctx.short_loops[target] = site

    def trip() -> Value | None:
        body(target if direct else ctx.emit_load(syntax.identity, (target,), type_))
        return stop and ctx.apply(operator.truth, stop())

    try:
        merging.LoopBuilder(ctx, site).emit(items.iterable, target, trip, is_certain)
    finally:
        ctx.short_loops.pop(target, None)


def consume(ctx: Context, iterator: Virtual) -> Value:
    """The contents of a virtual iterator. Using it a second time needs the real thing."""
    contents = ctx.read(iterator.site)
    ctx.env[iterator.site] = v.Unmerged(iterator.site, needs_real_object=True)
    return contents


def is_users(cls: type | None, method: str) -> bool:
    """Whether a method is Python that gets inlined. Those of `np.ndindex` are not."""
    return cls is not np.ndindex and isinstance(getattr(cls, method, None), FunctionType)


def items_of(ctx: Context, source: Value) -> Items:
    if (items := sequences.static_items(ctx, source)) is not None:
        return Static(items)
    if (entries := sequences.static_entries(ctx, source)) is not None:
        return Static(list(map(walk.literal, entries)))
    if walk.numeric(source):
        return Indexed(ctx.apply(len, source), lambda i: ctx.apply(operator.getitem, source, i))
    if isinstance(source, Virtual) and source.cls in COMBINATORS:
        contents = consume(ctx, source)
        assert isinstance(contents, Pack)
        return COMBINATORS[source.cls](ctx, *contents.items)
    if isinstance(source, Virtual) and source.cls is GeneratorType:
        return items_of(ctx, ctx.apply(list, source))
    cls = ctx.class_of(source)
    if cls is str and isinstance(source, Const) and len(source.value) <= MOST_UNROLLED:
        return Static(list(map(Const, source.value)))
    if cls is range or cls is str:
        return Native(source, t.INT if cls is range else t.Opaque(str))
    if cls is None:
        return items_of_unknown(ctx, source)
    if is_users(cls, "__next__"):
        return items_of(ctx, ctx.apply(prelude.drain, source))
    if is_users(cls, "__iter__"):
        return items_of(ctx, ctx.apply(Method("__iter__"), source))
    if not hasattr(cls, "__iter__") and isinstance(getattr(cls, "__getitem__", None), FunctionType):
        return Indexed(ctx.apply(len, source), lambda i: ctx.apply(operator.getitem, source, i))
    source = ctx.reify(source)
    type_ = ctx.type_of(source)
    item = ctx.load(type_, sequences.element_field(cls))
    if (
        cls is list
        and isinstance(type_, t.Ref)
        and isinstance(item, (t.Numeric, t.TupleOf))
        and ctx.is_active(item)
    ):
        # By index, the loop needs no heap. That holds unless the list is resized meanwhile.
        is_own = not any(isinstance(site, Path) for site in type_.sites)
        if is_own and ctx.indexing is not None and type_.sites.isdisjoint(ctx.facts.resized):
            ctx.indexing |= type_.sites
            return Indexed(ctx.apply(len, source), partial(ctx.apply, operator.getitem, source))
    return Native(source, item)


def items_of_unknown(ctx: Context, source: Value) -> Native:
    if ctx.active(source):
        # An array's elements are made on the way, and the heap must know them.
        source = primitives.call_dynamic(ctx, Const(iter), (source,), {})
    return Native(source, ctx.load(t.UNKNOWN, ITEM))


def native(ctx: Context, items: Items) -> Native:
    """The items as something that Python can iterate over."""
    if isinstance(items, Native):
        return items
    if isinstance(items, Static):
        made = sequences.real(ctx, v.pack(*items.items))
        return Native(made, ctx.load(ctx.type_of(made), ITEM))
    made = sequences.real(ctx, Pack(list, ()))
    by_index = items.item
    iterate(
        ctx, ctx.apply(range, items.length), lambda i: ctx.apply(list.append, made, by_index(i))
    )
    return Native(made, ctx.load(ctx.type_of(made), ITEM))


def indexable(ctx: Context, items: Items) -> Items:
    """A range as `Indexed`, so that it combines with arrays."""
    if isinstance(items, Native) and ctx.class_of(counter := items.iterable) is range:
        return Indexed(
            ctx.apply(len, counter), lambda i: ctx.emit(operator.getitem, (counter, i), t.INT)
        )
    return items


def real_iterator(
    ctx: Context, cls: Any, args: tuple[Value, ...], item: t.Type, **kwargs: Value
) -> Native:
    type_ = ctx.container(cls if isinstance(cls, type) else ITERATOR, item)
    return Native(ctx.emit(cls, args, type_, kwargs, effect=Effect.STATEFUL), item)


ITERATOR: type = type(iter([]))


def zipped(ctx: Context, strict: Value, *sources: Value) -> Items:
    parts = [indexable(ctx, items_of(ctx, source)) for source in sources]
    if not parts or any(isinstance(part, Native) for part in parts):
        natives = [native(ctx, part) for part in parts]
        item = t.TupleOf(tuple, tuple(each.item for each in natives))
        return real_iterator(
            ctx, zip, tuple(each.iterable for each in natives), item, strict=strict
        )
    static = [part.items for part in parts if isinstance(part, Static)]
    indexed = [
        Indexed(Const(len(part.items)), partial(ctx.apply, operator.getitem, v.pack(*part.items)))
        if isinstance(part, Static)
        else part
        for part in parts
        if not isinstance(part, Native)
    ]
    # Numbers can be indexed at run time, but names and functions are better known.
    unrolls = any(not walk.numeric(item) for items in static for item in items)
    lengths = [fixed_length(ctx, part.length) if unrolls else part.length for part in indexed]
    if walk.constant(strict) != (False,):
        ctx.apply(prelude.require_equal_lengths, strict, *lengths)
    if len(static) == len(parts):
        return Static([v.pack(*row) for row in zip(*static, strict=False)])
    length = ctx.apply(min, *lengths) if len(lengths) > 1 else lengths[0]
    return Indexed(length, lambda i: v.pack(*(part.item(i) for part in indexed)), unrolls)


def fixed_length(ctx: Context, length: Value) -> Value:
    """The length of a short array from outside as a constant, on which the version then depends."""
    dim = length.length_of if isinstance(length, Var) else None
    if dim and isinstance(dim.symbol, tuple) and isinstance(path := dim.symbol[0], Path):
        place = path.attribute("shape").item(dim.symbol[1])
        if ctx.externals.found(place)[0] <= MOST_UNROLLED:
            return Const(ctx.externals.example(Path(place, Step.VALUE)).value)
    return length


def enumerated(ctx: Context, source: Value, start: Value) -> Items:
    items = indexable(ctx, items_of(ctx, source))

    def counted(position: Value, item: Value) -> Value:
        first = walk.constant(start) == (0,)
        return v.pack(position if first else ctx.apply(operator.add, position, start), item)

    if isinstance(items, Static):
        return Static([counted(Const(i), item) for i, item in enumerate(items.items)])
    if isinstance(items, Indexed):
        by_index = items.item
        return Indexed(items.length, lambda i: counted(i, by_index(i)), items.prefers_unrolling)
    pair = t.TupleOf(tuple, (t.INT, items.item))
    return real_iterator(ctx, enumerate, (items.iterable, start), pair)


def backwards(ctx: Context, source: Value) -> Items:
    # Of an unknown value there is only an iterator, which cannot be reversed.
    source = ctx.apply(list, source) if primitives.is_unknown(source) else source
    items = items_of(ctx, source)
    if isinstance(items, Static):
        return Static(items.items[::-1])
    if isinstance(items, Indexed):
        last, by_index = ctx.apply(operator.sub, items.length, Const(1)), items.item
        return Indexed(items.length, lambda i: by_index(ctx.apply(operator.sub, last, i)))
    if ctx.class_of(source) is range:
        return Native(reversed_range(ctx, source), t.INT)
    return real_iterator(ctx, reversed, (items.iterable,), items.item)


def reversed_range(ctx: Context, counter: Value) -> Value:
    if isinstance(counter, Const):
        return Const(counter.value[::-1])
    origin = counter.origin if isinstance(counter, Var) else None
    if origin and origin.function is checkpointed:
        return reversed_range(ctx, origin.args[0])
    if origin and origin.function is range:
        bounds = origin.args if len(origin.args) > 1 else (Const(0), *origin.args)
        step = walk.constant(bounds[2]) if bounds[2:] else (1,)
        if step in ((1,), (-1,)):
            back = Const(-1 if step == (1,) else 1)
            ends = (offset(ctx, bound, back.value) for bound in (bounds[1], bounds[0]))
            return ctx.apply(range, *ends, *([back] if back.value < 0 else []))
    flip = Pack(slice, (v.NOTHING, v.NOTHING, Const(-1)))
    return ctx.emit(operator.getitem, (counter, flip), t.Opaque(range))


def offset(ctx: Context, value: Value, amount: int) -> Value:
    """`value + amount`, folded into a constant that `value` already adds."""
    origin = value.origin if isinstance(value, Var) else None
    if origin and origin.function in (operator.add, operator.sub):
        if isinstance(term := origin.args[1], Const):
            value = origin.args[0]
            amount += term.value if origin.function is operator.add else -term.value
    function = operator.add if amount > 0 else operator.sub
    return ctx.apply(function, value, Const(abs(amount))) if amount else value


COMBINATORS: dict[type, Callable[..., Items]] = {
    zip: zipped,
    enumerate: enumerated,
    reversed: backwards,
}


def lazily(ctx: Context, cls: type, *operands: Value) -> Value | None:
    site = ctx.site()
    if site not in ctx.facts.real:
        return variables.new_virtual(ctx, site, cls, v.pack(*operands))
    return as_iterator(ctx, COMBINATORS[cls](ctx, *operands))


def as_iterator(ctx: Context, items: Items) -> Value:
    made = native(ctx, items)
    return real_iterator(ctx, iter, (made.iterable,), made.item).iterable


@intrinsic(zip)
def zip_(ctx: Context, *sources: Value, strict: Value = v.FALSE) -> Value | None:
    return lazily(ctx, zip, strict, *sources)


@intrinsic(enumerate)
def enumerate_(ctx: Context, iterable: Value, start: Value = Const(0)) -> Value | None:  # noqa: B008
    return lazily(ctx, enumerate, iterable, start)


@intrinsic(reversed)
def reversed_(ctx: Context, source: Value, /) -> Value | None:
    return lazily(ctx, reversed, source)


@intrinsic(iter)
def iter_(ctx: Context, source: Value, /) -> Value:
    if is_users(ctx.class_of(source), "__next__"):
        return source if ctx.frames else as_iterator(ctx, items_of(ctx, source))
    return as_iterator(ctx, items_of(ctx, source))


@intrinsic(next)
def next_(ctx: Context, iterator: Value, /, *default: Value) -> Value:
    if is_users(ctx.class_of(iterator), "__next__"):
        return ctx.apply(prelude.next_or, iterator, *default)
    if primitives.is_unknown(iterator) and ctx.active(iterator):
        return primitives.call_dynamic(ctx, Const(next), (iterator, *default), {})
    operands = tuple(map(ctx.reify, (iterator, *default)))
    type_ = ctx.load(ctx.type_of(operands[0]), ITEM)
    for fallback in operands[1:]:
        type_ = ctx.widen(type_, ctx.type_of(fallback))
    return ctx.emit_load(next, operands, type_, Effect.VISIBLE)
