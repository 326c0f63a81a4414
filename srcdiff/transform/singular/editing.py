"""Rewrite operations of a specialised function, before it is differentiated."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from srcdiff.building.emitter import Emitter
from srcdiff.ir import walk
from srcdiff.ir.nodes import Block, Effect, Op, Value, Var


def rewrite(ctx: Emitter, block: Block, phase: str, change: Callable[[Op], Value | None]) -> None:
    """Call `change` just after each operation. What it emits and returns replaces the result."""
    statements, block.body = block.body, []
    with ctx.inside(block):
        for stmt in statements:
            for inner in walk.blocks(stmt):
                rewrite(ctx, inner, phase, change)
            block.body.append(stmt)
            if isinstance(stmt, Op) and isinstance(stmt.result, Var):
                ctx.where, start = stmt.where, len(block.body)
                with ctx.at(phase, stmt):
                    new = change(stmt)
                if isinstance(new, Var) and new.origin in block.body[start:]:
                    take_over(stmt, new, Block(block.body[start:]))


def take_over(op: Op, new: Var, emitted: Block) -> None:
    """Let the maker of `new` define the result of `op`, which later statements go on reading."""
    old, maker = op.result, new.origin
    assert isinstance(old, Var) and maker
    op.result = replace(old, named=False, origin=op)
    walk.substitute(emitted, {old: op.result})
    maker.result, old.origin = old, maker


def pure_origin(value: Value, written: frozenset[object]) -> Op | None:
    """The operation that made a value, if running it again later would give the same."""
    origin = walk.origin(value)
    if origin is None or origin.effect is not Effect.PURE or origin.result is not value:
        return None
    return origin if written.isdisjoint(walk.regions(value, *walk.reads(origin))) else None
