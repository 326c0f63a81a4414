"""The run-time helpers of one derivative, as the derivative of that derivative sees them.

They could be compiled like any other Python. These shortcuts keep the types of what they return.
"""

from __future__ import annotations

from dataclasses import replace
from types import SimpleNamespace

from srcdiff.ir import types as t, walk
from srcdiff.ir.nodes import EVERYTHING, Const, Effect, Pack, Value
from srcdiff.runtime import heap
from srcdiff.runtime.arguments import Copies
from srcdiff.specialize.data import arrays
from srcdiff.specialize.state import Context, intrinsic, values as v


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


@intrinsic(heap.Heap.shadow, heap.Heap.release, pass_function=True)
def shadow(ctx: Context, function: object, table: Value, array: Value) -> Value | None:
    number = walk.numeric(array)
    if number is None or not number.is_array:
        return None
    type_ = replace(number, regions=frozenset({t.SHARED}), active=False)
    return ctx.emit(function, (ctx.reify(table), array), type_, effect=Effect.VISIBLE)
