"""Replace some variables by others, wherever branches, loops, calls and stacks pass them."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from srcdiff.ir import types as t, walk
from srcdiff.ir.nodes import (
    Block,
    Branch,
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
from srcdiff.native.stacks import POP, PUSH, Stacks


def popped_variables(functions: list[Function]) -> dict[Op, list[Var]]:
    """What comes off a stack, by its push and by its pop. Any other stack keeps what it has."""
    users = Stacks(functions).users.values()
    pairs = (ops for ops in users if [op.function for op in ops] == [PUSH, POP])
    return {op: walk.results(pop) for push, pop in pairs for op in (push, pop)}


class Splitter(ABC):
    def __init__(self, popped: dict[Op, list[Var]]) -> None:
        self.popped = popped
        self.parts: dict[Var, list[Var]] = {}
        #: The parameters of each recursion, as they were.
        self.params: dict[Value, list[Var]] = {}
        #: The block that is being written, and the statement that it is written for.
        self.body: list[Stmt] = []
        self.current = Stmt()

    @abstractmethod
    def new_parts(self, var: Var) -> list[Var]:
        """Nothing if the variable stays as it is."""

    @abstractmethod
    def split(self, value: Value, like: Var) -> list[Value]:
        """What the parts of `like` take for a value."""

    @abstractmethod
    def whole(self, value: Value) -> Value:
        """A value as it was."""

    @abstractmethod
    def truth(self, value: Value) -> Value:
        """What a branch or a loop tests in place of a value."""

    @abstractmethod
    def operation(self, op: Op) -> None:
        """Emit what stands for an operation."""

    def add(self, function: Any, args: Any, result: Any, effect: Effect = Effect.PURE) -> Any:
        op = Op(function, tuple(args), {}, result, effect, where=self.current.where)
        op.comment, op.generated = self.current.comment, getattr(self.current, "generated", False)
        for var in walk.results(op):
            var.origin = op
        self.body.append(op)
        return result

    def integer(self, function: Any, *args: Value, hint: str = "") -> Var:
        result: Var = self.add(function, args, Var(t.INT, hint), Effect.STATEFUL)
        return result

    @contextmanager
    def inside(self, block: Block) -> Iterator[Block]:
        outer, self.body = (self.body, self.current), []
        yield block
        block.body = self.body
        self.body, self.current = outer

    def bound(self, places: list[Var]) -> list[Var]:
        for var in places:
            if var not in self.parts and (parts := self.new_parts(var)):
                self.parts[var] = parts
        return [part for var in places for part in self.parts.get(var, [var])]

    def passed(self, values: list[Value], places: list[Var]) -> list[Value]:
        found: list[Value] = []
        for value, place in zip(values, places, strict=True):
            found += (
                self.split(value, place) if self.new_parts(place) else [self.as_it_is(value, place)]
            )
        return found

    def statement(self, stmt: Stmt) -> None:
        self.current = stmt
        if not isinstance(stmt, Op):
            assert isinstance(stmt, (Branch, Loop, Recursion))
            self.compound(stmt)
        elif not self.passes_on(stmt):
            self.operation(stmt)

    def compound(self, stmt: Branch | Loop | Recursion) -> None:
        if not isinstance(stmt, Branch):
            if isinstance(stmt, Recursion):
                self.params[stmt.callee] = stmt.params
            stmt.inits, stmt.params = self.passed(stmt.inits, stmt.params), self.bound(stmt.params)
        for block in walk.blocks(stmt):
            with self.inside(block):
                self.nested(stmt, block)
        if isinstance(stmt, Branch):
            stmt.condition = self.truth(stmt.condition)
        elif isinstance(stmt, Loop) and stmt.iterable:
            stmt.iterable = self.as_it_is(stmt.iterable)
        elif isinstance(stmt, Loop):
            stmt.target = self.truth(stmt.target)
        stmt.results = self.bound(stmt.results)
        self.body.append(stmt)

    def as_it_is(self, value: Value, place: Var | None = None) -> Value:
        """What goes to a variable that is not split, or what a loop runs over."""
        return walk.map_leaves(value, self.whole)

    def nested(self, stmt: Stmt, block: Block) -> None:
        for inner in block.body:
            self.statement(inner)
        block.yields = self.passed(block.yields, walk.results(stmt))
        if isinstance(stmt, Loop) and stmt.stop:
            stmt.stop = self.truth(stmt.stop)

    def passes_on(self, op: Op) -> bool:
        """Emit a recursive call, a push or a pop. False for anything else."""
        if op.role is Role.RECURSIVE and op.args[0] in self.params:
            op.args = op.args[0], *self.passed(list(op.args[1:]), self.params[op.args[0]])
            op.result = walk.one_or_many(self.bound(walk.results(op)))
        elif op not in self.popped:
            return False
        elif op.function == POP:
            op.result = walk.one_or_many(self.bound(self.popped[op]))
        else:
            saved = self.passed(list(walk.leaves(op.args[1])), self.popped[op])
            op.args = op.args[0], walk.one_or_many(saved) or op.args[1]
        self.body.append(op)
        return True
