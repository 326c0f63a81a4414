"""Drop a defensive copy in derivative code, if its source is dead afterwards or stays equal."""

from __future__ import annotations

from bisect import bisect_left
from collections import defaultdict

import numpy as np

from srcdiff.analysis.demand import retained
from srcdiff.analysis.lifetimes import Lifetimes
from srcdiff.analysis.ownership import makes_new_array
from srcdiff.ir import walk
from srcdiff.ir.nodes import Block, Method, Op, Value, Var
from srcdiff.ir.types import SHARED, Region

COPIES = (Method("copy"), np.copy)


def elide_copies(block: Block) -> None:
    while Elision(block).run():
        pass


class Elision:
    """One round, which drops at most one copy of each array."""

    def __init__(self, block: Block) -> None:
        self.block = block
        self.lifetimes = Lifetimes(block)
        self.retained = retained(block) | {SHARED}
        self.sharing: dict[Region, list[Var]] = defaultdict(list)
        for var in walk.all_variables(block):
            for region in walk.regions(var):
                self.sharing[region].append(var)
        #: The positions at which each region is written, in order.
        self.writes: dict[Region, list[int]] = defaultdict(list)
        for op in walk.operations(block.body):
            for region in op.writes:
                self.writes[region].append(self.lifetimes.position[op])
        self.mapping: dict[Var, Value] = {}
        #: Regions about which the tables above no longer hold.
        self.stale: set[Region] = set()

    def run(self) -> bool:
        self.visit(self.block)
        walk.substitute(self.block, self.mapping)
        joined = [walk.regions(copy, source) for copy, source in self.mapping.items()]
        walk.widen_regions(self.block.body, {region: each for each in joined for region in each})
        return bool(self.mapping)

    def visit(self, block: Block) -> None:
        made_here: set[Var] = set()
        for stmt in list(block.body):
            for inner in walk.blocks(stmt):
                self.visit(inner)
            if not isinstance(stmt, Op):
                continue
            if stmt.generated and stmt.function in COPIES and walk.numeric(stmt.args[0]):
                source, copy = walk.variables(stmt.args[0], stmt.result)
                is_last_use = source in made_here and self.is_last_use(source, stmt)
                is_spare = is_last_use or self.stays_equal(source, copy, stmt)
                if is_spare and self.stale.isdisjoint(walk.regions(source, copy)):
                    self.stale |= walk.regions(source, copy)
                    self.mapping[copy] = source
                    if copy.hint and not source.named and (is_last_use or not source.hint):
                        source.take_name(copy)
                    block.body.remove(stmt)
            if makes_new_array(stmt):
                made_here.update(walk.results(stmt))

    def is_last_use(self, source: Var, op: Op) -> bool:
        memory = walk.regions(source)
        others = (var for region in memory for var in self.sharing[region])
        return memory.isdisjoint(self.retained) and not any(
            self.lifetimes.is_live_after(var, op) for var in others
        )

    def stays_equal(self, source: Var, copy: Var, op: Op) -> bool:
        """Whether neither array is written, nor escapes, while the copy is in use."""
        (own, *others) = walk.regions(copy)
        escapes = own in self.retained or own in walk.regions(*self.block.yields)
        if others or escapes or self.writes[own]:
            return False
        # A variable of a branch or loop may carry the copy beyond its last use in the text.
        if any(var.origin is None and var is not copy for var in self.sharing[own]):
            return False
        start = self.lifetimes.position[op]
        end = max(self.lifetimes.last_use.get(var, start) for var in self.sharing[own])
        return all(
            bisect_left(self.writes[region], start) == bisect_left(self.writes[region], end + 1)
            for region in walk.regions(source)
        )
