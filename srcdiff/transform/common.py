"""What both modes share: the types and names of derivatives, and their memory."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from srcdiff.analysis.activity import is_active
from srcdiff.analysis.homes import Home, Homes
from srcdiff.analysis.usefulness import Usefulness
from srcdiff.building import algebra
from srcdiff.building.emitter import Emitter
from srcdiff.ir import syntax, types as t, walk
from srcdiff.ir.nodes import (
    OWN_WORD,
    UNBOUND,
    Block,
    Const,
    Effect,
    Loop,
    Method,
    Op,
    Pack,
    Role,
    Stmt,
    Value,
    Var,
    Zero,
)
from srcdiff.ir.types import SHADOWS, Form, Numeric, Region
from srcdiff.ops import is_basic, library, record_of
from srcdiff.optimize.result_names import stem
from srcdiff.runtime import care, heap, tensors
from srcdiff.transform import preparation
from srcdiff.transform.lists import Lists
from srcdiff.transform.monitoring import Monitor


class Transform:
    def __init__(self, function: Emitter, ctx: Emitter, block: Block, checks_finite: bool) -> None:
        """`function` made the block and knows what is active in it. `ctx` emits the derivative."""
        self.ctx = ctx
        #: The containers, and values of unknown type, whose derivatives are in the heap.
        self.in_heap, items = preparation.prepare(function, block)
        self.lists = Lists(ctx, items)
        self.monitor = Monitor(ctx, block) if checks_finite else None
        self.homes = Homes(block)
        preparation.publish_at_edges(block, self.homes)
        self.usefulness = Usefulness(block, self.homes, ctx.mode, self.lists)
        self.needed = self.usefulness.needed
        self.heap = Var(t.Opaque(heap.Heap), "heap", named=True)
        self.zero = algebra.zero(ctx)
        self.widened: dict[Var, t.Type] = {}
        self.weakly_named: set[Var] = set()
        ctx.changing |= {SHADOWS, *walk.written(block.body)}
        self.witness(walk.free_variables(block))

    def witness(self, arrays_: list[Var]) -> None:
        """Read lengths off these arrays from now on, which spares keeping later ones."""
        for var in arrays_:
            for axis, dim in enumerate(var.shape or ()):
                if (number := walk.numeric(var)) and not number.optional:
                    self.ctx.witnesses.setdefault(dim, (var, axis))

    @contextmanager
    def working_on(self, stmt: Stmt, phase: str) -> Iterator[None]:
        ctx = self.ctx
        before, ctx.where = ctx.where, stmt.where
        ctx.scalar_math = isinstance(stmt, Op) and library.module_of(stmt.function) == "math"
        with ctx.at(phase, stmt):
            yield
        ctx.where = before

    def is_needed(self, var: Var) -> bool:
        return var in self.needed or var in self.in_heap

    def is_heap_view(self, op: Op) -> bool:
        """Whether the heap sees to an operation's derivative, since the result is a view."""
        if op.function is operator.getitem:
            array = walk.numeric(op.result)
            return bool(array and array.is_array and is_basic(op.args[1]))
        source = walk.numeric(op.args[0])
        return record_of(op.function).view == "always" and bool(source and source.is_array)

    def name(self, derivative: Value, var: Var) -> Value:
        """Call a derivative after its variable, unless it has a better name."""
        if isinstance(derivative, Var) and (not derivative.origin or derivative.origin.generated):
            is_weak = derivative.weight == OWN_WORD and not derivative.named
            if not derivative.hint or is_weak or (var.named and derivative in self.weakly_named):
                derivative.name_after(var, "d")
                (self.weakly_named.discard if var.named else self.weakly_named.add)(derivative)
        self.name_parts(derivative, var)
        return derivative

    def name_parts(self, derivative: Value, var: Var) -> None:
        """Note which derivative the values that make one up belong to."""
        # Conjugates cancel, and then it is their operand that stands for the derivative.
        if (conjugated := walk.origin(derivative, np.conj)) and conjugated.generated:
            self.name(conjugated.args[0], var)
        pending, whole = walk.variables(derivative), stem(var)
        while pending and whole:
            part = pending.pop()
            if part.origin and part.origin.generated and not part.part_of:
                part.part_of = f"d{whole}"
                pending += walk.reads(part.origin)

    def on_heap(self, method: str, *args: Value, like: Value | None = None) -> Value:
        """Call a method of the heap, which gives the derivative of `like` if that is given."""
        ctx, reads_only = self.ctx, method in ("get", "writable", "read_tree")
        is_shadow = method in ("get", "writable")
        type_ = self.heap_type(like, SHADOWS if is_shadow else ctx.site()) if like else None
        effect = Effect.STATEFUL if reads_only else Effect.VISIBLE
        writes = frozenset(() if reads_only else {SHADOWS})
        result = ctx.emit(Method(method), (self.heap, *args), type_, effect=effect, writes=writes)
        if isinstance(result, Var) and isinstance(like, Var):
            result.shape = like.shape
        return result

    def bind(self, table: Var, op: Op) -> Value:
        """Find the derivative of a callee at run time. `table` tells which operands are active."""
        operands = table, *op.args
        return self.ctx.emit(syntax.BIND, operands, t.UNKNOWN, op.kwargs, effect=Effect.STATEFUL)

    def heap_type(self, like: Value, region: Region) -> t.Type:
        number = walk.numeric(like)
        if number is None:
            return t.UNKNOWN
        variants = set(derivative_type(number).variants)
        if number.forms != {Form.ARRAY} or number.optional:
            wide = "complex128" if number.may_be_complex else "float64"
            variants |= {(Form.PYTHON, wide), (Form.SCALAR, wide)}
        return Numeric(frozenset(variants), number.rank, frozenset({region}))

    def conformed(self, derivative: Value, var: Var) -> Value:
        """A derivative as `var` takes it: real if that is, and known to have its shape."""
        ctx, like = self.ctx, walk.numeric(var)
        if isinstance(derivative, Zero) or like is None:
            return derivative
        if walk.is_tensor(var) or walk.is_tensor(derivative):
            return ctx.apply(tensors.conformed, derivative, var)
        number = walk.numeric(derivative)
        if number is None or (like.rank is not None and number.rank != like.rank):
            dtype = algebra.derivative_dtype(like)
            if dtype.kind != "c" and (number is None or number.may_be_complex):
                derivative = ctx.emit(np.real, (derivative,), t.UNKNOWN, effect=Effect.STATEFUL)
            if like.is_scalar:
                type_ = Numeric(frozenset({(Form.SCALAR, dtype.name)}))
                return ctx.emit(dtype.type, (derivative,), type_, effect=Effect.STATEFUL)
            return self.copied(derivative, var)
        if number.may_be_complex and not like.may_be_complex:
            derivative = ctx.apply(np.real, derivative)
        if isinstance(derivative, Var) and derivative.origin and derivative.origin.generated:
            derivative.shape = var.shape if like.rank is not None else derivative.shape
        return derivative

    def copied(self, derivative: Value, var: Var) -> Value:
        """A new array with a derivative's values, and the dtype that those of `var` have."""
        ctx, like, number = self.ctx, walk.numeric(var), walk.numeric(derivative)
        assert like
        dtype = algebra.derivative_dtype(like)
        typed = {"dtype": Const(dtype.type)}
        options = {} if dtype == np.float64 else typed
        type_ = ctx.fresh_array(Numeric(frozenset({(Form.ARRAY, dtype.name)}), like.rank))
        wide = algebra.made_by(ctx, derivative, np.broadcast_to)
        if isinstance(derivative, Zero):
            zeros = care.dead_zeros if ctx.is_careful else np.zeros
            result = ctx.define(zeros, (algebra.short_shape(ctx, var),), type_, options)
        elif wide and (value := walk.numeric(wide.args[0])) and value.is_scalar:
            operands = algebra.short_shape(ctx, var), wide.args[0]
            options = {} if value.dtype == dtype.name else typed
            result = ctx.define(np.full, operands, type_, options)
        elif number and number.is_array and number.dtype == dtype.name:
            result = ctx.define(Method("copy"), (derivative,), type_)
        else:
            effect = Effect.PURE if number else Effect.STATEFUL
            result = ctx.define(np.array, (derivative,), type_, typed, effect=effect)
        result.shape = var.shape
        return result

    def owned_copy(self, derivative: Value, var: Var) -> Value:
        """A copy that will be updated in place."""
        result = self.name(self.copied(derivative, var), var)
        self.ctx.changing |= walk.regions(result)
        return result

    def new_mirror(self, var: Value) -> Value:
        """Zeros with the strides of `var`, so that views of the two agree."""
        like = walk.numeric(var)
        if var is UNBOUND or like is None or not isinstance(var, Var):
            return UNBOUND
        zeros = care.dead_like if self.ctx.is_careful else np.zeros_like
        mirror = self.ctx.emit(zeros, (var,), self.ctx.fresh_array(replace(like, active=False)))
        self.ctx.changing |= walk.regions(mirror)
        return self.name(mirror, var)

    def same_view(self, op: Op, mirror: Value) -> Value:
        """What a view operation makes of the mirror of its operand."""
        like = walk.numeric(op.result)
        assert like and isinstance(op.result, Var)
        certain = like.regions == walk.regions(op.args[0])
        regions = walk.regions(mirror) | (set() if certain else {self.ctx.site()})
        type_ = replace(like, regions=regions, active=False)
        operands = mirror, *op.args[1:]
        view = self.ctx.emit(op.function, operands, type_, op.kwargs, effect=op.effect)
        self.ctx.changing |= regions
        return self.name(view, op.result)

    def add_into(
        self, target: Value, index: Value, value: Value, how: Any = syntax.ADD_INTO
    ) -> None:
        """Emit `target[index] += value`, where `value` need not be broadcast or negated first."""
        ctx = self.ctx
        if wide := algebra.made_by(ctx, value, np.broadcast_to):
            value = wide.args[0]
        if how in syntax.ADDITIONS and (negated := algebra.made_by(ctx, value, operator.neg)):
            value, how = negated.args[0], syntax.ADDITIONS[how is syntax.ADD_INTO]
        if how in syntax.ADDITIONS and (positive := algebra.without_sign(ctx, value)):
            value, how = positive, syntax.ADDITIONS[how is syntax.ADD_INTO]
        ctx.set_item(target, index, value, how)

    def merged(self, values: list[Value], var: Var) -> Var:
        """A variable for a derivative of `var` that comes from one of several paths."""
        type_ = t.join_all(self.ctx.type_of(value) for value in values)
        rank = type_.rank if isinstance(type_, Numeric) else None
        made = Var(type_, named=True, shape=var.shape if rank is not None else None)
        made.name_after(var, "d")
        return made

    def carry(
        self,
        loop: Loop,
        likes: list[Var],
        inits: list[Value],
        trip: Callable[[list[Var]], list[Value]],
    ) -> list[Var]:
        """Give a loop a parameter for a derivative of each of `likes`, and return their results.

        `trip` emits the body. It runs again if the parameters' types did not cover its yields.
        """
        ctx, kept = self.ctx, list(loop.block.yields)
        # Until the body is known, a new region stands for whatever the yields may be views of.
        pending = [ctx.site() for _ in likes]
        while True:
            params = [self.merged([init], like) for init, like in zip(inits, likes, strict=True)]
            for param, like, region in zip(params, likes, pending, strict=True):
                number = walk.numeric(like)
                assert number
                guess = self.widened.setdefault(like, derivative_type(number))
                type_ = t.join(param.type, guess)
                assert isinstance(type_, Numeric)
                param.type = ctx.settle(replace(type_, regions=type_.regions | {region}))
                param.shape = None if type_.rank is None else like.shape
            with ctx.inside(Block()) as block:
                yields = trip(params)
            wider = [t.join(p.type, ctx.type_of(y)) for p, y in zip(params, yields, strict=True)]
            if list(map(layout, wider)) == [layout(param.type) for param in params]:
                break
            self.widened.update(zip(likes, map(layout, wider), strict=True))
        results = [replace(param) for param in params]
        loop.block.body, loop.block.yields = block.body, [*kept, *yields]
        loop.params += params
        loop.inits += inits
        loop.results += results
        walk.widen_regions([loop], dict(zip(pending, map(walk.regions, yields), strict=True)))
        return results


