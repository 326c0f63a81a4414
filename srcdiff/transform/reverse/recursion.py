"""Reverse a recursion by a second one, from the adjoints of its results to those of its parameters.

As in a loop, the adjoint of an outer array is updated in place. That of an outer number is passed
in and out of every call.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import compress
from typing import TypeVar

from srcdiff.ir import types as t, walk
from srcdiff.ir.nodes import Block, Op, Recursion, Stmt, Value, Var
from srcdiff.transform.reverse.adjoints import Adjoints
from srcdiff.transform.signatures import Places, Signature

T = TypeVar("T")


class ReversedRecursion:
    def __init__(self, transform: Adjoints, stmt: Recursion) -> None:
        self.transform, self.ctx, self.stmt = transform, transform.ctx, stmt
        self.outsiders = transform.reached_from(stmt)
        self.summed = [var for var in self.outsiders if var not in transform.buffered]
        callee = replace(stmt.callee, hint=f"backward_{stmt.callee.hint}")
        given, returned = self.of_results(stmt.results), self.of_params(stmt.params)
        self.signature = Signature(transform, callee, given, returned)

    def of_params(self, values: Sequence[T]) -> list[T | Var]:
        """Of one value for each parameter, those that have an adjoint; then the outer numbers."""
        are_passed = map(self.transform.has_plain_adjoint, self.stmt.params)
        return [*compress(values, are_passed), *self.summed]

    def of_results(self, values: Sequence[T]) -> list[T | Var]:
        are_passed = map(self.transform.has_plain_adjoint, self.stmt.results)
        return [*compress(values, are_passed), *self.summed]

    def taken(self, variables: list[Var]) -> list[Value]:
        adjoints = self.transform.adjoints
        return [adjoints.pop(var) if var in adjoints else self.ctx.zeros(var) for var in variables]

    def added(self, values: list[Value], places: Places) -> list[Var]:
        """New variables for a share of each value, and for the adjoints of outer numbers."""
        shares, count = places.variables(values), len(values) - len(self.summed)
        self.transform.adjoints.update(zip(self.summed, shares[count:], strict=True))
        for value, share in zip(values[:count], shares, strict=False):
            self.transform.add(value, share)
        return shares

    def emit(self, reverse: Callable[[list[Stmt]], None]) -> None:
        transform, stmt, signature = self.transform, self.stmt, self.signature
        for op in walk.calls(stmt):
            transform.usefulness.flows[op] += [(var, var) for var in self.summed]
        transform.callers[stmt.callee] = self.call

        def body() -> list[Value]:
            transform.adjoints = dict(before)
            new.params = self.added(self.of_results(stmt.block.yields), signature.given)
            reverse(stmt.block.body)
            return self.taken(self.of_params(stmt.params))

        new = Recursion(signature.callee, Block(), reverses=stmt, where=stmt.where)
        new.inits = signature.given.receive(self.taken(self.of_results(stmt.results)))
        with transform.pinning(self.outsiders):
            before = transform.adjoints
            new.block = signature.body(body)
        transform.adjoints, start = before, len(self.ctx.block.body)
        self.ctx.block.body.append(new)
        new.results = self.added(self.of_params(stmt.inits), signature.returned)
        signature.resolve_regions(self.ctx.block.body[start:])

    def call(self, op: Op) -> None:
        ctx, signature = self.ctx, self.signature
        given = signature.given.receive(self.taken(self.of_results(walk.results(op))))
        with ctx.inside(Block()) as after:
            shares = self.added(self.of_params(op.args[1:]), signature.returned)
        # What it writes is known only once the whole function is; see `note_writes_of_calls`.
        signature.call(given, shares, t.NO_REGIONS)
        ctx.block.body += after.body
