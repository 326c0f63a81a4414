"""The call that a version is compiled for."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from srcdiff.externals.paths import Path


@dataclass(frozen=True)
class Call:
    callee: Any
    args: tuple[Any, ...]
    #: The names of the last arguments, if they are passed by keyword.
    keywords: tuple[str, ...] = ()
    #: Positions in `args`.
    wrt: tuple[int, ...] = ()
    #: For a call bound at run time, the test of whether a leaf is active.
    is_active: Callable[[Any], bool] | None = None
    #: The version will be compiled to machine code, which needs every rank.
    is_native: bool = False
    #: Whether the tape takes over a call that cannot be compiled.
    may_tape: bool = False
    #: Containers whose keys or lengths have kept changing, and so are data and not structure.
    varying: frozenset[Path] = frozenset()


class AnyReal:
    """An example argument that means any float or float array, for the general version."""
