"""Whether the wrong slope of a search's answer would reach the function's result.

It does no harm where it is multiplied by zero: in a Newton step from the answer, or in the value of
a minimum. Both are flat in the answer, just where the search ends.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from functools import cached_property, partial
from itertools import permutations

from srcdiff.analysis.searches import terms as t
from srcdiff.analysis.searches.graph import Graph
from srcdiff.analysis.searches.iterations import NUDGE, Iteration
from srcdiff.analysis.searches.recognition import SELECTIONS, SUMS, Search, margin, probe
from srcdiff.analysis.searches.samples import UNCHANGED, Samples
from srcdiff.analysis.searches.terms import Term
from srcdiff.ir.nodes import Block
from srcdiff.ops import ARITHMETIC, library, spellings

#: Two answers that are not special in any way.
ANYWHERE = (0.83, 0.61)
QUOTIENTS = spellings(operator.truediv)
#: By name, the functions that are zero where an operand is.
FACTORS = UNCHANGED | {"mul", "multiply", "truediv", "divide", "neg", "negative", "clip"}
#: The relative step of a difference quotient.
STEP = 1e-5


class Consequences:
    def __init__(self, graph: Graph, search: Search, searches: list[Search]) -> None:
        self.graph, self.search = graph, search
        # A search that starts from this one's answer forgets it, and is judged by itself.
        self.others = {x for other in searches if other is not search for x in other.points}
        self.later = graph.terms[search.cycle.terms[-1].serial + 1 :]
        self.useful = t.ancestors(graph.results)

    def blocks(self, is_derivative: bool) -> list[Block]:
        """The blocks that must not run: the search's own, or those that skip its Newton step.

        In the text of a derivative, the first order has been judged already.
        """
        reached = self.reached(self.others)
        if reached.isdisjoint(self.graph.results):
            return []
        iterations = self.iterations(reached)
        forgotten = {each.final for each in iterations if each.forgets()}
        if forgotten and is_derivative:
            return []
        ending = (each for each in iterations if each.final in reached)
        skipped = {x for each in ending if each.may_be_skipped() for x in each.cycle.terms}
        harmless = self.harmless(reached) - skipped
        steps = set(filter(self.is_answer, harmless))
        if self.is_repeated(steps):
            return []
        guarded = {x for step in steps for x in self.graph.users[step] if x.function in t.CHOICES}
        reached = self.reached(self.others | harmless | guarded | forgotten)
        if not reached.isdisjoint(self.graph.results):
            return [self.search.cycle.block]
        choices = (zip(each.sides, each.flows, strict=False) for each in guarded & self.useful)
        return [side for pairs in choices for side, value in pairs if value in reached]

    def reached(self, barriers: set[Term]) -> set[Term]:
        return self.graph.descendants(self.search.points, self.useful - barriers)

    def iterations(self, reached: set[Term]) -> list[Iteration]:
        """The values that later loops carry from the answer on."""
        own, depending = self.search.cycle, self.graph.descendants(self.search.points)
        return [
            Iteration(own, cycle, position, final, self.starts, bool(self.root), depending)
            for cycle in self.graph.cycles
            for position, final in zip(cycle.carried, cycle.finals, strict=False)
            if position in reached or final in reached
            if position.serial > own.terms[-1].serial
        ]

    @cached_property
    def starts(self) -> list[Samples]:
        answer, inputs = self.root or (ANYWHERE[0], None)
        return [self.values_at(answer + change, inputs) for change in (0, NUDGE)]

    def harmless(self, reached: set[Term]) -> set[Term]:
        """The terms whose slope in the answer is 0."""
        return {
            term
            for term in reached
            if term.function not in SELECTIONS
            and (self.is_least(term) or self.is_newton_step(term) or self.is_flat(term, reached))
        }

    def values_at(
        self, answer: float, inputs: dict[Term, float] | None = None, steps: set[Term] | None = None
    ) -> Samples:
        """The value of every term. The Newton `steps` are taken to leave the answer as it is."""
        values = probe(self.search, answer, inputs)
        values.require(self.graph.terms[: self.search.cycle.terms[0].serial])
        for term in self.later:
            values.compute([] if term in (inputs or ()) else [term])
            values.update({term: answer} if term in (steps or ()) else {})
        return values

    @cached_property
    def anywhere(self) -> list[Samples]:
        return list(map(self.values_at, ANYWHERE))

    def sizes(self, term: Term, tables: list[Samples] | None = None) -> list[float]:
        """What identifies a formula in the answer, apart from its sign."""
        return [abs(values.number(term)) for values in tables or self.anywhere]

    @cached_property
    def is_optimum(self) -> bool:
        """Whether the test compares one function's values at two points."""
        first, *others = map(self.sizes, self.search.test.tested)
        return self.search.test.function in t.POSITIONS or any(alike(first, x) for x in others)

    @cached_property
    def residuals(self) -> list[list[float]]:
        """The sizes of what is zero at the answer: the test's margin, and its factors."""
        test = self.search.test
        found = [[abs(margin(values, test)) for values in self.anywhere]]
        sides = [side for side in test.tested if any(self.sizes(side))]
        found += map(self.sizes, factors(sides[0]) if len(sides) == 1 else ())
        return [sizes for sizes in found if not math.isclose(*sizes, abs_tol=1e-12)]

    def is_residual(self, term: Term, tables: list[Samples] | None = None) -> bool:
        return any(map(partial(alike, self.sizes(term, tables)), self.residuals))

    def is_least(self, term: Term) -> bool:
        return self.is_optimum and alike(self.sizes(term), self.sizes(self.search.test.tested[0]))

    def is_newton_step(self, term: Term) -> bool:
        """Whether a term is `x - residual / slope`, or where a secant crosses zero."""
        if term.function in QUOTIENTS and all(each.function in SUMS for each in term.args):
            above, below = (each.args for each in term.args)
            weighted = all(any(map(self.is_residual, factors(each))) for each in above)
            return weighted and all(map(self.is_residual, below))
        for start, step in permutations(term.args[:2]) if term.function in SUMS else ():
            parts = factors(step)
            if alike(self.sizes(start), list(ANYWHERE)) and any(map(self.is_residual, parts)):
                # A divisor that ignores the answer is more likely a time constant than a slope.
                # The rise between the ends of a closed bracket is 0 here.
                slopes = [self.sizes(x.args[1]) for x in parts if x.function in QUOTIENTS]
                return any(first != second or not first for first, second in slopes)
        return False

    def is_iterated(self, step: Term) -> bool:
        """Whether a later loop takes this step again and again."""
        later = self.graph.descendants([step], set(self.later))
        return any(
            step in cycle.terms and later.intersection(cycle.carried) & t.ancestors([step])
            for cycle in self.graph.cycles
            if cycle.terms[0].serial > self.search.cycle.terms[-1].serial and cycle.trips != 1
        )

    def is_repeated(self, steps: set[Term]) -> bool:
        """Whether one Newton step follows another, which makes second derivatives right too.

        That matters in a first derivative's text, where the answer also meets the adjoints.
        """
        tables = [self.values_at(answer, steps=steps) for answer in ANYWHERE] if steps else []
        following = self.graph.descendants(steps, self.useful) - steps
        is_iterated = any(map(self.is_iterated, steps))
        return is_iterated or any(self.is_residual(term, tables) for term in following)

    def is_answer(self, term: Term) -> bool:
        """Whether a harmless term is the answer made better."""
        if self.is_newton_step(term):
            return True
        root, values = self.near_root[0] if self.near_root else (math.nan, self.anywhere[0])
        return math.isclose(values.number(term), root, rel_tol=10 * STEP)

    def is_flat(self, term: Term, reached: set[Term]) -> bool:
        """Whether slopes cancel in a term at the root."""

        def slopes(term: Term) -> tuple[float, float]:
            a, b, c, d = (values.number(term) for _, values in self.near_root)
            return abs(a - b), abs(c - d)

        if not self.near_root:
            return False
        at_root, elsewhere = slopes(term)
        # A slope that a branch drops for these inputs may be there for others.
        all_move = all(slopes(operand)[0] for operand in term.flows if operand in reached)
        if elsewhere < 1e-12 * abs(self.near_root[0][1].number(term)):
            return all_move and term.function in ARITHMETIC and reached >= {*term.flows}
        return all_move and at_root < 1e-3 * elsewhere

    @cached_property
    def near_root(self) -> list[tuple[float, Samples]]:
        """Values on both sides of an answer that passes the test, and of one that does not."""
        root, inputs = self.root or (None, None)
        shares = (1 - STEP, 1 + STEP, 1.1 - STEP, 1.1 + STEP)
        return [(root * x, self.values_at(root * x, inputs)) for x in shares] if root else []

    @cached_property
    def root(self) -> tuple[float, dict[Term, float]] | None:
        """An answer that passes the test, and the inputs that had to be changed for it."""
        root, inputs = solve(self.residual), {}
        tested = t.ancestors(self.search.test.tested)
        # The made-up inputs may allow no root. Then choose the root, and find an input to suit.
        for source in [each for each in self.graph.sources if each in tested][:4]:
            if root is None and (value := solve(partial(self.residual_for, source))) is not None:
                root, inputs = ANYWHERE[0], {source: value}
        return (root, inputs) if root else None

    def residual_for(self, source: Term, value: float) -> float:
        return self.residual(ANYWHERE[0], {source: value})

    def residual(self, answer: float, inputs: dict[Term, float] | None = None) -> float:
        test = self.search.test
        if self.is_optimum:
            low, high = (probe(self.search, answer + x, inputs) for x in (-STEP, STEP))
            return (high.number(test.tested[0]) - low.number(test.tested[0])) / STEP
        values = probe(self.search, answer, inputs)
        found = margin(values, test)
        # `f(low) * f(middle)` is a square here, and would have a double root.
        for factor in factors(test.tested[0]) if self.is_square else ():
            if alike([x * x for x in self.sizes(factor)], self.residuals[0]):
                found = values.number(factor)
        return found

    @cached_property
    def is_square(self) -> bool:
        return len(self.residuals) > 1


def factors(term: Term) -> set[Term]:
    """A term, and those that make it zero when they are."""

    def parts(each: Term) -> tuple[Term, ...]:
        if each.function in QUOTIENTS:
            return each.args[:1]
        passes = each.function in SELECTIONS or library.name_of(each.function) in FACTORS
        return each.flows if passes else ()

    return t.closure([term], lambda each: () if each.function is t.CARRIED else parts(each))


def alike(first: list[float], second: list[float]) -> bool:
    return all(map(math.isclose, first, second))


def solve(function: Callable[[float], float]) -> float | None:
    """A root by the secant method. One at 0 or far away would make many formulas flat."""
    before, x = ANYWHERE
    last = function(before)
    for _ in range(30):
        value = function(x)
        if value == last or not abs(x) < 1e3:
            return None
        before, x, last = x, x - value * (x - before) / (value - last), value
        if abs(x - before) < 1e-8 * abs(x):
            return x if abs(x) > 1e-3 else None
    return None
