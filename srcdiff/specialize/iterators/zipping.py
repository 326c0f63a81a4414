"""`zip`: by position where that is possible, driven by a generator, or else as Python's own."""

from __future__ import annotations

import operator

from srcdiff.externals.paths import Path, Step
from srcdiff.ir import types as t, walk
from srcdiff.ir.nodes import FALSE, Const, Pack, Value, Var
from srcdiff.specialize import prelude
from srcdiff.specialize.iterators import loops
from srcdiff.specialize.iterators.iteration import (
    COMBINATORS,
    Held,
    by_index,
    generator,
    indexable,
    items_of,
    lazily,
    real_iterator,
)
from srcdiff.specialize.iterators.loops import Indexed, Items, Native, Static
from srcdiff.specialize.state import Context, intrinsic, values as v


def zipped(ctx: Context, held: Held, strict: Value, *sources: Value) -> Items:
    parts = [items_of(ctx, source, held) for source in sources]
    generators = [place for place, part in enumerate(parts) if isinstance(part, v.Thunk)]
    if len(parts) > 1 and generators in ([0], [len(parts) - 1]):
        if pushed := zipped_with_generator(ctx, strict, parts, generators[0]):
            return pushed
    return zipped_items(ctx, held, strict, parts)


def zipped_with_generator(
    ctx: Context, strict: Value, parts: list[Items], place: int
) -> v.Thunk | None:
    """The generator drives the loop, if the other items can be had by position."""
    others = [by_position_of(ctx, part) for i, part in enumerate(parts) if i != place]
    if not all(isinstance(part, (Static, Indexed)) for part in others):
        return None
    rows = zipped_items(ctx, None, strict, [as_indexed(ctx, part) for part in others])
    thunk = parts[place]
    assert isinstance(rows, Indexed)
    assert isinstance(thunk, v.Thunk)
    operands = generator(ctx, thunk), rows.length, Const(place == 0), strict
    numbered = items_of(ctx, ctx.apply(prelude.numbered_up_to, *operands))
    assert isinstance(numbered, v.Thunk)

    def row(pair: Value) -> Value:
        assert isinstance(pair, Pack)
        rest = rows.item(pair.items[0])
        assert isinstance(rest, Pack)
        return walk.pack(*rest.items[:place], pair.items[1], *rest.items[place:])

    return v.Thunk(
        lambda sink: numbered.run(v.Sink(lambda pair: sink.take(row(pair)), sink.has_enough))
    )


def by_position_of(ctx: Context, items: Items) -> Items:
    """A range, or a real list or tuple, as `Indexed`."""
    cls = ctx.class_of(items.iterable) if isinstance(items, Native) and not items.make else None
    if isinstance(items, Native) and cls in (list, tuple):
        return by_index(ctx, items.iterable)
    return indexable(ctx, items)


def as_indexed(ctx: Context, items: Items) -> Indexed:
    if isinstance(items, Indexed):
        return items
    assert isinstance(items, Static)
    return Indexed(Const(items.count), lambda i: picked(ctx, items, i))


def picked(ctx: Context, items: Static, position: Value) -> Value:
    if isinstance(position, Const):
        return items.item(position.value)
    return ctx.apply(operator.getitem, walk.pack(*items.all()), position)


def zipped_items(ctx: Context, held: Held, strict: Value, parts: list[Items]) -> Items:
    known = [indexable(ctx, part) for part in parts]
    if not parts or not all(isinstance(part, (Static, Indexed)) for part in known):
        return zipped_natively(ctx, held, strict, parts)
    static = [part for part in known if isinstance(part, Static)]
    indexed = [as_indexed(ctx, part) for part in known]
    # Numbers can be indexed at run time, but names and functions are better known.
    unrolls = any(not walk.numeric(item) for part in static for item in part.all())
    lengths = [fixed_length(ctx, part.length) if unrolls else part.length for part in indexed]
    if walk.constant(strict) != (False,):
        ctx.apply(prelude.require_equal_lengths, strict, *lengths)
    if len(static) == len(parts):
        count = min(part.count for part in static)
        return Static(count, lambda i: walk.pack(*(part.item(i) for part in static)))
    length = ctx.apply(min, *lengths) if len(lengths) > 1 else lengths[0]
    return Indexed(length, lambda i: walk.pack(*(part.item(i) for part in indexed)), unrolls)


def zipped_natively(ctx: Context, held: Held, strict: Value, parts: list[Items]) -> Native:
    def as_native(part: Items) -> Native:
        if isinstance(part, Indexed) and held is not None:
            return loops.by_position(ctx, part)
        return part if isinstance(part, Native) else loops.ahead_of_time(ctx, part)

    def item(row: Value) -> Value:
        assert isinstance(row, Pack)
        return walk.pack(*map(Native.item, natives, row.items))

    natives = list(map(as_native, parts))
    row = t.TupleOf(tuple, tuple(each.gives for each in natives))
    rows = real_iterator(ctx, zip, tuple(each.iterable for each in natives), row, strict=strict)
    return Native(rows, row, item if any(each.make for each in natives) else None)


def fixed_length(ctx: Context, length: Value) -> Value:
    """The length of a short array from outside as a constant, on which the version then depends."""
    dim = length.length_of if isinstance(length, Var) else None
    if dim and isinstance(dim.symbol, tuple) and isinstance(path := dim.symbol[0], Path):
        place = path.attribute("shape").item(dim.symbol[1])
        if ctx.externals.found(place)[0] <= loops.MOST_UNROLLED:
            return Const(ctx.externals.example(Path(place, Step.VALUE)).value)
    return length


COMBINATORS[zip] = zipped


@intrinsic(zip)
def zip_(ctx: Context, *sources: Value, strict: Value = FALSE) -> Value:
    return lazily(ctx, zip, strict, *sources)
