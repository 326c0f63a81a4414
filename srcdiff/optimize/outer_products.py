"""Put off the outer products that a backward loop adds to a matrix, and take one matrix product.

Each trip only stores its two vectors as rows. That is quicker than a pass over the whole matrix,
at the cost of those rows.
"""

from __future__ import annotations

import operator
from collections.abc import Callable

import numpy as np

from srcdiff.analysis.demand import contents_read
from srcdiff.building.emitter import Emitter
from srcdiff.ir import syntax, types as t, walk
from srcdiff.ir.nodes import EVERYTHING, NOTHING, Block, Const, Loop, Method, Op, Pack, Value, Var

DOUBLES = frozenset({(t.Form.ARRAY, "float64")})


def defer_outer_products(
    ctx: Emitter, block: Block, is_wanted: Callable[[Var], bool] = lambda matrix: True
) -> None:
    statements, block.body = block.body, []
    with ctx.inside(block):
        for stmt in statements:
            for inner in walk.blocks(stmt):
                defer_outer_products(ctx, inner, is_wanted)
            if isinstance(stmt, Loop) and (trips := countdown(stmt)):
                with ctx.at("defer", stmt):
                    Deferral(ctx, stmt, trips).run(is_wanted)
            else:
                block.body.append(stmt)


def countdown(loop: Loop) -> Value | None:
    """The range of a loop that counts down to 0, unless it saves memory by checkpoints."""
    source = loop.iterable
    if loop.stop or any(op.function == Method("restore") for op in walk.operations([loop])):
        return None
    if isinstance(source, Const) and type(source.value) is range:
        return source if (source.value.stop, source.value.step) == (-1, -1) else None
    origin = walk.origin(source)
    ends = origin and origin.function is range and walk.constant(walk.pack(*origin.args[1:]))
    return source if ends == ((-1, -1),) else None


def is_doubles(value: Value, rank: int) -> bool:
    number = walk.numeric(value)
    return bool(number and number.variants == DOUBLES and number.rank == rank)


class Deferral:
    def __init__(self, ctx: Emitter, loop: Loop, trips: Value) -> None:
        self.ctx, self.loop, self.trips = ctx, loop, trips
        self.makers = {op.result: op for op in loop.block.body if isinstance(op, Op)}
        self.local, self.written = walk.definitions([loop]), walk.written([loop])
        #: What `stacked` has made for each vector.
        self.rows: dict[Value, Value] = {}

    def run(self, is_wanted: Callable[[Var], bool]) -> None:
        ctx, loop, body = self.ctx, self.loop, Block()
        deferred = []
        for stmt in loop.block.body:
            if (
                isinstance(stmt, Op)
                and (vectors := self.vectors(stmt))
                and is_wanted(walk.reads(stmt)[0])
            ):
                ctx.where = stmt.where
                rows = [self.stacked(vectors[axis], stmt, axis, body) for axis in range(2)]
                deferred.append((stmt, rows))
            else:
                body.body.append(stmt)
        loop.block.body = body.body
        ctx.block.body.append(loop)
        for op, (left, right) in deferred:
            start = len(ctx.block.body)
            product = ctx.apply(operator.matmul, ctx.apply(np.transpose, left), right)
            ctx.set_item(op.args[0], EVERYTHING, product, op.function)
            copy_comment(op, ctx.block, start)

    def vectors(self, op: Op) -> tuple[Value, Value] | None:
        """`a` and `b` of `matrix += a[:, None] * b`, if nothing in the loop reads that matrix."""
        if not (op.generated and op.function in syntax.ADDITIONS and is_doubles(op.args[0], 2)):
            return None
        product = self.makers.get(op.args[2])
        if op.args[0] in self.local or walk.constant(op.args[1]) != (...,) or product is None:
            return None
        column = self.makers.get(product.args[0]) if product.function is operator.mul else None
        if column is None or column.function is not operator.getitem:
            return None
        a, b = column.args[0], product.args[1]
        is_outer = walk.constant(column.args[1]) in (((..., None),), ((slice(None), None),))
        if not (is_outer and is_doubles(a, 1) and is_doubles(b, 1)):
            return None
        body = self.loop.block.body
        between = body[body.index(product) : body.index(op)]
        others = [each for each in walk.operations(body) if each.function not in syntax.ADDITIONS]
        touched = t.NO_REGIONS.union(*(contents_read(each) | each.writes for each in others))
        added = (walk.regions(each.args[2]) for each in walk.operations(body) if each not in others)
        is_intact = walk.written(between).isdisjoint(walk.regions(a, b))
        return (a, b) if is_intact and op.writes.isdisjoint(touched.union(*added)) else None

    def count_trips(self) -> Value:
        """`n` if the range is `range(n - 1, -1, -1)` for a length `n`, or else its `len`."""
        counter = walk.origin(self.trips)
        last = counter.args[0].origin if counter and isinstance(counter.args[0], Var) else None
        if last and last.function is operator.sub and walk.constant(last.args[1]) == (1,):
            if isinstance(length := last.args[0], Var) and length.length_of:
                return length
        return self.ctx.apply(len, self.trips)

    def stacked(self, vector: Value, op: Op, axis: int, body: Block) -> Value:
        """A matrix whose rows are `vector` on each trip. For `xs[i]`, that is `xs` itself."""
        ctx, counter, maker = self.ctx, self.loop.target, self.makers.get(vector)
        count = self.count_trips()
        if maker and maker.function is operator.getitem and maker.args[1] is counter:
            table = maker.args[0]
            if table not in self.local and self.written.isdisjoint(walk.regions(table)):
                return ctx.apply(operator.getitem, table, Pack(slice, (NOTHING, count, NOTHING)))
        if vector not in self.rows or not self.written.isdisjoint(walk.regions(vector)):
            shape = walk.pack(count, ctx.dimension(op.args[0], axis))
            rows = self.rows[vector] = ctx.apply(np.empty, shape)
            assert isinstance(rows, Var) and isinstance(vector, Var)
            rows.hint, rows.named = f"{vector.hint}_rows", True
            start = len(body.body)
            with ctx.inside(body):
                ctx.set_item(rows, counter, vector)
            copy_comment(op, body, start)
        return self.rows[vector]


def copy_comment(source: Op, block: Block, start: int) -> None:
    for stmt in block.body[start:]:
        stmt.comment = source.comment
