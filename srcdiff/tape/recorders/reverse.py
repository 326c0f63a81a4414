"""Reverse mode at run time."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from itertools import count
from typing import Any, Self

import numpy as np

from srcdiff.errors import ArgumentError, SrcdiffError, UnsupportedError
from srcdiff.ops.models import MODELS
from srcdiff.rules.registry import Mode, Registry
from srcdiff.runtime import trees
from srcdiff.runtime.heap import snapshot
from srcdiff.tape.recorders import backward, derivatives, outside
from srcdiff.tape.recorders.backward import (
    CallEntry,
    Entry,
    LoadEntry,
    OperatorEntry,
    PartEntry,
    RefusalEntry,
    StoreEntry,
)
from srcdiff.tape.recorders.derivatives import is_complex
from srcdiff.tape.recorders.dropped import ExactSweep
from srcdiff.tape.recorders.recorder import Recorder, is_watchable
from srcdiff.tape.recorders.rules import may_wrap
from srcdiff.tape.watched import nesting, refusals
from srcdiff.tape.watched.memory import current, save
from srcdiff.tape.watched.values import (
    WATCHED,
    Array,
    Path,
    Tagged,
    Watched,
    WatchedArray,
    WatchedNumber,
    plain,
    replica,
    users_location,
)

#: A plain array of more entries than this reuses its last copy if it has not changed.
SMALL = 4096
#: In the backward pass these mean a bug, unlike an arithmetic error or a warning.
CRASHES = (AssertionError, AttributeError, LookupError, NameError, TypeError, ValueError)


class Tape(Recorder):
    """Records operations on watched values, and gives their gradients afterwards.

    Every open tape records, so tapes nest for higher orders. One that is not `persistent` answers
    once, and frees its memory as it does.

    >>> with Tape() as tape:
    ...     x = tape.watch(np.array([1.0, 2.0]))
    ...     y = np.sum(x * x)
    >>> tape.gradient(y, x)
    array([2., 4.])
    """

    def __init__(self, persistent: bool = False, rules: Registry | None = None) -> None:
        super().__init__(Mode.REVERSE, rules)
        self.persistent, self.is_spent, self.has_complex = persistent, False, False
        self.entries: dict[int, Entry] = {}
        self.nodes = count()
        #: By identity, each leaf that `watch` returned, with its node before any write.
        self.roots: dict[int, tuple[Watched, int]] = {}
        #: Likewise its data, since its `.shape` may be assigned.
        self.as_watched: dict[int, Any] = {}
        self.copies: dict[int, Array] = {}

    def __enter__(self) -> Self:
        self.require_unspent()
        return self.enter(order=0)

    def watch(self, x: Any) -> Any:
        """`x`, in any nesting, with each floating leaf followed. Plain arrays are copied."""
        self.require_open("watch")
        return nesting.mapped(self.watch_leaf, x)

    def watch_leaf(self, leaf: Any) -> Any:
        is_new = self.key not in current(leaf).tags if type(leaf) in WATCHED else is_watchable(leaf)
        if not is_new:
            return leaf
        leaf = self.tagged(leaf, node := next(self.nodes))
        self.roots[id(leaf)], self.as_watched[id(leaf)] = (leaf, node), leaf.raw
        self.has_complex |= is_complex(leaf.raw)
        return leaf

    def watches(self, x: Any) -> bool:
        """Whether `x`, or any leaf of it, is being followed."""
        if type(x) in WATCHED:
            return self.key in current(x).tags
        return any(self.watches(leaf) for _, leaf in nesting.leaves(x) if type(leaf) in WATCHED)

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Record nothing inside the block: what it computes is constant to this tape."""
        was_recording, self.key.recording = self.key.recording, False
        try:
            yield
        finally:
            self.key.recording = was_recording and self.key.recorder is not None

    def record(self, name: str, inputs: Any, outputs: Any, backward: Callable[..., Any]) -> Any:
        """Enter an outside operation that gave the plain `outputs`, and return them watched.

        `backward` takes a gradient for each output, and returns one or None for each input.
        """
        self.require_open("record")
        return outside.record(name, inputs, outputs, backward)

    def gradient(
        self, target: Any, sources: Any, output_gradients: Any = None, unconnected: str = "none"
    ) -> Any:
        """The gradient of the sum of the targets, each weighted by its seed, in each source.

        A missing seed is ones. A source that no target depends on gets None, or with
        `unconnected="zero"`, zeros.
        """
        if unconnected not in ("none", "zero"):
            raise ArgumentError(f'`unconnected` is "none" or "zero", not {unconnected!r:.60}.')
        self.require_unspent()
        seeds: list[tuple[int, Any]] = []

        def seed(leaf: Any, given: Any) -> None:
            if (node := self.tag_of(leaf)) is not None:
                if given is None:
                    seeds.append((node, derivatives.ones(leaf.raw)))
                else:
                    seeds.append((node, derivatives.conformed(given, leaf.raw, "seed")))

        nesting.mapped(seed, target, output_gradients)
        nodes = {id(leaf): self.node_of(leaf) for _, leaf in nesting.leaves(sources)}
        as_watched = self.as_watched
        adjoints = self.pull(seeds, {node for node in nodes.values() if node is not None})

        def gradient_of(leaf: Any) -> Any:
            adjoint = adjoints.get(nodes[id(leaf)])  # type: ignore[arg-type]
            like = as_watched.get(id(leaf), plain(leaf))
            if adjoint is not None:
                return derivatives.finished(adjoint, like)
            return trees.zero_or_none(like) if unconnected == "zero" else None

        return nesting.mapped(gradient_of, sources)

    def node_of(self, source: Any) -> int | None:
        if id(source) in self.roots:
            return self.roots[id(source)][1]
        return current(source).tags.get(self.key) if type(source) in WATCHED else None

    def pull(
        self, seeds: list[tuple[int, Any]], sources: set[int], masked: bool = False
    ) -> dict[int, Any]:
        """The adjoint of each source that the seeds reach.

        With `masked`, a zero in a seed may stand for an entry that was not selected.
        """
        self.searches.require_none(self)
        is_all = all(node in sources for _, node in self.roots.values())
        entries = dict(self.entries) if self.persistent else self.entries
        if not self.persistent:
            self.close()
            self.is_spent, self.entries, self.roots, self.copies = True, {}, {}, {}
            self.as_watched = {}
        wanted = None if is_all else backward.dependents(entries, sources)
        sweep = ExactSweep(sources, wanted, self.has_complex)
        for node, seed in seeds:
            sweep.start_at(node, seed)
            sweep.masked.update([node] * masked)
        try:
            sweep.run(entries)
        except CRASHES as error:
            refusals.raise_if_crash(error)
            raise
        return sweep.adjoints

    def require_unspent(self) -> None:
        if self.is_spent:
            raise UnsupportedError(
                "This tape has given its gradient, and has freed what it recorded.",
                "Use Tape(persistent=True) to ask more than once.",
                users_location(),
            )

    def operate(self, function: Any, operands: Any, first: Any, second: Any) -> Any:
        rule: Any = self.rule_for(function, operands, ())
        plan = rule and rule.plans.get(
            (0,) if second is None else (1,) if first is None else (0, 1)
        )
        if plan is None or not plan.is_simple or self.checks_finite or self.has_complex:
            return None
        data, kept = [*operands], [*operands]
        for position, operand in enumerate(operands):
            if type(operand) in WATCHED:
                data[position] = operand.raw
                kept[position] = save(operand) if position in plan.reads else operand.contents
            elif rule.interface.widened and may_wrap(operand):
                return None
            elif type(operand) is np.ndarray and position in plan.reads:
                kept[position] = self.copy_of(operand)
        result = function(*data)
        cls = type(result)
        if not (
            cls is np.float64 or cls is float or (cls is np.ndarray and result.dtype.kind == "f")
        ):
            return None
        value = Tagged(result, {self.key: (node := next(self.nodes))})
        value.saved = plan.reads_result
        parents = (first,) if second is None else (second,) if first is None else (first, second)
        self.entries[node] = OperatorEntry(plan, parents, kept, value, None)
        return WatchedArray(result, value) if cls is np.ndarray else WatchedNumber(result, value)

    def note_call(self, rule: Any, operands: Sequence[Any], result: Watched) -> None:
        value = result.contents
        if entry := self.entry(rule, operands, value):
            if type(entry) is CallEntry and entry.plan.reads_result:
                save(result)
            value.tags[self.key] = node = next(self.nodes)
            self.entries[node] = entry
            if not self.has_complex and is_complex(value.raw):
                self.has_complex = True

    def note_parts(
        self, rule: Any, operands: Sequence[Any], result: Any, parts: dict[Path, Watched]
    ) -> None:
        if () in parts:
            return self.note_call(rule, operands, parts[()])
        values = {path: save(part) for path, part in parts.items()}
        if entry := self.entry(rule, operands, nesting.replaced(snapshot(result), values)):
            self.entries[whole := next(self.nodes)] = entry
            for path, value in values.items():
                value.tags[self.key] = node = next(self.nodes)
                self.entries[node] = PartEntry((whole,), path)
                self.has_complex |= is_complex(value.raw)
        return None

    def entry(self, rule: Any, operands: Sequence[Any], result: Any) -> Entry | None:
        key, active, parents, kept = self.key, [], [], list(operands)
        for position, operand in enumerate(operands):
            if type(operand) in WATCHED:
                kept[position] = value = operand.contents
                if key in value.tags:
                    active.append(position)
                    parents.append(value.tags[key])
        plan = rule.plans.get(positions := tuple(active)) or plan_for(rule, positions)
        if plan is None or plan.lacking:
            return RefusalEntry(parents, rule.refusal(plan.lacking if plan else ""))
        if len(plan.flows) < len(parents):
            parents = [kept[position].tags[key] for position in plan.flows]
        for position in plan.reads:
            operand = operands[position]
            if type(operand) in WATCHED:
                kept[position] = save(operand)
            elif type(operand) not in nesting.SCALARS:
                kept[position] = self.copy_of(operand)
        site = rule.site() if self.checks_finite else None
        return CallEntry(plan, parents, kept, result, site) if parents else None

    def copy_of(self, constant: Any) -> Any:
        """A plain operand as it is now. Nothing tells the tape when one is written."""
        if type(constant) is not np.ndarray:
            if type(constant) in MODELS and hasattr(type(constant), "copy"):
                return constant.copy()
            if type(constant) in MODELS and hasattr(constant, "__dict__"):
                # An interpolant goes on using the arrays that it was made from.
                twin = copy(constant)
                arrays = {k: x for k, x in vars(constant).items() if type(x) is np.ndarray}
                vars(twin).update({name: self.copy_of(array) for name, array in arrays.items()})
                return twin
            return snapshot(constant)
        if constant.size <= SMALL:
            return replica(constant)
        last = self.copies.get(id(constant))
        if last is None or last.dtype != constant.dtype or not np.array_equal(last, constant):
            last = self.copies[id(constant)] = replica(constant)
        return last

    def note_refusal(self, error: SrcdiffError, sources: list[Any], result: Tagged) -> None:
        parents = [*sources, *([result.tags[self.key]] if self.key in result.tags else [])]
        result.tags[self.key] = node = next(self.nodes)
        self.entries[node] = RefusalEntry(parents, error)

    def note_load(self, array: Tagged, index: Any, repeats: bool, result: Tagged) -> None:
        result.tags[self.key] = node = next(self.nodes)
        self.entries[node] = LoadEntry((array.tags[self.key],), array.raw, index, repeats)

    def note_store(
        self,
        array: Tagged,
        index: Any,
        repeats: bool,
        item: Tagged | None,
        add: bool,
        result: Tagged,
    ) -> None:
        before, stored = array.tags.get(self.key), item.tags[self.key] if item else None
        parents = [node for node in (before, stored) if node is not None]
        result.tags[self.key] = node = next(self.nodes)
        self.entries[node] = StoreEntry(
            parents, before, stored, result.raw, item and item.raw, index, repeats, add
        )
        self.has_complex |= is_complex(result.raw)


def plan_for(rule: Any, active: tuple[int, ...]) -> Any:
    if isinstance(rule, outside.OutsideRule):
        return outside.OutsidePlan(rule, active)
    return rule.template and backward.plan_for(rule, active)
