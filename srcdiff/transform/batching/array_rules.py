"""Batching rules for arithmetic, conversions, shapes, joins and functions along axes."""

from __future__ import annotations

import math
import operator
from typing import Any

import numpy as np

from srcdiff.ir import syntax, types as t, walk
from srcdiff.ir.nodes import FALSE, Const, Method, Pack, Value, Var
from srcdiff.runtime import arrays, heap, trees
from srcdiff.runtime.numerics.order_statistics import knots_passed
from srcdiff.transform.batching.operands import (
    LAST,
    NONE,
    Operands,
    batches,
    fixed,
    from_start,
    require,
)

ZERO, ONE, LAST_BUT_ONE, BY_ROWS = Const(0), Const(1), Const(-2), Const("C")
#: NumPy's names for the functions of `math` that it calls otherwise.
RENAMED = {f"a{name}": f"arc{name}" for name in "sin cos tan tan2 sinh cosh tanh".split()}  # noqa: SIM905
SAME_NAMES = "sin cos tan sinh cosh tanh exp expm1 log log1p log2 log10 sqrt hypot fabs copysign"
#: For each function of numbers alone, the one that takes arrays.
ON_ARRAYS: dict[Any, Any] = {
    **{getattr(math, name): getattr(np, name) for name in SAME_NAMES.split()},
    **{getattr(math, name): getattr(np, other) for name, other in RENAMED.items()},
    **{math.isnan: np.isnan, math.isinf: np.isinf, math.isfinite: np.isfinite},
    **dict.fromkeys((math.pow, pow, arrays.real_power), operator.pow),
    **{operator.not_: np.logical_not, syntax.select: np.where, syntax.float_divide: np.divide},
}
#: Our own functions that work entry by entry, by their `full_name`.
ENTRYWISE = (
    *("srcdiff.runtime.quotient", "srcdiff.runtime.steep"),
    *("srcdiff.nn.relu", "srcdiff.nn.div_no_nan"),
)


def named(module: Any, names: str) -> list[Any]:
    return [getattr(module, name) for name in names.split()]


@batches(*ON_ARRAYS, *ENTRYWISE, *named(np, "sinc i0 round nan_to_num isclose angle"), data=3)
def elementwise(b: Operands, *operands: Value, **options: Value) -> Value:
    function = ON_ARRAYS.get(b.op.function, b.op.function)
    require(isinstance(b.op.result, Var) and options.keys() <= {"dtype"})
    require(len(operands) == getattr(function, "nin", len(operands)))
    dtype = b.dtype(b.op.result)

    def prepared(value: Value) -> Value:
        # Python's numbers take the dtype of what they meet, and its booleans add up as integers.
        is_weak = value in b.before and t.Form.PYTHON in b.before[value].forms
        is_own = np.dtype(dtype).kind != "b" and function is not np.where
        if is_weak and is_own and np.can_cast(b.dtype(value), dtype, "same_kind"):
            return converted(b, value, dtype)
        return b.aligned(value)

    return b.call(function, *map(prepared, operands), **options)  # type: ignore[arg-type]


def converted(b: Operands, value: Value, dtype: str) -> Value:
    if b.dtype(value) == dtype:
        return value
    cls, rank = np.dtype(dtype).type, b.rank(value) + 1
    if np.dtype(b.dtype(value)).kind == "c" and np.dtype(dtype).kind not in "cb":
        value = b.call(
            np.real, value, rank=rank, like=Const(np.finfo(b.dtype(value)).dtype.type(0))
        )
    return b.call(np.array, value, Const(cls), rank=rank, like=Const(cls(0)))


@batches(float, int, bool, complex, Method("item"), *named(np, "float64 float32 complex128"))
def cast(b: Operands, value: Value) -> Value:
    require(b.rank(value) == b.rank(b.op.result))
    require(b.op.function not in (float, int) or np.dtype(b.dtype(value)).kind != "c")
    return converted(b, value, b.dtype(b.op.result))


