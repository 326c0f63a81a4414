"""When a refusal is raised.

A refusal ends a taped call even if something catches it, such as an `except Exception`: the plain
function would never have taken that path. A deferred refusal waits until a derivative is needed.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from contextvars import ContextVar
from traceback import walk_tb
from typing import Any, TypeVar

import numpy as np

from srcdiff.errors import (
    ForwardNotImplementedError,
    InternalError,
    Location,
    ReverseNotImplementedError,
    SrcdiffError,
    UnsupportedError,
)
from srcdiff.runtime import trees
from srcdiff.runtime.origins import origin_in
from srcdiff.tape.watched import memory, nesting
from srcdiff.tape.watched.values import OPEN, WATCHED, Key, Tagged, plain, users_location, watched

Error = TypeVar("Error", bound=BaseException)
REFUSALS = (UnsupportedError, ForwardNotImplementedError, ReverseNotImplementedError)
#: Python's complaint about a watched value, where the plain one would have done.
NEEDS_THE_REAL_THING = re.compile(
    r"(?=.*Watched(Array|Number)).*(bytes-like|buffer|descriptor|conversion from)"
)
#: The first refusal, if there has been one, in the innermost taped call.
_raised: ContextVar[list[BaseException]] = ContextVar("raised")


def sources_in(tree: Any) -> dict[Key, list[Any]]:
    """The tags of the watched leaves, for each recorder that is recording."""
    sources: dict[Key, list[Any]] = {}
    for leaf in (leaf for _, leaf in nesting.leaves(tree) if type(leaf) in WATCHED):
        for key, tag in memory.current(leaf).tags.items():
            if key.recording:
                sources.setdefault(key, []).append(tag)
    return sources


def deferred(error: SrcdiffError, sources: dict[Key, list[Any]], result: Any) -> Any:
    """`result`, tagged to raise `error` if its derivative in one of the `sources` is needed."""

    def tagged(leaf: Any) -> Any:
        if not trees.is_inexact(leaf):
            return leaf
        if type(leaf) not in WATCHED and type(leaf) not in (float, complex, np.ndarray):
            if not isinstance(leaf, np.generic):
                raise error
        own = dict(memory.current(leaf).tags) if type(leaf) in WATCHED else {}
        value = Tagged(plain(leaf), own)
        for key, tags in sources.items():
            key.recorder.note_refusal(error, tags, value)
        return watched(value)

    return nesting.mapped(tagged, result)


def remembered(error: Error) -> Error:
    """`error`. If it is the first refusal in a taped call, the call raises it when it ends."""
    if (raised := _raised.get(None)) == []:
        if refusal := error if isinstance(error, REFUSALS) else refusal_behind(error):
            raised.append(refusal)
    return error


def refusal_behind(error: BaseException | None) -> UnsupportedError | None:
    """The refusal to raise in place of an error that a plain value would not have caused."""
    if error and isinstance(error.__cause__, UnsupportedError) and not isinstance(error, REFUSALS):
        # A library has put an error of its own in its place, as `scipy.sparse` does.
        return error.__cause__
    if type(error) is ValueError and "read-only" in str(error):
        if any(key.has_lent for key in tuple(OPEN)):
            cause = "This writes to an array through a plain view, which the tape cannot follow."
            return UnsupportedError(cause, "Write to the array itself.", place_of(error))
    if type(error) is not TypeError or not NEEDS_THE_REAL_THING.search(str(error)):
        return None
    return UnsupportedError(
        f"Code written in C needs a true float or array, not a watched one: {error}.",
        "Use NumPy's functions. For a constant, pass srcdiff.stop_gradient of it.",
        place_of(error) or users_location(),
    )


def raise_if_crash(error: Exception) -> None:
    """An error of the backward pass is srcdiff's own, unless a user's template raised it."""
    if isinstance(error, (SrcdiffError, np.linalg.LinAlgError)) or place_of(error):
        return
    raise InternalError(
        f"The tape's backward pass failed, which is a fault of srcdiff's own ({error!r}).",
        "Please report it. Meanwhile, spell the code another way, or give the function a rule.",
        users_location(),
    ) from error


def place_of(error: BaseException) -> Location | None:
    """The innermost line of a user's that an exception has passed."""
    place = None
    for frame, line in walk_tb(error.__traceback__):
        if origin_in(frame.f_globals) == "user":
            place = Location(frame.f_code.co_filename, line, frame.f_code.co_name)
    return place


class Caught:
    """`self[error]` is `error`, on its way into a handler."""

    def __getitem__(self, error: Error) -> Error:
        return remembered(error)


def call_unless_refused(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    try:
        return call_in_own_scope(function, *args, **kwargs)
    except REFUSALS as refusal:
        remembered(refusal)
        raise


def call_in_own_scope(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Raise the call's first refusal, even if it was caught. The caller may still catch it."""
    raised: list[BaseException] = []
    token = _raised.set(raised)
    try:
        result = function(*args, **kwargs)
    except Exception as error:
        remembered(error)
        if not raised:
            raise
    finally:
        _raised.reset(token)
    if raised:
        raise raised.pop()
    return result
