"""Find the lists of numbers or arrays whose every use is in sight.

Such a list has one name, and its arrays are not written once they are in it. Its derivative is then
a second list, where that of any other is in the heap.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator

from srcdiff.analysis.lifetimes import later_writes
from srcdiff.ir import syntax, types as t, walk
from srcdiff.ir.nodes import Block, Method, Op, Pack, Role, Value, Var
from srcdiff.ops import library, record_of
from srcdiff.runtime import language

APPEND, POP = Method("append"), Method("pop")


def is_position(index: Value) -> bool:
    number = walk.numeric(index)
    return bool(number and number.is_scalar and not number.may_be_inexact)


def is_copy(op: Op) -> bool:
    """Whether an operation makes a list of all or a slice of its first operand's items."""
    is_slice = op.function is operator.getitem and getattr(op.args[1], "cls", None) is slice
    return is_slice or (op.function is list and len(op.args) == 1)


def is_access(op: Op) -> bool:
    """Whether an operation reads or writes one item of its first operand."""
    if op.function in (operator.getitem, operator.setitem):
        return is_position(op.args[1])
    return op.function == APPEND or (op.function == POP and len(op.args) == 1)


def entering(op: Op) -> tuple[Value, ...]:
    """The items that an operation on a list puts into it."""
    if op.function is syntax.identity and isinstance(op.args[0], Pack):
        return op.args[0].items
    return op.args[-1:] if op.function in (APPEND, operator.setitem) else ()


def plain_lists(
    block: Block, items: dict[Var, t.Numeric], is_active: Callable[..., bool]
) -> set[Var]:
    """Those of the active lists in `items` that qualify."""
    if not items:
        return set()
    found, later = set(items), later_writes(block)
    copies: list[tuple[Var, Var]] = []
    for stmt in walk.statements(block.body):
        if not isinstance(stmt, Op):
            ends = (var for inner in walk.blocks(stmt) for var in walk.reads_at_end(stmt, inner))
            found.difference_update(walk.reads(stmt), ends, walk.results(stmt))
            continue
        found.difference_update(lost_sight_of(stmt, is_active))
        for var in found.intersection([*walk.reads(stmt), *walk.results(stmt)]):
            is_filled = var is stmt.result and stmt.function is not syntax.identity
            arriving = items[var].regions if is_filled else walk.regions(*entering(stmt))
            if not arriving.isdisjoint(later[stmt] | {t.SHARED, t.EXTERNAL}):
                found.discard(var)
        if is_copy(stmt) and isinstance(stmt.result, Var) and is_active(stmt.args[0]):
            copies += [(source, stmt.result) for source in walk.variables(stmt.args[0])]
    found.difference_update(walk.variables(*block.yields))
    while lost := {var for pair in copies if not found.issuperset(pair) for var in pair} & found:
        found -= lost
    return found


def lost_sight_of(op: Op, is_active: Callable[..., bool]) -> Iterator[Var]:
    """The operands and results of an operation that cannot be plain lists."""
    if op.role is Role.RULE:
        yield from () if isinstance(op.result, Var) else walk.results(op)
        yield from () if library.is_numerical(op.function) else walk.reads(op)
        return
    if is_copy(op) and op.role is not Role.DYNAMIC and isinstance(op.args[0], Var):
        return
    is_display = op.function is syntax.identity and isinstance(op.args[0], Pack)
    is_repeat = op.function is operator.mul and not is_active(*op.args)
    yield from () if is_display or is_repeat else walk.results(op)
    if is_access(op):
        yield from walk.variables(*op.args[1:], None if isinstance(op.args[0], Var) else op.args[0])
    elif not (op.role is Role.PLAIN and only_looks(op)):
        yield from walk.reads(op)


def only_looks(op: Op) -> bool:
    handles = record_of(op.function).handles
    if handles in ("reads", "reports") or op.function is language.sorting_order:
        return True
    computes = library.is_numerical(op.function) and not isinstance(op.function, Method)
    return computes and bool(walk.numeric(op.result)) and not library.is_mutator(op.function)
