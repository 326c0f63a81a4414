"""Put a specialised function in the form that both modes expect."""

from __future__ import annotations

from srcdiff.analysis.activity import is_active
from srcdiff.analysis.homes import Home, Homes
from srcdiff.building.emitter import Emitter
from srcdiff.ir import syntax, walk
from srcdiff.ir.nodes import Block, Branch, Effect, Loop, Op, Role, Stmt, Value, Var
from srcdiff.ir.types import Numeric
from srcdiff.ops import library
from srcdiff.optimize.result_names import name_results
from srcdiff.optimize.trivial_variables import remove_trivial_variables
from srcdiff.runtime import heap
from srcdiff.transform.columns import split_into_columns
from srcdiff.transform.lists import find_lists


def prepare(ctx: Emitter, block: Block) -> tuple[set[Var], dict[Var, Numeric]]:
    """Tidy the function, and return the variables whose contents are in the heap, and the lists."""
    remove_trivial_variables(block)
    name_results(block)
    split_into_columns(ctx, block)
    lists = find_lists(ctx, block)
    ops = list(walk.operations(block.body))
    candidates = walk.variables(*block.yields)
    for op in ops:
        candidates += (*walk.reads(op), *walk.results(op)) if op.role is Role.RULE else ()
    holding = {var for var in candidates if not walk.numeric(var) and ctx.active(var)}
    holding -= lists.keys()
    if holding or ctx.bound_at_run_time or any(map(reads_heap, ops)):
        separate_results_of_users_rules(ctx, block)
    else:
        walk.remove_operations(block, lambda op: op.role is Role.PUBLISH)
    return holding, lists


def reads_heap(op: Op) -> bool:
    if op.role is Role.LOAD:
        return any(map(is_active, walk.results(op)))
    return op.role in (Role.DYNAMIC, Role.REQUIRE_CONSTANT)


def separate_results_of_users_rules(ctx: Emitter, block: Block) -> None:
    """A user's function may return its operand, and yet have a derivative of its own."""
    body: list[Stmt] = []
    for stmt in block.body:
        body.append(stmt)
        for inner in walk.blocks(stmt):
            separate_results_of_users_rules(ctx, inner)
        if (
            isinstance(stmt, Op)
            and stmt.role is Role.RULE
            and not library.is_numerical(stmt.function)
        ):
            returned: dict[Var, Value] = {}
            for var in filter(is_active, walk.results(stmt)):
                assert isinstance(var.type, Numeric)
                returned[var] = Var(
                    ctx.settle(ctx.fresh_array(var.type)), var.hint, shape=var.shape
                )
                var.origin = Op(
                    heap.distinct, (returned[var],), {}, var, Effect.STATEFUL, Role.RULE
                )
                var.origin.where = stmt.where
                body.append(var.origin)
            stmt.result = stmt.result and walk.replaced(stmt.result, returned)
    block.body = body


def publish_at_edges(block: Block, homes: Homes) -> None:
    """Publish each number that takes the place of an array whose derivative is in the heap."""

    def publications(stmt: Stmt, targets: list[Var], values: list[Value]) -> list[Stmt]:
        return [
            Op(syntax.MARKER, (value,), effect=Effect.VISIBLE, role=Role.PUBLISH, where=stmt.where)
            for target, value in zip(targets, values, strict=True)
            if homes.of(target) is Home.HEAP and homes.of(value) is Home.VALUE and is_active(value)
        ]

    body: list[Stmt] = []
    for stmt in block.body:
        if isinstance(stmt, Loop):
            body += publications(stmt, stmt.params, stmt.inits)
        for inner in walk.blocks(stmt):
            assert isinstance(stmt, (Branch, Loop))
            publish_at_edges(inner, homes)
            inner.body += publications(stmt, stmt.results, inner.yields)
        body.append(stmt)
    block.body = body
