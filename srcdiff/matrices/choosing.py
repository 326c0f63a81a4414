"""Choose how to batch a core, and how many members to take at a time."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from math import inf
from typing import Any

import numpy as np

from srcdiff.matrices.cores import Batch, Core, Places, gave_way
from srcdiff.runtime.batches import Gauge
from srcdiff.transform.batching.gauging import gauged

#: An operation on an array costs as much as on this many numbers, so fewer are quicker in a loop.
FEW = 4
#: Arrays of this mean size gain nothing from a further axis, and those of that size gain most.
LARGE, TINY = 2048, 8
#: BLAS gains from all members at once if shared matrices have so many times their elements.
HEAVY = 4
#: In elements, what one array of a chunk should take to stay in the cache, and what all may take.
CACHE, MEMORY = 1 << 16, 1 << 24
#: A narrower last axis makes the inner loops too short.
NARROW = 16
#: Under `jit`, loops may be too long for Python, so the gauge stops after so many trips.
MOST_TRIPS = 5000
#: A way to batch, and the most members that it should take at once.
Choice = tuple[Batch, int]


def choices(
    core: Core, places: Places, is_whole: bool, count: int, example: list[Any]
) -> Iterator[Choice]:
    """The ways to batch, the best first. `example` has the operands for one member."""
    key = "width", places, count
    width = core.remembered(key, example, lambda: width_for(core, places, is_whole, count, example))
    return in_order(core, places, is_whole, count, width)


def in_order(
    core: Core, places: Places, is_whole: bool, count: int, width: int
) -> Iterator[Choice]:
    """A positive `width` puts the vectorised form first, and a negative one last."""
    if width > 0 and (batch := core.vectorised(places, is_whole)):
        yield batch, width
    if looped := core.looped(places, is_whole):
        yield looped, count
    if (width < 0 or (width and core.options.jit)) and (batch := core.vectorised(places, is_whole)):
        replaced = (looped or batch).core if core.options.jit else None
        yield replace(batch, core=batch.core.in_python, replaces=replaced), abs(width)


def width_for(core: Core, places: Places, is_whole: bool, count: int, example: list[Any]) -> int:
    if count <= FEW and core.looped(places, is_whole):
        return -count
    batch, gauge = core.vectorised(places, is_whole), Gauge(MOST_TRIPS if core.options.jit else inf)
    measuring = batch and core.aside(gauged, places)
    if not (batch and measuring):
        return 0
    most = count
    try:
        with np.errstate(all="ignore"):
            measuring.run(*example, gauge)
    except StopIteration:
        most = NARROW
    except Exception as error:
        gave_way(error)
        return 0
    most = max(min(most, MEMORY // (8 * gauge.largest + gauge.kept)), 1)
    is_heavy, mean = gauge.shared > HEAVY * gauge.elements, gauge.elements / gauge.values
    width = min(max(CACHE // gauge.largest, NARROW * (16 if is_heavy else 2)), most)
    # Chunks of equal width leave no narrow one at the end.
    width = -(-count // -(-count // width))
    gains = most >= min(count, NARROW) and (is_heavy or mean <= LARGE)
    if core.options.jit:
        # Whole results would have to be transposed, which only slow loops of numbers make up for.
        gains &= is_native(batch) and (
            is_heavy or not is_whole or (mean <= TINY and gauge.trips > 0)
        )
    return width if gains else -width


def is_native(batch: Batch) -> bool:
    return not (batch.outcome.has_loops or batch.outcome.is_strict)
