"""Write each nest as loops of the core. An array that only one nest sees stays in registers."""

from __future__ import annotations

import operator
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import replace
from functools import partial, reduce
from math import prod
from typing import Any

from srcdiff.ir import syntax, walk
from srcdiff.ir.nodes import Block, Loop, Op, Stmt, Value, Var
from srcdiff.native.formulas import Affine, elements as e
from srcdiff.native.formulas.dependence import Overlaps
from srcdiff.native.formulas.elements import AXES, Access, Assignment, Element, Nest
from srcdiff.native.formulas.scalar_builder import ScalarBuilder
from srcdiff.native.loops import rows
from srcdiff.native.machine import scalars, views
from srcdiff.native.machine.polling import FEW_TRIPS
from srcdiff.native.machine.unrolling import keep_loop

INDEX_NAMES = "ijklmnpq"
#: Shorter rows of a known length are best written out.
SHORTEST_VECTOR = 4
#: The steps of a reduction of real floats, in forms that let LLVM reorder them.
IN_ANY_ORDER = {
    operator.add: scalars.add_term,
    scalars.larger: scalars.largest_yet,
    scalars.smaller: scalars.smallest_yet,
}


def expand(block: Block, overlaps: Overlaps) -> None:
    users = Counter(var for used in uses(block) for var in used)
    private = {buffer for buffer in overlaps.fresh if users[buffer] == 1}
    joined: dict[Loop, Block] = {}

    def visit(current: Block, in_loop: bool) -> None:
        body: list[Stmt] = []
        for stmt in current.body:
            for inner in walk.blocks(stmt):
                visit(inner, in_loop or isinstance(stmt, Loop))
            made = Expansion(stmt, private).run(in_loop) if isinstance(stmt, Nest) else [stmt]
            if isinstance(stmt, Nest) and stmt.shares_rows:
                joined[rows.join_loops(body, made)] = current
            else:
                body += made
        current.body = body

    visit(block, False)
    counts = walk.count_uses(block)
    for loop, around in joined.items():
        rows.shrink_to_rows(around, loop, counts)


def uses(block: Block) -> Iterator[Iterable[Var]]:
    yield walk.variables(*block.yields)
    for stmt in block.body:
        yield stmt.variables if isinstance(stmt, Nest) else walk.reads(stmt)
        for inner in walk.blocks(stmt):
            yield from uses(inner)


