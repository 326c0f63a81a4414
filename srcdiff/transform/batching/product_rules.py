"""Batching rules for products and linear algebra. The batch joins the columns where it can."""

from __future__ import annotations

import operator
from string import ascii_letters
from typing import Any

import numpy as np

from srcdiff.ir import types as t, walk
from srcdiff.ir.nodes import FALSE, TRUE, Const, Pack, Value, Var
from srcdiff.runtime.numerics import decompositions, matrices
from srcdiff.runtime.numerics.contractions import (
    label_axes,
    matmul_subscripts,
    tensordot_subscripts,
)
from srcdiff.transform.batching.array_rules import named
from srcdiff.transform.batching.edges import array_type
from srcdiff.transform.batching.operands import LAST, Operands, batches, fixed, require

TWO = Const(2)
#: Our helpers that give a stack of matrices, and how many axes of each operand go into one matrix.
ON_BLOCKS: dict[Any, tuple[int, ...]] = {
    **dict.fromkeys((matrices.lower_half, matrices.cofactors), (2,)),
    **{matrices.cholesky_adjoint: (2, 2), decompositions.over_gaps: (2, 1)},
    **dict.fromkeys((matrices.cofactor_change, decompositions.pinv_change), (2, 2, 2)),
}


def as_columns(b: Operands, columns: Value, function: Any, *args: Value, **options: Value) -> Value:
    """Call a function that treats each column of one of its `args` alike."""
    if b.rank(columns) == 1:
        return b.call(function, *args, **options)  # type: ignore[arg-type]
    width = b.length(columns, 1)
    total = b.emit(operator.mul, (width, b.count), t.INT)
    flat, rank = b.reshaped(columns, b.length(columns, 0), total), b.rank(b.op.result)
    operands = (flat if arg is columns else arg for arg in args)
    found = b.call(function, *operands, rank=rank, **options)
    return b.reshaped(found, *([b.length(found, 0)] if rank == 2 else []), width, b.count)


def leading(b: Operands, value: Value, rank: int) -> Value:
    """An operand with the batch first, as a stack of matrices has it, ahead of `rank` axes."""
    if not b.varies(value):
        return value
    assert isinstance(value, Var)
    if added := tuple(range(rank - b.rank(value))):
        value = b.call(np.expand_dims, value, walk.literal(added), rank=rank + 1, like=value)
    return b.moved(value, -1, 0)


@batches(operator.matmul, np.matmul, np.linalg.matmul, data=2)
def matmul(b: Operands, left: Value, right: Value) -> Value:
    left, right = b.array(left), b.array(right)
    ranks = b.rank(left), b.rank(right)
    require(min(ranks))
    if not b.varies(left) and max(ranks) <= 2:
        return as_columns(b, right, operator.matmul, left, right)
    if not b.varies(right) and ranks[1] <= 2:
        turned = b.call(np.transpose, right, rank=2, like=right) if ranks[1] == 2 else right
        return b.call(operator.matmul, turned, left)
    if min(ranks) == 1:
        return einsum(b, Const(matmul_subscripts(*ranks)), left, right)
    stacks = (leading(b, each, max(ranks)) for each in (left, right))
    return b.moved(b.call(operator.matmul, *stacks), 0, -1)


@batches(np.dot, data=2)
def dot(b: Operands, left: Value, right: Value) -> Value:
    left, right = b.array(left), b.array(right)
    if not (b.rank(left) and b.rank(right)):
        return b.call(operator.mul, b.aligned(left), b.aligned(right))
    require(b.rank(right) <= 2)
    return matmul(b, left, right)


@batches(np.vdot, np.inner, np.vecdot, data=2)
def inner(b: Operands, left: Value, right: Value) -> Value:
    require(np.dtype(b.dtype(left)).kind != "c")
    if b.rank(left) == b.rank(right) == 1:
        return matmul(b, left, right)
    require(b.op.function is np.vecdot)
    return einsum(b, Const("...j,...j->..."), left, right)


@batches(np.outer, data=2)
def outer(b: Operands, left: Value, right: Value) -> Value:
    require(b.rank(left) == b.rank(right) == 1)
    return einsum(b, Const("i,j->ij"), left, right)


@batches(np.tensordot, data=2)
def tensordot(b: Operands, left: Value, right: Value, axes: Value = TWO) -> Value:
    subscripts = tensordot_subscripts(fixed(axes), b.rank(left), b.rank(right))
    return einsum(b, Const(subscripts), left, right, optimize=TRUE)


