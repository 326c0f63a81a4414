"""Drop the operations that leave a value exactly as it is, such as `x / 1` and `mask & True`.

They come from a helper or a composite that is written for any operand and gets a constant. Nothing
here changes a rounding, so the user's own operations are treated too.
"""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from srcdiff.analysis.demand import is_store, with_identity
from srcdiff.ir import syntax, walk
from srcdiff.ir.nodes import Block, Const, Effect, Op, Value, Var
from srcdiff.ir.types import Form
from srcdiff.ops import library, shapes
from srcdiff.runtime import arrays

#: The constant that changes nothing. Adding zero would turn -0.0 into 0.0.
NEUTRAL: dict[object, int] = {operator.mul: 1, operator.truediv: 1, operator.sub: 0}
NEUTRAL |= {operator.and_: 1, operator.or_: 0, operator.add: 0}
COMMUTING = (operator.mul, operator.add, operator.and_, operator.or_)
#: These only ask whether their first operand is true.
TESTING = (np.where, np.logical_not, syntax.select, arrays.keep)


def remove_identities(block: Block) -> None:
    ops = list(walk.operations(block.body))
    separate = with_identity(block)
    # The heap knows a number by its object, so one that enters a container must stay a new one.
    keeping = (op for op in ops if op.effect is not Effect.PURE and not is_store(op))
    kept = {var for op in keeping for var in walk.reads(op)}
    for stmt in walk.statements(block.body):
        kept.update(walk.variables(*(value for _, value in walk.edges(stmt))))
    # Python's flags differ from NumPy's in arithmetic, but not as a test.
    computed = (walk.pack(*op.args[op.function in TESTING :], *op.kwargs.values()) for op in ops)
    flags = set(walk.variables(*(op.args[0] for op in ops if op.function in TESTING)))
    flags -= {*kept, *walk.variables(*block.yields, *computed)}
    known = Constants()
    mapping: dict[Var, Value] = {}
    for op in ops:
        walk.replace_reads(op, mapping)
        if op.effect is not Effect.PURE or not (made := walk.numeric(op.result)) or op.kwargs:
            continue
        assert isinstance(op.result, Var)
        if not (library.is_hashable(op.function) and all(map(walk.numeric, op.args))):
            continue
        known.note(op, op.result)
        same = unchanged_operand(op, op.result, known, op.result in flags)
        is_held = op.result in kept and made.may_be_inexact
        if same and not is_held and separate.isdisjoint(walk.regions(same, op.result)):
            mapping[op.result] = same
        elif made.kinds == {"f"}:
            move_sign(op)
    walk.substitute(block, mapping)


class Constants:
    """The values that are one known number throughout, worked out only when they are asked for."""

    def __init__(self) -> None:
        self.makers: dict[Value, Op] = {}
        self.all_false: set[Value] = set()

    def note(self, op: Op, result: Var) -> None:
        if op.function is operator.and_ and is_mask(result) and 0 in map(self.value, op.args):
            self.all_false.add(result)
        elif shapes.shape_of(result) == () and library.is_numerical(op.function):
            if all(isinstance(arg, Const) or arg in self.makers for arg in op.args):
                self.makers[result] = op

    def value(self, value: Value) -> Any:
        if isinstance(value, Const):
            return value.value
        if op := self.makers.get(value):
            try:
                with np.errstate(all="raise"):
                    return op.function(*map(self.value, op.args))
            except (ArithmeticError, TypeError, ValueError):
                return None
        return False if value in self.all_false else None


def is_mask(value: Value) -> bool:
    return bool((number := walk.numeric(value)) and number.kinds == {"b"})


def unchanged_operand(op: Op, result: Var, known: Constants, is_flag: bool) -> Var | None:
    if op.function not in NEUTRAL or len(op.args) != 2:
        return None
    is_logical, made = op.function in (operator.and_, operator.or_), walk.numeric(result)
    for operand, other in (op.args, op.args[::-1])[: 1 + (op.function in COMMUTING)]:
        given = walk.numeric(operand)
        if not (isinstance(operand, Var) and given and made):
            continue
        # A template takes an array with no axes for a number of NumPy's.
        is_alike = op.generated and given.dtypes == made.dtypes and Form.PYTHON not in given.forms
        if given.variants != made.variants and not (
            (is_alike or is_flag) and given.rank == made.rank == 0
        ):
            continue
        if is_logical and operand is other:
            return operand
        is_exact = is_mask(operand) if is_logical else not given.may_be_complex
        if op.function is operator.add and given.may_be_inexact:
            # Only our own templates add a mask, to keep a divisor from zero.
            is_exact = is_exact and op.generated
        fits = shapes.shape_of(other) == () or shapes.fills_shape(operand.shape, result.shape)
        if is_exact and fits and known.value(other) == NEUTRAL[op.function]:
            return operand
    return None


def move_sign(op: Op) -> None:
    """`-x` for `-1 * x`, and `a - b` for `a + -b`."""
    number, made = walk.numeric(op.args[-1]) if op.args else None, walk.numeric(op.result)
    if not (number and made and number.kinds == {"f"} and len(op.args) == 2):
        return
    if op.function is operator.mul and walk.constant(op.args[0]) == (-1,):
        if number.variants == made.variants:
            op.function, op.args = operator.neg, op.args[1:]
    elif op.function is operator.add and number.is_scalar:
        negated = walk.origin(op.args[1], operator.neg)
        if negated and not walk.regions(*negated.args):
            op.function, op.args = operator.sub, (op.args[0], negated.args[0])
