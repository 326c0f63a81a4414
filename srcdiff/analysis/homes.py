"""Decide where the derivative of each array lives.

An array that is written only while no other name for its memory is in use behaves like a value, and
its derivative is a plain variable. Otherwise the derivative must alias as the array does: through a
mirror of each view if all views are in sight, and through the heap if they are not.
"""

from __future__ import annotations

from collections.abc import Iterator
from enum import IntEnum

import numpy as np

from srcdiff.analysis import aliases
from srcdiff.analysis.activity import is_active
from srcdiff.analysis.lifetimes import Lifetimes
from srcdiff.ir import syntax, walk
from srcdiff.ir.nodes import Block, Op, Role, Value, Var
from srcdiff.ir.types import EXTERNAL, NO_REGIONS, SHARED, Form, Region
from srcdiff.ops import record_of


class Home(IntEnum):
    VALUE = 0
    MIRROR = 1
    HEAP = 2


class Homes:
    def __init__(self, block: Block) -> None:
        self.leaders: dict[Region, Region] = {}
        self.homes: dict[Region, Home] = {}
        ops = list(walk.operations(block.body))
        arrays = [var for var in walk.all_variables(block) if is_active(var) and walk.regions(var)]
        for var in arrays:
            first, *others = map(self.leader, walk.regions(var))
            self.leaders.update(dict.fromkeys(set(others) - {first}, first))
        self.written = {self.leader(region) for region in walk.written(block.body)}
        for var in shared_targets(block, [op for op in ops if op.role is Role.STORE]):
            self.raise_to(Home.MIRROR, var)
        for var in arrays:
            is_shared = not walk.regions(var).isdisjoint((SHARED, EXTERNAL))
            if is_shared or (self.of(var) is Home.MIRROR and not has_one_layout(var)):
                self.raise_to(Home.HEAP, var)
        changed = {
            self.leader(r) for op in ops if op.function is not syntax.TURN for r in op.writes
        }
        for var in filter(is_active, walk.passed_by_calls(block.body)):
            # Two calls may hold views of one array, under names that are not in sight together.
            if not changed.isdisjoint(map(self.leader, walk.regions(var))):
                self.raise_to(Home.HEAP, var)
        for op in ops:
            for var in filter(is_active, self.out_of_sight(op)):
                self.raise_to(Home.HEAP, var)

    def out_of_sight(self, op: Op) -> Iterator[Var]:
        """The arrays whose aliases, or whose very dtype, the compiler loses track of here."""
        if op.role in (Role.PUBLISH, Role.LOAD):
            # An array that is never written goes in and out of containers as a number does.
            passing = walk.reads(op) if op.role is Role.PUBLISH else walk.results(op)
            for var in passing:
                if not self.written.isdisjoint(map(self.leader, walk.regions(var))):
                    yield var
        elif op.role is Role.STORE and may_truncate(op.args[0]):
            yield from walk.variables(op.args[0])
        elif not record_of(op.function).is_mirrorable:
            mirrored = (var for var in walk.results(op) if self.of(var) is Home.MIRROR)
            yield from (var for var in mirrored if aliases.viewed(op, var))

    def leader(self, region: Region) -> Region:
        while region in self.leaders:
            region = self.leaders[region]
        return region

    def raise_to(self, home: Home, var: Var) -> None:
        for leader in map(self.leader, walk.regions(var)):
            self.homes[leader] = max(home, self.homes.get(leader, home))

    def of(self, value: Value) -> Home:
        if self.homes and is_active(value):
            for region in walk.regions(value):
                return self.homes.get(self.leader(region), Home.VALUE)
        return Home.VALUE


def shared_targets(block: Block, stores: list[Op]) -> Iterator[Var]:
    """The arrays that are written while another view of their memory is still in use."""
    if not stores:
        return
    pairs = aliases.Aliases(block, NO_REGIONS.union(*(op.writes for op in stores))).pairs
    lifetimes = Lifetimes(block)
    for op in stores:
        (target,) = walk.variables(op.args[0])
        if any(lifetimes.is_live_after(other, op) for other in pairs[target]):
            yield target


def has_one_layout(var: Var) -> bool:
    number = walk.numeric(var)
    return bool(number and len(number.variants) == 1 and number.is_array)


def may_truncate(target: Value) -> bool:
    number = walk.numeric(target)
    variants = number.variants if number else ()
    return any(form is Form.ARRAY and np.dtype(name).kind not in "fc" for form, name in variants)
