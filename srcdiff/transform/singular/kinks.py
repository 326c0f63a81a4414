"""Make kinks that meet at one point agree on which side of it they are.

The stable spellings of smooth functions have kinks that cancel, as in this logistic function:

    e = np.exp(-np.abs(x))
    np.where(x >= 0, 1 / (1 + e), e / (1 + e))

At 0 the test goes on as for a positive `x`, so `abs` must too. On its own, `abs` has slope 0 there,
which is the mean of its two sides. Such means are right in a first derivative as long as no test
takes a side. They are wrong in a second one, which multiplies two slopes, so there one is chosen.
The same goes for the ties of `np.maximum`, `np.minimum` and `np.clip`.
"""

from __future__ import annotations

import math
import operator
from collections import Counter
from typing import Any

import numpy as np

from srcdiff.analysis.activity import is_active
from srcdiff.analysis.flow import Flow
from srcdiff.building.emitter import Emitter
from srcdiff.ir import syntax, walk
from srcdiff.ir.nodes import Block, Branch, Const, Method, Op, Role, Value, Var
from srcdiff.ops import having, spellings
from srcdiff.rules.registry import RULES, Linear, Mode
from srcdiff.runtime import heap, own_values
from srcdiff.runtime.numerics import kinks
from srcdiff.transform.singular.editing import pure_origin, rewrite
from srcdiff.transform.singular.sign_tests import kink_of, kink_of_whole, sides_of_tests
from srcdiff.transform.singular.squares import PRODUCTS, QUOTIENTS, operands_of

ABSOLUTE = tuple(having("is_absolute_value"))
CLIPS = (np.clip, Method("clip"))
KINKED = (*ABSOLUTE, *CLIPS, np.maximum, np.minimum)
COPYSIGN = (np.copysign, math.copysign)
EXPONENTIALS = (np.exp, math.exp, np.expm1, math.expm1, np.exp2)
SELECTIONS = (np.where, syntax.select)
#: Entry by entry, these are linear on each side of their own kinks.
PIECEWISE_LINEAR = (*spellings(operator.add, operator.sub), operator.neg, float, *having("view"))
PIECEWISE_LINEAR += (*SELECTIONS, np.maximum, np.minimum, *CLIPS)
TOTALS = (np.sum, np.mean, np.max, np.min, np.nansum, np.nanmean, np.cumsum, np.trapezoid)
#: What each function that takes a side is, once no more derivatives will be taken.
PLAIN = {kinks.abs_from_above: abs, kinks.abs_from_below: abs}
PLAIN_EXTREMES = {kinks.maximum_or_first: np.maximum, kinks.minimum_or_first: np.minimum}


def kinks_in(op: Op) -> list[tuple[Value, ...]]:
    """For `abs`, `maximum` and their kin, the operands whose difference is zero at each kink."""
    function, args = op.function, op.args
    if function not in KINKED or op.role is not Role.RULE or op.refusal or not args:
        return []
    number = walk.numeric(op.result) and walk.numeric(args[0])
    if not number or number.may_be_complex or any(map(walk.is_tensor, args)):
        return []
    if any((function, mode) in RULES.user_defined for mode in Mode):
        return []
    if function in CLIPS:
        return [(args[0], bound) for _, bound in bounds(op)]
    return [] if op.kwargs else [args]


def bounds(clip: Op) -> list[tuple[Any, Value]]:
    """The bounds of a call of `clip`, each with the function that applies it."""
    given = operands_of(clip)
    names = {"a_min": np.maximum, "min": np.maximum, "a_max": np.minimum, "max": np.minimum}
    return [(names[name], given[name]) for name in names if not walk.is_none(given[name])]


