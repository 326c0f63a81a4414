"""Run a library's Python source on the tape, where the function has no rule.

If that fails, the library is called on plain values, and refuses only if its result turns out to
need a derivative. So a statistic that is only printed never stands in the way.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

from srcdiff.ops import writes
from srcdiff.rules import libraries
from srcdiff.rules.refusals import opaque_call
from srcdiff.runtime import trees
from srcdiff.runtime.origins import is_library_module
from srcdiff.tape.watched import dispatch, nesting, refusals
from srcdiff.tape.watched.values import users_location

Function = Callable[..., Any]
#: A function with one of these parameters may draw random numbers, so it cannot be called twice.
SEEDS = frozenset({"rng", "random_state", "seed"})
_is_inside = ContextVar("is_inside", default=False)


def call(followed: Function, plain: Function, callee: Any, /, *args: Any, **kwargs: Any) -> Any:
    """`followed` runs the source of `callee` with hooks, and `plain` calls it without."""
    operands = (callee, *args, *kwargs.values())
    if not any(map(holds_followed, operands)):
        return plain(*args, **kwargs)
    if _is_inside.get():
        return followed(*args, **kwargs)
    if may_overwrite(callee, args, kwargs):
        return plain(*args, **kwargs)
    token = _is_inside.set(True)
    try:
        return refusals.call_in_own_scope(followed, *args, **kwargs)
    except Exception as error:
        if may_draw(callee) or any(map(is_holder, operands)):
            refusals.remembered(error)
            raise
    finally:
        _is_inside.reset(token)
    return plain(*args, **kwargs)


def may_overwrite(callee: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool:
    inputs, options, _ = writes.split_out(callee, args, kwargs)
    has_fewer = len(inputs) + len(options) < len(args) + len(kwargs)
    return has_fewer or bool(writes.written(callee, args, kwargs))


def call_compiled(plain: Function, callee: Any, /, *args: Any, **kwargs: Any) -> Any:
    """The library's own compiled helpers may write their results into an operand."""
    if _is_inside.get() and dispatch.follows_any((args, kwargs)):
        raise opaque_call(callee, users_location())
    return plain(*args, **kwargs)


def may_draw(callee: Any) -> bool:
    function = libraries.python_of(callee)
    return function is None or not SEEDS.isdisjoint(inspect.signature(function).parameters)


def holds_followed(value: Any, depth: int = 3) -> bool:
    if type(value) in nesting.ALL_LEAVES:
        return dispatch.follows_any(value)
    return dispatch.follows_any(value) or is_holder(value, depth)


def is_holder(value: Any, depth: int = 3) -> bool:
    """Whether a library's object, method or closure has a followed value among its parts."""
    if type(value) in nesting.ALL_LEAVES or isinstance(value, type) or not depth:
        return False
    if isinstance(value, (tuple, list)):
        return any(is_holder(item, depth - 1) for item in value[:8])
    if inspect.ismethod(value):
        return holds_followed(value.__self__, depth)
    if inspect.isfunction(value):
        parts = [cell.cell_contents for cell in value.__closure__ or () if is_filled(cell)]
    elif is_library_module(type(value).__module__) and not inspect.ismodule(value):
        parts = list(trees.attributes(value).values())
    else:
        return False
    return any(holds_followed(part, depth - 1) for part in parts)


def is_filled(cell: Any) -> bool:
    return bool(cell != type(cell)())
