"""Run a function on the tape, to see which rules it uses and how its tests come out."""

from __future__ import annotations

from collections.abc import Sequence
from types import FrameType
from typing import Any

import numpy as np

from srcdiff.errors import Location
from srcdiff.rules.registry import RULES, Registry, using
from srcdiff.tape.recorders.reverse import Tape
from srcdiff.tape.watched.nesting import Flattened
from srcdiff.tape.watched.outcomes import CLOSENESS, ORDERINGS, OTHER_TESTS, Test, data_of

TESTS = (*ORDERINGS, *OTHER_TESTS, *CLOSENESS)


class OutcomeTape(Tape):
    def __init__(self, rules: Registry | None) -> None:
        super().__init__(rules=rules)
        self.outcomes: list[tuple[Test, bytes]] = []
        with using(rules):
            self.templated = [function for function, _ in RULES.user_defined]
        self.has_users_template = False
        self.find_rule, self.rule_for = self.rule_for, self.note_rule

    def note_test(self, test: Test, frame: FrameType) -> None:
        if test.function in TESTS:
            found = test.function(*map(data_of, test.operands), **test.keywords)
            self.outcomes.append((test, np.asarray(found).tobytes()))

    def note_rule(self, function: Any, operands: Sequence[Any], names: tuple[str, ...]) -> Any:
        called = function.function if type(function) is Flattened else function
        self.has_users_template |= any(called is each for each in self.templated)
        return self.find_rule(function, operands, names)

    def first_difference(self, other: OutcomeTape) -> Location | None:
        """The first test that another run decides differently."""
        for (test, outcome), (_, theirs) in zip(self.outcomes, other.outcomes, strict=False):
            if outcome != theirs:
                return test.where
        return None