def take_sides(ctx: Emitter, block: Block, is_differentiated_again: bool) -> dict[Op, Any]:
    """Returns how the user spelled each `abs`, for `restore_spellings`."""
    tested = sides_of_tests(block)
    if tested:
        take_factors_out(ctx, block, tested)
    ops = list(walk.operations(block.body))
    places = [(op, kink_of(*operands)[0]) for op in ops for operands in kinks_in(op)]
    spellings = {op: op.function for op, _ in places if op.function in ABSOLUTE}
    if not places:
        return spellings
    for operands in (each for op in ops for each in kinks_in(op)):
        (key, sign), whole = kink_of(*operands), kink_of_whole(operands)
        if whole and whole[0] in tested and key not in tested:
            tested[key] = {sign * whole[1] * side for side in tested[whole[0]]}
    signed = {kink_of(op.args[-1])[0] for op in ops if op.function in (np.sign, *COPYSIGN)}
    sides: dict[object, int] = {}
    if is_differentiated_again:
        # A lone `maximum` has no other kink to cancel, whereas `abs` cancels its own when squared.
        counts = Counter(key for _, key in places)
        bent = curved(block, ops, [op for op, _ in places])
        sides |= {
            key: 1
            for op, key in places
            if op in bent and (op.function in ABSOLUTE or counts[key] > 1 or key in tested)
        }
    if any(key in tested or key in signed for _, key in places):
        selected = reaching_selections(block)
        sides |= {
            key: 1
            for op, key in places
            if (key in signed and op.function in ABSOLUTE)
            or (op.result in selected and (op.function in ABSOLUTE or key in tested))
        }
        if not is_differentiated_again:
            sides = {key: 1 for key in sides if key in signed or len(tested.get(key, ())) == 1}
        sides |= {key: min(tested[key]) for key in sides if len(tested.get(key, ())) == 1}
    if sides:
        rewrite(ctx, block, "sides", lambda op: on_its_side(ctx, op, sides))
    return spellings


def take_factors_out(ctx: Emitter, block: Block, tested: dict[object, set[int]]) -> None:
    """Give `abs(k * x)` the slope of `abs(k) * abs(x)` if it is `x` whose sign is tested."""

    def has_tested_factor(value: Value) -> bool:
        origin = pure_origin(value, written)
        if not origin or origin.function not in (*PRODUCTS, *QUOTIENTS) or is_tested(value):
            return False
        factors = origin.args[: 1 + (origin.function in PRODUCTS)]
        return any(is_tested(each) or has_tested_factor(each) for each in factors)

    def is_tested(value: Value) -> bool:
        return kink_of(value)[0] in tested

    def size_of(value: Value) -> Value:
        if not has_tested_factor(value):
            return ctx.apply(abs, value)
        assert isinstance(value, Var) and value.origin
        return ctx.apply(value.origin.function, *map(size_of, value.origin.args))

    def change(op: Op) -> Value | None:
        if op in scaled and op.result in selected:
            return with_slope(ctx, op.result, size_of(op.args[0]))
        return None

    absolutes = [x for x in walk.operations(block.body) if x.function in ABSOLUTE and kinks_in(x)]
    written = walk.written(block.body) if absolutes else frozenset()
    if scaled := {op for op in absolutes if has_tested_factor(op.args[0])}:
        selected = reaching_selections(block)
        rewrite(ctx, block, "factors", change)


def reaching_selections(block: Block) -> set[Var]:
    """What goes on to be chosen by a test or exponentiated, as in the stable spellings."""
    found: list[Var] = []
    for stmt in walk.statements(block.body):
        if isinstance(stmt, Branch):
            found += walk.variables(*stmt.then.yields, *stmt.otherwise.yields)
        elif isinstance(stmt, Op) and stmt.function in (*EXPONENTIALS, *SELECTIONS):
            found += walk.reads(stmt)
    return Flow(block, lambda op: op.role is not Role.PLAIN).sources(found)


def curved(block: Block, ops: list[Op], kinked: list[Op]) -> set[Op]:
    """Those of `kinked` whose results go into a function that has a second derivative."""

    def passes(op: Op) -> bool:
        return op.function in (*PIECEWISE_LINEAR, *PRODUCTS, *QUOTIENTS)

    flow = Flow(block, passes)
    reached = flow.targets(var for op in kinked for var in walk.results(op))
    bending: list[Var] = []
    for op in (each for each in ops if each.role is Role.RULE):
        operands = [var for var in walk.reads(op) if var in reached]
        rule = RULES.rule(op.function, Mode.FORWARD)
        is_multilinear = op.function in PRODUCTS or isinstance(rule, Linear)
        if op.function in QUOTIENTS:
            bending += operands if op.args[1] in reached else ()
        elif is_multilinear:
            is_product = op.function in PRODUCTS or getattr(rule, "separately", False)
            bending += operands if is_product and len(operands) > 1 else ()
        elif op.function not in (*PIECEWISE_LINEAR, *TOTALS):
            bending += operands
    sources = flow.sources(bending)
    return {op for op in kinked if op.result in sources}


