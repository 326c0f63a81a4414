"""The edges of a function that is to be batched: seeds coming in, and results going out."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from srcdiff.ir import types as t, walk
from srcdiff.ir.cloning import clone
from srcdiff.ir.nodes import (
    NOTHING,
    Block,
    Const,
    Dim,
    Effect,
    Function,
    Op,
    Pack,
    Stmt,
    Value,
    Var,
)
from srcdiff.runtime import batches, trees
from srcdiff.runtime.arguments import conform, conform_leaf
from srcdiff.runtime.nan_count import note_nan


class Unbatchable(Exception):
    """This way of batching cannot take the function."""


def copied(function: Function) -> Function:
    params = [replace(param, origin=None) for param in function.params]
    mapping: dict[Var, Value] = dict(zip(function.params, params, strict=True))
    return replace(function, params=params, block=clone(function.block, mapping))


def joined(forward: Function, backward: Function, with_backward: bool) -> Function:
    """A function and its pullback as one, which takes the seed last and gives the gradient too."""
    first, second = copied(forward), copied(backward)
    second.block = second.block if with_backward else Block([], [NOTHING])
    (pair,) = first.block.yields
    assert isinstance(pair, Pack)
    binding = walk.origin(pair.items[1], partial)
    assert binding
    walk.substitute(second.block, dict(zip(second.params, binding.args[1:], strict=False)))
    body = [stmt for stmt in first.block.body if stmt is not binding] + second.block.body
    block = Block(body, [walk.pack(pair.items[0], *second.block.yields)])
    return replace(first, params=[*first.params, second.params[-1]], block=block)


def trust_caller(function: Function) -> None:
    """Leave it to the caller to check the seeds and to look for NaN, once for a whole batch."""
    block, body = function.block, []
    for stmt in block.body:
        if not (
            isinstance(stmt, Op) and stmt.boundary and stmt.function in (conform, conform_leaf)
        ):
            body.append(stmt)
            continue
        given, result = stmt.args[0], stmt.result
        assert isinstance(given, Var) and isinstance(result, Var)
        given.type, given.shape = result.type, result.shape
        if stmt.function is conform_leaf:
            given.hint, given.named = result.hint, True
        walk.substitute(block, {result: given})
    block.body = body
    walk.remove_operations(block, lambda op: op.function is note_nan)


def widest_dtype(number: t.Numeric) -> str:
    """The dtype that holds every variant. As in NumPy, Python's numbers yield to the others."""
    kinds = (
        np.dtype(dtype).type(0).item() if form is t.Form.PYTHON else dtype
        for form, dtype in number.variants
    )
    return np.result_type(*kinds).name


def array_type(dtype: str, rank: int, regions: t.Regions = t.NO_REGIONS) -> t.Numeric:
    """With no regions, the array gets one of its own."""
    return t.Numeric(frozenset({(t.Form.ARRAY, dtype)}), rank, regions or frozenset({object()}))


def ranked(value: Value) -> tuple[t.Numeric, int]:
    """The type and rank of a number or array that is to gain an axis."""
    number = walk.numeric(value)
    if not number or number.rank is None or number.optional or walk.is_tensor(value):
        raise Unbatchable
    return number, number.rank


def new_count(function: Function) -> tuple[Var, Dim]:
    """Add the length of the batch as the last parameter."""
    dim = Dim(object())
    function.params.append(count := Var(t.INT, "count", named=True, length_of=dim))
    return count, dim


class Ending:
    """The statements that put a result together, which are set aside while the rest is batched."""

    def __init__(self, function: Function, is_whole: bool) -> None:
        """Unless the `is_whole` result is batched, it is a pair of which only the second is."""
        if not function.block.yields:
            raise Unbatchable
        self.block, self.is_whole = function.block, is_whole
        makers = trees.rebuild, trees.zeros_like_tree
        ops = (stmt for stmt in self.block.body if isinstance(stmt, Op) and stmt.boundary)
        self.ops = {op.result: op for op in ops if op.function in makers}
        gone: set[Stmt] = set(self.ops.values())
        self.block.body = [stmt for stmt in self.block.body if stmt not in gone]
        (self.result,), self.block.yields = self.block.yields, []
        self.statements: list[Stmt] = []

    def finish(
        self,
        batched: Callable[[Value], Value],
        shared: Callable[[Value], Value],
        is_mapped: Callable[[Value], bool],
        count: Var,
        axis: int,
    ) -> Value:
        """The result, with each leaf that is `batched`, or `shared` by the batch, changed so."""

        def visit(value: Value, change: Callable[[Value], Value]) -> Value:
            if isinstance(value, Pack):
                return value.mapped(lambda item: visit(item, change))
            if (op := self.ops.get(value)) is None:
                return change(value) if isinstance(value, Var) or walk.numeric(value) else value
            if op.function is trees.rebuild:
                op.args = op.args[0], visit(op.args[1], change)
            self.statements.append(op)
            if op.function is trees.rebuild or change is shared or is_mapped(op.args[0]):
                return value
            spread, operands = Var(t.UNKNOWN, "zeros"), (value, count, Const(axis))
            made = Op(batches.repeated, operands, {}, spread, Effect.STATEFUL, boundary=True)
            self.statements.append(made)
            return spread

        if self.is_whole:
            return visit(self.result, batched)
        assert isinstance(self.result, Pack)
        value, derivative = self.result.items
        return walk.pack(visit(value, shared), visit(derivative, batched))
