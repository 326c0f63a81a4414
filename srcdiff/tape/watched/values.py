"""What stands in for a number or an array while a tape or an accumulator follows it.

A `Watched` is what the user's code holds, and may be written to. A `Tagged` value is its contents
at one moment, with a tag from each recorder that follows them. Recorders keep only tagged values.
"""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from threading import get_ident
from types import FrameType
from typing import Any
from weakref import WeakSet

import numpy as np

from srcdiff.errors import ORIGINS, Location, location_at, running_location
from srcdiff.runtime.origins import origin_in
from srcdiff.runtime.trees import is_inexact

Array = np.ndarray[Any, Any]
#: Where a number or array is in a nested value.
Path = tuple[Any, ...]


class Key:
    """What a recorder's tags are filed under. Once closed, it does not keep the recorder alive."""

    __slots__ = ("has_lapsed", "has_lent", "order", "recorder", "recording")
    serials = count(1)

    def __init__(self) -> None:
        self.recorder: Any = None
        self.recording = False
        #: Its taped call has returned to compiled code, so any further use of its tags is an error.
        self.has_lapsed = False
        #: A library has been given a read-only view of a constant array while it was open.
        self.has_lent = False
        #: Lower is further out. An accumulator's tangents are recorded by those of a lower order.
        self.order = 0

    def open(self, recorder: Any, order: int) -> None:
        self.recorder, self.recording, self.order = recorder, True, order
        OPEN[self] = get_ident()

    def close(self) -> None:
        self.recorder, self.recording = None, False
        OPEN.pop(self, None)
        SPELLED.pop(self, None)


#: The open recorders, and the thread of each. Operations go by their operands' tags, not by this.
OPEN: dict[Key, int] = {}
#: For each open recorder, what `number_text.py` has noted of the numbers that were made text.
SPELLED: dict[Key, Any] = {}


def is_open_here() -> bool:
    return get_ident() in OPEN.values()


@contextmanager
def unrecorded() -> Iterator[None]:
    """Pause all of this thread's recorders."""
    paused = [key for key, thread in tuple(OPEN.items()) if key.recording and thread == get_ident()]
    for key in paused:
        key.recording = False
    try:
        yield
    finally:
        for key in paused:
            key.recording = True


class Tagged:
    __slots__ = ("raw", "saved", "tags")

    def __init__(self, data: Any, tags: dict[Key, Any]) -> None:
        self.raw, self.tags = data, tags
        #: A backward pass will read `raw`, which must be copied before its memory is written.
        self.saved = False


class ArrayMemory:
    """What the views of one array share."""

    __slots__ = ("array", "is_exposed", "loans", "positions", "saved", "whole")

    def __init__(self, array: Array, whole: Tagged) -> None:
        self.array, self.whole = array, whole
        self.saved: list[Tagged] = []
        #: For each place in memory, the flat position in `array` of the element there.
        self.positions: Array | None = None
        #: What keeps alive each plain view that NumPy has asked for.
        self.loans: WeakSet[Any] | None = None
        #: Whether something can write to it without telling the tape.
        self.is_exposed = False


class Watched:
    """`protocols.py` makes these behave like the number or array in `raw`.

    No slot is called `data` or `value`, which code that unwraps other libraries' arrays looks for.
    """

    __slots__ = ("contents", "memory", "raw", "stamp")

    def __init__(self, data: Any, value: Tagged) -> None:
        self.raw, self.contents = data, value
        self.memory: ArrayMemory | None = None
        #: The memory's value when `contents` was taken. If that has changed, `contents` is stale.
        self.stamp: Tagged | None = None

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """So that `isinstance(x, np.ndarray)` and `isinstance(x, float)` answer as for the data."""
        return type(self.raw)


class WatchedArray(Watched):
    #: Only a view has a `viewed`, which is the array that it was first taken from.
    __slots__ = ("viewed",)
    viewed: Watched
    __hash__ = None  # type: ignore[assignment]


class WatchedNumber(Watched):
    """It cannot be indexed, or NumPy would take it for a sequence and hide the errors it raises."""

    __slots__ = ()


class WatchedSubclass:
    """An instance of a subclass of `ndarray`; see `hooks/subclasses.py`."""

    __slots__ = ("twin", "watched")
    twin: Array
    watched: WatchedArray
    __hash__ = None  # type: ignore[assignment]

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(self.twin)


WATCHED = frozenset({WatchedArray, WatchedNumber})


def watched(value: Tagged) -> Watched:
    data = value.raw
    return WatchedArray(data, value) if type(data) is np.ndarray else WatchedNumber(data, value)


def buffer(array: Array) -> Watched:
    """A constant array that watched values may be stored in."""
    return WatchedArray(array, Tagged(array, {}))


#: The base of every structural zero, which is how `is_known_zero` recognises one.
NOTHING = np.zeros(4)
NOTHING.flags.writeable = False


def known_zero(like: Any) -> Array:
    dtype = np.result_type(like) if is_inexact(like) else np.dtype(float)
    shape = getattr(like, "shape", ())
    return np.ndarray(shape, dtype, NOTHING, strides=(0,) * len(shape))


def is_known_zero(value: Any) -> bool:
    """What `is_zero` means on the tape."""
    if type(value) in (int, float):
        return bool(value == 0)
    return getattr(plain(value), "base", None) is NOTHING


def plain(leaf: Any) -> Any:
    return leaf.raw if type(leaf) in WATCHED else leaf


def replica(array: Array) -> Array:
    """A copy that each `order` of `np.ravel` reads as it does the original."""
    if array.size and 0 in array.strides:
        distinct = array[tuple(slice(None if stride else 1) for stride in array.strides)]
        return np.broadcast_to(distinct.copy("K"), array.shape)
    copy = array.copy("K")
    if copy.ndim > 1 and copy.flags.fnc and not array.flags.f_contiguous:
        copy = np.empty((2, *array.shape), array.dtype, "F")[0]
        copy[...] = array
    return copy


def revived(value: Tagged, below: float = float("inf")) -> Any:
    """`value` as the recorders of an order `below` see it: plain data, if none follows it."""
    tags = {key: tag for key, tag in value.tags.items() if key.recording and key.order < below}
    if not tags:
        return value.raw
    # The new value has no `ArrayMemory`, so nothing would copy it before a write to the original.
    data = replica(value.raw) if type(value.raw) is np.ndarray else value.raw
    return watched(Tagged(data, tags))


def users_frame() -> FrameType | None:
    """The innermost running frame that is not a library's."""
    frame: FrameType | None = sys._getframe(1)
    while frame and origin_in(frame.f_globals) != "user":
        frame = frame.f_back
    return frame


def users_location() -> Location | None:
    frame = users_frame()
    if frame and ORIGINS in frame.f_globals:
        return running_location()
    return frame and location_at(frame.f_code, frame.f_lasti)
