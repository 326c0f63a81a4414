"""Operators, attributes and methods of the objects that `infer.models` describes.

Such an object is never active. With an active operand, its stand-in does the operation. If active
values are written into it, the next pass makes a stand-in from the start.
"""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from srcdiff.composites import handing_over
from srcdiff.errors import ArgumentError
from srcdiff.ir import types as t, walk
from srcdiff.ir.nodes import Args, Const, Effect, Keywords, Method, Pack, Value, Var
from srcdiff.ops import library, overrides, record_of
from srcdiff.ops.models import MODELS, Model, is_active
from srcdiff.rules.refusals import write_into_outside_object
from srcdiff.rules.registry import RULES, no_rule_for
from srcdiff.runtime.arrays import is_zero
from srcdiff.runtime.own_values import as_result
from srcdiff.specialize.calls import with_rules
from srcdiff.specialize.library import primitives
from srcdiff.specialize.state import Context, Unreachable, intrinsic, values as v

OPERATORS = frozenset({abs, getattr, setattr, *(getattr(operator, n) for n in operator.__all__)})
OPERATORS -= {operator.call, operator.is_, operator.is_not, operator.truth, operator.not_}
#: With the place where an object is made, the fact that active values are written into it.
FILLED = "filled"
#: The flag of a function that uses objects of a model that is not typed.
UNTYPED = "untyped models"


def type_of(value: Value) -> t.Foreign | None:
    type_ = getattr(value, "type", None)
    return type_ if isinstance(type_, t.Foreign) else None


def attribute(ctx: Context, owner: Value, type_: t.Foreign, name: str) -> Value:
    members = (getattr(cls, name, None) for cls, _ in type_.variants)
    if any(callable(member) and not isinstance(member, type) for member in members):
        return v.bound(Const(Method(name)), owner)
    return ctx.apply(getattr, owner, Const(name))


def call(ctx: Context, function: Any, args: Args, kwargs: Keywords) -> Value | None:
    """None unless this is an operation of such an object, or a question about its class."""
    if not library.is_hashable(function):
        return None
    models = [MODELS.get(function), *(model_of(x) for x in map(type_of, args) if x)]
    if any(each and not each.is_typed for each in models):
        ctx.facts.flags.add(UNTYPED)
    if function in MODELS and not MODELS[function].is_typed:
        return untyped_object(ctx, function, args, kwargs)
    if not args:
        return None
    if taken := by_numpy_call(ctx, function, args, kwargs):
        return taken
    if converted := as_typed_array(ctx, function, args, kwargs):
        return converted
    if any(primitives.is_stand_in(ctx, arg) for arg in args):
        if definition := record_of(function).with_stand_ins:
            return ctx.apply(definition, *args, **kwargs)
        if not type_of(args[0]) or RULES.is_constant(function):
            return on_stand_in(ctx, function, args, kwargs)
    if not (isinstance(function, Method) or function in OPERATORS):
        is_numpys = library.module_of(function).startswith("numpy")
        if is_numpys and any(map(type_of, args)) and ctx.active(*args):
            return on_stand_in(ctx, function, tuple(stand_in(ctx, arg) for arg in args), kwargs)
        return None
    on_numbers = function in OPERATORS and walk.numeric(args[0]) and function not in library.STORES
    if not (type_of(args[0]) or (on_numbers and any(map(type_of, args)))):
        return None
    operands = (*args, *kwargs.values())
    writes = library.is_mutator(function) or library.name_of(function).startswith("set")
    replaced = any(primitives.is_stand_in(ctx, each) for each in operands)
    fills = writes and (replaced or ctx.active(*operands))
    is_local = walk.regions(args[0]).isdisjoint((t.FOREIGN, t.SHARED))
    if fills and (own := type_of(args[0])) and not model_of(own).is_typed:
        return fill_untyped(ctx, function, args, kwargs)
    is_open = with_rules.must_wait(ctx, operands) and not ctx.generated
    if is_open and not (fills and is_local):
        return primitives.call_dynamic(ctx, Const(function), args, kwargs)
    for region in walk.regions(args[0]) if fills else ():
        ctx.facts.note(ctx.facts.active_regions, region)
    if replaced or ctx.active(*operands) or primitives.will_be_active(ctx):
        if any(map(is_mixed, args)):
            return primitives.call_dynamic(ctx, Const(function), args, kwargs)
        primitives.require_intact(ctx, operands)
        return ctx.apply(function, *(stand_in(ctx, arg) for arg in args), **kwargs)
    if untyped := [x for x in map(type_of, args) if x and not model_of(x).is_typed]:
        if function in OPERATORS and not writes:
            return ctx.emit_opaque(function, args)
        if function != Method("copy"):
            return primitives.call_opaque(ctx, function, args, kwargs)
        if is_filled_later(ctx):
            return ctx.apply(function, *(stand_in(ctx, arg) for arg in args), **kwargs)
        cls = model_of(untyped[0]).base
        return typed_as(primitives.call_opaque(ctx, function, args, kwargs), cls)
    is_known = function is getattr or (function is not setattr and library.is_numerical(function))
    if not is_known or "out" in kwargs or not all(primitives.is_data(ctx, x) for x in operands):
        return primitives.call_opaque(ctx, function, args, kwargs)
    return on_constants(ctx, function, args, kwargs, writes)


