"""Read the copy of an array that is saved anyway, in place of the array that is later written.

The backward pass can recompute `np.sin(saved_x)`, whereas it would have to save `np.sin(x)`.
"""

from __future__ import annotations

import operator
from dataclasses import replace
from typing import Any

from srcdiff.analysis.demand import contents_read
from srcdiff.ir import walk
from srcdiff.ir.nodes import Block, Effect, Loop, Method, Op, Stmt, Value, Var
from srcdiff.ir.types import Numeric, Regions
from srcdiff.ops import library


def read_from_copies(block: Block) -> None:
    written = walk.written(block.body)

    def visit(current: Block) -> None:
        copies: dict[Var, Value] = {}
        for stmt in current.body:
            for inner in walk.blocks(stmt):
                visit(inner)
            if isinstance(stmt, Op) and stmt.effect is Effect.PURE and contents_read(stmt):
                if is_saved_copy(stmt, written):
                    source, copy = walk.variables(stmt.args[0], stmt.result)
                    copies.setdefault(source, copy)
                elif may_be_recomputed(stmt, written):
                    walk.replace_reads(stmt, copies)
            if changed := walk.written([stmt]) if copies else None:
                copies = {a: b for a, b in copies.items() if changed.isdisjoint(walk.regions(a))}

    visit(block)


def is_saved_copy(op: Op, written: Regions) -> bool:
    is_copy = op.generated and op.function == Method("copy")
    return is_copy and written.isdisjoint(walk.regions(op.result))


def may_be_recomputed(op: Op, written: Regions) -> bool:
    is_formula = op.effect is Effect.PURE and library.is_elementwise(op.function)
    return is_formula and written.isdisjoint(walk.regions(op.result))


def copy_whole_grids(block: Block) -> None:
    """Where a loop saves a stencil's centre, `u[1:-1]`, save all of `u` and slice the copy.

    Everything that the stencil computes can then be recomputed, which in machine code is quicker
    than keeping it.
    """
    written = walk.written(block.body)

    def visit(current: Block, in_loop: bool) -> None:
        start, body = 0, []
        for end, stmt in enumerate(current.body, 1):
            for inner in walk.blocks(stmt):
                visit(inner, in_loop or isinstance(stmt, Loop))
            if walk.written([stmt]) or end == len(current.body):
                stretch = current.body[start:end]
                body += with_grid_copies(stretch, written) if in_loop else stretch
                start = end
        current.body = body

    visit(block, in_loop=False)


def with_grid_copies(stretch: list[Stmt], written: Regions) -> list[Stmt]:
    """`stretch` writes nothing before its last statement."""
    ops = [stmt for stmt in stretch if isinstance(stmt, Op)]
    #: The grid that each slice is taken from, and the same for each saved copy of a slice.
    slices = {op.result: op.args[0] for op in ops if is_nearly_whole(op)}
    copies = (op for op in ops if is_saved_copy(op, written))
    saved = {op.result: slices[op.args[0]] for op in copies if op.args[0] in slices}
    grids: dict[Value, Var] = {}
    views: dict[Var, Value] = {}
    body: list[Stmt] = []

    def emit_like(var: Var, regions: Regions, function: object, *args: Value) -> Var:
        assert isinstance(var.type, Numeric)
        made = Var(replace(var.type, regions=regions), f"saved_{var.hint}", shape=var.shape)
        where = var.origin.where if var.origin else None
        made.origin = Op(function, args, {}, made, generated=True, where=where)
        body.append(made.origin)
        return made

    for stmt in stretch:
        if not isinstance(stmt, Op) or not isinstance(result := stmt.result, Var):
            pass
        elif result in saved:
            view = views[walk.variables(stmt.args[0])[0]]
            assert isinstance(view, Var) and view.origin
            stmt.function, stmt.args, result.type = operator.getitem, view.origin.args, view.type
        elif result in slices and stmt.args[0] in saved.values():
            (grid,) = walk.variables(stmt.args[0])
            if grid not in grids:
                grids[grid] = emit_like(grid, frozenset({("grid", stmt)}), Method("copy"), grid)
            copy, index = grids[grid], stmt.args[1]
            views[result] = emit_like(result, walk.regions(copy), operator.getitem, copy, index)
        elif may_be_recomputed(stmt, written):
            walk.replace_reads(stmt, views)
        body.append(stmt)
    return body


def is_nearly_whole(op: Op) -> bool:
    """Whether an operation only trims a few entries off the ends of an array's axes."""
    if op.function is not operator.getitem or not (number := walk.numeric(op.args[0])):
        return False
    index: Any = walk.constant(op.args[1])
    if index is None or not number.is_array or number.optional:
        return False
    return all(
        type(each) is slice and each.step is None and (each.start or 0) >= 0 > (each.stop or -1)
        for each in (index[0] if type(index[0]) is tuple else index)
    )
