"""What iterating over a value means, and the built-in iterators."""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import partial
from types import FunctionType, GeneratorType
from typing import Any

import numpy as np

from srcdiff.building.ranges import reversed_range
from srcdiff.externals.paths import Path
from srcdiff.ir import types as t, walk
from srcdiff.ir.nodes import Const, Effect, Method, Pack, Value
from srcdiff.runtime import language
from srcdiff.specialize import prelude
from srcdiff.specialize.control import choices, merging, sequences
from srcdiff.specialize.iterators import loops, tables
from srcdiff.specialize.iterators.loops import Body, Indexed, Items, Native, Static, Stop
from srcdiff.specialize.library import primitives
from srcdiff.specialize.state import ITEM, Context, intrinsic, values as v
from srcdiff.specialize.state.facts import UNIONS, WrongGuess
from srcdiff.specialize.state.values import Virtual

ITERATOR: type = type(iter([]))
#: Gathers the lists and dicts that must keep their size during a loop. None if there is no loop,
#: and the items are wanted as a real iterator.
Held = set[t.Site] | None


def iterate(ctx: Context, source: Value, body: Body, stop: Stop = loops.never) -> None:
    """Emit `body(item)` for each item, until `stop()` holds after one of them."""
    if choices.has_union(source):
        choices.by_option(ctx, (source,), lambda one: iterate(ctx, one[0], body, stop))
        return
    outer, held = ctx.indexed, set[t.Site]()
    rows = None if ctx.is_native else tables.rows_of(ctx, source)
    items = rows or items_of(ctx, source, held)
    ctx.indexed = outer | held
    try:
        loops.run(ctx, items, body, stop)
    finally:
        ctx.indexed = outer


def is_lazy(value: Value) -> bool:
    """Whether a value is an iterator that exists only at compile time."""
    return isinstance(value, Virtual) and (value.cls in COMBINATORS or value.cls is GeneratorType)


def consume(ctx: Context, iterator: Virtual) -> Value:
    """The contents of a virtual iterator. Using it a second time needs the real thing."""
    contents = ctx.read(iterator.site)
    ctx.env[iterator.site] = v.Unmerged(iterator.site, needs_real_object=True)
    return contents


def is_users(cls: type | None, method: str) -> bool:
    """Whether a method is Python that gets inlined. Those of `np.ndindex` are not."""
    return cls is not np.ndindex and isinstance(getattr(cls, method, None), FunctionType)


def refuse_hidden_arrays(ctx: Context, iterator: Value) -> None:
    """These were made from constant arrays, which may have been given active values since."""
    if (cls := ctx.class_of(iterator)) in (np.broadcast, np.nditer) and ctx.active(iterator):
        primitives.require_constant(ctx, (iterator,), primitives.no_rule(ctx, cls))


