"""Shapes, and the views that rearrange an array's axes."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from srcdiff.ir import syntax
from srcdiff.ir.nodes import Method
from srcdiff.native.arrays.registry import axes_of, axis_of, integers, literal, lowers, require
from srcdiff.native.formulas import ONE, ZERO, Affine, ArrayBuilder
from srcdiff.native.formulas.elements import AXES, Array, Backing, apply, array_type
from srcdiff.native.machine import checks, views
from srcdiff.runtime import arrays


@lowers(syntax.identity, arrays.stop_gradient)
def identity(b: ArrayBuilder, value: Any) -> Any:
    return value


@lowers(syntax.dimension)
def dimension(b: ArrayBuilder, array: Any, axis: Any) -> Affine:
    length: Affine = b.array(array).shape[literal(axis)]
    return length


@lowers(np.shape)
def shape_of(b: ArrayBuilder, a: Any) -> tuple[Affine, ...]:
    return b.array(a).shape


@lowers(np.size)
def size(b: ArrayBuilder, a: Any) -> Any:
    return b.size(b.array(a).shape)


def given_shape(b: ArrayBuilder, shape: Any) -> list[Affine]:
    return [b.given_length(length) for length in integers(shape)]


def lengths_like(b: ArrayBuilder, like: Any) -> tuple[Affine, ...]:
    return integers(like) if isinstance(like, tuple) else b.array(like).shape


def permuted(array: Array, order: Sequence[int]) -> Array:
    require(sorted(order) == list(range(array.rank)))
    index = [AXES[order.index(axis)] for axis in range(array.rank)]
    return array.view([array.shape[axis] for axis in order], index)


@lowers(np.transpose)
def transpose(b: ArrayBuilder, a: Any, axes: Any = None) -> Array:
    array = b.array(a)
    return permuted(array, axes_of(axes, array.rank)[:: -1 if axes is None else 1])


@lowers(np.swapaxes, np.matrix_transpose)
def swapaxes(b: ArrayBuilder, a: Any, axis1: Any = -1, axis2: Any = -2) -> Array:
    array = b.array(a)
    order = list(range(array.rank))
    first, second = axis_of(axis1, array.rank), axis_of(axis2, array.rank)
    order[first], order[second] = second, first
    return permuted(array, order)


@lowers(np.moveaxis)
def moveaxis(b: ArrayBuilder, a: Any, source: Any, destination: Any) -> Array:
    array = b.array(a)
    moved = dict(zip(axes_of(destination, array.rank), axes_of(source, array.rank), strict=False))
    others = (axis for axis in range(array.rank) if axis not in moved.values())
    return permuted(array, [moved[i] if i in moved else next(others) for i in range(array.rank)])


@lowers(np.expand_dims)
def expand_dims(b: ArrayBuilder, a: Any, axis: Any) -> Array:
    array = b.array(a)
    rank = array.rank + (len(axis) if isinstance(axis, (tuple, list)) else 1)
    added, lengths = axes_of(axis, rank), iter(array.shape)
    shape = [ONE if i in added else next(lengths) for i in range(rank)]
    return array.view(shape, [AXES[i] for i in range(rank) if i not in added])


@lowers(np.atleast_1d, np.atleast_2d)
def at_least(b: ArrayBuilder, a: Any) -> Array:
    array = b.array(a)
    return expand_dims(b, array, tuple(range(1 + (b.op.function is np.atleast_2d) - array.rank)))


@lowers(np.squeeze)
def squeeze(b: ArrayBuilder, a: Any, axis: Any = None) -> Array:
    array = b.array(a)
    if axis is None:
        require(all(length == 1 or b.is_long(length) for length in array.shape))
        axis = tuple(i for i, length in enumerate(array.shape) if length == 1)
    gone = axes_of(axis, array.rank)
    for each in gone:
        b.require_equal(array.shape[each], ONE)
    return array.without(gone)


@lowers(np.broadcast_to)
def broadcast_to(b: ArrayBuilder, array: Any, shape: Any) -> Array:
    return b.stretch(b.array(array), given_shape(b, shape))


@lowers(arrays.unreduce)
def unreduce(
    b: ArrayBuilder, gradient: Any, like: Any, axis: Any = None, keepdims: Any = False
) -> Array:
    if axis is not None and not literal(keepdims):
        gradient = expand_dims(b, gradient, axis)
    return b.stretch(b.array(gradient), lengths_like(b, like))


@lowers(np.flip)
def flip(b: ArrayBuilder, m: Any, axis: Any = None) -> Array:
    array = b.array(m)
    flipped = axes_of(axis, array.rank)
    index = [n - 1 - AXES[i] if i in flipped else AXES[i] for i, n in enumerate(array.shape)]
    return array.view(array.shape, index)


@lowers(np.diagonal)
def diagonal(b: ArrayBuilder, a: Any, offset: Any = 0, axis1: Any = 0, axis2: Any = 1) -> Array:
    array = b.array(a)
    first, second = axes_of((axis1, axis2), array.rank)
    starts = {first: max(-literal(offset), 0), second: max(literal(offset), 0)}
    length = b.least(*(b.clamped(array.shape[axis] - start) for axis, start in starts.items()))
    kept = [axis for axis in range(array.rank) if axis not in starts]
    index = [
        AXES[len(kept)] + starts[axis] if axis in starts else AXES[kept.index(axis)]
        for axis in range(array.rank)
    ]
    return array.view([*(array.shape[axis] for axis in kept), length], index)


def reshaped(b: ArrayBuilder, array: Array, shape: Sequence[Affine]) -> Array:
    """The same elements in order, as a view if they lie that way."""
    old = [axis for axis, length in enumerate(array.shape) if length != 1]
    new = [axis for axis, length in enumerate(shape) if length != 1]
    index = [ZERO] * array.rank
    if len(old) == len(new) and all(
        b.same(array.shape[i], shape[j]) for i, j in zip(old, new, strict=True)
    ):
        for before, after in zip(old, new, strict=True):
            index[before] = AXES[after]
        return array.view(shape, index)
    if len(old) == 1 and b.op in b.aliasing:
        index[old[0]] = b.flat_index(shape)
        return array.view(shape, index)
    if b.op in b.aliasing:
        b.require_row_order(array)
    if (offset := b.offset(array)) is None:
        array, offset = b.copy(array), ZERO
    backing = b.force(array).backing
    assert backing.buffer
    type_ = array_type(array.dtype, len(shape), backing.regions)
    buffer = b.compute(views.block, (backing.buffer, b.value(offset), b.values(shape)), type_)
    buffer.hint, buffer.named = getattr(b.op.result, "hint", "") or "reshaped", True
    return Array.of(Backing(tuple(shape), array.dtype, backing.regions, buffer))


@lowers(np.reshape)
def reshape(b: ArrayBuilder, a: Any, shape: Any, order: Any = "C") -> Array:
    require(order == "C")
    array, lengths = b.array(a), list(integers(shape))
    total = b.size(array.shape)
    open_axes = [axis for axis, length in enumerate(lengths) if length == -1]
    require(len(open_axes) <= 1)
    for axis, length in enumerate(lengths):
        if axis not in open_axes and not b.is_natural(length):
            # Only the run knows whether this is the -1 that stands for the rest.
            others = b.size(lengths[:axis] + lengths[axis + 1 :])
            lengths[axis] = b.check(checks.length_or_rest, length, others, total, gives="length")
    for axis in open_axes:
        others = b.size(lengths[:axis] + lengths[axis + 1 :])
        rest = total if others == 1 else b.settled(apply(operator.floordiv, "int64", total, others))
        lengths[axis] = rest if others == 1 else b.natural(rest)
    if not b.same(total, wanted := b.size(lengths)):
        b.check(checks.check_size, total, wanted)
    return reshaped(b, array, lengths)


@lowers(np.ravel)
def ravel(b: ArrayBuilder, a: Any, order: Any = "C") -> Array:
    require(order == "C")
    array = b.array(a)
    if b.op in b.aliasing:
        b.require_row_order(array)
    return reshaped(b, array, [b.size(array.shape)])


@lowers(Method("flatten"))
def flattened(b: ArrayBuilder, a: Any, order: Any = "C") -> Array:
    require(order == "C")
    array = b.copy(b.array(a))
    return reshaped(b, array, [b.size(array.shape)])


def as_vector(b: ArrayBuilder, array: Array) -> Array:
    return array if array.rank == 1 else flattened(b, array)
