"""The registry of lowerings, and the helpers with which they read their operands.

A lowering takes the builder, then the function's own parameters. It raises `NotLowered` for a way
of calling that it does not know, before it has written to any of the user's arrays.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

from srcdiff.ir.nodes import Const
from srcdiff.native.formulas import Affine
from srcdiff.native.formulas.elements import Array, NotLowered, cast, dtype_of

F = TypeVar("F", bound=Callable[..., Any])
LOWERINGS: dict[Any, Callable[..., Any]] = {}


def lowers(*functions: Any) -> Callable[[F], F]:
    def register(lowering: F) -> F:
        # Otherwise the lowering that wins would depend on the order of imports.
        assert LOWERINGS.keys().isdisjoint(functions), LOWERINGS.keys() & functions
        LOWERINGS.update(dict.fromkeys(functions, lowering))
        return lowering

    return register


def named(module: Any, names: str) -> list[Any]:
    return [getattr(module, name) for name in names.split()]


def require(condition: object) -> None:
    if not condition:
        raise NotLowered


def literal(value: Any) -> Any:
    """The Python value of an operand that has to be known while compiling."""
    if isinstance(value, (tuple, list)):
        return tuple(map(literal, value))
    if isinstance(value, Affine):
        require(value.fixed is not None)
        return value.fixed
    require(value is None or isinstance(value, (Const, bool, int, float, str)))
    return value.value if isinstance(value, Const) else value


def axes_of(axis: Any, rank: int) -> list[int]:
    given = literal(axis)
    axes = range(rank) if given is None else given if isinstance(given, tuple) else [given]
    require(all(-rank <= each < rank for each in axes))
    require(len(found := [each % rank for each in axes]) == len(set(found)))
    return found


def axis_of(axis: Any, rank: int, flattens: bool = False) -> int:
    """For a function that `flattens` its operand when the axis is None, a vector needs none."""
    axis = 0 if flattens and axis is None and rank == 1 else axis
    require(isinstance(literal(axis), int))
    return axes_of(axis, rank)[0]


def integer(value: Any) -> Affine:
    """An operand that is a count or a position."""
    if isinstance(value, int):
        return Affine(value)
    require(hasattr(value, "type") or isinstance(value, Affine))
    require(not isinstance(value, Array) and "int" in dtype_of(value))
    return Affine.of(cast(value, "int64"))


def integers(value: Any) -> tuple[Affine, ...]:
    return tuple(map(integer, value if isinstance(value, (tuple, list)) else [value]))
