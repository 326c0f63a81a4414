"""Turn the square of a norm into a sum of squares, which is smooth at 0 where the norm is not.

A first derivative does not need this, since a norm's slope is taken as 0 there. A second one would
be NaN. So this runs only on a derivative that is to be differentiated again.
"""

from __future__ import annotations

import math
import operator
from functools import reduce
from typing import Any

import numpy as np

from srcdiff.analysis.activity import is_active
from srcdiff.building.emitter import Emitter
from srcdiff.ir import walk
from srcdiff.ir.nodes import Block, Const, Op, Role, Value, Var
from srcdiff.ops import having, library, spellings
from srcdiff.rules import binding, templates
from srcdiff.rules.registry import RULES, Mode
from srcdiff.runtime import care
from srcdiff.runtime.numerics import kinks
from srcdiff.runtime.own_values import tied
from srcdiff.transform.singular.editing import pure_origin, rewrite

POWERS, PRODUCTS, QUOTIENTS = map(spellings, (operator.pow, operator.mul, operator.truediv))
INNER_PRODUCTS = (operator.matmul, np.matmul, np.dot, np.vdot, np.inner, np.vecdot)
ABSOLUTE = (abs, np.abs)
VECTOR_NORMS = (np.linalg.norm, np.linalg.vector_norm)
#: These only pick or move entries, so they can be done before squaring or after.
MOVES = (*having("view"), operator.neg, float)
#: These give a sum of squares if all their active operands are such.
TOTALS = (operator.add, np.add, np.sum, np.mean, np.real, np.trace, operator.getitem, float, tied)


def operands_of(op: Op) -> dict[str, Value]:
    interface = templates.interface(op.function, Mode.REVERSE)
    assert interface
    return binding.bind(op.function, interface.signature, op.args, op.kwargs)


def is_norm(op: Op) -> bool:
    """Whether an operation is a Euclidean length of some kind, by a built-in rule."""
    function, first = op.function, walk.numeric(op.args[0]) if op.args else None
    if not first or op.role is not Role.RULE or op.refusal or not walk.numeric(op.result):
        return False
    if any((function, mode) in RULES.user_defined for mode in Mode):
        return False
    if function in VECTOR_NORMS:
        given = operands_of(op)
        axis: Any = walk.constant(given["axis"])
        is_vector = (
            axis and not isinstance(axis[0], tuple) and (axis[0] is not None or first.rank == 1)
        )
        of_matrices = function is np.linalg.norm and not is_vector
        return walk.constant(given["ord"]) in ((None,), ("fro",), (None if of_matrices else 2,))
    if function in ABSOLUTE:
        return first.may_be_complex
    return function in (np.hypot, math.hypot, np.std, kinks.root_of_squares)


def is_root(op: Op) -> bool:
    is_half = op.function in POWERS and walk.constant(op.args[1]) == (0.5,)
    return is_half or op.function in (np.sqrt, math.sqrt)


def is_sum_of_squares(value: Value, depth: int = 12) -> bool:
    """Whether a value is a sum of squares with constant weights, so that its root is Lipschitz."""
    origin = value.origin if isinstance(value, Var) and depth else None
    if not is_active(value):
        return True
    if origin is None or not origin.args:
        return False
    function, args = origin.function, origin.args
    if function in POWERS:
        return walk.constant(args[1]) in ((2,), (4,))
    if function in (np.square, np.var) or library.name_of(function) == "squared_distances":
        return True
    factors = [x for x in args if is_active(x)]
    if function in (*PRODUCTS, *INNER_PRODUCTS, np.einsum) and len(factors) == 2:
        return any(is_factor_of(a, b) for a, b in (factors, factors[::-1]))
    is_scaled = function in PRODUCTS or (function in QUOTIENTS and not is_active(args[1]))
    is_total = function in TOTALS or is_scaled
    return is_total and all(is_sum_of_squares(x, depth - 1) for x in factors)


def is_factor_of(part: Value, whole: Value) -> bool:
    """Whether `whole` is `part`, its conjugate, or a product of it with constants."""
    origin = walk.origin(whole)
    if structure(part) == structure(whole) or origin is None:
        return structure(part) == structure(whole)
    factors = [x for x in origin.args if is_active(x)]
    is_linear = origin.function in (*PRODUCTS, *INNER_PRODUCTS, np.conj, np.transpose)
    return is_linear and len(factors) == 1 and is_factor_of(part, factors[0])


def structure(value: Value, depth: int = 4) -> object:
    """A key that is equal for values which are spelled alike, such as two reads of `x[i]`."""
    origin = pure_origin(value, frozenset()) if depth else None
    if origin is None or origin.kwargs or not library.is_hashable(origin.function):
        return walk.fingerprint(value)
    parts = (walk.leaves(arg) for arg in origin.args)
    return origin.function, *(tuple(structure(x, depth - 1) for x in part) for part in parts)


