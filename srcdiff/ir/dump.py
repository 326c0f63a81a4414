"""The core as text, for reading what a pass has done."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator

from srcdiff.ir import types as t
from srcdiff.ir import walk
from srcdiff.ir.nodes import UNBOUND, Block, Branch, Const, Effect, Loop, Op, Pack, Role, Value, Var


def dump(block: Block) -> str:
    """One line for each statement. A `*` marks an active value, and `float64[2]` has rank 2."""
    dumper = Dumper()
    heading = f"given {dumper.typed(walk.free_variables(block))}"
    return "".join(f"{line.rstrip()}\n" for line in (heading, *dumper.block(block, "")))


class Dumper:
    def __init__(self) -> None:
        self.names: dict[Var, str] = {}
        self.counts = Counter[str]()

    def value(self, value: Value | None) -> str:
        if isinstance(value, Var):
            if value not in self.names:
                number = self.counts[value.hint] = self.counts[value.hint] + 1
                self.names[value] = value.hint + (
                    "" if value.hint and number == 1 else f"%{number}"
                )
            return self.names[value]
        if isinstance(value, Pack):
            return f"{'' if value.cls is tuple else value.cls.__name__}({self.values(value.items)})"
        assert isinstance(value, Const)
        return "unbound" if value is UNBOUND else spelled(value.value)

    def values(self, values: Iterable[Value]) -> str:
        return ", ".join(map(self.value, values))

    def typed(self, variables: list[Var]) -> str:
        return ", ".join(f"{self.value(var)}: {spelled_type(var.type)}" for var in variables)

    def block(self, block: Block, indent: str) -> Iterator[str]:
        for stmt in block.body:
            start = indent + (
                f"{self.typed(results)} = " if (results := walk.results(stmt)) else ""
            )
            if isinstance(stmt, Op):
                keywords = [f"{name}={self.value(each)}" for name, each in stmt.kwargs.items()]
                operands = ", ".join([*map(self.value, stmt.args), *keywords])
                usual = Role.PLAIN, Effect.PURE
                notes = [
                    each.name.lower() for each in (stmt.role, stmt.effect) if each not in usual
                ]
                yield f"{start}{spelled(stmt.function)}({operands})  {' '.join(notes)}"
            elif isinstance(stmt, Branch):
                yield f"{start}{'try' if stmt.error else 'if'} {self.value(stmt.condition)}:"
                yield from self.block(stmt.then, indent + "    ")
                yield f"{indent}else:"
                yield from self.block(stmt.otherwise, indent + "    ")
            elif isinstance(stmt, Loop):
                target, stop = self.value(stmt.target), stmt.stop and self.value(stmt.stop)
                source = stmt.iterable and self.value(stmt.iterable)
                head = f"for {target} in {source}" if source else f"while {target}"
                pairs = zip(stmt.params, stmt.inits, strict=True)
                carried = "".join(f", {self.value(a)} from {self.value(b)}" for a, b in pairs)
                yield f"{start}{head}{carried}{f', until {stop}' if stop else ''}:"
                yield from self.block(stmt.block, indent + "    ")
        if block.yields:
            yield f"{indent}yield {self.values(block.yields)}"


def spelled(constant: object) -> str:
    return str(getattr(constant, "__name__", None) or getattr(constant, "name", repr(constant)))


def spelled_type(type_: t.Type) -> str:
    if not isinstance(type_, t.Numeric):
        return spelled(getattr(type_, "cls", type(type_)))
    rank = "" if type_.is_scalar else f"[{'?' if type_.rank is None else type_.rank}]"
    return "|".join(sorted(type_.dtypes)) + rank + "*" * type_.active
