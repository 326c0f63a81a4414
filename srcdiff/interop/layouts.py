"""Hosts pass flat lists of tensors, and functions take nested values. A layout links the two.

It is a copy of a nested value with a `Slot` where each tensor was.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from srcdiff.errors import ArgumentError
from srcdiff.runtime import trees

#: Nothing here is public.
__all__: list[str] = []


@dataclass(frozen=True)
class Slot:
    index: int
    #: It stands for that array's zero tangent.
    is_zero: bool = False


@dataclass(frozen=True)
class Spec:
    """What is known of an array before it is computed. A length, or the shape, may be None."""

    shape: tuple[int | None, ...] | None
    dtype: np.dtype[Any]

    @property
    def is_floating(self) -> bool:
        return self.dtype.kind in "fc"

    def admits(self, array: Any) -> bool:
        shape = array.shape if self.shape is None else self.shape
        if len(shape) != array.ndim or not np.can_cast(array.dtype, self.dtype, "same_kind"):
            return False
        return all(n in (None, m) for n, m in zip(shape, array.shape, strict=True))


def map_leaves(function: Callable[[Any], Any], tree: Any, stop: Callable[[Any], bool]) -> Any:
    """Like `trees.map_leaves`, but whatever passes `stop` is a leaf, though it has attributes."""
    made: dict[int, Any] = {}

    def visit(node: Any) -> Any:
        parts = None if stop(node) or callable(node) else trees.children(node)
        if parts is None:
            return function(node)
        if isinstance(node, tuple):
            return trees.rebuild(node, {key: visit(part) for key, part in parts.items()})
        if id(node) not in made:
            made[id(node)] = trees.shell(node)
            trees.fill(made[id(node)], {key: visit(part) for key, part in parts.items()})
        return made[id(node)]

    return visit(tree)


def is_slot(node: Any) -> bool:
    return isinstance(node, Slot)


def copied(leaf: Any) -> Any:
    return leaf.copy(order="K") if isinstance(leaf, np.ndarray) else leaf


def split(tree: Any, is_tensor: Callable[[Any], bool]) -> tuple[Any, list[Any]]:
    """The layout of `tree`, which later writes to `tree` do not affect, and its tensors."""
    tensors: list[Any] = []

    def take(leaf: Any) -> Any:
        if not is_tensor(leaf):
            return copied(leaf)
        tensors.append(leaf)
        return Slot(len(tensors) - 1)

    return map_leaves(take, tree, is_tensor), tensors


def fill(layout: Any, values: Sequence[Any]) -> Any:
    """The inverse of `split`. The result shares no array with the layout."""

    def put(leaf: Any) -> Any:
        if not is_slot(leaf):
            return copied(leaf)
        return trees.zero_or_none(values[leaf.index]) if leaf.is_zero else values[leaf.index]

    return map_leaves(put, layout, is_slot)


def leaves(layout: Any) -> list[Any]:
    found: list[Any] = []
    map_leaves(found.append, layout, is_slot)
    return found


def slots(layout: Any) -> set[int]:
    return {leaf.index for leaf in leaves(layout) if is_slot(leaf) and not leaf.is_zero}


def gather(layout: Any, tree: Any) -> dict[int, Any]:
    """By the index of each slot, what `tree` has in its place."""
    if is_slot(layout):
        return {} if layout.is_zero else {layout.index: tree}
    parts = trees.children(layout)
    if parts is None or not slots(layout):
        return {}
    theirs = trees.children(tree)
    if theirs is None or theirs.keys() != parts.keys():
        entries = "" if theirs is None else f" with the entries {list(theirs)}"
        raise ArgumentError(
            f"The result has a {type(tree).__name__}{entries}, where `out` has a "
            f"{type(layout).__name__} with the entries {list(parts)}.",
            "Give `out` the structure of the function's result.",
        )
    return {i: x for key, part in parts.items() for i, x in gather(part, theirs[key]).items()}


def tangent_layout(layout: Any, places: dict[int, int]) -> Any:
    """The layout of a tangent. `places` says where each slot's is; all else has tangent zero."""

    def tangent(leaf: Any) -> Any:
        if not is_slot(leaf):
            return trees.zero_or_none(leaf)
        is_given = leaf.index in places and not leaf.is_zero
        return Slot(places[leaf.index]) if is_given else Slot(leaf.index, is_zero=True)

    return map_leaves(tangent, layout, is_slot)
