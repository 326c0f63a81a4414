"""Compute from the copy of an array that is saved anyway, so that the result need not be saved."""

from __future__ import annotations

from srcdiff.analysis.demand import contents_read
from srcdiff.infer import library
from srcdiff.ir import walk
from srcdiff.ir.nodes import Block, Effect, Method, Op, Value, Var


def read_from_copies(block: Block) -> None:
    written = walk.written(block.body)

    def visit(current: Block) -> None:
        copies: dict[Var, Value] = {}
        for stmt in current.body:
            for inner in walk.blocks(stmt):
                visit(inner)
            if isinstance(stmt, Op) and stmt.effect is Effect.PURE and contents_read(stmt):
                if stmt.function == Method("copy") and stmt.generated:
                    source, copy = walk.variables(stmt.args[0], stmt.result)
                    if written.isdisjoint(walk.regions(copy)):
                        copies.setdefault(source, copy)
                elif library.is_elementwise(stmt.function) and walk.regions(stmt.result).isdisjoint(
                    written
                ):
                    walk.replace_reads(stmt, copies)
            if changed := walk.written([stmt]) if copies else None:
                copies = {a: b for a, b in copies.items() if changed.isdisjoint(walk.regions(a))}

    visit(block)
