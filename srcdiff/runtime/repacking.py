"""Packing, as a derivative spells it that is to be differentiated again.

The next order compiles `gradients` like any other function. The rest only move references, which
the heap follows by itself, so `specialize/higher_orders.py` need only give their results types.
"""

from __future__ import annotations

from collections.abc import Hashable
from itertools import chain
from typing import Any

from srcdiff.runtime.packing import Packed, one_place
from srcdiff.runtime.trees import cast_like
from srcdiff.runtime.twins import Places, Shares, Twins


def unpacked(packed: Packed, kinds: Any) -> tuple[Any, ...]:
    """The roots and then the columns. `kinds` spells their types."""
    return *packed.roots, *packed.columns


def tangents(packed: Packed, kinds: Any, *operands: Any) -> tuple[Any, ...]:
    return tuple(packed.tangents(*operands))


def gradients(packed: Packed, arguments: Any, columns: Any, others: Any = ()) -> Any:
    """As `Packed.gradients`, but each derivative comes with a value that is like its leaf."""
    totals: dict[int, Any] = {}
    for position, entries, shares in columns:
        for slot, entry, share in zip(slots_of(packed, position), entries, shares, strict=False):
            add_share(totals, slot, share, entry)
    for holder, keys, share, leaf in others:
        add_share(totals, slot_of(packed, holder, keys), share, leaf)
    return rebuilt(packed, arguments, totals)


def add_share(totals: dict[int, Any], slot: int, share: Any, like: Any) -> None:
    totals[slot] = cast_like(totals[slot] + share if slot in totals else share, like)


def slots_of(packed: Packed, position: int) -> list[int]:
    column, slots = packed.described[position], packed.slots
    places = enumerate(chain.from_iterable(field() for field in column.fields))
    own = ((position, row, None) if row in column.fillers else place for row, place in places)
    return [slots.setdefault(place, len(slots)) for place in own]


def slot_of(packed: Packed, holder: Any, keys: tuple[Any, ...]) -> int:
    (place,) = one_place(holder, keys)()
    return packed.slots.setdefault(place, len(packed.slots))


class Moved(Twins):
    """Its leaves are the very shares that it is given."""

    def of_floats(self, places: Places) -> list[Any]:
        return [self.shares.by_place.get(place, 0.0) for place in places()]

    def of_leaf(self, leaf: Any, place: Hashable) -> Any:
        own = super().of_leaf(leaf, place)
        return own if own is None else self.shares.by_place.get(place, own)


def rebuilt(packed: Packed, arguments: Any, totals: dict[int, Any]) -> tuple[Any, ...]:
    shares = Shares([])
    shares.by_place = {
        place: totals[slot] for place, slot in packed.slots.items() if slot in totals
    }
    return tuple(Moved(shares).of(tree, (None, i)) for i, tree in enumerate(arguments))
