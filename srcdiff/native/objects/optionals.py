"""Hold a number that may be None as two variables: a flag, and the number or else zero.

Only what passes through branches, loops, calls and stacks is split. Python gets the whole again.
"""

from __future__ import annotations

import operator
from dataclasses import replace
from typing import Any

from srcdiff.errors import GaveUp
from srcdiff.ir import syntax, types as t, unions, walk
from srcdiff.ir.nodes import (
    FALSE,
    NOTHING,
    TRUE,
    UNBOUND,
    Block,
    Branch,
    Const,
    Effect,
    Function,
    Op,
    Role,
    Stmt,
    Value,
    Var,
)
from srcdiff.native.formulas import codes, crossing
from srcdiff.native.lowering.operations import lowering_for
from srcdiff.native.objects.ownership import is_own
from srcdiff.native.objects.splitting import Splitter, popped_variables
from srcdiff.runtime import language

LOADS: dict[Any, Any] = {operator.getitem: codes.optional_item, getattr: codes.optional_field}
TESTS = (operator.is_, operator.is_not)
#: These answer for None as they do for zero, and those not.
TRUTHS, EQUALITIES = (bool, operator.truth, operator.not_), (operator.eq, operator.ne)


def number_of(value: Value | None) -> t.Numeric | None:
    """What an optional number is when it is not None, if a kernel can hold that."""
    type_ = walk.numeric(value)
    if not (type_ and type_.optional and type_.is_scalar):
        return None
    number = unions.options_of(type_)[0]
    return number if isinstance(number, t.Numeric) and crossing.held_as(number) else None


def split_optionals(functions: list[Function]) -> None:
    every = (var for each in functions for var in walk.definitions(each.block.body))
    if any(map(number_of, every)):
        optionals = Optionals(popped_variables(functions))
        for function in functions:
            with optionals.inside(block := function.block):
                for stmt in block.body:
                    optionals.statement(stmt)
                block.yields = [walk.map_leaves(each, optionals.whole) for each in block.yields]


class Optionals(Splitter):
    def __init__(self, popped: dict[Op, list[Var]]) -> None:
        super().__init__(popped)
        #: For each result of `is None` or its opposite, the variable and the answer for a number.
        self.tests: dict[Value, tuple[Var, bool]] = {}
        #: The variables that are not None in the block that is being written.
        self.present: frozenset[Var] = frozenset()
        #: How many statements are around that block.
        self.depth = 0
        #: What Python makes of the arguments before the kernel starts.
        self.packed: set[Value] = set()

    def new_parts(self, var: Var) -> list[Var]:
        type_, flag = number_of(var), Var(t.BOOL, f"has_{var.hint or 'value'}", named=True)
        return [replace(var, type=type_, origin=None), flag] if type_ else []

    def split(self, value: Value, like: Var) -> list[Value]:
        zero = Const(0.0 if (type_ := number_of(like)) and type_.may_be_inexact else False)
        if value is UNBOUND or getattr(value, "type", None) == t.NONE:
            return [zero, FALSE]
        if isinstance(value, Var) and value in self.parts:
            return list(self.parts[value])
        if not (isinstance(value, Var) and number_of(value)):
            return [value, TRUE]
        number, flag = self.new_parts(value)
        self.add(operator.is_not, (value, NOTHING), flag)
        return [self.add(syntax.select, (flag, value, zero), number), flag]

    def whole(self, value: Value) -> Value:
        if not isinstance(value, Var) or value not in self.parts:
            return value
        number, flag = self.parts[value]
        if value not in self.present:
            number = self.add(syntax.select, (flag, number, NOTHING), replace(value))
        return number

    def as_it_is(self, value: Value, place: Var | None = None) -> Value:
        # A place that is never None is given none.
        is_number = (type_ := walk.numeric(place)) and not type_.optional
        return self.truth(value) if is_number else super().as_it_is(value)

    def truth(self, value: Value) -> Value:
        return self.parts[value][0] if isinstance(value, Var) and value in self.parts else value

    def nested(self, stmt: Stmt, block: Block) -> None:
        outer = self.present
        if isinstance(stmt, Branch) and stmt.condition in self.tests:
            tested, answer = self.tests[stmt.condition]
            self.present = outer | {tested} if answer == (block is stmt.then) else outer
        self.depth += 1
        super().nested(stmt, block)
        self.present, self.depth = outer, self.depth - 1

    def operation(self, op: Op) -> None:
        split = [var for var in walk.reads(op) if var in self.parts]
        self.packed.update(walk.results(op) if op.boundary else ())
        if self.is_move(op) and isinstance(op.result, Var):
            *test, _ = op.args[: 1 + (op.function is syntax.select)]
            sides = [self.split(each, op.result) for each in op.args[len(test) :]]
            for result, *args in zip(self.bound([op.result]), *sides, strict=True):
                self.add(op.function, (*map(self.truth, test), *args), result)
            return
        elif op.function in [*LOADS] and self.depth and not split and self.loads_number(op):
            self.load(op)
            return
        elif split and op.function in TESTS and any(map(walk.is_none, op.args)):
            has_number = op.function is operator.is_not
            self.tests[op.result or NOTHING] = split[0], has_number
            op.function, op.args = bool if has_number else operator.not_, (self.parts[split[0]][1],)
        elif split and (op.function in TRUTHS or self.computes(op)):
            for var in () if op.generated or op.function in TRUTHS else split:
                self.require_number(op, var)
            walk.replace_reads(op, {var: self.parts[var][0] for var in split})
        elif split:
            walk.map_reads(op, self.whole)
        if op.function is operator.not_ and op.args[0] in self.tests and op.result:
            tested, answer = self.tests[op.args[0]]
            self.tests[op.result] = tested, not answer
        self.body.append(op)

    def loads_number(self, op: Op) -> bool:
        """Whether an item or a field of a container from outside may be a number or None."""
        owner = getattr(op.args[0], "type", None)
        is_given = not is_own(op.args[0]) or op.args[0] in self.packed
        return isinstance(owner, t.Ref) and is_given and bool(number_of(op.result))

    def load(self, op: Op) -> None:
        """Have Python split the value, since only numbers can come from there."""
        op.function, op.result = LOADS[op.function], walk.pack(*self.bound(walk.results(op)))
        for var in walk.results(op):
            var.origin = op
        self.body.append(op)

    def is_move(self, op: Op) -> bool:
        moves = op.function in (syntax.identity, syntax.select) and bool(number_of(op.result))
        sides = op.args[op.function is syntax.select :]
        return moves and all(walk.is_none(each) or walk.numeric(each) for each in sides)

    def computes(self, op: Op) -> bool:
        others = (var for var in (*walk.reads(op), *walk.results(op)) if var not in self.parts)
        is_numerical = lowering_for(op) and op.function not in (*EQUALITIES, syntax.select)
        return bool(is_numerical) and all(map(crossing.is_native, others))

    def require_number(self, op: Op, var: Var) -> None:
        """On None, Python does the operation, which nearly always raises."""
        if var in self.present:
            return
        with self.inside(Block()) as missing:
            failing = replace(op, result=None, effect=Effect.VISIBLE, role=Role.PLAIN)
            failing.once_each = True
            walk.map_reads(failing, self.whole)
            self.body.append(failing)
            error = GaveUp(
                "jit=True cannot compute with None.", "Test for it with `is None` first."
            )
            self.add(language.refuse, [Const(error)], None, Effect.VISIBLE)
        self.body.append(Branch(self.parts[var][1], Block(), missing, where=op.where))
        self.present |= {var}
