"""`vmap` as a loop, in plain Python so that it can be differentiated."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from srcdiff.errors import ArgumentError, running_location
from srcdiff.runtime import trees
from srcdiff.runtime.arguments import holds_only_numbers

NUMBERS = (np.ndarray, np.generic, int, float, complex)


def mapped(
    function: Callable[..., Any], in_axes: Any, out_axes: Any, /, *args: Any, **kwargs: Any
) -> Any:
    return stacked(each_result(function, in_axes, *args, **kwargs), out_axes)


def each_result(function: Callable[..., Any], in_axes: Any, /, *args: Any, **kwargs: Any) -> Any:
    axes = in_axes if isinstance(in_axes, tuple) else (in_axes,) * len(args)
    count = arrays_length(args, axes) if are_arrays(args, axes) else batch_length(args, in_axes)
    batches = [members_first(args[place], axes[place]) for place in range(len(args))]
    results = []
    for index in range(count):
        members = [member(batches[place], axes[place], index) for place in range(len(args))]
        results.append(function(*members, **kwargs))
    return results


def vmap(f: Any, in_axes: Any = 0, out_axes: Any = 0, **keywords: Any) -> Callable[..., Any]:
    """What the compiler takes for `srcdiff.vmap` inside a function, whose keywords then hold."""
    axes = tuple(in_axes) if isinstance(in_axes, list) else in_axes
    return lambda *args, **kwargs: mapped(f, axes, out_axes, *args, **kwargs)


def of_members(function: Callable[..., Any], args: tuple[Any, ...], axes: tuple[Any, ...]) -> Any:
    """The function, with the arguments that all members share filled in."""
    places = [place for place in range(len(args)) if axes[place] is not None]

    def for_one(*members: Any) -> Any:
        given = list(args)
        for position in range(len(places)):
            given[places[position]] = members[position]
        return function(*given)

    return for_one


def axis_for(axes: Any, key: Any) -> Any:
    """An axis holds for all of a container, unless it is a container itself."""
    return axes[key] if isinstance(axes, (tuple, list, dict)) else axes


def members_first(tree: Any, axis: Any) -> Any:
    """A copy, which the function may write to, with each array's batch axis first."""
    if axis is None:
        return tree
    if isinstance(tree, np.ndarray) or (isinstance(tree, list) and is_table(tree)):
        return np.array(tree if axis == 0 else np.moveaxis(np.asarray(tree), axis, 0))
    return with_parts(tree, lambda key, part: members_first(part, axis_for(axis, key)))


def member(tree: Any, axis: Any, index: int) -> Any:
    if axis is None:
        return tree
    if isinstance(tree, np.ndarray):
        return tree[index]
    return with_parts(tree, lambda key, part: member(part, axis_for(axis, key), index))


def with_parts(tree: Any, change: Callable[[Any, Any], Any]) -> Any:
    # The compiler follows the built-in containers best where they are spelled out.
    if type(tree) is tuple:
        return tuple([change(place, tree[place]) for place in range(len(tree))])
    if type(tree) is list:
        return [change(place, tree[place]) for place in range(len(tree))]
    if type(tree) is dict:
        return {key: change(key, tree[key]) for key in tree}
    parts = trees.children(tree)
    if parts is None:
        return tree
    return trees.rebuild(tree, {key: change(key, part) for key, part in parts.items()})


def stacked(results: list[Any], axis: Any) -> Any:
    first = results[0]
    if axis is None or first is None:
        return first
    if isinstance(first, NUMBERS):
        return in_one_array(results, axis)

    def part(key: Any, like: Any) -> Any:
        is_item = isinstance(first, (tuple, list, dict))
        column = [each[key] if is_item else getattr(each, key) for each in results]
        own = axis_for(axis, key)
        is_plain = isinstance(like, NUMBERS) and own is not None
        return in_one_array(column, own) if is_plain else stacked(column, own)

    return with_parts(first, part)


def in_one_array(results: list[Any], axis: int) -> Any:
    return np.array(results) if axis == 0 else np.moveaxis(np.array(results), 0, axis)


def is_table(value: Any) -> bool:
    """A list of numbers counts as an array."""
    return type(value) is list and len(value) > 0 and holds_only_numbers(value)


def are_arrays(args: tuple[Any, ...], axes: tuple[Any, ...]) -> bool:
    """Whether plain arrays are mapped, along axes that they have. The compiler can tell."""
    if len(args) != len(axes):
        return False
    count = 0
    for place in range(len(args)):
        arg, axis = args[place], axes[place]
        if axis is not None:
            is_array = isinstance(arg, np.ndarray) and isinstance(axis, int)
            if not (is_array and -arg.ndim <= axis < arg.ndim):
                return False
            count += 1
    return count > 0


def arrays_length(args: tuple[Any, ...], axes: tuple[Any, ...]) -> int:
    """`batch_length`, in a form that a kernel can hold."""
    lengths = [args[i].shape[axes[i]] for i in range(len(args)) if axes[i] is not None]
    count: int = lengths[0]
    if count == 0:
        raise ArgumentError("The batch is empty, so `vmap` has no results to stack.")
    for length in lengths[1:]:
        if length != count:
            raise ArgumentError("The batch axes of `vmap` differ in length.")
    return count


def batch_length(args: tuple[Any, ...], in_axes: Any) -> int:
    """The length that all batch axes have."""
    lengths: dict[int, str] = {}

    def visit(tree: Any, axis: Any, name: str) -> None:
        parts = None if is_table(tree) else trees.children(tree)
        if axis is None:
            return
        if isinstance(axis, (tuple, list, dict)):
            if parts is None or parts.keys() != (trees.children(axis) or {}).keys():
                refuse(f"`in_axes` holds {axis!r:.60}, which is not laid out like {name}.")
        elif isinstance(tree, np.ndarray) or is_table(tree) or (parts is None and "[" not in name):
            if not -np.ndim(tree) <= axis < np.ndim(tree):
                has = f"the shape {np.shape(tree)}" if np.ndim(tree) else "no axes"
                refuse(f"`in_axes` maps axis {axis} of {name}, which has {has}.")
            if not (isinstance(tree, np.ndarray) or is_table(tree)):
                refuse(
                    f"`in_axes` maps {name}, which is a {type(tree).__name__} and no NumPy array."
                )
            lengths.setdefault(np.shape(tree)[axis], name)
        for key, part in (parts or {}).items():
            visit(part, axis_for(axis, key), f"{name}[{key!r}]")

    if isinstance(in_axes, tuple) and len(in_axes) != len(args):
        refuse(
            f"`in_axes` has {len(in_axes)} entries, but there are {len(args)} positional arguments."
        )
    for place, arg in enumerate(args):
        visit(arg, axis_for(in_axes, place), f"argument {place}")
    if len(lengths) > 1:
        found = " and ".join(f"{length} in {name}" for length, name in lengths.items())
        refuse(f"The batch axes differ in length: {found}.")
    if not any(lengths):
        cause = (
            "The batch is empty" if lengths else "No positional argument has an array to map over"
        )
        raise ArgumentError(f"{cause}, so `vmap` has no results to stack.", "", running_location())
    return next(iter(lengths))


def refuse(cause: str) -> None:
    advice = "`in_axes` gives each argument's batch axis, or None for one that all calls share."
    raise ArgumentError(cause, advice, running_location())
