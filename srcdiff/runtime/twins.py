"""Build the gradient of a nested value from the derivatives of its leaves, which go by place.

A *place* is the identity of a leaf's holder, and its key there. One tuple may stand in several
places, so for its items the holder is its own place. The values of one class are handled together,
by loops that run inside Python's built-ins.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Hashable, Iterable
from functools import cached_property
from itertools import chain, repeat, starmap
from operator import is_, itemgetter
from typing import Any

import numpy as np

from srcdiff.runtime.trees import (
    cast_like,
    children,
    fill,
    has_plain_dict,
    is_inexact,
    rebuild,
    shell,
)

Places = Callable[[], Iterable[Hashable]]


class Field:
    """The places of one attribute or item in each of some holders.

    `own` gives the places of the holders themselves, if they are tuples or the leaves.
    """

    def __init__(self, holders: list[Any], key: tuple[Any, ...], own: Places | None = None) -> None:
        self.holders, self.key, self.own = holders, key, own

    def __call__(self) -> Iterable[Hashable]:
        found: Iterable[Hashable] = self.own() if self.own else map(id, self.holders)
        for step in self.key:
            found = zip(found, repeat(step))
        return found


class Shares:
    """Derivatives, in batches that each come with their places."""

    def __init__(self, batches: list[tuple[Field, list[Any]]]) -> None:
        self.batches = batches

    @cached_property
    def by_place(self) -> dict[Hashable, Any]:
        found: dict[Hashable, Any] = {}
        for places, derivatives in self.batches:
            new = dict(zip(places(), derivatives, strict=True))
            found |= new | {place: found[place] + new[place] for place in found.keys() & new.keys()}
        return found

    def of_floats(self, places: Places) -> Iterable[Any]:
        if isinstance(places, Field):
            # Mostly one batch is just what is asked for, and no place has to be looked up.
            rivals = [pair for pair in self.batches if pair[0].key[-1:] in (places.key, ())]
            if len(rivals) == 1 and rivals[0][0].key == places.key and not rivals[0][0].own:
                field, derivatives = rivals[0]
                is_as_long = len(field.holders) == len(places.holders)
                if is_as_long and all(map(is_, field.holders, places.holders)):
                    return derivatives
        return map(self.by_place.get, places(), repeat(0.0))


class Twins:
    """Makes trees like others, with each floating leaf's share or zero. What is shared stays so."""

    def __init__(self, shares: Shares) -> None:
        self.shares = shares
        self.made: dict[int, Any] = {}
        self.unfilled: list[tuple[list[Any], list[Any]]] = []

    def of(self, tree: Any, place: Hashable) -> Any:
        (twin,) = self.of_all([tree], lambda: [place])
        while self.unfilled:
            self.fill(*self.unfilled.pop())
        return twin

    def of_all(self, values: list[Any], places: Places) -> list[Any]:
        classes = set(map(type, values))
        if len(classes) != 1:
            pairs, by_class = list(zip(values, places(), strict=True)), {}
            for cls in classes:
                alike, theirs = zip(*(pair for pair in pairs if type(pair[0]) is cls), strict=True)
                by_class[cls] = iter(self.of_all(list(alike), theirs.__iter__))
            return [next(by_class[type(value)]) for value in values]
        (cls,) = classes
        if cls is float:
            return self.of_floats(places)
        if cls in (int, str, bool, type(None)):
            return [None] * len(values)
        if cls not in (list, dict) and children(values[0]) is None:
            return list(map(self.of_leaf, values, places()))
        if issubclass(cls, tuple):
            return list(map(rebuild, values, self.of_parts(values, places)))
        return self.of_mutable(cls, values)

    def of_floats(self, places: Places) -> list[Any]:
        return list(map(float, self.shares.of_floats(places)))

    def of_leaf(self, leaf: Any, place: Hashable) -> Any:
        if not is_inexact(leaf):
            return None
        # An entry that the function never reads may have had a filler of another shape.
        share = self.shares.by_place.get(place)
        is_own = share is not None and np.shape(share) == np.shape(leaf)
        return cast_like(share if is_own else np.zeros(np.shape(leaf)), leaf)

    def of_mutable(self, cls: Any, values: list[Any]) -> list[Any]:
        """These are filled later, so that neither a cycle nor a long chain recurses."""
        if has_plain_dict(cls):
            # Mostly all are new, which one dict of their twins is enough to show.
            shells = list(starmap(cls.__new__, repeat((cls,), len(values))))
            made = dict(zip(map(id, values), shells, strict=True))
            if len(made) == len(values) and made.keys().isdisjoint(self.made.keys()):
                smaller, self.made = sorted((made, self.made), key=len)
                self.made.update(smaller)
                self.unfilled.append((values, shells))
                return shells
        fresh = dict(zip(map(id, values), values, strict=True))
        for known in fresh.keys() & self.made.keys():
            del fresh[known]
        originals = list(fresh.values())
        shells = list(map(shell, originals))
        self.made.update(zip(fresh, shells, strict=True))
        self.unfilled += [(originals, shells)] if fresh else []
        return shells if len(shells) == len(values) else [self.made[id(x)] for x in values]

    def of_parts(self, holders: list[Any], own: Places) -> list[dict[Any, Any]]:
        parts = [children(holder) or {} for holder in holders]

        def places() -> Iterable[Hashable]:
            return chain.from_iterable(map(zip, map(repeat, own()), parts))

        new = iter(self.of_all(list(chain.from_iterable(map(dict.values, parts))), places))
        return [dict(zip(each, new, strict=False)) for each in parts]

    def fill(self, originals: list[Any], shells: list[Any]) -> None:
        first = originals[0]
        if type(first) is list and len(originals) == 1:
            shells[0][:] = self.of_all(first, lambda: zip(repeat(id(first)), range(len(first))))
            return
        if columns := columns_of(originals):
            # Unlike `vars`, this lets Python do without a dict for each new object.
            is_direct = not any("__setattr__" in vars(cls) for cls in type(first).__mro__[:-1])
            store = setattr if is_direct else object.__setattr__
            for name, fields in columns.items():
                column = self.of_all(fields, Field(originals, (name,)))
                deque(map(store, shells, repeat(name), column), maxlen=0)
            return
        for twin, parts in zip(shells, self.of_parts(originals, Field(originals, ())), strict=True):
            fill(twin, parts)


def columns_of(objects: list[Any]) -> dict[str, list[Any]] | None:
    """The attributes of some objects of one class, if all have the same, and none is hidden."""
    cls = type(objects[0])
    namespaces = list(map(vars, objects)) if has_plain_dict(cls) else []
    if len(set(map(len, namespaces))) != 1:
        return None
    if any(type(x) is not str or hasattr(getattr(cls, x, None), "__get__") for x in namespaces[0]):
        return None
    try:
        return {name: list(map(itemgetter(name), namespaces)) for name in namespaces[0]}
    except KeyError:
        return None