@batches(arrays.astype, trees.cast_like, np.astype, Method("astype"))
def astype(b: Operands, value: Value, like: Value) -> Value:
    require(b.rank(value) == b.rank(b.op.result))
    made = converted(b, value, b.dtype(b.op.result))
    is_new = made is not value or b.op.function is arrays.astype
    return made if is_new else b.call(Method("copy"), value)


@batches(syntax.identity)
def itself(b: Operands, value: Value) -> Value:
    require(isinstance(b.op.result, Var) and walk.numeric(value))
    return value


@batches(np.copy, Method("copy"), heap.distinct, heap.snapshot)
def copy(b: Operands, a: Value) -> Value:
    return b.call(Method("copy"), b.aligned(a))


@batches(arrays.stop_gradient, heap.constant_copy)
def stop(b: Operands, x: Value) -> Value:
    """The batched code may yet be differentiated."""
    return b.call(b.op.function, b.aligned(x))


@batches(np.array, np.asarray, np.asanyarray)
def array(b: Operands, a: Value, dtype: Value = NONE) -> Value:
    given = [] if walk.is_none(dtype) else [dtype]
    return b.call(b.op.function, b.lifted(a, b.op.result), *given)


@batches(np.full, np.full_like, data=2)
def full(b: Operands, shape: Value, fill_value: Value, dtype: Value = NONE) -> Value:
    require(not b.varies(shape))
    result = b.op.result
    assert result
    is_like = b.op.function is np.full_like
    lengths = b.lengths_like(shape) if is_like else b.lengths(shape, b.rank(result))
    return b.filled(np.full, lengths, [b.aligned(fill_value)], result)


# Shapes.


@batches(np.reshape)
def reshape(b: Operands, a: Value, shape: Value, order: Value = BY_ROWS) -> Value:
    require(fixed(order) == "C")
    return b.reshaped(b.aligned(a), *b.lengths(shape, b.rank(b.op.result)), b.count)


@batches(np.ravel, Method("flatten"))
def ravel(b: Operands, a: Value, order: Value = BY_ROWS) -> Value:
    flat = reshape(b, a, LAST, order)
    return flat if b.op.function is np.ravel else b.call(Method("copy"), flat)


@batches(np.broadcast_to)
def broadcast_to(b: Operands, array: Value, shape: Value) -> Value:
    lengths = b.lengths(shape, b.rank(b.op.result))
    return b.call(np.broadcast_to, b.aligned(array), walk.pack(*lengths, b.count))


@batches(arrays.unbroadcast)
def unbroadcast(b: Operands, gradient: Value, like: Value) -> Value:
    return b.call(
        arrays.unbroadcast, b.aligned(gradient), walk.pack(*b.lengths_like(like), b.count)
    )


@batches(arrays.unreduce)
def unreduce(
    b: Operands, gradient: Value, like: Value, axis: Value = NONE, keepdims: Value = FALSE
) -> Value:
    gradient = b.aligned(gradient)
    if not (walk.is_none(axis) or fixed(keepdims)):
        gradient = b.call(np.expand_dims, gradient, from_start(axis, b.rank(b.op.result)))
    return b.call(np.broadcast_to, gradient, walk.pack(*b.lengths_like(like), b.count))


@batches(np.flipud, np.fliplr)
def on_first_axes(b: Operands, m: Value) -> Value:
    return b.call(b.op.function, b.aligned(m))


@batches(np.expand_dims)
def expand_dims(b: Operands, a: Value, axis: Value) -> Value:
    return b.call(np.expand_dims, b.aligned(a), from_start(axis, b.rank(b.op.result)))


@batches(np.atleast_1d, np.atleast_2d)
def at_least(b: Operands, a: Value) -> Value:
    added = tuple(range(b.rank(b.op.result) - b.rank(a := b.aligned(a))))
    return b.call(np.expand_dims, a, walk.literal(added)) if added else a


@batches(np.squeeze)
def squeeze(b: Operands, a: Value, axis: Value = NONE) -> Value:
    if walk.is_none(axis):
        dims = (a.shape or ())[:-1] if isinstance(a, Var) else ()
        axis = walk.literal(tuple(place for place, dim in enumerate(dims) if dim.unit))
        require(b.rank(a) - len(fixed(axis)) == b.rank(b.op.result))
    return b.call(np.squeeze, a, from_start(axis, b.rank(a)))


