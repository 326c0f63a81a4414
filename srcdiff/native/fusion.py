"""Merge nests that have the same extents, so that memory is passed over once.

A nest is held back for as long as the statements after it do not depend on it, and joins a later
nest if the two meet each element in the same trip.
"""

from __future__ import annotations

from dataclasses import dataclass
from itertools import product
from typing import Self

import numpy as np

from srcdiff.ir import syntax, walk
from srcdiff.ir.nodes import Block, Method, Op, Stmt, Var
from srcdiff.native.dependence import Memory
from srcdiff.native.elements import Load, Nest

#: Operations that take an array without looking at its elements.
BY_REFERENCE = (Method("append"), syntax.dimension, np.empty)
#: Past this many assignments, or this many nests held back, merging gains little.
MOST_ASSIGNMENTS, MOST_HELD = 24, 12


@dataclass(eq=False)
class Group:
    nest: Nest
    reads: set[Load]
    writes: set[Load]
    variables: set[Var]

    @classmethod
    def of(cls, nest: Nest) -> Self:
        return cls(nest, set(nest.reads), set(nest.writes), nest.variables)

    def pairs(self, later: Group) -> list[tuple[Load, Load]]:
        """Each write of one group with each access of the other."""
        return [
            *product(self.writes, later.reads | later.writes),
            *product(later.writes, self.reads),
        ]

    def absorb(self, earlier: Group) -> None:
        self.nest.assignments[:0] = earlier.nest.assignments
        self.nest.where, self.nest.comment = earlier.nest.where, earlier.nest.comment
        self.reads |= earlier.reads
        self.writes |= earlier.writes
        self.variables |= earlier.variables


def fuse(block: Block, memory: Memory) -> None:
    body: list[Stmt] = []
    held: list[Group] = []
    for stmt in block.body:
        for inner in walk.blocks(stmt):
            fuse(inner, memory)
        if isinstance(stmt, Nest):
            new = Group.of(stmt)
            due = [g for g in held if depends(g, new, memory) and not can_join(g, new, memory)]
            for group in reversed(held.copy()):
                if group not in due and can_join(group, new, memory):
                    new.absorb(group)
                    held.remove(group)
                elif group not in due and depends(group, new, memory):
                    due.append(group)
            due += held[:-MOST_HELD]
            held.append(new)
        else:
            due = [group for group in held if is_needed_by(group, stmt, memory)]
        body += (group.nest for group in held if group in due)
        held = [group for group in held if group not in due]
        body += [stmt] * (not isinstance(stmt, Nest))
    block.body = body + [group.nest for group in held]


def depends(earlier: Group, later: Group, memory: Memory) -> bool:
    meets = not all(memory.are_apart(*pair) for pair in earlier.pairs(later))
    return meets or not earlier.nest.results.isdisjoint(later.variables)


def can_join(earlier: Group, later: Group, memory: Memory) -> bool:
    first, second = earlier.nest, later.nest
    buffers = ({each.buffer for each in g.reads | g.writes} for g in (earlier, later))
    return (
        first.extents == second.extents
        and len(first.assignments) + len(second.assignments) <= MOST_ASSIGNMENTS
        and not next(buffers).isdisjoint(next(buffers))
        and first.results.isdisjoint(later.variables)
        and all(
            memory.are_apart(written, other)
            or (written == other and memory.meet_only_in_step(written, other, first.extents))
            for written, other in earlier.pairs(later)
        )
    )


def is_needed_by(group: Group, stmt: Stmt, memory: Memory) -> bool:
    if not isinstance(stmt, Op):
        return True
    used = walk.reads(stmt)
    if not group.nest.results.isdisjoint(used):
        return True
    touched = group.reads | group.writes if stmt.writes else group.writes
    return stmt.function not in BY_REFERENCE and any(
        memory.may_share(var, access.buffer) for var in used for access in touched
    )
