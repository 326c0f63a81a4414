"""The iterators of `itertools` and `np.ndindex`, which only rearrange what they are given."""

from __future__ import annotations

import itertools
from functools import reduce
from typing import Any

import numpy as np

from srcdiff.ir import types as t
from srcdiff.ir import walk
from srcdiff.ir.nodes import Const, Value, Var
from srcdiff.specialize import sequences
from srcdiff.specialize.context import Context
from srcdiff.specialize.intrinsics import intrinsic
from srcdiff.specialize.iteration import items_of, native, real_iterator


@intrinsic(itertools.product)
def product(ctx: Context, *sources: Value, repeat: Value = Const(1)) -> Value | None:  # noqa: B008
    natives = [native(ctx, items_of(ctx, source)) for source in sources]
    item = tuples_of(ctx, [each.item for each in natives], repeat)
    iterables = tuple(each.iterable for each in natives)
    return real_iterator(ctx, itertools.product, iterables, item, repeat=repeat).iterable


def tuples_of(ctx: Context, items: list[t.Type], times: Value) -> t.Type:
    if isinstance(times, Const):
        return t.TupleOf(tuple, tuple(items) * times.value)
    return ctx.container(tuple, reduce(ctx.widen, items, t.NEVER))


@intrinsic(
    *(itertools.combinations, itertools.combinations_with_replacement),
    *(itertools.permutations, itertools.pairwise),
    pass_function=True,
)
def selections(ctx: Context, function: Any, source: Value, /, *size: Value) -> Value | None:
    items = native(ctx, items_of(ctx, source))
    times = Const(2) if function is itertools.pairwise else size[0] if size else Var(t.INT)
    item = tuples_of(ctx, [items.item], times)
    return real_iterator(ctx, function, (items.iterable, *size), item).iterable


@intrinsic(itertools.chain)
def chain(ctx: Context, *sources: Value) -> Value:
    natives = [native(ctx, items_of(ctx, source)) for source in sources]
    item = reduce(ctx.widen, (each.item for each in natives), t.NEVER)
    return real_iterator(ctx, itertools.chain, tuple(n.iterable for n in natives), item).iterable


@intrinsic(itertools.islice, itertools.cycle, pass_function=True)
def same_items(ctx: Context, function: Any, source: Value, /, *rest: Value) -> Value:
    items = native(ctx, items_of(ctx, source))
    return real_iterator(ctx, function, (items.iterable, *rest), items.item).iterable


@intrinsic(itertools.repeat)
def repeat_(ctx: Context, item: Value, /, *times: Value) -> Value:
    item = ctx.reify(item)
    return real_iterator(ctx, itertools.repeat, (item, *times), ctx.type_of(item)).iterable


@intrinsic(itertools.count)
def count(ctx: Context, *bounds: Value) -> Value | None:
    whole = all(ctx.type_of(ctx.operand(bound)) == t.INT for bound in bounds)
    return real_iterator(ctx, itertools.count, bounds, t.INT).iterable if whole else None


@intrinsic(np.ndindex)
def ndindex(ctx: Context, *sizes: Value) -> Value:
    given = sequences.static_items(ctx, sizes[0]) if len(sizes) == 1 else None
    lengths = sizes if given is None else given
    known = all(map(walk.numeric, lengths))
    item = tuples_of(ctx, [t.INT], Const(len(lengths)) if known else Var(t.INT))
    return real_iterator(ctx, np.ndindex, sizes, item).iterable
