"""The backward pass: each statement's adjoint, last statement first.

It reads the forward pass's variables freely. `saving` later carries them out of loops.
"""

from __future__ import annotations

import operator

import numpy as np

from srcdiff.analysis import aliases
from srcdiff.analysis.homes import Home
from srcdiff.analysis.lists import APPEND, POP, entering
from srcdiff.building.ranges import reversed_range
from srcdiff.ir import syntax, types as t, walk
from srcdiff.ir.nodes import (
    Block,
    Branch,
    Const,
    Effect,
    Loop,
    Op,
    Pack,
    Recursion,
    Role,
    Stmt,
    Value,
    Var,
    Zero,
    twin,
)
from srcdiff.ops import is_basic, record_of, shapes
from srcdiff.runtime import arrays as helpers, language
from srcdiff.transform import expansion
from srcdiff.transform.common import is_whole
from srcdiff.transform.reverse import insertion
from srcdiff.transform.reverse.adjoints import Adjoints
from srcdiff.transform.reverse.recursion import ReversedRecursion

#: How many statements before a branch are considered for reversal inside it.
SINKING_RANGE = 200


class Reverse(Adjoints):
    def reverse(self, body: list[Stmt]) -> None:
        ctx, body = self.ctx, list(body)
        while body:
            stmt, start = body.pop(), len(ctx.block.body)
            with self.working_on(stmt, "reverse"):
                if isinstance(stmt, Op):
                    self.operation(stmt)
                elif isinstance(stmt, Branch):
                    self.branch(stmt, self.sink(body, stmt))
                elif isinstance(stmt, Loop):
                    self.loop(stmt)
                elif isinstance(stmt, Recursion):
                    ReversedRecursion(self, stmt).emit(self.reverse)
            for new in ctx.block.body[start:] if isinstance(stmt, Op) and stmt.where else ():
                new.comment = stmt.where.statement if stmt.where else ""
                # A user's template has lines of its own, but this is the line being reversed.
                for part in walk.statements([new]):
                    part.where = stmt.where

    def operation(self, op: Op) -> None:
        if op.role is Role.RULE and op in self.copies:
            self.rule(op)
        elif op.role is Role.STORE and op.args[0] in self.needed:
            self.store(op)
        elif op.role is Role.LIST:
            self.list_operation(op)
        elif op.role is Role.RECURSIVE:
            self.callers[op.args[0]](op)
        elif op.role is Role.DYNAMIC:
            operands = self.pullbacks[op], self.heap
            shadows = frozenset({t.SHADOWS})
            self.ctx.emit(syntax.CALL, operands, effect=Effect.VISIBLE, writes=shadows)
        elif op.role is Role.INSERTED:
            for value, share in insertion.run_block(self.ctx, op, self.copies[op], self.withdraw):
                self.add(value, share)
        elif op.role is Role.PUBLISH and self.homes.of(op.args[0]) is Home.VALUE:
            self.add(op.args[0], self.on_heap("take", op.args[0], like=op.args[0]))
        for var in walk.results(op) if op.role is not Role.RULE else ():
            if op.role is Role.LOAD and var in self.adjoints:
                self.on_heap("add", var, self.adjoints[var])
            elif (
                self.reusable and self.homes.of(var) is Home.MIRROR and not aliases.viewed(op, var)
            ):
                self.take(var)
            self.adjoints.pop(var, None)

    def list_operation(self, op: Op) -> None:
        lists, owner = self.lists, op.args[0]
        if isinstance(made := op.result, Var) and made in lists:
            shares = self.adjoints.get(made)
            if shares and isinstance(owner, Var) and owner in lists:
                lists.add_all(owner, self.in_place(owner), shares, *op.args[1:])
            for position, item in enumerate(entering(op) if shares else ()):
                if shares and item in self.needed:
                    self.add(item, lists.read(made, operator.getitem, shares, Const(position)))
        elif isinstance(owner, Var) and owner in self.needed:
            self.list_access(op, owner)

    def list_access(self, op: Op, owner: Var) -> None:
        lists, totals = self.lists, self.in_place(owner)
        if op.function == APPEND:
            self.add(op.args[1], lists.read(owner, POP, totals))
        elif op.function is operator.setitem:
            share = lists.read(owner, operator.getitem, totals, op.args[1])
            lists.edit(operator.setitem, totals, op.args[1], self.ctx.zeros(share))
            self.add(op.args[2], share)
        elif op.function == POP:
            lists.edit(APPEND, totals, self.ctx.operand(self.take(op.result or self.zero, True)))
        elif not isinstance(share := self.take(op.result or self.zero, True), Zero):
            lists.add(owner, totals, op.args[1], share)

    def rule(self, op: Op) -> None:
        assert op.result
        results = walk.results(op)
        home = self.homes.of(results[0])
        may_be_view = any(aliases.viewed(op, var) for var in results)
        if home is Home.HEAP and self.is_heap_view(op):
            return
        if home is Home.MIRROR and aliases.is_view(op, results[0]):
            return
        frozen = self.frozen[op]
        adjoint = self.take(walk.replaced(op.result, frozen), may_be_view)
        if all(isinstance(leaf, Zero) for leaf in walk.leaves(adjoint)):
            return
        if op.refusal:
            self.ctx.emit(language.refuse, (Const(op.refusal),), effect=Effect.VISIBLE)
        elif op.function is operator.getitem:
            self.scatter(op, adjoint)
        else:
            shares = expansion.adjoints(self.ctx, op, self.copies[op], adjoint, self.is_needed)
            if self.monitor:
                self.monitor.report(op, [adjoint], (share for _, share in shares), self.copies[op])
            for operand, share in shares:
                self.add(walk.replaced(operand, frozen), share)

    def scatter(self, op: Op, adjoint: Value) -> None:
        """The adjoint of indexing, at the cost of the elements that were read."""
        array, index = op.args[0], walk.replaced(op.args[1], self.copies[op])
        assert isinstance(array, Var)
        if not walk.regions(array):
            self.add(array, self.ctx.apply(np.sum, adjoint))
            return
        is_private = self.homes.of(array) is not Home.HEAP
        once = is_basic(index) or (is_private and self.is_distinct(index))
        self.add_into(self.in_place(array), index, adjoint, syntax.ADD_INTO if once else np.add.at)

    def is_distinct(self, index: Value) -> bool:
        """Whether an advanced index certainly selects no element twice."""
        items = index.items if isinstance(index, Pack) and index.cls is tuple else (index,)
        picking = [item for item in items if not is_basic(item)]
        numbers = [walk.numeric(item) for item in picking]
        if len(picking) == 1 and numbers[0] and numbers[0].kinds == {"b"}:
            return True
        if not all(number and number.rank == 1 and "b" not in number.kinds for number in numbers):
            return False
        return any(
            isinstance(item, Var)
            and item.origin
            and item.origin.function is np.arange
            and len(item.origin.args) == 1
            and self.ctx.changing.isdisjoint(walk.regions(item))
            # A range of length 1 would be broadcast.
            and shapes.fills_shape(
                item.shape, shapes.broadcast([shapes.shape_of(p) or () for p in picking])
            )
            for item in picking
        )

    def store(self, op: Op) -> None:
        ctx, (array, index, value) = self.ctx, op.args
        assert isinstance(array, Var)
        index, overwrites = walk.replaced(index, self.copies[op]), op.function is operator.setitem
        is_plain = self.homes.of(array) is Home.VALUE
        if is_plain and array not in self.adjoints:
            return
        keeps_memory = array in self.pinned or (array in self.buffered and not overwrites)
        if is_plain and is_whole(index) and not keeps_memory:
            share = self.adjoints.pop(array) if overwrites else self.adjoints[array]
        else:
            adjoint = self.in_place(array)
            share = adjoint if is_whole(index) else ctx.apply(operator.getitem, adjoint, index)
            if isinstance(share, Var) and not walk.regions(share).isdisjoint(walk.regions(adjoint)):
                share = self.copied(share, share)
            if overwrites and not is_basic(index) and not self.is_distinct(index):
                lasting = ctx.apply(helpers.survivors, ctx.apply(np.shape, array), index)
                share = ctx.apply(helpers.keep, lasting, share)
            if overwrites:
                ctx.set_item(adjoint, index, self.zero)
        if value in self.needed:
            share = ctx.apply(helpers.unbroadcast, share, value)
            is_subtracted = op.function is syntax.SUBTRACT_FROM
            self.add(value, ctx.apply(operator.neg, share) if is_subtracted else share)

    def sink(self, before: list[Stmt], stmt: Branch) -> list[list[Stmt]]:
        """Take from `before` the operations that matter to only one side of a branch.

        Reversing them on that side alone saves time, and never multiplies an infinity by zero.
        """
        reached = [set(self.outsiders([side], stmt.results, [])) for side in walk.blocks(stmt)]
        sunk: list[list[Stmt]] = [[], []]
        others: set[Var] = set()
        written = t.NO_REGIONS
        for position in reversed(range(max(len(before) - SINKING_RANGE, 0), len(before))):
            op = before[position]
            results = walk.results(op)
            sides = [i for i, side in enumerate(reached) if not side.isdisjoint(results)]
            if (
                isinstance(op, Op)
                and op.role is Role.RULE
                and len(sides) == 1
                and not any(var in others or var in self.adjoints for var in results)
                and all(
                    var not in self.in_heap and self.homes.of(var) is Home.VALUE for var in results
                )
                and written.isdisjoint(walk.regions(*walk.reads(op), *results))
            ):
                sunk[sides[0]].insert(0, before.pop(position))
                reached[sides[0]].update(self.usefulness.reached([op]))
            else:
                others.update(self.usefulness.reached([op]))
                written |= walk.written([op])
        return sunk

    def branch(self, stmt: Branch, sunk: list[list[Stmt]]) -> None:
        ctx = self.ctx
        sides = [
            Block([] if always_raises(side) else [*extra, *side.body], side.yields)
            for side, extra in zip(walk.blocks(stmt), sunk, strict=True)
        ]
        given = {var: self.adjoints.pop(var) for var in stmt.results if var in self.adjoints}
        outsiders = self.outsiders(sides, stmt.results, [])
        new = Branch(stmt.condition, Block(), Block(), reverses=stmt, where=stmt.where)
        outcomes = []
        with self.pinning(outsiders):
            before = self.adjoints
            for side, block in zip(sides, walk.blocks(new), strict=True):
                self.adjoints = dict(before)
                with ctx.inside(block):
                    for var, value in zip(stmt.results, side.yields, strict=True):
                        self.add(value, given.get(var, Zero()), movable=var in self.buffered)
                    self.reverse(side.body)
                outcomes.append(self.adjoints)
        self.adjoints = before
        for var in outsiders:
            values = [outcome.get(var) for outcome in outcomes]
            if values[0] is values[1]:
                self.adjoints.pop(var, None)
                self.adjoints.update({var: values[0]} if values[0] else {})
                continue
            for block, adjoint in zip(walk.blocks(new), values, strict=True):
                with ctx.inside(block):
                    block.yields.append(adjoint or ctx.zeros(var))
            self.adjoints[var] = merged = self.merged([b.yields[-1] for b in walk.blocks(new)], var)
            new.results.append(merged)
        ctx.block.body.append(new)

    def loop(self, stmt: Loop) -> None:
        ctx = self.ctx
        chosen = [i for i, var in enumerate(stmt.params) if self.has_plain_adjoint(var)]
        carried = [stmt.params[i] for i in chosen]
        outsiders = self.reached_from(stmt)
        summed = [var for var in outsiders if var not in self.buffered]

        def finished(var: Var) -> Value:
            adjoint = self.in_place(var) if var in self.buffered else self.adjoints.get(var)
            self.adjoints.pop(var, None)
            return adjoint or ctx.zeros(var)

        def trip(params: list[Var]) -> list[Value]:
            self.adjoints = before | dict(zip(summed, params[len(chosen) :], strict=True))
            for i, param in zip(chosen, params, strict=False):
                # If the array grows in the loop, the adjoint has its shape after the trip.
                last = shapes.shape_of(stmt.block.yields[i])
                if param.shape and last and len(last) == len(param.shape):
                    param.shape = last
                movable = stmt.params[i] in self.buffered
                ctx.changing |= walk.regions(param) if movable else set()
                self.add(stmt.block.yields[i], param, movable)
            self.reverse(stmt.block.body)
            return [finished(var) for var in (*carried, *summed)]

        inits = [finished(var) for var in (*(stmt.results[i] for i in chosen), *summed)]
        counts = True
        with self.pinning(outsiders):
            before = self.adjoints
            if stmt in self.trips:
                counter = ctx.apply(range, self.trips[stmt])
                if counts := counts_from_zero(stmt):
                    counter = reversed_range(ctx, counter)
            else:
                assert stmt.iterable
                counter = reversed_range(ctx, stmt.iterable)
            new = Loop(counter, Var(t.INT), Block(), reverses=stmt, where=stmt.where)
            results = self.carry(new, [*carried, *summed], inits, trip)
        if counts and isinstance(stmt.target, Var) and isinstance(new.target, Var):
            new.target.take_name(twin(stmt.target))
            new.counts_for = stmt.target
        ctx.block.body.append(new)
        self.adjoints = before | dict(zip(summed, results[len(chosen) :], strict=True))
        for i, result in zip(chosen, results, strict=False):
            result.shape = result.shape and stmt.params[i].shape
            self.add(stmt.inits[i], result, movable=stmt.params[i] in self.buffered)

    def read_shapes_from_originals(self, block: Block) -> None:
        """Nothing need be copied just for its shape."""
        for op in walk.operations(block.body):
            if record_of(op.function).reads_only:
                walk.replace_reads(op, self.originals)


def counts_from_zero(loop: Loop) -> bool:
    if isinstance(source := loop.iterable, Const):
        return type(source.value) is range and (source.value.start, source.value.step) == (0, 1)
    origin = walk.origin(source, range)
    return bool(origin and len(origin.args) == 1)


def always_raises(block: Block) -> bool:
    last = block.body[-1] if block.body else None
    return isinstance(last, Op) and last.function in (syntax.RAISE, language.refuse)
