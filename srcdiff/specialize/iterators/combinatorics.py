"""The iterators of `itertools` and `np.ndindex`, which only rearrange what they are given.

Where one would need a snapshot of its items, its generator in the prelude serves instead.
"""

from __future__ import annotations

import itertools
from functools import reduce
from typing import Any

import numpy as np

from srcdiff.ir import types as t, walk
from srcdiff.ir.nodes import Const, Value, Var
from srcdiff.specialize import prelude
from srcdiff.specialize.control import sequences
from srcdiff.specialize.iterators import loops, nests
from srcdiff.specialize.iterators.iteration import is_users, items_of, real_items, real_iterator
from srcdiff.specialize.state import Context, intrinsic, values as v


def is_compiled(ctx: Context, source: Value) -> bool:
    """Whether it takes compiled code to make the items."""
    is_iterator = is_users(ctx.class_of(source), "__next__")
    return isinstance(source, v.Virtual) or bool(walk.numeric(source)) or is_iterator


@intrinsic(itertools.product)
def product(ctx: Context, *sources: Value, repeat: Value = Const(1)) -> Value:  # noqa: B008
    if isinstance(repeat, Const) and nests.can_nest(ctx, sources, repeat):
        return nests.product(ctx, sources, repeat.value)
    pools = [loops.listed(ctx, items_of(ctx, source)) for source in sources]
    item = tuples_of(ctx, [each.gives for each in pools], repeat)
    iterables = tuple(each.iterable for each in pools)
    return real_iterator(ctx, itertools.product, iterables, item, repeat=repeat)


def tuples_of(ctx: Context, items: list[t.Type], times: Value) -> t.Type:
    if isinstance(times, Const):
        return t.TupleOf(tuple, tuple(items) * times.value)
    return ctx.container(tuple, reduce(ctx.widen, items, t.NEVER))


@intrinsic(
    *(itertools.combinations, itertools.combinations_with_replacement, itertools.permutations),
    pass_function=True,
)
def selections(ctx: Context, function: Any, source: Value, /, *size: Value) -> Value:
    if size and isinstance(size[0], Const) and nests.can_nest(ctx, (source,), size[0]):
        return nests.selections(ctx, function, source, size[0].value)
    pool = loops.listed(ctx, items_of(ctx, source))
    item = tuples_of(ctx, [pool.gives], size[0] if size else Var(t.INT))
    return real_iterator(ctx, function, (pool.iterable, *size), item)


@intrinsic(itertools.pairwise)
def pairwise(ctx: Context, source: Value, /) -> Value:
    if walk.numeric(source):
        return ctx.apply(prelude.neighbours, source)
    items = real_items(ctx, source)
    pair = t.TupleOf(tuple, (items.gives,) * 2)
    return real_iterator(ctx, itertools.pairwise, (items.iterable,), pair)


@intrinsic(itertools.chain)
def chain(ctx: Context, *sources: Value) -> Value:
    if any(is_compiled(ctx, source) for source in sources):
        return ctx.apply(prelude.flattened, walk.pack(*sources))
    parts = [real_items(ctx, source) for source in sources]
    item = reduce(ctx.widen, (each.gives for each in parts), t.NEVER)
    return real_iterator(ctx, itertools.chain, tuple(each.iterable for each in parts), item)


@intrinsic(itertools.islice, itertools.cycle, pass_function=True)
def same_items(ctx: Context, function: Any, source: Value, /, *rest: Value) -> Value:
    if function is itertools.islice and is_compiled(ctx, source):
        return ctx.apply(prelude.sliced, source, ctx.apply(slice, *rest))
    items = real_items(ctx, source)
    return real_iterator(ctx, function, (items.iterable, *rest), items.gives)


@intrinsic(itertools.repeat)
def repeat_(ctx: Context, item: Value, /, *times: Value) -> Value:
    item = ctx.reify(item)
    return real_iterator(ctx, itertools.repeat, (item, *times), ctx.type_of(item))


@intrinsic(itertools.count)
def count(ctx: Context, *bounds: Value) -> Value | None:
    whole = all(ctx.type_of(ctx.operand(bound)) == t.INT for bound in bounds)
    if whole and ctx.is_native:
        return ctx.apply(prelude.counting, *bounds)
    return real_iterator(ctx, itertools.count, bounds, t.INT) if whole else None


@intrinsic(np.ndindex)
def ndindex(ctx: Context, *sizes: Value) -> Value:
    given = sequences.static_items(ctx, sizes[0]) if len(sizes) == 1 else None
    lengths = sizes if given is None else given
    known = all(map(walk.numeric, lengths))
    if known and ctx.is_native:
        return nests.product(ctx, tuple(ctx.apply(range, length) for length in lengths))
    item = tuples_of(ctx, [t.INT], Const(len(lengths)) if known else Var(t.INT))
    return real_iterator(ctx, np.ndindex, sizes, item)
