"""The terms of a function's graph, in which a store makes a new value and changes no memory."""

from __future__ import annotations

import operator
from collections.abc import Callable, Container, Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from srcdiff.errors import Location
from srcdiff.ir import syntax
from srcdiff.ir.nodes import Block, Loop
from srcdiff.ops import having

ORDERINGS = (operator.lt, operator.le, operator.gt, operator.ge)
#: These compare the entries of their operand, as a search on ever finer grids does.
POSITIONS = (np.argmin, np.argmax, np.nanargmin, np.nanargmax)
#: For each function that tests a sign, the operand whose sign that is.
SIGNS = having("sign_of") | dict.fromkeys(POSITIONS, 0)
TESTS = frozenset({*having("tie"), *SIGNS})
CHOICES = (syntax.select, np.where)
READS = (operator.getitem, getattr)
WRITES = (operator.setitem, setattr, object.__setattr__)
#: The functions of terms that no operation computes. The comments list their operands.
CONSTANT = syntax.Statement("constant")
INPUT = syntax.Statement("input")
COUNTER = syntax.Statement("counter")
#: The value before the loop, and the value after a trip.
CARRIED = syntax.Statement("carried")
#: Whether the loop is entered, the value after a trip, and the value before the loop.
FINAL = syntax.Statement("final")
#: The index, the new items, and the old ones.
STORED = syntax.Statement("stored")
#: The items of a tuple, or all that an unknown write may have put in a container.
ITEMS = syntax.Statement("items")


@dataclass(eq=False, repr=False)
class Term:
    function: Any
    args: tuple[Term, ...]
    #: The operands whose small changes pass into this term. The others only steer.
    flows: tuple[Term, ...]
    #: Terms are numbered in the order in which they are computed.
    serial: int
    is_real: bool = True
    value: Any = None
    where: Location | None = None
    #: For a choice that a branch makes, the block behind each alternative.
    sides: tuple[Block, ...] = ()

    @property
    def is_test(self) -> bool:
        return self.function in TESTS

    @property
    def tested(self) -> tuple[Term, ...]:
        """The two sides of a comparison, or the one value whose sign is taken."""
        return (self.args[SIGNS[self.function]],) if self.function in SIGNS else self.args[:2]


@dataclass(eq=False)
class Cycle:
    """A loop, or a function that calls itself."""

    #: The loop, and the block that it is in. For a recursion, None and its body.
    loop: Loop | None
    block: Block
    terms: list[Term] = field(default_factory=list)
    carried: list[Term] = field(default_factory=list)
    #: The value of each after the loop.
    finals: list[Term] = field(default_factory=list)
    counter: Term | None = None
    #: The conditions on which it ends.
    exits: list[Term] = field(default_factory=list)
    #: The most trips, if the source says.
    trips: int | None = None


def closure(
    roots: Iterable[Term],
    neighbours: Callable[[Term], Iterable[Term]],
    within: Container[Term] | None = None,
) -> set[Term]:
    found = set(roots)
    pending = list(found)
    while pending:
        for term in neighbours(pending.pop()):
            if term not in found and (within is None or term in within):
                found.add(term)
                pending.append(term)
    return found


def ancestors(roots: Iterable[Term], within: Container[Term] | None = None) -> set[Term]:
    """`roots`, and the terms whose small changes pass into them."""
    return closure(roots, operator.attrgetter("flows"), within)
