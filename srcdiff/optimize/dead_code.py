"""Remove what neither the result nor any effect depends on."""

from __future__ import annotations

from collections.abc import Callable

from srcdiff.analysis.demand import Demand
from srcdiff.ir import walk
from srcdiff.ir.nodes import Block, Branch, Loop, Op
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
            for inner in walk.blocks(stmt):
                sweep(inner)

    sweep(block)
