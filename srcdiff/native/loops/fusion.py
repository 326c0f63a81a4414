"""Merge nests that have the same extents, so that memory is passed over once.

Nests are held back, with the order that they must keep, until another statement needs one. A new
nest joins a held one if the two meet each element in the same trip, and none must run in between.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import product

import numpy as np

from srcdiff.ir import syntax, walk
from srcdiff.ir.nodes import Block, Effect, Method, Op, Stmt
from srcdiff.native.formulas.dependence import Overlaps
from srcdiff.native.formulas.elements import Access, Nest, axes_in, loads
from srcdiff.native.machine.bridge import in_python
from srcdiff.transform.reverse.saving import STACK

#: Operations that take an array without looking at its elements.
BY_REFERENCE = (syntax.dimension, np.empty)
#: Past this many assignments, or this many nests held back, merging gains little.
MOST_ASSIGNMENTS, MOST_HELD = 24, 16


class Group:
    """A nest that is held back, with all that have been merged into it."""

    def __init__(self, nest: Nest) -> None:
        self.nest, self.variables, self.results = nest, nest.variables, nest.results
        self.stmt: Stmt = nest
        self.reads, self.writes = set(nest.reads), set(nest.writes)
        #: The places that are only added to, which may happen in any order.
        self.sums: set[Access] = set()
        for each in nest.assignments:
            is_sum = each.combine in syntax.AS_UPDATE and each.initial is None
            if is_sum and isinstance(each.target, Access) and each.target not in loads(each.value):
                self.sums.add(each.target)
        #: The held groups that must run first.
        self.after: set[Group] = set()

    def pairs(self, later: Group) -> list[tuple[Access, Access, bool]]:
        """Each write of one group with each access of the other, and whether both only add."""
        mine, theirs = self.writes, later.writes
        pairs = [*product(mine, later.reads | theirs), *product(self.reads - mine, theirs)]
        return [(own, other, own in self.sums and other in later.sums) for own, other in pairs]

    def absorb(self, earlier: Group) -> None:
        self.nest.assignments[:0] = earlier.nest.assignments
        self.nest.where, self.nest.comment = earlier.nest.where, earlier.nest.comment
        self.nest.is_flat &= earlier.nest.is_flat
        others = ((group.reads | group.writes) - group.sums for group in (self, earlier))
        self.sums = (self.sums | earlier.sums).difference(*others)
        self.reads |= earlier.reads
        self.writes |= earlier.writes
        self.variables |= earlier.variables
        self.results |= earlier.results
        self.after = (self.after | earlier.after) - {earlier}

    def ancestors(self) -> set[Group]:
        found, pending = set[Group](), [self]
        while pending:
            new = pending.pop().after - found
            found |= new
            pending += new
        return found


class Queue:
    def __init__(self, overlaps: Overlaps) -> None:
        self.overlaps = overlaps
        self.held: list[Group] = []

    def add(self, nest: Nest) -> None:
        new = Group(nest)
        new.after = {group for group in self.held if self.depends(group, new)}
        for group in reversed(self.held.copy()):
            is_adjacent = not any(group in each.ancestors() for each in new.after - {group})
            if is_adjacent and new not in group.ancestors() and self.can_join(group, new):
                new.absorb(group)
                self.held.remove(group)
                for other in self.held:
                    other.after = {new if each is group else each for each in other.after}
        self.held.append(new)

    def defer(self, op: Op) -> bool:
        """Hold back arithmetic on the result of a held nest, which would force that nest out."""
        used = walk.reads(op)
        sources = {group for group in self.held if not group.results.isdisjoint(used)}
        on_numbers = all(
            (each := walk.numeric(x)) and each.is_scalar for x in (*op.args, op.result)
        )
        if not (sources and on_numbers and op.effect is Effect.PURE):
            return False
        self.held.append(group := Group(Nest(())))
        group.stmt, group.results, group.after = op, set(walk.results(op)), sources
        return True

    def release(self, groups: Iterable[Group]) -> Iterator[Stmt]:
        for group in list(groups):
            if group in self.held:
                yield from self.release(each for each in self.held if each in group.after)
                self.held.remove(group)
                for other in self.held:
                    other.after.discard(group)
                yield group.stmt

    def depends(self, earlier: Group, later: Group) -> bool:
        pairs = earlier.pairs(later)
        meets = not all(commute or self.overlaps.are_apart(a, b) for a, b, commute in pairs)
        return meets or not earlier.results.isdisjoint(later.variables)

    def can_join(self, earlier: Group, later: Group) -> bool:
        first, second = earlier.nest, later.nest
        buffers = ({each.buffer for each in g.reads | g.writes} for g in (earlier, later))
        return (
            first.extents == second.extents
            and len(first.assignments) + len(second.assignments) <= MOST_ASSIGNMENTS
            and not next(buffers).isdisjoint(next(buffers))
            and earlier.results.isdisjoint(later.variables)
            and all(
                self.overlaps.meet_only_in_step(a, b, first.extents)
                if a == b
                else self.overlaps.are_apart(a, b) or (commute and in_other_rows(a, b, first))
                for a, b, commute in earlier.pairs(later)
            )
        )

    def is_needed_by(self, group: Group, stmt: Stmt) -> bool:
        if not isinstance(stmt, Op) or stmt.function is in_python:
            return True
        used = walk.reads(stmt)
        if not group.results.isdisjoint(used):
            return True
        touched = group.reads | group.writes if stmt.writes else group.writes
        is_push = stmt.function == Method("append") and used[0].type == STACK
        return not (is_push or stmt.function in BY_REFERENCE) and any(
            self.overlaps.may_share(var, access.buffer) for var in used for access in touched
        )


def in_other_rows(left: Access, right: Access, nest: Nest) -> bool:
    """Whether two accesses stay apart throughout the innermost loop, which can then vectorise."""
    innermost = len(nest.extents) - 1
    is_spread = all(innermost in axes_in(each) and len(loads(each)) == 1 for each in (left, right))
    pairs = zip(left.index, right.index, strict=False)
    is_apart = any((a - b).fixed and innermost not in axes_in(a) for a, b in pairs)
    return left.buffer is right.buffer and is_spread and is_apart


def fuse(block: Block, overlaps: Overlaps) -> None:
    body: list[Stmt] = []
    queue = Queue(overlaps)
    for stmt in block.body:
        for inner in walk.blocks(stmt):
            fuse(inner, overlaps)
        if isinstance(stmt, Nest):
            queue.add(stmt)
            body += queue.release(queue.held[:-MOST_HELD])
        elif not (isinstance(stmt, Op) and queue.defer(stmt)):
            body += queue.release(group for group in queue.held if queue.is_needed_by(group, stmt))
            body.append(stmt)
    block.body = [*body, *queue.release(queue.held)]
