"""Interval analysis of integers, which shows where a check for overflow can be left out."""

from __future__ import annotations

import operator
from itertools import product
from typing import Any

import numpy as np

from srcdiff.ir import syntax, walk
from srcdiff.ir.nodes import Block, Branch, Const, Loop, Method, Op, Stmt, Value, Var
from srcdiff.native.formulas.elements import RANGE
from srcdiff.transform.reverse.saving import STACK

Interval = tuple[int, int]
ANY: Interval = (-(2**63), 2**63 - 1)
#: No array in memory is this long, and no call lives to make this many trips.
COUNTLESS = 2**56
#: A loop with this many trips still ends promptly.
SMALL = 2**20
#: The largest step of a variable that is taken for a counter.
LARGEST_STEP = 16
#: Functions whose extremes are at the corners of their operands' intervals.
MONOTONIC = (operator.add, operator.sub, operator.mul, operator.neg, operator.invert, min, max)


def fits(interval: Interval) -> bool:
    return ANY[0] <= interval[0] and interval[1] <= ANY[1]


def hull(*intervals: Interval) -> Interval:
    return min(low for low, _ in intervals), max(high for _, high in intervals)


def size(interval: Interval) -> int:
    return max(map(abs, interval))


def is_integer(value: Value | None) -> bool:
    type_ = walk.numeric(value)
    return bool(type_ and type_.rank == 0 and type_.dtypes <= {"int64", "bool"})


