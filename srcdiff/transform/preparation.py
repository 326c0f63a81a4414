"""Put a specialised function in the form that both modes expect."""

from __future__ import annotations

from srcdiff.analysis.activity import is_active
from srcdiff.analysis.homes import Home, Homes
from srcdiff.building.emitter import Emitter
from srcdiff.ir import syntax, walk
from srcdiff.ir.nodes import Block, Effect, Op, Repeated, Role, Stmt, Value, Var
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
    in_heap = {var for var in candidates if not walk.numeric(var) and ctx.active(var)}
    in_heap -= lists.keys()
    if in_heap or ctx.bound_at_run_time or any(map(reads_heap, ops)):
        walk.rewrite(block, lambda op: with_distinct_results(ctx, op))
    else:
        walk.remove_operations(block, lambda op: op.role is Role.PUBLISH)
    return in_heap, lists


def reads_heap(op: Op) -> bool:
    if op.role is Role.LOAD:
        return any(map(is_active, walk.results(op)))
    return op.role in (Role.DYNAMIC, Role.REQUIRE_CONSTANT)


def with_distinct_results(ctx: Emitter, op: Op) -> list[Op]:
    """A user's function with a rule may return its operand, which the heap must not confuse."""
    if op.role is not Role.RULE or library.is_numerical(op.function):
        return [op]
    returned: dict[Var, Value] = {}
    body = [op]
    for var in filter(is_active, walk.results(op)):
        assert isinstance(var.type, Numeric)
        returned[var] = raw = Var(ctx.settle(ctx.fresh_array(var.type)), var.hint, shape=var.shape)
        var.origin = Op(heap.distinct, (raw,), {}, var, Effect.STATEFUL, Role.RULE, where=op.where)
        body.append(var.origin)
    op.result = op.result and walk.replaced(op.result, returned)
    return body


def publish_at_edges(block: Block, homes: Homes) -> None:
    """Publish each number that takes the place of an array whose derivative is in the heap."""

    def publications(stmt: Stmt, targets: list[Var], values: list[Value]) -> list[Stmt]:
        return [
            Op(syntax.MARKER, (value,), effect=Effect.VISIBLE, role=Role.PUBLISH, where=stmt.where)
            for target, value in zip(targets, values, strict=True)
            if homes.of(target) is Home.HEAP and homes.of(value) is Home.VALUE and is_active(value)
        ]

    params = {stmt.callee: stmt.params for stmt in walk.recursions(block.body)}

    def visit(current: Block) -> None:
        body: list[Stmt] = []
        for stmt in current.body:
            if isinstance(stmt, Repeated):
                body += publications(stmt, stmt.params, stmt.inits)
            elif isinstance(stmt, Op) and stmt.role is Role.RECURSIVE:
                body += publications(stmt, params[walk.reads(stmt)[0]], list(stmt.args[1:]))
            for inner in walk.blocks(stmt):
                visit(inner)
                inner.body += publications(stmt, walk.results(stmt), inner.yields)
            body.append(stmt)
        current.body = body

    visit(block)
