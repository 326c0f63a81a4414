"""The derivatives that go into and come out of a recursion's calls."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from srcdiff.ir import syntax, types as t, walk
from srcdiff.ir.nodes import Block, Effect, Op, Role, Stmt, Value, Var
from srcdiff.transform.common import Transform, derivative_type, layout


class Places:
    """A derivative for each of `likes`, whose type grows until it covers all that is passed."""

    def __init__(self, transform: Transform, likes: list[Var]) -> None:
        self.ctx, self.likes = transform.ctx, likes
        numbers = filter(None, map(walk.numeric, likes))
        self.types: list[t.Type] = list(map(derivative_type, numbers))
        # Until the body is known, a new region stands for whatever the values may be views of.
        self.regions: dict[t.Region, t.Regions] = {self.ctx.site(): t.NO_REGIONS for _ in likes}
        self.grew = False

    def variables(self, shaped_like: Sequence[Value]) -> list[Var]:
        made = []
        rows = zip(self.likes, self.types, self.regions, shaped_like, strict=True)
        for like, type_, region, value in rows:
            assert isinstance(type_, t.Numeric)
            var = self.ctx.variable(replace(type_, regions=frozenset({region})))
            if isinstance(value, Var) and len(value.shape or ()) == type_.rank:
                var.shape = value.shape
            var.hint = f"d{getattr(value, 'hint', '') or like.hint}"
            made.append(var)
        return made

    def receive(self, values: list[Value]) -> list[Value]:
        for i, (region, value) in enumerate(zip(self.regions, values, strict=True)):
            wider = layout(t.join(self.types[i], self.ctx.type_of(value)))
            self.grew |= wider != self.types[i]
            self.types[i] = wider
            self.regions[region] |= walk.regions(value)
        return values


class Signature:
    def __init__(self, transform: Transform, callee: Var, given: list[Var], returned: list[Var]):
        self.ctx, self.callee = transform.ctx, callee
        self.given, self.returned = Places(transform, given), Places(transform, returned)

    def body(self, emit: Callable[[], list[Value]]) -> Block:
        """Emit the function's body again and again, until the types cover all its calls."""
        while True:
            self.given.grew = self.returned.grew = False
            with self.ctx.inside(Block()) as block:
                block.yields = self.returned.receive(emit())
            if not (self.given.grew or self.returned.grew):
                return block

    def call(self, operands: list[Value], results: list[Var], writes: t.Regions) -> None:
        op = Op(syntax.CALL, (self.callee, *operands), {}, walk.one_or_many(results))
        op.effect, op.role, op.writes = Effect.VISIBLE, Role.RECURSIVE, writes
        op.where, op.generated = self.ctx.where, True
        for var in results:
            var.origin = op
        self.ctx.block.body.append(op)

    def resolve_regions(self, emitted: list[Stmt]) -> None:
        """Say what the new regions stand for, in all that has been emitted with them."""
        walk.widen_regions(emitted, self.given.regions | self.returned.regions)
