"""A backward pass that tells the adjoints which are dropped from those that happen to be zero.

What `np.where` or an index drops stays zero beside an infinite slope. The zero adjoint of `r` in
`r ** 2` at 0 must not. To tell them apart, a second pass takes NaN back from the results: it
reaches every entry that plays a part. That pass runs only as far as some NaN makes it necessary.
"""

from __future__ import annotations

import operator
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from srcdiff.runtime.care import has_overflowed
from srcdiff.runtime.origins import is_library_function
from srcdiff.tape.recorders.backward import (
    AdjointPlan,
    CallEntry,
    Entry,
    LoadEntry,
    StoreEntry,
    Sweep,
)
from srcdiff.tape.watched.outcomes import data_of
from srcdiff.tape.watched.values import Tagged, plain

#: An entry whose result has more numbers than this lets go of its arrays once it has been used.
LARGE = 4096


class ExactSweep(Sweep):
    def __init__(self, sources: set[int], needed: set[int] | None, has_complex: bool) -> None:
        super().__init__(sources, needed, has_complex)
        self.seeds: list[tuple[int, Any]] = []
        #: What the second pass has yet to go through, with the shape of each adjoint.
        self.behind: list[tuple[int, Entry, Any]] = []
        self.tracer: Tracer | None = None

    def start_at(self, node: int, seed: Any) -> None:
        self.seeds.append((node, seed))
        self.add(node, seed)

    def run(self, entries: dict[int, Entry]) -> None:
        """Empty `entries`, last first."""
        adjoints, sources, needed, behind = self.adjoints, self.sources, self.needed, self.behind
        # What was not selected may meet an infinite slope, and is mended afterwards.
        with np.errstate(invalid="ignore", divide="ignore"):
            while entries:
                node, entry = entries.popitem()
                seed = adjoints.get(node) if node in sources else adjoints.pop(node, None)
                if seed is not None and (needed is None or not needed.isdisjoint(entry.parents)):
                    entry.reverse(self, node, seed)
                    is_large = type(seed) is np.ndarray and seed.size > LARGE
                    kept = lightened(entry) if is_large else entry
                    behind.append((node, kept, getattr(seed, "shape", None)))

    def dropped(self, entry: CallEntry, node: int, seed: Any) -> Any:
        self.tracer = self.tracer or Tracer(self)
        for step in self.behind:
            self.tracer.go_through(*step)
        self.behind.clear()
        is_zero = plain(seed) == 0
        if type(entry.result) is not Tagged or node in self.tracer.all_live:
            return False
        # A value that overflows and is then saturated has slope 0.
        is_saturated = has_overflowed(entry.result.raw, *numbers_in(entry.operands))
        return is_zero & (is_saturated | ~np.isnan(self.tracer.adjoints.get(node, 0.0)))


class Tracer(Sweep):
    """Its adjoints are NaN for the entries that play a part, and zero for the others."""

    def __init__(self, sweep: ExactSweep) -> None:
        super().__init__(set(), sweep.needed, sweep.has_complex)
        self.is_observed, self.is_ordinary = False, False
        #: The nodes behind an entry that cannot be given NaN, or cannot run twice.
        self.all_live: set[int] = set()
        for node, seed in sweep.seeds:
            self.add(node, np.where(plain(seed) != 0, np.nan, 0.0)[()])

    def go_through(self, node: int, entry: Entry, shape: Any) -> None:
        seed = self.adjoints.pop(node, None)
        if node in self.all_live:
            seed = np.full(shape or (), np.nan)[()]
        if seed is None or not np.any(seed):
            return
        if shape is not None and is_repeatable(entry):
            self.masked.add(node)
            # A solver may reject NaN.
            with suppress(ValueError, np.linalg.LinAlgError):
                if isinstance(entry, CallEntry):
                    entry, seed = replace(entry, site=None), without_pinned(entry, seed)
                return entry.reverse(self, node, seed)
        self.all_live.update(entry.parents)


def is_repeatable(entry: Entry) -> bool:
    if not (isinstance(entry, CallEntry) and isinstance(entry.plan, AdjointPlan)):
        return isinstance(entry, (LoadEntry, StoreEntry))
    return type(entry.result) is Tagged and is_library_function(entry.plan.body)


def lightened(entry: Entry) -> Entry:
    """An elementwise entry without its arrays. The NaN pass needs those only if it selects."""

    def stand_in(leaf: Any) -> Any:
        if type(leaf) is not Tagged or type(leaf.raw) is not np.ndarray:
            return leaf
        return Tagged(np.broadcast_to(leaf.raw.dtype.type(0.5), leaf.raw.shape), {})

    if not (isinstance(entry, CallEntry) and entry.plan.elementwise) or entry.plan.selects:
        return entry
    operands, result = list(map(stand_in, entry.operands)), stand_in(entry.result)
    return CallEntry(entry.plan, entry.parents, operands, result, None)


def without_pinned(entry: CallEntry, seed: Any) -> Any:
    """Clear the seed where a product's constant factor is zero, which drops the other one."""
    if entry.plan.rule.function not in (operator.mul, np.multiply):
        return seed
    for factor in numbers_in([each for each in entry.operands if type(each) is not Tagged]):
        seed = np.where(factor == 0, 0.0, seed)[()]
    return seed


def numbers_in(operands: list[Any]) -> list[Any]:
    found = map(data_of, operands)
    return [each for each in found if isinstance(each, (int, float, np.number, np.ndarray))]
