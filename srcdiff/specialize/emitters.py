"""The two interpreters: one for the user's function, and one for the code of its derivative."""

from __future__ import annotations

import operator
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any, TypeVar

from srcdiff.building import algebra
from srcdiff.errors import Location
from srcdiff.externals.calls import Call
from srcdiff.frontend import surface as s
from srcdiff.ir import walk
from srcdiff.ir.nodes import Args, Keywords, Value, Zero
from srcdiff.ir.types import SHARED, Numeric, Type
from srcdiff.rules.registry import Mode, Template
from srcdiff.specialize.calls import inlining, sizes
from srcdiff.specialize.control import sequences
from srcdiff.specialize.data import arrays
from srcdiff.specialize.interpreter import Interpreter
from srcdiff.specialize.iterators import iteration
from srcdiff.specialize.library import primitives
from srcdiff.specialize.state import Unreachable
from srcdiff.specialize.state.externals import Externals
from srcdiff.specialize.state.facts import Facts, Restart

T = TypeVar("T")

SIGNS = ("add", "sub", "mul", "truediv", "matmul", "pow", "neg", "abs")
OPERATORS = {f"__{side}{sign}__" for sign in SIGNS for side in ("", "r", "i")}


class Services(Interpreter):
    """What `Emitter` promises to transforms and passes."""

    def for_derivatives(self) -> Expander:
        return Expander(self)

    def compute(self, function: Any, *args: Value) -> Value:
        return primitives.emit_numerical(self, function, args, {})

    def set_item(self, array: Value, index: Value, value: Value, how: Any = None) -> None:
        arrays.store(self, array, index, value, how or operator.setitem)

    def for_each(self, source: Value, body: Callable[[Value], object]) -> None:
        iteration.iterate(self, source, body)

    def items(self, value: Value) -> list[Value] | None:
        return sequences.static_items(self, value)

    def inline(self, function: Any, *args: Value) -> Value:
        return self.until_settled(lambda: self.operand(self.apply(function, *args)))

    def expand(
        self, template: Template, values: Keywords, known: Keywords, wanted: Keywords
    ) -> Keywords:
        def attempt() -> Keywords:
            frame = inlining.frame_for(self, template.body)
            frame.derivatives = {name: (frame.key, f"$d{name}.in") for name in known}
            frame.outputs = {name: (frame.key, f"$d{name}.out") for name in wanted}
            self.env = {frame.derivatives[name]: value for name, value in known.items()}
            self.env |= {frame.outputs[name]: Zero(like) for name, like in wanted.items()}
            try:
                inlining.run_frame(self, frame, inlining.with_dicts(self, values))
            except Unreachable:
                # A template that raises has left the statement that does so.
                return {name: Zero(like) for name, like in wanted.items()}
            outputs = {name: self.read(key) for name, key in frame.outputs.items()}
            return {name: walk.map_leaves(each, self.detached) for name, each in outputs.items()}

        return self.until_settled(attempt)

    def detached(self, value: Value) -> Value:
        """A template's output, in a form that does not depend on its environment."""
        return value if isinstance(value, Zero) else self.operand(value)

    def until_settled(self, attempt: Callable[[], T]) -> T:
        """Emit something in an empty environment, again and again until nothing new is learnt."""
        env, start, site = self.env, len(self.block.body), self.site()
        while True:
            self.facts.changed, self.env = False, {}
            del self.block.body[start:]
            with suppress(Restart), self.at(site):
                found = attempt()
                if not self.facts.changed:
                    self.env = env
                    return found


class Specialiser(Services):
    """One pass over the user's function. It follows what is active, and what leaks."""

    def __init__(self, call: Call, facts: Facts, mode: Mode) -> None:
        super().__init__(Externals(call, facts, self.settle), mode)
        if self.bound_at_run_time:
            facts.active_regions.add(SHARED)
        facts.taped |= call.taping.functions

    def execute(self, stmt: s.Stmt) -> None:
        self.note_caller(stmt.where)
        sizes.count_statement(self, stmt)
        super().execute(stmt)

    def value_of(self, expr: s.Expr) -> Value:
        self.note_caller(expr.where)
        return super().value_of(expr)

    def note_caller(self, where: Location | None) -> None:
        """Errors show the chain of calls, and the tape may have to take one of its links."""
        if where and where is self.where and (caller := self.frames[-1].caller):
            self.where = where.called_from(caller)
            if where.function in OPERATORS:
                # A comment says more if it quotes the statement that uses the operator.
                self.where = replace(self.where, statement=caller.statement)


class Expander(Services):
    """Emits derivative code, in which nothing is active or leaks, and simplifies it on the way.

    It shares with the function only what came from outside, and what containers hold.
    """

    generated, speculates = True, False

    def __init__(self, parent: Interpreter) -> None:
        super().__init__(parent.externals, parent.mode)
        self.active_regions = set()
        self.position, self.where = (parent.site(), None), parent.where
        self.is_careful, self.is_inner = parent.is_careful, parent.is_inner

    def simplify(self, function: Any, args: Args, kwargs: Keywords) -> Value | None:
        return algebra.simplify(self, function, args, kwargs)

    def settle(self, type_: Type) -> Type:
        type_ = super().settle(type_)
        is_marked = isinstance(type_, Numeric) and type_.active
        return replace(type_, active=False) if is_marked else type_  # type: ignore[type-var]

    def active(self, *values: Value, seen: object = None) -> bool:
        return False

    def is_active(self, type_: Type, seen: object = None) -> bool:
        return False

    def leak(self, type_: Type) -> None:
        pass

    def leak_group(self, group: str) -> None:
        pass

    def finds_leaves_of(self, owner: Type, reached: Type | None = None) -> None:
        pass
