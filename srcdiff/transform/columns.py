"""Split a list of tuples into one list for each place, whose derivatives can then be lists too.

This is what keeps the stacks of one derivative out of the heap of the next.
"""

from __future__ import annotations

import operator
from dataclasses import replace

from srcdiff.analysis.lists import entering, is_access
from srcdiff.building.emitter import Emitter
from srcdiff.ir import syntax, types as t, walk
from srcdiff.ir.nodes import Block, Op, Pack, Role, Value, Var
from srcdiff.runtime.stack import Stack


def splittable(ctx: Emitter, block: Block) -> dict[Var, t.TupleOf]:
    """The lists of tuples that have one name and are only used row by row."""
    rows: dict[Var, t.TupleOf] = {}
    for op in walk.operations(block.body):
        if isinstance(var := op.result, Var) and op.function is syntax.identity and is_display(op):
            is_wanted = ctx.is_native or ctx.active(var)
            if is_wanted and isinstance(item := ctx.item_type(var.type), t.TupleOf):
                rows[var] = item
    if not rows:
        return {}
    uses = walk.count_uses(block)
    for op in walk.operations(block.body):
        if op.args and op.args[0] in rows and is_by_row(op):
            uses.subtract(walk.variables(op.args[0]))
    return {var: row for var, row in rows.items() if not uses[var]}


def split_into_columns(ctx: Emitter, block: Block) -> None:
    for op in walk.operations(block.body):
        is_stack = op.function is Stack and not op.args
        if is_stack and isinstance(stack := op.result, Var) and isinstance(stack.type, t.Ref):
            # To the next order a stack is a list like any other, unless unseen code may push.
            if ctx.item_type(stack.type) is not t.UNKNOWN:
                op.function, op.args = syntax.identity, (Pack(list, ()),)
                stack.type = replace(stack.type, cls=list)
    with ctx.at("columns"):
        columns = {
            var: [Var(ctx.container(list, part), var.hint, var.named) for part in row.items]
            for var, row in splittable(ctx, block).items()
        }
    walk.rewrite(block, lambda op: by_column(op, columns))


def is_display(op: Op) -> bool:
    return isinstance(op.args[0], Pack) and op.args[0].cls is list


def is_by_row(op: Op) -> bool:
    if op.function in (len, bool):
        return True
    has_rows = all(isinstance(row, Pack) for row in (*entering(op), *filter(None, [op.result])))
    return op.role is not Role.DYNAMIC and is_access(op) and has_rows


def by_column(op: Op, columns: dict[Var, list[Var]]) -> list[Op]:
    def part(row: Value, place: int) -> Value:
        assert isinstance(row, Pack)
        return row.items[place]

    made: list[Op] = []
    if isinstance(op.result, Var) and op.result in columns:
        for place, column in enumerate(columns[op.result]):
            items = Pack(list, tuple(part(row, place) for row in entering(op)))
            made.append(replace(op, args=(items,), result=column))
    elif op.args and isinstance(owner := op.args[0], Var) and owner in columns:
        for place, column in enumerate(columns[owner]):
            if op.function in (len, bool):
                made = [replace(op, args=(column,))]
                break
            index = op.args[1:2] if op.function in (operator.getitem, operator.setitem) else ()
            values = (part(row, place) for row in entering(op))
            result = op.result and part(op.result, place)
            made.append(replace(op, args=(column, *index, *values), result=result))
    for each in made:
        for var in walk.results(each):
            var.origin = each
    return made or [op]
