"""Calls to functions that have a rule, on active operands."""

from __future__ import annotations

import operator
from collections import deque
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from types import FunctionType
from typing import Any

import numpy as np

from srcdiff.ir import types as t, walk
from srcdiff.ir.nodes import Args, Block, Const, Effect, Keywords, Method, Pack, Role, Value
from srcdiff.ops import library, record_of, samples
from srcdiff.rules import binding, policy, refusals, sparse_operands, templates
from srcdiff.rules.policy import Treatment
from srcdiff.rules.registry import RULES
from srcdiff.runtime.trees import is_plain_class
from srcdiff.specialize.calls import inlining
from srcdiff.specialize.control import sequences
from srcdiff.specialize.library import own_values, primitives
from srcdiff.specialize.state import Context, Unreachable, values as v

EDITS = (operator.setitem, operator.delitem, *map(Method, ("append", "insert", "pop", "reverse")))


def call_with_rule(ctx: Context, function: Any, args: Args, kwargs: Keywords) -> Value:
    if primitives.holds_unknown(ctx, *args, *kwargs.values()) and not is_root(ctx):
        return primitives.call_dynamic(ctx, Const(function), args, kwargs)
    if not (ctx.frames and ctx.frames[-1].internal):
        ctx.calls.append((ctx.where, function))
    if isinstance(function, np.ufunc) and (cast := cast_first(ctx, args, kwargs)):
        return ctx.apply(function, *cast)
    if templates.takes_real_parts(function):
        args = tuple(real_part(ctx, arg) for arg in args)
    detail, treatment = "", policy.by_rule(function, ctx.mode)
    try:
        if treatment is Treatment.COMPOSITE:
            return inline_composite(ctx, function, args, kwargs)
        if treatment is Treatment.TEMPLATE:
            if (function, ctx.mode) in RULES.user_defined:
                classes = list(map(ctx.class_of, (*args, *kwargs.values())))
                if pair := sparse_operands.by_entries(function, classes, kwargs):
                    return ctx.apply(pair[0], Const(pair[1]), *args, **kwargs)
            return emit_rule(ctx, function, args, kwargs)
    except binding.Unhandled as unhandled:
        detail = str(unhandled)
    return refused(ctx, function, args, kwargs, detail)


def inline_composite(ctx: Context, function: Any, args: Args, kwargs: Keywords) -> Value:
    definition = RULES.composites[function]
    if sum(frame.code is definition.__code__ for frame in ctx.frames) > inlining.MOST_NESTED:
        # The definition recurses on operands that are constant, but not provably so.
        return primitives.call_library(ctx, function, args, kwargs)
    bound = binding.bind(function, binding.parameters_of(definition, 0), args, kwargs)
    if not record_of(function).is_restated:
        return inlining.inline_bound(ctx, definition, bound)
    value = own_values.own_value(ctx, Const(function), *args, **kwargs)
    return own_values.with_slope(ctx, value, inlining.inline_bound(ctx, definition, bound))


def cast_first(ctx: Context, args: Args, kwargs: Keywords) -> Args | None:
    """A ufunc's operands in the floating type that its `dtype` asks for, if that is all it asks."""
    wanted: Any = walk.constant(kwargs["dtype"]) if set(kwargs) - {"casting"} == {"dtype"} else None
    if not wanted or wanted[0] is None or not all(map(walk.numeric, args)):
        return None
    kinds = {kind for arg in args for kind in walk.numeric(arg).kinds}  # type: ignore[union-attr]
    if np.dtype(wanted[0]).kind not in ("c" if "c" in kinds else "fc"):
        return None
    return tuple(ctx.apply(np.asarray, arg, kwargs["dtype"]) for arg in args)


def real_part(ctx: Context, value: Value) -> Value:
    """A complex number of Python's own stays, so that `math` rejects it."""
    number = walk.numeric(value)
    is_dropped = number and number.may_be_complex and t.Form.PYTHON not in number.forms
    return ctx.apply(np.real, value) if is_dropped else value


def is_root(ctx: Context) -> bool:
    """Whether this is the very call that was bound at run time, which must not be put off again."""
    return ctx.bound_at_run_time and not ctx.frames


def must_wait(ctx: Context, operands: Args) -> bool:
    """Whether only the run can tell what a call means, since an operand's type is not known."""
    return any(map(primitives.is_unknown, operands)) and not is_root(ctx)


def refused(ctx: Context, function: Any, args: Args, kwargs: Keywords, detail: str) -> Value:
    """A call that no rule covers. If it only computes, it raises once its derivative is read."""
    error = primitives.no_rule(ctx, function, detail)
    if library.is_numerical(function) and not primitives.written(function, args, kwargs):
        return primitives.emit_numerical(ctx, function, args, kwargs, Role.RULE, error)
    primitives.require_constant(ctx, (*args, *kwargs.values()), error)
    return primitives.call_opaque(ctx, function, args, kwargs)


