"""What a test of a union's class, or for None, tells each side of a branch."""

from __future__ import annotations

import operator
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from srcdiff.ir import syntax, types as t, unions, walk
from srcdiff.ir.nodes import Op, Value, Var
from srcdiff.specialize.state import Context


def narrowest(ctx: Context, value: Value) -> Value:
    """The same value, with the type that the enclosing tests leave it."""
    while isinstance(value, Var) and value in ctx.narrower:
        value = ctx.narrower[value]
    return value


def answers(test: Op, option: t.Type) -> set[bool]:
    """What a test may give for a value of one type."""
    other: Any = walk.constant(test.args[1])
    if other and test.function is isinstance:
        with suppress(TypeError):
            return {issubclass(cls, other[0]) for cls in unions.classes_of(option)}
    if other and test.function in (operator.is_, operator.is_not):
        if isinstance(option, t.Known):
            return {test.function(option.value, other[0])}
        if type(other[0]) not in unions.classes_of(option):
            return {test.function is operator.is_not}
    return {True, False}


@contextmanager
def assuming(ctx: Context, condition: Value, outcome: bool) -> Iterator[None]:
    """Emit one side of a branch."""
    while negation := walk.origin(condition, operator.not_):
        condition, outcome = negation.args[0], not outcome
    test, before = walk.origin(condition, isinstance, operator.is_, operator.is_not), ctx.narrower
    tested = narrowest(ctx, test.args[0]) if test else None
    if test and isinstance(tested, Var) and (union := unions.union_in(tested)):
        left = {option for option in union.options if outcome in answers(test, option)}
        if left and left != union.options:
            ctx.narrower = before | {tested: as_type(ctx, tested, unions.union_of(left))}
    present = ctx.present
    number = walk.numeric(tested)
    if test and isinstance(tested, Var) and number and outcome not in answers(test, t.NONE):
        ctx.present = present | {tested}
        if number.optional and number.is_scalar and not number.may_be_inexact:
            # As an index, None would add an axis.
            ctx.narrower = before | {tested: as_type(ctx, tested, unions.options_of(number)[0])}
    elif outcome and walk.numeric(condition):
        # None is false.
        truth = walk.origin(condition, bool, operator.truth)
        ctx.present = present | {truth.args[0] if truth else condition}
    try:
        yield
    finally:
        ctx.narrower, ctx.present = before, present


def as_type(ctx: Context, var: Var, type_: t.Type) -> Value:
    made = ctx.emit_load(syntax.identity, (var,), type_)
    if isinstance(made, Var):
        made.hint = var.hint
    return made