def as_typed_array(ctx: Context, function: Any, args: Args, kwargs: Keywords) -> Value | None:
    """`np.array(table, float)` has a type, although a table has none."""
    own, options = type_of(args[0]), [*args[1:], *kwargs.values()]
    if function is not np.array or not own or model_of(own).is_typed:
        return None
    if kwargs.keys() - {"dtype"} or list(map(walk.constant, options)) != [(float,)]:
        return None
    type_ = ctx.fresh_array(t.numpy_number(t.Form.ARRAY, np.dtype(float), None))
    return ctx.emit(function, args, type_, kwargs, effect=Effect.STATEFUL)


def is_filled_later(ctx: Context) -> bool:
    return (
        bool(ctx.frames) and not ctx.frames[-1].internal and (FILLED, ctx.where) in ctx.facts.real
    )


def untyped_object(ctx: Context, cls: type, args: Args, kwargs: Keywords) -> Value | None:
    """A new object of constants. It has a type, so that a later write to it is noticed."""
    if ctx.active(*args, *kwargs.values()) or is_filled_later(ctx):
        return with_rules.call_with_rule(ctx, cls, args, kwargs)
    return typed_as(primitives.call_opaque(ctx, cls, args, kwargs), cls)


def typed_as(made: Value, cls: type) -> Value:
    assert isinstance(made, Var)
    made.type = t.Foreign(cls, frozenset({(cls, ())}), t.NO_REGIONS)
    return made


def fill_untyped(ctx: Context, function: Any, args: Args, kwargs: Keywords) -> Value:
    """A write that may be of active values. An object made here is a stand-in in the next pass."""
    origin = walk.origin(args[0])
    is_new = origin and (origin.function == Method("copy") or origin.function in MODELS)
    if origin and is_new and (FILLED, origin.where) not in ctx.facts.real:
        ctx.facts.restart_with(ctx.facts.real, (FILLED, origin.where))
    error = write_into_outside_object(ctx.where)
    primitives.require_constant(ctx, (*args[1:], *kwargs.values()), error)
    given = tuple(primitives.original(ctx, each) for each in args)
    return primitives.call_opaque(ctx, function, given, kwargs)


def by_numpy_call(ctx: Context, function: Any, args: Args, kwargs: Keywords) -> Value | None:
    """Leave one of NumPy's functions to an operand or its stand-in, if that asks for them."""
    protocol = overrides.protocol_of(function)
    is_numpys = library.module_of(function).startswith("numpy") and not isinstance(function, Method)
    if not (protocol or is_numpys):
        return None
    operands = [*args, *kwargs.values()]
    for each in operands.copy():
        held = ctx.contents(each) if isinstance(each, v.Virtual) and each.cls is list else each
        operands += held.items if isinstance(held, Pack) else ()
    for each in operands:
        if (
            protocol
            and overrides.takes_over(ctx.class_of(each), protocol)
            and ctx.active(*operands)
        ):
            return ctx.apply(handing_over.to_operand, each, Const(function), *args, **kwargs)
        type_ = type_of(each)
        if type_ and not model_of(type_).is_typed and ctx.active(*operands):
            each = stand_in(ctx, each)
            return ctx.apply(Method("numpy_call"), each, Const(function), *args, **kwargs)
        if primitives.is_stand_in(ctx, each) and getattr(ctx.class_of(each), "numpy_call", None):
            return ctx.apply(Method("numpy_call"), each, Const(function), *args, **kwargs)
    return None


