"""Whether the trips of a lowered loop may run in any order, and at the same time.

They may if each carried number is only a running total, and each array that they write is either
written by rows that belong to one trip, or only added to. In doubt they may not.
"""

from __future__ import annotations

import operator
from collections import defaultdict
from collections.abc import Container, Iterator
from dataclasses import dataclass

from srcdiff.ir import syntax, types as t, walk
from srcdiff.ir.nodes import Block, Const, Loop, Op, Pack, Stmt, Value, Var
from srcdiff.native.formulas import Affine
from srcdiff.native.formulas.dependence import Overlaps
from srcdiff.native.formulas.elements import RANGE, ListOf
from srcdiff.native.lowering.forms import NUMPY
from srcdiff.native.machine import exits, integers, scalars, views
from srcdiff.native.machine.bridge import in_python
from srcdiff.transform.reverse.saving import STACK

SUBTRACTIONS = operator.sub, integers.WRAPPING[operator.sub]
#: The letter in a plan for each operation that adds a term to a total.
JOINS = {
    **dict.fromkeys((operator.add, operator.sub, scalars.add_term), "+"),
    **dict.fromkeys((integers.WRAPPING[operator.add], SUBTRACTIONS[1]), "+"),
    **{operator.or_: "|", operator.and_: "&", scalars.larger: ">", scalars.smaller: "<"},
    **{scalars.largest_yet: ">", scalars.smallest_yet: "<"},
}
VIEWS = (views.flat, views.block, views.strided, operator.getitem)


@dataclass(frozen=True)
class Plan:
    #: A letter for each of the loop's variables.
    joins: str
    #: The arrays that any trip may add to, so that each chunk needs a copy.
    copied: list[Var]
    #: How far apart two trips can be that add to one element of the other arrays.
    spread: int
    #: The written arrays that may overlap another, as swapped buffers may, for the run to test.
    doubted: list[Var]


@dataclass(frozen=True)
class Touch:
    """A use of an array. `index` is for its first axes, and is empty if nothing is known."""

    index: tuple[Value, ...]
    writes: bool
    only_adds: bool


def join_of(loop: Loop, place: int, forms: Container[Var]) -> str | None:
    """The letter for a loop variable, if all that trips do with it is to join terms to it."""
    param = loop.params[place]
    chain, letters = {param}, {">"} if param in forms else set()

    def is_link(value: Value) -> bool:
        # The form of a NumPy number is the largest, and so the join of itself with any.
        return value in chain or (param in forms and walk.constant(value) == (NUMPY,))

    statements = list(walk.statements(loop.block.body))
    pairs = [pair for stmt in statements for pair in walk.edges(stmt)]
    size = 0
    while size < (size := len(chain)):
        chain.update(var for var, value in pairs if value in chain)
        ops = (stmt for stmt in statements if isinstance(stmt, Op))
        chain.update(
            x for op in ops if not chain.isdisjoint(walk.reads(op)) for x in walk.results(op)
        )
    for stmt in statements:
        if not isinstance(stmt, Op):
            tests = (getattr(stmt, name, None) for name in ("condition", "stop", "target"))
            if not chain.isdisjoint(walk.variables(*tests)):
                return None
        elif used := [var for var in walk.reads(stmt) if var in chain]:
            is_subtracted = stmt.function in SUBTRACTIONS
            if used[1:] or (is_subtracted and stmt.args[0] not in chain):
                return None
            if stmt.function is not syntax.identity:
                letters.add(JOINS.get(stmt.function, "?"))
    others = [value for i, value in enumerate(loop.block.yields) if i != place]
    is_closed = all(is_link(value) for var, value in pairs if var in chain)
    is_closed = is_closed and is_link(loop.block.yields[place]) and chain.isdisjoint(others)
    is_number = all((number := walk.numeric(var)) and number.is_scalar for var in chain)
    return (
        letters.pop()
        if is_closed and is_number and len(letters - {"?"}) == len(letters) == 1
        else None
    )


def affine(value: Value, local: Container[Var]) -> Affine:
    """An integer in terms of what comes from outside the loop, and of what is not understood."""
    if isinstance(value, Const):
        return Affine(int(value.value))
    op = walk.origin(value, operator.add, operator.sub, operator.mul, operator.neg)
    if op is None or value not in local:
        return Affine.of(value)
    first, *others = (affine(arg, local) for arg in op.args)
    if op.function is not operator.mul:
        return op.function(first, *others)  # type: ignore[no-any-return]
    factor, term = sorted([first, *others], key=lambda each: bool(each.terms))
    return Affine.of(value) if factor.terms else term * factor.constant


def is_array(value: Value | None) -> bool:
    return bool((number := walk.numeric(value)) and number.is_array)


def buffer_of(var: Var) -> Var:
    while (op := walk.origin(var, *VIEWS)) and is_array(op.args[0]):
        (var,) = walk.variables(op.args[0])
    return var


def items_of(index: Value) -> tuple[Value, ...]:
    return index.items if isinstance(index, Pack) else (index,)


