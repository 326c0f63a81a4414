"""What calls on tensors mean to the specialiser, and the types of their results.

To the rest of the core a tensor is a scalar. That holds for `+ - * /` and comparisons. Whatever
else would depend on it comes here first.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from srcdiff.interop.tensorflow import helpers
from srcdiff.ir import types as t, walk
from srcdiff.ir.nodes import FALSE, Args, Const, Effect, Keywords, Method, Value, Var
from srcdiff.ops import COMPARISONS, library
from srcdiff.rules.registry import RULES, Mode
from srcdiff.runtime import arguments, arrays, heap, tensors, trees
from srcdiff.specialize.library import primitives
from srcdiff.specialize.state import Context, values as v

NUMPY_PACKAGES = ("numpy", "scipy", "math", "cmath")
DTYPES = ("bool", "int64", "float32", "float64")
ANY_ARRAY = t.Numeric(frozenset((t.Form.ARRAY, name) for name in DTYPES), rank=None)
#: What stands for each of these when an operand is a tensor.
SPELLINGS: dict[Any, Any] = {
    **dict.fromkeys((operator.pow, pow), tf.pow),
    **dict.fromkeys((operator.abs, abs), tf.abs),
    operator.matmul: tf.matmul,
    operator.mod: tf.math.floormod,
    operator.floordiv: tf.math.floordiv,
    operator.getitem: helpers.take,
}


def call(ctx: Context, function: Any, args: Args, kwargs: Keywords) -> Value | None:
    """None if the general case is right."""
    if not (args and library.is_hashable(function)):
        return None
    operands = (*args, *kwargs.values())
    if function is tensors.conformed:
        return conformed(ctx, *args)
    if function is getattr and len(args) == 2 and walk.is_tensor(args[0]):
        return attribute(ctx, args[0], args[1].value) if isinstance(args[1], Const) else None
    if function is operator.getitem and ctx.class_of(args[0]) is tf.TensorShape:
        return ctx.emit(function, args, t.INT) if walk.numeric(args[1]) else None
    on_first = function in (operator.getitem, operator.setitem) or isinstance(function, Method)
    computes = library.is_numerical(function) and not on_first
    if computes and any(issubclass(ctx.class_of(x) or object, tf.Variable) for x in operands):
        return with_operands(ctx, function, args, kwargs, read)
    if function is arrays.unbroadcast and all(map(walk.numeric, args)):
        return fitted(ctx, *args) if any(map(walk.is_tensor, args)) else None
    if function in (isinstance, type, hasattr) and walk.is_tensor(args[0]):
        if function is isinstance and is_certain(args[0]) and are_numbers(args[1]):
            return FALSE
        return ctx.emit(function, args, t.UNKNOWN if function is type else t.BOOL)
    if not any(map(walk.is_tensor, walk.variables(*operands))) or tensors.is_pure(function):
        return None
    if on_first and not walk.numeric(args[0]):
        return None
    if function in SPELLINGS and (walk.is_tensor(args[0]) or not on_first):
        if any(map(is_certain, args[:1] if on_first else args)):
            return ctx.apply(SPELLINGS[function], *args, **kwargs)
        return primitives.call_dynamic(ctx, Const(function), args, kwargs)
    if function is np.array and walk.is_tensor(args[0]) and len(operands) == 1:
        return None
    if on_first and walk.is_tensor(args[0]):
        if function == Method("numpy"):
            return ctx.apply(operator.getitem, ctx.apply(np.array, args[0]), walk.pack())
        return unfollowed(ctx, function, args, kwargs)
    if on_first or library.module_of(function).partition(".")[0] in NUMPY_PACKAGES:
        return with_operands(ctx, function, args, kwargs, as_array)
    if function in library.STORES and walk.regions(args[0]):
        # An array leaves `+=` to the tensor, which makes a new value.
        return ctx.apply(getattr(operator, function.__name__[1:]), *args)
    return None


def are_numbers(classes: Value) -> bool:
    return all(getattr(x, "value", None) in (int, float, complex) for x in walk.leaves(classes))


def with_operands(
    ctx: Context,
    function: Any,
    args: Args,
    kwargs: Keywords,
    change: Callable[[Context, Value], Value],
) -> Value:
    changed = {name: change(ctx, value) for name, value in kwargs.items()}
    return ctx.apply(function, *(change(ctx, arg) for arg in args), **changed)


def as_array(ctx: Context, value: Value) -> Value:
    return walk.map_leaves(value, lambda x: ctx.apply(np.array, x) if walk.is_tensor(x) else x)


def is_certain(value: Value) -> bool:
    """Whether a value is a tensor on every path, and not a float on some."""
    return getattr(walk.numeric(value), "forms", None) == {t.Form.TENSOR}


def read(ctx: Context, value: Value) -> Value:
    """What a variable holds now."""
    if not issubclass(ctx.class_of(value) or object, tf.Variable):
        return value
    return ctx.emit(tf.convert_to_tensor, (value,), t.TENSOR, effect=Effect.STATEFUL)


def unfollowed(ctx: Context, function: Any, args: Args, kwargs: Keywords) -> Value:
    if ctx.active(*args, *kwargs.values()):
        error = primitives.no_rule(ctx, function, "a tensor")
        primitives.require_constant(ctx, (*args, *kwargs.values()), error)
    return primitives.call_opaque(ctx, function, args, kwargs)


def attribute(ctx: Context, tensor: Value, name: str) -> Value:
    if name == "shape" and is_certain(tensor):
        return ctx.emit(getattr, (tensor, Const(name)), t.Opaque(tf.TensorShape))
    if name in ("shape", "dtype", "ndim", "device"):
        type_ = t.INT if name == "ndim" else t.Opaque(np.dtype)
        return ctx.emit(getattr, (tensor, Const(name)), type_)
    if name == "numpy":
        return v.bound(Const(Method(name)), tensor)
    return unfollowed(ctx, getattr, (tensor, Const(name)), {})


def filled(ctx: Context, number: float, like: Value) -> Value:
    spelling = tf.ones_like if number else tf.zeros_like
    return ctx.apply(spelling, like) if is_certain(like) else summed(ctx, Const(number), like)


def fitted(ctx: Context, derivative: Value, like: Value) -> Value:
    """`derivative` with the class, shape and dtype of `like`. One of them may be a tensor."""
    if isinstance(derivative, Const) and derivative.value in (0, 1):
        return filled(ctx, derivative.value, like)
    are_tensors = is_certain(like) and is_certain(derivative)
    if are_tensors and shape_source(derivative) is shape_source(like):
        return derivative
    return summed(ctx, derivative, like)


def summed(ctx: Context, derivative: Value, like: Value) -> Value:
    origin = walk.origin(derivative)
    if origin and origin.function is helpers.unbroadcast and origin.args[1] is like:
        return derivative
    return shaped(ctx.apply(helpers.unbroadcast, derivative, like), like)


def conformed(ctx: Context, derivative: Value, like: Value) -> Value:
    """What a template gave for `like`, which has the right shape if it is a tensor at all."""
    both = is_certain(derivative) and is_certain(like)
    return shaped(derivative if both else fitted(ctx, derivative, like), like)


def shaped(derivative: Value, like: Value) -> Value:
    if isinstance(derivative, Var) and derivative.origin and derivative.origin.generated:
        derivative.shaped_like = shape_source(like)
    return derivative


def shape_source(value: Value) -> Value:
    """The earliest value that is known to have the same shape."""
    if not isinstance(value, Var):
        return value
    if value.shaped_like is None:
        op, sources = value.origin, set()
        if op and is_elementwise(op.function):
            operands = (*op.args, *op.kwargs.values())
            sources = {shape_source(x) for x in operands if not is_plain_scalar(x)}
        value.shaped_like = sources.pop() if len(sources) == 1 else value
    return value if value.shaped_like is value else shape_source(value.shaped_like)


def is_elementwise(function: Any) -> bool:
    rule = RULES.rule(function, Mode.REVERSE)
    return library.is_elementwise(function) or getattr(rule, "elementwise", False)


def is_plain_scalar(value: Value) -> bool:
    number = walk.numeric(value)
    return bool(number and number.is_scalar and not walk.is_tensor(value))


def result_type(function: Any, args: tuple[Value, ...]) -> t.Type | None:
    """None if no tensor is involved. What is not listed here gets no samples, and so no type."""
    numbers = list(map(walk.numeric, args))
    if function is helpers.unbroadcast:
        return numbers[1] or t.UNKNOWN
    if tensors.is_pure(function):
        return t.TENSOR
    if not any(map(walk.is_tensor, args)):
        return None
    if function in (trees.cast_like, arguments.conform_leaf, heap.distinct):
        return numbers[function is not heap.distinct] or t.UNKNOWN
    if function is np.array:
        return ANY_ARRAY
    if function is float:
        return t.FLOAT
    if library.is_elementwise(function) and all(numbers):
        if any(number and number.forms == {t.Form.TENSOR} for number in numbers):
            return t.INT_TENSOR if function in COMPARISONS else t.TENSOR
        if all(number and number.is_scalar for number in numbers):
            return t.join_all([t.FLOAT, *filter(None, numbers)])
    return t.UNKNOWN