class Expansion(ScalarBuilder):
    def __init__(self, nest: Nest, private: set[Var]) -> None:
        super().__init__()
        self.nest, self.private = nest, private
        self.where, self.comment = nest.where, nest.comment
        self.indices: dict[Var, Var] = {}
        self.known: dict[Hashable, Value] = {}
        #: The running value of each reduction, by its position among the assignments.
        self.totals: dict[int, Value] = {}
        #: What the trip has assigned, with its subscript. It is stored when the trip ends.
        self.held: dict[Access, tuple[Value, Value]] = {}
        self.loaded: set[Var] = set()
        #: For a flat nest, each buffer as a vector.
        self.views: dict[Var, Var] = {}
        self.accesses = Counter((*nest.reads, *nest.writes))
        self.weight = sum(len(list(e.parts(each.value))) for each in nest.assignments) // 4 + 1
        #: Whether the nest only goes once through some array, and so cannot take very long.
        self.is_one_pass = len(nest.extents) < 2 or any(
            len(e.axes_in(place)) == len(place.index) == len(nest.extents)
            for place in self.accesses
        )

    def is_reduction(self, assignment: Assignment) -> bool:
        is_steady = assignment.depth < len(self.nest.extents) or assignment.initial is not None
        return bool(assignment.combine) and is_steady

    def run(self, in_loop: bool) -> list[Stmt]:
        extents = self.nest.extents
        is_fixed = not any(n.terms for n in extents)
        is_few = is_fixed and prod(n.constant for n in extents) <= FEW_TRIPS
        if in_loop and self.is_one_pass and not is_few:
            self.allow_interrupt(self.weight, *extents)
        if self.nest.is_flat:
            size = reduce(partial(e.apply, operator.mul, "int64"), extents)
            size = Affine(prod(n.constant for n in extents)) if is_fixed else size
            self.nest = replace(self.nest, extents=(size,))
        self.level(0)
        if self.nest.is_flat:
            self.body[:0] = [view.origin for view in self.views.values() if view.origin]
        return self.body

    def level(self, depth: int) -> None:
        reductions = {
            position: each
            for position, each in enumerate(self.nest.assignments)
            if self.is_reduction(each) and each.depth == depth
        }
        for position, each in reductions.items():
            start = e.cast(each.initial or e.normal(each.target), e.dtype_of(each.value))
            self.totals[position] = self.value(start)
        if depth < len(self.nest.extents):
            self.loop(depth)
        else:
            self.trip()
        for position, each in reductions.items():
            total: Any = self.totals.pop(position)
            result = self.value(e.cast(e.normal(total), e.dtype_of(each.target)))
            if isinstance(each.target, Access):
                self.store(each.target.buffer, self.subscript(each.target), result)
            else:
                self.add(Op(syntax.identity, (result,), {}, each.target, generated=True))

    def loop(self, depth: int) -> None:
        if not self.is_one_pass and depth == max(len(self.nest.extents) - 2, 1):
            self.allow_interrupt(self.weight, *self.nest.extents[depth:])
        trips = self.compute(range, [self.value(self.nest.extents[depth])], e.RANGE)
        index = Var(e.INDEX, INDEX_NAMES[depth % len(INDEX_NAMES)], named=True)
        self.indices[AXES[depth].atom] = index
        loop = Loop(trips, index, Block(), inits=list(self.totals.values()))
        for position in self.totals:
            each = self.nest.assignments[position]
            hint = each.target.hint if isinstance(each.target, Var) else ""
            loop.params.append(Var(e.scalar_type(e.dtype_of(each.value)), hint or "total"))
            self.totals[position] = loop.params[-1]
        outer = self.body, self.comment, self.known
        self.body, self.comment, self.known = loop.block.body, "", dict(self.known)
        self.level(depth + 1)
        *rows, last = self.nest.extents
        if (
            depth == len(rows)
            and (last.fixed or 0) >= SHORTEST_VECTOR
            and any(n.terms for n in rows)
        ):
            self.perform(keep_loop, [])
        self.body, self.comment, self.known = outer
        loop.block.yields = list(self.totals.values())
        loop.results = list(map(replace, loop.params))
        self.totals = dict(zip(self.totals, loop.results, strict=True))
        self.add(loop)

    def trip(self) -> None:
        for position, each in enumerate(self.nest.assignments):
            target, dtype = each.target, e.dtype_of(each.value)
            if self.is_reduction(each):
                combine = IN_ANY_ORDER.get(each.combine) if e.kind(dtype) == "f" else None
                combine = combine or each.combine
                operands = self.totals[position], self.value(each.value)
                self.totals[position] = self.compute(combine, operands, e.scalar_type(dtype))
                continue
            assert isinstance(target, Access)
            if each.combine in syntax.AS_UPDATE and self.accesses[target] == 2:
                subscript, term = self.subscript(target), self.value(each.value)
                self.store(target.buffer, subscript, term, syntax.AS_UPDATE[each.combine])
                self.loaded.add(target.buffer)
                continue
            element = each.value
            if each.combine:
                element = e.apply(each.combine, dtype, e.normal(target), element)
            value = self.value(e.cast(element, e.dtype_of(target)))
            if isinstance(value, Var) and value.origin in self.body and not value.hint:
                letters = "".join(index.hint for index in self.indices.values())
                value.hint = f"{target.buffer.hint}_{letters}"
            self.held[target] = self.subscript(target), value
        for target, (subscript, value) in self.held.items():
            if target.buffer not in self.private or target.buffer in self.loaded:
                self.store(target.buffer, subscript, value)
        self.held = {}

    def value(self, element: Element) -> Value:
        if isinstance(element, Var):
            return self.indices.get(element, element)
        return super().value(element)

    def load(self, place: Access) -> Value:
        if place in self.held:
            return self.held[place][1]
        self.loaded.add(place.buffer)
        operands = self.view(place.buffer), self.subscript(place)
        return self.scalar(operator.getitem, operands, e.dtype_of(place))

    def store(
        self, buffer: Var, subscript: Value, value: Value, how: Any = operator.setitem
    ) -> None:
        super().store(self.view(buffer), subscript, value, how)

    def subscript(self, place: Access) -> Value:
        return self.value(AXES[0]) if self.nest.is_flat else super().subscript(place)

    def view(self, buffer: Var) -> Var:
        if self.nest.is_flat and buffer not in self.views:
            type_ = replace(buffer.type, rank=1)  # type: ignore[type-var]
            view = self.views[buffer] = Var(type_, f"{buffer.hint}_flat", named=True)
            view.origin = Op(views.flat, (buffer,), {}, view, generated=True, where=self.where)
            view.origin.comment = self.nest.comment
        return self.views.get(buffer, buffer)

    def scalar(self, function: Any, args: Iterable[Value], dtype: str) -> Value:
        args = tuple(args)
        key = function, tuple(map(walk.fingerprint, args))
        if key not in self.known:
            self.known[key] = super().scalar(function, args, dtype)
        return self.known[key]
