"""Operators, by Python's own protocol: on numbers, sequences and objects with special methods."""

from __future__ import annotations

import operator
from collections import deque
from enum import IntEnum
from fractions import Fraction
from functools import partial
from types import FunctionType
from typing import Any

import numpy as np

from srcdiff.building.algebra import fold
from srcdiff.errors import UnsupportedError
from srcdiff.externals.paths import Path
from srcdiff.ir import types as t, unions, walk
from srcdiff.ir.nodes import NOTHING, TRUE, Const, Effect, Method, Pack, Value, Var, Zero
from srcdiff.ops import BITWISE, COMPARISONS, having, record_of
from srcdiff.rules.registry import RULES
from srcdiff.runtime.origins import is_library_function
from srcdiff.specialize import prelude
from srcdiff.specialize.calls import with_rules
from srcdiff.specialize.control import sequences
from srcdiff.specialize.data import arrays, containers, powers
from srcdiff.specialize.iterators import iteration
from srcdiff.specialize.library import primitives
from srcdiff.specialize.state import Context, externals as ext, intrinsic, values as v

BINARY: tuple[str, ...] = ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "matmul")
BINARY += ("and_", "or_", "xor", "lshift", "rshift")
SET_OPERATORS = (operator.or_, operator.and_, operator.sub, operator.xor)
MIRRORED = {"lt": "gt", "gt": "lt", "le": "ge", "ge": "le", "eq": "eq", "ne": "ne"}


def stem(function: Any) -> str:
    return str(function.__name__).rstrip("_")


def special_method(ctx: Context, name: str, owner: Value, *args: Value) -> Value | None:
    """The result of a special method that is the user's, or has a rule. None if there is none."""
    cls = None if isinstance(owner, Const) else ctx.class_of(owner)
    method = getattr(cls, name, None) if cls else None
    generated = isinstance(method, FunctionType) and method.__code__.co_filename == "<string>"
    # A dataclass's comparisons are made by `exec`, but so may any method of the user's be.
    generated &= name.strip("_") in ("eq", "ne", "lt", "le", "gt", "ge", "hash", "repr")
    users = isinstance(method, FunctionType) and not is_library_function(method) and not generated
    if not (users or RULES.knows(method) or (method and primitives.is_stand_in(ctx, owner))):
        return None
    result = ctx.apply(Method(name), owner, *args)
    return None if walk.constant(result) == (NotImplemented,) else result


def overrides(cls: type | None, base: type | None, method: str) -> bool:
    """Whether the right operand goes first, as a subclass with a reflected method of its own."""
    is_subclass = bool(cls and base and issubclass(cls, base))
    return is_subclass and getattr(cls, method, None) is not getattr(base, method, None)


def on_numbers(ctx: Context, function: Any, *operands: Value) -> Value:
    is_constant = function in COMPARISONS or function in BITWISE or RULES.is_constant(function)
    if is_constant or not ctx.active(*operands):
        return primitives.emit_numerical(ctx, function, operands, {})
    return with_rules.call_with_rule(ctx, function, operands, {})


def on_others(ctx: Context, function: Any, *operands: Value) -> Value:
    """An operator on objects that the compiler does not look inside."""
    if with_rules.must_wait(ctx, operands):
        return primitives.call_on_unknown(ctx, function, *operands)
    if all(walk.is_none(each) or walk.numeric(each) for each in operands):
        ctx.throw(TypeError, f"unsupported operand type for {stem(function)}: 'NoneType'")
    if ctx.active(*operands):
        kinds = " and ".join(f"`{cls.__name__}`" for cls in map(ctx.class_of, operands) if cls)
        error = primitives.no_rule(ctx, function, kinds)
        if any(issubclass(ctx.class_of(each) or object, np.ndarray) for each in operands):
            error = UnsupportedError(error.cause, "Convert it with np.asarray.", ctx.where)
        primitives.require_constant(ctx, operands, error)
    return ctx.emit_opaque(function, operands)


def sequence_class(ctx: Context, value: Value) -> type | None:
    cls = ctx.class_of(value)
    return next((base for base in (tuple, list) if cls and issubclass(cls, base)), None)


def may_be_array(value: Value) -> bool:
    type_ = walk.numeric(value)
    return bool(type_ and not type_.is_scalar)


