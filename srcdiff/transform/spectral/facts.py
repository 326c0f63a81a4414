"""What an array can be known to be, in terms of a decomposition."""

from __future__ import annotations

import operator
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np

from srcdiff.ir import walk
from srcdiff.ir.nodes import Const, Value
from srcdiff.transform.spectral.decompositions import Decomposition

#: The indices that have been applied, one after another, along the axis of the values.
Picks = tuple[Value, ...]
#: Functions that a formula leaves to the rewriting: the values, a copy of a variable as it was
#: made, and a 1 for each vector that some picks leave on one side.
VALUES, AS_MADE, ONES = object(), object(), object()


@dataclass(frozen=True, eq=False)
class Formula:
    """How to compute an array again, from the values and from operands that do not follow them."""

    function: Any
    args: tuple[Formula | Value, ...] = ()


@dataclass(frozen=True, eq=False)
class Weights:
    """An array whose every entry is a function of one value, or of none."""

    formula: Formula | Value
    source: Decomposition | None = None
    #: The axis that runs over the values, from the end.
    axis: int = -1
    #: One for each time that the formula reads the values.
    picks: tuple[Picks, ...] = ()
    #: Whether an axis of length 1 has been put beside that of the values.
    is_padded: bool = False


@dataclass(frozen=True, eq=False)
class Diagonal:
    """A diagonal matrix, or a stack of them."""

    weights: Weights


@dataclass(frozen=True, eq=False)
class Vectors:
    """The columns of `outer @ basis`, picked and weighted, side by side along `axis`."""

    source: Decomposition
    #: 1 for eigenvectors and left singular vectors, and -1 for right ones.
    sign: int
    axis: int
    is_conjugated: bool
    picks: Picks = ()
    weights: Formula | Value | None = None
    #: The picks of the values in the weights, and the matrices that must be diagonal.
    read: tuple[Picks, ...] = ()
    diagonals: tuple[Value, ...] = ()
    outer: Formula | Value | None = None

    @property
    def is_plain(self) -> bool:
        return not (self.picks or self.weights or self.outer)

    def conjugated(self) -> Vectors:
        weights, outer = (x and Formula(np.conj, (x,)) for x in (self.weights, self.outer))
        return replace(self, is_conjugated=not self.is_conjugated, weights=weights, outer=outer)

    def times(self, factor: Weights) -> Vectors:
        weights = product_of(self.weights, factor.formula)
        return replace(self, weights=weights, read=self.read + factor.picks)

    def picked(self, index: Value) -> Vectors:
        weights = self.weights
        if weights:
            # A weight may be one number for all the vectors.
            ones = Formula(ONES, (Const(self.sign), *self.picks))
            whole = Formula(operator.mul, (weights, ones))
            weights = Formula(operator.getitem, (whole, walk.pack(Const(...), index)))
        read = tuple((*picks, index) for picks in self.read)
        return replace(self, picks=(*self.picks, index), weights=weights, read=read)


@dataclass(frozen=True, eq=False)
class Terms:
    """The entries of two vectors multiplied, which add up to a `MatrixProduct`."""

    left: Vectors
    right: Vectors


@dataclass(frozen=True, eq=False)
class MatrixProduct:
    """The sum over the values of a left column times a right one: a function of the matrix."""

    left: Vectors
    right: Vectors
    #: Whether the program takes only its trace, as a sum over the values.
    is_trace: bool = False


Fact: TypeAlias = Weights | Diagonal | Vectors | Terms


def product_of(left: Formula | Value | None, right: Formula | Value | None) -> Any:
    return Formula(operator.mul, (left, right)) if left and right else left or right


def operands(part: object, seen: set[int]) -> Iterator[Value]:
    """The values of the program that are read to compute a fact again."""
    if id(part) in seen:
        return
    seen.add(id(part))
    if isinstance(part, Value):
        yield part
    elif isinstance(part, Decomposition):
        yield part.matrix
    elif isinstance(part, (tuple, Formula, Weights, Diagonal, Vectors, Terms)):
        for each in part if isinstance(part, tuple) else vars(part).values():
            yield from operands(each, seen)
