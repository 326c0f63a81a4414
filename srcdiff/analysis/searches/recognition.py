"""Tell a search from other loops, by running its updates with the test decided by a coin.

In a search, the position settles step by step whatever the test says, and where it settles depends
on what the test said. That holds for a bisection, a golden section and a step that is halved,
however they are spelled. Newton's method and its kin put the residual's value into the update, so
their derivatives converge along with them; they are ruled out first.
"""

from __future__ import annotations

import math
import operator
import random
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise, product

from srcdiff.analysis.searches import terms as t
from srcdiff.analysis.searches.graph import Graph
from srcdiff.analysis.searches.samples import Samples, in_order, inputs_of
from srcdiff.analysis.searches.terms import Cycle, Term
from srcdiff.ops import spellings

#: A search has closed once its moves are this much shorter than its longest. One that stops sooner,
#: as a quantiser of 12 bits does, is a step function, whose slope really is 0.
CLOSED, COARSE_TRIPS = 1e-4, 12
#: The trips in which it must close, those that show it to stay closed, and the fewest moves.
TRIPS, FURTHER_TRIPS, FEWEST_MOVES = 48, 16, 6
#: Limits that keep compile time short: the tests in a position's updates, the ways to decide them,
#: and how many terms are computed for all the positions of one loop.
MOST_TESTS, MOST_SETTINGS, MOST_WORK = 8, 27, 150_000
#: Inputs are tried below 1 and above, since a ratio may multiply or divide.
LEVELS = (0.42, 1.4)
#: A test's setting: the sign that it always finds, or this for the coin's.
COIN = 0
Setting = dict[Term, int]
SUMS = spellings(operator.add, operator.sub)
SELECTIONS = (*t.CHOICES, t.STORED, t.CARRIED, t.FINAL, t.ITEMS, *t.READS)


@dataclass(eq=False)
class Search:
    test: Term
    #: The carried values that close on the answer.
    points: list[Term]
    trial: Trial
    setting: Setting
    #: The values at the end of a trial.
    settled: Samples

    @property
    def cycle(self) -> Cycle:
        return self.trial.cycle

    @property
    def steps(self) -> list[Term]:
        """The carried values that shrink to nothing."""
        carried = [x for x in self.trial.carried if x.is_real and x not in self.points]
        return [term for term in carried if abs(self.settled.number(term)) < CLOSED]


def find_searches(graph: Graph) -> Iterator[Search]:
    varying, samples = graph.descendants(graph.sources), list(map(Samples, LEVELS))
    for cycle in graph.cycles:
        tests = [term for term in cycle.terms if term.is_test]
        if not any(varying.intersection(test.tested) for test in tests):
            continue
        inside = set(cycle.terms)
        informed = [x for x in cycle.carried if is_informed(graph, cycle, x, varying)]
        skipped = graph.descendants(informed, inside)
        allowance = MOST_WORK
        for position in cycle.carried:
            if position in skipped or position not in t.ancestors(position.flows[1:], inside):
                continue
            trial = Trial(graph, cycle, position, varying)
            search = trial.search(samples, allowance)
            allowance -= trial.work
            if search:
                skipped.update(search.points)
                # Its answer depends on `wrt`, though no derivative says so.
                varying |= graph.descendants(search.points)
                yield search


def is_informed(graph: Graph, cycle: Cycle, carried: Term, varying: set[Term]) -> bool:
    """Whether a value is updated from a formula in itself and `wrt`, as in Newton's method."""
    moving = graph.descendants([carried], set(cycle.terms))
    own = t.ancestors([carried], moving)
    steps = own.difference(cycle.carried)
    mixed = [term for term in steps if any(x in varying and x not in moving for x in term.flows)]
    # A step may have a length that depends on `wrt`, as long as it is only added.
    return any(term.function not in (*SUMS, *SELECTIONS) for term in graph.descendants(mixed, own))


