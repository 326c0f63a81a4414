"""Tell the recorders of each test of a watched value, and of each `abs` that meets its kink.

A test has no derivative, but it shows where the path taken may mislead: see `kinks.py` and
`searches.py`.
"""

from __future__ import annotations

import math
import operator
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, lru_cache
from types import CodeType, FrameType
from typing import Any

import numpy as np

from srcdiff.errors import Location, location_at
from srcdiff.nn import relu
from srcdiff.ops import having
from srcdiff.rules.registry import TEMPLATE_PACKAGES
from srcdiff.runtime import arrays
from srcdiff.runtime.origins import is_library_module
from srcdiff.tape.watched.memory import current
from srcdiff.tape.watched.values import WATCHED, Tagged, plain

ORDERINGS, SIGNS = having("tie"), having("sign_of")
EXTREMES = (np.maximum, np.minimum, np.fmax, np.fmin, np.clip)
OTHER_TESTS = (operator.eq, operator.ne, np.equal, np.not_equal, bool, np.any, np.all)
CLOSENESS = (math.isclose, np.isclose, np.allclose, np.array_equal)
NOTED = (*ORDERINGS, *SIGNS, *EXTREMES, *OTHER_TESTS, *CLOSENESS, relu)


@dataclass(slots=True, eq=False)
class Test:
    function: Any
    #: Each is a `Tagged` if it was watched, and otherwise as it was given.
    operands: list[Any]
    keywords: dict[str, Any]
    code: CodeType
    #: Where the user's instruction is in `code`.
    offset: int

    @property
    def difference(self) -> list[Any]:
        """The `a` and `b` for which the test turns on the sign of `a - b`."""
        if self.function in SIGNS:
            return [self.operands[SIGNS[self.function]], 0]
        return [*self.operands, 0][:2]

    @property
    def where(self) -> Location:
        return place_of(self.code, self.code.co_filename, self.offset)


@lru_cache(maxsize=1024)
def place_of(code: CodeType, filename: str, offset: int) -> Location:
    """`filename` is part of the key, since code objects compare equal without it."""
    return location_at(code, offset)


def data_of(operand: Any) -> Any:
    return operand.raw if type(operand) is Tagged else operand


@cache
def is_skipped(module: str) -> bool | None:
    """Whether a frame is a library's. None for that of a rule."""
    of_rules = module.startswith(TEMPLATE_PACKAGES) or module == arrays.__name__
    return None if of_rules else is_library_module(module)


def testing_frame() -> FrameType | None:
    """The user's frame, unless the operation at hand belongs to a built-in rule."""
    frame: FrameType | None = sys._getframe(3)
    while frame and (skipped := is_skipped(frame.f_globals.get("__name__") or "__main__")):
        frame = frame.f_back
    return frame if frame and skipped is False else None


def note(function: Any, operands: tuple[Any, ...], keywords: dict[str, Any]) -> None:
    if "out" in keywords or (frame := testing_frame()) is None:
        return
    test, keys = Test(function, [*operands], keywords, frame.f_code, frame.f_lasti), None
    for position, operand in enumerate(operands):
        if type(operand) in WATCHED:
            test.operands[position] = value = current(operand)
            keys = keys | value.tags if keys else value.tags
    for key in keys or ():
        if key.recording:
            key.recorder.note_test(test, frame)


def noting(function: Any) -> Callable[..., Any]:
    """The method of a watched value that makes a test."""

    def method(self: Any, *others: Any) -> Any:
        note(function, (self, *others), {})
        return function(self.raw, *map(plain, others))

    return method
