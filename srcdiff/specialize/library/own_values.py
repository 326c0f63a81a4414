"""A library's own call beside its composite, and the tie between the two results.

The call is a plain operation that only the tie reads. `optimize/ties.py` removes the tie once
derivatives have passed through it.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from srcdiff.ir import syntax, types as t, walk
from srcdiff.ir.nodes import NOTHING, Const, Effect, Pack, Role, Value, Var
from srcdiff.ops import library
from srcdiff.runtime import own_values
from srcdiff.specialize.library import primitives
from srcdiff.specialize.state import ITEM, Context, intrinsic, values as v

UNTYPED = t.Opaque(object)


@intrinsic(own_values.own_value)
def own_value(ctx: Context, function: Value, /, *args: Value, **kwargs: Value) -> Value:
    """None, which leaves the value to the formula, if the library could run the user's code."""
    if walk.is_none(function) or not all(is_plain(ctx, x) for x in (*args, *kwargs.values())):
        return NOTHING
    args = tuple(unlisted(ctx, arg) for arg in args)
    kwargs = {name: unlisted(ctx, each) for name, each in kwargs.items()}
    callee = function.value if isinstance(function, Const) else syntax.CALL
    args = args if isinstance(function, Const) else (function, *args)
    # A stateful operation stays where it is, and so does the tie that reads it.
    return ctx.emit(callee, args, UNTYPED, kwargs, effect=Effect.STATEFUL)


def is_plain(ctx: Context, value: Value) -> bool:
    """Whether a value is data that the library can be given as it is, or as one array."""
    if isinstance(value, Var) and isinstance(value.type, t.Ref) and ctx.active(value):
        item = ctx.load(value.type, ITEM)
        return isinstance(item, t.Numeric) and item.is_scalar
    return primitives.is_data(ctx, value) and not isinstance(value, v.Thunk)


def unlisted(ctx: Context, value: Value) -> Value:
    """A real list that a library's call has seen would have to keep its derivative in the heap."""
    is_real_list = isinstance(value, Var) and isinstance(value.type, t.Ref)
    return ctx.apply(np.asarray, value) if is_real_list and ctx.active(value) else value


@intrinsic(own_values.with_slope)
def with_slope(ctx: Context, value: Value, formula: Value) -> Value:
    if walk.is_none(value):
        return formula
    if isinstance(formula, Pack) and formula.cls is tuple:
        pairs = zip(parts(value, len(formula.items)), formula.items, strict=True)
        return walk.pack(*(with_slope(ctx, *pair) for pair in pairs))
    if isinstance(formula, Var) and formula.type is t.UNKNOWN and ctx.frames:
        return primitives.call_dynamic(ctx, Const(own_values.with_slope), (value, formula), {})
    number = walk.numeric(formula)
    if not (isinstance(formula, Var) and number and number.may_be_inexact) or number.optional:
        return formula
    is_active = ctx.active(formula)
    type_, role = ctx.fresh_array(replace(number, active=is_active)), Role.RULE
    role = role if is_active else Role.PLAIN
    result = ctx.emit(own_values.tied, (value, formula), type_, role=role)
    assert isinstance(result, Var)
    call = walk.origin(value)
    name = library.name_of(call.function).strip("_") if call else ""
    result.shape, result.hint = formula.shape, f"{name}_value" if name else "value"
    return result


def parts(value: Value, count: int) -> tuple[Value, ...]:
    """The items of a tuple. The call that gives it is made to unpack it."""
    if isinstance(value, Pack):
        return value.items
    assert isinstance(value, Var) and value.origin and value.origin.result
    call, items = value.origin, tuple(Var(UNTYPED, origin=value.origin) for _ in range(count))
    call.result = walk.replaced(value.origin.result, {value: Pack(tuple, items)})
    return items
