"""Group the columns or rows of a pattern, so that one seed gives the entries of a whole group."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from srcdiff.matrices.layouts import Array, Seeds

#: How many forward seeds a reverse one costs, and how many it costs to use reverse mode at all.
REVERSE_SEED, REVERSE_START = 2, 16
#: Up to so many nonzeros, colouring is quick enough to try again for fewer colours.
SMALL, ROUNDS = 100_000, 6


@dataclass
class Part:
    """Some entries of a matrix, and where in the images of which seeds each is found."""

    forward: bool
    seeds: Seeds
    #: The positions of the entries among all nonzeros. None if it has them all, in order.
    slots: Array | None
    colours: Array
    places: Array
    #: By the layout of a chunk that holds all the images, the flat position of each entry in it.
    flat: dict[bool, Array] = field(default_factory=dict)

    def positions(self, width: int, by_rows: bool) -> Array:
        if by_rows not in self.flat:
            colours, places = self.colours.astype(np.intp), self.places.astype(np.intp)
            by_columns = places * self.seeds.count + colours
            self.flat[by_rows] = colours * width + places if by_rows else by_columns
        return self.flat[by_rows]

    def read(self, start: int, images: Array, entries: Array) -> None:
        """Fill in the `entries` that a chunk of images holds."""
        if len(images) < self.seeds.count:
            (own,) = np.nonzero((start <= self.colours) & (self.colours < start + len(images)))
            found = images[self.colours[own] - start, self.places[own]]
            entries[own if self.slots is None else self.slots[own]] = found
            return
        flat = self.positions(images.shape[1], by_rows := images.flags.c_contiguous)
        memory = images.ravel("C" if by_rows else "F").astype(entries.dtype, copy=False)
        if self.slots is None:
            memory.take(flat, out=entries, mode="clip")
        else:
            entries[self.slots] = memory[flat]


def row_numbers(pattern: Any) -> Array:
    counts = np.diff(pattern.indptr)
    return np.repeat(np.arange(len(counts), dtype=pattern.indices.dtype), counts)


def parts_for(pattern: Any, allows: Callable[[bool], bool], is_forward: bool) -> list[Part]:
    """`allows` says whether a mode can be had besides the one that `is_forward` names.

    A few long rows are read in reverse mode, so that they do not force all columns apart.
    """
    rows, columns = row_numbers(pattern), pattern.indices
    if not len(rows):
        return []
    lengths = np.diff(pattern.indptr)
    longest = np.append(np.sort(lengths)[::-1], 0)
    counts = np.arange(len(longest))
    costs = longest + REVERSE_SEED * counts + REVERSE_START * (counts > 0)
    by_rows = REVERSE_SEED * np.bincount(columns).max() + REVERSE_START * is_forward
    is_reverse = lengths > longest[costs.argmin()] if costs.min() < by_rows else lengths > 0
    if (is_reverse.any() if is_forward else True) and not allows(not is_forward):
        is_reverse = np.full(len(lengths), not is_forward)
    parts = []
    for forward, chosen in (True, ~is_reverse[rows]), (False, is_reverse[rows]):
        if not chosen.any():
            continue
        slots = None if chosen.all() else np.flatnonzero(chosen)
        own = (rows, columns) if slots is None else (rows[slots], columns[slots])
        (places, members), shape = (
            (own, pattern.shape) if forward else (own[::-1], pattern.shape[::-1])
        )
        # Each member's list of places, as the rows of a matrix.
        lists = type(pattern)((np.ones(len(places), bool), (members, places)), shape[::-1])
        colours = apart(lists)
        parts.append(Part(forward, Seeds(colours), slots, colours[members], places))
    return parts


def apart(lists: Any) -> Array:
    """A colour for each row, which no other row with a nonzero in the same column has."""
    (used,) = np.nonzero(np.diff(lists.indptr))
    needed = np.bincount(lists.indices).max()
    if needed == len(used):
        colours = np.full(lists.shape[0], -1, np.int32)
        colours[used] = np.arange(needed)
        return colours
    best = colours = first_fit(lists, used)
    for attempt in range(ROUNDS if lists.nnz <= SMALL else 0):
        if best.max() < needed:
            break
        # Taking the rows class by class never needs more colours, and often needs fewer.
        sizes = np.bincount(colours[used])
        ranks = (
            np.argsort(np.argsort(sizes, kind="stable")) if attempt % 2 else -np.arange(len(sizes))
        )
        colours = first_fit(lists, used[np.argsort(ranks[colours[used]], kind="stable")])
        best = colours if colours.max() < best.max() else best
    return best


def first_fit(lists: Any, order: Array) -> Array:
    """Each column has the colours of its rows as the bits of an integer, so this is linear."""
    starts, members = lists.indptr.data, lists.indices.data
    colours, taken = [-1] * lists.shape[0], [0] * lists.shape[1]
    for row in order.data:
        own, forbidden = members[starts[row] : starts[row + 1]], 0
        for column in own:
            forbidden |= taken[column]
        bit = ~forbidden & (forbidden + 1)
        for column in own:
            taken[column] |= bit
        colours[row] = bit.bit_length() - 1
    return np.array(colours, np.int32)


def symmetric_part(pattern: Any, forward: bool) -> Part:
    """Each entry is read from its own row or from its mirror image's, whichever has it alone."""
    lengths = np.diff(pattern.indptr)
    (used,) = np.nonzero(lengths)
    # A long row goes first. It then has a colour of its own, and costs the others nothing.
    is_long = lengths[used] > 2 * np.median(lengths[used])
    orders = [used[np.argsort(-lengths[used] * is_long, kind="stable")]]
    if pattern.nnz <= SMALL:
        orders.append(used[np.argsort(-lengths[used], kind="stable")])
    candidates = [star_colours(pattern, order.data) for order in orders]
    # On a regular grid, keeping whole columns apart can take fewer colours still.
    if pattern.nnz <= SMALL and not is_long.any() and pattern.diagonal()[used].all():
        candidates.append(apart(pattern))
    colours = min(candidates, key=np.max)
    rows, columns = row_numbers(pattern), pattern.indices
    is_own = colours[columns] <= colours[rows]
    lanes, places = np.minimum(colours[columns], colours[rows]), np.where(is_own, rows, columns)
    return Part(forward, Seeds(np.where(colours <= lanes.max(), colours, -1)), None, lanes, places)


def star_colours(pattern: Any, order: Iterable[int]) -> Array:
    """Neighbours differ in colour, and no vertex has two of the same colour below its own."""
    starts, members = pattern.indptr.data, pattern.indices.data
    # For each vertex, its colour as a bit, and the colours that its next neighbour may not have.
    bits, barred = [0] * pattern.shape[0], [0] * pattern.shape[0]
    for vertex in order:
        own, forbidden = members[starts[vertex] : starts[vertex + 1]], 0
        for other in own:
            forbidden |= barred[other]
        forbidden |= barred[vertex]
        bits[vertex] = bit = ~forbidden & (forbidden + 1)
        for other in own:
            if bit < bits[other] or not bits[other]:
                barred[other] |= bit
        barred[vertex] = barred[vertex] & (bit - 1) | bit
    return np.array([bit.bit_length() - 1 for bit in bits], np.int32)