def on_its_side(ctx: Emitter, op: Op, sides: dict[object, int]) -> Value | None:
    """Change an operation in place, or emit what replaces it."""

    def side(*operands: Value) -> int:
        key, sign = kink_of(*operands)
        return sign * sides.get(key, 0)

    def sign_of(value: Value) -> Value:
        is_positive = ctx.apply(operator.ge if side(value) > 0 else operator.gt, value, Const(0))
        return ctx.apply(operator.sub, ctx.apply(operator.mul, Const(2), is_positive), Const(1))

    def with_sided_sign(value: Value) -> Value | None:
        """A product that has a factor `np.sign(x)`, which would be 0 at the kink."""
        origin = pure_origin(value, frozenset())
        if origin and origin.function is np.sign and side(origin.args[0]):
            return sign_of(origin.args[0]) if is_intact(origin) else None
        if origin and origin.function in PRODUCTS and not is_active(value) and is_intact(origin):
            return with_sided_factor(origin)
        return None

    def with_sided_factor(product: Op) -> Value | None:
        for place, factor in enumerate(product.args):
            if sided := with_sided_sign(factor):
                return ctx.apply(operator.mul, sided, product.args[1 - place])
        return None

    def is_intact(origin: Op) -> bool:
        return walk.regions(*origin.args).isdisjoint(walk.written(ctx.block.body))

    function, args = op.function, op.args
    if op.role is not Role.RULE or op.refusal or not op.result:
        return None
    is_sided = any(side(*operands) for operands in kinks_in(op))
    if is_sided and function in ABSOLUTE:
        op.function = kinks.abs_from_above if side(args[0]) > 0 else kinks.abs_from_below
    elif is_sided and function in CLIPS:
        clipped = args[0]
        for extreme, bound in bounds(op):
            sided, operands = ordered(extreme, side(args[0], bound), (clipped, bound))
            clipped = ctx.apply(sided, *operands)
        return with_slope(ctx, op.result, clipped)
    elif is_sided:
        op.function, op.args = ordered(function, side(*args), args)
    elif op.kwargs:
        return None
    elif function in COPYSIGN and side(args[1]):
        formula = ctx.apply(operator.mul, sign_of(args[1]), args[0])
        is_negative = ctx.apply(operator.lt, args[0], Const(0))
        flipped = ctx.apply(np.where, is_negative, ctx.apply(operator.neg, formula), formula)
        return with_slope(ctx, op.result, flipped)
    elif function in PRODUCTS and (product := with_sided_factor(op)):
        return with_slope(ctx, op.result, product)
    return None


def ordered(extreme: Any, side: int, args: tuple[Value, ...]) -> tuple[Any, tuple[Value, ...]]:
    """A `maximum` or `minimum` whose tie goes as if `args[0] - args[1]` had the sign `side`."""
    if not side:
        return extreme, args
    is_larger = extreme is np.maximum
    function = kinks.maximum_or_first if is_larger else kinks.minimum_or_first
    return function, args if (side > 0) == is_larger else args[::-1]


def with_slope(ctx: Emitter, value: Value, formula: Value) -> Value:
    return ctx.emit(own_values.tied, (value, formula), ctx.type_of(value), role=Role.RULE)


def restore_spellings(block: Block, spellings: dict[Op, Any]) -> None:
    """After the last differentiation, the sides make no more difference."""
    plain: dict[Any, Any] = PLAIN | PLAIN_EXTREMES
    for op in walk.operations(block.body):
        if op.function in tuple(plain):
            op.function = spellings.get(op, plain[op.function])
        elif op.function is own_values.tied and pure_origin(op.args[0], frozenset()):
            op.function, op.args = heap.distinct, op.args[:1]
