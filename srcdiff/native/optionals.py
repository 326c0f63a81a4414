"""Hold a number that may be None as two variables: a flag, and the number or else zero.

Only what passes through branches, loops, calls and stacks is split. Python gets the whole again.
"""

from __future__ import annotations

import operator
from dataclasses import replace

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
    Loop,
    Op,
    Recursion,
    Role,
    Stmt,
    Value,
    Var,
)
from srcdiff.native.formulas import crossing
from srcdiff.native.lowering.operations import lowering_for
from srcdiff.native.sections.stacks import POP, PUSH, Stacks
from srcdiff.runtime import language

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
        stacks = Stacks(functions)
        # A stack that is popped in some other way keeps what it has.
        pairs = (ops for ops in stacks.users.values() if [x.function for x in ops] == [PUSH, POP])
        popped = {op: walk.results(pop) for push, pop in pairs for op in (push, pop)}
        for function in functions:
            Splitter(popped).run(function.block)


class Splitter:
    def __init__(self, popped: dict[Op, list[Var]]) -> None:
        #: For each push and pop, the variables that come off the stack.
        self.popped = popped
        #: The number and the flag of each variable that has been split.
        self.parts: dict[Var, tuple[Var, Var]] = {}
        #: The variable that each result of `is None` or `is not None` tests, and its answer for one
        #: that has a number.
        self.tests: dict[Value, tuple[Var, bool]] = {}
        self.recursions: dict[Value, tuple[list[Var], list[Var]]] = {}
        #: The block that is being written, and the variables that are not None in it.
        self.body: list[Stmt] = []
        self.present: frozenset[Var] = frozenset()
        self.current = Stmt()

    def run(self, block: Block) -> None:
        for stmt in block.body:
            self.statement(stmt)
        block.yields = [walk.map_leaves(each, self.whole) for each in block.yields]
        block.body = self.body

    def add(self, function: object, args: tuple[Value, ...], result: Var) -> Var:
        result.origin = Op(function, args, {}, result, generated=True, where=self.current.where)
        self.body.append(result.origin)
        return result

    def whole(self, value: Value) -> Value:
        if not isinstance(value, Var) or value not in self.parts:
            return value
        number, flag = self.parts[value]
        if value in self.present:
            return number
        return self.add(syntax.select, (flag, number, NOTHING), replace(value))

    def halves(self, value: Value, like: Var) -> tuple[Value, Value]:
        zero = Const(0.0 if (type_ := number_of(like)) and type_.may_be_inexact else False)
        if value is UNBOUND or getattr(value, "type", None) == t.NONE:
            return zero, FALSE
        if isinstance(value, Var) and value in self.parts:
            return self.parts[value]
        if not (isinstance(value, Var) and (type_ := number_of(value))):
            return value, TRUE
        flag = self.add(operator.is_not, (value, NOTHING), Var(t.BOOL, f"has_{value.hint}"))
        return self.add(syntax.select, (flag, value, zero), replace(value, type=type_)), flag

    def passed(self, values: list[Value], places: list[Var]) -> list[Value]:
        return [
            part
            for value, place in zip(values, places, strict=True)
            for part in (self.halves(value, place) if number_of(place) else [self.whole(value)])
        ]

    def bound(self, places: list[Var]) -> list[Var]:
        for var in places:
            if (type_ := number_of(var)) and var not in self.parts:
                flag = Var(t.BOOL, f"has_{var.hint or 'value'}", named=True)
                self.parts[var] = replace(var, type=type_, origin=None), flag
        return [part for var in places for part in self.parts.get(var, [var])]

    def truth(self, value: Value) -> Value:
        return self.parts[value][0] if isinstance(value, Var) and value in self.parts else value

    def statement(self, stmt: Stmt) -> None:
        self.current = stmt
        if isinstance(stmt, Op):
            self.operation(stmt)
            return
        assert isinstance(stmt, (Branch, Loop, Recursion))
        if isinstance(stmt, Branch):
            tested, answer = self.tests.get(stmt.condition, (None, None))
            stmt.condition = self.truth(stmt.condition)
            self.nested(stmt, stmt.then, tested if answer else None)
            self.nested(stmt, stmt.otherwise, None if answer else tested)
        else:
            stmt.inits = self.passed(stmt.inits, stmt.params)
            if isinstance(stmt, Recursion):
                self.recursions[stmt.callee] = stmt.params, stmt.results
            elif stmt.iterable:
                stmt.iterable = walk.map_leaves(stmt.iterable, self.whole)
            stmt.params = self.bound(stmt.params)
            self.nested(stmt, stmt.block, None)
            if isinstance(stmt, Loop):
                stmt.target, stmt.stop = (
                    self.truth(stmt.target),
                    stmt.stop and self.truth(stmt.stop),
                )
        stmt.results = self.bound(stmt.results)
        self.body.append(stmt)

    def nested(self, stmt: Stmt, block: Block, present: Var | None) -> None:
        outer = self.body, self.present
        self.body, self.present = [], self.present.union(walk.variables(present))
        for inner in block.body:
            self.statement(inner)
        block.yields = self.passed(block.yields, walk.results(stmt))
        block.body = self.body
        self.body, self.present = outer

    def operation(self, op: Op) -> None:
        split = [var for var in walk.reads(op) if var in self.parts]
        if op.role is Role.RECURSIVE:
            op.args = op.args[0], *self.passed(list(op.args[1:]), self.recursions[op.args[0]][0])
            op.result = walk.one_or_many(self.bound(walk.results(op)))
        elif op.function == POP and any(map(number_of, self.popped.get(op, ()))):
            op.result = walk.pack(*self.bound(self.popped[op]))
        elif any(map(number_of, self.popped.get(op, ()))):
            op.args = (
                op.args[0],
                walk.pack(*self.passed([*walk.leaves(op.args[1])], self.popped[op])),
            )
        elif self.is_move(op) and isinstance(op.result, Var):
            *test, _ = op.args[: 1 + (op.function is syntax.select)]
            sides = [self.halves(each, op.result) for each in op.args[len(test) :]]
            for result, *args in zip(self.bound([op.result]), *sides, strict=True):
                self.add(op.function, (*map(self.truth, test), *args), result)
            return
        elif split and op.function in TESTS and any(map(walk.is_none, op.args)):
            has_number = op.function is operator.is_not
            self.tests[op.result or NOTHING] = split[0], has_number
            op.function, op.args = bool if has_number else operator.not_, self.parts[split[0]][1:]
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
        outer, self.body = self.body, []
        failing = replace(op, result=None, effect=Effect.VISIBLE, role=Role.PLAIN)
        walk.map_reads(failing, self.whole)
        error = GaveUp("jit=True cannot compute with None.", "Test for it with `is None` first.")
        refusal = Op(language.refuse, (Const(error),), effect=Effect.VISIBLE, where=op.where)
        missing = Block([*self.body, failing, refusal])
        outer.append(Branch(self.parts[var][1], Block(), missing, where=op.where))
        self.body, self.present = outer, self.present | {var}
