"""Decide which one-use temporaries are written inside the expression that uses them."""

from __future__ import annotations

from collections import Counter

from srcdiff.analysis.demand import contents_read, is_store
from srcdiff.analysis.lists import POP
from srcdiff.ir import syntax, walk
from srcdiff.ir.nodes import Block, Const, Effect, Loop, Op, Pack, Recursion, Stmt, Value, Var
from srcdiff.ops import library

#: The widest expression that is built by folding, in characters.
WIDTH = 80
#: Names count for no more than this, since a line for a part would bring one more of them.
LONG_NAME = 10
#: How many statements an operation may move past.
REACH = 120


def fold(block: Block) -> dict[Var, Op]:
    """The operations that get no line of their own, by result."""
    folded: dict[Var, Op] = {}
    visit(block, walk.count_uses(block), folded, returns=True)
    return folded


def visit(block: Block, uses: Counter[Var], folded: dict[Var, Op], returns: bool = False) -> None:
    body = block.body
    #: Where each variable is read, once its reader has been folded in turn.
    read_at = dict.fromkeys(walk.variables(*block.yields) if returns else (), len(body))
    for position in reversed(range(len(body))):
        stmt, final = body[position], position
        for inner in walk.blocks(stmt):
            visit(inner, uses, folded, returns=isinstance(stmt, Recursion))
        if isinstance(stmt, Op) and isinstance(var := stmt.result, Var):
            if uses[var] == 1 and var in read_at and not var.named:
                if can_move(stmt, body[position + 1 : read_at[var] + 1], read_at[var] == len(body)):
                    folded[var], final = stmt, read_at[var]
        foldable = walk.variables(stmt.iterable) if isinstance(stmt, Loop) else walk.reads(stmt)
        read_at.update(dict.fromkeys(foldable, final))
    limit_widths(block, folded)


def can_move(op: Op, ahead: list[Stmt], to_return: bool) -> bool:
    """Whether an operation may run as part of the last of the statements `ahead`."""
    passed = ahead if to_return else ahead[:-1]
    if len(passed) > REACH or (op.effect is Effect.VISIBLE and not is_spare_pop(op, ahead)):
        return False
    if not to_return and ahead[-1].comment != op.comment and op.comment:
        return False
    if op.function is syntax.dimension and not walk.origin(op.args[0]):
        # A loop's variable could not be updated under its own name until this was read.
        if not all(isinstance(stmt, Op) for stmt in passed):
            return False
    memory = contents_read(op)
    for stmt in passed:
        if to_return and op.comment and stmt.comment not in ("", op.comment):
            return False
        for other in walk.operations([stmt]):
            if other.function in (syntax.ENTER_WITH, syntax.EXIT_WITH) or memory & other.writes:
                return False
            is_effect = other.effect is Effect.VISIBLE and not is_store(other)
            if is_effect and (
                op.effect is not Effect.PURE or not (op.generated or other.generated)
            ):
                return False
    return not (to_return and op.comment)


def is_spare_pop(op: Op, ahead: list[Stmt]) -> bool:
    """Whether `item = shares.pop()` may wait. A conditional expression might never run it."""
    if not (op.generated and op.function == POP and op.comment and ahead):
        return False
    are_plain = (isinstance(stmt, Op) and stmt.function is not syntax.select for stmt in ahead)
    return all(are_plain) and all(op.args[0] not in walk.reads(stmt) for stmt in ahead)


def limit_widths(block: Block, folded: dict[Var, Op]) -> None:
    widths: dict[Var, int] = {}

    def width(value: Value) -> int:
        if isinstance(value, Pack):
            return sum(width(item) + 1 for item in value.items if not walk.is_none(item)) + 1
        if isinstance(value, Const):
            return len(repr(value.value)) if isinstance(value.value, (int, float)) else 6
        assert isinstance(value, Var)
        return widths[value] if value in folded else min(len(value.hint), LONG_NAME) or 4

    def fit(operands: list[Value], extra: int) -> int:
        while (total := extra + sum(map(width, operands))) > WIDTH:
            inner = [var for var in walk.variables(*operands) if var in folded]
            widest = max(inner, key=width, default=None)
            if widest is None or width(widest) < WIDTH // 5:
                break
            del folded[widest]
        return total

    for stmt in block.body:
        if isinstance(stmt, Op):
            is_operator = library.module_of(stmt.function) == "_operator"
            extra = (
                3 if is_operator else len(library.name_of(stmt.function)) + 3 + 2 * len(stmt.args)
            )
            extra = 4 if stmt.function is syntax.dimension else extra
            extra += sum(len(name) + 3 for name in stmt.kwargs)
            total = 0 if stmt.boundary else fit([*stmt.args, *stmt.kwargs.values()], extra)
            widths.update(dict.fromkeys(walk.results(stmt), total))
    # A line that puts the result together is broken after its commas.
    for value in walk.variables(*block.yields):
        fit([value], 0)


def leaves(values: list[Var], folded: dict[Var, Op]) -> list[Var]:
    """The variables that are read by name when these are read."""
    found: list[Var] = []
    for var in values:
        found += leaves(walk.reads(folded[var]), folded) if var in folded else [var]
    return found
