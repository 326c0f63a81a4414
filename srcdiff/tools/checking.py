"""Compare both modes with finite differences, entry by entry."""

from __future__ import annotations

import copy
import math
import random
import sys
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from srcdiff import api
from srcdiff.callables import location_of, name_of
from srcdiff.driver import labelled
from srcdiff.errors import (
    ArgumentError,
    ForwardNotImplementedError,
    ReverseNotImplementedError,
    SrcdiffError,
)
from srcdiff.ops.library import GENERATORS
from srcdiff.options import Wrt, locate_wrt
from srcdiff.rules.registry import RULES, Registry
from srcdiff.runtime import tensors, trees
from srcdiff.runtime.arguments import as_floating
from srcdiff.runtime.heap import Array
from srcdiff.signatures import positional_names, signature_of
from srcdiff.tools import differences
from srcdiff.tools.grad_report import Comparison, GradReport
from srcdiff.tools.outcome_tape import OutcomeTape

#: At most this many entries of an array are checked one by one. They are chosen at random.
MOST_ENTRIES = 64
#: The relative error that passes, by whether everything is in double precision.
TOLERANCES = {True: 1e-6, False: 1e-3}


def check_grad(f: Callable[..., Any], /, *args: Any, wrt: Wrt = 0, **keywords: Any) -> GradReport:
    """Compare both modes of `f` with finite differences. The report is true if they agree.

    Keywords of the transforms, such as `rules`, go to those, and the others to `f`.

    >>> report = check_grad(lambda x: np.sum(np.sin(x)), np.array([0.5, 1.0]))
    >>> bool(report)
    True
    >>> check_grad(lambda x: x * srcdiff.stop_gradient(x), 3.0)
    lambda: both modes disagree with finite differences for 1 of 1 slopes. The worst is x.
      entry  reverse  forward  differences
      x      3        3        6
    Look at any use of stop_gradient, ...
    """
    options = {key: keywords.pop(key) for key in api.Keywords.__optional_keys__ & keywords.keys()}
    entries = api.entries_of(wrt)
    pull, push = api.vjp(f, entries, **options), api.tangent(f, entries, **options)
    point = Point(f, args, keywords, locate_wrt(f, entries, len(args), keywords))
    if any(isinstance(leaf, tensors.Tensor) for leaf in point.leaves):
        raise tensors.refusal("`check_grad`")
    checker = Checker(point, pull, push)
    found = [each for leaf in range(len(point.leaves)) for each in checker.compare_leaf(leaf)]
    if not found:
        raise ArgumentError("The arguments in `wrt` hold no floating-point numbers to check.")
    found.sort(key=lambda each: each.badness, reverse=True)
    report = GradReport(name_of(f), found, checker.skipped)
    return report if report else checker.diagnosed(report, options.get("rules"))


class Point:
    """A call that can be repeated with other leaves in `wrt`, and the same random numbers."""

    def __init__(
        self, f: Any, args: tuple[Any, ...], kwargs: dict[str, Any], places: tuple[int, ...]
    ) -> None:
        self.f, self.count, self.keywords, self.places = f, len(args), list(kwargs), places
        self.values = [*args, *kwargs.values()]
        self.given = tuple(as_floating(self.values[place]) for place in places)
        RULES.load()
        self.has_tables = labelled.holds_table(self.given)
        #: The arguments in `wrt`, with an array in place of each of pandas' tables.
        self.active = self.at_tables(labelled.entries_of, self.given)
        names = positional_names(signature_of(f))[: len(args)]
        names += [*(f"args[{i}]" for i in range(len(names), len(args))), *kwargs]
        seen: set[int] = set()
        pairs = zip(places, self.active, strict=True)
        found = [
            x
            for place, value in pairs
            for x in trees.labelled_leaves(value, names[place], (), seen)
        ]
        self.labels, self.leaves = [each[0] for each in found], [each[2] for each in found]
        self.numpy_state, self.python_state = np.random.get_state(), random.getstate()

    def at_tables(self, convert: Callable[[Any, Any], Any], tree: Any) -> Any:
        return trees.map_leaves(convert, self.given, tree) if self.has_tables else tree

    def tree(self, leaves: list[Any]) -> tuple[Any, ...]:
        """The arguments in `wrt`, with other leaves."""
        remaining = iter(leaves)
        rebuilt: tuple[Any, ...] = trees.tree_map(lambda _: next(remaining), self.active)
        return rebuilt

    def call(self, function: Any, leaves: list[Any], *tangents: Any) -> Any:
        active = self.at_tables(labelled.refilled, self.tree(leaves))
        replaced = dict(zip(self.places, active, strict=True))
        values = [replaced.get(*pair) for pair in enumerate(self.values)]
        values = trees.map_leaves(fresh_copy, values)
        named = dict(zip(self.keywords, values[self.count :], strict=True))
        try:
            return function(*values[: self.count], *tangents, **named)
        finally:
            np.random.set_state(self.numpy_state)
            random.setstate(self.python_state)


