"""Remove what neither the result nor any effect depends on."""

from __future__ import annotations

from collections.abc import Callable

from srcdiff.analysis.demand import Demand, is_store, read_regions, retained
from srcdiff.ir import syntax, walk
from srcdiff.ir.nodes import Block, Branch, Loop, Op, Recursion, Stmt
from srcdiff.ir.types import Regions


def remove_dead_code(
    block: Block, visible: Regions, removable: Callable[[Op], bool] = lambda op: True
) -> None:
    """`visible` is the memory that others may read afterwards."""
    demand = Demand(block, walk.variables(*block.yields), visible, removable)

    def sweep(current: Block) -> None:
        current.body = [stmt for stmt in current.body if stmt in demand.statements]
        for stmt in current.body:
            if isinstance(stmt, (Branch, Loop)):
                variables = stmt.params if isinstance(stmt, Loop) else stmt.results
                walk.keep_variables(stmt, [var in demand.variables for var in variables])
            elif isinstance(stmt, Recursion):
                walk.keep_signature(stmt, demand.variables.__contains__)
            for inner in walk.blocks(stmt):
                sweep(inner)

    sweep(block)


def remove_last_stores(block: Block, visible: Regions) -> None:
    """Remove derivative code's stores after the last read. `remove_dead_code` ignores order."""
    read = visible | retained(block) | walk.regions(*block.yields)
    if any(op.function is syntax.TURN and op.writes for op in walk.operations(block.body)):
        # A pullback may run again, and then reads what it left in the mirrors.
        return
    body: list[Stmt] = []
    for stmt in reversed(block.body):
        if isinstance(stmt, Op) and stmt.generated and is_store(stmt):
            if read.isdisjoint(stmt.writes):
                continue
        body.append(stmt)
        read = read.union(*map(read_regions, walk.operations([stmt])))
    block.body = body[::-1]
