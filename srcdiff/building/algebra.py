"""Simplify derivative code as it is emitted.

Zeros, ones and signs fold away. A broadcast moves outwards through products, so that it is made
last or not at all. So does the mask of `keep`, and that is what makes an unselected entry exactly
zero beside an infinite slope; it therefore holds without `optimize` too.
"""

from __future__ import annotations

import math
import operator
from functools import partial, reduce
from typing import Any

import numpy as np

from srcdiff.building.emitter import Emitter
from srcdiff.ir import syntax, types as t, walk
from srcdiff.ir.nodes import FALSE, NOTHING, TRUE, Args, Const, Keywords, Op, Pack, Value, Var, Zero
from srcdiff.ops import COMPARISONS, library, record_of, shapes
from srcdiff.runtime import arrays, care

#: For floats, `math` is quicker than NumPy.
IN_BOTH = ("sin", "cos", "tan", "exp", "sqrt", "sinh", "cosh", "tanh", "log", "hypot")
MATH = {getattr(np, name): getattr(math, name) for name in IN_BOTH}
#: How many statements are searched for writes, to see that an operand is still intact.
LOOK_BACK = 16
#: Folding stops at results this large.
LARGEST_EXPONENT = 1024
TRANSPOSES = (np.transpose, np.matrix_transpose)
NEVER_NEGATIVE = (abs, len, math.fabs, math.exp, math.sqrt, math.hypot, math.cosh)


def derivative_dtype(type_: t.Numeric | None) -> np.dtype[Any]:
    names = sorted(type_.dtypes) if type_ else []
    inexact = [name for name in names if np.dtype(name).kind in "fc"]
    return np.result_type(*inexact or ["float64"])


def zeros(ctx: Emitter, like: Value | None) -> Value:
    if isinstance(like, Pack):
        return like.mapped(lambda item: zeros(ctx, item))
    if like and walk.is_tensor(like):
        return ctx.apply(arrays.unbroadcast, Const(0.0), like)
    type_ = walk.numeric(like)
    if like is None or (type_ and type_.is_scalar) or (isinstance(like, Const) and not type_):
        return zero(ctx)
    dtype = derivative_dtype(type_)
    options = {} if dtype == np.float64 else {"dtype": Const(dtype.type)}
    maker = care.dead_zeros if ctx.is_careful else np.zeros
    return ctx.apply(maker, short_shape(ctx, like), **options)


def zero(ctx: Emitter) -> Const:
    """The derivative of a number on which nothing depends."""
    return Const(care.DEAD if ctx.is_careful else 0.0)


def short_shape(ctx: Emitter, like: Value) -> Value:
    shape = ctx.apply(np.shape, like)
    return shape.items[0] if isinstance(shape, Pack) and len(shape.items) == 1 else shape


def total(ctx: Emitter, left: Value, right: Value) -> Value:
    """The sum of two contributions, either of which may be a structure of them."""
    if isinstance(left, Zero) or isinstance(right, Zero):
        return right if isinstance(left, Zero) else left
    first, second = ctx.items(left), ctx.items(right)
    if first is not None and second is not None:
        return walk.pack(*(total(ctx, a, b) for a, b in zip(first, second, strict=True)))
    return ctx.apply(operator.add, left, right)


def made_by(ctx: Emitter, value: Value, function: Any) -> Op | None:
    """The operation of derivative code that made `value`, if its operands are still intact."""
    origin = walk.origin(value)
    if origin is None or not origin.generated or origin.function is not function:
        return None
    memory = walk.regions(value, *origin.args)
    if ctx.changing.isdisjoint(memory):
        return origin
    for stmt in reversed(ctx.block.body[-LOOK_BACK:]):
        if stmt is origin:
            return origin
        if not isinstance(stmt, Op) or not memory.isdisjoint(stmt.writes):
            break
    return None


def number(value: Value) -> Any:
    return value.value if isinstance(value, Const) and walk.numeric(value) else None


def may_wrap(value: Value) -> bool:
    """NumPy's integers and flags wrap around, unless each operation on them has a float in it."""
    type_ = walk.numeric(value)
    variants = type_.variants if type_ else ()
    return any(form > t.Form.PYTHON and np.dtype(name).kind in "biu" for form, name in variants)


