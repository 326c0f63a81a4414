"""Ranges that run backwards, in the form that a person would write."""

from __future__ import annotations

import operator

from srcdiff.building.emitter import Emitter
from srcdiff.ir import types as t, walk
from srcdiff.ir.nodes import NOTHING, Const, Pack, Value
from srcdiff.runtime.checkpoints import checkpointed


def reversed_range(ctx: Emitter, counter: Value) -> Value:
    if isinstance(counter, Const):
        return Const(counter.value[::-1])
    if origin := walk.origin(counter, checkpointed):
        return reversed_range(ctx, origin.args[0])
    if origin := walk.origin(counter, range):
        bounds = origin.args if len(origin.args) > 1 else (Const(0), *origin.args)
        # `start - 1` would wrap around for an unsigned 0.
        bounds = tuple(x if is_signed(x) else ctx.apply(int, x) for x in bounds)
        step = walk.constant(bounds[2]) if bounds[2:] else (1,)
        if step in ((1,), (-1,)):
            back = Const(-1 if step == (1,) else 1)
            ends = (offset(ctx, bound, back.value) for bound in (bounds[1], bounds[0]))
            return ctx.apply(range, *ends, *([back] if back.value < 0 else []))
    flip = Pack(slice, (NOTHING, NOTHING, Const(-1)))
    return ctx.emit(operator.getitem, (counter, flip), t.Opaque(range))


def is_signed(value: Value) -> bool:
    number = walk.numeric(value)
    return bool(number and number.kinds == {"i"})


def offset(ctx: Emitter, value: Value, amount: int) -> Value:
    """`value + amount`, folded into a constant that `value` already adds."""
    if origin := walk.origin(value, operator.add, operator.sub):
        if isinstance(term := origin.args[1], Const):
            value = origin.args[0]
            amount += term.value if origin.function is operator.add else -term.value
    function = operator.add if amount > 0 else operator.sub
    return ctx.apply(function, value, Const(abs(amount))) if amount else value