@batches(np.transpose)
def transpose(b: Operands, a: Value, axes: Value = NONE) -> Value:
    rank = b.rank(a := b.aligned(a))
    order = range(rank)[::-1] if walk.is_none(axes) else [each % rank for each in fixed(axes)]
    return b.call(np.transpose, a, walk.literal((*order, rank)))


@batches(np.swapaxes, np.matrix_transpose, np.moveaxis)
def swapaxes(b: Operands, a: Value, axis1: Value = LAST, axis2: Value = LAST_BUT_ONE) -> Value:
    function = np.moveaxis if b.op.function is np.moveaxis else np.swapaxes
    return b.call(function, a, from_start(axis1, b.rank(a)), from_start(axis2, b.rank(a)))


@batches(np.diagonal, np.trace)
def diagonal(
    b: Operands, a: Value, offset: Value = ZERO, axis1: Value = ZERO, axis2: Value = ONE
) -> Value:
    axes = from_start(axis1, b.rank(a)), from_start(axis2, b.rank(a))
    found = b.call(b.op.function, a, offset, *axes)
    return found if b.op.function is np.trace else b.moved(found, -2, -1)


@batches(np.tile)
def tile(b: Operands, a: Value, reps: Value) -> Value:
    require(isinstance(reps, Pack) or b.rank(reps) == 0)
    return b.call(np.tile, b.aligned(a), walk.pack(*b.lengths(reps, 1), ONE))


@batches(np.pad)
def pad(b: Operands, array: Value, pad_width: Value, mode: Value = NONE, **options: Value) -> Value:
    require(all(b.rank(each) == 0 for each in options.values() if not isinstance(each, Const)))
    widths = np.broadcast_to(fixed(pad_width), (b.rank(array), 2)).tolist()
    given = [] if walk.is_none(mode) else [Const(fixed(mode))]
    require(all(isinstance(each.value, str) for each in given))
    every = walk.literal((*map(tuple, widths), (0, 0)))
    return b.call(np.pad, array, every, *given, **options)  # type: ignore[arg-type]


@batches(np.diag)
def diag(b: Operands, v: Value, k: Value = ZERO) -> Value:
    if b.rank(v := b.aligned(v)) == 2:
        return b.moved(b.call(np.diagonal, v, k), -2, -1)
    require(fixed(k) == 0)
    marks = b.call(np.eye, b.length(v, 0), rank=2, like=FALSE, dtype=Const(bool))
    return b.call(np.where, b.aligned(marks), v, Const(np.dtype(b.dtype(v)).type(0)))


# Look-ups in a table that all members share.


@batches(np.interp)
def interp(b: Operands, x: Value, *table: Value, **options: Value) -> Value:
    return b.call(np.interp, b.aligned(x), *table, **options)  # type: ignore[arg-type]


@batches(knots_passed, data=2)
def knots(b: Operands, table: Value, x: Value, are_sorted: Value) -> Value:
    require(not b.varies(table))
    return b.call(knots_passed, table, b.aligned(x), are_sorted)


@batches(np.searchsorted, data=2)
def searchsorted(b: Operands, a: Value, v: Value, side: Value = NONE) -> Value:
    require(not b.varies(a))
    return b.call(np.searchsorted, a, b.aligned(v), *([] if walk.is_none(side) else [side]))


# Joins.


def parts_of(b: Operands, sequence: Value) -> Value:
    if not isinstance(sequence, Pack):
        return sequence
    return Pack(list, tuple(b.lifted(b.array(item)) for item in sequence.items))


@batches(np.concatenate, np.stack)
def join(b: Operands, arrays: Value, axis: Value = ZERO) -> Value:
    require(not walk.is_none(axis))
    axis = from_start(axis, b.rank(b.op.result))
    return b.call(b.op.function, parts_of(b, arrays), *([axis] if fixed(axis) else []))


