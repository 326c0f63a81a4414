"""Expand a rule so that dead derivatives stay dead. `runtime/care.py` says what those are.

An entry of a rule's output is dead if no live entry of its input reaches it. How to find that out
depends on the kind of operation:

- An elementwise one has the answer entry by entry. A constant 0 or an infinity in one operand may
  also leave the other no say, and an overflow leaves none to any.
- A product, such as `a @ b`, is run on patterns of ones and zeros. That also shows which entries
  meet an infinite or NaN factor, and the others are computed without those factors.
- Most others are run on a tracer, which is NaN wherever the input is live.
- A solver, or a user's rule, may reject a tracer. All of its output is live if any input is.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np

from srcdiff.analysis.activity import is_active
from srcdiff.building import algebra
from srcdiff.building.emitter import Emitter
from srcdiff.ir import walk
from srcdiff.ir.nodes import Const, Effect, Method, Op, Pack, Value, Var, Zero
from srcdiff.ops import library
from srcdiff.rules import binding, templates
from srcdiff.rules.registry import RULES, Linear, Mode
from srcdiff.runtime import arrays, care
from srcdiff.runtime.numerics import matrices
from srcdiff.runtime.origins import origin_of

#: Gives a rule's outputs for changed operands and a changed input.
Run = Callable[[dict[Var, Value], Callable[[Value], Value]], list[Value]]

SUMS = ("add", "sub", "subtract")
PRODUCTS = ("mul", "multiply")
QUOTIENTS = ("truediv", "divide", "float_divide")
POWERS = ("pow", "power", "float_power", "real_power")
ARITHMETIC = (*SUMS, *PRODUCTS, *QUOTIENTS, *POWERS)
GROWING = (*ARITHMETIC, "exp", "exp2", "expm1", "sinh", "cosh", "square", "i0", "i1", "iv", "erfi")
TRACEABLE = ("numpy", "scipy.special", "math", "operator", "_operator")
#: The solvers and factorisations among those.
UNTRACEABLE = ("numpy.linalg", "numpy.polynomial", matrices.__name__)


def all_of(ctx: Emitter, *masks: Value) -> Value:
    return reduce(lambda a, b: ctx.apply(operator.and_, a, b), masks)


def any_of(ctx: Emitter, *masks: Value) -> Value:
    return reduce(lambda a, b: ctx.apply(operator.or_, a, b), masks)


def compared(ctx: Emitter, function: Any, value: Value) -> Value:
    return ctx.apply(function, value, Const(0))


def of_adjoint(
    ctx: Emitter, op: Op, seen: list[Value], place: int, adjoint: Value, share: Value
) -> Value:
    """An elementwise rule's share for the operand at `place`. `seen` starts with the result."""

    def may_ignore(other: int) -> Value:
        # Whatever the other factor depends on gets a share that is not finite. If both factors
        # are zero, that must not be ignored too. A higher order needs the share while it is finite.
        is_regular = compared(ctx, operator.ne, seen[1 + place])
        if not ctx.is_inner:
            return is_regular
        return all_of(ctx, is_regular, ctx.apply(np.isnan, share))

    return elementwise(ctx, op, seen, place, adjoint, share, may_ignore)


def of_tangent(
    ctx: Emitter, op: Op, seen: list[Value], place: int, tangents: list[Value | None], term: Value
) -> Value:
    """The term of an elementwise rule's tangent that comes from the operand at `place`."""

    def stays(other: int) -> Value:
        if not walk.numeric(tangent := tangents[other]):
            return Const(isinstance(tangent, Zero))
        assert tangent
        return ctx.apply(np.logical_not, ctx.apply(care.is_live, tangent))

    return elementwise(ctx, op, seen, place, tangents[place], term, stays)