def simplify(ctx: Emitter, function: Any, args: Args, kwargs: Keywords) -> Value | None:
    if not library.is_hashable(function):
        return None
    if function is arrays.is_zero:
        return Const(isinstance(args[0], Zero))
    if any(isinstance(arg, Zero) for arg in args):
        return with_zero(ctx, function, args, kwargs)
    if function is arrays.unreduce:
        return unreduce(ctx, *args, **kwargs)
    if function is np.sum and args and (negated := made_by(ctx, args[0], operator.neg)):
        return ctx.apply(operator.neg, ctx.apply(np.sum, negated.args[0], *args[1:], **kwargs))
    if function is np.sum and args and (total := sum_of_copies(ctx, *args, **kwargs)):
        return total
    if kwargs or not args or not (first := walk.numeric(args[0])):
        return None
    if function is operator.getitem and first.is_python:
        # A seed is a float even where the rank of its value is not known.
        return ctx.apply(function, ctx.apply(np.asarray, args[0]), args[1])
    if function in (np.real, np.conj) and len(args) == 1 and not first.may_be_complex:
        return args[0]
    if function in (arrays.unbroadcast, arrays.astype, np.broadcast_to) and len(args) == 2:
        simpler = {arrays.unbroadcast: unbroadcast, arrays.astype: astype}.get(function, spread)
        return simpler(ctx, *args)
    if not all(map(walk.numeric, args)):
        return None
    is_python = all(x and x.is_python and not x.may_be_complex for x in map(walk.numeric, args))
    if function in MATH and is_python and (ctx.scalar_math or walk.constant(walk.pack(*args))):
        return fold(MATH[function], *args) or ctx.apply(MATH[function], *args)
    if function is arrays.divide:
        if not is_python or number(args[1]):
            return ctx.apply(operator.truediv, *args)
        return ctx.emit(syntax.float_divide, args, t.FLOAT)
    if function is arrays.power and is_python and is_complex_power(*args):
        if not ctx.is_native:
            return ctx.emit(arrays.real_power, args, t.FLOAT)
    exponent = number(args[-1])
    if function is arrays.power and (not is_python or (exponent is not None and exponent >= 0)):
        return ctx.apply(operator.pow, *args)
    if function is arrays.keep:
        return keep(ctx, *args)
    if function is np.where and len(args) == 3 and all(shapes.shape_of(x) == () for x in args):
        return select(ctx, *args)
    if function is operator.pow and number(args[1]) == 1:
        return args[0]
    if function in TRANSPOSES and len(args) == 1 and first.rank == 2:
        if (view := walk.origin(args[0], *TRANSPOSES)) and len(view.args) == 1 and not view.kwargs:
            return view.args[0] if walk.regions(view.args[0]) == first.regions else None
    if function in (operator.neg, np.conj) and (inner := made_by(ctx, args[0], function)):
        return inner.args[0]
    if walk.constant(walk.pack(*args)):
        return None
    conjugated = [made_by(ctx, arg, np.conj) for arg in args]
    if function in (operator.add, operator.sub, operator.neg, np.real) and all(conjugated):
        # `conj(a) + conj(b)` becomes `conj(a + b)`, which the next template's `conj` cancels.
        plain = ctx.apply(function, *(op.args[0] for op in conjugated if op))
        return plain if function is np.real else ctx.apply(np.conj, plain)
    if function in (operator.add, operator.sub):
        return add(ctx, function, *args)
    if function in (operator.mul, operator.truediv, operator.neg):
        return scale(ctx, function, args)
    return without_broadcast(ctx, function, args) if function in COMPARISONS else None


def sum_of_copies(ctx: Emitter, array: Value, /, *axis: Value, **options: Value) -> Value | None:
    """The whole sum of one number that has been broadcast."""
    wide = made_by(ctx, array, np.broadcast_to)
    if axis or options or not (wide and isinstance(shape := wide.args[1], Pack) and shape.items):
        return None
    each = number(wide.args[0])
    if type(each) is not float or not math.isfinite(each):
        return None
    return reduce(partial(ctx.apply, operator.mul), shape.items, wide.args[0])


