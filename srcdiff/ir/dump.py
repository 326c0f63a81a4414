"""The core as text, for reading what a pass has done.

    given x: float64[1]*
    %1: float64[1]* = sin(x)  # rule
    yield %1

`[1]` is the rank, and `*` marks an active value. The comment gives an operation's role and effect,
unless they are plain and pure.
"""

from __future__ import annotations

from collections.abc import Iterator
from numbers import Number

from srcdiff.ir import types as t, walk
from srcdiff.ir.nodes import (
    UNBOUND,
    Block,
    Branch,
    Const,
    Effect,
    Loop,
    Method,
    Op,
    Pack,
    Recursion,
    Repeated,
    Role,
    Value,
    Var,
)

#: For each hint, the variables that have been shown with it, in order.
Names = dict[str, list[Var]]


def dump(block: Block, names: Names | None = None) -> str:
    """One line for each statement. Dumps that share `names` call each variable the same."""
    dumper = Dumper({} if names is None else names)
    heading = f"given {dumper.typed(walk.free_variables(block)) or 'nothing'}"
    return "".join(f"{line}\n" for line in (heading, *dumper.block(block, "")))


class Dumper:
    def __init__(self, names: Names) -> None:
        self.names = names

    def value(self, value: Value) -> str:
        if isinstance(value, Var):
            namesakes = self.names.setdefault(value.hint, [])
            if value not in namesakes:
                namesakes.append(value)
            number = namesakes.index(value) + 1
            return value.hint if value.hint and number == 1 else f"{value.hint}%{number}"
        if isinstance(value, Pack):
            items = ", ".join(self.keywords(value) if value.keys else map(self.value, value.items))
            if value.cls is tuple:
                return f"({items},)" if len(value.items) == 1 else f"({items})"
            return f"{value.cls.__name__}({items})"
        if isinstance(value, Const):
            return "unbound" if value is UNBOUND else spelled(value.value)
        return spelled(value)

    def keywords(self, pack: Pack) -> list[str]:
        return [f"{key}={self.value(item)}" for key, item in walk.entries(pack).items()]

    def typed(self, variables: list[Var]) -> str:
        return ", ".join(f"{self.value(var)}: {spelled_type(var.type)}" for var in variables)

    def block(self, block: Block, indent: str) -> Iterator[str]:
        for stmt in block.body:
            results = self.typed(walk.results(stmt))
            start = f"{indent}{results} = " if results else indent
            if isinstance(stmt, Op):
                yield start + self.operation(stmt)
            elif isinstance(stmt, Branch):
                yield start + ("try:" if stmt.error else f"if {self.value(stmt.condition)}:")
                yield from self.block(stmt.then, indent + "    ")
                yield indent + (f"except as {self.value(stmt.error)}:" if stmt.error else "else:")
                yield from self.block(stmt.otherwise, indent + "    ")
            elif isinstance(stmt, Repeated):
                yield start + self.header(stmt)
                yield from self.block(stmt.block, indent + "    ")
        if block.yields:
            yield f"{indent}yield {', '.join(map(self.value, block.yields))}"

    def operation(self, op: Op) -> str:
        operands = [*map(self.value, op.args), *self.keywords(walk.mapping(op.kwargs))]
        call = f"{spelled(op.function)}({', '.join(operands)})"
        notes = [x.name.lower() for x in (op.role, op.effect) if x not in (Role.PLAIN, Effect.PURE)]
        return f"{call}  # {', '.join(notes)}" if notes else call

    def header(self, stmt: Repeated) -> str:
        if isinstance(stmt, Recursion):
            parts = [f"recursion {self.value(stmt.callee)}"]
        else:
            target, source = self.value(stmt.target), stmt.iterable
            parts = [f"for {target} in {self.value(source)}" if source else f"while {target}"]
        for param, init in zip(stmt.params, stmt.inits, strict=True):
            parts.append(f"{self.value(param)} from {self.value(init)}")
        if isinstance(stmt, Loop) and stmt.stop:
            parts.append(f"until {self.value(stmt.stop)}")
        return f"{', '.join(parts)}:"


def spelled(constant: object) -> str:
    """A literal, a name or else a class: never an address, nor the entries of an array."""
    if constant is None or constant is ... or isinstance(constant, (str, range, Number)):
        return repr(constant)
    name = getattr(constant, "__name__", None) or getattr(constant, "name", None)
    return f".{name}" if isinstance(constant, Method) else name or f"<{type(constant).__name__}>"


def spelled_type(type_: t.Type) -> str:
    if isinstance(type_, t.Either):
        return "|".join(sorted(map(spelled_type, type_.options)))
    if not isinstance(type_, t.Numeric):
        return spelled(getattr(type_, "cls", type(type_)))
    rank = "" if type_.is_scalar else f"[{'?' if type_.rank is None else type_.rank}]"
    return "|".join(sorted(type_.dtypes)) + rank + "*" * type_.active + "|None" * type_.optional