class Independence:
    def __init__(self, loop: Loop, overlaps: Overlaps) -> None:
        self.loop, self.overlaps = loop, overlaps
        self.local = walk.definitions([loop])
        self.outer = walk.free_variables(Block([loop]))
        self.touches: dict[Var, list[Touch]] = defaultdict(list)
        #: The memory that is read, and written, through arrays whose origin is out of sight.
        self.read, self.written = t.NO_REGIONS, t.NO_REGIONS

    def touch(self, array: Var, touch: Touch) -> None:
        op = walk.origin(array, *VIEWS) if array in self.local else None
        if op and isinstance(base := op.args[0], Var) and is_array(base):
            index = (*items_of(op.args[1]), *touch.index) if op.function is operator.getitem else ()
            self.touch(base, Touch(index, touch.writes, touch.only_adds))
        elif array not in self.local:
            self.touches[array].append(touch)
        elif array not in self.overlaps.fresh:
            self.read |= walk.regions(array)
            self.written |= walk.regions(array) if touch.writes else t.NO_REGIONS

    def note(self, op: Op) -> None:
        arrays = list(filter(is_array, walk.reads(op)))
        if not arrays or op.function in (syntax.dimension, len):
            return
        if op.function in VIEWS and is_array(op.result) and op.args[0] in arrays:
            return
        is_sum = op.function in syntax.ADDITIONS
        if op.args[0] in arrays and (is_sum or op.function in (operator.getitem, operator.setitem)):
            writes = op.function is not operator.getitem
            self.touch(arrays[0], Touch(items_of(op.args[1]), writes, is_sum))
            return
        for array in arrays:
            self.touch(array, Touch((), not op.writes.isdisjoint(walk.regions(array)), False))

    def is_contained(self, op: Op, raising: Container[Value]) -> bool:
        """Whether an operation leaves alone all that is not an array."""
        if op.function is in_python:
            is_plain = not any(is_array(x) or isinstance(x.type, ListOf) for x in walk.reads(op))
            return op.args[0] in raising and is_plain
        shared = [var for var in walk.reads(op) if var not in self.local]
        lists = [var for var in shared if isinstance(var.type, ListOf)]
        is_read = not lists or (
            op.function in (operator.getitem, len) and not isinstance(op.args[-1], Pack)
        )
        return (
            is_read
            and op.function is not exits.note_effect
            and STACK not in (x.type for x in shared)
        )

    def reach(self, touches: list[Touch]) -> Iterator[int]:
        """For each axis that follows the counter, how many trips apart two touches can meet."""
        for column in zip(*(touch.index for touch in touches), strict=False):
            first, *others = places = [affine(each, self.local) for each in column]
            factor = first.terms.get(self.loop.target)
            is_known = all(
                atom is self.loop.target or atom not in self.local for atom in first.terms
            )
            if factor and is_known and all(other.terms == first.terms for other in others):
                offsets = [place.constant for place in places]
                yield -((min(offsets) - max(offsets)) // abs(factor))

    def plan(self, forms: Container[Var], raising: Container[Value]) -> Plan | None:
        loop = self.loop
        ops = list(walk.operations(loop.block.body))
        if loop.stop or not all(self.is_contained(op, raising) for op in ops):
            return None
        # A list that a loop or a branch hands on could be edited under another name.
        handed = (x for s in walk.statements([loop]) for _, x in walk.edges(s) if x in self.outer)
        joins = [join_of(loop, place, forms) for place in range(len(loop.params))]
        if None in joins or any(isinstance(getattr(x, "type", 0), ListOf) for x in handed):
            return None
        for op in ops:
            self.note(op)
        arrays = list(filter(is_array, self.outer))
        items = (var.type.item.regions for var in self.outer if isinstance(var.type, ListOf))
        if not self.written.isdisjoint(walk.regions(*arrays).union(*items)):
            return None
        copied, doubted, spread = [], [], 0
        for array, touches in self.touches.items():
            if not any(touch.writes for touch in touches):
                continue
            others = (buffer_of(other) for other in self.touches if other is not array)
            is_shared = any(self.overlaps.may_share(buffer_of(array), each) for each in others)
            doubted += [array] * is_shared
            if not self.read.isdisjoint(walk.regions(array)):
                return None
            reach = min(self.reach(touches), default=None)
            if reach != 0 and not all(touch.only_adds for touch in touches):
                return None
            copied += [array] * (reach is None)
            spread = max(spread, reach or 0)
        is_summable = all("b" not in getattr(array.type, "kinds", "") for array in copied)
        return Plan("".join(map(str, joins)), copied, spread, doubted) if is_summable else None


def range_of(stmt: Stmt) -> tuple[Value, Value, int] | None:
    """The start, the stop and the step of a loop over a range with a known step."""
    source = stmt.iterable if isinstance(stmt, Loop) else None
    if not ((op := walk.origin(source, range)) and getattr(source, "type", None) == RANGE):
        return None
    start, stop, step = (*[Const(0)] * (len(op.args) == 1), *op.args, Const(1))[:3]
    return (start, stop, step.value) if isinstance(step, Const) and step.value else None
