"""A library call with `out`, as the call without it and then a store."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from srcdiff.ir import walk
from srcdiff.ir.nodes import Args, Const, Keywords, Pack, Value
from srcdiff.ops import writes
from srcdiff.specialize.state import Context


def split_out(function: Any, args: Args, kwargs: Keywords) -> tuple[Args, Keywords, Args]:
    """A call's other operands, and the array or None for each result. Empty without an array."""
    args, kwargs, out = writes.split_out(function, args, kwargs)
    targets = out[0].items if len(out) == 1 and isinstance(out[0], Pack) else out
    return args, kwargs, () if all(map(walk.is_none, targets)) else targets


def harmless(ctx: Context, mask: Value, operand: Value) -> Value:
    """An array with ones where a ufunc's `where` skips it, so that nothing there warns."""
    number = walk.numeric(operand)
    if number and number.is_array and "b" not in number.kinds:
        return ctx.apply(np.where, mask, operand, Const(1))
    return operand


def call_with_out(ctx: Context, function: Any, args: Args, kwargs: Keywords, out: Args) -> Value:
    mask = kwargs.pop("where", None) if writes.masks_out(function) else None
    if mask is not None and isinstance(function, np.ufunc):
        args = tuple(harmless(ctx, mask, arg) for arg in args)
    if writes.is_sized_by_out(function):
        args, kwargs = writes.with_size(function, args, kwargs, ctx.apply(np.shape, out[0]))
    result = ctx.apply(function, *args, **kwargs)
    results = [result]
    if is_several := isinstance(function, np.ufunc) and function.nout > 1:
        results = [ctx.apply(operator.getitem, result, Const(i)) for i in range(function.nout)]
    for position, (target, value) in enumerate(zip(out, results, strict=False)):
        if not walk.is_none(target):
            value = value if mask is None else ctx.apply(np.where, mask, value, target)
            ctx.apply(operator.setitem, target, Const(...), value)
            results[position] = target
    return walk.pack(*results) if is_several else results[0]