def emit_rule(ctx: Context, function: Any, args: Args, kwargs: Keywords) -> Value:
    numerical, interface = library.is_numerical(function), templates.interface(function, ctx.mode)
    assert interface
    given = walk.pack(*args, *kwargs.values())
    if not numerical and any(isinstance(leaf, v.Virtual) for leaf in walk.leaves(given)):
        # `prepare` copies compile-time containers. The trial makes real any that the call edits.
        trial(ctx, function, args, kwargs)
    if interface.broadcasts_all:
        args = tuple(unlisted(ctx, arg) for arg in args)
        kwargs = {name: unlisted(ctx, value) for name, value in kwargs.items()}
    operands, flows = [*args, *kwargs.values()], False
    for i, name in binding.destinations(function, interface.signature, operands, kwargs).items():
        if is_literal(operand := operands[i]):
            continue
        if name in interface.differentiated:
            as_array, is_sequence = name in interface.arrays, name in interface.sequences
            operands[i] = prepare(ctx, operand, as_array, is_sequence)
            flows |= ctx.active(operands[i])
        elif detail := interface.refused(name):
            if primitives.certainly_active(ctx, operand):
                raise binding.Unhandled(detail)
            if ctx.active(operand):
                error = primitives.no_rule(ctx, function, detail)
                primitives.require_constant(ctx, (operand,), error)
    count = len(args)
    args, kwargs = tuple(operands[:count]), dict(zip(kwargs, operands[count:], strict=True))
    role = Role.RULE if flows else Role.PLAIN
    if numerical:
        return primitives.emit_numerical(ctx, function, args, kwargs, role)
    result = emit_users_call(ctx, function, args, kwargs, role)
    if primitives.is_unknown(result):
        ctx.facts.note(ctx.facts.active_regions, t.SHARED)
    return result


def is_literal(value: Value) -> bool:
    """A constant that a template takes as it is. A range may have to become an array."""
    return isinstance(value, Const) and type(value.value) is not range


def unlisted(ctx: Context, value: Value) -> Value:
    """An array in place of a sequence."""
    return ctx.apply(np.asarray, value) if ctx.class_of(value) in (list, tuple, range) else value


def prepare(ctx: Context, value: Value, as_array: bool, is_sequence: bool) -> Value:
    """An operand as a template takes it: numbers, packs of them, or a list in the heap."""
    if walk.numeric(value) or is_literal(value):
        return value
    cls = ctx.class_of(value)
    if cls and is_plain_class(cls) and hasattr(cls, "__array__") and not as_array:
        return prepare(ctx, ctx.apply(Method("__array__"), value), as_array, is_sequence)
    if as_array and cls and issubclass(cls, np.ndarray) and cls.__mul__ is not np.ndarray.__mul__:
        # Such as a matrix or a masked array, whose arithmetic is not the one that rules describe.
        raise binding.Unhandled(f"a `{cls.__name__}`")
    if as_array and not is_sequence:
        return ctx.apply(np.asarray, value)
    if isinstance(value, v.Virtual) and value.cls is dict:
        value = ctx.contents(value)
    if isinstance(value, Pack):
        items = (prepare(ctx, item, as_array, False) for item in value.items)
        return Pack(value.cls, tuple(items), value.keys)
    if (items_ := sequences.static_items(ctx, value)) is not None:
        return prepare(ctx, Pack(list, tuple(items_)), as_array, is_sequence)
    if ctx.active(value):
        if cls is None or not issubclass(cls, (list, tuple, deque)):
            if cls and not issubclass(cls, Iterable):
                raise binding.Unhandled(f"an active `{cls.__name__}`")
            return prepare(ctx, ctx.apply(list, value), as_array, is_sequence)
        ctx.finds_leaves_of(ctx.type_of(ctx.reify(value)))
    return value


def trial(ctx: Context, function: Any, args: Args, kwargs: Keywords) -> tuple[t.Type, Block]:
    """Inline a function on the side, to learn its result's type and what its body does.

    That code is thrown away. Objects that it edits become real, since the call itself will run.
    """
    function = getattr(function, "py_func", function)
    if not isinstance(function, FunctionType):
        return t.UNKNOWN, Block()
    inner, type_ = ctx.for_derivatives(), t.Type()
    # A generator can only run in the context that made it, so reading one asks for a real one.
    env = {k: v.Unmerged(k, True) if isinstance(x, v.Thunk) else x for k, x in ctx.env.items()}
    inner.env, inner.frames, inner.frozen = dict(env), list(ctx.frames), dict(ctx.frozen)
    with suppress(Unreachable):
        result = inlining.inline_object(inner, function, args, kwargs)
        if result and all(map(walk.numeric, walk.leaves(result))):
            type_ = inner.type_of(result)
    for site in env if ctx.speculates else ():
        if inner.env.get(site) is not env[site] and isinstance(site, int):
            ctx.facts.restart_with(ctx.facts.real, site)
    is_known = isinstance(type_, (t.Numeric, t.TupleOf))
    return type_ if is_known else t.UNKNOWN, inner.block


def emit_users_call(
    ctx: Context, function: Any, args: Args, kwargs: Keywords, role: Role = Role.PLAIN
) -> Value:
    """Call a function that is not inlined, since it has a rule or needs none."""
    type_, body = trial(ctx, function, args, kwargs)
    operands, written = walk.variables(*args, *kwargs.values()), walk.written(body.body)
    followed = [var for var in operands if ctx.active(var)]
    edits = (
        op.args[0] in followed and ctx.class_of(op.args[0]) in (list, dict, deque)
        for op in walk.operations(body.body)
        if op.effect is Effect.VISIBLE and op.function in EDITS
    )
    if (written & walk.regions(*followed)) - {t.SHARED} or (role is Role.RULE and any(edits)):
        ctx.refuse(refusals.hidden_write(function, None))
    viewed = walk.regions(*args)

    def place(number: t.Numeric) -> t.Numeric:
        regions = (number.regions & viewed) | {ctx.site()}
        return replace(number, regions=regions, active=role is Role.RULE)

    type_, writes = samples.map_numeric(type_, place), written & walk.regions(*operands)
    return ctx.emit(function, args, type_, kwargs, effect=Effect.VISIBLE, role=role, writes=writes)
