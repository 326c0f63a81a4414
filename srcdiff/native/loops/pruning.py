"""Drop the assignments of nests whose results nothing reads, such as those made for a shape."""

from __future__ import annotations

from collections.abc import Iterator

from srcdiff.ir import walk
from srcdiff.ir.nodes import Block, Effect, Loop, Op, Stmt, Var
from srcdiff.native.formulas.dependence import Memory
from srcdiff.native.formulas.elements import Nest


def prune(block: Block, memory: Memory) -> None:
    while True:
        used = set(all_reads(block))
        if not remove_unused(block, used, memory):
            return


def all_reads(block: Block) -> Iterator[Var]:
    yield from walk.variables(*block.yields)
    for stmt in block.body:
        if isinstance(stmt, Nest):
            yield from stmt.variables - {place.buffer for place in stmt.writes}
            yield from (place.buffer for place in stmt.reads)
        else:
            yield from walk.reads(stmt)
        yield from walk.variables(stmt.stop) if isinstance(stmt, Loop) else ()
        for inner in walk.blocks(stmt):
            yield from all_reads(inner)


def remove_unused(block: Block, used: set[Var], memory: Memory) -> bool:
    def is_unused(stmt: Stmt) -> bool:
        if isinstance(stmt, Nest):
            buffers = {place.buffer for place in stmt.writes}
            return buffers <= memory.fresh and used.isdisjoint(buffers | stmt.results)
        is_pure = isinstance(stmt, Op) and stmt.effect is Effect.PURE
        return (
            is_pure
            and used.isdisjoint(results := walk.results(stmt))
            and memory.fresh.isdisjoint(results)
        )

    count = len(block.body)
    block.body = [stmt for stmt in block.body if not is_unused(stmt)]
    inner = [remove_unused(each, used, memory) for stmt in block.body for each in walk.blocks(stmt)]
    return len(block.body) < count or any(inner)
