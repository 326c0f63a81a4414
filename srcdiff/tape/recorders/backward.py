"""The entries of a tape, and the pass that takes adjoints back through them.

Each value on a tape has a number, its node. An entry says how one node was made from earlier ones.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from srcdiff.errors import SrcdiffError
from srcdiff.rules.registry import Template
from srcdiff.runtime import finite
from srcdiff.runtime.arrays import is_zero, keep, survivors, unbroadcast
from srcdiff.runtime.origins import is_library_function
from srcdiff.tape.hooks.interception import hooked
from srcdiff.tape.recorders import derivatives, templates
from srcdiff.tape.recorders.derivatives import has_nan, is_complex
from srcdiff.tape.recorders.rules import Templated, as_array
from srcdiff.tape.watched import nesting
from srcdiff.tape.watched.dispatch import either
from srcdiff.tape.watched.values import (
    OPEN,
    WATCHED,
    Path,
    Tagged,
    is_known_zero,
    known_zero,
    plain,
    revived,
)


class AdjointPlan:
    """An adjoint template, cut down to the operands that are active."""

    def __init__(self, rule: Templated, active: tuple[int, ...]) -> None:
        assert isinstance(rule.template, Template)
        self.rule, self.elementwise, body = rule, rule.spares_zeros, rule.template.body
        self.body = body
        self.flows, self.lacking = rule.flowing(active)
        self.wanted = wanted = tuple(dict.fromkeys(rule.places[i][0] for i in self.flows))
        result = rule.interface.result
        self.function, read = templates.runnable(body, (result,), wanted)
        self.reads = frozenset(i for i, (name, _) in rule.places.items() if name in read)
        self.reads_result, self.selects = result in read, templates.selects(body)
        self.asks_for_zeros = templates.mentions(body, is_zero)
        #: Where each operand's share is among the outputs. None if they come in the same order.
        self.paths: list[Path] | None = None
        if any(rule.places[i][1] for i in self.flows):
            self.paths = [(wanted.index(rule.places[i][0]), *rule.places[i][1]) for i in self.flows]
        #: Whether it is one of the built-in templates that `OperatorEntry` can run.
        takes_all = rule.is_direct and not rule.defaults and self.flows == active
        self.is_simple = takes_all and is_library_function(body)

    def narrowed(self, flows: tuple[int, ...]) -> AdjointPlan:
        return plan_for(self.rule, flows)

    def shares(self, seed: Any, result: Any, row: Sequence[Any], is_watched: bool) -> Any:
        function = hooked(self.function) if is_watched or self.asks_for_zeros else self.function
        arguments = self.rule.arguments(row)
        found = function(seed, result, *arguments)
        if self.paths is None:
            return found
        # A list that stood for an array may have been broadcast.
        likes = map(dict(zip(self.rule.parameters, arguments, strict=True)).get, self.wanted)
        found = [
            fitted(share, like) if isinstance(like, np.ndarray) and share is not None else share
            for share, like in zip(found, likes, strict=True)
        ]
        return [nesting.part_at(found, path) for path in self.paths]


def plan_for(rule: Templated, active: tuple[int, ...]) -> AdjointPlan:
    plan: AdjointPlan | None = rule.plans.get(active)
    if plan is None:
        plan = rule.plans[active] = AdjointPlan(rule, active)
    return plan


class Entry:
    __slots__ = ()
    parents: Sequence[int]

    def reverse(self, sweep: Sweep, node: int, seed: Any) -> None:
        raise NotImplementedError

    def replace_values(self, new: Callable[[Any], Any]) -> None:
        """Put `new(leaf)` in place of each operand and result that a template may read."""


@dataclass(slots=True, eq=False)
class CallEntry(Entry):
    plan: Any
    parents: Sequence[int]
    #: A value for each operand that was watched, and otherwise a copy of the operand.
    operands: list[Any]
    #: A value, or a nested result with values for its floating leaves.
    result: Any
    #: Where the call is, if derivatives are checked for being finite.
    site: finite.Site | None

    def replace_values(self, new: Callable[[Any], Any]) -> None:
        self.operands, self.result = list(map(new, self.operands)), nesting.mapped(new, self.result)

    def reverse(self, sweep: Sweep, node: int, seed: Any) -> None:
        plan, parents, operands = self.plan, self.parents, self.operands
        if sweep.needed is not None and not sweep.needed.issuperset(parents):
            pairs = zip(plan.flows, parents, strict=True)
            flows, parents = zip(*(pair for pair in pairs if pair[1] in sweep.needed), strict=True)
            plan = plan.narrowed(flows)
        if type(self.result) is Tagged and not sweep.is_observed:
            row = [each.raw if type(each) is Tagged else each for each in operands]
            result, is_watched = self.result.raw, False
        else:
            seed, result, row, is_watched = self.unpacked(plan, seed)
        if sweep.has_complex:
            seed = nesting.mapped(conjugate, seed)
        shares = plan.shares(seed, result, row, is_watched)
        is_masked = node in sweep.masked
        if is_masked or plan.selects:
            sweep.masked.update(parents)
        for place, position in enumerate(plan.flows):
            if (share := shares[place]) is None:
                continue
            if is_masked and plan.elementwise and share is not seed and has_nan(share):
                share = derivatives.unspoiled(share, sweep.dropped(self, node, seed))
            like = operands[position].raw
            if type(share) is np.ndarray is type(like):
                if share.shape != like.shape:
                    share = unbroadcast(share, like.shape)
            elif type(share) is not np.float64 or type(like) is np.ndarray:
                share = fitted(share, like)
            if sweep.has_complex or share.dtype.kind == "c":
                share = np.conj(share) if is_complex(like) else np.real(share)
            if self.site:
                finite.note_derivatives(self.site, *plan.rule.reported(seed, share, row))
            sweep.add(parents[place], share)

    def unpacked(self, plan: Any, seed: Any) -> tuple[Any, Any, list[Any], bool]:
        """The template's inputs, as the other recorders see them, and whether any is watched."""

        def seen(leaf: Any, is_read: bool) -> Any:
            return leaf if type(leaf) is not Tagged else revived(leaf) if is_read else leaf.raw

        row = [seen(each, i in plan.reads) for i, each in enumerate(self.operands)]
        if type(self.result) is Tagged:
            result = seen(self.result, plan.reads_result)
            return seed, result, row, not WATCHED.isdisjoint(map(type, (seed, result, *row)))
        found = dict(nesting.leaves(self.result))
        kept = {path: seen(leaf, plan.reads_result) for path, leaf in found.items()}
        result = nesting.replaced(self.result, kept)
        zeros = {p: known_zero(seen(x, False)) for p, x in found.items() if p not in seed}
        seed = nesting.replaced(self.result, zeros | seed)
        return seed, result, row, nesting.holds_watched((seed, result, row))


