"""Forward mode: each statement is followed by the statements for its tangent."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import compress
from typing import TypeVar

import numpy as np

from srcdiff.analysis import aliases
from srcdiff.analysis.homes import Home
from srcdiff.building.emitter import Emitter
from srcdiff.ir import syntax, types as t, walk
from srcdiff.ir.nodes import (
    EVERYTHING,
    UNBOUND,
    Block,
    Branch,
    Const,
    Effect,
    Loop,
    Op,
    Pack,
    Recursion,
    Role,
    Stmt,
    Value,
    Var,
    Zero,
)
from srcdiff.runtime import language
from srcdiff.runtime.arguments import require_constant
from srcdiff.transform import expansion
from srcdiff.transform.common import Transform, linked, stored_to
from srcdiff.transform.signatures import Places, Signature

T = TypeVar("T")


class Forward(Transform):
    def __init__(self, function: Emitter, ctx: Emitter, block: Block, checks_finite: bool) -> None:
        super().__init__(function, ctx, block, checks_finite)
        self.tangents: dict[Var, Value] = {}
        #: The arrays whose tangent is a private buffer, which is updated in place.
        targets = {var for var, _ in stored_to(block, self.homes)}
        self.buffered = linked(block, targets, loops_only=False)
        #: By callee, how to emit a call of each enclosing recursion.
        self.callers: dict[Value, Callable[[Op], None]] = {}
        #: The operations inside a `try`.
        self.tried: set[Op] = set()

    def tangent(self, value: Value) -> Value:
        if isinstance(value, Pack):
            return value.mapped(self.tangent)
        if not (isinstance(value, Var) and self.is_needed(value)):
            return Zero(value)
        if value in self.in_heap or self.homes.of(value) is Home.HEAP:
            return self.name(self.on_heap("get", value, like=value), value)
        return self.tangents.get(value, Zero(value))

    def define(self, var: Value, tangent: Value, is_view: bool = False) -> None:
        """Record the tangent of a new value."""
        if isinstance(var, Pack):
            for item, part in expansion.parts(self.ctx, var, tangent):
                self.define(item, part, is_view)
            return
        if not (isinstance(var, Var) and self.is_needed(var)):
            return
        if var in self.lists:
            self.tangents[var] = self.lists.converted(var, tangent)
            return
        tangent, home = self.conformed(tangent, var), self.homes.of(var)
        if var in self.in_heap or home is Home.HEAP:
            if not isinstance(tangent, Zero):
                self.on_heap("set", var, tangent)
            return
        if home is Home.MIRROR:
            given, tangent = tangent, self.new_mirror(var)
            if not isinstance(given, Zero):
                self.ctx.set_item(tangent, EVERYTHING, given)
        elif var in self.buffered:
            tangent = self.owned_copy(tangent, var)
        elif not is_view and not self.ctx.changing.isdisjoint(walk.regions(tangent)):
            tangent = self.copied(tangent, var)
        self.tangents[var] = self.name(tangent, var)
        if isinstance(tangent, Var) and var.named and tangent.hint == f"d{var.hint}":
            tangent.named = True

    def run(self, body: list[Stmt], outermost: bool = False) -> None:
        for stmt in body:
            with self.working_on(stmt, "forward"):
                if isinstance(stmt, Op):
                    self.operation(stmt)
                    self.witness(walk.results(stmt) if outermost else [])
                elif isinstance(stmt, Branch):
                    self.branch(stmt)
                elif isinstance(stmt, Loop):
                    self.loop(stmt)
                elif isinstance(stmt, Recursion):
                    self.recursion(stmt)

    def operation(self, op: Op) -> None:
        ctx = self.ctx
        if op.role is Role.PUBLISH:
            if self.homes.of(op.args[0]) is Home.VALUE:
                tangent = self.tangent(op.args[0])
                if not isinstance(tangent, Zero):
                    self.on_heap("set", op.args[0], tangent)
        elif op.role is Role.REQUIRE_CONSTANT:
            operands = self.heap, walk.pack(*op.args), Const(op.refusal)
            ctx.emit(require_constant, operands, effect=Effect.VISIBLE)
        elif op.role is Role.DYNAMIC:
            bound = self.bind(self.heap, op)
            call = Op(
                syntax.CALL, (bound,), {}, op.result, op.effect, writes=op.writes | {t.SHADOWS}
            )
            call.where = op.where
            ctx.block.body.append(call)
        elif op.role is Role.RECURSIVE:
            self.callers[op.args[0]](op)
        elif op.role is Role.LIST:
            ctx.block.body.append(op)
            self.list_operation(op)
        elif op.role is Role.STORE and op in self.tried:
            # If the store fails and that is caught, the tangent must be as it was.
            ctx.block.body.append(op)
            self.store(op)
        elif op.role is Role.STORE:
            self.store(op)
            ctx.block.body.append(op)
        else:
            ctx.block.body.append(op)
            if any(map(self.is_needed, walk.results(op))):
                self.results(op)

    def list_operation(self, op: Op) -> None:
        subject = op.result if op.result in self.lists else op.args[0]
        if subject in self.needed:
            tangent = self.lists.repeat_on_tangents(op, tuple(map(self.tangent, op.args)))
            if tangent and isinstance(subject, Var) and subject is op.result:
                self.tangents[subject] = tangent
            elif tangent and op.result:
                self.define(op.result, tangent)

    def results(self, op: Op) -> None:
        assert op.result
        results = walk.results(op)
        views = [var for var in results if aliases.viewed(op, var)]
        home = self.homes.of(results[0])
        if op.role is Role.LOAD:
            for var in results:
                if var in self.needed and self.homes.of(var) is Home.VALUE:
                    self.define(var, self.on_heap("get", var, like=var))
        elif home is Home.MIRROR and views and isinstance(op.args[0], Var):
            self.tangents[results[0]] = self.same_view(op, self.in_place(op.args[0]))
        elif op.role is not Role.RULE:
            self.define(op.result, Zero(op.result))
        elif op.refusal:
            # It raises only if something goes on to read the tangent.
            type_ = self.heap_type(results[0], self.ctx.site())
            error = (Const(op.refusal),)
            refusal = self.ctx.emit(language.refuse, error, type_, effect=Effect.STATEFUL)
            for var in results:
                self.define(var, refusal)
        elif not (home is Home.HEAP and self.is_heap_view(op)):
            tangent = self.rule(op)
            if self.monitor:
                self.monitor.report(op, map(self.tangent, walk.reads(op)), [tangent], {})
            self.define(op.result, tangent, is_view=len(views) == len(results))

    def rule(self, op: Op) -> Value:
        if op.function is not operator.getitem:
            return expansion.tangent(self.ctx, op, self.tangent)
        whole = self.tangent(op.args[0])
        if isinstance(whole, Zero):
            return Zero(op.result)
        if (number := walk.numeric(whole)) and not number.is_array:
            whole = self.ctx.apply(np.asarray, whole)
        return self.ctx.apply(operator.getitem, whole, op.args[1])

    def in_place(self, array: Var) -> Value:
        """The tangent of an array, as memory that mirrors the array's own."""
        if self.homes.of(array) is Home.HEAP:
            return self.name(self.on_heap("writable", array, like=array), array)
        tangent = self.tangent(array)
        return self.new_mirror(array) if isinstance(tangent, Zero) else tangent

    def store(self, op: Op) -> None:
        target, index, value = op.args
        if not (isinstance(target, Var) and target in self.needed):
            return
        tangent = self.tangent(value)
        if isinstance(tangent, Zero) and op.function is not operator.setitem:
            return
        if isinstance(tangent, Zero):
            tangent = self.zero
        elif not expansion.may_be_complex(target):
            tangent = self.ctx.apply(np.real, tangent)
        self.add_into(self.in_place(target), index, tangent, op.function)

    def carries(self, var: Var) -> bool:
        return var in self.needed and self.homes.of(var) is not Home.HEAP

    def passed(self, value: Value, to: Var) -> Value:
        """The tangent of a value that a branch or loop passes on."""
        tangent = self.tangent(value)
        if value is UNBOUND or not isinstance(tangent, Zero):
            return UNBOUND if value is UNBOUND else tangent
        if self.homes.of(to) is Home.MIRROR:
            return self.new_mirror(value)
        if to in self.buffered and isinstance(value, Var) and walk.regions(value):
            return self.owned_copy(tangent, value)
        return self.ctx.zeros(value if walk.numeric(value) else None)

    def branch(self, stmt: Branch) -> None:
        ctx = self.ctx
        chosen = [i for i, var in enumerate(stmt.results) if self.carries(var)]
        self.tried.update(walk.operations(stmt.then.body) if stmt.error else ())
        sides = []
        for side in walk.blocks(stmt):
            with ctx.inside(Block()) as block:
                self.run(side.body)
                tangents = [self.passed(side.yields[i], stmt.results[i]) for i in chosen]
            block.yields = [*side.yields, *tangents]
            sides.append(block)
        new = replace(stmt, then=sides[0], otherwise=sides[1], results=list(stmt.results))
        for place, i in enumerate(chosen, len(stmt.results)):
            var = stmt.results[i]
            self.tangents[var] = merged = self.merged([side.yields[place] for side in sides], var)
            new.results.append(merged)
        ctx.block.body.append(new)

    def loop(self, stmt: Loop) -> None:
        chosen = [i for i, var in enumerate(stmt.params) if self.carries(var)]
        likes = [stmt.params[i] for i in chosen]

        def trip(params: list[Var]) -> list[Value]:
            self.tangents.update(zip(likes, params, strict=True))
            for like, param in zip(likes, params, strict=True):
                if like in self.buffered or self.homes.of(like) is Home.MIRROR:
                    self.ctx.changing |= walk.regions(param)
            self.run(stmt.block.body)
            return [self.passed(stmt.block.yields[i], stmt.params[i]) for i in chosen]

        new = Loop(stmt.iterable, stmt.target, Block([], list(stmt.block.yields)), where=stmt.where)
        new.params, new.inits, new.results = list(stmt.params), list(stmt.inits), list(stmt.results)
        new.stop = stmt.stop
        inits = [self.passed(stmt.inits[i], stmt.params[i]) for i in chosen]
        results = self.carry(new, likes, inits, trip)
        self.tangents.update(zip((stmt.results[i] for i in chosen), results, strict=True))
        self.ctx.block.body.append(new)

    def recursion(self, stmt: Recursion) -> None:
        """The function also takes the tangents of its parameters, and returns those of results."""

        def picked(values: Sequence[T], places: list[Var]) -> list[T]:
            return list(compress(values, map(self.carries, places)))

        def tangents(values: Sequence[Value], places: list[Var]) -> list[Value]:
            return list(map(self.passed, picked(values, places), picked(places, places)))

        def define(likes: list[Var], places: Places) -> list[Var]:
            self.tangents.update(zip(likes, made := places.variables(likes), strict=True))
            return made

        def call(op: Op) -> None:
            extra = signature.given.receive(tangents(op.args[1:], stmt.params))
            made = define(picked(walk.results(op), stmt.results), signature.returned)
            signature.call([*op.args[1:], *extra], [*walk.results(op), *made], op.writes)

        def body() -> list[Value]:
            new.params = [*stmt.params, *define(params, signature.given)]
            self.run(stmt.block.body)
            return tangents(stmt.block.yields, stmt.results)

        params, results = picked(stmt.params, stmt.params), picked(stmt.results, stmt.results)
        signature, new = Signature(self, stmt.callee, params, results), replace(stmt)
        new.inits = [*stmt.inits, *signature.given.receive(tangents(stmt.inits, stmt.params))]
        self.callers[stmt.callee] = call
        new.block = signature.body(body)
        new.block.yields[:0] = stmt.block.yields
        new.results = [*stmt.results, *define(results, signature.returned)]
        self.ctx.block.body.append(new)
        signature.resolve_regions([new])
