"""Calls whose operands are nested, made flat so that recorders see only a row of leaves."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from srcdiff.runtime import trees
from srcdiff.tape.watched.values import WATCHED, Path

CONTAINERS = (list, tuple, dict, deque)
SCALARS = frozenset({int, float, bool, complex, str, slice, type(None)})
LEAVES = SCALARS | {np.ndarray, np.float64}
ALL_LEAVES = LEAVES | WATCHED
NUMERIC = ALL_LEAVES - {str, np.ndarray}


class Slot(int):
    """The place of a leaf in the row."""


def leaves(tree: Any) -> Iterator[tuple[Path, Any]]:
    """Each leaf with its path, in order. A container inside itself is not entered again."""

    def visit(node: Any, path: Path, above: tuple[int, ...]) -> Iterator[tuple[Path, Any]]:
        is_leaf = type(node) in ALL_LEAVES or type(node) is Slot
        parts = None if is_leaf else trees.children(node)
        if parts is None:
            yield path, node
        elif id(node) not in above:
            for key, part in parts.items():
                yield from visit(part, (*path, key), (*above, id(node)))

    if type(tree) is tuple and ALL_LEAVES.issuperset(map(type, tree)):
        return (((position,), leaf) for position, leaf in enumerate(tree))
    return visit(tree, (), ())


def mapped(function: Callable[..., Any], tree: Any, *others: Any) -> Any:
    """`trees.map_leaves`, with a quick path for a leaf or a tuple of leaves."""
    if type(tree) in ALL_LEAVES:
        return function(tree, *others)
    if type(tree) is tuple and not others and ALL_LEAVES.issuperset(map(type, tree)):
        return tuple(map(function, tree))
    # The walk is a reference cycle. It must not keep `function`, and so a dropped tape, alive.
    held = [function]
    try:
        return trees.map_leaves(lambda *found: held[0](*found), tree, *others)
    finally:
        held.clear()


def holds_watched(tree: Any) -> bool:
    if isinstance(tree, (list, tuple)):
        classes = set(map(type, tree))
        if classes <= LEAVES or not classes.isdisjoint(WATCHED):
            return not classes <= LEAVES
    return any(type(leaf) in WATCHED for _, leaf in leaves(tree))


def holds_only_numbers(items: Sequence[Any]) -> bool:
    return NUMERIC.issuperset(map(type, items))


def part_at(tree: Any, path: Path) -> Any:
    """A part of a derivative, which may be an array where its value is a list. None is zero."""
    for key in path:
        if tree is None:
            break
        is_attribute = isinstance(key, str) and not isinstance(tree, dict)
        tree = getattr(tree, key) if is_attribute else tree[key]
    return tree


def replaced(tree: Any, parts: dict[Path, Any], path: Path = ()) -> Any:
    """`tree` with other leaves at some paths."""
    if path in parts or (children := trees.children(tree)) is None:
        return parts.get(path, tree)
    return trees.rebuild(tree, {k: replaced(x, parts, (*path, k)) for k, x in children.items()})


def filled(skeleton: Any, row: Sequence[Any]) -> Any:
    """`[Slot(1), 2.0]` becomes `[row[1], 2.0]`."""
    cls = type(skeleton)
    if cls is Slot:
        return row[skeleton]
    if cls in SCALARS:
        return skeleton
    if cls is tuple or cls is list:
        return cls([filled(part, row) for part in skeleton])
    return trees.map_leaves(lambda leaf: row[leaf] if type(leaf) is Slot else leaf, skeleton)


@dataclass(eq=False)
class Flattened:
    """`function`, as a function of the leaves of its operands. The last ones have the `names`."""

    function: Any
    skeletons: list[Any]
    names: tuple[str, ...]
    #: For each leaf, which operand it is a part of.
    operands: list[int]
    #: Makes the error for a function that edits a container, of which it gets only a copy.
    refusal: Callable[[], Exception] | None = None

    def __call__(self, *row: Any) -> Any:
        operands = filled(self.skeletons, row)
        if self.refusal is None:
            return apply(self.function, operands, self.names)
        copies = [x for x, s in zip(operands, self.skeletons, strict=True) if type(s) is not Slot]
        before = [(path, id(leaf)) for path, leaf in leaves(copies)]
        result = apply(self.function, operands, self.names)
        if before != [(path, id(leaf)) for path, leaf in leaves(copies)]:
            raise self.refusal()
        return result


def flattened(
    function: Any, operands: Sequence[Any], names: tuple[str, ...]
) -> tuple[Flattened, list[Any]]:
    """An operand that holds nothing watched stays one leaf."""
    row: list[Any] = []

    def slot(leaf: Any) -> Slot:
        row.append(leaf)
        return Slot(len(row) - 1)

    def skeleton(operand: Any) -> Any:
        if type(operand) in WATCHED or not holds_watched(operand):
            return slot(operand)
        if type(operand) in (list, tuple) and WATCHED.issuperset(map(type, operand)):
            return type(operand)(map(slot, operand))
        return mapped(slot, operand)

    made = Flattened(function, [], names, [])
    for position, operand in enumerate(operands):
        made.skeletons.append(skeleton(operand))
        made.operands += [position] * (len(row) - len(made.operands))
    return made, row


def apply(function: Any, operands: Sequence[Any], names: tuple[str, ...]) -> Any:
    """Call a function, whose last operands are passed by the `names`."""
    count = len(operands) - len(names)
    return function(*operands[:count], **dict(zip(names, operands[count:], strict=True)))
