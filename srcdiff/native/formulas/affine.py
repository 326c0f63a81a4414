"""Affine integer expressions, such as `2 * i + n - 1`, and proofs that one is not negative."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import Any

#: How many times a proof may replace an atom by one of its bounds.
PROOF_DEPTH = 6


def wrapped(number: int) -> int:
    """What a 64-bit register holds of a number."""
    return (number + 2**63) % 2**64 - 2**63


class Affine:
    """A constant plus multiples of atoms. An atom is a variable or any other integer element."""

    __slots__ = ("constant", "terms")

    def __init__(self, constant: int = 0, terms: Mapping[Any, int] | None = None) -> None:
        self.constant = constant
        self.terms = {atom: factor for atom, factor in (terms or {}).items() if factor}

    @classmethod
    def of(cls, value: Any) -> Affine:
        if isinstance(value, Affine):
            return value
        return cls(int(value)) if isinstance(value, int) else cls(0, {value: 1})

    @property
    def fixed(self) -> int | None:
        """The value, if it is known."""
        return None if self.terms else self.constant

    @property
    def atom(self) -> Any:
        """The one atom that this is, or None."""
        is_bare = not self.constant and list(self.terms.values()) == [1]
        return next(iter(self.terms)) if is_bare else None

    def __add__(self, other: Affine | int) -> Affine:
        other, terms = Affine.of(other), dict(self.terms)
        for atom, factor in other.terms.items():
            terms[atom] = terms.get(atom, 0) + factor
        return Affine(self.constant + other.constant, terms)

    def __mul__(self, factor: int) -> Affine:
        return Affine(self.constant * factor, {a: f * factor for a, f in self.terms.items()})

    def __neg__(self) -> Affine:
        return self * -1

    def __sub__(self, other: Affine | int) -> Affine:
        return self + -other

    def __eq__(self, other: object) -> bool:
        if isinstance(other, int):
            return self.fixed == other
        if not isinstance(other, Affine):
            return False
        return (self.constant, self.terms) == (other.constant, other.terms)

    def __hash__(self) -> int:
        return hash((self.constant, frozenset(self.terms.items())) if self.terms else self.constant)

    def __repr__(self) -> str:
        return f"Affine({self.constant}, {self.terms})"

    def map(self, change: Callable[[Any], Any]) -> Affine:
        """This with each atom replaced."""
        parts = (Affine.of(change(atom)) * factor for atom, factor in self.terms.items())
        return sum(parts, Affine(self.constant))


ZERO, ONE = Affine(0), Affine(1)


class Bounds:
    """Inclusive bounds on atoms. Each is in terms of atoms that were noted earlier."""

    def __init__(self) -> None:
        self.lower: dict[Hashable, list[Affine]] = {}
        self.upper: dict[Hashable, list[Affine]] = {}
        self.order: dict[Hashable, int] = {}

    def note(self, atom: Hashable, lower: Iterable[Affine], upper: Iterable[Affine] = ()) -> None:
        self.order.setdefault(atom, len(self.order))
        self.lower[atom], self.upper[atom] = list(lower), list(upper)

    def is_natural(self, value: Affine, depth: int = PROOF_DEPTH) -> bool:
        """Whether `value >= 0` for certain."""
        if not value.terms or not depth:
            return not value.terms and value.constant >= 0
        atom = max(value.terms, key=lambda each: self.order.get(each, -1))
        factor = value.terms[atom]
        return any(
            self.is_natural(value + (bound - Affine.of(atom)) * factor, depth - 1)
            for bound in (self.lower if factor > 0 else self.upper).get(atom, ())
        )
