"""Where each variable is defined and last used, as positions in the order of the text."""

from __future__ import annotations

from srcdiff.ir import walk
from srcdiff.ir.nodes import Block, Op, Repeated, Stmt, Var
from srcdiff.ir.types import NO_REGIONS, SHARED, Regions


class Lifetimes:
    """A variable from outside a loop that is used inside it lives until the loop ends."""

    def __init__(self, block: Block) -> None:
        self.position: dict[Stmt, int] = {}
        self.defined: dict[Var, int] = {}
        self.last_use: dict[Var, int] = {}
        self.clock = 0
        self.loops: list[tuple[int, list[Var]]] = []
        self.visit(block)
        self.use(walk.variables(*block.yields))

    def use(self, used: list[Var]) -> None:
        for var in used:
            self.last_use[var] = self.clock
            for start, outsiders in self.loops:
                if self.defined.get(var, -1) < start:
                    outsiders.append(var)
                    break

    def visit(self, block: Block) -> None:
        for stmt in block.body:
            self.position[stmt] = self.clock
            self.use(walk.reads(stmt))
            self.clock += 1
            self.defined.update(dict.fromkeys(walk.bound_inside(stmt), self.clock))
            if isinstance(stmt, Repeated):
                self.loops.append((self.clock, []))
            for inner in walk.blocks(stmt):
                self.visit(inner)
                self.use(walk.reads_at_end(stmt, inner))
                self.clock += 1
            if isinstance(stmt, Repeated):
                self.use(self.loops.pop()[1])
            self.defined.update(dict.fromkeys(walk.results(stmt), self.clock))
            self.clock += 1

    def is_live_after(self, var: Var, stmt: Stmt) -> bool:
        return self.defined.get(var, -1) <= self.position[stmt] < self.last_use.get(var, -1)


def later_writes(block: Block, at_end: Regions = NO_REGIONS) -> dict[Op, Regions]:
    """For each operation, the memory that may be written once it has run."""
    found: dict[Op, Regions] = {}

    def visit(body: list[Stmt], later: Regions) -> Regions:
        for stmt in reversed(body):
            if isinstance(stmt, Op):
                found[stmt] = later
                later = later if stmt.writes <= later else later | stmt.writes
            elif isinstance(stmt, Repeated):
                again = walk.written(stmt.block.body) & outlasting_a_trip(stmt)
                later = visit(stmt.block.body, later | again)
            else:
                later = NO_REGIONS.union(*(visit(side.body, later) for side in walk.blocks(stmt)))
        return later

    visit(block.body, at_end)
    return found


def outlasting_a_trip(loop: Repeated) -> Regions:
    """The memory through which one trip can reach an array that an earlier trip used."""
    reached = [*walk.free_variables(loop.block), *loop.params]
    for op in walk.operations(loop.block.body):
        if not all(map(walk.numeric, walk.reads(op))):
            reached += walk.results(op)
    return walk.regions(*reached) | {SHARED}
