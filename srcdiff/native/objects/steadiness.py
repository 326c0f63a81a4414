"""Which calls of Python give the same answer throughout a loop, so that it can be remembered."""

from __future__ import annotations

import operator
from collections.abc import Iterable

from srcdiff.externals.paths import Path
from srcdiff.ir import syntax, types as t, unions, walk
from srcdiff.ir.nodes import Block, Effect, Loop, Method, Op, Stmt, Value, Var
from srcdiff.native.formulas import codes, crossing
from srcdiff.native.formulas.list_types import is_stretch
from srcdiff.native.lowering import outlining
from srcdiff.native.objects.ownership import Families, is_atom, is_object, is_on_stack
from srcdiff.runtime import language

#: These give what their first operand holds.
LOADS = (*codes.FIELD_LOADS, syntax.identity, language.get_own)
QUESTIONS = (len, bool, isinstance, operator.contains, operator.eq, operator.ne, Method("index"))
EDITS = (setattr, object.__setattr__, delattr, operator.setitem, operator.delitem)


def references(type_: t.Type) -> list[t.Type]:
    """The options of a type that may change, also inside tuples."""
    options = [option for option in unions.options_of(type_) if not is_atom(option)]
    inner = (x for each in options if isinstance(each, t.TupleOf) for x in each.items)
    flat = (each for each in options if not isinstance(each, (t.TupleOf, t.Known, t.Numeric)))
    return [*flat, *(found for item in inner for found in references(item))]


def marks_of(reference: t.Ref) -> set[object]:
    """Objects with no mark in common are not the same. Any two from outside may be."""
    return {Path if isinstance(site, Path) else site for site in reference.sites}


class Changes:
    """What some statements may do to Python's objects."""

    def __init__(self, body: Iterable[Stmt], families: Families) -> None:
        self.marks: set[object] = set()
        self.is_open = False
        for op in walk.operations(body):
            objects = [x for x in walk.reads(op) if is_object(x) and not families.held(x)]
            is_harmless = outlining.only_shows(op) or is_on_stack(op) or op.function is syntax.TURN
            if op.effect is not Effect.VISIBLE or is_harmless:
                continue
            if outlining.is_draw(op):
                # A generator changes itself, and what it shuffles.
                objects = [var for var in objects if not isinstance(var.type, t.Opaque)]
            owner = op.args[0].type if op.args and isinstance(op.args[0], Var) else None
            if isinstance(owner, t.Ref) and (op.function in EDITS or type(op.function) is Method):
                self.marks |= marks_of(owner)
            else:
                self.is_open |= any(references(var.type) for var in objects)

    def spare(self, value: Value) -> bool:
        """Whether nothing about a value changes. A library's object may change by itself."""
        return all(
            isinstance(each, t.Ref) and not self.is_open and self.marks.isdisjoint(marks_of(each))
            for each in references(getattr(value, "type", t.NEVER))
        )


def is_repeatable(op: Op, changes: Changes, looked_at: set[Var], written: t.Regions) -> bool:
    """Whether an operation's results may stand for those of any other with the same operands.

    `changes` are those of the loop around it. A new object may be shared if it is only
    `looked_at`.
    """
    operands, results = walk.reads(op), walk.results(op)
    if op.effect is Effect.VISIBLE or not results or walk.regions(*filter(walk.numeric, operands)):
        return False
    is_load = op.function in LOADS and isinstance(op.args[0], Var) and not is_stretch(op)
    is_on_atoms = not any(references(var.type) for var in operands)
    is_known = op.function in (*LOADS, *QUESTIONS) or op.effect is Effect.PURE or is_on_atoms
    # This gives the object itself, with a narrower type.
    is_same = op.function is syntax.identity and is_load and isinstance(op.result, Var)
    if not (is_same or (is_known and all(map(changes.spare, operands)))):
        return False

    def may_be_shared(var: Var) -> bool:
        if held := crossing.held_as(var.type):
            return not held.is_array or (is_load and written.isdisjoint(held.regions))
        is_answer = op.function in QUESTIONS
        return is_object(var) and (is_load or is_answer or is_atom(var.type) or var in looked_at)

    return all(map(may_be_shared, results))


def only_looked_at(block: Block) -> set[Var]:
    """The variables of which nothing is taken but items and answers."""
    uses = walk.count_uses(block)
    for stmt in walk.statements(block.body):
        if isinstance(stmt, Loop):
            uses.subtract(walk.variables(stmt.iterable))
        elif isinstance(stmt, Op) and stmt.function in (operator.getitem, *QUESTIONS):
            uses.subtract(walk.reads(stmt))
    return {var for var, count in uses.items() if not count}


def only_shown(block: Block) -> set[Op]:
    """The operations that print, log or raise, and those that only make the text for them."""
    uses, found = walk.count_uses(block), set[Op]()
    for op in reversed(list(walk.operations(block.body))):
        is_idle = op.result and not any(map(uses.get, walk.results(op)))
        if is_idle or (op.effect is Effect.VISIBLE and outlining.only_shows(op)):
            found.add(op)
            uses.subtract(filter(is_object, walk.reads(op)))
    return found