def is_numpy(value: Value) -> bool:
    type_ = walk.numeric(value)
    return bool(type_ and not type_.is_python)


def as_number(ctx: Context, value: Value, partner: Value) -> Value | None:
    """What a member of an `IntEnum`, or a fraction, becomes in arithmetic with a float."""
    cls, number = ctx.class_of(value), walk.numeric(partner)
    if not (cls and number and number.dtypes == {"float64"}):
        return None
    if issubclass(cls, IntEnum):
        return ctx.emit(int, (value,), t.INT)
    # With an array, a fraction makes an array of objects.
    return ctx.emit(float, (value,), t.FLOAT) if cls is Fraction and number.is_scalar else None


def mixes_text(ctx: Context, function: Any, left: Value, right: Value) -> bool:
    """Whether this is arithmetic on text and a number, other than formatting or repeating."""
    text, number = (
        (left, walk.numeric(right)) if walk.numeric(right) else (right, walk.numeric(left))
    )
    if not (number and number.is_scalar and ctx.class_of(text) is str):
        return False
    if function is operator.mul:
        return all(np.dtype(dtype).kind in "fc" for dtype in number.dtypes)
    return not (function is operator.mod and text is left)


@intrinsic(*(getattr(operator, name) for name in BINARY), pow, pass_function=True)
def binary(ctx: Context, function: Any, left: Value, right: Value) -> Value:
    function = operator.pow if function is pow else function
    if folded := fold(function, left, right):
        return folded
    if walk.numeric(left) and walk.numeric(right):
        emit = partial(on_numbers, ctx, function, left, right)
        return powers.raised(ctx, emit, left, right) if function is operator.pow else emit()
    cls, reflected = ctx.class_of(right), f"__r{stem(function)}__"
    if overrides(cls, ctx.class_of(left), reflected):
        if result := special_method(ctx, reflected, right, left):
            return result
    if result := special_method(ctx, f"__{stem(function)}__", left, right):
        return result
    # In `array + obj` NumPy broadcasts the object, unless its class opts out.
    asks = hasattr(cls, "__array_priority__") or hasattr(cls, "__array_ufunc__")
    defers = asks or not may_be_array(left)
    if defers and (result := special_method(ctx, reflected, right, left)):
        return result
    first, second = sequence_class(ctx, left), sequence_class(ctx, right)
    if function is operator.add and first and first is second:
        return containers.concatenate(ctx, first, left, right)
    for cls, sequence, other in ((first, left, right), (second, right, left)):
        if cls and (number := walk.numeric(other)):
            if function is operator.mul and number.is_scalar and not number.may_be_inexact:
                return containers.repeat(ctx, cls, sequence, other)
            if not number.is_python:
                operands = (ctx.apply(np.asarray, x) if x is sequence else x for x in (left, right))
                return ctx.apply(function, *operands)
    if walk.numeric(left) and (plain := as_number(ctx, right, left)):
        return ctx.apply(function, left, plain)
    if walk.numeric(right) and (plain := as_number(ctx, left, right)):
        return ctx.apply(function, plain, right)
    if function in SET_OPERATORS and all(
        ctx.class_of(x) in (set, frozenset) for x in (left, right)
    ):
        return containers.combine_sets(ctx, function, left, right)
    if mixes_text(ctx, function, left, right):
        ctx.throw(TypeError, f"unsupported operand type for {stem(function)}: 'str'")
    if ctx.class_of(left) is str:
        return ctx.emit(function, (left, right), t.Opaque(str), effect=Effect.STATEFUL)
    if function is operator.or_ and ctx.class_of(left) is dict:
        merged = ctx.apply(dict, left)
        ctx.apply(prelude.update, merged, right)
        return merged
    return on_others(ctx, function, left, right)


