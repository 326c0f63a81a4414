"""Inline the rule of one operation.

Variables hold complex adjoints in PyTorch's convention. Templates are written with the plain
complex derivative, so their input and output are conjugated here.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import partial

import numpy as np

from srcdiff.building import algebra
from srcdiff.building.emitter import Emitter
from srcdiff.ir import types as t, walk
from srcdiff.ir.nodes import Const, Effect, Keywords, Op, Pack, Value, Var, Zero
from srcdiff.ops import library
from srcdiff.rules import binding, templates
from srcdiff.rules.registry import RULES, Linear, Mode, Template
from srcdiff.runtime import arrays, trees
from srcdiff.transform.singular import care


def may_be_complex(*values: Value | None) -> bool:
    types = (walk.numeric(leaf) for value in values for leaf in walk.leaves(value))
    return any(number.may_be_complex for number in types if number)


def conjugate(ctx: Emitter, value: Value) -> Value:
    def leaf(part: Value) -> Value:
        if isinstance(part, Var) and part.type is t.UNKNOWN:
            # It may be a tuple of arrays that differ in shape.
            operands = Const(np.conj), part
            return ctx.emit(trees.tree_map, operands, t.UNKNOWN, effect=Effect.STATEFUL)
        return part if isinstance(part, Zero) else ctx.apply(np.conj, part)

    return walk.map_leaves(value, leaf)


def widened(ctx: Emitter, op: Op, operands: Keywords, interface: templates.Interface) -> Keywords:
    """The operands, with wider types where a template's `y - 1` or `y * y` could wrap around."""
    if not interface.widened:
        return operands
    floating = np.finfo(algebra.derivative_dtype(walk.numeric(op.result))).dtype

    def wide(name: str, value: Value) -> Value:
        number = walk.numeric(value)
        if not (number and algebra.may_wrap(value)) or number.may_be_inexact or number.optional:
            return value
        dtype = interface.wider_dtype(name, floating)
        if dtype is None or number.dtypes == {"int64"}:
            return value
        return ctx.apply(arrays.astype, value, Const(dtype))

    return {name: wide(name, value) for name, value in operands.items()}


def adjoints(
    ctx: Emitter, op: Op, seen: dict[Var, Value], adjoint: Value, is_needed: Callable[[Var], bool]
) -> list[tuple[Value, Value]]:
    """Pairs of an operand and its share of `adjoint`. `seen` maps values to saved ones."""
    if not ctx.is_careful or getattr(RULES.rule(op.function, Mode.REVERSE), "elementwise", False):
        return expand_adjoint(ctx, op, seen, adjoint, is_needed)
    operands: list[Value] = []

    def run(changed: dict[Var, Value], change: Callable[[Value], Value]) -> list[Value]:
        given = walk.map_leaves(adjoint, lambda x: x if isinstance(x, Zero) else change(x))
        pairs = expand_adjoint(ctx, op, seen | changed, given, is_needed)
        operands[:] = [operand for operand, _ in pairs]
        return [share for _, share in pairs]

    shares = care.outputs(ctx, op, seen, [adjoint], run)
    return list(zip(operands, shares, strict=True))


def expand_adjoint(
    ctx: Emitter, op: Op, seen: dict[Var, Value], adjoint: Value, is_needed: Callable[[Var], bool]
) -> list[tuple[Value, Value]]:
    interface = templates.interface(op.function, Mode.REVERSE)
    assert interface and isinstance(interface.rule, Template) and op.result
    operands = binding.bind(op.function, interface.signature, op.args, op.kwargs)
    carriers = (name for name in operands if name in interface.differentiated)
    wanted = {x: operands[x] for x in carriers if any(map(is_needed, walk.variables(operands[x])))}
    values = {interface.result: op.result, **operands}
    values = {name: walk.replaced(value, seen) for name, value in values.items()}
    values = widened(ctx, op, values, interface)
    # A Fourier transform makes complex numbers of real ones, even if its type is not known.
    is_fourier = not walk.numeric(op.result) and ".fft" in library.module_of(op.function)
    is_complex = is_fourier or may_be_complex(*values.values())
    known = {interface.result: conjugate(ctx, adjoint) if is_complex else adjoint}
    # An operand that is given twice, as in `x * x`, gets its shares as one.
    shares: dict[Value, Value] = {}
    for name, share in ctx.expand(interface.rule, values, known, wanted).items():
        by_user = (op.function, Mode.REVERSE) in RULES.user_defined
        is_broadcast = walk.numeric(share) and walk.numeric(wanted[name])
        if ctx.is_careful and interface.elementwise:
            place = list(operands).index(name)
            share = care.of_adjoint(ctx, op, list(values.values()), place, adjoint, share)
            share = care.gathered(ctx, share, wanted[name]) if is_broadcast else share
        elif (interface.elementwise or by_user) and is_broadcast:
            share = ctx.apply(arrays.unbroadcast, share, wanted[name])
        share = conjugate(ctx, share) if is_complex else share
        shares[wanted[name]] = algebra.total(ctx, shares.get(wanted[name], Zero()), share)
    return list(shares.items())


