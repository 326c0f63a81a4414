"""Keep the types of one derivative's code while the next order differentiates it.

That code and its run-time helpers could be compiled like any other Python, but slowly.
"""

from __future__ import annotations

from dataclasses import replace
from types import SimpleNamespace

import numpy as np

from srcdiff.errors import TYPES
from srcdiff.ir import types as t, walk
from srcdiff.ir.nodes import EVERYTHING, Const, Effect, Pack, Value, Var
from srcdiff.runtime import heap
from srcdiff.runtime.arguments import Copies
from srcdiff.specialize import prelude
from srcdiff.specialize.data import arrays
from srcdiff.specialize.state import Context, intrinsic, values as v

INDICES = frozenset({(t.Form.ARRAY, np.dtype(np.intp).name)})


def with_known_type(ctx: Context, name: str, value: Value) -> Value:
    """Give a variable of generated code the type that it had when that code was generated.

    Otherwise one value of unknown type would leave all that follows to be bound at run time.
    """
    if not (isinstance(value, Var) and value.type is t.UNKNOWN and ctx.where):
        return value
    known = ctx.frames[-1].globals.get(TYPES, {}).get(ctx.where.line, {}).get(name)
    return ctx.narrowed(value, known) if known else value


@intrinsic(Copies)
def copies(ctx: Context, args: Value, wrt: Value, keep_identity: Value) -> Value | None:
    """Copy numbers and arrays as constants, then store the active ones into their copies."""
    if not (isinstance(args, Pack) and walk.constant(keep_identity) == (False,)):
        return None
    numbers = [number for number in map(walk.numeric, args.items) if number and not number.optional]
    if len(numbers) < len(args.items) or not all(n.is_array or n.is_scalar for n in numbers):
        return None
    made = ctx.emit(Copies, (args, wrt, keep_identity), t.Opaque(Copies), effect=Effect.STATEFUL)
    types = tuple(replace(n, regions=frozenset({t.SHARED}), active=False) for n in numbers)
    type_ = t.TupleOf(tuple, types)
    found = ctx.emit(getattr, (made, Const("args")), type_, effect=Effect.STATEFUL)
    results = []
    for original, copy in zip(args.items, walk.leaves(found), strict=True):
        if walk.regions(copy) and ctx.active(original):
            arrays.store(ctx, copy, EVERYTHING, original)
        results.append(copy if walk.regions(copy) else ctx.apply(heap.distinct, original))
    check = v.bound(Const(Copies.check), made)
    return ctx.apply(SimpleNamespace, args=walk.pack(*results), check=check)


@intrinsic(heap.Heap.shadow, heap.Heap.release, heap.Heap.elements, pass_function=True)
def shadow(ctx: Context, function: object, table: Value, array: Value) -> Value | None:
    """As calls to unknown code these would leak the heap, and so the types of all that it holds."""
    number = walk.numeric(array)
    if number is None or not number.is_array:
        return None
    like = replace(number, regions=frozenset({t.SHARED}), active=False)
    type_: t.Type = like
    if function is heap.Heap.elements:
        positions = t.Numeric(INDICES, number.rank or None)
        type_ = t.TupleOf(tuple, (replace(like, rank=1), ctx.fresh_array(positions)))
    return ctx.emit(function, (ctx.reify(table), array), type_, effect=Effect.VISIBLE)


@intrinsic(heap.first_visits)
def first_visits(ctx: Context, positions: Value) -> Value | None:
    number = walk.numeric(positions)
    flags = number and t.Numeric(frozenset({(t.Form.ARRAY, "bool")}), number.rank)
    return ctx.emit(heap.first_visits, (positions,), ctx.fresh_array(flags)) if flags else None


@intrinsic(heap.frozen, heap.snapshot, pass_function=True)
def copy(ctx: Context, function: object, value: Value) -> Value | None:
    """For a number, an array or a list of these, the general walk would lose the types."""
    if walk.numeric(value):
        return value if function is heap.frozen else ctx.apply(heap.distinct, value)
    is_list = isinstance(value, Var) and ctx.class_of(value) is list
    if not (is_list and isinstance(ctx.item_type(ctx.type_of(value)), t.Numeric)):
        return None
    return ctx.apply(list if function is heap.frozen else prelude.distinct_items, value)
