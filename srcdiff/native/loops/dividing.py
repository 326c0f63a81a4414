"""Make each outermost loop whose trips are independent a part, which `machine/parts.py` runs."""

from __future__ import annotations

import operator
from collections.abc import Callable, Container, Iterator
from dataclasses import dataclass, field, replace
from math import prod
from typing import Any

from srcdiff.ir import types as t, walk
from srcdiff.ir.cloning import clone
from srcdiff.ir.nodes import Block, Const, Effect, Function, Loop, Op, Stmt, Value, Var
from srcdiff.native.examples import USUAL_SIZE
from srcdiff.native.formulas import Affine
from srcdiff.native.formulas.dependence import Overlaps
from srcdiff.native.formulas.elements import INDEX, RANGE
from srcdiff.native.loops.independence import Independence, Plan, range_of
from srcdiff.native.machine import blas, exits, narrow, scalars
from srcdiff.native.machine.parts import LEAST_WORK, expect_short, in_parts

#: What is assumed of a loop whose trips only the run can count, and of a matrix product.
USUAL_TRIPS, USUAL_PRODUCT = 16, 256
#: A loop with fewer trips than this leaves the division to those inside it.
FEWEST_TRIPS = 8
#: LLVM's time for one function grows about as the square of its loops.
MANY_LOOPS = 64
#: The result of these is about as large as the largest of their operands.
OFFSETS = (operator.add, operator.sub, scalars.larger, scalars.smaller)
ARITHMETIC: dict[object, Callable[..., int]] = {
    **{each: each for each in (operator.add, operator.sub, operator.mul, operator.neg)},
    **{scalars.larger: max, scalars.smaller: min},
}


def fixed_trips(bounds: tuple[Value, Value, int] | None) -> int | None:
    match bounds:
        case Const(value=start), Const(value=stop), int(step):
            return len(range(start, stop, step))
    return None


