"""Put a specialised function in the form that both modes expect."""

from __future__ import annotations

import operator

from srcdiff.analysis.homes import Home, Homes, is_active
from srcdiff.infer import library
from srcdiff.ir import syntax, walk
from srcdiff.ir.nodes import Block, Branch, Const, Effect, Loop, Op, Pack, Role, Stmt, Value, Var
from srcdiff.ir.types import Numeric
from srcdiff.optimize.trivial_variables import remove_trivial_variables
from srcdiff.runtime import heap, language
from srcdiff.specialize.context import Context

NOUNS = {operator.add: "total", operator.sub: "difference", operator.mul: "product"}
NOUNS |= {operator.truediv: "ratio", operator.pow: "power", operator.matmul: "product"}
NOUNS |= {operator.neg: "negated", syntax.dimension: "length", range: "indices"}
NOUNS |= {syntax.identity: "items", syntax.CALL: "result", language.make_function: "function"}
NOUNS |= dict.fromkeys((*library.COMPARISONS, *library.BITWISE, operator.not_, bool), "condition")


def prepare(ctx: Context, block: Block) -> set[Var]:
    """Tidy the function, and return the variables whose active contents are in the heap."""
    remove_trivial_variables(block)
    ops = list(walk.operations(block.body))
    candidates = walk.variables(*block.yields)
    for op in ops:
        candidates += (*walk.reads(op), *walk.results(op)) if op.role is Role.RULE else ()
        for result in walk.results(op):
            result.hint = result.hint or noun(op)
    holding = {var for var in candidates if not walk.numeric(var) and ctx.active(var)}
    if holding or ctx.externals.bound_at_run_time or any(map(reads_heap, ops)):
        separate_results_of_users_rules(ctx, block)
    else:
        remove_publications(block)
    return holding


def noun(op: Op) -> str:
    """A name for a result that the user did not name."""
    names = [var.hint for var in walk.reads(op) if var.named]
    if op.function is operator.getitem and isinstance(op.args[0], Var) and op.args[0].hint:
        items = op.args[1].items if isinstance(op.args[1], Pack) else op.args[1:]
        labels = [label(item) for item in items]
        is_plain = all(labels) and not (isinstance(op.args[1], Pack) and op.args[1].cls is slice)
        return f"{op.args[0].hint}_{''.join(labels) if is_plain else 'part'}"
    if library.is_hashable(op.function) and op.function in NOUNS:
        return NOUNS[op.function]
    name = library.name_of(op.function).strip("_")
    return f"{name}_{names[0]}" if names and name.isidentifier() else name


def label(index: Value) -> str:
    if isinstance(index, Const):
        return str(index.value) if type(index.value) is int and index.value >= 0 else ""
    return index.hint if isinstance(index, Var) and index.named else ""


def reads_heap(op: Op) -> bool:
    if op.role is Role.LOAD:
        return any(map(is_active, walk.results(op)))
    return op.role in (Role.DYNAMIC, Role.REQUIRE_CONSTANT)


def remove_publications(block: Block) -> None:
    block.body = [s for s in block.body if not (isinstance(s, Op) and s.role is Role.PUBLISH)]
    for stmt in block.body:
        for inner in walk.blocks(stmt):
            remove_publications(inner)


def separate_results_of_users_rules(ctx: Context, block: Block) -> None:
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
