"""Run a derivative or a pullback that needs attention when it ends."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from srcdiff.backend.loader import note_reversed_line
from srcdiff.errors import Location
from srcdiff.ir.nodes import Value
from srcdiff.options import Options, Product
from srcdiff.runtime import finite
from srcdiff.specialize.state import Context, intrinsic

Function = Callable[..., Any]


def needs_supervision(options: Options) -> bool:
    return options.check_finite or options.product is Product.VJP


def supervised(
    options: Options, where: Location | None, call: Function, /, *args: Any, **kwargs: Any
) -> Any:
    if options.product is Product.VJP:
        value, pullback = call(*args, **kwargs)
        if options.check_finite:
            pullback = partial(checked, lambda result: result, where, pullback)
        return value, partial(with_note, pullback)
    return checked(partial(derivative_in, options), where, partial(call, *args, **kwargs))


def derivative_in(options: Options, result: Any) -> Any:
    if options.product in (Product.VALUE_AND_GRADIENT, Product.VALUE_AND_TANGENT):
        return result[1]
    return result[0] if options.has_aux else result


def checked(select: Function, where: Location | None, call: Function, /, *args: Any) -> Any:
    """Raise `NonFiniteError` unless the part of the result that is selected is finite."""
    births = finite.Births()
    token = finite.CURRENT.set(births)
    try:
        result = call(*args)
    finally:
        finite.CURRENT.reset(token)
    births.require_finite(select(result), where)
    return result


def with_note(call: Function, /, *args: Any, **kwargs: Any) -> Any:
    try:
        return call(*args, **kwargs)
    except Exception as error:
        note_reversed_line(error)
        raise


# A higher order differentiates the pullback itself, and does its own checking.


@intrinsic(with_note)
def skip_note(ctx: Context, call: Value, *args: Value) -> Value:
    return ctx.call(call, *args)


@intrinsic(checked)
def skip_check(ctx: Context, select: Value, where: Value, call: Value, *args: Value) -> Value:
    return ctx.call(call, *args)