class Intervals:
    """With a `limit`, assumes that no integer from outside the loops and branches exceeds it."""

    def __init__(self, block: Block, limit: int = 0) -> None:
        self.limit = limit
        outermost = (var for stmt in block.body for var in walk.results(stmt))
        self.supposed = {*walk.free_variables(block), *outermost} if limit else set()
        #: The integers that were assumed small for each interval, and for the current statement.
        self.premises: dict[Value, frozenset[Var]] = {}
        self.used: frozenset[Var] = frozenset()
        #: For an integer its values, and for a `range` its items.
        self.known: dict[Value, Interval] = {}
        #: The start, stop and step of each `range`.
        self.bounds: dict[Value, tuple[Interval, ...]] = {}
        self.pushed: dict[Value, list[Interval]] = {}
        #: The operations whose results fit, each with the integers that were assumed small.
        self.safe: dict[Op, frozenset[Var]] = {}
        self.makers: dict[Value, Stmt] = {
            var: stmt for stmt in walk.statements(block.body) for var in defined(stmt)
        }
        self.visit(block)

    def of(self, value: Value | None) -> Interval:
        low, high = self.proved(value)
        self.used |= self.premises.get(value, frozenset())  # type: ignore[arg-type]
        is_supposed = isinstance(value, Var) and value in self.supposed and is_integer(value)
        if isinstance(value, Var) and is_supposed and size((low, high)) > self.limit:
            self.used |= {value}
            return min(max(low, -self.limit), self.limit), max(min(high, self.limit), -self.limit)
        return low, high

    def proved(self, value: Value | None) -> Interval:
        if isinstance(value, Const) and isinstance(value.value, (int, np.integer)):
            return int(value.value), int(value.value)
        if isinstance(value, Var) and value.length_of:
            return 0, COUNTLESS
        if (type_ := walk.numeric(value)) and type_.dtype and type_.kinds <= {"b", "i", "u"}:
            limits = np.iinfo("uint8" if type_.dtype == "bool" else type_.dtype)
            return self.known.get(value, (limits.min, limits.max))  # type: ignore[arg-type]
        return ANY

    def bounds_of(self, value: Value | None) -> tuple[Interval, ...]:
        if isinstance(value, Const) and isinstance(given := value.value, range):
            return tuple((each, each) for each in (given.start, given.stop, given.step))
        self.used |= self.premises.get(value, frozenset())  # type: ignore[arg-type]
        return self.bounds.get(value, (ANY,) * 3)  # type: ignore[arg-type]

    def is_within_memory(self, loop: Loop) -> bool:
        """Whether a loop's bounds are small numbers, or follow from lengths and counters."""
        sizes = map(size, self.bounds_of(loop.iterable)[:2])
        return all(each <= SMALL or COUNTLESS // 16 <= each <= COUNTLESS * 8 for each in sizes)

    def visit(self, block: Block) -> None:
        for stmt in block.body:
            self.used = frozenset()
            if isinstance(stmt, Op):
                self.operation(stmt)
            elif isinstance(stmt, Branch):
                for side in walk.blocks(stmt):
                    self.visit(side)
                for i, var in enumerate(stmt.results):
                    self.note(var, hull(*(self.of(side.yields[i]) for side in walk.blocks(stmt))))
            elif isinstance(stmt, Loop):
                self.loop(stmt)

    def note(self, var: Value | None, interval: Interval) -> None:
        if var and is_integer(var) and fits(interval):
            self.known[var], self.premises[var] = interval, self.used

    def loop(self, loop: Loop) -> None:
        if loop.iterable and getattr(loop.iterable, "type", None) == RANGE:
            start, stop, step = self.bounds_of(loop.iterable)
            reach = COUNTLESS * size(step)
            low, high = hull(start, stop)
            if step[0] > 0:
                low, high = start[0], stop[1] - 1
            elif step[1] < 0:
                low, high = stop[0] + 1, start[1]
            # The counter stays near the start, and near the stop if the loop is to get there.
            for end in [start] if loop.stop else [start, stop]:
                low, high = max(low, end[0] - reach), min(high, end[1] + reach)
            self.note(loop.target, hull((low, low), (high, high)))
        variables = zip(loop.params, loop.inits, loop.block.yields, loop.results, strict=True)
        for param, init, last, result in variables:
            if (step_ := self.drift(last, param, {})) is not None:
                low, high = self.of(init)
                for var in param, result:
                    self.note(var, (low - COUNTLESS * step_, high + COUNTLESS * step_))
        self.visit(loop.block)

    def drift(self, value: Value, counter: Var, seen: dict[Value, int | None]) -> int | None:
        """If a value is the counter plus or minus small steps, the largest of them. Else None."""
        if value is counter or value in seen:
            return seen.get(value, 0)
        stmt, sources, step = self.makers.get(value), [], 0
        if isinstance(stmt, (Branch, Loop)):
            sources = [source for var, source in walk.edges(stmt) if var is value]
        elif isinstance(stmt, Op) and stmt.function in (operator.add, operator.sub):
            number = walk.numeric(stmt.args[1])
            step = 1 if number and number.dtype == "bool" else size(self.of(stmt.args[1]))
            sources = [stmt.args[0]] * (step <= LARGEST_STEP)
        seen[value] = 0
        steps = [self.drift(source, counter, seen) for source in sources]
        known = [each for each in steps if each is not None]
        seen[value] = max(step, *known) if steps and known == steps else None
        return seen[value]

    def operation(self, op: Op) -> None:
        operands = list(map(self.of, op.args))
        if op.args and getattr(op.args[0], "type", None) == STACK:
            self.on_stack(op)
            return
        if op.function is range and op.result:
            given = [(0, 0)] * (len(operands) == 1) + operands + [(1, 1)]
            self.bounds[op.result] = start, stop, _ = tuple(given[:3])
            self.premises[op.result] = self.used
            found: Interval | None = (stop[0] - start[1], stop[1] - start[0])
        elif op.function in (len, syntax.dimension, np.size):
            is_range = getattr(op.args[0], "type", None) == RANGE
            found = 0, ANY[1] if is_range else COUNTLESS
        elif op.function in (int, operator.index) and op.args:
            found = operands[0] if is_integer(op.args[0]) or operands[0] != ANY else None
        else:
            is_known = op.args and not op.kwargs and all(map(is_integer, op.args))
            found = result_of(op.function, *operands) if is_known else None
        if found and fits(found):
            self.safe[op] = self.used
            self.note(op.result, found)

    def on_stack(self, op: Op) -> None:
        """One statement pushes all that a stack holds."""
        if op.function == Method("push"):
            self.pushed[op.args[0]] = list(map(self.of, walk.leaves(op.args[1])))
            self.premises[op.args[0]] = self.used
        elif op.function == Method("pop"):
            self.used = self.premises.get(op.args[0], frozenset())
            for pair in zip(walk.results(op), self.pushed.get(op.args[0], ()), strict=False):
                self.note(*pair)


def defined(stmt: Stmt) -> list[Var]:
    return [*walk.results(stmt), *(stmt.params if isinstance(stmt, Loop) else ())]


def result_of(function: Any, first: Interval, *others: Interval) -> Interval | None:
    """Where the result lies by Python's arithmetic, which may be beyond 64 bits."""
    if function in MONOTONIC:
        if function in (min, max) and len(others) != 1:
            return hull(first, *others)
        corners = [function(*corner) for corner in product(first, *others)]
        return min(corners), max(corners)
    if function in (syntax.identity, operator.pos):
        return first
    if function in (abs, operator.abs):
        return 0, size(first)
    if len(others) != 1:
        return None
    (second,) = others
    if function is operator.mod:
        return min(second[0] + 1, 0), max(second[1] - 1, 0)
    if function is operator.rshift or (function is operator.floordiv and second[0] >= 0):
        return hull(first, (0, 0))
    if function is operator.floordiv:
        return -size(first), size(first)
    if function is operator.and_ and second[0] >= 0:
        return 0, second[1]
    if function in (operator.pow, operator.lshift) and 0 <= second[0] <= second[1] < 64:
        largest = function(size(first), second[1])
        return 0 if first[0] >= 0 else -largest, max(largest, 1)
    return None
