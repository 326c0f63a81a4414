"""Indexing, stores, attributes and methods of numbers and arrays."""

from __future__ import annotations

import operator
from contextlib import suppress
from typing import Any

import numpy as np

from srcdiff.composites.flat import Flat
from srcdiff.errors import UnsupportedError
from srcdiff.ir import syntax, types as t, walk
from srcdiff.ir.nodes import (
    EVERYTHING,
    NOTHING,
    Const,
    Effect,
    Method,
    Pack,
    Role,
    Value,
    Var,
    Zero,
)
from srcdiff.ir.types import Form, Numeric
from srcdiff.ops import is_basic, library, record_of, shapes
from srcdiff.ops.indexing import selection
from srcdiff.rules.registry import RULES
from srcdiff.runtime.arrays import survivors
from srcdiff.runtime.trees import is_plain_class
from srcdiff.specialize.control import merging
from srcdiff.specialize.library import primitives
from srcdiff.specialize.state import ITEM, Context, intrinsic, values as v


def index_operand(ctx: Context, index: Value) -> Value:
    """An index with each list that changes at run time replaced by an array of its own."""
    if isinstance(index, Pack) and issubclass(index.cls, tuple):
        return walk.pack(*(index_operand(ctx, item) for item in index.items))
    if isinstance(index, Var) and ctx.class_of(index) is list:
        type_ = ctx.load(index.type, ITEM)
        if isinstance(type_, Numeric) and type_.rank == 0 and type_.kinds <= {"i", "u"}:
            return ctx.apply(np.array, index, Const(np.intp))
    return ctx.operand(index)


def get_item(ctx: Context, array: Value, index: Value) -> Value:
    array, index = fuse_indices(array, index_operand(ctx, index))
    source = walk.numeric(array)
    assert source
    if source.is_python:
        ctx.throw(TypeError, "a Python number is not subscriptable")
    if ctx.class_of(index) is str:
        ctx.throw(IndexError, "an array of numbers cannot be indexed by a string")
    change, basic = selection(index)
    rank = None if source.rank is None or change is None else source.rank + change
    if rank is not None and rank < 0:
        ctx.throw(IndexError, "too many indices for array")
    keeps_array = any(walk.constant(leaf) == (...,) for leaf in walk.leaves(index))
    known_form = Form.ARRAY if rank or keeps_array else Form.SCALAR
    forms = [Form.SCALAR, Form.ARRAY] if rank is None else [known_form]
    variants = frozenset((form, dtype) for form in forms for dtype in source.dtypes)
    regions = t.NO_REGIONS if basic is False else source.regions
    if not basic or not source.is_array:
        regions |= {ctx.site()}
    active = ctx.active(array)
    stable = all(walk.numeric(var) for var in walk.variables(index))
    effect, role = Effect.PURE if stable else Effect.STATEFUL, Role.RULE if active else Role.PLAIN
    type_ = Numeric(variants, rank, regions, active)
    return ctx.emit(operator.getitem, (array, index), type_, effect=effect, role=role)


def fuse_indices(array: Value, index: Value) -> tuple[Value, Value]:
    """Turn `a[i][j]` into `a[i, j]`, which makes no view."""
    origin = array.origin if isinstance(array, Var) and not array.named else None
    if origin is None or origin.function is not operator.getitem or not is_basic(index):
        return array, index
    base, first = origin.args
    leading = first.items if isinstance(first, Pack) and first.cls is tuple else (first,)
    whole = all(i and i.is_scalar and i.kinds <= {"i", "u"} for i in map(walk.numeric, leading))
    if not (whole and walk.numeric(base) and origin.effect is Effect.PURE):
        return array, index
    rest = index.items if isinstance(index, Pack) and index.cls is tuple else (index,)
    return base, walk.pack(*leading, *rest)


def store(
    ctx: Context, array: Value, index: Value, value: Value, how: Any = operator.setitem
) -> Value:
    """Emit `array[index] = value`, or the in-place addition that `how` names."""
    if primitives.is_unknown(value) and ctx.active(array, value):
        operands = array, index, value
        return primitives.call_dynamic(ctx, Const(how), operands, {})
    if not walk.numeric(value) and not isinstance(value, Zero):
        value = ctx.apply(np.asarray, value)
    array, index = fuse_indices(array, index_operand(ctx, index))
    target = walk.numeric(array)
    assert target
    if target.may_be_inexact and ctx.active(value):
        for region in target.regions:
            ctx.facts.note(ctx.facts.active_regions, region)
    role = Role.STORE if ctx.active(array) else Role.PLAIN
    ctx.emit(how, (array, index, value), effect=Effect.VISIBLE, role=role, writes=target.regions)
    return NOTHING


