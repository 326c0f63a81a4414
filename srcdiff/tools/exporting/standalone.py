"""What exported modules hold besides the run-time helpers. It is copied, and never called here.

A definition takes the place of the one of the same name in `srcdiff.errors`.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from types import CodeType
from typing import Any

import numpy as np

__origin__ = "helper"

#: A file's name and a line number.
Location = str


class SrcdiffError(Exception):
    """The derivative cannot be taken for this call."""

    def __init__(self, cause: str, advice: str = "", where: Location | None = None) -> None:
        super().__init__(cause, advice, where)
        self.cause, self.advice, self.where = cause, advice, where

    def __str__(self) -> str:
        return f"{self.where or ''} {self.cause} {self.advice}".strip()


def running_location() -> Location | None:
    """An exported module keeps no table of the original lines."""


def is_array(value: Any, dtype: Any, ndim: int, length_one: tuple[int, ...] = ()) -> bool:
    """Which axes have length 1 matters, since only those are broadcast."""
    if type(value) is not np.ndarray or value.dtype != dtype or value.ndim != ndim:
        return False
    if not length_one:
        return 1 not in value.shape
    return length_one == tuple(axis for axis, length in enumerate(value.shape) if length == 1)


def wrong_kind(name: str, expected: str) -> TypeError:
    return TypeError(
        f"This derivative was made for calls in which `{name}` {expected}. "
        "Export it again with an example of the new kind."
    )


def require_same_length(first: int, second: int, axes: str) -> None:
    """For an operation that would compare them, but whose result the derivative does not need."""
    if first != second:
        raise ValueError(f"The function needs the same length on {axes}, not {first} and {second}.")


def name_of(value: Any) -> Any:
    """Tells functions, classes and dtypes apart, with no need to import them."""
    return getattr(value, "__name__", None) or getattr(value, "name", None)


def has_changed(module: str, variable: str, name: str) -> bool:
    """Whether a global has stopped standing for `name`. It cannot have, if it is not loaded."""
    loaded = sys.modules.get(module)
    return hasattr(loaded, variable) and name_of(getattr(loaded, variable)) != name


def items_of(*containers: Any) -> list[Any]:
    parts = (each.values() if isinstance(each, dict) else each for each in containers)
    return [item for part in parts for item in part]


def inner_code(outer: CodeType, name: str, position: int) -> CodeType:
    """The code of a nested function, by its position among those of the same name."""
    nested = [each for each in outer.co_consts if isinstance(each, CodeType)]
    return [code for code in nested if code.co_name == name][position]


class OneMode:
    """Gives a Jacobian the derivative that was exported with it."""

    def __init__(self, derivative: Callable[..., Any], inputs: Any, forward: bool) -> None:
        self.push = self.pull = derivative
        self.inputs, self.forward = inputs, forward

    def prepare(self, args: Any, kwargs: Any) -> tuple[Any, bool]:
        return self.inputs, self.forward