@batches(np.hstack, np.vstack, np.column_stack)
def join_by_rank(b: Operands, tup: Value) -> Value:
    parts, rank, function = parts_of(b, tup), b.rank(b.op.result), b.op.function
    require(isinstance(parts, Pack))
    axis = Const(int(function is np.column_stack or (function is np.hstack and rank > 1)))
    widened = []
    for part in walk.leaves(parts):
        require(rank - b.rank(part) <= 1)
        is_whole = b.rank(part) == rank
        widened.append(part if is_whole else b.call(np.expand_dims, part, axis, like=part))
    return b.call(np.concatenate, Pack(list, tuple(widened)), axis)


@batches(np.append, data=2)
def append(b: Operands, arr: Value, values: Value, axis: Value = NONE) -> Value:
    parts = list(walk.leaves(parts_of(b, walk.pack(arr, values))))
    if walk.is_none(axis):
        parts, axis = [b.reshaped(part, LAST, b.count) for part in parts], ZERO
    axis = from_start(axis, b.rank(b.op.result))
    return b.call(np.concatenate, Pack(list, tuple(parts)), axis)


# Functions along axes.


@batches(
    *(f"scipy.special.{name}" for name in ("logsumexp", "softmax", "log_softmax")),
    *named(np, "sum mean prod max min amax amin any all var std count_nonzero"),
    *named(np, "nansum nanmean nanmax nanmin median ptp flip"),
)
def reduction(b: Operands, a: Value, axis: Value = NONE, **options: Value) -> Value:
    """For the functions that take all axes if none is named."""
    require(options.keys() <= {"keepdims", "ddof", "dtype", "where"})
    require(walk.constant(options.pop("where", Const(True))) == (True,))
    require(isinstance(b.op.result, Var))
    a = b.aligned(a)
    return b.call(b.op.function, a, axis=from_start(axis, b.rank(a)), **options)  # type: ignore[arg-type]


@batches(np.linalg.norm)
def norm(
    b: Operands, x: Value, ord: Value = NONE, axis: Value = NONE, keepdims: Value = FALSE
) -> Value:
    rank = b.rank(x := b.aligned(x))
    require(rank in (1, 2) or not walk.is_none(axis))
    return b.call(np.linalg.norm, x, ord, from_start(axis, rank), keepdims)


def one_axis(b: Operands, a: Value, axis: Value) -> tuple[Value, Value]:
    """The operand and the axis of a function that flattens if none is named."""
    a = b.aligned(a)
    if not walk.is_none(axis):
        return a, from_start(axis, b.rank(a))
    return (a if b.rank(a) == 1 else b.reshaped(a, LAST, b.count)), ZERO


@batches(*named(np, "cumsum cumprod argmax argmin"))
def along_flat(b: Operands, a: Value, axis: Value = NONE) -> Value:
    return b.call(b.op.function, *one_axis(b, a, axis))


@batches(np.sort, np.argsort)
def sort(b: Operands, a: Value, axis: Value = LAST, kind: Value = NONE) -> Value:
    return b.call(b.op.function, *one_axis(b, a, axis), kind)


@batches(np.repeat, np.delete)
def repeat(b: Operands, a: Value, repeats: Value, axis: Value = NONE) -> Value:
    a, axis = one_axis(b, a, axis)
    return b.call(b.op.function, a, repeats, axis)


@batches(np.roll)
def roll(b: Operands, a: Value, shift: Value, axis: Value = NONE) -> Value:
    require(b.rank(a) == 1 or not walk.is_none(axis))
    return b.call(np.roll, a, shift, from_start(axis, b.rank(a)))


@batches(np.diff)
def diff(b: Operands, a: Value, n: Value = ONE, axis: Value = LAST) -> Value:
    return b.call(np.diff, a := b.aligned(a), n, from_start(axis, b.rank(a)))


@batches(*named(np.fft, "fft ifft rfft irfft"))
def fourier(
    b: Operands, a: Value, n: Value = NONE, axis: Value = LAST, norm: Value = NONE
) -> Value:
    return b.call(b.op.function, a, n, from_start(axis, b.rank(a)), norm)