@intrinsic(*having("updates_by"), pass_function=True)
def in_place(ctx: Context, function: Any, left: Value, right: Value) -> Value:
    plain, cls = record_of(function).updates_by, ctx.class_of(left)
    number = walk.numeric(left)
    if number and not (primitives.is_unknown(right) and ctx.active(left, right)):
        return arrays.update(ctx, function, plain, left, right)
    if cls is None:
        if number and number.is_scalar:
            return ctx.apply(plain, left, right)
        return primitives.call_dynamic(ctx, Const(function), (left, right), {})
    if result := special_method(ctx, f"__{stem(function)}__", left, right):
        return result
    if issubclass(cls, (list, deque)) and plain is operator.add and is_numpy(right):
        # Python asks NumPy's `__radd__` before it extends a sequence.
        return ctx.apply(plain, ctx.apply(np.asarray, left), right)
    if issubclass(cls, (list, deque)) and plain is operator.add:
        ctx.apply(prelude.extend, left, right)
    elif issubclass(cls, list) and plain is operator.mul:
        whole = Pack(slice, (NOTHING,) * 3)
        ctx.apply(operator.setitem, left, whole, ctx.apply(plain, left, right))
    elif issubclass(cls, dict) and plain is operator.or_:
        ctx.apply(prelude.update, left, right)
    elif hasattr(cls, f"__{stem(function)}__"):
        return primitives.call_library(ctx, Method(f"__{stem(function)}__"), (left, right), {})
    else:
        return ctx.apply(plain, left, right)
    return left


@intrinsic(operator.neg, operator.pos, operator.invert, operator.abs, abs, pass_function=True)
def unary(ctx: Context, function: Any, operand: Value) -> Value:
    function = abs if function is operator.abs else function
    if walk.numeric(operand):
        return fold(function, operand) or on_numbers(ctx, function, operand)
    result = special_method(ctx, f"__{stem(function)}__", operand)
    return result or on_others(ctx, function, operand)


@intrinsic(*COMPARISONS, pass_function=True)
def compare(ctx: Context, function: Any, left: Value, right: Value) -> Value:
    axis = left.length_of if isinstance(left, Var) else None
    is_one = isinstance(right, Const) and type(right.value) is int and right.value == 1
    if axis and axis.unit is False and is_one and function in (operator.eq, operator.ne):
        # `len(x) == 1` folds, since the guards fix which axes have length 1.
        return Const(function is operator.ne)
    if walk.numeric(left) and walk.numeric(right):
        return fold(function, left, right) or on_numbers(ctx, function, left, right)
    name = function.__name__
    result = special_method(ctx, f"__{name}__", left, right)
    if result := result or special_method(ctx, f"__{MIRRORED[name]}__", right, left):
        return result
    operands = ctx.operand(left), ctx.operand(right)
    known: Any = walk.constant(walk.pack(*operands))
    if known and (name in ("eq", "ne") or type(known[0][0]) is type(known[0][1])):
        return Const(function(*known[0]))
    if any(map(may_be_array, operands)):
        return primitives.emit_numerical(ctx, function, operands, {})
    type_ = t.UNKNOWN if any(is_foreign(ctx, each) for each in operands) else t.BOOL
    return ctx.emit(function, operands, type_, effect=primitives.purity(function, operands))


def is_foreign(ctx: Context, value: Value) -> bool:
    """Whether a value may be an array, or something else whose comparisons are not booleans."""
    type_ = value.type if isinstance(value, Var) else None
    return type_ is t.UNKNOWN or (isinstance(type_, t.Opaque) and not primitives.is_inert(type_))


@intrinsic(operator.is_, operator.is_not, pass_function=True)
def identical(ctx: Context, function: Any, left: Value, right: Value) -> Value:
    same = is_same_object(ctx, left, right)
    if same is not None:
        return Const(same == (function is operator.is_))
    # Asked again in the backward pass, it might meet copies of the arrays.
    on_arrays = may_be_array(left) and may_be_array(right)
    effect = Effect.STATEFUL if on_arrays else Effect.PURE
    return ctx.emit(function, (left, right), t.BOOL, effect=effect)