def without_broadcast(ctx: Emitter, function: Any, args: Args) -> Value | None:
    """An elementwise operation on two operands, one of which it would broadcast anyway."""
    for position, (side, other) in enumerate((args, args[::-1])):
        if (wide := made_by(ctx, side, np.broadcast_to)) and covers(ctx, other, side):
            operands = (other, wide.args[0]) if position else (wide.args[0], other)
            return ctx.apply(function, *operands)
    return None


def with_zero(ctx: Emitter, function: Any, args: Args, kwargs: Keywords) -> Value | None:
    first = isinstance(args[0], Zero)
    if function in (operator.add, operator.iadd):
        return args[1] if first else args[0]
    if function in (operator.sub, operator.isub):
        return ctx.apply(operator.neg, args[1]) if first else args[0]
    is_product = function in (operator.mul, operator.matmul, arrays.keep)
    if is_product or (first and record_of(function).keeps_zero):
        is_same = first and function is operator.neg
        return args[0] if is_same else Zero(shaped_like(ctx, function, args))
    if function in (np.shape, operator.is_, operator.is_not) or not library.is_numerical(function):
        return None
    return ctx.apply(function, *map(ctx.operand, args), **kwargs)


def shaped_like(ctx: Emitter, function: Any, args: Args) -> Value | None:
    """A value with the shape that an operation on a zero would have. Nothing ever computes it."""
    likes = tuple((arg.like or Const(0.0)) if isinstance(arg, Zero) else arg for arg in args)
    return ctx.apply(function, *likes) if all(map(walk.numeric, likes)) else None


def select(ctx: Emitter, condition: Value, chosen: Value, other: Value) -> Value:
    if isinstance(condition, Const):
        return chosen if condition.value else other
    type_ = t.join(ctx.type_of(chosen), ctx.type_of(other))
    return ctx.emit(syntax.select, (condition, chosen, other), type_)


def keep(ctx: Emitter, mask: Value, value: Value) -> Value | None:
    if inner := made_by(ctx, value, arrays.keep):
        if inner.args[0] is mask:
            return value
        return ctx.apply(arrays.keep, ctx.apply(operator.and_, mask, inner.args[0]), inner.args[1])
    if (inner := made_by(ctx, value, np.broadcast_to)) and covers(ctx, mask, value):
        return ctx.apply(arrays.keep, mask, inner.args[0])
    if shapes.shape_of(mask) == () == shapes.shape_of(value):
        type_ = t.join(ctx.type_of(value), t.FLOAT)
        if (given := walk.numeric(value)) and given.is_scalar:
            return ctx.emit(arrays.keep, (mask, value), type_)
    return None


def covers(ctx: Emitter, part: Value, whole: Value) -> bool:
    """Whether broadcasting `part` against `whole` certainly leaves its shape as it is."""
    first, second = shapes.shape_of(part), shapes.shape_of(whole)
    if first is None or second is None:
        return False
    return shapes.fills_shape(first, shapes.broadcast([first, second]))


def add(ctx: Emitter, function: Any, left: Value, right: Value) -> Value | None:
    opposite = operator.sub if function is operator.add else operator.add
    if number(right) == 0:
        return left
    if type(number(right)) is float and number(right) < 0:
        return ctx.apply(opposite, left, Const(-number(right)))
    if number(left) == 0:
        return right if function is operator.add else ctx.apply(operator.neg, right)
    masks = [made_by(ctx, side, arrays.keep) for side in (left, right)]
    if masks[0] and masks[1]:
        first, second = masks[0].args, masks[1].args
        if first[0] is second[0]:
            return ctx.apply(arrays.keep, first[0], ctx.apply(function, first[1], second[1]))
        both = ctx.compute(function, left, right)
        return ctx.apply(arrays.keep, ctx.apply(operator.or_, first[0], second[0]), both)
    if function is operator.add and is_same_product(ctx, left, right):
        return ctx.apply(operator.mul, Const(2), left)
    if negated := made_by(ctx, right, operator.neg):
        twin = made_by(ctx, left, operator.neg) if function is operator.add else None
        if twin and is_same_product(ctx, twin.args[0], negated.args[0]):
            return ctx.apply(operator.mul, Const(-2), negated.args[0])
        return ctx.apply(opposite, left, negated.args[0])
    if function is operator.add and (negated := made_by(ctx, left, operator.neg)):
        return ctx.apply(operator.sub, right, negated.args[0])
    if positive := without_sign(ctx, right):
        return ctx.apply(opposite, left, positive)
    return without_broadcast(ctx, function, (left, right))