class Trial:
    """The part of a loop that updates one position, cut off at its tests."""

    def __init__(self, graph: Graph, cycle: Cycle, position: Term, varying: set[Term]) -> None:
        self.graph, self.cycle, self.position, self.varying = graph, cycle, position, varying
        self.inside = set(cycle.terms)
        self.moving = graph.descendants([x for x in cycle.carried if x.is_real], self.inside)
        needed = t.closure([position], self.operands)
        self.before = needed - self.inside
        self.carried = [term for term in cycle.carried if term in needed]
        self.terms = in_order(needed & self.inside - {*cycle.carried, cycle.counter})
        self.work = 0
        self.tests = list(filter(self.is_decided, self.terms))

    def is_decided(self, term: Term) -> bool:
        """Whether a test's outcome is set by the trial, rather than computed."""
        return term.is_test and any(x in self.moving or x in self.varying for x in term.tested)

    def operands(self, term: Term) -> tuple[Term, ...]:
        if term not in self.inside:
            return ()
        if self.is_decided(term):
            return term.flows
        return term.args if term in self.cycle.carried else inputs_of(term)

    def run(self, values: Samples, setting: Setting, seed: int, trips: int) -> list[float]:
        """Go on from `values`, and give the position before the first trip and after each."""
        path, coin = [values.number(self.position)], random.Random(seed)
        self.work += trips * len(self.terms)
        for trip in range(trips):
            sign = coin.choice((-1, 1))
            if self.cycle.counter:
                values[self.cycle.counter] = trip
            values.compute(self.terms, decisions(setting, sign))
            values.update([(term, values[term.args[1]]) for term in self.carried])
            path.append(values.number(self.position))
        return path

    def start(self, samples: Samples) -> Samples:
        samples.require(self.carried + list(self.before))
        values = Samples(samples.level)
        values.update((term, samples[term]) for term in (*self.carried, *self.before))
        if self.cycle.loop is None:
            # A recursion's count of levels must last through the trial.
            values.update((term, 4 * TRIPS) for term in self.carried if not term.is_real)
        return values

    @cached_property
    def trips(self) -> int:
        return TRIPS if self.cycle.trips is None else min(self.cycle.trips, TRIPS)

    def limit(self, values: Samples, setting: Setting, seed: int = 0) -> float:
        return self.run(values, setting, seed, TRIPS + FURTHER_TRIPS)[-1]

    def closes(self, start: Samples, setting: Setting) -> bool:
        """Whether the position settles step by step, at a place that the coin decides."""
        limits = []
        for seed in range(3):
            path = self.run(start.fork(), setting, seed, self.trips + FURTHER_TRIPS)
            moves = [abs(after - before) for before, after in pairwise(path)]
            if not max(moves[self.trips :]) < CLOSED * max(moves):
                return False
            if len(set(moves)) < FEWEST_MOVES:
                return False
            limits.append(path[-1])
        return max(limits) - min(limits) > 100 * CLOSED * max(moves)

    def is_relative(self, start: Samples) -> bool:
        """Whether a trip does the same to points that are all shifted, or all scaled.

        That is so in any search, and is a quick way to rule out most other loops.
        """
        fed = self.graph.descendants([self.position], self.inside)
        points = t.ancestors([self.position], fed).intersection(self.carried)

        def after(sign: int, factor: float, shift: float) -> float:
            values = start.fork()
            values.update((term, factor * values.number(term) + shift) for term in points)
            return (self.run(values, dict.fromkeys(self.tests, sign), 0, 1)[-1] - shift) / factor

        return any(
            all(math.isclose(after(sign, 1, 0), after(sign, *change)) for sign in (-1, 1))
            for change in ((1, 0.25), (2, 0))
        )

    def settings(self, test: Term) -> list[Setting]:
        """Ways to decide the other tests, while the coin decides this one."""
        others = [each for each in self.tests if each is not test]
        signs = list(product((COIN, -1, 1), repeat=len(others)))
        signs[1:] = random.Random(0).sample(signs[1:], min(len(signs), MOST_SETTINGS) - 1)
        return [dict(zip([test, *others], (COIN, *each), strict=True)) for each in signs]

    def search(self, samples: list[Samples], allowance: int) -> Search | None:
        if len(self.tests) > MOST_TESTS:
            return None
        fed = self.graph.descendants(self.carried, self.inside)
        tests = [x for x in self.tests if fed & {*x.tested} and self.varying & {*x.tested}]
        starts = list(map(self.start, samples)) if tests else []
        if not any(map(self.is_relative, starts)):
            return None
        # Start with the tests that only move the position, and do not end the loop.
        for test in sorted(tests, key=self.exit_tests.__contains__):
            for setting, start in product(self.settings(test), starts):
                if self.work > allowance:
                    return None
                if self.closes(start, setting):
                    self.limit(settled := start.fork(), setting)
                    points = [x for x in self.carried if agree(settled, x, self.position)]
                    search = Search(test, points, self, setting, settled)
                    return search if self.is_meant(search, start, starts) else None
        return None

    @cached_property
    def exit_tests(self) -> list[Term]:
        """The tests that decide, within one trip, whether there is another."""
        found = t.closure(
            self.cycle.exits,
            lambda term: () if term.is_test or term in self.cycle.carried else inputs_of(term),
            self.inside,
        )
        return in_order(term for term in found if term.is_test)

    def is_meant(self, search: Search, start: Samples, starts: list[Samples]) -> bool:
        """Whether a loop that can close in is sure enough to do so.

        A line search, an adaptive stepper or a bouncing ball would, if its test kept changing.
        """
        limit = search.settled.number(self.position)
        if any(self.ends_coarsely(test, start, search.setting) for test in self.exit_tests):
            return False

        def limit_from(moved: list[Term], factor: float = 1, shift: float = 0.25) -> float:
            values = start.fork()
            values.update((term, factor * values.number(term) + shift) for term in moved)
            return self.limit(values, search.setting)

        at_points = self.graph.descendants(search.points, self.inside)
        is_fed = not at_points.isdisjoint(search.test.tested)
        if sum(not math.isclose(limit_from([x]), limit) for x in search.points) > 1:
            return is_fed and not self.accepts_a_range(search)
        # One point and a step. If the step depends on the point, this is a descent.
        if not math.isclose(limit_from(search.points), limit + 0.25):
            # Unless the step is a factor that tends to 1.
            is_scaled = not search.steps and math.isclose(
                limit_from(search.points, 2, 0), 2 * limit
            )
            return is_fed and is_scaled and all(self.shrinks(each, search, []) for each in starts)
        steps = search.steps
        lasting = [x for x in self.carried if x.is_real and x not in steps]
        placed, stepped = (self.graph.descendants(x, self.inside) for x in (lasting, steps))
        ended_by = {operand for test in self.exit_tests for operand in test.tested}
        if any(map(self.is_plain, ended_by & placed)):
            # It marches until it gets somewhere.
            return False
        if ended_by & stepped - placed:
            return True
        if is_fed and all(self.shrinks(each, search, steps) for each in starts):
            return True
        is_wall = all(x not in self.moving or self.is_plain(x) for x in search.test.tested)
        return is_fed and not is_wall and not self.has_other_state(search)

    def ends_coarsely(self, test: Term, start: Samples, setting: Setting) -> bool:
        """Whether a literal bracket reaches a literal tolerance before it has closed."""
        needed = t.closure(test.tested, lambda term: term.flows)
        if any(term.function is t.INPUT or term in self.varying for term in needed):
            return False
        values, outcomes = start.fork(), set()
        known = {*self.terms, *self.cycle.carried, self.cycle.counter}
        terms = in_order(needed & self.inside - known)
        for seed in range(COARSE_TRIPS):
            self.run(values, setting, seed, 1)
            values.require(test.args)
            values.compute([*terms, test])
            outcomes.add(values[test])
        return len(outcomes) > 1

    def shrinks(self, start: Samples, search: Search, steps: list[Term]) -> bool:
        """Whether the steps at least halve every other trip, whatever the test says."""
        for sign in (-1, 1):
            values = start.fork()
            path = self.run(values, decisions(search.setting, sign), 0, TRIPS)
            left = [abs(values.number(x)) / (abs(start.number(x)) or 1) for x in steps]
            if min(left, default=abs(path[-1] - path[-2])) > 2 ** (-TRIPS / 2):
                return False
        return True

    def is_plain(self, term: Term) -> bool:
        """Whether a term is made from the loop's values by no more than the position's updates."""
        found = t.ancestors([term], self.moving) - {*self.terms, *self.carried}
        return all(each.function in (*SUMS, *SELECTIONS) for each in found)

    def has_other_state(self, search: Search) -> bool:
        """Whether the test also depends on something that accumulates, as a solution does."""
        tested = t.ancestors(search.test.tested, self.inside)
        for term in tested.intersection(self.cycle.carried).difference(self.carried):
            own = t.ancestors(term.flows[1:], self.graph.descendants([term], self.inside))
            later = (each for each in own if term in t.ancestors([each], own))
            if any(each.function not in SELECTIONS for each in later):
                return True
        return False

    def accepts_a_range(self, search: Search) -> bool:
        """Whether the loop ends once two different conditions hold, as Wolfe's line search does."""
        if search.test not in self.exit_tests:
            return False
        first, second = (probe(search, x) for x in (0.8, 0.9))
        tests = search.test, *self.exit_tests
        slopes = [abs(margin(first, test) - margin(second, test)) for test in tests]
        return any(slope > 1e-9 and not math.isclose(slope, slopes[0]) for slope in slopes)