@intrinsic(np.add.at, np.subtract.at, pass_function=True)
def add_at(ctx: Context, function: Any, array: Value, index: Value, value: Value) -> Value | None:
    if not walk.numeric(array):
        return primitives.call_dynamic(ctx, Const(function), (array, index, value), {})
    if function == np.subtract.at:
        value = ctx.apply(np.negative, value)
    return store(ctx, array, index, value, np.add.at)


def update(ctx: Context, function: Any, plain: Any, array: Value, value: Value) -> Value:
    """`array += value` and its kin, where `plain` is the operator without the assignment."""
    type_ = walk.numeric(array)
    assert type_
    if type_.is_scalar:
        return ctx.apply(plain, array, value)

    def in_place() -> Value:
        if plain in syntax.AS_UPDATE and walk.numeric(value):
            store(ctx, array, EVERYTHING, value, syntax.AS_UPDATE[plain])
        elif type_.may_be_inexact and ctx.active(array, value):
            store(ctx, array, EVERYTHING, ctx.apply(plain, array, value))
        else:
            ctx.emit(function, (array, value), effect=Effect.VISIBLE, writes=type_.regions)
        return array

    if type_.is_array:
        return in_place()
    is_array = ctx.emit(isinstance, (array, Const(np.ndarray)), t.BOOL)
    return merging.branch(ctx, is_array, in_place, lambda: ctx.apply(plain, array, value))


def attribute(ctx: Context, array: Value, name: str) -> Value:
    if walk.is_tensor(array):
        return ctx.apply(getattr, array, Const(name))
    if name in library.ARRAY_ATTRIBUTES:
        return ctx.apply(library.ARRAY_ATTRIBUTES[name], array)
    if name in ("itemsize", "nbytes"):
        return ctx.emit(getattr, (array, Const(name)), t.INT)
    if name in ("flags", "strides", "device"):
        return ctx.emit(getattr, (array, Const(name)), t.UNKNOWN, effect=Effect.STATEFUL)
    if name == "__class__":
        return ctx.apply(type, array)
    if name == "flat":
        return ctx.apply(Flat, array)
    bases = (base for cls in (np.ndarray, float, int) for base in cls.__mro__)
    member = next((vars(base)[name] for base in bases if name in vars(base)), None)
    if member is None:
        ctx.throw(AttributeError, f"a number or array has no attribute '{name}'")
    if callable(member):
        return v.bound(Const(Method(name)), array)
    if ctx.active(array):
        cause = f"`.{name}` of an array that needs a derivative has no rule."
        ctx.refuse(UnsupportedError(cause, "Use indexing or NumPy's functions instead."))
    return ctx.emit_opaque(getattr, (array, Const(name)))


def as_function(
    ctx: Context, name: str, args: tuple[Value, ...]
) -> tuple[Any, tuple[Value, ...]] | None:
    """The function, and its operands, that a call of an array's method amounts to."""
    function = library.ARRAY_METHODS.get(name)
    if record_of(function).takes_loose_items:
        loose = len(args) > 2 or (len(args) == 2 and getattr(walk.numeric(args[1]), "rank", 1) == 0)
        args = (args[0], walk.pack(*args[1:])) if loose else args
    return function and (function, args)


@intrinsic(np.shape)
def shape(ctx: Context, a: Value) -> Value | None:
    a = a.like or Const(0.0) if isinstance(a, Zero) else a
    type_ = walk.numeric(a)
    if type_ is None or type_.rank is None or type_.optional:
        lengths = ctx.container(tuple, t.INT)
        return ctx.emit(np.shape, (a,), lengths, effect=Effect.PURE if type_ else Effect.STATEFUL)
    return walk.pack(*(ctx.dimension(a, axis) for axis in range(type_.rank)))


@intrinsic(np.ndim)
def ndim(ctx: Context, a: Value) -> Value | None:
    type_ = walk.numeric(a)
    if type_ and type_.rank is not None:
        return Const(type_.rank)
    return ctx.emit(np.ndim, (a,), t.INT, effect=Effect.PURE if type_ else Effect.STATEFUL)


@intrinsic(np.size)
def size(ctx: Context, a: Value, axis: Value = NOTHING) -> Value | None:
    type_ = walk.numeric(a)
    if not walk.is_none(axis):
        return ctx.apply(operator.getitem, ctx.apply(np.shape, a), axis)
    if type_ and type_.rank in (0, 1):
        return ctx.dimension(a, 0) if type_.rank else Const(1)
    return ctx.emit(np.size, (a,), t.INT, effect=Effect.PURE if type_ else Effect.STATEFUL)