class OperatorEntry(CallEntry):
    """The quick path for an operator or ufunc on one or two real operands: most of any tape."""

    __slots__ = ()

    def reverse(self, sweep: Sweep, node: int, seed: Any) -> None:
        if not sweep.is_ordinary:
            return CallEntry.reverse(self, sweep, node, seed)
        plan, row = self.plan, [*self.operands]
        if type(row[0]) is Tagged:
            row[0] = row[0].raw
        if type(row[-1]) is Tagged:
            row[-1] = row[-1].raw
        is_masked = node in sweep.masked
        if is_masked or plan.selects:
            sweep.masked.update(self.parents)
        for place, share in enumerate(plan.function(seed, self.result.raw, *row)):
            if share is None:
                continue
            like = row[plan.flows[place]]
            if is_masked and plan.elementwise and share is not seed and has_nan(share):
                share = derivatives.unspoiled(share, sweep.dropped(self, node, seed))
            if type(share) is np.ndarray is type(like):
                if share.shape != like.shape:
                    share = unbroadcast(share, like.shape)
            elif type(share) is not np.float64 or type(like) is np.ndarray:
                share = fitted(share, like)
            sweep.add(self.parents[place], share)
        return None


def conjugate(leaf: Any) -> Any:
    return np.conj(leaf) if is_complex(plain(leaf)) and not is_known_zero(leaf) else leaf


def fitted(share: Any, like: Any) -> Any:
    """A template's output with the shape of its operand."""
    if type(share) is not np.ndarray:
        share = as_array(float(share) if type(share) is int else share)
    shape = getattr(like, "shape", ())
    return share if share.shape == shape else either(unbroadcast, share, shape)


