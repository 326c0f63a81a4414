"""`only=`: which floating leaves of the arguments in `wrt` are differentiated."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from srcdiff.errors import ArgumentError
from srcdiff.runtime import trees


@dataclass(frozen=True)
class Choice:
    """The arguments of one call that are in `wrt`, and a flag for each of their floating leaves."""

    inputs: tuple[Any, ...]
    flags: tuple[list[bool], ...]
    #: Whether `wrt` is a tuple.
    several: bool
    #: Where the derivative is in the result: "all", "first", "second", "pullback" or "nowhere".
    place: str
    #: How often the structure of the inputs is nested there, which for a Hessian is twice.
    depth: int


def call_selected(selection: Any, /, *args: Any, **kwargs: Any) -> Any:
    """A higher order inlines this, and takes the two steps around the call to move references."""
    derivative, given, choice = prepare(selection, args, kwargs)
    return finish(choice, derivative(*given, **kwargs))


def prepare(selection: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    return selection(args, kwargs)


def finish(choice: Choice, result: Any) -> Any:
    match choice.place:
        case "all":
            return masked(choice, result, choice.depth)
        case "first":
            return masked(choice, result[0]), result[1]
        case "second":
            return result[0], masked(choice, result[1])
        case "pullback":
            return result[0], partial(pull_selected, choice, result[1])
    return result


def pull_selected(choice: Choice, pullback: Callable[[Any], Any], seed: Any) -> Any:
    return masked(choice, pullback(seed))


def masked(choice: Choice, derivative: Any, depth: int = 1) -> Any:
    """A derivative with None in the slot of each leaf that is not chosen."""

    def kept(flags: Any, leaf: Any, slot: Any) -> Any:
        if not (trees.is_inexact(leaf) and next(flags)):
            return None
        return masked(choice, slot, depth - 1) if depth > 1 else slot

    given = derivative if choice.several else (derivative,)
    try:
        rows = zip(choice.inputs, choice.flags, given, strict=True)
        made = tuple(trees.map_leaves(partial(kept, iter(f)), x, part) for x, f, part in rows)
    except ValueError:
        # A Jacobian has the structure of the inputs once for each array of the result.
        if not (parts := trees.children(derivative)):
            raise ArgumentError("`only` cannot pick from a list of numbers in a matrix.") from None
        return trees.rebuild(derivative, {key: masked(choice, x) for key, x in parts.items()})
    return made if choice.several else made[0]


def with_zeros(value: Any, flags: list[bool], tangent: Any) -> Any:
    """A tangent that is zero in each leaf that is not chosen, whatever was given there."""
    chosen = iter(flags)

    def filled(leaf: Any, given: Any) -> Any:
        return trees.zero_or_none(leaf) if trees.is_inexact(leaf) and not next(chosen) else given

    return tangent if all(flags) else trees.map_leaves(filled, value, tangent)
