"""Products that sum over shared axes."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from contextlib import ExitStack
from functools import reduce
from math import prod
from typing import Any

import numpy as np

from srcdiff.ir import walk
from srcdiff.ir.nodes import Const, Var
from srcdiff.ir.types import Regions
from srcdiff.native.arrays.elementwise import combined, compute, conjugate
from srcdiff.native.arrays.reductions import fold
from srcdiff.native.arrays.registry import axes_of, literal, lowers, require
from srcdiff.native.arrays.shapes import as_vector, permuted, reshaped
from srcdiff.native.formulas import Affine, ArrayBuilder, elements as e
from srcdiff.native.formulas.elements import AXES, Array
from srcdiff.native.machine import blas, narrow
from srcdiff.runtime.numerics.contractions import label_axes


def common_lengths(
    b: ArrayBuilder, operands: Sequence[Array], labels: Sequence[str]
) -> dict[str, Affine]:
    lengths: dict[str, Affine] = {}
    for array, letters in zip(operands, labels, strict=True):
        for letter, length in zip(letters, array.shape, strict=True):
            lengths[letter] = b.common_length(lengths.get(letter, length), length)
    return lengths


def contract(
    b: ArrayBuilder, operands: Sequence[Array], labels: Sequence[str], output: str
) -> Array:
    """`np.einsum`, as one nest."""
    require(b.dtype in e.STABLE)
    # The loops follow the operand with the most axes, which then is read in order.
    order = "".join(dict.fromkeys("".join(sorted(labels, key=len, reverse=True))))
    if len(order) > max(map(len, labels)) and set(order) == set(output):
        order = output
    lengths, factors = common_lengths(b, operands, labels), []
    for array, letters in zip(operands, labels, strict=True):
        array = b.stretch(array, [lengths[letter] for letter in letters])
        array = b.reusable(array) if set(letters) != set(order) else array
        factors.append(array.element([AXES[order.index(letter)] for letter in letters]))
    term = reduce(lambda x, y: compute(operator.mul, b.dtype, x, y), factors)
    terms = b.formula([lengths[letter] for letter in order], term)
    summed = [axis for axis, letter in enumerate(order) if letter not in output]
    result = fold(b, terms, summed, operator.add, e.number(0, b.dtype))
    kept = [letter for letter in order if letter in output]
    return permuted(result, [kept.index(letter) for letter in output])


@lowers(operator.matmul, np.matmul)
def matmul(b: ArrayBuilder, first: Any, second: Any) -> Array:
    left, right = b.array(first), b.array(second)
    require(left.rank and right.rank)
    if max(left.rank, right.rank) > 2:
        require(b.op.function in (operator.matmul, np.matmul))
        return stacked_product(b, left, right)
    return product(b, left, right)


def product(b: ArrayBuilder, left: Array, right: Array) -> Array:
    """For vectors and matrices."""
    b.require_equal(left.shape[-1], right.shape[0])
    rows, columns = "i" * (left.rank - 1), "k" * (right.rank - 1)
    shape = (*left.shape[:-1], *right.shape[1:])
    if rows and columns and b.dtype in blas.DTYPES and (made := with_broadcast(b, left, right)):
        # Whoever keeps or writes the result needs all of its elements in memory.
        return made if b.outlasting.isdisjoint(walk.regions(b.op.result)) else b.copy(made)
    counts = [b.canonical(length).fixed for length in (*shape, right.shape[0])]
    is_tiny = None not in counts and prod(filter(None, counts)) < blas.FEW
    if (is_tiny and b.dtype in e.STABLE) or not (shape and b.dtype in blas.DTYPES and blas.link()):
        # Without BLAS, NumPy multiplies two matrices of floats faster than loops would.
        require(is_tiny or not (rows and columns) or b.dtype == "int64")
        return contract(b, (left, right), (f"{rows}j", f"j{columns}"), rows + columns)
    width = narrow_width(b, left, right)
    if width and b.offset(right) is None and b.guess(right.shape[0]) < b.guess(left.shape[0]):
        right = b.copy(right)
    factors = [b.real(b.as_dtype(x, b.dtype)) for x in (left, right)]
    result = b.empty(shape, b.dtype)
    multiply(b, [*factors, b.real(result)], width, result.backing.regions)
    return result


def narrow_width(b: ArrayBuilder, left: Array, right: Array) -> int | None:
    """The columns of a product of matrices in the first call, if they are few."""
    if left.rank < 2 or right.rank < 2:
        return None
    rows, inner, columns = map(b.guess, (*left.shape[-2:], right.shape[-1]))
    is_worth = narrow.LEAST_WORK <= rows * inner * columns <= narrow.MOST_WORK
    return columns if is_worth and 1 < columns <= narrow.MOST_COLUMNS else None


def multiply(b: ArrayBuilder, arrays: list[Var], width: int | None, written: Regions) -> None:
    if width:
        b.perform(narrow.multiply_narrow, [*arrays, Const(width)], writes=written)
    else:
        b.perform(blas.multiply_into, arrays, writes=written)


def with_broadcast(b: ArrayBuilder, left: Array, right: Array) -> Array | None:
    """A product of matrices of which one repeats a row or a column, as the seed of a sum does."""

    def repeats(matrix: Array, axis: int) -> bool:
        return matrix.shape[axis] != 1 and axis not in e.axes_in(matrix.element())

    shape = left.shape[0], right.shape[1]
    if repeats(left, 0):
        return b.force(product(b, left.without([0]), right)).view(shape, AXES[1:2])
    if repeats(right, 1):
        return b.force(product(b, left, right.without([1]))).view(shape, AXES[:1])
    if not (repeats(left, 1) or repeats(right, 0)):
        return None
    vectors = (
        x.without([axis]) if is_same else fold(b, x, axis, operator.add, e.number(0, b.dtype))
        for x, axis, is_same in ((left, 1, repeats(left, 1)), (right, 0, not repeats(left, 1)))
    )
    return contract(b, list(vectors), "ij", "ij")


def as_matrix(b: ArrayBuilder, array: Array, rows: Sequence[int], columns: Sequence[int]) -> Array:
    """An array with each of two groups of axes merged into one. No copy is made to transpose it."""
    is_flipped = [*columns, *rows] == list(range(array.rank))
    groups = (columns, rows) if is_flipped else (rows, columns)
    shape = [b.size([array.shape[axis] for axis in group]) for group in groups]
    matrix = reshaped(b, permuted(array, [*groups[0], *groups[1]]), shape)
    return permuted(matrix, (1, 0)) if is_flipped else matrix


@lowers(np.tensordot)
def tensordot(b: ArrayBuilder, first: Any, second: Any, axes: Any = 2) -> Array:
    left, right, given = b.array(first), b.array(second), literal(axes)
    if isinstance(given, int):
        given = tuple(range(-given, 0)), tuple(range(given))
    require(b.dtype in blas.DTYPES and blas.link())
    return summed_over(b, left, right, axes_of(given[0], left.rank), axes_of(given[1], right.rank))


def summed_over(
    b: ArrayBuilder, left: Array, right: Array, own: list[int], other: list[int]
) -> Array:
    """`np.tensordot`, as one product of matrices."""
    require(len(own) == len(other))
    for i, j in zip(own, other, strict=True):
        b.require_equal(left.shape[i], right.shape[j])
    rows = [axis for axis in range(left.rank) if axis not in own]
    columns = [axis for axis in range(right.rank) if axis not in other]
    result = product(b, as_matrix(b, left, rows, own), as_matrix(b, right, other, columns))
    return reshaped(b, result, [*(left.shape[i] for i in rows), *(right.shape[j] for j in columns)])


@lowers(np.vecdot, np.linalg.vecdot)
def vecdot(b: ArrayBuilder, first: Any, second: Any, /) -> Array:
    left, right = b.array(first), b.array(second)
    require(left.rank and right.rank and b.dtype in e.STABLE)
    b.require_equal(left.shape[-1], right.shape[-1])
    left = b.formula(left.shape, conjugate(b, e.cast(left.element(), b.dtype)))
    return fold(b, combined(b, operator.mul, left, right), -1, operator.add, e.number(0, b.dtype))


def stacked_product(b: ArrayBuilder, left: Array, right: Array) -> Array:
    require(b.dtype in blas.DTYPES and blas.link())
    if right.rank <= 2:
        return summed_over(b, left, right, [left.rank - 1], [0])
    factors = [b.force(b.as_dtype(x, b.dtype)) for x in (left, right)]
    b.require_equal(left.shape[-1], right.shape[-2:][0])
    stack = b.common_shape([x.shape[:-2] for x in factors])
    result = b.empty((*stack, *left.shape[-2:-1], *right.shape[-2:][1:]), b.dtype)
    arrays = [*(b.stretch(x, (*stack, *x.shape[-2:])) for x in factors), result]
    with ExitStack() as loops:
        index = [loops.enter_context(b.counting(length)) for length in stack]
        layers = [b.real(x.row(*index)) for x in arrays]
        multiply(b, layers, narrow_width(b, left, right), result.backing.regions)
    return result


@lowers(np.dot)
def dot(b: ArrayBuilder, first: Any, second: Any) -> Any:
    left, right = b.array(first), b.array(second)
    if left.rank and right.rank:
        return matmul(b, left, right)
    return combined(b, operator.mul, left, right)


@lowers(np.inner)
def inner(b: ArrayBuilder, first: Any, second: Any) -> Any:
    left, right = b.array(first), b.array(second)
    return dot(b, left, permuted(right, range(right.rank)[::-1]) if left.rank else right)


@lowers(np.vdot)
def vdot(b: ArrayBuilder, first: Any, second: Any) -> Array:
    left, right = (as_vector(b, b.array(x)) for x in (first, second))
    return matmul(b, b.formula(left.shape, conjugate(b, e.cast(left.element(), b.dtype))), right)


@lowers(np.outer)
def outer(b: ArrayBuilder, first: Any, second: Any) -> Array:
    vectors = [as_vector(b, b.array(x)) for x in (first, second)]
    return contract(b, vectors, "ij", "ij")


@lowers(np.cross, np.linalg.cross)
def cross(b: ArrayBuilder, first: Any, second: Any) -> Array:
    left, right = b.reusable(first), b.reusable(second)
    require(left.rank and right.rank)
    for array in left, right:
        b.require_equal(array.shape[-1], Affine(3))

    def term(i: int, j: int) -> Any:
        pair = (
            x.view(x.shape[:-1], [*AXES[: x.rank - 1], Affine(k % 3)])
            for x, k in ((left, i), (right, j))
        )
        return combined(b, operator.mul, *pair)

    pairs = [(term(i + 1, i + 2), term(i + 2, i + 1)) for i in range(3)]
    parts = [
        b.formula(plus.shape, compute(operator.sub, b.dtype, plus.element(), minus.element()))
        for plus, minus in pairs
    ]
    return b.stacked(parts, parts[0].rank, b.dtype)


def as_products(
    b: ArrayBuilder, operands: Sequence[Array], labels: Sequence[str], output: str
) -> Array | None:
    """An `einsum` of two operands as a stack of matrix products, if those are large enough."""
    first, second = labels
    stack = [letter for letter in output if letter in first and letter in second]
    summed = [letter for letter in first if letter in second and letter not in output]
    rows, columns = ([x for x in own if x in output and x not in stack] for own in labels)
    groups = (stack, rows, summed), (stack, summed, columns)
    is_whole = all(sum(map(len, own)) == x.rank for own, x in zip(groups, operands, strict=True))
    is_whole = is_whole and all(len(set(own)) == len(own) for own in labels)
    if not (is_whole and rows and columns and summed and b.dtype in blas.DTYPES and blas.link()):
        return None
    lengths = common_lengths(b, operands, labels)
    sizes = [prod(b.guess(lengths[letter]) for letter in own) for own in (rows, summed, columns)]
    if min(sizes) < 2 or prod(sizes) < blas.MANY:
        return None
    factors = []
    for array, letters, (_, *sides) in zip(operands, labels, groups, strict=True):
        array = b.stretch(array, [lengths[letter] for letter in letters])
        # A pair of single axes may stay in any order, since BLAS can transpose.
        array = permuted(array, [letters.index(x) for own in (stack, *sides) for x in own])
        merged = [b.size([lengths[letter] for letter in own]) for own in sides]
        is_merged = len(sides[0]) == len(sides[1]) == 1
        factors.append(
            array if is_merged else reshaped(b, array, [*array.shape[: len(stack)], *merged])
        )
    made = stacked_product(b, *factors) if stack else product(b, *factors)
    order = [*stack, *rows, *columns]
    made = reshaped(b, made, [lengths[letter] for letter in order])
    return permuted(made, [order.index(letter) for letter in output])


@lowers(np.einsum)
def einsum(b: ArrayBuilder, subscripts: Any, *given: Any, optimize: Any = False) -> Array:
    require(isinstance(subscripts, str))
    operands = list(map(b.array, given))
    labels, output = label_axes(subscripts, tuple(array.rank for array in operands))
    require([len(letters) for letters in labels] == [array.rank for array in operands])
    require(len(set(output)) == len(output) and set(output) <= set("".join(labels)))
    if len(operands) == 1 and set(output) == set(labels[0]):
        (array,), lengths = operands, {}  # type: ignore[var-annotated]
        for letter, length in zip(labels[0], array.shape, strict=True):
            lengths[letter] = b.require_equal(lengths.get(letter, length), length)
        index = [AXES[output.index(letter)] for letter in labels[0]]
        return array.view([lengths[letter] for letter in output], index)
    if len(operands) == 2 and (made := as_products(b, operands, labels, output)):
        return made
    # NumPy's own order of contraction may need far fewer operations than one nest.
    require(not literal(optimize) or len(set("".join(labels))) == max(map(len, labels)))
    return contract(b, operands, labels, output)
