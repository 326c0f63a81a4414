"""Take the derivative of an intermediate value while a recorder is still at work."""

from __future__ import annotations

import heapq
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import numpy as np

from srcdiff.errors import SrcdiffError
from srcdiff.rules.registry import Mode
from srcdiff.runtime.arrays import unbroadcast
from srcdiff.tape.recorders.backward import Entry
from srcdiff.tape.recorders.dropped import ExactSweep
from srcdiff.tape.watched.values import Array, Tagged, plain, unrecorded

#: The slope in each of the earlier values that count as inputs. An accumulator has only one.
Slopes = dict[int, Array]


def recent_entries(
    recorder: Any, operands: Iterable[Any], most: int, since: int
) -> dict[int, Entry]:
    """The latest entries that some values come from, in order. None is older than `since`."""
    entries, found = getattr(recorder, "entries", None), dict[int, Entry]()
    tags = (each.tags.get(recorder.key) for each in operands if type(each) is Tagged)
    pending = sorted(-node for node in tags if entries and node is not None)
    while entries and pending and len(found) < most and (node := -heapq.heappop(pending)) >= since:
        if node in entries and node not in found:
            found[node] = entries[node]
            for parent in entries[node].parents:
                heapq.heappush(pending, -parent)
    return dict(reversed(found.items()))


def slopes_of(recorder: Any, pair: list[Any], seed: Array, entries: dict[int, Entry]) -> Slopes:
    """The derivative of `sum(seed * (pair[0] - pair[1]))`, back through `entries` on a tape."""
    seeds = [
        (each.tags[recorder.key], unbroadcast(sign * seed, np.shape(each.raw)))
        for each, sign in zip(pair, (1, -1), strict=True)
        if type(each) is Tagged and recorder.key in each.tags
    ]
    with unrecorded(), np.errstate(all="ignore"), suppress(SrcdiffError, ArithmeticError):
        if recorder.mode is Mode.FORWARD:
            terms = [np.sum(plain(tag.raw) * share) for tag, share in seeds if not tag.error]
            return {0: np.ravel(sum(terms))}
        sweep = ExactSweep(set(), None, recorder.has_complex)
        for node, share in seeds:
            sweep.start_at(node, share)
        sweep.run(dict(entries))
        found = sweep.adjoints.items()
        return {node: np.ravel(plain(each)) for node, each in found if type(each) is not dict}
    return {}


def inner(first: Slopes, second: Slopes) -> float:
    return sum(float(np.vdot(first[node], second[node]).real) for node in first.keys() & second)