@intrinsic(np.squeeze)
def squeeze(ctx: Context, a: Value, /, axis: Value = NOTHING) -> Value | None:
    """Name the axes, so that the rank of the result is known."""
    shape = shapes.shape_of(a)
    if not (shape and walk.is_none(axis)) or any(dim.unit is None for dim in shape):
        return None
    units = tuple(axis for axis, dim in enumerate(shape) if dim.unit)
    return ctx.apply(np.squeeze, a, walk.literal(units[0] if len(units) == 1 else units))


@intrinsic(np.result_type)
def result_type(ctx: Context, a: Value, /, *others: Value) -> Value | None:
    if others:
        examples = [dtype_example(each) for each in (a, *others)]
        return Const(np.result_type(*examples)) if all(e is not None for e in examples) else None
    type_ = walk.numeric(a)
    if type_ and type_.dtype:
        return Const(np.dtype(type_.dtype))
    return ctx.emit(np.result_type, (a,), t.Opaque(np.dtype)) if type_ else None


def dtype_example(value: Value) -> Any:
    """Something that promotes as `value` does, or None. Python's numbers yield to arrays."""
    type_ = walk.numeric(value)
    if type_ is None:
        fixed = value.value if isinstance(value, Const) else None
        return fixed if isinstance(fixed, (type, np.dtype)) else None
    if len(type_.variants) > 1 or type_.dtype is None:
        return None
    return np.dtype(type_.dtype).type(1).item() if type_.is_python else np.dtype(type_.dtype)


@intrinsic(np.sign)
def real_sign(ctx: Context, x: Value, /) -> Value | None:
    """Only a complex sign has a derivative."""
    type_ = walk.numeric(x)
    if type_ is None or type_.may_be_complex or (np.sign, ctx.mode) in RULES.user_defined:
        return None
    return primitives.emit_numerical(ctx, np.sign, (x,), {})


@intrinsic(np.iscomplexobj, np.isrealobj, pass_function=True)
def is_complex(ctx: Context, function: Any, x: Value) -> Value | None:
    type_ = walk.numeric(x)
    ctx.taken_for_real += [] if ctx.frames and ctx.frames[-1].internal else walk.variables(x)
    if type_ and (type_.kinds == {"c"} or not type_.may_be_complex):
        return Const(type_.may_be_complex == (function is np.iscomplexobj))
    return ctx.emit(function, (x,), t.BOOL, effect=Effect.STATEFUL)


@intrinsic(np.asarray, np.asanyarray)
def as_array(ctx: Context, a: Value, dtype: Value = NOTHING) -> Value | None:
    """An array that already is what was asked for, or the one that a user's object gives."""
    if (cls := ctx.class_of(a)) and is_plain_class(cls) and hasattr(cls, "__array__"):
        return ctx.apply(np.asarray, ctx.apply(Method("__array__"), a), dtype)
    type_, wanted = walk.numeric(a), walk.constant(dtype)
    if type_ and type_.is_array and not type_.optional and wanted:
        given: Any = wanted[0]
        # What is no dtype at all is left for NumPy's own call to reject.
        with suppress(TypeError):
            return a if given is None or np.dtype(given).name == type_.dtype else None
    return None


@intrinsic(np.real, np.conj)
def real_part(ctx: Context, a: Value, /) -> Value | None:
    type_ = walk.numeric(a)
    ctx.taken_for_real += walk.variables(a)
    return a if type_ and not type_.may_be_complex and type_.is_scalar else None


@intrinsic(survivors)
def surviving(ctx: Context, shape: Value, index: Value) -> Value | None:
    """No sample index is sure to be in range, but the rank is that of the selection."""
    change = selection(index := index_operand(ctx, index))[0]
    if change is None or not isinstance(shape, Pack) or len(shape.items) + change < 1:
        return None
    type_ = Numeric(frozenset({(Form.ARRAY, "bool")}), len(shape.items) + change)
    return ctx.emit(survivors, (shape, index), ctx.fresh_array(type_))


@intrinsic(np.cross)
def cross(ctx: Context, a: Value, b: Value) -> Value | None:
    """Vectors in the plane give a lower rank, so kernels and batches take only those in space."""
    wants_ranks = ctx.is_native or ctx.externals.call.is_staged
    return ctx.apply(np.linalg.cross, a, b) if wants_ranks else None
