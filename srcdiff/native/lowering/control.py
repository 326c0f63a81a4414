"""Branches, loops and stacks, and what is still known of the arrays that pass through them."""

from __future__ import annotations

import operator
from abc import abstractmethod
from dataclasses import replace
from typing import Any

from srcdiff.ir import syntax, walk
from srcdiff.ir.nodes import Block, Branch, Loop, Method, Op, Pack, Stmt, Value, Var
from srcdiff.native.arrays.indexing import length_of
from srcdiff.native.formulas import Affine, crossing, elements as e, refusals
from srcdiff.native.formulas.elements import Range
from srcdiff.native.formulas.list_types import is_list
from srcdiff.native.formulas.scalar_builder import alone_or_tuple
from srcdiff.native.lowering.deferred_checks import defer_checks
from srcdiff.native.lowering.environment import KnownLayout
from srcdiff.native.lowering.number_checks import NumberChecks
from srcdiff.native.machine import bridge, checks, exits
from srcdiff.native.machine.polling import FEW_TRIPS
from srcdiff.runtime.stack import Stack

#: Each pair is a loop variable and an axis whose length changes from trip to trip.
Varying = set[tuple[Var, int]]
#: In place of an axis, it says that the variable does not stay contiguous.
DENSITY = -1


class Control(NumberChecks):
    """Assumes that a loop variable keeps its layout. Where it does not, that is added to `varying`,
    and the caller lowers the whole kernel again.
    """

    def __init__(self, block: Block, optimistic: bool, varying: Varying, may_defer: bool) -> None:
        super().__init__(block, optimistic)
        self.varying, self.may_defer = varying, may_defer
        self.pushed: dict[Var, list[KnownLayout]] = {}
        #: The stacks that this kernel both fills and empties.
        ops = walk.operations(block.body)
        self.popped = {op.args[0] for op in ops if op.function == Method("pop")}

    @abstractmethod
    def lower(self, block: Block) -> None:
        """Emit the block's statements."""

    def receive(
        self, variables: list[Var], parts: list[list[Var]], layouts: list[KnownLayout]
    ) -> None:
        for var, own, layout in zip(variables, parts, layouts, strict=True):
            self.declare(own)
            self.env[var] = self.unflatten(var, iter(own), layout)

    def on_stack(self, op: Op) -> None:
        """A stack is a list of tuples, which Numba keeps in one growing buffer."""
        stack: Any = self.operand(op.args[0]) if op.args else Pack(list, ())
        if op.function in (Stack, Method("copy")):
            assert isinstance(op.result, Var)
            self.env[op.result] = made = replace(op.result)
            self.perform(op.function if op.args else syntax.identity, [stack], made)
        elif op.function == Method("push"):
            saved: list[Any] = list(walk.leaves(op.args[1]))
            self.require_native(walk.variables(*saved), op)
            layouts = [self.layout_of(each, 0) for each in saved]
            if op.args[0] in self.popped and op.generated:
                layouts = list(map(self.spread_if_small, layouts, saved))
            values = self.pass_on(saved, saved, layouts)
            self.perform(Method("append"), (stack, alone_or_tuple(values)))
            self.pushed[stack] = layouts
        elif op.function == Method("pop"):
            results = walk.results(op)
            self.require_native(results, op)
            layouts = self.pushed.get(stack, [KnownLayout()] * len(results))
            parts = list(map(self.parts_for, results, layouts))
            self.perform(op.function, [stack], alone_or_tuple(joined(parts)))
            self.receive(results, parts, layouts)
        else:
            raise refusals.cannot_compile(op)

    def truth(self, value: Value, stmt: Stmt) -> Value:
        if isinstance(value, Var) and not crossing.held_as(value.type):
            raise refusals.cannot_hold(value, stmt)
        self.op = Op(syntax.identity, ())
        return self.value(self.array(self.operand(value)).element())

    def branch(self, stmt: Branch) -> None:
        self.require_native(stmt.results, stmt)
        test, depth = self.truth(stmt.condition, stmt), len(self.scopes) - 1
        scopes, own = [], []
        for side in walk.blocks(stmt):
            with self.nested():
                self.lower(side)
                own.append([self.layout_of(each, depth) for each in side.yields])
                scopes.append(self.scopes)
        layouts = list(map(self.spread_if_small, map(common_layout, *own), stmt.results))
        sides = []
        for side, scope in zip(walk.blocks(stmt), scopes, strict=True):
            with self.inside(scope) as body:
                yields = self.pass_on(side.yields, stmt.results, layouts)
                sides.append(Block(body, yields + self.forms_for(side.yields, stmt.results)))
        parts = list(map(self.parts_for, stmt.results, layouts))
        self.add(Branch(test, sides[0], sides[1], joined(parts) + self.companions(stmt.results)))
        self.receive(stmt.results, parts, layouts)

    def loop(self, stmt: Loop) -> None:
        self.require_native(stmt.params, stmt)
        self.require_small([stmt.iterable])
        values = self.operand(stmt.iterable) if stmt.iterable else None
        if stmt.iterable and not (is_list(values) or isinstance(values, Range)):
            raise refusals.cannot_loop(stmt)
        layouts = list(map(self.hoped_for, stmt.params, stmt.inits))
        inits = self.pass_on(stmt.inits, stmt.params, layouts)
        inits += self.forms_for(stmt.inits, stmt.params)
        iterable = self.make_range(values) if isinstance(values, Range) else values
        params = list(map(self.parts_for, stmt.params, layouts))
        test = None if stmt.iterable else self.test_of(stmt, params)
        with self.nested(is_loop=True) as body:
            self.receive(stmt.params, params, layouts)
            self.declare(forms := self.companions(stmt.params))
            target = test or self.bind_target(stmt, values)
            self.lower(stmt.block)
            yields = self.pass_on(stmt.block.yields, stmt.params, layouts)
            yields += self.forms_for(stmt.block.yields, stmt.params)
            stop = stmt.stop and self.truth(stmt.stop, stmt)
            is_indexing = target in self.scopes[-1].indexing
            for var, last, layout in zip(stmt.params, stmt.block.yields, layouts, strict=True):
                self.verify(var, layout, self.layout_of(last, len(self.scopes)))
        if self.optimistic and isinstance(values, Range) and stop is None:
            assert isinstance(target, Var)
            self.hoist_checks(body, target, values)
        results = list(map(self.parts_for, stmt.results, layouts))
        carried, finals = joined(params) + forms, joined(results) + self.companions(stmt.results)
        loop = Loop(iterable, target, Block(body, yields), carried, inits, finals, stop)
        is_bounded = is_indexing or self.intervals.is_within_memory(stmt)
        self.count_work(loop, values, is_short=isinstance(values, Range) and is_bounded)
        self.add(loop)
        self.receive(stmt.results, results, layouts)
        if self.may_defer and defer_checks(loop, self.urgent):
            self.perform(exits.give_up_if_doubted, ())

    def count_work(self, loop: Loop, values: Any, is_short: bool) -> None:
        """Let Ctrl-C in. Doing so on each trip would keep a loop from being vectorised, so one that
        `is_short`, having no more trips than an array has elements, is counted as a whole.
        """
        body = list(walk.statements(loop.block.body))
        is_range = isinstance(values, Range) and values.step.fixed
        span = (values.stop - values.start).fixed if is_range else None
        if span is not None and abs(span) <= FEW_TRIPS:
            if not any(isinstance(stmt, Loop) for stmt in body):
                return
        if not is_short:
            with self.nested() as counting:
                self.allow_interrupt(len(body) + 1)
            loop.block.body[:0] = counting
        elif self.in_loop:
            self.allow_interrupt(len(body) + 1, length_of(self, values))

    def hoped_for(self, param: Var, init: Value) -> KnownLayout:
        first = self.layout_of(init, len(self.scopes))
        lengths = (None if (param, i) in self.varying else n for i, n in enumerate(first.lengths))
        is_dense = first.dense and (param, DENSITY) not in self.varying
        return self.spread_if_small(KnownLayout(tuple(lengths), is_dense), param)

    def verify(self, param: Var, hoped: KnownLayout, last: KnownLayout) -> None:
        for axis, (length, final) in enumerate(zip(hoped.lengths, last.lengths, strict=False)):
            if length and not (final and self.same(length, final)):
                self.varying.add((param, axis))
        if hoped.dense and not (last.dense or hoped.is_spread) and walk.regions(param):
            self.varying.add((param, DENSITY))

    def make_range(self, given: Range) -> Var:
        bounds = [given.start, given.stop, given.step]
        shown = bounds if given.step != 1 else bounds[given.start == 0 : 2]
        return self.compute(range, map(self.value, shown), e.RANGE)

    def test_of(self, stmt: Loop, params: list[list[Var]]) -> Value:
        """What a `while` loop tests: one of its variables, or a value that no trip changes."""
        if isinstance(stmt.target, Var) and stmt.target in stmt.params:
            return params[stmt.params.index(stmt.target)][0]
        return self.truth(stmt.target, stmt)

    def bind_target(self, stmt: Loop, values: Any) -> Var:
        assert isinstance(stmt.target, Var)
        if not isinstance(values, Range):
            self.item_shapes[values.type] = None
            item = Var(values.type.item, stmt.target.hint, stmt.target.named)
            self.receive([stmt.target], [[item]], [KnownLayout(dense=True)])
            return item
        (index,), start, stop = crossing.parts_of(stmt.target), values.start, values.stop
        self.receive([stmt.target], [[index]], [KnownLayout()])
        if values.step.fixed and values.step.constant > 0:
            # A loop that has a trip at all has a positive length, so its clamp did nothing.
            inner = self.unclamped.get(stop) if self.is_natural(start) else None
            self.bounds.note(index, [start], [stop - 1, *([inner - 1] if inner else [])])
        elif values.step.fixed:
            self.bounds.note(index, [stop + 1], [start])
        return index

    def hoist_checks(self, body: list[Stmt], index: Var, values: Range) -> None:
        """Make before the loop the checks that every trip would make, for their worst case.

        Failing sooner goes unnoticed if the function has no effects and the loop no `raise`.
        """
        calls_python = any(op.function is bridge.in_python for op in walk.operations(body))
        if values.step.fixed not in (1, -1) or calls_python:
            return
        lowest, highest = (values.start, values.stop - values.step)[:: values.step.constant]
        moved = []
        for stmt in [stmt for stmt in body if stmt in self.checked]:
            assert isinstance(stmt, Op)
            first, second = self.checked[stmt]
            if stmt.function is checks.check_index and (factor := first.terms.get(index)):
                first += ((highest if factor > 0 else lowest) - Affine.of(index)) * factor
            if all(home in self.scopes for home in self.homes_of(first, second)):
                moved.append((stmt.function, first, second))
                body.remove(stmt)
        if moved:
            has_trips = self.value(e.holds(operator.le, lowest, highest))
            with self.nested() as guarded:
                for function, *operands in moved:
                    self.check(function, *operands)
            self.add(Branch(has_trips, Block(guarded), Block()))


def joined(parts: list[list[Var]]) -> list[Var]:
    return [part for own in parts for part in own]


def common_layout(first: KnownLayout, second: KnownLayout) -> KnownLayout:
    pairs = zip(first.lengths, second.lengths, strict=False)
    lengths = tuple(a if a and a == b else None for a, b in pairs)
    return KnownLayout(lengths, first.dense and second.dense)