class Checker:
    """A result that is not one real number is reduced to one, by fixed random weights."""

    def __init__(self, point: Point, pull: Any, push: Any) -> None:
        self.point, self.push, self.rng = point, push, np.random.default_rng(0)
        self.skipped: dict[str, str] = {}
        #: For each comparison that fails, the leaf and the step by which it was moved.
        self.failures: dict[str, tuple[int, Array]] = {}
        #: Differences are taken in double precision, whatever the arguments have.
        self.precise = [widened(leaf) for leaf in point.leaves]
        self.value = as_floating(point.call(point.f, self.precise))
        outputs = [leaf for *_, leaf in trees.labelled_leaves(self.value)]
        if not outputs:
            cause = f"The function returns {self.value!r:.40}, which has no derivative to check."
            raise ArgumentError(cause, "", location_of(point.f))
        is_scalar = trees.is_inexact(self.value) and np.isrealobj(self.value)
        is_scalar = is_scalar and np.ndim(self.value) == 0
        self.weights = 1.0 if is_scalar else trees.tree_map(self.random_like, self.value)
        self.size = sum(float(np.sum(np.abs(leaf))) for leaf in outputs)
        self.noise = 2 * self.size * max(map(precision, outputs))
        self.is_double = max(map(precision, [*point.leaves, *outputs])) <= sys.float_info.epsilon
        self.gradient: list[Any] = []
        try:
            gradient = point.call(pull, point.leaves)[1](self.weights)
            gradient = point.at_tables(labelled.entries_of, gradient)
            trees.tree_map(lambda _, leaf: self.gradient.append(leaf), point.active, gradient)
        except ReverseNotImplementedError as error:
            self.skipped["reverse"] = error.cause

    def random_like(self, leaf: Any) -> Array:
        """Entries between 0.5 and 1 in size, so that none goes unchecked."""
        shape = (2, *np.shape(leaf))
        real, imaginary = self.rng.uniform(0.5, 1, shape) * self.rng.choice((-1, 1), shape)
        return np.asarray(real + 1j * imaginary if np.iscomplexobj(leaf) else real)

    def reduced(self, result: Any) -> float:
        terms: list[float] = []
        trees.tree_map(lambda w, y: terms.append(inner(w, y)), self.weights, result)
        return sum(terms)

    def shifted(self, leaf: int, shift: Array) -> list[Any]:
        leaves = list(self.precise)
        # The copy keeps the order in memory, which the function may depend on.
        moved = np.array(leaves[leaf])
        moved += shift
        leaves[leaf] = trees.cast_like(moved, leaves[leaf])
        return leaves

    def moved(self, leaf: int, direction: Array, step: float) -> float:
        leaves = self.shifted(leaf, step * direction)
        try:
            with np.errstate(all="ignore"):
                return self.reduced(self.point.call(self.point.f, leaves))
        except (ArithmeticError, ValueError, AssertionError):
            # The step has left the function's domain.
            return math.nan

    def slopes(self, leaf: int, direction: Array) -> dict[str, float]:
        point = self.point
        found = {"reverse": inner(direction, self.gradient[leaf])} if self.gradient else {}
        if "forward" not in self.skipped:
            tangents = [trees.zero_or_none(each) for each in point.leaves]
            tangents[leaf] = trees.cast_like(direction, point.leaves[leaf])
            try:
                pushed = point.call(self.push, point.leaves, *point.tree(tangents))
                found["forward"] = self.reduced(pushed)
            except ForwardNotImplementedError as error:
                if not self.gradient:
                    raise
                self.skipped["forward"] = error.cause
        return found

    def compare(self, leaf: int, direction: Array, entry: str, is_single: bool) -> Comparison:
        sizes = np.abs(np.asarray(self.precise[leaf])[direction != 0])
        scale = float(np.mean(np.where(np.isfinite(sizes), sizes, 1.0))) or 1.0
        along = partial(self.moved, leaf, direction)
        slope, slopes = differences.slope(along, scale, self.noise), self.slopes(leaf, direction)
        largest = max(abs(slope.value), self.largest(leaf))
        # An entry that is small by cancellation inherits the rounding of the large ones.
        tolerance = TOLERANCES[self.is_double]
        rounding = largest * (1e-12 if self.is_double else 1e-5)
        allowed = tolerance * abs(slope.value) + 4 * slope.error + rounding + sys.float_info.min
        is_settled = slope.error <= 1e-2 * largest + 1e4 * self.noise / max(scale, 1) + 1e-15
        found = Comparison(entry, slopes, slope.value, allowed, is_settled, is_single)
        if found.passes:
            return found
        self.failures[entry] = leaf, slope.step * direction
        left, right = differences.sides(along, slope.step)
        # Beside a jump, differences settle on one side only.
        pairs = ((side, found) for side in (left, right) for found in slopes.values())
        fits_a_side = any(math.isclose(side, found, rel_tol=1e-2) for side, found in pairs)
        noise = rounding + self.noise / slope.step
        differ = not math.isclose(left, right, rel_tol=0.1, abs_tol=noise)
        has_kink = differ and math.isfinite(left - right) and (is_settled or fits_a_side)
        return replace(found, kink=(left, right)) if has_kink else found

    def diagnosed(self, report: GradReport, rules: Registry | None) -> GradReport:
        """Add the first comparison in `f` that flips within the step of the worst slope."""
        leaf, shift = self.failures[report.worst.entry]
        here, *beside = (self.taped_run(self.shifted(leaf, k * shift), rules) for k in (0, 1, -1))
        tie = next(filter(None, map(here.first_difference, beside)), None)
        return replace(report, tie=tie, has_users_template=here.has_users_template)

    def taped_run(self, leaves: list[Any], rules: Registry | None) -> OutcomeTape:
        tape = OutcomeTape(rules)
        try:
            with tape, np.errstate(all="ignore"):
                self.point.call(api.trace(self.point.f), tape.watch(leaves))
        except (SrcdiffError, ArithmeticError, ValueError, AssertionError):
            # The outcomes so far still count, but the rest might have used a user's template.
            tape.has_users_template |= bool(tape.templated)
        return tape

    def largest(self, leaf: int) -> float:
        sizes = np.abs(np.ravel(self.gradient[leaf])) if self.gradient else np.zeros(0)
        return float(np.max(sizes[np.isfinite(sizes)], initial=0))

    def compare_leaf(self, leaf: int) -> Iterator[Comparison]:
        value, label = self.point.leaves[leaf], self.point.labels[leaf]
        size, shape = int(np.size(value)), np.shape(value)
        positions = set(self.rng.permutation(size)[:MOST_ENTRIES].tolist())
        if size > MOST_ENTRIES:
            direction = self.random_like(value)
            yield (whole := self.compare(leaf, direction, f"a direction across {label}", False))
            positions.update([] if whole.passes else [self.narrow(leaf, direction)])
        parts = {"": 1} if np.isrealobj(value) else {".real": 1, ".imag": 1j}
        for position in sorted(positions):
            index = ", ".join(map(str, np.unravel_index(position, shape)))
            for part, unit in parts.items():
                direction = np.zeros(shape, type(unit * 1.0))
                direction.flat[position] = unit
                yield self.compare(leaf, direction, label + f"[{index}]" * bool(shape) + part, True)

    def narrow(self, leaf: int, direction: Array) -> int:
        """Halve a direction along which the slope is wrong, until one entry is left."""

        def badness(span: range) -> tuple[float, ...]:
            part = np.zeros_like(direction)
            part.flat[span.start : span.stop] = direction.flat[span.start : span.stop]
            return self.compare(leaf, part, "", False).badness

        span = range(direction.size)
        while len(span) > 1:
            span = max(span[: len(span) // 2], span[len(span) // 2 :], key=badness)
        return span.start


def fresh_copy(leaf: Any) -> Any:
    may_change = isinstance(leaf, (np.ndarray, random.Random, *GENERATORS))
    is_copyable = not isinstance(leaf, random.SystemRandom)
    return copy.deepcopy(leaf) if may_change and is_copyable else leaf


def widened(leaf: Any) -> Any:
    if isinstance(leaf, (np.ndarray, np.generic)):
        return leaf.astype(np.result_type(leaf, np.float64))
    return leaf


def precision(leaf: Any) -> float:
    return float(np.finfo(np.result_type(leaf)).eps)


def inner(weights: Any, values: Any) -> float:
    """An entry whose weight is 0 counts for nothing, even if it is NaN."""
    chosen = np.asarray(weights) != 0
    return float(np.vdot(np.asarray(weights)[chosen], np.asarray(values)[chosen]).real)