@batches(np.einsum, data=len(ascii_letters))
def einsum(b: Operands, subscripts: Value, *given: Value, optimize: Value = FALSE) -> Value:
    require(isinstance(subscripts, Const) and isinstance(subscripts.value, str))
    operands = list(map(b.array, given))
    labels, output = label_axes(fixed(subscripts), tuple(map(b.rank, operands)))
    batch = next(letter for letter in reversed(ascii_letters) if letter not in "".join(labels))
    terms = (own + batch * b.varies(each) for own, each in zip(labels, operands, strict=True))
    options = {"optimize": optimize} if walk.constant(optimize) != (False,) else {}
    spelled = Const(f"{','.join(terms)}->{output}{batch}")
    return b.call(np.einsum, spelled, *operands, **options)  # type: ignore[arg-type]


@batches(np.cross, np.linalg.cross, data=2)
def cross(b: Operands, left: Value, right: Value) -> Value:
    require(b.rank(b.op.result) == max(b.rank(left), b.rank(right)))
    return b.call(b.op.function, b.aligned(left), b.aligned(right), axis=Const(-2))


@batches(np.linalg.solve, data=2)
def solve(b: Operands, a: Value, side: Value) -> Value:
    if not b.varies(a) and b.rank(a) == 2 and b.rank(side) <= 2:
        return as_columns(b, side, np.linalg.solve, a, side)
    rank = max(b.rank(a), b.rank(side))
    if b.rank(side) > 1:
        found = b.call(np.linalg.solve, leading(b, a, rank), leading(b, side, rank))
        return b.moved(found, 0, -1)
    column = b.call(np.expand_dims, side, Const(1), rank=2 + b.varies(side), like=side)
    b.variation.varying.update([column] if b.varies(side) else [])
    found = b.call(np.linalg.solve, leading(b, a, rank), leading(b, column, rank), rank=rank + 1)
    return b.moved(b.call(np.squeeze, found, LAST), 0, -1)


@batches(np.tril, np.triu, *named(np.linalg, "inv pinv det slogdet cholesky eigh eigvalsh svd qr"))
def on_stacks(b: Operands, a: Value, *rest: Value, **options: Value) -> Value:
    """For the functions that take a stack of matrices."""
    require(b.rank(a) >= 2 and b.op.result)
    results = walk.results(b.op)
    types = [array_type(b.dtype(each), b.rank(each) + 1) for each in results]
    whole = t.TupleOf(tuple, tuple(types)) if isinstance(b.op.result, Pack) else types[0]
    found = b.emit(b.op.function, (leading(b, a, b.rank(a)), *rest), whole, options)
    return walk.map_leaves(found, lambda each: b.moved(walk.variables(each)[0], 0, -1))


@batches(*ON_BLOCKS, data=3)
def on_blocks(b: Operands, *args: Value) -> Value:
    ranks = ON_BLOCKS[b.op.function]
    depth = b.rank(b.op.result) - 2
    stacks = [b.lifted(b.array(each)) for each in args[: len(ranks)]]
    require(depth >= 0 and not any(map(b.varies, args[len(ranks) :])))
    require([b.rank(each) - depth for each in stacks] == list(ranks))
    operands = (leading(b, each, b.rank(each)) for each in stacks)
    return b.moved(b.call(b.op.function, *operands, *args[len(ranks) :]), 0, -1)


@batches("srcdiff.runtime.sparse_product", data=2)
def sparse_product(b: Operands, a: Value, x: Value, *entries: Value) -> Value:
    require(not b.varies(a) and b.rank(x) <= 2)
    return as_columns(b, x, b.op.function, a, x, *entries)


@batches(
    *(f"scipy.linalg.{name}" for name in ("solve", "solve_triangular", "cho_solve", "lu_solve")),
    "srcdiff.runtime.sparse_solve",
    data=2,
)
def with_factors(b: Operands, factors: Value, side: Value, *rest: Value, **options: Value) -> Value:
    """For the solvers that take a matrix or its factors, and then a vector or a matrix."""
    require(not b.varies(factors) and b.rank(side) == b.rank(b.op.result) <= 2)
    require(all((walk.numeric(each) or t.FLOAT).rank in (0, 1, 2) for each in walk.leaves(factors)))
    return as_columns(b, side, b.op.function, factors, side, *rest, **options)
