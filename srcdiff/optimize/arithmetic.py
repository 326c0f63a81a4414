"""Simplify derivative arithmetic again, now that constants and uses are known.

For an array `x`, `2 * x * a` becomes `2 * a * x`, and `np.sum(a * x)` becomes `a * np.sum(x)`.
That changes the rounding, so the user's own operations are left alone.
"""

from __future__ import annotations

import operator
from collections import Counter
from functools import reduce

import numpy as np

from srcdiff.building import algebra
from srcdiff.building.emitter import Emitter
from srcdiff.ir import walk
from srcdiff.ir.nodes import Block, Const, Effect, Op, Stmt, Value, Var
from srcdiff.ir.types import Region, Regions
from srcdiff.ops import ARITHMETIC, library, shapes


def simplify_arithmetic(ctx: Emitter, block: Block) -> None:
    simplifier = Simplifier(ctx, walk.count_uses(block))
    simplifier.visit(block)
    walk.substitute(block, simplifier.mapping)
    walk.widen_regions(block.body, simplifier.moved)


def extent(value: Value) -> float:
    """How many of a value's axes are longer than 1. A constant counts for less than a number."""
    shape = shapes.shape_of(value)
    if shape is None:
        return np.inf
    return -1 if isinstance(value, Const) else sum(not dim.unit for dim in shape)


def ranks(op: Op) -> list[int]:
    return [len(shapes.shape_of(arg) or ()) for arg in op.args]


class Simplifier:
    def __init__(self, ctx: Emitter, uses: Counter[Var]) -> None:
        self.ctx, self.uses = ctx, uses
        self.mapping: dict[Var, Value] = {}
        #: For the memory of each replaced result, that of its replacement.
        self.moved: dict[Region, Regions] = {}
        #: The block of each operation. One from outside the current block may run less often.
        self.blocks: dict[Stmt, Block] = {}

    def visit(self, block: Block) -> None:
        statements, block.body = block.body, []
        with self.ctx.inside(block):
            for stmt in statements:
                walk.replace_reads(stmt, self.mapping)
                for inner in walk.blocks(stmt):
                    self.visit(inner)
                start = len(block.body)
                if not (isinstance(stmt, Op) and self.rewrite(stmt, start)):
                    block.body[start:] = [stmt]
                self.blocks.update(dict.fromkeys(block.body[start:], block))

    def rewrite(self, op: Op, start: int) -> bool:
        """Try to emit something simpler for `op`. On failure the caller drops all from `start`."""
        ctx, old = self.ctx, op.result
        if not (op.generated and op.effect is Effect.PURE and isinstance(old, Var)):
            return False
        if not (library.is_hashable(op.function) and op.args and walk.numeric(op.args[0])):
            return False
        ctx.where, ctx.scalar_math = op.where, False
        with ctx.at("simplify", op):
            new = self.simpler(op)
        before, after = walk.numeric(old), walk.numeric(new)
        if not (new and before and after and after.variants <= before.variants):
            return False
        for each in ctx.block.body[start:]:
            each.comment = op.comment
            self.uses.update(walk.reads(each))
        if isinstance(new, Var):
            self.uses[new] += self.uses[old]
            if new.origin in ctx.block.body[start:] or not new.hint:
                new.take_name(old)
                new.shape = old.shape
        self.mapping[old] = new
        self.moved.update(dict.fromkeys(before.regions, after.regions))
        return True

    def simpler(self, op: Op) -> Value | None:
        ctx, function, args = self.ctx, op.function, op.args
        if function is np.sum:
            if op.kwargs.keys() == {"axis"} and walk.constant(op.kwargs["axis"]) == (0,):
                if rows := self.sum_of_rows(args[0]):
                    return rows
            factors = self.factors(args[0])
            # An array of one entry stays inside, since its axes count among the product's.
            numbers = [factor for factor in factors if shapes.shape_of(factor) == ()]
            arrays = [factor for factor in factors if shapes.shape_of(factor) != ()]
            if not (arrays and numbers):
                return None
            total = ctx.apply(np.sum, self.product(arrays), *args[1:], **op.kwargs)
            return self.product([*numbers, total])
        if function not in ARITHMETIC or not all(map(walk.numeric, args)):
            return None
        if walk.constant(walk.pack(*args)):
            return ctx.apply(function, *args)
        if function is operator.mul and not any(map(algebra.may_wrap, args)):
            factors = self.factors(args[0]) + self.factors(args[1])
            extents = sorted(map(extent, factors))
            has_small_factors = extents[0] < 0 or extents[1] < extents[-1]
            if len(factors) > 2 and has_small_factors and extents[-1] < np.inf:
                return self.product(factors)
        return algebra.simplify(ctx, function, args, {})

    def sum_of_rows(self, matrix: Value) -> Value | None:
        """Something quicker than `matrix.sum(axis=0)`, if the matrix is a product."""
        ctx = self.ctx
        if (inner := self.sole_maker(matrix, operator.matmul)) and ranks(inner) == [2, 2]:
            left, right = inner.args
            rows = self.sum_of_rows(left) or ctx.apply(np.sum, left, axis=Const(0))
            return ctx.apply(operator.matmul, rows, right)
        if (inner := algebra.made_by(ctx, matrix, operator.mul)) and ranks(inner) == [2, 2]:
            column, table = (shapes.shape_of(arg) or () for arg in inner.args)
            is_real = all((n := walk.numeric(arg)) and n.kinds == {"f"} for arg in inner.args)
            fits = column[0] == table[0] or column[0].unit is table[0].unit is False
            if column[1].unit and fits and is_real:
                weights = ctx.apply(operator.getitem, inner.args[0], walk.literal((slice(None), 0)))
                return ctx.apply(operator.matmul, weights, inner.args[1])
        return None

    def sole_maker(self, value: Value, function: object) -> Op | None:
        """The operation of this block that made a value which nothing else reads."""
        inner = algebra.made_by(self.ctx, value, function)
        if not (inner and isinstance(value, Var) and self.uses[value] == 1):
            return None
        is_here = self.blocks.get(inner) is self.ctx.block
        return inner if is_here and all(map(walk.numeric, inner.args)) else None

    def factors(self, value: Value) -> list[Value]:
        """What a value is the product of, as far as nothing else needs the partial products."""
        for function in (operator.mul, operator.neg):
            inner = self.sole_maker(value, function)
            if inner and not any(map(algebra.may_wrap, inner.args)):
                sign = [Const(-1)] * (function is operator.neg)
                return [*sign, *(each for arg in inner.args for each in self.factors(arg))]
        return [value]

    def product(self, factors: list[Value]) -> Value:
        return reduce(lambda a, b: self.ctx.apply(operator.mul, a, b), sorted(factors, key=extent))