def without_sign(ctx: Emitter, value: Value) -> Value | None:
    """Minus a product, if its factor is a negative constant."""
    product = made_by(ctx, value, operator.mul)
    factor = product and number(product.args[0])
    if product and isinstance(factor, (int, float)) and factor < 0:
        return ctx.apply(operator.mul, Const(-factor), product.args[1])
    return None


def is_same_product(ctx: Emitter, left: Value, right: Value) -> bool:
    first, second = (made_by(ctx, side, operator.mul) for side in (left, right))
    return left is right or bool(first and second and all(map(walk.same, first.args, second.args)))


def scale(ctx: Emitter, function: Any, args: Args) -> Value | None:
    """A product, quotient or negation, which is linear in each of its leading operands."""
    linear_in = range(len(args) if function is operator.mul else 1)

    def with_operand(position: int, operand: Value) -> Value:
        return ctx.apply(function, *args[:position], operand, *args[position + 1 :])

    for position in linear_in:
        if kept := made_by(ctx, args[position], arrays.keep):
            return ctx.apply(arrays.keep, kept.args[0], with_operand(position, kept.args[1]))
        if wide := made_by(ctx, args[position], np.broadcast_to):
            others = [arg for i, arg in enumerate(args) if i != position]
            if others and covers(ctx, others[0], args[position]):
                return with_operand(position, wide.args[0])
            if not others or covers(ctx, args[position], others[0]):
                narrow = with_operand(position, wide.args[0])
                return ctx.apply(np.broadcast_to, narrow, wide.args[1])
    if function is operator.neg:
        product = made_by(ctx, args[0], operator.mul)
        if product and (factor := number(product.args[0])) is not None:
            return ctx.apply(operator.mul, Const(-factor), product.args[1])
        return None
    if any(map(may_wrap, args)):
        return None
    for position in range(2):
        factor, other = number(args[position]), args[1 - position]
        if factor in (1, -1) and position in (range(2) if function is operator.mul else [1]):
            return other if factor == 1 else ctx.apply(operator.neg, other)
    for position in range(2):
        if negated := made_by(ctx, args[position], operator.neg):
            return ctx.apply(operator.neg, with_operand(position, negated.args[0]))
    return gather_constants(ctx, *args) if function is operator.mul else None


def gather_constants(ctx: Emitter, left: Value, right: Value) -> Value | None:
    if number(right) is not None:
        return None if number(left) is not None else ctx.apply(operator.mul, right, left)
    inner = made_by(ctx, right, operator.mul)
    if inner and (factor := number(inner.args[0])) is not None and not may_wrap(inner.args[1]):
        # Scaling the scalar first spares an array operation.
        is_scalar = shapes.shape_of(left) == ()
        if number(left) is not None or (is_scalar and shapes.shape_of(inner.args[1]) != ()):
            scalar = ctx.apply(operator.mul, Const(factor), left)
            return ctx.apply(operator.mul, scalar, inner.args[1])
    return None


def as_shape(ctx: Emitter, like: Value) -> Value:
    return like if ctx.class_of(like) is tuple else ctx.apply(np.shape, like)


def lengths(shape: Value) -> tuple[Any, ...] | None:
    return tuple(map(shapes.length, shape.items)) if isinstance(shape, Pack) else None


def spread(ctx: Emitter, value: Value, shape: Value) -> Value | None:
    """`np.broadcast_to`."""
    if shapes.fills_shape(shapes.shape_of(value), lengths(shape)):
        return value
    inner = made_by(ctx, value, np.broadcast_to)
    return ctx.apply(np.broadcast_to, inner.args[0], shape) if inner else None


