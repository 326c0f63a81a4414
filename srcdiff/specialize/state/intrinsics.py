"""The table of functions that the specialiser carries out itself."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeVar

from srcdiff.ir.nodes import Args, Keywords, Value
from srcdiff.ir.types import Type
from srcdiff.ops.library import is_hashable
from srcdiff.specialize.state.context import Context

#: Takes the context and the call's operands. Returning None leaves the call to the general case.
Handler = Callable[..., Value | None]
H = TypeVar("H", bound=Handler)


@dataclass(frozen=True)
class Extension:
    """What an adapter in `interop` teaches the specialiser. Both give None for others' values."""

    #: Sees every call of a known function first.
    call: Callable[[Context, Any, Args, Keywords], Value | None]
    result_type: Callable[[Any, Args], Type | None]


EXTENSIONS: list[Extension] = []
_handlers: dict[Any, tuple[Handler, bool]] = {}


def intrinsic(*functions: Any, pass_function: bool = False) -> Callable[[H], H]:
    """Register a handler. With `pass_function`, it takes the function after the context."""

    def register(handler: H) -> H:
        for function in functions:
            assert function not in _handlers, "which handler wins would depend on imports"
            _handlers[function] = handler, pass_function
        return handler

    return register


def try_intrinsic(
    ctx: Context, function: Any, args: tuple[Value, ...], kwargs: dict[str, Value]
) -> Value | None:
    if function is getattr(sys.modules.get("numba"), "prange", try_intrinsic) and not kwargs:
        # Kernels find out for themselves which loops threads can share.
        return ctx.apply(range, *args)
    if not is_hashable(function) or function not in _handlers:
        return None
    handler, pass_function = _handlers[function]
    operands = (ctx, function, *args) if pass_function else (ctx, *args)
    return handler(*operands, **kwargs) if takes(handler, len(operands), *kwargs) else None


@cache
def takes(handler: Handler, count: int, /, *keywords: str) -> bool:
    try:
        inspect.signature(handler).bind(*range(count), **dict.fromkeys(keywords))
    except TypeError:
        return False
    return True