def layout(type_: t.Type) -> t.Type:
    return Numeric(type_.variants, type_.rank) if isinstance(type_, Numeric) else type_


def derivative_type(number: Numeric) -> Numeric:
    """The likeliest type of a derivative of a value."""
    variants = frozenset(
        (form, name if np.dtype(name).kind in "fc" else "float64")
        for form, name in number.variants
        if form is not Form.NONE
    )
    return Numeric(variants, number.rank)


def is_whole(index: Value) -> bool:
    """Whether an index selects a whole array, as it is."""
    items = index.items if isinstance(index, Pack) and index.cls is tuple else (index,)
    return all(walk.constant(item) in ((...,), (slice(None),)) for item in items)


def linked(block: Block, seeds: set[Var], loops_only: bool) -> set[Var]:
    """`seeds`, and the arrays that branches and loops pass to or from them."""
    pairs = [
        (var, value)
        for stmt in walk.statements(block.body)
        if isinstance(stmt, Loop) or not loops_only
        for var, value in walk.edges(stmt)
        if isinstance(value, Var) and is_active(value) and walk.regions(value)
    ]
    found = set(seeds)
    while fresh := {var for pair in pairs if not found.isdisjoint(pair) for var in pair} - found:
        found |= fresh
    return found


def stored_to(block: Block, homes: Homes) -> Iterator[tuple[Var, Op]]:
    for op in walk.operations(block.body):
        target = op.args[0] if op.role is Role.STORE else None
        if isinstance(target, Var) and homes.of(target) is Home.VALUE:
            yield target, op
