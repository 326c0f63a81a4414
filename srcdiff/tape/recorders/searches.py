"""Notice a search as it runs, such as a bisection, whose answer has no derivative on the tape.

The margin of a test `a < b` is `a - b`. A search's margins shrink, with both signs, but keep their
slope. In an iteration that converges along with its derivative, the slope shrinks too.

The answer is often a plain number, so the tape cannot see where it goes. A search is refused unless
a Newton step follows. Stopping the answer is not enough, since it may have other uses too.
"""

from __future__ import annotations

import math
from collections import deque
from dataclasses import dataclass, field
from itertools import combinations
from types import FrameType
from typing import Any

import numpy as np

from srcdiff.errors import search_refusal
from srcdiff.tape.recorders.slopes import Slopes, inner, recent_entries, slopes_of
from srcdiff.tape.watched import nesting, refusals
from srcdiff.tape.watched.memory import current
from srcdiff.tape.watched.outcomes import ORDERINGS, SIGNS, Test, data_of
from srcdiff.tape.watched.values import OPEN, WATCHED, Tagged, plain, users_frame

#: A test's margins are judged in three runs of this length.
RUN = 5
#: From one run to the next, the largest margin shrinks by a factor between these.
LEAST_SHRINKING, MOST_SHRINKING = 3, 1e5
#: How many operations back a margin's derivative is followed.
DEPTH = 2000
#: An integer up to this is more likely a count of trips than an index into a large table.
LARGEST_COUNT = 200
DIVISIONS = ("truediv", "divide")
#: Where a call is: the identity of a code object, and an offset in it.
Site = tuple[int, int]


@dataclass(eq=False)
class Search:
    test: Test
    #: The largest of its latest margins, and the change of input that would make that 0.
    margin: float
    reach: float
    #: The oldest node of a tape that it is made from.
    since: int
    #: How many Newton steps its derivatives need.
    order: int
    #: The floats in the searching function's variables when it was noticed, and the fractions
    #: that came in the next few trips. If none did, then it searches a table or the integers.
    known: set[float]
    points: set[float] = field(default_factory=set)
    trips: int = 0
    #: The divisions that are part of each trip, and the numerator of each since the latest one.
    own_divisions: set[Site] = field(default_factory=set)
    divisions: list[tuple[Site, Tagged]] = field(default_factory=list)

    def go_on(self, frame: FrameType) -> None:
        self.own_divisions.update(site for site, _ in self.divisions)
        self.divisions.clear()
        self.trips += 1
        if self.trips <= RUN:
            new = numbers_in(dict(frame.f_locals)) - self.known
            self.points.update(x for x in new if not x.is_integer())


class History:
    """The latest margins of one test in the source. For arrays, those of the first entry."""

    __slots__ = ("count", "has_tied", "margins", "search", "tests")

    def __init__(self) -> None:
        self.margins: deque[float] = deque(maxlen=3 * RUN)
        self.tests: deque[Test] = deque(maxlen=3 * RUN)
        self.count, self.has_tied = 0, False
        self.search: Search | None = None


class Searches:
    """What one recorder knows of its searches."""

    def __init__(self) -> None:
        self.histories: dict[tuple[int, int, int], History] = {}
        #: Those that a Newton step may yet follow, and the first for which it is too late.
        self.open: list[Search] = []
        self.refused: Test | None = None

    def note(self, recorder: Any, test: Test, frame: FrameType) -> None:
        if test.function not in ORDERINGS and test.function not in SIGNS:
            return
        for entry, margin in margins_of(test):
            site = id(test.code), test.offset, entry
            history = self.histories.get(site) or self.histories.setdefault(site, History())
            if (search := history.search) and abs(margin) <= search.margin:
                search.go_on(frame)
                continue
            if search:
                self.judge(recorder, search)
                history = self.histories[site] = History()
            history.margins.append(margin)
            history.tests.append(test)
            history.has_tied |= not margin
            history.count += 1
            is_smaller = history.count >= 3 * RUN and abs(50 * margin) < abs(history.margins[0])
            if is_smaller and is_narrowing(history):
                self.examine(recorder, history, entry, frame)

    def examine(self, recorder: Any, history: History, entry: int, frame: FrameType) -> None:
        """Compare the slopes of a margin in the first run and of one in the last."""
        sizes, tests = list(map(abs, history.margins)), history.tests
        first = max(range(1, RUN), key=sizes.__getitem__)
        last = max(range(2 * RUN, 3 * RUN), key=sizes.__getitem__)
        nodes = [x.tags.get(recorder.key) for x in tests[0].operands if type(x) is Tagged]
        since = max((node + 1 for node in nodes if type(node) is int), default=0)
        far, early = reach(recorder, tests[first].difference, entry, since)
        near, late = reach(recorder, tests[last].difference, entry, since)
        lengths = inner(early, early) ** 0.5 * inner(late, late) ** 0.5
        is_same_input = abs(inner(early, late)) > lengths / 2**0.5
        if not (near < far / 20 and is_same_input) or has_integer_bracket(frame):
            # Look again only when all of these margins have been replaced.
            history.count = 0
            return
        order = sum(1 for key in OPEN if any(key in x.tags for x in values_in(tests[-1])))
        known = numbers_in(dict(frame.f_locals))
        history.search = Search(tests[-1], sizes[last], near, since, order, known)
        self.open.append(history.search)
        # Divisions are noted only from now on, so that ordinary code pays nothing.
        if not isinstance(recorder.rule_for, Divisions):
            recorder.rule_for = Divisions(recorder.rule_for, self.open)

    def judge(self, recorder: Any, search: Search) -> None:
        """A Newton step divides a residual: something small, whose slope is not."""
        if search not in self.open:
            return
        self.open.remove(search)
        numerators = [x for site, x in search.divisions if site not in search.own_divisions]
        steps = 0
        for x in numerators:
            if not steps:
                steps += reach(recorder, [x, 0], None, search.since)[0] <= 100 * search.reach
            else:
                # The first step has cancelled the slope of the later residuals.
                steps += bool(np.min(np.abs(x.raw), initial=math.inf) <= search.margin)
        if search.points and steps < search.order:
            self.refused = self.refused or search.test

    def require_none(self, recorder: Any) -> None:
        for search in list(self.open):
            self.judge(recorder, search)
        if self.refused:
            raise refusals.remembered(search_refusal(self.refused.where))


