"""Look-ups in a sorted table. Python takes over where it is not sorted."""

from __future__ import annotations

import bisect
import operator
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np

from srcdiff.ir import walk
from srcdiff.ir.nodes import Const, Value, Var
from srcdiff.ir.types import BOOL
from srcdiff.native.arrays.registry import lowers, require
from srcdiff.native.formulas import ZERO, Affine, ArrayBuilder, elements as e
from srcdiff.native.formulas.elements import Array, kind
from srcdiff.native.formulas.list_types import is_list
from srcdiff.native.machine import checks, scalars
from srcdiff.runtime.numerics import order_statistics


@contextmanager
def each_place(b: ArrayBuilder, array: Array) -> Iterator[list[Affine]]:
    with ExitStack() as loops:
        yield [loops.enter_context(b.counting(length)) for length in array.shape]


def entries_of(b: ArrayBuilder, table: Any, dtype: str) -> Var:
    require(b.array(table).rank == 1 and kind(b.array(table).dtype) != "c")
    return b.real(b.as_dtype(b.array(table), dtype))


def out_of_order(b: ArrayBuilder, entries: Var) -> Var:
    """A table that nothing writes to is looked at once, outside the loops that only read it."""
    home = b.homes.get(entries)
    is_fixed = home in b.scopes and b.written.isdisjoint(walk.regions(entries))
    with b.inside(b.scopes[: b.scopes.index(home) + 1] if home and is_fixed else b.scopes):
        return b.compute(scalars.is_out_of_order, (entries,), BOOL, "is_unsorted")


def places_among(b: ArrayBuilder, a: Any, v: Any, is_right: bool, is_checked: bool) -> Array:
    table, values = b.array(a), b.reusable(v)
    dtype = np.result_type(table.dtype, values.dtype).name
    require(dtype in ("float64", "int64"))
    entries, result = entries_of(b, table, dtype), b.empty(values.shape, "int64")
    if is_checked:
        b.give_up_if(out_of_order(b, entries))
    with each_place(b, values) as index:
        value = b.value(e.cast(values.element(index), dtype))
        operands = entries, value, Const(is_right), Const(is_checked)
        b.assign(result.row(*index), e.normal(b.compute(scalars.place_among, operands, e.INDEX)))
    return result


@lowers(np.searchsorted)
def search_sorted(b: ArrayBuilder, a: Any, v: Any, side: Any = "left") -> Array:
    require(side in ("left", "right"))
    # NumPy starts each search from the last one's end, which shows if the table is not sorted.
    return places_among(b, a, v, side == "right", is_checked=b.array(v).rank > 0)


@lowers(bisect.bisect_left, bisect.bisect_right)
def bisected(b: ArrayBuilder, a: Any, x: Any) -> Affine:
    value, is_right = b.array(x), Const(b.op.function is bisect.bisect_right)
    item = a.type.item if is_list(a) else None
    dtype = str(item.dtype) if item else b.array(a).dtype
    require(not value.rank and not (item and item.rank))
    require({dtype, value.dtype} <= {"float64", "int64"})
    operands = a if item else entries_of(b, a, dtype), b.value(value.element()), is_right
    b.perform(scalars.bisected, operands, place := Var(e.INDEX, "place"))
    return b.natural(place)


@lowers(order_statistics.is_sorted)
def is_sorted(b: ArrayBuilder, table: Any) -> Any:
    return e.apply(operator.not_, "bool", out_of_order(b, entries_of(b, table, "float64")))


@lowers(order_statistics.knots_passed)
def knots_passed(b: ArrayBuilder, knots: Any, x: Any, are_sorted: Any) -> Array:
    b.give_up_if(e.apply(operator.not_, "bool", b.array(are_sorted).element()))
    return places_among(b, b.as_dtype(b.array(knots), "float64"), x, True, is_checked=False)


@lowers(np.interp)
def interp(b: ArrayBuilder, x: Any, xp: Any, fp: Any, left: Any = None, right: Any = None) -> Array:
    points, ends = b.reusable(x), [b.array(end) for end in (left, right) if end is not None]
    require(all(kind(each.dtype) != "c" for each in (points, *ends)))
    require(not any(end.rank for end in ends))
    knots, values = entries_of(b, xp, "float64"), entries_of(b, fp, "float64")
    count = b.require_equal(b.array(xp).shape[0], b.array(fp).shape[0])
    b.check(checks.check_knots, count, ZERO)
    b.give_up_if(out_of_order(b, knots))

    def outside(given: Any, place: Affine) -> Value:
        value = b.array(fp).element([place]) if given is None else b.array(given).element()
        return b.value(e.cast(value, "float64"))

    beyond = outside(left, ZERO), outside(right, count - 1)
    result = b.empty(points.shape, "float64")
    with each_place(b, points) as index:
        point = b.value(e.cast(points.element(index), "float64"))
        passed = b.compute(
            scalars.place_among, (knots, point, Const(True), Const(True)), e.INDEX, "passed"
        )
        operands = knots, values, point, passed, *beyond
        value = b.compute(scalars.interpolated, operands, e.scalar_type("float64"))
        b.assign(result.row(*index), value)
    return result
