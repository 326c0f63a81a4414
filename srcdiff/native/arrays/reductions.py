"""Reductions and running totals, along any axes."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from srcdiff.ir.nodes import Const, Var
from srcdiff.native.arrays.elementwise import close, compute
from srcdiff.native.arrays.registry import axes_of, axis_of, literal, lowers, require
from srcdiff.native.arrays.shapes import diagonal, expand_dims, flattened, lengths_like
from srcdiff.native.formulas import ONE, ZERO, Affine, ArrayBuilder, elements as e
from srcdiff.native.formulas.elements import AXES, Array, Assignment, Element, kind
from srcdiff.native.machine import checks, nan_count, scalars
from srcdiff.runtime import arrays
from srcdiff.runtime.nan_count import note_nan

#: A single running total in these dtypes would lose what NumPy's pairwise sums keep.
WIDER = {"float32": "float64", "complex64": "complex128"}


def fold(
    b: ArrayBuilder, array: Array, axis: Any, combine: Any, initial: Element, keep: Any = False
) -> Array:
    """Combine the elements along some axes. The result has the dtype of `initial`."""
    dtype, axes = e.dtype_of(initial), axes_of(axis, array.rank)
    kept = [axis for axis in range(array.rank) if axis not in axes]
    shape, element = [array.shape[axis] for axis in kept], e.cast(array.element(), dtype)
    is_trailing = all(array.shape[axis] == 1 for axis in axes if axis < max(kept, default=0))
    if is_trailing and combine is operator.add:
        element = e.cast(element, WIDER.get(dtype, dtype))
    if all(array.shape[axis] == 1 for axis in axes):
        result = b.copy(array.without(axes), dtype)
    elif not kept:
        total = Var(e.scalar_type(dtype), getattr(b.op.result, "hint", ""))
        b.nest(array.shape, Assignment(total, element, combine, initial))
        result = b.formula((), e.normal(total))
    else:
        result = b.empty(shape, dtype) if is_trailing else b.force(b.formula(shape, initial))
        target = result.place([AXES[axis] for axis in kept])
        b.nest(array.shape, Assignment(target, element, combine, initial if is_trailing else None))
    return expand_dims(b, result, tuple(axes)) if literal(keep) else result


def reduced_lengths(array: Array, axis: Any) -> list[Affine]:
    return [array.shape[each] for each in axes_of(axis, array.rank)]


@lowers(np.sum)
def total(
    b: ArrayBuilder, a: Any, axis: Any = None, dtype: Any = None, *, keepdims: Any = False
) -> Array:
    array = b.array(a)
    require(b.dtype in e.STABLE)
    return fold(b, array, axis, operator.add, e.number(0, b.dtype), keepdims)


@lowers(sum)
def builtin_sum(b: ArrayBuilder, a: Any) -> Array:
    require(isinstance(a, Array))
    return total(b, a, 0)


@lowers(np.count_nonzero)
def count_nonzero(b: ArrayBuilder, a: Any, axis: Any = None, *, keepdims: Any = False) -> Array:
    return total(b, b.copy(b.array(a), "bool"), axis, keepdims=keepdims)


@lowers(np.trace)
def trace(b: ArrayBuilder, a: Any, offset: Any = 0, axis1: Any = 0, axis2: Any = 1) -> Array:
    return total(b, diagonal(b, a, offset, axis1, axis2), -1)


@lowers(np.mean)
def mean(
    b: ArrayBuilder, a: Any, axis: Any = None, dtype: Any = None, *, keepdims: Any = False
) -> Array:
    array = b.array(a)
    count = b.size(reduced_lengths(array, axis))
    sums = total(b, array, axis, keepdims=keepdims)
    return b.formula(sums.shape, compute(operator.truediv, b.dtype, sums.element(), count))


@lowers(np.var, np.std)
def spread(
    b: ArrayBuilder, a: Any, axis: Any = None, *, ddof: Any = ZERO, keepdims: Any = False
) -> Array:
    array = b.reusable(a)
    require(kind(array.dtype) != "c")
    centre = b.stretch(mean(b, array, axis, keepdims=True), array.shape)
    gaps = compute(operator.sub, b.dtype, array.element(), centre.element())
    squares = b.formula(array.shape, e.apply(scalars.raised, b.dtype, gaps, Affine(2)))
    sums = total(b, squares, axis, keepdims=keepdims)
    count = b.size(reduced_lengths(array, axis))
    freedom = compute(operator.sub, b.dtype, count, b.array(ddof).element())
    freedom = compute(scalars.larger, b.dtype, freedom, ZERO)
    variance = compute(operator.truediv, b.dtype, sums.element(), freedom)
    is_root = b.op.function is np.std
    return b.formula(sums.shape, compute(np.sqrt, b.dtype, variance) if is_root else variance)


@lowers(np.linalg.norm)
def norm(
    b: ArrayBuilder, x: Any, ord: Any = None, axis: Any = None, keepdims: Any = False
) -> Array:
    array = b.array(x)
    count = len(axes_of(axis, array.rank))
    require(literal(ord) in (None, {1: 2, 2: "fro"}.get(count)) and (axis is None or count <= 2))
    element = array.element()
    size = e.apply(abs, b.dtype, element) if kind(element) == "c" else e.cast(element, b.dtype)
    squares = b.formula(array.shape, e.apply(scalars.raised, b.dtype, size, Affine(2)))
    sums = total(b, squares, axis, keepdims=keepdims)
    return b.formula(sums.shape, compute(np.sqrt, b.dtype, sums.element()))


@lowers(np.prod)
def prod(
    b: ArrayBuilder, a: Any, axis: Any = None, dtype: Any = None, *, keepdims: Any = False
) -> Array:
    array = b.array(a)
    require(b.dtype in e.STABLE)
    return fold(b, array, axis, operator.mul, e.number(1, b.dtype), keepdims)


@lowers(np.any, np.all)
def logical(b: ArrayBuilder, a: Any, axis: Any = None, *, keepdims: Any = False) -> Array:
    is_all = b.op.function is np.all
    combine = operator.and_ if is_all else operator.or_
    return fold(b, b.array(a), axis, combine, Const(is_all), keepdims)


@lowers(np.allclose)
def all_close(b: ArrayBuilder, x: Any, y: Any, /, rtol: Any = 1e-5, atol: Any = 1e-8) -> Array:
    return fold(b, close(b, x, y, rtol, atol), None, operator.and_, Const(True))


@lowers(np.logaddexp.reduce)
def sum_of_logarithms(b: ArrayBuilder, a: Any, axis: Any = 0, *, keepdims: Any = False) -> Array:
    require(b.dtype == "float64" and b.array(a).rank)
    return fold(b, b.array(a), axis, np.logaddexp, Const(-np.inf), keepdims)


@lowers(note_nan)
def count_nan(b: ArrayBuilder, is_found: Any) -> None:
    b.perform(nan_count.note_nan, (b.value(is_found),))


def extreme(b: ArrayBuilder, array: Array, axis: Any, is_max: bool, keepdims: Any) -> Array:
    require(kind(array.dtype) in "iuf")
    for length in reduced_lengths(array, axis):
        if not b.is_natural(length - 1):
            b.check(checks.check_filled, length, ZERO)
    limits = np.iinfo(array.dtype) if kind(array.dtype) != "f" else None
    lowest, highest = (limits.min + 0, limits.max) if limits else (-np.inf, np.inf)
    initial = e.number(lowest if is_max else highest, array.dtype)
    return fold(b, array, axis, scalars.larger if is_max else scalars.smaller, initial, keepdims)


@lowers(np.max, np.amax)
def largest(b: ArrayBuilder, a: Any, axis: Any = None, *, keepdims: Any = False) -> Array:
    return extreme(b, b.array(a), axis, True, keepdims)


@lowers(np.min, np.amin)
def smallest(b: ArrayBuilder, a: Any, axis: Any = None, *, keepdims: Any = False) -> Array:
    return extreme(b, b.array(a), axis, False, keepdims)


@lowers(np.argmax, np.argmin)
def place_of_extreme(b: ArrayBuilder, a: Any, axis: Any = None, *, keepdims: Any = False) -> Array:
    array = b.reusable(a)
    axes = axes_of(axis, array.rank)
    best = b.stretch(extreme(b, array, axes, b.op.function is np.argmax, True), array.shape)
    element, lengths = array.element(), [array.shape[each] for each in axes]
    is_nan = e.holds(operator.ne, element, element)
    is_best = e.holds(operator.or_, e.holds(operator.eq, element, best.element()), is_nan)
    here, count = b.flat_index(lengths, [AXES[each] for each in axes]), b.size(lengths)
    places = b.formula(array.shape, e.apply(scalars.choose, "int64", is_best, here, count))
    return fold(b, places, axes, scalars.smaller, count, keepdims)


@lowers(np.cumsum, np.cumprod)
def running(b: ArrayBuilder, a: Any, axis: Any = None, dtype: Any = None) -> Array:
    array = flattened(b, a) if axis is None and b.array(a).rank != 1 else b.array(a)
    axis, result = axis_of(axis, array.rank, flattens=True), b.force(b.copy(array, b.dtype))
    ahead = result.window(axis, ONE, b.clamped(array.shape[axis] - 1))
    combine = operator.add if b.op.function is np.cumsum else operator.mul
    b.assign(ahead, compute(combine, b.dtype, result.element(), ahead.element()))
    return result


@lowers(arrays.unbroadcast)
def unbroadcast(b: ArrayBuilder, gradient: Any, like: Any) -> Array:
    array, shape = b.array(gradient), lengths_like(b, like)
    array = expand_dims(b, array, tuple(range(len(shape) - array.rank)))
    extra = array.rank - len(shape)
    pairs = list(zip((ONE,) * extra + shape, array.shape, strict=True))
    whole = [b.common_length(wanted, given) for wanted, given in pairs]
    summed = [i for i, (wanted, given) in enumerate(pairs) if b.same(wanted, ONE) and given != 1]
    if all(b.same(wanted, whole[i]) for i, (wanted, _) in enumerate(pairs) if i not in summed):
        if summed:
            array = fold(b, array, summed, operator.add, e.number(0, array.dtype), True)
        return b.stretch(array.without(range(extra)), shape)
    # Only the run knows which axes were stretched.
    result = b.zeros(shape, array.dtype)
    b.assign(b.stretch(result, whole), b.stretch(array, whole).element(), operator.add)
    return result
