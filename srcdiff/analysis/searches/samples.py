"""Compute terms on made-up numbers, which shows what a formula does however it is spelled.

Arithmetic is carried out. Any other function gives a smooth and arbitrary value, the same for the
same operands, so that equal formulas still agree. The user's own code never runs.
"""

from __future__ import annotations

import math
import operator
import zlib
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from srcdiff.analysis.searches import terms as t
from srcdiff.analysis.searches.terms import Term
from srcdiff.ir import syntax
from srcdiff.ops import BITWISE, library

#: By name, the functions that give their first operand, if an array counts as one number.
UNCHANGED_NAMES = """
    identity copy array asarray asanyarray atleast_1d astype reshape ravel flatten squeeze item
    broadcast_to expand_dims float float64 float32 distinct stop_gradient constant_copy nonzero
    flatnonzero stack list tuple mean average median any all
"""
UNCHANGED = frozenset(UNCHANGED_NAMES.split())
#: These make masks as well as numbers.
FILLED = {"zeros": False, "zeros_like": False, "ones": True, "ones_like": True}
ARITHMETIC = (int, bool, min, max, operator.not_, operator.truth)
#: How many entries of a true mask are true, and how many points a grid has.
MANY, GRID = 1000, 11
#: For a test, the sign that is given to the difference of its two sides.
Decisions = Mapping[Term, int]


class Samples(dict[Term, Any]):
    """A value for each term that has been computed. Inputs lie a little above `level`."""

    def __init__(self, level: float) -> None:
        super().__init__()
        self.level = level

    def fork(self) -> Samples:
        other = Samples(self.level)
        other.update(self)
        return other

    def number(self, term: Term) -> float:
        return float(as_number(self[term]))

    def compute(self, terms: Iterable[Term], decisions: Decisions | None = None) -> None:
        """Give each term a new value. They come in order, after all that they read."""
        with np.errstate(all="ignore"):
            for term in terms:
                self[term] = self.value_of(term, decisions or {})

    def require(self, roots: Iterable[Term]) -> None:
        """Compute whatever these terms need and is not there yet."""
        missing = t.closure(roots, lambda term: () if term in self else inputs_of(term))
        self.compute(in_order(missing - self.keys()))

    def value_of(self, term: Term, decisions: Decisions) -> Any:
        function = term.function
        if term in decisions:
            return self.decided(term, decisions[term])
        if function is t.CONSTANT:
            return term.value
        if function is t.INPUT or function is t.COUNTER:
            return self.arbitrary(term) if term.is_real else 3
        args = [self[arg] for arg in inputs_of(term)]
        if function in t.READS and term.args[1].function is t.COUNTER:
            return as_number(args[0])
        if function is t.CARRIED:
            # A loop other than the one that is being tried makes a single trip.
            is_unset = args[0] is None or abs(as_number(args[0])) == math.inf
            return self.arbitrary(term) if is_unset else args[0]
        if function is t.FINAL:
            return args[2] if term.args[0] in decisions and args[0] is False else args[1]
        if function is t.STORED:
            return args[2] if args[0] is False else args[1]
        if function in t.CHOICES and len(args) == 3:
            return args[1] if as_number(args[0]) else args[2]
        if function is t.ITEMS:
            # A list that grows on each trip must not nest ever deeper.
            return tuple(tuple(map(as_number, x)) if type(x) is tuple else x for x in args)
        return applied(function, args)

    def arbitrary(self, term: Term) -> float:
        return self.level * (1 + (term.serial * 0.6180339887) % 1 / 2)

    def decided(self, test: Term, sign: int) -> Any:
        if test.function in t.POSITIONS and test.args[0].function is t.ITEMS:
            return int(sign > 0)
        if t.SIGNS.get(test.function) == 1:
            return applied(test.function, [self[test.args[0]], sign])
        return applied(test.function, [sign, 0][: len(test.args)])


def inputs_of(term: Term) -> tuple[Term, ...]:
    return term.args[:1] if term.function is t.CARRIED else term.args


def in_order(terms: Iterable[Term]) -> list[Term]:
    return sorted(terms, key=operator.attrgetter("serial"))


def as_number(value: Any) -> Any:
    if isinstance(value, int):
        return value if abs(value) < 2**63 else 0.5
    if isinstance(value, (float, np.floating, np.integer)):
        return float(value)
    if isinstance(value, tuple):
        return sum(map(as_number, value)) / max(len(value), 1)
    return zlib.crc32(value.encode()) / 2**32 if isinstance(value, str) else 0.5


def applied(function: Any, args: list[Any]) -> Any:
    name = library.name_of(function)
    if function in t.READS:
        return part(*args[:2])
    if args and (library.is_numerical(function) or function in (list, tuple)):
        if name in UNCHANGED or function is np.where:
            return args[0]
        if name in FILLED or name in ("full", "full_like"):
            return FILLED.get(name, args[:2][-1])
        if name in ("sum", "count_nonzero") and type(args[0]) is bool:
            return MANY * args[0]
        if name in ("sum", "fsum"):
            return as_number(args[0]) * (len(args[0]) if type(args[0]) is tuple else 1)
    if name in ("len", "dimension") and args and type(args[0]) is tuple:
        return len(args[0])
    numbers = list(map(as_number, args))
    if function is np.linspace:
        return tuple(np.linspace(numbers[0], numbers[1], GRID).tolist())
    if function in t.POSITIONS:
        return 3 if numbers[0] > 0 else GRID - 4
    if function is np.choose:
        return part(args[1], numbers[0])
    if function is np.select:
        return part(args[1], 0) if part(args[0], 0) else args[-1]
    if function is operator.invert and type(numbers[0]) is bool:
        return not numbers[0]
    if (result := calculated(function, numbers)) is not None:
        return result
    total = sum(math.atan(number) / (i + 1) for i, number in enumerate(numbers))
    return 1.2 + math.sin(total + as_number(name)) / 2


def calculated(function: Any, numbers: list[Any]) -> Any:
    """The value of a function that is quick and harmless to try, or None."""
    is_simple = library.is_elementwise(function) or library.module_of(function) == "math"
    if not (is_simple or function in ARITHMETIC or function is syntax.float_divide):
        return None
    # Powers and factorials of Python's integers could take for ever.
    numbers = numbers if function in BITWISE else list(map(float, numbers))
    try:
        result = function(*numbers[: getattr(function, "nin", None)])
        result = result.item() if isinstance(result, (np.generic, np.ndarray)) else result
        return result if math.isfinite(result) else None
    except (ArithmeticError, TypeError, ValueError):
        return None


def part(whole: Any, index: Any) -> Any:
    if isinstance(index, (int, float)) and abs(index) < MANY and type(whole) is tuple and whole:
        return whole[int(index) % len(whole)]
    if type(index) is bool or type(whole) is bool:
        return whole
    # Entries at different places must differ, or their differences would vanish.
    ripple = math.sin(as_number(index)) / 8 if type(index) in (int, str) else 0
    return as_number(whole) * (1 + ripple)
