"""A refusal ends a taped call, even if something catches it on the way.

The function alone would not have raised it. So whatever runs on after an `except Exception`, or
after compiled code has dropped the error, is no longer that function.
"""

from __future__ import annotations

from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, TypeVar

from srcdiff.errors import ForwardNotImplementedError, ReverseNotImplementedError, UnsupportedError

Error = TypeVar("Error", bound=BaseException)
REFUSALS = (UnsupportedError, ForwardNotImplementedError, ReverseNotImplementedError)
#: The first refusal, if there has been one, in the innermost taped call.
_raised: ContextVar[list[BaseException]] = ContextVar("raised")


def remembered(error: Error) -> Error:
    if isinstance(error, REFUSALS) and (raised := _raised.get(None)) == []:
        raised.append(error)
    return error


class Caught:
    """`self[error]` is `error`, on its way into a handler."""

    def __getitem__(self, error: Error) -> Error:
        return remembered(error)


def call_unless_refused(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    raised: list[BaseException] = []
    token = _raised.set(raised)
    try:
        result = function(*args, **kwargs)
    except Exception:
        if not raised:
            raise
    finally:
        _raised.reset(token)
    if raised:
        raise remembered(raised.pop())
    return result
