"""Between nested values and the rows of a matrix."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from srcdiff.runtime import trees
from srcdiff.runtime.arguments import holds_only_numbers
from srcdiff.runtime.jacobians import map_arrays

Array = np.ndarray[Any, Any]


def paired(like: Any, other: Any) -> Iterator[tuple[Any, Any]]:
    """Each number or array that a Jacobian has rows or columns for, with its counterpart."""
    if trees.is_inexact(like):
        yield like, other
        return
    is_array = type(like) is list and holds_only_numbers(like)
    parts = trees.children(like) or {}
    theirs = trees.matching_children(parts, like, other) if parts else {}
    for key, part in parts.items():
        yield from paired(as_floats(part) if is_array else part, theirs[key])


def as_floats(item: Any) -> Any:
    return list(item) if isinstance(item, (list, tuple)) else item * 1.0


class Layout:
    """The numbers of a nested value, in one row."""

    def __init__(self, tree: Any) -> None:
        self.tree = tree
        #: Most often it is one array, or for the inputs a tuple of one, which needs no walk.
        self.array: Any = None
        only = tree[0] if type(tree) is tuple and len(tree) == 1 else tree
        if type(only) is np.ndarray and only.dtype.kind == "f":
            self.array, self.size, self.dtype = only, only.size, only.dtype
            return
        leaves = [np.asarray(leaf) for leaf, _ in paired(tree, None)]
        self.size = sum([leaf.size for leaf in leaves])
        self.dtype = np.result_type(*leaves, 0.0)

    def split(self, rows: Array, axis: int | None) -> Any:
        """Such a value for each of the `rows`, along a first or last axis, or for the one row."""
        start = 0

        def take(like: Any) -> Any:
            nonlocal start
            if isinstance(like, (list, tuple)):
                return [take(as_floats(item)) for item in like]
            leaf = np.asarray(like)
            piece, start = rows[:, start : start + leaf.size], start + leaf.size
            piece = piece.real if leaf.dtype.kind != "c" else piece
            if axis is None:
                return trees.cast_like(piece.reshape(leaf.shape), like)
            piece = piece.T.reshape(*leaf.shape, len(rows)) if axis else piece
            return (piece if axis else piece.reshape(len(rows), *leaf.shape)).astype(
                leaf.dtype, copy=False
            )

        if self.array is None:
            return map_arrays(take, self.tree)
        return take(self.array) if self.array is self.tree else (take(self.array),)

    def joined(self, given: Any, count: int, axis: int | None) -> Array:
        """The rows for derivatives that are laid out as `split` gives them."""
        pieces = self.pieces(given, count, axis, ())
        return np.concatenate(pieces, -1) if pieces[1:] else pieces[0]

    def pieces(
        self, given: Any, count: int, axis: int | None, lead: tuple[int, ...]
    ) -> list[Array]:
        """Each leaf's part of those rows, behind the `lead` axes that the leaves have first."""
        pieces = []
        is_plain = self.array is self.tree and self.array is not None
        for leaf, part in [(self.tree, given)] if is_plain else paired(self.tree, given):
            shape = np.shape(leaf)
            size, own = math.prod(shape), (count,) * (axis is not None)
            whole = (*lead, *shape, *own) if axis else (*lead, *own, *shape)
            if part is None or np.ndim(part) < len(whole):
                # It has no derivative, or one that no seed reaches.
                pieces.append(np.zeros((*lead, count, size), np.result_type(leaf)))
            elif np.shape(part) != whole:
                raise ValueError(f"a derivative has the shape {np.shape(part)} and not {whole}")
            elif axis:
                pieces.append(part.reshape(*lead, size, count).swapaxes(-1, -2))
            else:
                pieces.append(np.reshape(part, (*lead, count, size)))
        return pieces or [np.zeros((*lead, count, 0))]


class Seeds:
    """Directions that each have a colour, and are zero at the entries of all other colours."""

    def __init__(self, colours: Array, weights: Array | float = 1.0) -> None:
        """A negative colour is in no direction."""
        self.colours, self.weights = colours, np.broadcast_to(weights, colours.shape)
        self.count = int(colours.max(initial=-1)) + 1
        #: If the directions have no more elements than this, they are kept for the next call.
        self.room = 1 << 20
        self.kept: dict[tuple[int, int, int | None], Array] = {}

    def rows(self, start: int, stop: int, axis: int | None) -> Array:
        """Some of the directions, in the order in memory that suits a batch along `axis`."""
        if (rows := self.kept.get((start, stop, axis))) is None:
            rows = np.zeros((stop - start, len(self.colours)), order="F" if axis else "C")
            (chosen,) = np.nonzero((start <= self.colours) & (self.colours < stop))
            rows[self.colours[chosen] - start, chosen] = self.weights[chosen]
            if self.count * len(self.colours) <= self.room and axis is not None:
                self.kept[start, stop, axis] = rows
        return rows
