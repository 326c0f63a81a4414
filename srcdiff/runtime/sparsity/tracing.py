"""The operations on arrays of nodes that take the place of arithmetic on derivatives."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple
from numpy.lib.stride_tricks import sliding_window_view

from srcdiff.runtime.arrays import shape_of
from srcdiff.runtime.numerics.borders import PADDING, bordered
from srcdiff.runtime.numerics.contractions import label_axes, matmul_subscripts
from srcdiff.runtime.sparsity.graph import Array, Graph, ranges

#: A constant matrix with more nonzeros than this share is taken for dense in a product of matrices.
CROWDED = 0.5


def as_nodes(value: Any) -> Array:
    """An array of any dtype that holds nodes or zeros, as one of doubles in the same layout."""
    return np.array(np.real(value), float)


class Tracer(Graph):
    def entrywise(self, operands: tuple[Any, ...], others: tuple[Any, ...] = ()) -> Array:
        """`others` do not depend on the seed, but may broadcast the result."""
        found = reduce(self.union, operands)
        if others:
            shape = np.broadcast_shapes(np.shape(found), *map(np.shape, others))
            found = np.broadcast_to(found, shape)
        return np.array(found, float)

    def update(self, array: Array, index: Any, value: Any) -> None:
        """`array[index] += value`."""
        old = array[index]
        is_number = isinstance(old, float) and isinstance(value, float)
        array[index] = self.add(old, value) if is_number else self.union(old, value)

    def update_at(self, array: Array, index: Any, value: Any) -> None:
        """`np.add.at`, at the cost of the index and not of the array."""
        old = np.array(array[index])
        both = np.stack(np.broadcast_arrays(old, value))
        array[index] = np.arange(old.size).reshape(old.shape)
        # Where a position repeats, all its uses now read the same label.
        groups = np.array(array[index], np.intp)
        array[index] = self.collect(groups, both, old.size)[groups]

    def scatter(self, values: Any, index: Any, shape: Any) -> Array:
        self.update_at(result := np.zeros(shape), index, values)
        return result

    def bincount(self, x: Any, weights: Any, minlength: int = 0) -> Array:
        count = len(np.bincount(x, minlength=minlength))
        return self.collect(np.asarray(x, np.intp), np.asarray(weights), count)

    def reduce(self, a: Any, axis: Any = None, keepdims: bool = False) -> Any:
        a = np.asarray(a)
        axes = range(a.ndim) if axis is None else normalize_axis_tuple(axis, a.ndim)
        kept = [1 if place in axes else length for place, length in enumerate(a.shape)]
        count = math.prod(kept)
        found = self.collect(np.arange(count).reshape(kept), a, count).reshape(kept)
        return (found if keepdims else found.squeeze(tuple(axes)))[()]

    def unbroadcast(self, gradient: Any, like: Any) -> Any:
        shape = shape_of(like)
        if np.shape(gradient) == shape:
            return gradient
        count = math.prod(shape)
        return self.collect(np.arange(count).reshape(shape), gradient, count).reshape(shape)[()]

    def trace(self, a: Array, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Any:
        return self.reduce(np.diagonal(a, offset, axis1, axis2), -1)

    def cumsum(self, a: Any, axis: Any = None) -> Array:
        rows = np.ravel(a) if axis is None else np.moveaxis(a, axis, 0)
        nodes = self.new(rows.size).reshape(rows.shape)
        self.children += (nodes[rows != 0], nodes[1:].ravel())
        self.parents += (rows[rows != 0].astype(np.intp), nodes[:-1].ravel())
        return np.moveaxis(nodes.astype(float), 0, axis or 0)

    def einsum(self, subscripts: str, place: int, *operands: Any) -> Any:
        """Only the operand at `place` holds nodes."""
        shapes = list(map(np.shape, operands))
        labels, output = label_axes(subscripts, tuple(map(len, shapes)))
        lengths: dict[str, int] = {}
        for letters, shape in zip(labels, shapes, strict=True):
            for letter, length in zip(letters, shape, strict=True):
                lengths[letter] = length if lengths.get(letter, 1) == 1 else lengths[letter]
        own = labels[place]
        kept = "".join(letter for letter in output if letter in own)
        summed = "".join(dict.fromkeys(letter for letter in own if letter not in output))
        nodes = np.einsum(f"{own}->{kept}{summed}", operands[place])
        nodes = self.reduce(nodes, tuple(range(len(kept), nodes.ndim))) if summed else nodes
        added = tuple(axis for axis, letter in enumerate(output) if letter not in own)
        wide = np.broadcast_to(np.expand_dims(nodes, added), [lengths[each] for each in output])
        return wide.copy()[()]

    def matmul(self, left: Any, right: Any, place: int, is_constant: bool) -> Any:
        """The zeros of the other factor count only if it `is_constant`."""
        ranks = np.ndim(left), np.ndim(right)
        if is_constant and max(ranks) == 2:
            matrix, nodes = (left, right) if place else (right.T, np.transpose(left))
            share = CROWDED if min(ranks) == 2 else 1
            if np.count_nonzero(matrix) < share * matrix.size:
                rows, columns = np.nonzero(matrix)
                found = self.by_row(rows, nodes[columns], len(matrix), nodes.shape[1:])
                return found if place else found.T.copy()
        return self.einsum(matmul_subscripts(*ranks), place, left, right)

    def by_row(self, rows: Array, terms: Array, height: int, rest: tuple[int, ...]) -> Array:
        width = math.prod(rest)
        groups = rows.astype(np.intp)[:, None] * width + np.arange(width)
        terms = terms[:, None] if terms.ndim == 1 else terms
        return self.collect(groups, terms, height * width).reshape(height, *rest)

    def sparse_product(self, place: int, a: Any, x: Any, entries: Any = None) -> Array:
        """`place` is that of the operand that holds nodes, `x` or `entries`."""
        listed = a.tocoo() if a.format != "dia" else stored_positions(a)
        terms = np.asarray(x)[listed.col] if place == 1 else np.asarray(entries)
        return self.by_row(listed.row, terms, a.shape[0], np.shape(x)[1:])

    def convolve(self, function: Callable[..., Any], place: int, *args: Any, **options: Any) -> Any:
        """Each entry reads a stretch of the operand, whose ends follow from two sums over it."""
        nodes = np.asarray(args[place])

        def of(operand: Array) -> Array:
            pair = [np.ones(len(each)) for each in args[:2]]
            pair[place] = operand
            found: Array = function(*pair, *args[2:], **options)
            return found

        counts = of(np.ones(len(nodes))).astype(np.intp)
        totals = of(np.arange(float(len(nodes)))).astype(np.intp)
        starts = (totals - counts * (counts - 1) // 2) // np.maximum(counts, 1)
        groups = np.repeat(np.arange(len(counts)), counts)
        return self.collect(groups, nodes[ranges(starts, counts)], len(counts))

    def windows(self, is_constant: bool, a: Array, weights: Any) -> Array:
        """Each entry reads a window of `a`. The zeros of constant weights count."""
        read = np.asarray(weights) != 0 if is_constant else np.ones(np.shape(weights), bool)
        found: Array = self.reduce(sliding_window_view(a, read.shape)[..., read], -1)
        return found

    def correlate(
        self, is_constant: bool, a: Array, weights: Any, *, mode: str = "reflect", origin: Any = 0
    ) -> Array:
        """As in `scipy.ndimage`."""
        sizes, shifts = np.shape(weights), np.broadcast_to(origin, a.ndim)
        ahead = [size // 2 + shift for size, shift in zip(sizes, shifts, strict=True)]
        widths = [(before, size - 1 - before) for size, before in zip(sizes, ahead, strict=True)]
        return self.windows(is_constant, bordered(a, widths, mode), weights)

    def correlate1d(
        self, is_constant: bool, a: Array, weights: Any, axis: int = -1, **options: Any
    ) -> Array:
        sizes, shifts = [1] * a.ndim, [0] * a.ndim
        sizes[axis], shifts[axis] = len(weights), options.pop("origin", 0)
        return self.correlate(is_constant, a, np.reshape(weights, sizes), origin=shifts, **options)

    def flipped(self, is_constant: bool, a: Array, weights: Any, **options: Any) -> Array:
        """`scipy.ndimage.convolve`."""
        origin = np.array(np.shape(weights)) % 2 - 1 - options.pop("origin", 0)
        return self.correlate(is_constant, a, np.flip(weights), origin=origin, **options)

    def flipped1d(
        self, is_constant: bool, a: Array, weights: Any, *axis: int, **options: Any
    ) -> Array:
        origin = len(weights) % 2 - 1 - options.pop("origin", 0)
        return self.correlate1d(is_constant, a, np.flip(weights), *axis, origin=origin, **options)

    def spread(
        self,
        is_constant: bool,
        a: Array,
        weights: Any,
        mode: str = "full",
        boundary: Any = "fill",
        **options: Any,
    ) -> Array:
        """The convolutions of `scipy.signal`. In place of a boundary, some take a method."""
        if options.get("axes") is not None or not isinstance(boundary, str | None):
            raise ValueError("only a convolution along all axes is followed")
        sizes, boundary = np.shape(weights), boundary if boundary in PADDING else "fill"
        widths = {
            "full": [(size - 1, size - 1) for size in sizes],
            "same": [(size // 2, (size - 1) // 2) for size in sizes],
            "valid": [(0, 0)] * len(sizes),
        }
        return self.windows(is_constant, bordered(a, widths[mode], boundary), np.flip(weights))

    def folded(self, a: Array, widths: Any, mode: str) -> Array:
        shape = [length - sum(pair) for length, pair in zip(a.shape, widths, strict=True)]
        count = math.prod(shape)
        groups = bordered(np.arange(count).reshape(shape), widths, mode, count)
        return self.collect(groups, a, count + 1)[:-1].reshape(shape)

    def mix(self, nodes: Array, result: Any, axis: int) -> Array:
        """Like `result`, where each entry depends on all that differ from it along this axis."""
        return np.array(np.broadcast_to(self.reduce(nodes, axis, True), np.shape(result)))

    def by_blocks(self, operands: tuple[tuple[Array, int], ...], result: Array) -> Array:
        """Like a stack of matrices, where each depends on the last so many axes of each operand."""
        stacks = tuple(self.reduce(nodes, tuple(range(-rank, 0))) for nodes, rank in operands)
        return self.entrywise((self.entrywise(stacks)[..., None, None],), (result,))

    def anything(self, operands: tuple[Any, ...], result: Any) -> Any:
        """Like `result`, where each entry depends on all the operands."""
        node = self.reduce(np.concatenate([np.ravel(each) for each in operands]))
        if isinstance(result, tuple):
            return tuple(np.full(np.shape(each), node)[()] for each in result)
        return np.full(np.shape(result), node)[()]


def stored_positions(matrix: Any) -> Any:
    """Converting a matrix of diagonals would drop the entries that happen to be zero."""
    return type(matrix)((np.ones(matrix.data.shape), matrix.offsets), matrix.shape).tocoo()


def zeros_for(nodes: Any, dtype: Any) -> Any:
    """What an operation without a rule is run on, for the shape of its result."""
    return np.zeros(np.shape(nodes), dtype)[()]


def structure(value: Any) -> Any:
    """What a pattern may depend on in a value, as a copy that compares quickly."""
    if isinstance(value, np.ndarray):
        return value.shape, value.dtype.char, value.tobytes()
    if isinstance(value, (tuple, list)):
        return type(value), [structure(item) for item in value]
    if isinstance(value, slice):
        return structure((value.start, value.stop, value.step))
    if hasattr(value, "tocoo"):
        if value.format == "dia":
            return value.shape, value.data.shape, structure(value.offsets)
        is_compressed = hasattr(value, "indptr")
        parts = (value.indptr, value.indices) if is_compressed else value.tocoo().coords
        return value.shape, value.format, structure(parts)
    if value is None or isinstance(value, (int, float, str, range, type, np.generic, np.dtype)):
        return type(value), value
    # Nothing equals a new object, so the pattern is found on every call.
    return ... if value is ... else object()