def on_stand_in(ctx: Context, function: Any, args: Args, kwargs: Keywords) -> Value | None:
    """Keep a stand-in from showing: to questions about its class, and to NumPy."""
    first, rest = args[0], args[1:]
    if function in (isinstance, type) or record_of(function).reads_only:
        ours = ctx.frames and ctx.frames[-1].internal
        if primitives.is_stand_in(ctx, first) and not ours:
            return ctx.apply(function, primitives.original(ctx, first), *rest)
    elif (record_of(function).converts or function is np.ravel) and hasattr(
        ctx.class_of(first), "__array__"
    ):
        return ctx.apply(function, ctx.apply(Method("__array__"), first), *rest, **kwargs)
    elif RULES.is_constant(function) and library.is_numerical(function):
        return ctx.apply(function, *(primitives.original(ctx, arg) for arg in args), **kwargs)
    elif library.module_of(function).startswith("numpy"):
        return primitives.call_library(ctx, function, args, kwargs)
    elif function in OPERATORS and with_rules.must_wait(ctx, args):
        return primitives.call_dynamic(ctx, Const(function), args, kwargs)
    return None


def for_caller(ctx: Context, value: Value, is_constant: bool) -> Value:
    """A result, with the library's own objects in place of stand-ins. They carry no derivative."""
    may_be_table = isinstance(value, Var) and value.type is t.UNKNOWN and UNTYPED in ctx.facts.flags
    if not is_constant and (may_be_table or getattr(ctx.class_of(value), "numpy_call", None)):
        return ctx.apply(as_result, value)
    if primitives.is_stand_in(ctx, value):
        if not is_constant and ctx.active(value):
            kind = getattr(ctx.class_of(value), "description", "")
            cause = f"The function returns {kind}, which cannot carry a derivative."
            ctx.refuse(ArgumentError(cause, "Return arrays instead.", ctx.returned_at))
        return primitives.original(ctx, value)
    is_container = isinstance(value, v.Virtual) and value.cls in (list, dict)
    held = ctx.contents(value) if isinstance(value, v.Virtual) and is_container else value
    if not isinstance(held, Pack):
        return value
    return held.mapped(lambda x: for_caller(ctx, x, is_constant))


def model_of(type_: t.Foreign) -> Model:
    return MODELS[next(iter(type_.variants))[0]]


def is_mixed(value: Value) -> bool:
    """Whether only a run can tell which stand-in is the right one."""
    type_ = type_of(value)
    return bool(type_ and len(type_.variants) > 1 and not model_of(type_).mixes)


def stand_in(ctx: Context, value: Value) -> Value:
    type_ = type_of(value)
    return ctx.apply(model_of(type_).stand_in, value) if type_ else value


def on_constants(ctx: Context, function: Any, args: Args, kwargs: Keywords, writes: bool) -> Value:
    args, kwargs = tuple(map(ctx.operand, args)), {k: ctx.operand(x) for k, x in kwargs.items()}
    is_store = function is operator.setitem
    type_ = None if is_store else primitives.infer(ctx, function, args, kwargs, active=False)
    # A method that returns nothing is there to change the object.
    if writes or (type_ == t.NONE and isinstance(function, Method)):
        regions = walk.regions(args[0])
        return ctx.emit(function, args, type_, kwargs, effect=Effect.VISIBLE, writes=regions)
    if type_ is t.UNKNOWN and function is getattr:
        return ctx.emit_opaque(function, args)
    return primitives.emit_numerical(ctx, function, args, kwargs)


@intrinsic(no_rule_for)
def refuse(ctx: Context, function: Value, detail: Value) -> Value:
    if isinstance(function, Const) and isinstance(detail, Const):
        ctx.refuse(primitives.no_rule(ctx, function.value, detail.value))
    ctx.emit(no_rule_for, (function, detail), effect=Effect.VISIBLE)
    raise Unreachable


@intrinsic(is_zero)
def is_literal_zero(ctx: Context, value: Value) -> Value:
    return Const(isinstance(value, Const) and bool(walk.numeric(value)) and value.value == 0)


@intrinsic(is_active)
def needs_derivative(ctx: Context, value: Value) -> Value:
    return Const(ctx.active(value))
