"""The adjoint that each variable has so far, wherever its home is."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from srcdiff.analysis.homes import Home
from srcdiff.building import algebra
from srcdiff.building.emitter import Emitter
from srcdiff.ir import walk
from srcdiff.ir.nodes import EVERYTHING, Block, Loop, Op, Pack, Repeated, Role, Value, Var, Zero
from srcdiff.ir.types import Regions
from srcdiff.transform import expansion
from srcdiff.transform.common import is_whole, linked, stored_to
from srcdiff.transform.reverse.recording import Recording


class Adjoints(Recording):
    def __init__(
        self,
        function: Emitter,
        ctx: Emitter,
        block: Block,
        checks_finite: bool,
        changed_later: Regions,
    ) -> None:
        super().__init__(function, ctx, block, checks_finite, changed_later)
        #: Whether the backward pass may run again, and so must leave the mirrors as it found them.
        self.reusable = bool(changed_later)
        self.adjoints: dict[Var, Value] = {}
        #: The arrays whose adjoint is a private buffer, which is updated in place.
        self.buffered = linked(block, set(self.updated_in_place(block)), loops_only=True)
        self.buffered.update(self.lists.items)
        #: Those whose buffer an enclosing branch or loop refers to, so it must not be replaced.
        self.pinned: set[Var] = set()
        #: By callee, how to reverse a call of each enclosing recursion.
        self.callers: dict[Value, Callable[[Op], None]] = {}
        self.witness([var for s in block.body if isinstance(s, Op) for var in walk.results(s)])

    def updated_in_place(self, block: Block) -> Iterator[Var]:
        yield from (var for var, op in stored_to(block, self.homes) if not is_whole(op.args[1]))
        for stmt in walk.statements(block.body):
            if isinstance(stmt, Repeated):
                outsiders = self.reached_from(stmt)
                yield from (var for var in outsiders if (n := walk.numeric(var)) and n.is_array)
            elif isinstance(stmt, Op) and (stmt.function, stmt.role) == (
                operator.getitem,
                Role.RULE,
            ):
                if walk.regions(stmt.args[0]) and stmt.result in self.needed:
                    yield from walk.variables(stmt.args[0])

    def outsiders(self, blocks: list[Block], targets: list[Var], local: list[Var]) -> list[Var]:
        """The variables from outside whose plain adjoints the blocks' reversal may change."""
        body = [stmt for block in blocks for stmt in block.body]
        inside = walk.definitions(body) | set(local)
        found = dict.fromkeys(self.usefulness.reached(body))
        for block in blocks:
            for target, value in zip(targets, block.yields, strict=True):
                found |= dict.fromkeys(walk.variables(value) if target in self.needed else ())
        return [var for var in found if var not in inside and self.has_plain_adjoint(var)]

    def reached_from(self, stmt: Repeated) -> list[Var]:
        targets = stmt.params if isinstance(stmt, Loop) else stmt.results
        return self.outsiders([stmt.block], targets, stmt.params)

    def has_plain_adjoint(self, var: Var) -> bool:
        return var in self.needed and self.homes.of(var) is Home.VALUE

    def add(self, value: Value, share: Value, movable: bool = False) -> None:
        """Add to the adjoint of a value. A `movable` share is an array that nobody else holds."""
        if isinstance(share, Zero):
            return
        if isinstance(value, Pack):
            for item, part in expansion.parts(self.ctx, value, share):
                self.add(item, part)
            return
        if not (isinstance(value, Var) and self.is_needed(value)):
            return
        if value in self.lists:
            if value in self.adjoints:
                self.lists.add_all(value, self.adjoints[value], share)
            else:
                self.adjoints[value] = self.lists.converted(value, share)
            return
        share, home = self.conformed(share, value), self.homes.of(value)
        self.name_parts(share, value)
        if value in self.in_heap or home is Home.HEAP:
            self.on_heap("add", value, share)
        elif home is Home.MIRROR or (value in self.buffered and value in self.adjoints):
            self.add_into(self.in_place(value), EVERYTHING, share)
        elif value in self.buffered:
            self.adjoints[value] = share if movable else self.owned_copy(share, value)
        else:
            total = algebra.total(self.ctx, self.adjoints.get(value, Zero()), share)
            self.adjoints[value] = self.name(self.conformed(total, value), value)

    def in_place(self, array: Var) -> Value:
        """The adjoint of an array, as memory that may be updated."""
        home = self.homes.of(array)
        if home is Home.HEAP:
            return self.name(self.on_heap("writable", array, like=array), array)
        if home is Home.MIRROR:
            return self.mirrors[array]
        if array not in self.adjoints and array in self.lists:
            self.adjoints[array] = self.lists.zeros(array)
        elif array not in self.adjoints:
            self.adjoints[array] = self.owned_copy(Zero(), array)
        return self.adjoints[array]

    def take(self, value: Value, may_be_view: bool = False) -> Value:
        """The finished adjoint of a value, at the point where it was made."""
        if isinstance(value, Pack):
            return Pack(value.cls, tuple(self.take(item, may_be_view) for item in value.items))
        if not (isinstance(value, Var) and self.is_needed(value)):
            return Zero(value)
        home = self.homes.of(value)
        if value in self.in_heap or home is Home.HEAP:
            return self.name(self.on_heap("take", value, like=value), value)
        if home is Home.VALUE:
            return self.adjoints.pop(value, Zero(value))
        if not (may_be_view or self.reusable):
            return self.mirrors[value]
        taken = self.copied(self.mirrors[value], value)
        self.ctx.set_item(self.mirrors[value], EVERYTHING, self.zero)
        return taken

    def withdraw(self, value: Value) -> Value:
        """The adjoint that a value has so far, which then starts again from zero."""
        if not (isinstance(value, Var) and value in self.pinned and value in self.adjoints):
            return self.take(value, may_be_view=True)
        taken = self.copied(self.adjoints[value], value)
        self.ctx.set_item(self.adjoints[value], EVERYTHING, self.zero)
        return taken

    @contextmanager
    def pinning(self, outsiders: list[Var]) -> Iterator[None]:
        before = self.pinned
        for var in outsiders:
            if var in self.buffered:
                self.in_place(var)
        self.pinned = before | self.buffered.intersection(outsiders)
        yield
        self.pinned = before