@dataclass(slots=True, eq=False)
class PartEntry(Entry):
    """One leaf of a nested result. The adjoint of the whole is a table of those of its parts."""

    parents: Sequence[int]
    path: Path

    def reverse(self, sweep: Sweep, node: int, seed: Any) -> None:
        sweep.adjoints.setdefault(self.parents[0], {})[self.path] = seed


@dataclass(slots=True, eq=False)
class RefusalEntry(Entry):
    """An operation without a rule, which matters only if its derivative is needed."""

    parents: Sequence[int]
    error: SrcdiffError

    def reverse(self, sweep: Sweep, node: int, seed: Any) -> None:
        raise self.error


@dataclass(slots=True, eq=False)
class LoadEntry(Entry):
    parents: Sequence[int]
    like: Any
    index: Any
    repeats: bool

    def reverse(self, sweep: Sweep, node: int, seed: Any) -> None:
        (parent,) = self.parents
        adjoint = sweep.adjoints.get(parent)
        if adjoint is None:
            adjoint = np.zeros(self.like.shape, self.like.dtype)
        elif parent not in sweep.owned or adjoint.dtype != self.like.dtype:
            adjoint = derivatives.private(adjoint, self.like)
        sweep.adjoints[parent] = derivatives.add_into(adjoint, self.index, seed, self.repeats)
        sweep.owned.add(parent)
        sweep.masked.add(parent)


@dataclass(slots=True, eq=False)
class StoreEntry(Entry):
    parents: Sequence[int]
    #: The nodes of the array as it was, and of what was stored, where the tape follows them.
    before: int | None
    item: int | None
    like: Any
    item_like: Any
    index: Any
    repeats: bool
    add: bool

    def reverse(self, sweep: Sweep, node: int, seed: Any) -> None:
        share = None
        if self.item is not None and sweep.needs(self.item):
            share = derivatives.copied_piece(seed, self.index)
            if self.repeats and not self.add:
                share = either(keep, survivors(self.like.shape, self.index), share)
            share = fitted(share, self.item_like)
            share = share if is_complex(self.item_like) else np.real(share)
        if self.before is not None and sweep.needs(self.before):
            # The adjoint passes from one version of the array to the last without a copy.
            is_owned = node in sweep.owned and node not in sweep.sources
            seed = seed if is_owned else derivatives.private(seed, self.like)
            if not self.add:
                seed[self.index] = 0
            sweep.add(self.before, seed)
            sweep.owned.add(self.before)
            sweep.masked.add(self.before)
        if self.item is not None and share is not None:
            sweep.add(self.item, share)
            sweep.masked.update([self.item] if node in sweep.masked else [])


class Sweep:
    """One backward pass."""

    def __init__(self, sources: set[int], needed: set[int] | None, has_complex: bool) -> None:
        self.sources, self.has_complex = sources, has_complex
        #: The nodes that depend on a source, or None if all do.
        self.needed = needed
        self.adjoints: dict[int, Any] = {}
        #: The nodes whose adjoint is an array that nothing else refers to.
        self.owned: set[int] = set()
        #: The nodes whose adjoint may have entries that are zero for not being selected.
        self.masked: set[int] = set()
        #: Whether another recorder is recording this pass, for a higher order.
        self.is_observed = any(key.recording for key in tuple(OPEN))
        self.is_ordinary = needed is None and not has_complex and not self.is_observed

    def needs(self, node: int) -> bool:
        return self.needed is None or node in self.needed

    def add(self, node: int, share: Any) -> None:
        total = self.adjoints.get(node)
        if total is None:
            self.adjoints[node] = share
        elif type(share) is not np.ndarray or type(total) is not np.ndarray or not share.ndim:
            self.adjoints[node] = total + share
            self.owned.discard(node)
        elif node in self.owned and total.dtype is share.dtype:
            total += share
        else:
            self.adjoints[node] = total + share
            self.owned.add(node)

    def dropped(self, entry: CallEntry, node: int, seed: Any) -> Any:
        """The entries of a masked node that were not selected. `ExactSweep` is more precise."""
        return plain(seed) == 0


def dependents(entries: dict[int, Entry], sources: set[int]) -> set[int]:
    found = set(sources)
    for node, entry in entries.items():
        if not found.isdisjoint(entry.parents):
            found.add(node)
    return found