def square_norms(ctx: Emitter, block: Block) -> None:
    written = walk.written(block.body)
    #: The square of each norm, and of what is only a multiple or a part of one.
    squares: dict[Value, Value] = {}

    def square_of(value: Value) -> Value:
        if value in squares:
            return squares[value]
        if (number := walk.numeric(value)) and number.may_be_complex:
            parts = (square_of(ctx.apply(part, value)) for part in (np.real, np.imag))
            return ctx.apply(operator.add, *parts)
        is_whole = number and not number.may_be_inexact
        return ctx.apply(operator.pow, value, Const(2.0 if is_whole else 2))

    def of_norm(op: Op) -> Value:
        function, args = op.function, op.args
        if function in VECTOR_NORMS:
            given = operands_of(op)
            options = {name: given[name] for name in ("axis", "keepdims")}
            return ctx.apply(np.sum, square_of(args[0]), **options)
        if function is np.std:
            return ctx.apply(np.var, *args, **op.kwargs)
        if function is kinks.root_of_squares or is_root(op):
            return args[0]
        return reduce(lambda a, b: ctx.apply(operator.add, a, b), map(square_of, args))

    def factors(value: Value) -> list[Value]:
        origin = pure_origin(value, written) if value in squares else None
        if origin and origin.function in PRODUCTS:
            return [each for arg in origin.args for each in factors(arg)]
        if origin and origin.function is operator.neg:
            return [Const(-1), *factors(origin.args[0])]
        if origin and origin.function in QUOTIENTS and origin.args[1] not in squares:
            return [*factors(origin.args[0]), ctx.apply(operator.truediv, Const(1), origin.args[1])]
        return [value]

    def of_product(op: Op) -> Value | None:
        """A product in which one norm stands twice."""
        found = [each for arg in op.args for each in factors(arg)]
        norms = [x for x in found if x in squares]
        for position, first in enumerate(norms):
            for second in (x for x in norms[:position] if structure(x) == structure(first)):
                found.remove(first)
                found.remove(second)
                return reduce(lambda a, b: ctx.apply(operator.mul, a, b), found, squares[first])
        return None

    def of_power(square: Value, exponent: Value) -> Value | None:
        fixed: Any = walk.constant(exponent)
        if fixed == (2,):
            return ctx.apply(operator.pos, square)
        if is_active(exponent) or (fixed and not np.real(fixed[0]) > 2):
            return None
        power = ctx.apply(operator.pow, square, ctx.apply(operator.truediv, exponent, Const(2)))
        if fixed and fixed[0] % 2 == 0:
            return power
        # Any other power has slope 0 at 0, and one above 2 has no curvature either.
        is_flat = (
            ctx.apply(operator.eq, square, Const(0)),
            ctx.apply(operator.ne, exponent, Const(2)),
        )
        return ctx.apply(care.still, ctx.apply(operator.and_, *is_flat), power)

    def change(op: Op) -> Value | None:
        function, args, result = op.function, op.args, op.result
        if op.role is not Role.RULE or op.refusal or not (result and walk.numeric(result)):
            return None
        has_norm = any(arg in squares for arg in args) and not op.kwargs
        if has_norm and args[0] in squares and function in (*POWERS, np.square):
            return of_power(squares[args[0]], args[1] if args[1:] else Const(2))
        if has_norm and function in PRODUCTS and (product := of_product(op)):
            return product
        if has_norm and function in INNER_PRODUCTS and args[0] is args[1]:
            is_vector = getattr(walk.numeric(args[0]), "rank", None) == 1
            return ctx.apply(np.sum, squares[args[0]]) if is_vector else None
        if result not in wanted or not written.isdisjoint(walk.regions(result)):
            return None
        if is_norm(op) or (is_root(op) and is_sum_of_squares(args[0])):
            square = of_norm(op)
        elif has_norm and function in (*PRODUCTS, *QUOTIENTS) and is_real(result):
            square = ctx.apply(function, *map(square_of, args))
        elif function is tied and args[1] in squares:
            square = squares[args[1]]
        elif has_norm and function in MOVES and args[0] in squares:
            is_sign = function is operator.neg
            square = squares[args[0]]
            square = square if is_sign else ctx.apply(function, square, *args[1:])
        else:
            return None
        if written.isdisjoint(walk.regions(square)):
            squares[result] = square
        return None

    wanted = squared(block)
    rewrite(ctx, block, "square", change)


def is_real(value: Value) -> bool:
    return not getattr(walk.numeric(value), "may_be_complex", True)


def squared(block: Block) -> set[Value]:
    """The values whose squares may be of use."""
    pending: list[Value] = []
    for op in walk.operations(block.body):
        is_product = op.function in (*PRODUCTS, *INNER_PRODUCTS) and all(map(is_active, op.args))
        pending += op.args if is_product or op.function in (*POWERS, np.square) else ()
    found: set[Value] = set()
    while pending:
        value = pending.pop()
        if isinstance(value, Var) and value not in found and value.origin:
            found.add(value)
            maker = value.origin
            if maker.function in (*PRODUCTS, *QUOTIENTS, *MOVES, tied) or is_norm(maker):
                pending += value.origin.args
    return found
