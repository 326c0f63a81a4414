"""A function's derivative at one point, in one mode, applied to many seeds."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from srcdiff.driver.derivative import BothModes, Derivative, has_effects
from srcdiff.driver.dispatcher import Prepared, bind, run_carefully
from srcdiff.driver.mending import Retry
from srcdiff.driver.supervision import with_note
from srcdiff.errors import SrcdiffError
from srcdiff.ir import walk
from srcdiff.matrices.choosing import Choice, choices
from srcdiff.matrices.cores import Core, Places, gave_way
from srcdiff.matrices.layouts import Array, Layout, Seeds
from srcdiff.options import Options, locate_wrt
from srcdiff.runtime.arguments import as_floating
from srcdiff.runtime.mending import has_nan, states_of
from srcdiff.transform.batching.looping import is_followed

Args = tuple[Any, ...]
#: In elements, the most that the seeds or the results of one chunk take.
CHUNK = 1 << 22
UNSET: Any = object()


@dataclass
class Bound:
    """A staged version for one call."""

    core: Core
    prepared: Prepared
    has_effects: bool

    @staticmethod
    def of(function: Any, options: Options, args: Args, kwargs: dict[str, Any]) -> Bound | None:
        """None if only the ordinary derivative can take the call, or can say what is wrong."""
        if options.engine == "tape" or options.check_finite:
            return None
        try:
            prepared = bind(function, options, args, dict(kwargs))
            core = Core.of(prepared, options)
            acts = bool(core and prepared.version.has_effects and core.has_effects)
            if acts and isinstance(function, Derivative):
                # The code of a derivative does much that only looks like an effect.
                acts = has_effects(function, args[: len(args) - options.extras], kwargs)
        except SrcdiffError:
            return None
        return Bound(core, prepared, acts) if core else None

    @property
    def operands(self) -> list[Any]:
        return [*self.prepared.operands, *self.prepared.lifted]


class Point:
    """One call of a Jacobian."""

    def __init__(
        self, modes: BothModes, staged: dict[bool, Options], args: Args, kwargs: dict[str, Any]
    ) -> None:
        """`staged` has the options for a core, by whether it is in forward mode."""
        self.modes, self.staged, self.args, self.kwargs = modes, staged, args, dict(kwargs)
        function, options = modes.pull.function, modes.pull.options
        places = locate_wrt(function, options.entries, len(args), self.kwargs)
        values = [*args, *self.kwargs.values()]
        self.inputs = Layout(tuple([as_floating(values[place]) for place in places]))
        self.bindings: dict[bool, Bound | None] = {}

    def derivative(self, forward: bool) -> Derivative:
        return self.modes.push if forward else self.modes.pull

    def bound(self, forward: bool) -> Bound | None:
        if forward not in self.bindings:
            args = (*self.args, *self.inputs.tree) if forward else self.args
            function = self.modes.pull.function
            self.bindings[forward] = Bound.of(function, self.staged[forward], args, self.kwargs)
        return self.bindings[forward]

    def is_pure(self, forward: bool) -> bool:
        """Whether there is a core for this mode that may run any number of times."""
        bound = self.bound(forward)
        return bound is not None and not bound.has_effects

    def sweep(self, order: tuple[bool, ...], wants_value: bool) -> Sweep:
        """In the first of the modes that has a core. With effects, this runs the function."""
        for forward in order:
            if (bound := self.bound(forward)) is None:
                continue
            sweep = Sweep(self, forward, bound, wants_value)
            if not bound.has_effects or sweep.run_effects(bound):
                return sweep
            if not all(map(is_followed, walk.statements(bound.core.function.block.body))):
                break
        return Sweep(self, self.modes.prepare(self.args, self.kwargs)[1], None, wants_value)


class Sweep:
    """Without a core, or where that fails, the ordinary derivative takes one seed at a time."""

    def __init__(self, point: Point, forward: bool, bound: Bound | None, wants_value: bool) -> None:
        self.point, self.forward, self.known = point, forward, UNSET
        self.core: Core | None = None
        self.layout: Layout | None = None
        self.operands: list[Any] = []
        self.places: Places = ()
        self.may_mend = self.has_acted = False
        self.pullback: Callable[[Any], Any] | None = None
        self.pushforward: Callable[[Any], Any] = self.pushed
        if bound:
            version, self.operands = bound.prepared.version, bound.operands + [None] * (not forward)
            start = version.count if forward else len(self.operands) - 1
            self.places = tuple(range(start, start + (len(point.inputs.tree) if forward else 1)))
            self.whole, self.version, self.may_mend = bound.core, version, bool(version.rerun)
            # The tangent of an array shows all that is needed of it. Reverse mode needs it first.
            number = walk.numeric(bound.core.result.items[0])
            is_shown = number and number.kinds <= {"f", "c"} and not wants_value
            self.core = bound.core.only(1) if is_shown or not forward else bound.core

    def run_effects(self, bound: Bound) -> bool:
        """Run the part that has them, if that can be done apart from the seeds."""
        halves = bound.core.halves(self.places)
        if halves is None or (bound.core.options.jit and not halves[1].options.jit):
            return False
        point, states = self.point, states_of(bound.prepared.generators)
        self.known, saved = halves[0].run_simply(*self.operands)
        self.core, self.operands = halves[1], [*saved, *[None] * len(self.places)]
        self.places, self.has_acted = tuple(range(len(saved), len(self.operands))), True
        derivative = point.derivative(self.forward)

        def linear(*seeds: Any) -> Any:
            return with_note(halves[1].in_python.run, *saved, *seeds)[1]

        def mended(second: Any, *tangents: Any) -> Any:
            if not self.may_mend:
                return second
            call = derivative.function, (*point.args, *tangents), point.kwargs
            retry = Retry(derivative.options, bound.prepared.version, *call, states, run_carefully)
            return retry.finished((self.known, second))[1]

        self.pushforward = lambda tangents: mended(linear(*tangents), *tangents)
        self.pullback = None if self.forward else mended(linear)
        return True

    def pushed(self, tangents: Args) -> Any:
        point = self.point
        self.known, tangent = point.modes.push(*point.args, *tangents, **point.kwargs)
        return tangent

    def pulled(self) -> Callable[[Any], Any]:
        if self.pullback is None:
            point = self.point
            self.known, self.pullback = point.modes.pull(*point.args, **point.kwargs)
        assert self.pullback
        return self.pullback

    @property
    def value(self) -> Any:
        """The function's. If that was not wanted, it may be only something laid out alike."""
        if self.known is UNSET and self.core:
            try:
                self.known = self.whole.only(0).run_simply(*self.operands)[0]
            except Exception as error:
                gave_way(error)
        if self.known is UNSET and self.forward:
            self.pushed(self.point.inputs.split(np.zeros((1, self.point.inputs.size)), None))
        elif self.known is UNSET:
            self.pulled()
        return self.known

    @property
    def outputs(self) -> Layout:
        self.layout = self.layout or Layout(self.value)
        return self.layout

    @property
    def seeds_like(self) -> Layout:
        return self.point.inputs if self.forward else self.outputs

    @property
    def images_like(self) -> Layout:
        return self.outputs if self.forward else self.point.inputs

    def seeded(self, seeds: Any) -> list[Any]:
        """The core's operands."""
        operands = self.operands.copy()
        operands[self.places[0] : self.places[-1] + 1] = seeds if self.forward else [seeds]
        return operands

    def choices(self, count: int) -> Iterator[Choice]:
        if self.core:
            example = self.seeded(self.seeds_like.tree)
            yield from choices(self.core, self.places, False, count, example)

    def images(self, seeds: Seeds, most: int) -> Iterator[tuple[int, Array]]:
        """Chunks with a row for each of at `most` so many seeds, and where each starts."""
        ways = self.choices(seeds.count)
        choice, start = next(ways, None), 0
        while start < seeds.count:
            width = min(choice[1] if choice else seeds.count, max(most, 1))
            axis = choice[0].axis if choice else None
            rows = seeds.rows(start, min(start + width, seeds.count), axis)
            try:
                found = self.applied(rows, choice)
                if self.seeds_like.dtype.kind == "c":
                    found = found + 1j * self.applied(1j * rows, choice)
            except Exception as error:
                if choice is None:
                    raise
                # If the fault is the function's own, the last way raises it again.
                gave_way(error)
                choice = next(ways, None)
                continue
            yield start, found
            start += len(rows)

    def applied(self, rows: Array, choice: Choice | None) -> Array:
        if choice is None:
            return np.concatenate([self.one(rows[i : i + 1]) for i in range(len(rows))])
        batch = choice[0]
        value, derivative = batch(self.seeded(self.seeds_like.split(rows, batch.axis)), len(rows))
        if self.known is UNSET:
            self.known = value if value is not None else derivative.take(0, batch.axis)
        found = self.images_like.joined(derivative, len(rows), batch.axis)
        found = found.copy() if np.may_share_memory(found, rows) else found
        if self.may_mend and has_nan(found):
            found = found.copy()
            for row in np.flatnonzero(np.isnan(found).any(1)):
                found[row] = self.one(rows[row : row + 1])[0]
        return found

    def one(self, row: Array) -> Array:
        linear = self.pushforward if self.forward else self.pulled()
        derivative = linear(self.seeds_like.split(row, None))
        return self.images_like.joined(derivative, 1, None)


def staged_options(modes: BothModes) -> dict[bool, Options]:
    pairs = (True, modes.push), (False, modes.pull)
    return {forward: replace(each.options, staged=True) for forward, each in pairs}
