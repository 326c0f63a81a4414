"""Add code to a function that has been specialised already."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

from srcdiff.building.emitter import Emitter
from srcdiff.ir import walk
from srcdiff.ir.nodes import Block, Stmt


class Edits:
    """Statements that wait to go before and after others."""

    def __init__(self, ctx: Emitter) -> None:
        self.ctx = ctx
        self.added: dict[tuple[Stmt, bool], list[Stmt]] = {}

    def before(self, stmt: Stmt) -> AbstractContextManager[None]:
        return self.beside(stmt, False)

    def after(self, stmt: Stmt) -> AbstractContextManager[None]:
        return self.beside(stmt, True)

    @contextmanager
    def beside(self, stmt: Stmt, is_after: bool) -> Iterator[None]:
        """Take what is emitted inside, unless that raises."""
        with emitting(self.ctx, Block(), stmt) as block:
            yield
        self.added.setdefault((stmt, is_after), []).extend(block.body)

    def apply(self, block: Block) -> None:
        body: list[Stmt] = []
        for stmt in block.body:
            for inner in walk.blocks(stmt):
                self.apply(inner)
            body += [*self.added.pop((stmt, False), ()), stmt, *self.added.pop((stmt, True), ())]
        block.body = body


@contextmanager
def emitting(ctx: Emitter, block: Block, stmt: Stmt) -> Iterator[Block]:
    """Emit at the end of a block, on behalf of the user's line for a statement."""
    where, ctx.where = ctx.where, stmt.where
    try:
        with ctx.inside(block), ctx.at("spectral", object()):
            yield block
    finally:
        ctx.where = where