def decisions(setting: Setting, coin: int) -> Setting:
    return {test: coin if sign == COIN else sign for test, sign in setting.items()}


def agree(values: Samples, first: Term, second: Term) -> bool:
    return math.isclose(values.number(first), values.number(second), rel_tol=CLOSED)


def margin(values: Samples, test: Term) -> float:
    """The difference whose sign a test finds."""
    first, *others = map(values.number, test.tested)
    return first - sum(others)


def probe(search: Search, answer: float, inputs: dict[Term, float] | None = None) -> Samples:
    """The values of all that is in the loop, once it has closed on `answer`."""
    cycle, values = search.cycle, Samples(search.settled.level)
    values.update(inputs or {})
    values.require(cycle.terms)
    values.update((term, search.settled[term]) for term in search.trial.carried)
    if cycle.counter:
        values[cycle.counter] = 4 * TRIPS
    given = {*cycle.carried, cycle.counter, *(inputs or ())}
    terms = [term for term in cycle.terms if term not in given]
    closed = dict.fromkeys(search.steps, 0.0) | dict.fromkeys(search.points, answer)
    # Values that are kept from earlier trips take a few to catch up.
    for sign in (1, 1, -1, -1, 1, -1):
        values.update(closed)
        values.compute(terms, decisions(search.setting, sign))
        values.update([(term, carried_on(values, term, answer)) for term in cycle.carried])
    return values


def carried_on(values: Samples, carried: Term, answer: float) -> object:
    """A value's next one. What is set to the answer only on the way out holds it already."""
    choices = t.closure(carried.flows[1:], lambda x: x.flows if x.function in t.CHOICES else ())
    is_answer = any(math.isclose(values.number(term), answer) for term in choices)
    return answer if is_answer else values[carried.args[1]]
