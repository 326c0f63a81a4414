"""Choose how to batch a core, and how many members to take at a time."""

from __future__ import annotations

import operator
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from srcdiff.ir import walk
from srcdiff.ir.nodes import Function
from srcdiff.matrices.cores import Batch, Core, Places, gave_way
from srcdiff.runtime.batches import Gauge
from srcdiff.transform.batching.gauging import gauged
from srcdiff.transform.batching.variation import Variation

#: An operation on an array costs as much as on this many numbers, so fewer are quicker in a loop.
FEW = 4
#: Arrays with more elements gain nothing from a further axis, unless matrices multiply them.
LARGE = 4096
#: In elements, what one array of a chunk should take to stay in the cache, and what all may take.
CACHE, MEMORY = 1 << 17, 1 << 24
#: A narrower last axis makes NumPy's inner loops too short.
NARROW = 16
#: A way to batch, and the most members that it should take at once.
Choice = tuple[Batch, int]


def choices(core: Core, places: Places, is_whole: bool, count: int, example: list[Any]) -> Any:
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
    if batch := core.looped(places, is_whole):
        yield batch, count
    if width < 0 and (batch := core.vectorised(places, is_whole)):
        yield replace(batch, core=batch.core.in_python), -width


def width_for(core: Core, places: Places, is_whole: bool, count: int, example: list[Any]) -> int:
    multiplies = core.kept(("multiplies", places), lambda function: has_products(function, places))
    prefers_loop = count <= FEW or (core.options.jit and not multiplies)
    if prefers_loop and core.looped(places, is_whole):
        return -min(count, FEW)
    batch, gauge = core.vectorised(places, is_whole), Gauge()
    measuring = batch and core.aside(gauged, places)
    if not (batch and measuring):
        return 0
    try:
        with np.errstate(all="ignore"):
            measuring.run(*example, gauge)
    except Exception as error:
        gave_way(error)
        return 0
    most = max(MEMORY // (8 * gauge.largest + gauge.kept), 1)
    width = min(max(CACHE // gauge.largest, 2 * NARROW), most, count)
    # Chunks of equal width leave no narrow one at the end.
    width = -(-count // -(-count // width))
    is_cramped = most < min(count, NARROW) or (gauge.largest > LARGE and not multiplies)
    return -width if is_cramped or (core.options.jit and not is_native(batch)) else width


def has_products(function: Function, places: Places) -> bool:
    """Whether a matrix that all members share multiplies them, which BLAS does best in one go."""
    varying = Variation(function.block, (function.params[place] for place in places))
    return any(
        op.function in (operator.matmul, np.matmul, np.dot, np.linalg.solve)
        and op.result in varying
        and any(x not in varying and getattr(walk.numeric(x), "rank", 0) == 2 for x in op.args)
        for op in walk.operations(function.block.body)
    )


def is_native(batch: Batch) -> bool:
    return not (batch.outcome.has_loops or batch.outcome.is_strict)
