"""Solves, inverses, determinants and the Cholesky factor of one real matrix, inside a loop.

Outside loops NumPy is called, which costs little there.
"""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from srcdiff.ir import walk
from srcdiff.ir.nodes import Const, Var
from srcdiff.native.arrays.reductions import fold
from srcdiff.native.arrays.registry import literal, lowers, require
from srcdiff.native.arrays.shapes import diagonal, expand_dims, permuted
from srcdiff.native.formulas import ArrayBuilder, elements as e
from srcdiff.native.formulas.elements import AXES, Array, Element
from srcdiff.native.machine import exits, lapack, scalars

REAL = "float64"


def raise_if(b: ArrayBuilder, test: Element, raising: Any) -> None:
    name = Const(f"{raising.__module__}.{raising.__name__}")
    b.perform(exits.raise_if, (b.value(test), name, walk.pack()))


def by_columns(b: ArrayBuilder, matrix: Array) -> Array:
    """A new array with the transpose, for LAPACK to work in."""
    return b.force(b.copy(permuted(matrix, (1, 0))))


def square(b: ArrayBuilder, a: Any) -> Array:
    matrix = b.array(a)
    require(b.in_loop and matrix.rank == 2 and matrix.dtype == REAL and lapack.link())
    order = b.require_equal(matrix.shape[0], matrix.shape[1], lapack.check_square)
    return matrix.view((order, order), AXES[:2])


def run(b: ArrayBuilder, routine: Any, *arrays: Array) -> Var:
    written = frozenset().union(*(array.backing.regions for array in arrays))
    failed = Var(e.scalar_type("bool"), "failed")
    result = None if routine is lapack.solve_in_place else failed
    b.perform(routine, list(map(b.real, arrays)), result, written)
    return failed


def factored(b: ArrayBuilder, matrix: Array) -> tuple[Array, Array, Var]:
    factors, pivots = by_columns(b, matrix), b.empty(matrix.shape[:1], "int32")
    return factors, pivots, run(b, lapack.lu_in_place, factors, pivots)


def solved(b: ArrayBuilder, matrix: Array, sides: Array) -> Array:
    b.require_equal(matrix.shape[0], sides.shape[0])
    factors, pivots, is_singular = factored(b, matrix)
    raise_if(b, is_singular, lapack.singular)
    run(b, lapack.solve_in_place, factors, pivots, result := by_columns(b, sides))
    return permuted(result, (1, 0))


@lowers(np.linalg.solve)
def solve(b: ArrayBuilder, a: Any, sides: Any, /) -> Array:
    given = b.array(sides)
    require(given.rank in (1, 2) and given.dtype == REAL)
    if given.rank == 1:
        return b.copy(solved(b, square(b, a), expand_dims(b, given, 1)).without([1]))
    return b.copy(solved(b, square(b, a), given))


@lowers(np.linalg.inv)
def inverse(b: ArrayBuilder, a: Any) -> Array:
    matrix = square(b, a)
    identity = b.formula(matrix.shape, e.cast(e.holds(operator.eq, *AXES[:2]), REAL))
    return b.copy(solved(b, matrix, identity))


@lowers(np.linalg.det, np.linalg.slogdet)
def determinant(b: ArrayBuilder, a: Any) -> Any:
    factors, pivots, _ = factored(b, square(b, a))
    entry, one = diagonal(b, factors).element(), e.number(1, REAL)
    # The pivots count from 1, and each that is not its own row stands for a swap.
    stays = e.holds(operator.eq, e.cast(pivots.element(), "int64"), AXES[0] + 1)
    signed = e.apply(scalars.choose, REAL, stays, entry, e.apply(operator.neg, REAL, entry))
    signs = b.formula(pivots.shape, e.apply(np.sign, REAL, signed))
    logs = b.formula(pivots.shape, e.apply(np.log, REAL, e.apply(abs, REAL, entry)))
    sign, size = (
        fold(b, signs, 0, operator.mul, one),
        fold(b, logs, 0, operator.add, e.number(0, REAL)),
    )
    if b.op.function is np.linalg.slogdet:
        return sign.element(), size.element()
    # As in NumPy, so that a product that would overflow on the way does not.
    return e.apply(operator.mul, REAL, sign.element(), e.apply(np.exp, REAL, size.element()))


@lowers(np.linalg.cholesky)
def cholesky(b: ArrayBuilder, a: Any, /, *, upper: Any = False) -> Array:
    require(not literal(upper))
    work = by_columns(b, square(b, a))
    raise_if(b, run(b, lapack.cholesky_in_place, work), lapack.not_positive)
    is_below, entry = e.holds(operator.ge, *AXES[:2]), permuted(work, (1, 0)).element()
    return b.formula(work.shape, e.apply(scalars.choose, REAL, is_below, entry, e.number(0, REAL)))
