"""Notice a solver of SciPy's whose answer depends on its callback only through comparisons.

`newton` returns its start if that is a root, and `golden` only ever compares values. Such an answer
is a plain number, which would pass for a constant.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial, wraps
from types import FunctionType, MethodType
from typing import Any

from srcdiff.ops import library
from srcdiff.rules.refusals import opaque_call
from srcdiff.rules.registry import RULES
from srcdiff.tape.watched import memory, nesting, refusals
from srcdiff.tape.watched.values import users_location

CALLBACKS = (FunctionType, MethodType, partial)


def may_be_solver(function: Any) -> bool:
    is_scipys = library.module_of(function).startswith("scipy.")
    return is_scipys and isinstance(function, FunctionType) and not RULES.knows(function)


def solve(call: Callable[..., Any], function: Any, /, *args: Any, **kwargs: Any) -> Any:
    """`call(function, ...)`, with a refusal on each plain number that a callback has steered."""
    sources: dict[Any, list[Any]] = {}

    def observed(callback: Any) -> Any:
        @wraps(callback)
        def run(*given: Any, **named: Any) -> Any:
            value = callback(*given, **named)
            sources.update(refusals.sources_in(value))
            return value

        return run

    def operand(arg: Any) -> Any:
        return observed(arg) if isinstance(arg, CALLBACKS) else arg

    result = call(function, *map(operand, args), **{k: operand(x) for k, x in kwargs.items()})
    if not sources:
        return result
    error = opaque_call(function, users_location())

    def checked(leaf: Any) -> Any:
        return leaf if memory.is_followed(leaf) else refusals.deferred(error, sources, leaf)

    return nesting.mapped(checked, result)