@dataclass
class Divisions:
    """Stands for a recorder's `rule_for`, and notes the divisions that may be Newton steps."""

    rule_for: Any
    searches: list[Search]

    def __call__(self, function: Any, operands: Any, names: tuple[str, ...]) -> Any:
        is_division = getattr(function, "__name__", "") in DIVISIONS
        if is_division and type(operands[0]) in WATCHED and (frame := users_frame()):
            # A bracket's width is small too, and its half is no Newton step.
            is_half = np.ndim(plain(operands[1])) == 0 and plain(operands[1]) == 2
            site, value = (id(frame.f_code), frame.f_lasti), current(operands[0])
            for search in () if is_half else self.searches:
                is_new = not search.divisions or search.divisions[-1][1] is not value
                if is_new and len(search.divisions) < 4 * RUN:
                    search.divisions.append((site, value))
        return self.rule_for(function, operands, names)


def numbers_in(tree: Any) -> set[float]:
    """The floats in some variables, and the first entry of each array."""
    found = (plain(leaf) for _, leaf in nesting.leaves(tree))
    reals = (x for x in found if isinstance(x, (float, np.floating, np.ndarray)) and np.size(x))
    return {float(np.ravel(x)[0]) for x in reals if np.result_type(x).kind == "f"}


def has_integer_bracket(frame: FrameType) -> bool:
    """Whether a function has two indices and their middle. Such a search ends at a gap of 1."""
    values = frame.f_locals.values()
    found = sorted(x for x in values if isinstance(x, (int, np.integer)) and x > LARGEST_COUNT)
    return any(abs(low + high - 2 * x) <= 1 for low, x, high in combinations(found, 3))


def values_in(test: Test) -> list[Tagged]:
    return [operand for operand in test.operands if type(operand) is Tagged]


def margins_of(test: Test) -> tuple[tuple[int, float], ...]:
    """The margin of the first entry and of the last, since one may have no root in its bracket."""
    left, right = test.operands if test.function in ORDERINGS else test.difference
    left = left.raw if type(left) is Tagged else left
    right = right.raw if type(right) is Tagged else right
    try:
        if type(left) is not np.ndarray and type(right) is not np.ndarray:
            return ((0, float(left) - float(right)),)
        (a, b), (c, d) = ends(left), ends(right)
        return (0, float(a - c)), (-1, float(b - d))
    except (TypeError, ValueError, IndexError, OverflowError):
        return ()


def ends(data: Any) -> tuple[Any, Any]:
    return (data.item(0), data.item(-1)) if type(data) is np.ndarray else (data, data)


def is_narrowing(history: History) -> bool:
    later = list(history.margins)
    first, second, third = (max(map(abs, later[i : i + RUN])) for i in range(0, 3 * RUN, RUN))
    steps = (first, second), (second, third)
    is_steady = all(LEAST_SHRINKING * new < old < MOST_SHRINKING * new for old, new in steps)
    # Once a midpoint has hit the root, all later ones are on one side of it.
    return is_steady and (history.has_tied or min(later[RUN:]) < 0 < max(later[RUN:]))


def reach(recorder: Any, pair: list[Any], entry: int | None, since: int) -> tuple[float, Slopes]:
    """How far the inputs are from making a difference 0, and its slopes. No entry means all."""
    with np.errstate(all="ignore"):
        difference = np.subtract(*map(data_of, pair))
    seed = np.full(np.shape(difference), float(entry is None))
    seed.flat[entry or 0] = 1
    slopes = slopes_of(recorder, pair, seed, recent_entries(recorder, pair, DEPTH, since))
    size = math.sqrt(inner(slopes, slopes))
    least = float(np.min(np.abs(difference[seed != 0])))
    return least / size if size else math.inf, slopes
