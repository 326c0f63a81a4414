"""The edges of a generated function: arguments coming in, and derivatives going out."""

from __future__ import annotations

import operator
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from srcdiff.building.emitter import Emitter
from srcdiff.driver.stages.specialisation import argument
from srcdiff.externals.paths import Path, Step
from srcdiff.ir import types as t, walk
from srcdiff.ir.nodes import (
    NOTHING,
    Block,
    Const,
    Effect,
    Method,
    Op,
    Pack,
    Role,
    Stmt,
    Value,
    Var,
    Zero,
)
from srcdiff.ir.types import Form
from srcdiff.runtime import heap, trees
from srcdiff.runtime.arguments import Copies, conform, conform_leaf
from srcdiff.specialize.state import Context, externals as ext
from srcdiff.transform.common import Transform, derivative_type

PYTHON_CLASSES = {"float64": float, "complex128": complex}


@contextmanager
def at_boundary(ctx: Emitter) -> Iterator[None]:
    start = len(ctx.block.body)
    yield
    for op in walk.operations(ctx.block.body[start:]):
        op.boundary = True


def opaque(ctx: Emitter, function: Any, *args: Value, effect: Effect = Effect.STATEFUL) -> Value:
    with at_boundary(ctx):
        return ctx.emit(function, args, t.UNKNOWN, effect=effect)


class Entry:
    """Takes over the function's parameters, and the operations that unpack them."""

    def __init__(self, ctx: Context, primal: Block) -> None:
        self.ctx, self.externals = ctx, ctx.externals
        count = len(ctx.externals.call.args)
        self.holders = [self.externals.holder(argument(i), "") for i in range(count)]
        loads = [op for op in walk.operations(self.externals.prologue) if op.role is Role.LOAD]
        primal.body[:0] = loads
        self.externals.prologue = [op for op in self.externals.prologue if op not in loads]
        #: By position, the tangents of nested arguments, once they are known to fit.
        self.conformed: dict[int, Value] = {}
        self.copies = Var(t.Opaque(Copies), "copies", named=True)
        self.copies_all = ext.COPY_ARGUMENTS in ctx.facts.flags and not ctx.bound_at_run_time

    def check_copies(self) -> None:
        if self.copies_all:
            opaque(self.ctx, Method("check"), self.copies, effect=Effect.VISIBLE)

    def statements(
        self, written: t.Regions, uses_heap: bool, are_repacked: bool
    ) -> tuple[list[Var], list[Stmt]]:
        """The parameters for the arguments, and the statements that come first.

        If nested arguments `are_repacked`, the next order copies the columns of them itself.
        """
        call, params = self.externals.call, list(self.holders)
        body: list[Stmt] = []
        for position, holder in enumerate(self.holders):
            is_written = not written.isdisjoint(walk.regions(holder)) and walk.numeric(holder)
            # The heap tells values apart by identity, and the caller may have passed one twice.
            is_separated = is_written or (uses_heap and position in call.wrt)
            if is_separated and are_repacked and not (walk.numeric(holder) or self.copies_all):
                self.separate_leaves(position)
            elif self.copies_all or (is_separated and not self.externals.bound_at_run_time):
                params[position] = given = replace(holder)
                if isinstance(given.type, t.Numeric) and given.type.regions:
                    # The caller's own memory is never written.
                    given.type = replace(given.type, regions=frozenset({("given", position)}))
                if not self.copies_all:
                    body.append(copy_into(holder, given))
        if self.copies_all:
            keep_identity = Const(ext.ENTANGLED in self.ctx.facts.flags)
            operands = walk.pack(*params), walk.literal(call.wrt), keep_identity
            body.append(Op(Copies, operands, {}, self.copies, Effect.STATEFUL, boundary=True))
            attribute, holders = (self.copies, Const("args")), walk.pack(*self.holders)
            body.append(Op(getattr, attribute, {}, holders, Effect.STATEFUL, boundary=True))
        for op in walk.operations(self.externals.prologue):
            op.boundary, op.effect = True, Effect.STATEFUL
        for op in walk.operations([*body, *self.externals.prologue]):
            op.generated = True
        return params, [*body, *self.externals.prologue]

    def separate_leaves(self, position: int) -> None:
        leaves, prologue = set(self.leaves(position).values()), self.externals.prologue
        for op in [each for each in prologue if isinstance(each, Op) and each.result in leaves]:
            (leaf,) = walk.results(op)
            op.result = given = replace(leaf)
            prologue.insert(prologue.index(op) + 1, Op(heap.distinct, (given,), result=leaf))

    def leaves(self, position: int) -> dict[Path, Var]:
        """The active numbers and arrays that were taken out of an argument."""
        own = ((p, x) for p, x in self.externals.values.items() if p.root == argument(position))
        return {path: var for path, var in own if isinstance(var, Var) and walk.numeric(var)}

    def tangents(self, position: int, given: Var) -> Iterator[tuple[Var, Value]]:
        """Each leaf of an argument with its part of the tangent that was `given`."""
        ctx, holder, leaves = self.ctx, self.holders[position], self.leaves(position)
        if walk.numeric(holder):
            yield holder, conformed_leaf(ctx, given, holder, "tangent")
            return
        whole = opaque(ctx, conform, given, holder, Const("tangent"), effect=Effect.VISIBLE)
        parts, self.conformed[position] = {argument(position): whole}, whole

        def part(path: Path) -> Value:
            if path not in parts:
                assert path.parent
                read = getattr if path.step is Step.ATTRIBUTE else operator.getitem
                parts[path] = opaque(ctx, read, part(path.parent), walk.literal(path.key))
            return parts[path]

        for path, var in leaves.items():
            number = walk.numeric(var)
            if number and number.active and self.is_own(path):
                tangent = part(path)
                assert isinstance(tangent, Var)
                tangent.type = ctx.settle(ctx.fresh_array(derivative_type(number)))
                tangent.shape = var.shape
                yield var, tangent

    def is_own(self, path: Path) -> bool:
        """Whether a path stays among the parts of its argument, as opposed to those of a class."""
        if path.parent is None:
            return True
        parts = trees.children(self.externals.found(path.parent)[0])
        return parts is not None and path.key in parts and self.is_own(path.parent)

    def gradient(self, path: Path, leaf: Callable[[Var], Value]) -> Value:
        """The gradient of what a path leads to, put together from those of its leaves."""
        ctx, externals = self.ctx, self.externals
        value, example = externals.values.get(path), externals.found(path)[0]
        if isinstance(value, Var) and (number := walk.numeric(value)):
            return leaf(value) if number.may_be_inexact else NOTHING
        parts = trees.children(example)
        if parts is None and path in externals.guards and not trees.is_inexact(example):
            return NOTHING
        if parts is None or not any(each.parent == path for each in externals.holders):
            like = externals.holder(path, "")
            if self.copies_all:
                # The function may add entries, which the argument itself does not have.
                original, like = like, Var(t.UNKNOWN, "given")
                externals.prologue.append(Op(heap.frozen, (original,), {}, like, Effect.STATEFUL))
            return opaque(ctx, trees.zeros_like_tree, like)
        externals.layout(path)
        is_container = isinstance(example, (dict, list, tuple, deque))
        step = path.item if is_container else path.attribute
        found = {key: self.gradient(step(key), leaf) for key in parts}
        if type(example) in (list, tuple):
            return Pack(type(example), tuple(found.values()))
        if type(example) is dict:
            return walk.mapping(found)
        return opaque(ctx, trees.rebuild, externals.holder(path, ""), walk.mapping(found))