def is_same_object(ctx: Context, left: Value, right: Value) -> bool | None:
    if isinstance(left, Const) and isinstance(right, Const):
        return left.value is right.value
    if left is right or (isinstance(left, v.Virtual) and left == right):
        return True
    if union := unions.union_in(left) or unions.union_in(right):
        other = right if unions.union_in(left) else left
        classes = {cls for option in union.options for cls in unions.classes_of(option)}
        is_absent = isinstance(other, Const) and type(other.value) not in classes
        ctx.require_identity(other)
        return False if is_absent or isinstance(other, (v.Virtual, v.Closure, Zero)) else None
    if not isinstance(left, Const) and not isinstance(right, Const):
        ctx.require_identity(left)
        ctx.require_identity(right)
        if are_made_apart(*(getattr(each, "type", None) for each in (left, right))):
            return False
    for one, other in ((left, right), (right, left)):
        optional = any(getattr(getattr(x, "type", None), "optional", False) for x in (one, other))
        if walk.numeric(one) and ctx.class_of(other) and not optional:
            return False
        if isinstance(one, (v.Virtual, v.Closure, Zero)):
            return False
        if isinstance(one, Pack) and ctx.class_of(other) not in (None, ctx.class_of(one)):
            return False
        number = None if optional else walk.numeric(one)
        if number and number.is_array and isinstance(other, Const):
            return None if isinstance(other.value, np.ndarray) else False
        if isinstance(one, Const) and not walk.numeric(one) and not isinstance(one.value, str):
            type_ = other.type if isinstance(other, Var) else None
            if one.value is None and getattr(type_, "optional", False):
                return None
            if type_ is not t.UNKNOWN and ctx.class_of(other) is not type(one.value):
                return False
    return None


def are_made_apart(left: t.Type | None, right: t.Type | None) -> bool:
    """Two paths may lead to one object, but what the function makes is always new."""
    if not (isinstance(left, t.Ref) and isinstance(right, t.Ref)) or issubclass(left.cls, tuple):
        return False
    are_outside = (any(isinstance(site, Path) for site in each.sites) for each in (left, right))
    may_be_none = left.optional and right.optional
    is_new = left.cls not in (frozenset, *ext.CALLBACKS) and not hasattr(left.cls, "__next__")
    return is_new and left.sites.isdisjoint(right.sites) and not (may_be_none or all(are_outside))


@intrinsic(bool)
def python_bool(ctx: Context, value: Value, /) -> Value:
    """A branch takes NumPy's flags as they are, but they neither add nor index like Python's."""
    flag = truth(ctx, value)
    return ctx.emit(bool, (flag,), t.BOOL) if is_numpy(flag) else flag


@intrinsic(operator.truth)
def truth(ctx: Context, value: Value, /) -> Value:
    if isinstance(value, Const):
        return Const(bool(value.value))
    if number := walk.numeric(value):
        is_flag = number.is_scalar and number.dtypes == {"bool"} and not number.optional
        return value if is_flag else ctx.emit(bool, (value,), t.BOOL)
    if isinstance(value, Var) and getattr(value.type, "optional", False):
        return ctx.emit(bool, (value,), t.BOOL, effect=Effect.STATEFUL)
    for name in ("__bool__", "__len__"):
        if result := special_method(ctx, name, value):
            return truth(ctx, result)
    cls = ctx.class_of(value)
    if cls and not hasattr(cls, "__len__") and not hasattr(cls, "__bool__"):
        return TRUE
    if isinstance(value, (Pack, v.Virtual)):
        return truth(ctx, ctx.apply(len, value))
    return ctx.emit(bool, (value,), t.BOOL, effect=Effect.STATEFUL)


@intrinsic(operator.not_)
def negation(ctx: Context, value: Value) -> Value:
    flag = truth(ctx, value)
    return fold(operator.not_, flag) or ctx.emit(operator.not_, (flag,), t.BOOL)


@intrinsic(operator.contains)
def contains(ctx: Context, container: Value, item: Value) -> Value:
    if result := special_method(ctx, "__contains__", container, item):
        return truth(ctx, result)
    key, entries = sequences.fixed_key(item), sequences.static_entries(ctx, container)
    if entries is not None:
        container = walk.pack(*map(walk.literal, entries))
    elif iteration.is_lazy(container):
        return ctx.apply(prelude.is_among, item, container)
    elif isinstance(container, v.Virtual) and container.cls in sequences.DICT_VIEWS.values():
        container = ctx.apply(tuple, container)
    known: Any = walk.constant(container := ctx.operand(container))
    if key and known:
        return Const(key[0] in known[0])
    return ctx.emit(operator.contains, (container, item), t.BOOL, effect=Effect.STATEFUL)
