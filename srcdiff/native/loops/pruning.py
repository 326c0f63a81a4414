"""Drop the assignments of nests whose results nothing reads, such as those made for a shape."""

from __future__ import annotations

from collections.abc import Iterator

from srcdiff.ir import walk
from srcdiff.ir.nodes import Block, Effect, Op, Stmt, Var
from srcdiff.native.formulas.dependence import Overlaps
from srcdiff.native.formulas.elements import Nest


def prune(block: Block, overlaps: Overlaps) -> None:
    while True:
        used = set(all_reads(block))
        if not remove_unused(block, used, overlaps):
            return


def all_reads(block: Block) -> Iterator[Var]:
    yield from walk.variables(*block.yields)
    for stmt in walk.statements(block.body):
        if isinstance(stmt, Nest):
            yield from stmt.variables - {place.buffer for place in stmt.writes}
            yield from (place.buffer for place in stmt.reads)
        else:
            yield from walk.reads(stmt)
        for inner in walk.blocks(stmt):
            yield from walk.reads_at_end(stmt, inner)


def remove_unused(block: Block, used: set[Var], overlaps: Overlaps) -> bool:
    def is_unused(stmt: Stmt) -> bool:
        if isinstance(stmt, Nest):
            buffers = {place.buffer for place in stmt.writes}
            return buffers <= overlaps.fresh and used.isdisjoint(buffers | stmt.results)
        if not (isinstance(stmt, Op) and stmt.effect is Effect.PURE):
            return False
        return not any(var in used or var in overlaps.fresh for var in walk.results(stmt))

    count = len(block.body)
    block.body = [stmt for stmt in block.body if not is_unused(stmt)]
    inner = [
        remove_unused(each, used, overlaps) for stmt in block.body for each in walk.blocks(stmt)
    ]
    return len(block.body) < count or any(inner)