def copy_into(holder: Var, given: Var) -> Op:
    number = walk.numeric(holder)
    if number and number.is_array:
        return Op(np.copy, (given,), {}, holder, Effect.STATEFUL)
    copy = heap.distinct if number else heap.snapshot
    return Op(copy, (given,), {}, holder, Effect.STATEFUL, boundary=True)


def conformed_leaf(ctx: Emitter, given: Value, like: Var, what: str) -> Value:
    number = walk.numeric(like)
    assert number
    with at_boundary(ctx):
        type_ = ctx.fresh_array(derivative_type(number))
        result = ctx.define(conform_leaf, (given, like, Const(what)), type_, effect=Effect.VISIBLE)
    result.shape, result.hint, result.named = like.shape, f"d{like.hint}", True
    result.shaped_like = like
    return result


def finished(transform: Transform, derivative: Value, like: Value, is_own: bool = False) -> Value:
    """A derivative as the caller gets it: of the class and dtype of `like`, and unshared."""
    ctx, number = transform.ctx, walk.numeric(like)
    assert number
    if isinstance(like, Var) and number.is_array and number.dtype and not number.optional:
        # A loop that widens an array hands back its adjoint in the wider type.
        is_own &= getattr(walk.numeric(derivative), "dtype", None) == number.dtype
        is_fit = is_own and not isinstance(derivative, Zero)
        return derivative if is_fit else transform.copied(derivative, like)
    variants = derivative_type(number).variants
    derivative = ctx.operand(derivative)
    if walk.is_tensor(like):
        return transform.conformed(derivative, like) if isinstance(like, Var) else derivative
    if number.is_scalar and {dtype for _, dtype in variants} == {"float64"}:
        # NumPy's float64 is a Python float too, and so serves where it may be either.
        variants = frozenset({max(variants)})
    if number.optional or len(variants) > 1:
        return opaque(ctx, trees.cast_like, derivative, like)
    ((form, dtype),) = variants
    if getattr(walk.numeric(derivative), "variants", None) == variants:
        return derivative
    cls = PYTHON_CLASSES[dtype] if form is Form.PYTHON else np.dtype(dtype).type
    if isinstance(derivative, Const):
        return Const(cls(derivative.value))
    with at_boundary(ctx):
        return ctx.emit(cls, (derivative,), t.Numeric(variants))


def uses(block: Block, *variables: Var) -> bool:
    counts = walk.count_uses(block)
    return any(counts[var] for var in variables)
