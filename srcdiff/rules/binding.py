"""Bind a call's arguments to the parameters of a template or a composite."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from functools import lru_cache
from inspect import Parameter, Signature
from types import BuiltinFunctionType, FunctionType
from typing import Any

import numpy as np

from srcdiff import signatures
from srcdiff.ir import walk
from srcdiff.ir.nodes import Const, Pack, Value, Var
from srcdiff.ir.types import UNKNOWN
from srcdiff.runtime.origins import is_library_module


class Unhandled(Exception):
    """The call has an argument that the rule does not take. The message says which."""


signature_of = lru_cache(maxsize=4096)(signatures.signature_of)


@lru_cache(maxsize=4096)
def parameters_of(body: FunctionType, skip: int) -> Signature:
    """Its signature without the first `skip` parameters, such as a template's result."""
    own = signatures.signature_of(body, follow_wrapped=False) or Signature()
    return Signature(list(own.parameters.values())[skip:])


def is_default(value: Value, parameter: Parameter | None) -> bool:
    if parameter is None or not isinstance(value, Const):
        return False
    if parameter.default is np._NoValue:
        return parameter.name == "keepdims" and value.value is False
    if isinstance(parameter.default, np.ndarray):
        return value.value is parameter.default
    return type(value.value) is type(parameter.default) and value.value == parameter.default


def bind(
    function: Any, wanted: Signature, args: tuple[Value, ...], kwargs: dict[str, Value]
) -> dict[str, Value]:
    """The value of each of `wanted`'s parameters, in order.

    An argument that `wanted` lacks is accepted only if it is the function's own default.
    """
    if not kwargs and len(args) == len(wanted.parameters):
        if all(p.kind <= p.POSITIONAL_OR_KEYWORD for p in wanted.parameters.values()):
            if isinstance(function, (np.ufunc, BuiltinFunctionType)):
                return dict(zip(wanted.parameters, args, strict=True))
    real = signature_of(function)
    if real and not is_library_module(getattr(function, "__module__", None) or "numpy"):
        args, kwargs = complete(real, wanted, args, kwargs)
    known = list(real.parameters.values()) if real else []
    positional = [p for p in wanted.parameters.values() if p.kind <= p.VAR_POSITIONAL]
    if not any(p.kind is p.VAR_POSITIONAL for p in positional):
        # The real function may take by position what the rule takes by name, or not at all.
        names = [p.name for p in known if p.kind <= p.POSITIONAL_OR_KEYWORD]
        if len(args) > max(len(names), len(positional)):
            raise Unhandled(f"{len(args)} positional arguments")
        kwargs = dict(zip(names[len(positional) :], args[len(positional) :], strict=False)) | kwargs
        args = args[: len(positional)]
    if not any(p.kind is p.VAR_KEYWORD for p in wanted.parameters.values()):
        for name in [name for name in kwargs if name not in wanted.parameters]:
            if not is_default(kwargs[name], real.parameters.get(name) if real else None):
                raise Unhandled(f"the argument `{name}`")
        kwargs = {name: value for name, value in kwargs.items() if name in wanted.parameters}
    try:
        bound = wanted.bind(*args, **kwargs)
    except TypeError as error:
        raise Unhandled(f"these arguments ({error})") from None
    bound.apply_defaults()
    return {name: as_value(value) for name, value in bound.arguments.items()}


def bind_tags(
    function: Any, wanted: Signature, operands: Sequence[Value | None], names: Collection[str]
) -> tuple[dict[str, Value], dict[Value, int]]:
    """`bind` a distinct tag for each operand, and give the position of each tag too.

    That tells apart two uses of one value, as in `x @ x`. The last operands have the `names`.
    Only a constant's value is looked at, so any other operand may be None.
    """
    tags = [Const(each.value) if isinstance(each, Const) else Var(UNKNOWN) for each in operands]
    count = len(tags) - len(names)
    bound = bind(function, wanted, tuple(tags[:count]), dict(zip(names, tags[count:], strict=True)))
    return bound, {tag: position for position, tag in enumerate(tags)}


def destinations(
    function: Any, wanted: Signature, operands: Sequence[Value], names: Collection[str]
) -> dict[int, str]:
    """By position, the parameter that each operand goes to, in the order of the parameters."""
    bound, positions = bind_tags(function, wanted, operands, names)
    pairs = ((tag, name) for name, value in bound.items() for tag in walk.leaves(value))
    return {positions[tag]: name for tag, name in pairs if tag in positions}


def complete(
    real: Signature, wanted: Signature, args: tuple[Value, ...], kwargs: dict[str, Value]
) -> tuple[tuple[Value, ...], dict[str, Value]]:
    """A user's function's arguments with its defaults, which its template need not repeat."""
    try:
        bound = real.bind(*args, **kwargs)
    except TypeError as error:
        raise Unhandled(f"these arguments ({error})") from None
    bound.apply_defaults()
    values = tuple(map(as_value, bound.args))
    named = {name: as_value(value) for name, value in bound.kwargs.items()}
    names = list(real.parameters)[: len(values)]
    variadic = any(p.kind is p.VAR_POSITIONAL for p in real.parameters.values())
    if not variadic and set(wanted.parameters) <= set(real.parameters):
        return (), dict(zip(names, values, strict=True)) | named
    return values, named


def as_value(given: Any) -> Value:
    if isinstance(given, Value):
        return given
    if type(given) is tuple:
        return Pack(tuple, tuple(map(as_value, given)))
    if type(given) is dict:
        return Pack(dict, tuple(map(as_value, given.values())), tuple(given))
    return walk.literal(given)