@dataclass
class Cost:
    """The factors of the cost of one trip. They need only be rough, but must follow from sizes."""

    loop: Loop
    local: set[Var]

    def sizes(self, value: Value) -> Iterator[Value]:
        """The values from outside the loop that an integer is about as large as."""
        if value not in self.local:
            yield value
        elif value is self.loop.target and (bounds := range_of(self.loop)):
            yield from bounds[:2]
        elif op := walk.origin(value, *OFFSETS):
            for arg in op.args:
                yield from self.sizes(arg)

    def trips(self, inner: Loop) -> Value:
        bounds = range_of(inner)
        if (count := fixed_trips(bounds)) is not None:
            return Const(count)
        ends = () if bounds is None else bounds[:2][:: -1 if bounds[2] > 0 else 1]
        sizes = [size for end in ends for size in self.sizes(end)]
        known = (abs(size.value) for size in sizes if isinstance(size, Const))
        return next(iter(walk.variables(*sizes)), Const(max([USUAL_TRIPS, *known])))

    def factors(self, block: Block) -> tuple[int, list[Value]]:
        """Of the terms of the sum, only those with the most unknown factors are kept."""
        terms: list[tuple[int, list[Value]]] = [(1, [])]
        for stmt in block.body:
            if isinstance(stmt, Op):
                is_product = stmt.function in (blas.multiply_into, narrow.multiply_narrow)
                terms.append((USUAL_PRODUCT if is_product else 1, []))
            for weight, counts in map(self.factors, walk.blocks(stmt)):
                trips = self.trips(stmt) if isinstance(stmt, Loop) else Const(1)
                is_known = isinstance(trips, Const)
                terms.append(
                    (weight * getattr(trips, "value", 1), [*[trips] * (not is_known), *counts])
                )
        longest = max((counts for _, counts in terms), key=len)
        weight = sum(weight for weight, counts in terms if len(counts) == len(longest))
        return min(max(weight, *(weight // USUAL_TRIPS for weight, _ in terms)), 2**40), longest


@dataclass
class Divider:
    overlaps: Overlaps
    fresh_name: Callable[[str], str]
    #: The variables that say whose number another is, and the Python functions that only raise.
    forms: Container[Var]
    raising: Container[Value]
    #: The sizes in the first call. With None, every loop that may be long is divided.
    guesses: dict[Var, int] | None
    can_restart: bool
    #: The kernel has so many loops that even short ones are quicker to compile as parts.
    is_crowded: bool = False
    parts: list[Function] = field(default_factory=list)

    def run(self, block: Block) -> None:
        loops = [stmt for stmt in walk.statements(block.body) if isinstance(stmt, Loop)]
        self.is_crowded = len(loops) > MANY_LOOPS
        self.visit(block)

    def visit(self, block: Block, depth: int = 0) -> None:
        body: list[Stmt] = []
        for stmt in block.body:
            made = self.divided(stmt, depth) if isinstance(stmt, Loop) else None
            body += made or [stmt]
            for inner in () if made else walk.blocks(stmt):
                self.visit(inner, depth + isinstance(stmt, Loop))
        block.body = body

    def guess(self, value: Value) -> int:
        assert self.guesses is not None
        if isinstance(value, Const):
            return int(value.value)
        op = walk.origin(value, *ARITHMETIC) if value not in self.guesses else None
        if op and all("i" in getattr(walk.numeric(arg), "kinds", "") for arg in op.args):
            return int(ARITHMETIC[op.function](*map(self.guess, op.args)))
        assert isinstance(value, Var)
        return self.guesses.get(value, max(self.guesses.values(), default=USUAL_SIZE))

    def guess_length(self, length: Affine) -> int | None:
        """None if it may be anything."""
        if length.terms and (self.guesses is None or not all(type(x) is Var for x in length.terms)):
            return None
        terms: dict[Any, int] = length.terms
        return length.constant + sum(factor * self.guess(atom) for atom, factor in terms.items())

    def is_long(self, start: Value, stop: Value, step: int, factors: list[Value]) -> bool:
        if self.guesses is None:
            return True
        work = abs((self.guess(stop) - self.guess(start)) // step) * prod(map(self.guess, factors))
        # A kernel that cannot be compiled again has to allow for larger calls.
        return work >= LEAST_WORK // (2 if self.can_restart else 64)

    def divided(self, loop: Loop, depth: int) -> list[Stmt] | None:
        if (bounds := range_of(loop)) is None:
            return None
        independence, trips = Independence(loop, self.overlaps), fixed_trips(bounds)
        weight, counts = Cost(loop, independence.local).factors(loop.block)
        if trips is not None and (
            trips < FEWEST_TRIPS or (not counts and trips * weight < LEAST_WORK)
        ):
            return None
        # So deep in loops, a vector is likely to be too short to pay for a call.
        if depth > 1 and not counts:
            return None
        if (plan := independence.plan(self.forms, self.raising)) is None:
            return None
        start, stop, step = bounds
        work = walk.pack(Const(weight), *counts)
        sizes = start, stop, Const(step), work
        call = Op(expect_short, sizes, effect=Effect.VISIBLE, generated=True)
        call.where, call.comment = loop.where, loop.comment
        is_long = self.is_long(*bounds, list(work.items))
        guard: list[Stmt] = [replace(call)] if self.can_restart and not is_long else []
        if not (is_long or (self.is_crowded and (counts or not depth))):
            return [*guard, loop]
        sizes = start, stop, Const(step), work if is_long else walk.pack()
        bound = walk.bound_inside(loop)
        read = [var for var in walk.free_variables(loop.block) if var not in bound]
        operands = list(dict.fromkeys([*plan.copied, *plan.doubted, *read]))
        self.parts.append(part := self.outlined(loop, step, operands))
        call.function, call.writes = in_parts, walk.written([loop])
        call.args = Const(part), *sizes, Const(spelled(plan)), walk.pack(*loop.inits, *operands)
        call.result = walk.pack(*loop.results) if loop.results else None
        return [*guard, call]

    def outlined(self, loop: Loop, step: int, operands: list[Var]) -> Function:
        start, stop = (Var(INDEX, name, named=True) for name in ("start", "stop"))
        totals = [replace(param) for param in loop.params]
        trips = Var(RANGE)
        bounds = start, stop, *[Const(step)] * (step != 1)
        body: list[Stmt] = [Op(range, bounds, {}, trips, generated=True, where=loop.where)]
        body.append(replace(loop, iterable=trips, inits=list(totals), comment=""))
        if any(op.function is exits.doubt_if for op in walk.operations(body)):
            body.append(Op(exits.give_up_if_doubted, (), effect=Effect.VISIBLE, where=loop.where))
        own = [replace(var, origin=None) for var in operands]
        result = walk.pack(*loop.results) if loop.results else Const(None)
        block = clone(Block(body, [result]), dict(zip(operands, own, strict=True)))
        params = [Var(t.UNKNOWN, "team", named=True), start, stop, *totals, *own]
        return Function(self.fresh_name("part"), params, block, where=loop.where)


def spelled(plan: Plan) -> str:
    copied = "".join("C" if array in plan.doubted else "c" for array in plan.copied)
    doubted = "?" * len(set(plan.doubted) - set(plan.copied))
    return f"{plan.joins}{copied}{doubted}{plan.spread or ''}"