def tangent(ctx: Emitter, op: Op, tangent_of: Callable[[Value], Value]) -> Value:
    """The tangent of an operation's result."""
    if not ctx.is_careful or getattr(RULES.rule(op.function, Mode.FORWARD), "elementwise", False):
        return expand_tangent(ctx, op, tangent_of)
    given = {var: tangent_of(var) for var in walk.reads(op)}

    def run(changed: dict[Var, Value], change: Callable[[Value], Value]) -> list[Value]:
        tangents: dict[Value, Value] = {
            changed.get(var, var): x if isinstance(x, Zero) else change(x)
            for var, x in given.items()
        }

        def changed_tangent(value: Value) -> Value:
            return walk.map_leaves(value, lambda leaf: tangents.get(leaf) or Zero(leaf))

        return [expand_tangent(ctx, care.with_operands(op, changed), changed_tangent)]

    return care.outputs(ctx, op, {}, list(given.values()), run)[0]


def expand_tangent(ctx: Emitter, op: Op, tangent_of: Callable[[Value], Value]) -> Value:
    interface = templates.interface(op.function, Mode.FORWARD)
    assert interface and op.result
    rule, result = interface.rule, interface.result
    if isinstance(rule, Linear):
        return linear_tangent(ctx, op, rule, interface, tangent_of)
    operands = binding.bind(op.function, interface.signature, op.args, op.kwargs)
    values = {result: op.result, **widened(ctx, op, operands, interface)}
    known = {
        name: tangent_of(x) for name, x in operands.items() if name in interface.differentiated
    }
    if rule.elementwise:
        total: Value = Zero(op.result)
        for name, seed in known.items():
            if not isinstance(seed, Zero):
                term = ctx.expand(rule, values, {result: seed}, {name: op.result})[name]
                if ctx.is_careful:
                    place, moves = list(operands).index(name), [*map(known.get, operands)]
                    term = care.of_tangent(ctx, op, list(values.values()), place, moves, term)
                total = algebra.total(ctx, total, term)
    else:
        total = ctx.expand(rule, values, known, {result: op.result})[result]
    spreads = rule.elementwise or (op.function, Mode.FORWARD) in RULES.user_defined
    if spreads and walk.numeric(total) and walk.numeric(op.result):
        if walk.is_tensor(op.result) or walk.is_tensor(total):
            return ctx.apply(arrays.unbroadcast, total, op.result)
        return ctx.apply(np.broadcast_to, total, ctx.apply(np.shape, op.result))
    return total


def linear_tangent(
    ctx: Emitter,
    op: Op,
    rule: Linear,
    interface: templates.Interface,
    tangent_of: Callable[[Value], Value],
) -> Value:
    """The function itself, with tangents in place of the operands that it is linear in."""
    operands, count = [*op.args, *op.kwargs.values()], len(op.args)
    names = binding.destinations(op.function, interface.signature, operands, op.kwargs)
    linear = (i for i, name in sorted(names.items()) if name in rule.parameters)
    places = [i for i in linear if not walk.is_none(operands[i])]
    total: Value = Zero(op.result)
    for group in [[i] for i in places] if rule.separately else [places]:
        given = {i: tangent_of(operands[i]) for i in group}
        if all(isinstance(leaf, Zero) for value in given.values() for leaf in walk.leaves(value)):
            continue
        values = [ctx.operand(given.get(i, value)) for i, value in enumerate(operands)]
        named = dict(zip(op.kwargs, values[count:], strict=True))
        term = ctx.apply(op.function, *values[:count], **named)
        total = algebra.total(ctx, total, term)
    return total


def parts(ctx: Emitter, whole: Pack, derivative: Value) -> list[tuple[Value, Value]]:
    """Each item of a pack with its part of a derivative, which may be any sequence or mapping."""
    if isinstance(derivative, Pack) and whole.keys == derivative.keys:
        return list(zip(whole.items, derivative.items, strict=True))
    if isinstance(derivative, Zero):
        return [(item, Zero(item)) for item in whole.items]
    keys = whole.keys or range(len(whole.items))
    read = partial(ctx.apply, operator.getitem, derivative)
    pairs = zip(map(walk.literal, keys), whole.items, strict=True)
    return [(item, read(key) if walk.variables(item) else Zero(item)) for key, item in pairs]
