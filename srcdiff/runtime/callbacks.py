"""Take apart a bound method, a partial or a closure, and make one like it from other parts."""

from __future__ import annotations

import gc
from functools import partial
from types import CellType, CodeType, FunctionType, MethodType
from typing import Any


def bound_into(callback: Any) -> list[Any]:
    if isinstance(callback, MethodType):
        return [callback.__self__]
    if type(callback) is partial:
        return [callback.func, *callback.args, *callback.keywords.values()]
    if isinstance(callback, FunctionType):
        return [*(callback.__closure__ or ()), *(callback.__defaults__ or ())]
    # An empty cell has no referent.
    return gc.get_referents(callback) if isinstance(callback, CellType) else []


def rebound(callback: Any, parts: list[Any]) -> Any:
    """A callback like this one, with other values for what `bound_into` lists."""
    if isinstance(callback, MethodType):
        return MethodType(callback.__func__, *parts)
    if isinstance(callback, CellType):
        return CellType(*parts)
    if isinstance(callback, partial):
        count = 1 + len(callback.args)
        keywords = dict(zip(callback.keywords, parts[count:], strict=True))
        return partial(parts[0], *parts[1:count], **keywords)
    count = len(callback.__closure__ or ())
    defaults, cells = tuple(parts[count:]) or None, tuple(parts[:count])
    made = FunctionType(callback.__code__, callback.__globals__, None, defaults, cells)
    made.__kwdefaults__ = callback.__kwdefaults__
    vars(made).update(vars(callback))
    return made


def with_code(function: FunctionType, code: CodeType) -> FunctionType:
    made = FunctionType(
        code, function.__globals__, None, function.__defaults__, function.__closure__
    )
    made.__kwdefaults__ = function.__kwdefaults__
    return made
