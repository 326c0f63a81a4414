"""Prepare a function for a careful derivative: find the zeros at which nothing moves.

The diagonal of a matrix of distances is 0 whatever the points are, and a square root there has an
infinite slope. To tell such a zero from one that is an accident, the expression is computed again
from nudged inputs. The root of a sum of squares is also a norm, whose slope at 0 is taken as 0.
"""

from __future__ import annotations

import math
import operator

import numpy as np

from srcdiff.analysis.activity import is_active
from srcdiff.building.emitter import Emitter
from srcdiff.ir import syntax, walk
from srcdiff.ir.nodes import Block, Const, Op, Role, Stmt, Value, Var
from srcdiff.ops import ARITHMETIC, library
from srcdiff.rules.registry import RULES, Linear, Mode
from srcdiff.runtime import care
from srcdiff.runtime.numerics import kinks
from srcdiff.runtime.own_values import tied
from srcdiff.transform.singular.editing import pure_origin, rewrite
from srcdiff.transform.singular.squares import is_norm, is_root, is_sum_of_squares

#: How many operations back an expression is computed again.
DEEPEST = 12
SMOOTH = (*ARITHMETIC - {operator.floordiv, operator.mod}, operator.getitem, abs, np.abs)
SMOOTH += (kinks.abs_from_above, kinks.abs_from_below)
SMOOTH += (np.subtract, np.multiply, np.divide, np.square, np.sqrt, np.sin, np.cos, np.tanh, np.exp)


def pin_zeros(ctx: Emitter, block: Block) -> None:
    written, salts = walk.written(block.body), dict[Var, int]()

    def nudged(value: Value, known: dict[Value, Value], depth: int) -> Value:
        if not (isinstance(value, Var) and is_active(value)):
            return value
        if value not in known:
            origin = pure_origin(value, written) if depth else None
            if origin and origin.function is tied:
                known[value] = nudged(origin.args[1], known, depth - 1)
            elif origin and is_smooth(origin):
                known[value] = again(origin, known, depth - 1)
            else:
                salt = Const(salts.setdefault(value, len(salts)))
                known[value] = ctx.apply(care.nudged, value, salt)
        return known[value]

    def again(op: Op, known: dict[Value, Value], depth: int) -> Value:
        def moved(arg: Value) -> Value:
            return walk.map_leaves(arg, lambda leaf: nudged(leaf, known, depth))

        kwargs = {name: moved(value) for name, value in op.kwargs.items()}
        return ctx.apply(op.function, *map(moved, op.args), **kwargs)

    def change(op: Op) -> Value | None:
        if op.role is not Role.RULE or op.refusal or not (is_norm(op) or has_cusp(op)):
            return None
        result = op.result
        assert result
        if is_norm(op):
            here, nearby = result, again(op, {}, DEEPEST)
        else:
            here, nearby = op.args[0], nudged(op.args[0], {}, DEEPEST)
            if is_root(op) and is_sum_of_squares(here):
                result = ctx.apply(kinks.root_of_squares, here)
        zeros = (ctx.apply(operator.eq, x, Const(0)) for x in (here, nearby))
        return ctx.apply(care.still, ctx.apply(operator.and_, *zeros), result)

    rewrite(ctx, block, "pin", change)
    walk.rewrite(block, lambda op: as_addition(ctx, op))


def is_smooth(op: Op) -> bool:
    """A nudge must not step off a kink, nor out of the domain of a function that then raises."""
    is_linear = isinstance(RULES.rule(op.function, Mode.FORWARD), Linear)
    is_known = op.function in SMOOTH or is_linear or is_norm(op)
    is_known |= library.name_of(op.function) == "squared_distances"
    return is_known and op.role is Role.RULE and all(map(walk.numeric, walk.reads(op)))


def has_cusp(op: Op) -> bool:
    """Whether some derivative of an operation is infinite where its first operand is 0."""
    if not (op.args and is_active(op.args[0]) and walk.numeric(op.result)):
        return False
    if op.function in (operator.pow, np.power, math.pow):
        exponent = walk.numeric(op.args[1])
        is_whole = isinstance(op.args[1], Const) and op.args[1].value in range(9)
        return bool(exponent and exponent.may_be_inexact and not is_whole)
    return is_root(op) or op.function in (np.cbrt, math.cbrt)


def as_addition(ctx: Emitter, op: Op) -> list[Stmt]:
    """Write `a += -x` for `a -= x`, which would turn a tangent's live +0.0 into a dead -0.0."""
    if not (op.function is syntax.SUBTRACT_FROM and is_active(op.args[2])):
        return [op]
    with ctx.inside(Block()) as negation, ctx.at("negate", op):
        op.function, op.args = syntax.ADD_INTO, (*op.args[:2], ctx.apply(operator.neg, op.args[2]))
    return [*negation.body, op]