def items_of(ctx: Context, source: Value, held: Held = None) -> Items:
    if held is not None and (rows := tables.rows_of(ctx, source)):
        return tables.by_position(ctx, source, rows)
    if (items := sequences.static_items(ctx, source)) is not None:
        if not isinstance(source, Virtual):
            return Static.of(items)
        owner = source if source.cls is list else ctx.contents(source).items[0]
        if held is not None and isinstance(owner, Virtual):
            held.add(owner.site)
        return Static(len(items), lambda i: (sequences.static_items(ctx, source) or items)[i])
    if (entries := sequences.static_entries(ctx, source)) is not None:
        return Static.of(list(map(walk.literal, entries)))
    if walk.numeric(source):
        return by_index(ctx, source)
    if isinstance(source, Virtual) and is_lazy(source):
        contents = consume(ctx, source)
        if isinstance(contents, v.Thunk):
            return contents
        assert isinstance(contents, Pack)
        return COMBINATORS[source.cls](ctx, held, *contents.items)
    if choices.has_union(source):
        raise WrongGuess(UNIONS)
    cls = ctx.class_of(source)
    if cls is str and isinstance(source, Const) and len(source.value) <= loops.MOST_UNROLLED:
        return Static.of(list(map(Const, source.value)))
    if cls is range or cls is str:
        return Native(source, t.INT if cls is range else t.Opaque(str))
    if cls is None:
        return items_of_unknown(ctx, source, held)
    if is_users(cls, "__next__"):
        return items_of(ctx, ctx.apply(prelude.by_next, source), held)
    if is_users(cls, "__iter__"):
        return items_of(ctx, ctx.apply(Method("__iter__"), source), held)
    if not hasattr(cls, "__iter__") and is_users(cls, "__getitem__"):
        if hasattr(cls, "__len__"):
            return by_index(ctx, source)
        return items_of(ctx, ctx.apply(prelude.by_getitem, source), held)
    refuse_hidden_arrays(ctx, source)
    source = ctx.reify(source)
    type_ = ctx.type_of(source)
    item = ctx.load(type_, sequences.element_field(cls))
    is_for_kernel = ctx.is_native and cls in (list, tuple) and item is not t.UNKNOWN
    has_numbers = cls is list and isinstance(item, (t.Numeric, t.TupleOf))
    if isinstance(type_, t.Ref) and (is_for_kernel or (has_numbers and ctx.is_active(item))):
        # By index, the loop needs no heap and no iterator of Python's. That holds unless the list
        # is resized meanwhile.
        paths = [site for site in type_.sites if isinstance(site, Path)]
        is_kept = is_for_kernel and all(ctx.is_stable(type_, path, ITEM) for path in paths)
        if (
            (is_kept or not paths)
            and held is not None
            and type_.sites.isdisjoint(ctx.facts.resized)
        ):
            held |= type_.sites
            return by_index(ctx, source)
    return Native(source, item)


def by_index(ctx: Context, source: Value) -> Indexed:
    return Indexed(ctx.apply(len, source), partial(ctx.apply, operator.getitem, source))


def items_of_unknown(ctx: Context, source: Value, held: Held = None) -> Native:
    """An array's elements are made on the way, by a call that lets the heap know them."""
    anything = ctx.load(t.UNKNOWN, ITEM)
    if not ctx.active(source):
        return Native(source, anything)
    if held is None:
        return Native(primitives.call_dynamic(ctx, Const(iter), (source,), {}), anything)
    is_array = ctx.apply(isinstance, source, Const(np.ndarray))
    steps = primitives.call_dynamic(ctx, Const(language.steps_through), (source,), {})

    def item(step: Value) -> Value:
        element = partial(ctx.apply, operator.getitem, source, step)
        return merging.branch(ctx, is_array, element, lambda: step)

    return Native(steps, anything, item)


def real_items(ctx: Context, source: Value) -> Native:
    """Something that Python's own iterators can draw the items from."""
    return loops.ahead_of_time(ctx, items_of(ctx, source))


def indexable(ctx: Context, items: Items) -> Items:
    """A range as `Indexed`, so that it combines with arrays."""
    if isinstance(items, Native) and ctx.class_of(counter := items.iterable) is range:
        length = ctx.apply(len, counter)
        return Indexed(length, lambda i: ctx.emit(operator.getitem, (counter, i), t.INT))
    return items


def real_iterator(
    ctx: Context, cls: Any, args: tuple[Value, ...], item: t.Type, **kwargs: Value
) -> Value:
    type_ = ctx.container(cls if isinstance(cls, type) else ITERATOR, item)
    return ctx.emit(cls, args, type_, kwargs, effect=Effect.STATEFUL)


def enumerated(ctx: Context, held: Held, source: Value, start: Value) -> Items:
    items = indexable(ctx, items_of(ctx, source, held))

    def counted(position: Value, item: Value) -> Value:
        first = walk.constant(start) == (0,)
        return walk.pack(position if first else ctx.apply(operator.add, position, start), item)

    def made(pair: Value) -> Value:
        assert isinstance(pair, Pack) and isinstance(items, Native)
        return walk.pack(pair.items[0], items.item(pair.items[1]))

    match items:
        case Static(count, known):
            return Static(count, lambda i: counted(Const(i), known(i)))
        case Indexed(length, item, unrolls):
            return Indexed(length, lambda i: counted(i, item(i)), unrolls)
        case Native(iterable, gives, make):
            pair = t.TupleOf(tuple, (t.INT, gives))
            pairs = real_iterator(ctx, enumerate, (iterable, start), pair)
            return Native(pairs, pair, made if make else None)
    return items_of(ctx, ctx.apply(prelude.numbered, generator(ctx, items), start), held)


