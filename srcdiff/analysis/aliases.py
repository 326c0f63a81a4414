"""Which variables may be views of the same memory at the same time.

Regions alone would say that two buffers which a loop swaps are one. This follows pairs instead.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from itertools import combinations

from srcdiff.ir import walk
from srcdiff.ir.nodes import Block, Branch, Loop, Op, Recursion, Value, Var
from srcdiff.ir.types import Regions
from srcdiff.ops import is_basic, record_of


def viewed(op: Op, result: Var) -> list[Var]:
    """The operands that a result may be a view of."""
    memory = walk.regions(result)
    return [var for var in walk.reads(op) if (own := walk.regions(var)) and own <= memory]


def is_view(op: Op, result: Var) -> bool:
    """Whether a result is certainly a view of the first operand."""
    source = walk.regions(op.args[0]) if op.args else None
    number = walk.numeric(result)
    if not (number and number.is_array and source and source == number.regions):
        return False
    # Equal regions are not enough, since all leaked arrays share one region.
    view = record_of(op.function).view
    return is_basic(op.args[1]) if view == "by index" else view == "always"


class Aliases:
    """Only variables in the regions `of_interest` are followed, and none from call to call."""

    def __init__(self, block: Block, of_interest: Regions) -> None:
        self.of_interest = of_interest
        self.pairs: dict[Var, set[Var]] = defaultdict(set)
        self.count = 0
        for first, second in combinations(self.followed(walk.free_variables(block)), 2):
            if not walk.regions(first).isdisjoint(walk.regions(second)):
                self.link(first, second)
        self.visit(block)

    def followed(self, values: Sequence[Value]) -> list[Var]:
        found = walk.variables(*values)
        return [var for var in found if not self.of_interest.isdisjoint(walk.regions(var))]

    def link(self, first: Var, second: Var) -> None:
        if first is not second and second not in self.pairs[first]:
            self.pairs[first].add(second)
            self.pairs[second].add(first)
            self.count += 1

    def inherit(self, new: Var, old: Var, hidden: set[Var] | frozenset[Var] = frozenset()) -> None:
        for other in {old, *self.pairs[old]} - hidden:
            self.link(new, other)

    def assign(self, targets: list[Var], values: list[Value], hidden: set[Var]) -> None:
        """Follow a simultaneous assignment, after which the `hidden` variables are gone."""
        moves = [pair for pair in zip(targets, values, strict=True) if self.followed([pair[1]])]
        sources = [(new, old) for new, old in moves if isinstance(old, Var)]
        pairs = combinations(sources, 2)
        twins = [(x, y) for (x, a), (y, b) in pairs if a is b or a in self.pairs[b]]
        for new, old in sources:
            self.inherit(new, old, hidden)
        for twin in twins:
            self.link(*twin)

    def visit(self, block: Block) -> None:
        for stmt in block.body:
            if isinstance(stmt, Op):
                for result in self.followed(walk.results(stmt)):
                    for source in viewed(stmt, result):
                        self.inherit(result, source)
            elif isinstance(stmt, Branch):
                for side in walk.blocks(stmt):
                    self.visit(side)
                    self.assign(stmt.results, side.yields, set(stmt.results))
            elif isinstance(stmt, Loop):
                self.loop(stmt)
            elif isinstance(stmt, Recursion):
                self.visit(stmt.block)

    def loop(self, stmt: Loop) -> None:
        local = walk.definitions([stmt])
        self.assign(stmt.params, stmt.inits, local)
        before = -1
        while before != self.count:
            before = self.count
            self.visit(stmt.block)
            self.assign(stmt.params, stmt.block.yields, local)
        self.assign(stmt.results, list(stmt.params), local)