def elementwise(
    ctx: Emitter,
    op: Op,
    seen: list[Value],
    place: int,
    given: Value | None,
    share: Value,
    zero_counts: Callable[[int], Value],
) -> Value:
    """`zero_counts` tells where the zero of another active operand is as good as a constant."""
    if not (given and walk.numeric(share) and walk.numeric(given)):
        return revived(ctx, share)
    live = [ctx.apply(care.is_live, given)]
    if kept := algebra.made_by(ctx, share, arrays.keep):
        live.append(kept.args[0])
    name, (result, *operands) = library.name_of(op.function), seen
    is_plain = all(map(walk.numeric, seen)) and (op.function, ctx.mode) not in RULES.user_defined
    dead = []
    if is_plain and name in GROWING:
        dead.append(ctx.apply(care.has_overflowed, result, *operands))
    if is_plain and name in ARITHMETIC and len(op.args) == 2:
        other = 1 - place
        dead.append(ctx.apply(care.is_swamped, operands[place], operands[other], result))
        # A zero factor, numerator, divisor or base makes the result zero or infinite.
        if name in (*PRODUCTS, *QUOTIENTS) or (place == 1 and name in POWERS):
            is_extreme = compared(ctx, operator.eq, result)
            if name not in PRODUCTS:
                is_extreme = any_of(ctx, is_extreme, ctx.apply(np.isinf, result))
            tests = [compared(ctx, operator.eq, operands[other]), is_extreme]
            tests += [zero_counts(other)] if is_active(op.args[other]) else []
            dead.append(all_of(ctx, *tests))
    if dead:
        live.append(ctx.apply(np.logical_not, any_of(ctx, *dead)))
    return ctx.apply(care.spared, all_of(ctx, *live), share)


def gathered(ctx: Emitter, share: Value, like: Value) -> Value:
    """`unbroadcast`, whose sums may start from +0.0."""
    total = ctx.apply(arrays.unbroadcast, share, like)
    if total is share:
        return share
    traced = ctx.apply(arrays.unbroadcast, ctx.apply(care.tracer, share), like)
    return ctx.apply(care.spared, ctx.apply(np.isnan, traced), total)


def revived(ctx: Emitter, derivative: Value) -> Value:
    """A derivative of which nothing is known, and in which -0.0 may be an accident."""
    if isinstance(derivative, Pack):
        return derivative.mapped(lambda x: revived(ctx, x))
    if walk.numeric(derivative):
        return ctx.apply(care.spared, Const(True), derivative)
    if isinstance(derivative, Var):
        return ctx.emit(care.revived, (derivative,), derivative.type, effect=Effect.STATEFUL)
    return derivative


def outputs(
    ctx: Emitter, op: Op, seen: dict[Var, Value], inputs: list[Value], run: Run
) -> list[Value]:
    """What a rule that is not elementwise makes of its `inputs`."""
    plain = run({}, lambda given: given)
    given = [leaf for x in inputs for leaf in walk.leaves(x) if not isinstance(leaf, Zero)]
    if is_product(op) and all(map(walk.numeric, given)):
        return of_product(ctx, op, seen, plain, run)
    if not all(map(walk.numeric, given)):
        return [revived(ctx, each) for each in plain]
    lives = [ctx.apply(care.is_live, each) for each in given]
    axis = row_axis(op) if len(given) == len(plain) == 1 else None

    def limited(traced: Value | None, found: Value) -> Value:
        if isinstance(found, Pack):
            parts = traced.items if isinstance(traced, Pack) else [None] * len(found.items)
            return Pack(found.cls, tuple(map(limited, parts, found.items)), found.keys)
        if not walk.numeric(found):
            if isinstance(found, Var) and isinstance(traced, Var) and ctx.class_of(found) is list:
                operands = traced, found
                return ctx.emit(care.spared_all, operands, found.type, effect=Effect.STATEFUL)
            return revived(ctx, found)
        if axis is not None:
            live = ctx.apply(care.linked, lives[0], found, walk.replaced(axis, seen))
        else:
            live = any_of(ctx, Const(False), *(ctx.apply(np.any, each) for each in lives))
        if traced and walk.numeric(traced):
            live = all_of(ctx, live, ctx.apply(np.isnan, traced))
        return ctx.apply(care.spared, live, found)

    if not is_traceable(ctx, op):
        return [limited(None, each) for each in plain]
    return list(map(limited, run({}, lambda x: ctx.apply(care.tracer, x)), plain))


