"""What stands for a derivative that a function makes, for as long as it only calls it.

No instance is ever built; see `driver/callbacks/on_the_spot.py`.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any


class Unbuilt:
    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return built(self) if kwargs else called(self, *args)

    def __getattr__(self, name: str) -> Any:
        return built(self)


def called(derivative: Unbuilt, /, *args: Any) -> Any:
    """The call, inlined. Only the compiler can tell."""
    raise NotImplementedError


def built(derivative: Unbuilt) -> Any:
    """Makes the compiler start again with the real derivative."""
    raise NotImplementedError


def sole_result(function: Callable[..., Any], /, *args: Any) -> Any:
    return function(*args)[0]
