"""Products and selections of items as nested loops, since a kernel has no iterators."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from srcdiff.ir import walk
from srcdiff.ir.nodes import Const, Value
from srcdiff.specialize import prelude
from srcdiff.specialize.control import merging
from srcdiff.specialize.iterators.iteration import generator, indexable, items_of, iterate
from srcdiff.specialize.iterators.loops import Indexed
from srcdiff.specialize.state import Context, values as v

#: The positions that the enclosing loops have reached.
Positions = tuple[Value, ...]


def can_nest(ctx: Context, sources: tuple[Value, ...], times: Value) -> bool:
    def has_positions(source: Value) -> bool:
        number = walk.numeric(source)
        return bool(number and number.rank) or ctx.class_of(source) is range

    is_fixed = isinstance(times, Const) and type(times.value) is int and times.value >= 0
    return ctx.is_native and is_fixed and all(map(has_positions, sources))


def pool_of(ctx: Context, source: Value) -> Indexed:
    # `itertools` takes all the items at the start: a vector's as numbers, and rows as views.
    number = walk.numeric(source)
    kept = ctx.apply(np.copy, source) if number and number.rank == 1 else source
    pool = indexable(ctx, items_of(ctx, kept))
    assert isinstance(pool, Indexed)
    return pool


def nest(
    ctx: Context,
    pools: list[Indexed],
    start: Callable[[Positions], Value] = lambda _: Const(0),
    is_distinct: bool = False,
) -> Value:
    """A generator of tuples, with one loop over the positions of each pool."""

    def level(sink: v.Sink, outer: Positions) -> None:
        def trip(position: Value) -> None:
            taken = walk.pack(*outer) if is_distinct else walk.pack()
            is_taken = ctx.apply(prelude.is_among, position, taken)
            merging.branch(ctx, is_taken, lambda: None, partial(level, sink, (*outer, position)))

        if len(outer) == len(pools):
            sink.take(walk.pack(*map(operator.call, (pool.item for pool in pools), outer)))
        else:
            positions = ctx.apply(range, start(outer), pools[len(outer)].length)
            iterate(ctx, positions, trip, sink.has_enough)

    return generator(ctx, v.Thunk(lambda sink: level(sink, ())))


def product(ctx: Context, sources: tuple[Value, ...], times: int = 1) -> Value:
    return nest(ctx, [pool_of(ctx, source) for source in sources] * times)


def selections(ctx: Context, function: Any, source: Value, size: int) -> Value:
    pools = [pool_of(ctx, source)] * size
    if function is itertools.permutations:
        return nest(ctx, pools, is_distinct=True)
    gap = Const(int(function is itertools.combinations))
    return nest(
        ctx, pools, lambda outer: ctx.apply(operator.add, outer[-1], gap) if outer else Const(0)
    )
