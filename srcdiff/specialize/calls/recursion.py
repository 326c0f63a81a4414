"""Emit a function that calls itself as one typed `Recursion`.

Its body is inlined once, as a loop's is. Helpers are inlined into it, which makes mutual recursion
the same case. That types will hold is a guess. If it fails, the calls are bound at run time.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Hashable
from contextlib import suppress
from dataclasses import replace
from types import CodeType
from typing import NoReturn

from srcdiff.externals.paths import Path, link_to
from srcdiff.frontend import surface as s
from srcdiff.ir import syntax, types as t, walk
from srcdiff.ir.nodes import Block, Branch, Effect, Keywords, Op, Recursion, Role, Stmt, Value, Var
from srcdiff.runtime.checkpoints import checkpointed
from srcdiff.specialize.calls.passing import Lost, Passing, Slot
from srcdiff.specialize.control.merging import identical
from srcdiff.specialize.library import primitives
from srcdiff.specialize.state import Context, Unreachable
from srcdiff.specialize.state.facts import WrongGuess
from srcdiff.specialize.state.values import Frame

#: Types that still grow after the body has been emitted this often are taken to have no limit.
MOST_ROUNDS = 12
#: A recursion inside another is emitted anew in each round of that one. This bounds their product.
MOST_NESTED_ROUNDS = 120


def caller_of(
    ctx: Context, code: CodeType, identity: Hashable, path: Path | None = None
) -> Callable[[Keywords], Value] | None:
    """What emits this call, if it is of a running function that can be a recursion."""
    facts = ctx.facts
    frame = next((x for x in ctx.frames if x.code is code and x.identity == identity), None)
    if frame is None or frame.internal or path not in (None, frame.path):
        return None
    if not ctx.speculates or code.co_flags & inspect.CO_GENERATOR:
        return None
    if frame.recurse is None and code not in facts.wrong_guesses:
        facts.guesses.add(code)
        facts.restart_with(facts.recursive, frame.key)
    return frame.recurse


def review(ctx: Context) -> None:
    """At the end of a pass. Snapshots and checkpoints both rely on the order of the text."""
    codes = [guess for guess in ctx.facts.guesses if isinstance(guess, CodeType)]
    ops = walk.operations(ctx.block.body)
    if codes and (ctx.snapshots or any(op.function is checkpointed for op in ops)):
        raise WrongGuess(*codes)


class RecursionBuilder:
    """Emits the body again and again, until the patterns of what is passed cover all calls."""

    def __init__(self, ctx: Context, frame: Frame) -> None:
        self.ctx, self.frame, self.outer = ctx, frame, ctx.env
        self.name = (
            frame.code.co_name.strip("_") if frame.code.co_name.isidentifier() else "recurse"
        )
        self.callee = Var(t.Opaque(Recursion), self.name, named=True)
        self.params: dict[str, Passing] = {}
        self.result = Passing(ctx, (frame.key, s.RESULT))
        #: The parameters that start as an object from outside, and so may walk a tree.
        self.roots: dict[str, Path] = {}
        self.writes = t.NO_REGIONS

    def emit(self, bound: Keywords, run: Callable[[Frame, Keywords], Value]) -> Value:
        ctx = self.ctx
        for name, value in bound.items():
            self.params[name] = Passing(ctx, self.frame.key_of(name), value)
            if isinstance(value, Var) and isinstance(value.type, t.Ref):
                self.note_root(name, value.type)
        ctx.repeated_loops += 1
        try:
            with suppress(Lost):
                for _ in range(MOST_ROUNDS):
                    if result := self.attempt(bound, run):
                        return result
        finally:
            ctx.repeated_loops -= 1
        self.give_up()

    def attempt(self, bound: Keywords, run: Callable[[Frame, Keywords], Value]) -> Value | None:
        """Emit the statement and give its result, unless something had to grow."""
        ctx, stmt = self.ctx, Recursion(self.callee, Block(), where=self.ctx.where)
        ctx.facts.nested_rounds += any(frame.recurse for frame in ctx.frames)
        if ctx.facts.nested_rounds > MOST_NESTED_ROUNDS:
            raise WrongGuess(
                *(frame.code for frame in ctx.frames if frame.recurse), self.frame.code
            )
        ctx.env = dict(self.outer)
        with ctx.inside(Block()) as before, ctx.at(self.frame.key, "first call"):
            stmt.inits = self.operands(bound)
        passings = [*self.params.values(), self.result]
        for passing in passings:
            passing.grew = False
        with ctx.inside(stmt.block), ctx.at(self.frame.key, "body"), suppress(Unreachable):
            given = {name: each.value(name, stmt.params) for name, each in self.params.items()}
            for param in stmt.params:
                param.named = True
            frame = replace(self.frame, locals=set(), cells={}, renewed={}, recurse=self.call)
            returned = run(frame, given)
            self.require_same_surroundings()
            stmt.block.yields = self.result.operands(returned)
        if primitives.has_gaps(stmt.block) or any(map(may_catch, walk.statements([stmt]))):
            self.give_up()
        writes, self.writes = self.writes, self.writes | walk.written([stmt])
        if writes != self.writes or any(passing.grew for passing in passings):
            return None
        if self.result.pattern is None:
            # It never returns.
            self.give_up()
        ctx.env = dict(self.outer)
        ctx.block.body += [*before.body, stmt]
        with ctx.at(self.frame.key, "result"):
            return self.result.value(self.hint, stmt.results)

    @property
    def hint(self) -> str:
        return f"{self.name}_value"

    def call(self, bound: Keywords) -> Value:
        ctx = self.ctx
        self.require_same_surroundings()
        operands = self.operands(bound)
        if self.result.pattern is None:
            # Only the paths without a call can tell what is returned, so they go first.
            raise Unreachable
        results: list[Var] = []
        value = self.result.value("", results)
        op = Op(syntax.CALL, (self.callee, *operands), {}, walk.one_or_many(results))
        op.effect, op.role, op.writes = Effect.VISIBLE, Role.RECURSIVE, self.writes
        op.where = ctx.where
        for var in results:
            var.origin, var.hint = op, var.hint or self.hint
        ctx.block.body.append(op)
        return value

    def operands(self, bound: Keywords) -> list[Value]:
        found: list[Value] = []
        for name, passing in self.params.items():
            value = bound[name]
            if (
                name in self.roots
                and isinstance(value, Var)
                and (node := self.as_node(name, value))
            ):
                passing.operands(node)
                found.append(value)
            else:
                found += passing.operands(value)
        return found

    def as_node(self, name: str, value: Var) -> Var | None:
        """A part of a parameter's tree, with the one type that stands for all its nodes.

        Paths such as `tree.left.right` would otherwise multiply, and fit one shape of tree only.
        """
        facts, key, root = self.ctx.facts, (self.frame.key, name), self.roots[name]
        if not isinstance(value.type, t.Ref):
            return None
        found = [link_to(site, root) for site in value.type.sites]
        links = frozenset(link for link in found if link)
        is_moved = value.type.sites != {root}
        if None in found or not (is_moved or key in facts.walkers):
            return None
        if key not in facts.walkers:
            # The root alone had its items one by one, which says nothing about other nodes.
            facts.restart_with(facts.walkers, key)
        if not links <= facts.links.get(root, frozenset()):
            facts.links[root] = links | facts.links.get(root, frozenset())
            facts.restart()
        return Var(replace(value.type, sites=frozenset({self.nodes(name)})))

    def nodes(self, name: str) -> Path:
        return self.ctx.externals.nodes(self.roots[name])

    def note_root(self, name: str, type_: t.Ref) -> None:
        if len(type_.sites) == 1 and isinstance(root := next(iter(type_.sites)), Path):
            self.roots[name] = root
            if (self.frame.key, name) in self.ctx.facts.walkers:
                self.params[name].pattern = Slot(
                    replace(type_, sites=frozenset({self.nodes(name)}))
                )

    def require_same_surroundings(self) -> None:
        """An outer variable or object that the function changes must be a real one."""
        facts, env = self.ctx.facts, self.ctx.env
        for key, value in self.outer.items():
            if key not in env or not identical(env[key], value):
                if key in facts.real:
                    self.give_up()
                facts.restart_with(facts.real, key)

    def give_up(self) -> NoReturn:
        raise WrongGuess(self.frame.code)


def may_catch(stmt: Stmt) -> bool:
    """A call that ends by an exception would leave its saved values on the stacks."""
    if isinstance(stmt, Branch):
        return stmt.error is not None
    return isinstance(stmt, Op) and stmt.function is syntax.ENTER_WITH
