"""Emit the formula for one number as operations of the core."""

from __future__ import annotations

import math
import operator
from collections.abc import Iterable
from typing import Any

from srcdiff.errors import Location
from srcdiff.ir import types as t, walk
from srcdiff.ir.nodes import Const, Effect, Op, Pack, Stmt, Value, Var
from srcdiff.native.formulas.affine import Affine, wrapped
from srcdiff.native.formulas.elements import Access, Apply, Element, dtype_of, scalar_type
from srcdiff.native.machine import polling


def alone_or_tuple(values: Iterable[Value]) -> Value:
    pack = walk.pack(*values)
    return pack.items[0] if len(pack.items) == 1 else pack


class ScalarBuilder:
    def __init__(self) -> None:
        self.body: list[Stmt] = []
        self.where: Location | None = None
        self.comment = ""

    def add(self, stmt: Stmt) -> None:
        stmt.where, stmt.comment = self.where, self.comment
        self.body.append(stmt)

    def compute(self, function: Any, args: Iterable[Value], type_: t.Type, hint: str = "") -> Var:
        result = Var(type_, hint)
        result.origin = Op(function, tuple(args), {}, result, generated=True)
        self.add(result.origin)
        return result

    def perform(
        self,
        function: Any,
        args: Iterable[Value],
        result: Value | None = None,
        writes: t.Regions = t.NO_REGIONS,
    ) -> None:
        """Emit an operation that may be neither dropped nor moved."""
        self.add(
            Op(function, tuple(args), {}, result, Effect.VISIBLE, writes=writes, generated=True)
        )

    def allow_interrupt(self, weight: int, *counts: Affine) -> None:
        """Count the work that follows: `weight` operations, as many times as the counts make."""
        weight *= math.prod(count.constant for count in counts if not count.terms)
        factors: list[Value] = [self.value(count) for count in counts if count.terms]
        work: Value = Const(min(weight, 2**32))
        for factor in factors:
            work = self.scalar(operator.mul, (work, factor), "int64")
        self.perform(polling.allow_interrupt, [work])

    def value(self, element: Element) -> Value:
        if isinstance(element, Affine):
            return self.integer(element)
        if isinstance(element, Access):
            return self.load(element)
        if isinstance(element, Apply):
            return self.scalar(element.function, map(self.value, element.args), element.dtype)
        return element

    def values(self, elements: Iterable[Element]) -> Pack:
        return walk.pack(*map(self.value, elements))

    def scalar(self, function: Any, args: Iterable[Value], dtype: str) -> Value:
        return self.compute(function, args, scalar_type(dtype))

    def subscript(self, place: Access) -> Value:
        return alone_or_tuple(map(self.value, place.index))

    def load(self, place: Access) -> Value:
        return self.scalar(operator.getitem, (place.buffer, self.subscript(place)), dtype_of(place))

    def store(
        self, buffer: Var, subscript: Value, value: Value, how: Any = operator.setitem
    ) -> None:
        self.perform(how, (buffer, subscript, value), writes=walk.regions(buffer))

    def integer(self, whole: Affine) -> Value:
        """Emit a sum as a person would write it: `n - i - 1` and not `-1 + -1 * i + n`."""
        terms: list[tuple[Value, int]] = []
        whole = Affine(wrapped(whole.constant), {a: wrapped(f) for a, f in whole.terms.items()})
        for atom, factor in whole.terms.items():
            term = self.value(atom)
            if abs(factor) != 1:
                term = self.scalar(operator.mul, (Const(wrapped(abs(factor))), term), "int64")
            terms.append((term, factor))
        terms.sort(key=lambda term: term[1] < 0)
        if not terms or (terms[0][1] < 0 and whole.constant):
            terms.insert(0, (Const(whole.constant), 1))
        elif whole.constant:
            terms.append((Const(wrapped(abs(whole.constant))), whole.constant))
        total, sign = terms[0]
        total = total if sign > 0 else self.scalar(operator.neg, (total,), "int64")
        for term, sign in terms[1:]:
            total = self.scalar(operator.add if sign > 0 else operator.sub, (total, term), "int64")
        return total