def is_product(op: Op) -> bool:
    rule, module = RULES.rule(op.function, Mode.FORWARD), library.module_of(op.function)
    is_cross = library.name_of(op.function) == "cross"
    is_direct = module.startswith(("numpy", "_operator")) and not is_cross
    takes_numbers = all(map(walk.numeric, walk.reads(op))) and walk.numeric(op.result)
    return isinstance(rule, Linear) and rule.separately and is_direct and bool(takes_numbers)


def is_traceable(ctx: Emitter, op: Op) -> bool:
    module = library.module_of(op.function)
    if (op.function, ctx.mode) in RULES.user_defined:
        return False
    if isinstance(op.function, Method) or library.name_of(op.function).endswith("norm"):
        return True
    is_linear = isinstance(RULES.rule(op.function, Mode.FORWARD), Linear)
    is_known = module.startswith(TRACEABLE) or origin_of(module) == "helper"
    return is_linear or (is_known and not module.startswith(UNTRACEABLE))


def row_axis(op: Op) -> Value | None:
    """The axis of a nonlinear reduction or scan, whose rows have nothing to do with each other."""
    rule, name = RULES.rule(op.function, Mode.FORWARD), library.name_of(op.function)
    interface = templates.interface(op.function, Mode.FORWARD)
    if isinstance(rule, Linear) or interface is None or name.endswith(("quantile", "percentile")):
        return None
    if not library.is_numerical(op.function) or "axis" not in interface.signature.parameters:
        return None
    is_first = len(list(filter(is_active, walk.reads(op)))) == 1 and is_active(op.args[0])
    bound = binding.bind(op.function, interface.signature, op.args, op.kwargs)
    return bound["axis"] if is_first else None


def of_product(
    ctx: Emitter, op: Op, seen: dict[Var, Value], plain: list[Value], run: Run
) -> list[Value]:
    factors = {var: seen.get(var, var) for var in walk.reads(op) if is_factor(var)}

    def on_patterns(weight: float) -> list[Value]:
        def pattern(present: Value, like: Value) -> Value:
            return ctx.apply(care.pattern, present, like, Const(weight))

        # An active factor that is zero here need not be so close by.
        patterns = {
            var: pattern(Const(True) if is_active(var) else compared(ctx, operator.ne, x), x)
            for var, x in factors.items()
        }
        return run(patterns, lambda given: pattern(ctx.apply(care.is_live, given), given))

    def finite_part(value: Value) -> Value:
        return ctx.apply(care.finite_part, value)

    def chosen(reach: Value, weighted: Value, clean: Value, found: Value) -> Value:
        if all(isinstance(each, Pack) for each in (reach, weighted, clean, found)):
            assert isinstance(found, Pack)
            parts = (getattr(each, "items", ()) for each in (reach, weighted, clean, found))
            return Pack(found.cls, tuple(map(chosen, *parts)), found.keys)
        if not all(map(walk.numeric, (reach, weighted, clean, found))):
            return revived(ctx, found)
        found = ctx.apply(np.where, ctx.apply(operator.eq, reach, weighted), clean, found)
        return ctx.apply(care.spared, compared(ctx, operator.ne, reach), found)

    clean = run({var: finite_part(x) for var, x in factors.items()}, finite_part)
    return list(map(chosen, on_patterns(1.0), on_patterns(2.0), clean, plain))


def is_factor(var: Var) -> bool:
    """An integer scalar may be an axis, and a pattern of it would not be."""
    number = walk.numeric(var)
    return bool(number and (number.may_be_inexact or not number.is_scalar))


def with_operands(op: Op, changed: dict[Var, Value]) -> Op:
    copy = replace(op)
    walk.map_reads(copy, lambda leaf: changed.get(leaf, leaf) if isinstance(leaf, Var) else leaf)
    return copy