def unbroadcast(ctx: Emitter, gradient: Value, like: Value) -> Value | None:
    if all(x and x.rank == 0 and x.kinds == {"f"} for x in map(walk.numeric, (gradient, like))):
        return gradient
    if (wanted := walk.numeric(like)) and not wanted.may_be_complex:
        gradient = ctx.apply(np.real, gradient)
    shape = as_shape(ctx, like)
    have, want = shapes.shape_of(gradient), lengths(shape)
    if want == () and have != ():
        return ctx.apply(np.sum, gradient)
    if have is not None and want is not None and len(have) >= len(want):
        extra = len(have) - len(want)
        pairs = list(zip(want, have[extra:], strict=True))
        stretched = [i for i, (part, whole) in enumerate(pairs) if not shapes.fills(part, whole)]
        grows = any(b.unit is not False and a != b and not a.unit for a, b in pairs)
        if all(want[i].unit for i in stretched) and not grows:
            if extra:
                gradient = ctx.apply(np.sum, gradient, axis=axes(range(extra)))
            if stretched:
                gradient = ctx.apply(np.sum, gradient, axis=axes(stretched), keepdims=TRUE)
            return gradient
    return None if shape is like else ctx.apply(arrays.unbroadcast, gradient, shape)


def axes(positions: Any) -> Value:
    return walk.literal(positions[0] if len(positions) == 1 else tuple(positions))


def unreduce(
    ctx: Emitter, gradient: Value, like: Value, axis: Value = NOTHING, keepdims: Value = FALSE
) -> Value:
    shape, axis_, keep_ = as_shape(ctx, like), walk.constant(axis), walk.constant(keepdims)
    if axis_ is None or keep_ is None:
        operands = gradient, shape, axis, keepdims
        return ctx.emit(arrays.unreduce, operands, spread_type(ctx, gradient, shape))
    if axis_[0] not in (None, 0) and not keep_[0] and shapes.shape_of(gradient) != ():
        wide = made_by(ctx, gradient, np.broadcast_to)
        scalar = wide and shapes.shape_of(wide.args[0]) == ()
        gradient = wide.args[0] if wide and scalar else ctx.apply(np.expand_dims, gradient, axis)
    return ctx.apply(np.broadcast_to, gradient, shape)


def spread_type(ctx: Emitter, gradient: Value, shape: Value) -> t.Type:
    type_ = walk.numeric(gradient)
    if type_ is None:
        return t.UNKNOWN
    variants = frozenset((t.Form.ARRAY, dtype) for dtype in type_.dtypes)
    rank = len(shape.items) if isinstance(shape, Pack) else None
    return ctx.fresh_array(t.Numeric(variants, rank), gradient)


def astype(ctx: Emitter, value: Value, like: Value) -> Value | None:
    dtype = ctx.apply(np.result_type, like) if walk.numeric(like) else like
    type_ = walk.numeric(value)
    if type_ and isinstance(dtype, Const) and np.dtype(dtype.value).name == type_.dtype:
        return value
    return None if dtype is like else ctx.apply(arrays.astype, value, dtype)


def fold(function: Any, *operands: Value) -> Value | None:
    known: Any = walk.constant(walk.pack(*operands))
    if known is None or not all(isinstance(each, Const) for each in operands):
        return None
    repeats_text = function is operator.mul and not all(map(walk.numeric, operands))
    if function in (operator.pow, operator.lshift, pow) or repeats_text:
        if any(isinstance(each, int) and abs(each) > LARGEST_EXPONENT for each in known[0][1:]):
            return None
    try:
        with np.errstate(all="raise"):
            return walk.literal(function(*known[0]))
    except (ArithmeticError, TypeError, ValueError):
        return None


def is_complex_power(base: Value, exponent: Value) -> bool:
    """Whether Python's `**` may make a complex number of these, as of `(-1.0) ** 0.5`."""
    first, second = walk.numeric(base), walk.numeric(exponent)
    if not (first and second) or t.Form.PYTHON not in first.forms & second.forms:
        return False
    if isinstance(exponent, Const) and exponent.value == np.real(exponent.value) // 1:
        return False
    return second.may_be_inexact and not first.may_be_complex and not is_never_negative(base)


def is_never_negative(value: Value, depth: int = 8) -> bool:
    if isinstance(value, Const):
        return isinstance(value.value, (int, float)) and value.value >= 0
    origin = value.origin if isinstance(value, Var) and depth else None
    if origin is None:
        return False
    function, args = origin.function, origin.args
    if function is operator.pow and isinstance(args[1], Const) and args[1].value in (2, 4):
        return True
    if function is operator.mul and args[0] is args[1]:
        return True
    if function in (operator.add, operator.mul, operator.truediv):
        return all(is_never_negative(arg, depth - 1) for arg in args)
    return function in NEVER_NEGATIVE