def backwards(ctx: Context, held: Held, source: Value) -> Items:
    # Of an unknown value there is only an iterator, which cannot be reversed.
    source = ctx.apply(list, source) if primitives.is_unknown(source) else source
    if is_users(ctx.class_of(source), "__reversed__"):
        return items_of(ctx, ctx.apply(Method("__reversed__"), source), held)
    is_sequence = is_users(ctx.class_of(source), "__getitem__")
    match by_index(ctx, source) if is_sequence else items_of(ctx, source, held):
        case Static(count, known):
            return Static(count, lambda i: known(count - 1 - i))
        case Indexed(length, item):
            last = ctx.apply(operator.sub, length, Const(1))
            return Indexed(length, lambda i: item(ctx.apply(operator.sub, last, i)))
        case Native(iterable, gives) if ctx.class_of(source) is range:
            return Native(reversed_range(ctx, iterable), gives)
        case Native(iterable, gives):
            return Native(real_iterator(ctx, reversed, (iterable,), gives), gives)
    ctx.throw(TypeError, "a generator is not reversible")


#: What each virtual iterator gives, from the operands that it was made of.
COMBINATORS: dict[type, Callable[..., Items]] = {
    enumerate: enumerated,
    reversed: backwards,
    ITERATOR: lambda ctx, held, source: items_of(ctx, source, held),
}


def lazily(ctx: Context, cls: type, *operands: Value) -> Value:
    site = ctx.site()
    if ctx.frames and site not in ctx.facts.real:
        return ctx.new_virtual(site, cls, walk.pack(*operands))
    return as_iterator(ctx, COMBINATORS[cls](ctx, None, *operands))


def generator(ctx: Context, thunk: v.Thunk) -> Value:
    site = ctx.site()
    if site not in ctx.facts.real:
        return ctx.new_virtual(site, GeneratorType, thunk)
    return as_iterator(ctx, thunk)


def as_iterator(ctx: Context, items: Items) -> Value:
    made = loops.ahead_of_time(ctx, items)
    return real_iterator(ctx, iter, (made.iterable,), made.gives)


@intrinsic(enumerate)
def enumerate_(ctx: Context, iterable: Value, start: Value = Const(0)) -> Value:  # noqa: B008
    return lazily(ctx, enumerate, iterable, start)


@intrinsic(reversed)
def reversed_(ctx: Context, source: Value, /) -> Value:
    return lazily(ctx, reversed, source)


@intrinsic(iter)
def iter_(ctx: Context, source: Value, /, *sentinel: Value) -> Value:
    if sentinel:
        return ctx.apply(prelude.until, source, *sentinel)
    is_own_iterator = is_lazy(source) or is_users(ctx.class_of(source), "__next__")
    return source if is_own_iterator and ctx.frames else lazily(ctx, ITERATOR, source)


@intrinsic(next)
def next_(ctx: Context, iterator: Value, /, *default: Value) -> Value:
    if is_lazy(iterator):
        return ctx.apply(prelude.first, iterator, *default)
    if is_users(ctx.class_of(iterator), "__next__"):
        return ctx.apply(prelude.next_or, iterator, *default)
    if primitives.is_unknown(iterator) and ctx.active(iterator):
        return primitives.call_dynamic(ctx, Const(next), (iterator, *default), {})
    refuse_hidden_arrays(ctx, iterator)
    operands = tuple(map(ctx.reify, (iterator, *default)))
    type_ = ctx.load(ctx.type_of(operands[0]), ITEM)
    for fallback in operands[1:]:
        type_ = ctx.widen(type_, ctx.type_of(fallback))
    return ctx.emit_load(next, operands, type_, Effect.VISIBLE)


@intrinsic(any, all, pass_function=True)
def search(ctx: Context, function: Any, items: Value, /) -> Value | None:
    if not is_lazy(items):
        return None
    return ctx.apply(prelude.any_ if function is any else prelude.all_, items)


@intrinsic(language.has_enough)
def has_enough(ctx: Context, sink: v.Sink) -> Value:
    return sink.has_enough()
