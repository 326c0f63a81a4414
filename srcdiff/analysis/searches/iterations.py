"""Whether a loop that starts from a search's answer forgets that start, and its slope with it.

An iteration that converges does. A simulation that merely starts there does not, and neither does
an iteration that finds its tolerance met already.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, pairwise, product

from srcdiff.analysis.searches import terms as t
from srcdiff.analysis.searches.recognition import CLOSED, SELECTIONS, SUMS
from srcdiff.analysis.searches.samples import Samples, in_order, inputs_of
from srcdiff.analysis.searches.terms import Cycle, Term
from srcdiff.ops import spellings

#: The trips that count as many, and those that Newton's method takes from a fair start.
MANY_TRIPS, NEWTONS_TRIPS = 30, 5
#: Limits that keep compile time short: the trips that are tried, and the conditions of the exits.
LONGEST, MOST_CONDITIONS = 300, 3
#: A change of the start, what is left of it once it is forgotten, and the size of a move by then.
NUDGE, TINY, SETTLED = 1e-6, 1e-11, 1e-3
PRODUCTS = spellings(operator.mul, operator.truediv)
#: Whether each condition of the loop's exits holds.
Outcomes = dict[Term, bool]


def conditions(cycle: Cycle) -> list[Term]:
    """The questions about real numbers that decide whether there is another trip."""

    def is_asked(term: Term) -> bool:
        reals = (x for x in term.args if x.is_real and x.function is not t.CONSTANT)
        return not term.is_real and term.function not in SELECTIONS and any(reals)

    def deciding(term: Term) -> tuple[Term, ...]:
        return () if is_asked(term) or term in cycle.carried else term.args

    return in_order(filter(is_asked, t.closure(cycle.exits, deciding, set(cycle.terms))))


def tolerances(cycle: Cycle) -> list[Term]:
    """What a loop's conditions compare with that is the same on each trip."""
    changing = set(cycle.carried)
    changing.update(term for term in cycle.terms if not changing.isdisjoint(term.args))
    sides = (side for test in conditions(cycle) if test.is_test for side in test.tested)
    return [side for side in sides if side not in changing and side.value != 0]


def literal_tolerance(cycle: Cycle) -> float | None:
    """How near its limit the loop stops, if the source says."""
    found = () if is_unsaid(cycle) else tolerances(cycle)
    return max((abs(term.value) for term in found), default=None)


def is_unsaid(cycle: Cycle) -> bool:
    return not all(isinstance(term.value, (int, float)) for term in tolerances(cycle))


@dataclass
class Iteration:
    """One value that a later loop carries, and what it is after that loop."""

    search: Cycle
    cycle: Cycle
    position: Term
    final: Term
    #: Every term's value for one answer, which passes the test if `has_root`, and for one nearby.
    starts: list[Samples]
    has_root: bool
    #: The terms that depend on the answer.
    reached: set[Term]

    @cached_property
    def conditions(self) -> list[Term]:
        return conditions(self.cycle)

    @cached_property
    def alternatives(self) -> set[Term]:
        """What a trip may leave in the position."""
        found = t.closure(self.final.flows, lambda x: x.flows if x.function in t.CHOICES else ())
        return {term for term in found if term.function not in t.CHOICES}

    @cached_property
    def iterate(self) -> Term:
        """The position, or what it is set to, which may be only on the way out."""
        others = self.alternatives - {self.position}
        return others.pop() if len(others) == 1 else self.position

    def forgets(self) -> bool:
        asked, inside = self.conditions, set(self.cycle.terms)
        needed = t.closure([self.iterate], lambda x: () if x in asked else x.args, inside)
        clocks = {x for x in self.cycle.carried if x.is_real and x not in self.reached}
        # What time drives has no limit.
        if not needed.isdisjoint({*clocks, self.cycle.counter}) or len(asked) > MOST_CONDITIONS:
            return False
        choices = product((False, True), repeat=len(asked))
        return any(self.converges(dict(zip(asked, each, strict=True))) for each in choices)

    def converges(self, outcomes: Outcomes) -> bool:
        trips = self.cycle.trips or LONGEST
        values, nudged = (each.fork() for each in self.starts)
        paths = zip(self.path(values, outcomes), self.path(nudged, outcomes), strict=True)
        pairs = list(islice(paths, min(trips, 2 * NEWTONS_TRIPS)))
        if len(pairs) < NEWTONS_TRIPS:
            return False
        is_same = self.has_root and math.isclose(pairs[0][0], pairs[1][0], rel_tol=NUDGE)
        gaps = [NUDGE, *(abs(first - second) for first, second in pairs)]
        # Only Newton's method and its kin gain digits so fast.
        if gaps[-1] < TINY and any(new < old / 1000 for old, new in pairwise(gaps) if old > TINY):
            return not (is_same and self.may_be_skipped())
        is_counted = is_same and self.cycle.trips and not self.may_be_time_step()
        if trips < MANY_TRIPS or not (self.conditions or is_counted):
            return False
        if is_same and gaps[-1] > 10 * NUDGE:
            # Made-up inputs may turn a contraction into an expansion.
            values = self.starts[0].fork()
            list(islice(self.path(values, outcomes), 2))
        elif not any(abs(a - b) < TINY for a, b in islice(paths, min(trips, LONGEST))):
            return False
        if not self.conditions:
            return True
        error = self.error_of_search() if is_same or not self.has_root else 1.0
        return self.is_settled(values) and self.gains(CLOSED, error)

    def path(self, values: Samples, outcomes: Outcomes) -> Iterator[float]:
        """The iterate after each trip."""
        given = {*self.cycle.carried, *outcomes}
        terms = [term for term in self.cycle.terms if term not in given]
        values.update(outcomes)
        while True:
            values.compute(terms)
            values.update([(term, values[term.args[1]]) for term in self.cycle.carried])
            yield values.number(self.iterate)

    def may_be_time_step(self) -> bool:
        """Whether this is `x + h * rate` with an unknown `h`, which may be far too short."""
        steps = self.iterate.args if self.iterate.function in SUMS else ()
        products = (x for x in steps if x.function in PRODUCTS and self.position in steps)
        fixed = (factor for x in products for factor in x.args if factor not in self.reached)
        return any(factor.function is not t.CONSTANT for factor in fixed)

    def is_settled(self, limit: Samples) -> bool:
        """Whether the loop asks about something that vanishes at its limit."""
        for condition in self.conditions:
            sides = [limit.number(side) for side in condition.args[:2] if side in self.reached]
            if any(abs(x) < SETTLED for x in (*sides, *(b - a for a, b in pairwise(sides)))):
                return True
        return False

    def error_of_search(self) -> float | None:
        """How far the answer may be from the root, if the source says."""
        error, trips = literal_tolerance(self.search), self.search.trips
        return max(error or 0, 2.0**-trips) if trips and not is_unsaid(self.search) else error

    def gains(self, factor: float, error: float | None) -> bool:
        """Whether the loop goes on until an error has shrunk by a factor. What is unsaid may."""
        if set(tolerances(self.search)) & set(tolerances(self.cycle)):
            return error == 1
        wanted = literal_tolerance(self.cycle)
        return error is None or wanted is None or wanted < factor * error

    def may_be_skipped(self) -> bool:
        """Whether the loop may find the answer good enough before it has taken a step."""
        asked = t.closure(self.final.args[:1], inputs_of)
        kept = (x.args[0] for x in self.alternatives.intersection(self.cycle.carried))
        is_reached = not self.reached.isdisjoint({*asked, *kept})
        return is_reached and not self.gains(1, self.error_of_search())
