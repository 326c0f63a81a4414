"""Arrays as formulas for one element, and loop nests as assignments of one element.

A formula is written over `AXES`, which stand for the indices of whatever array or nest holds it.
A view is a formula for an index into its storage, and so costs nothing at run time.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

import numpy as np

from srcdiff.ir import types as t
from srcdiff.ir.nodes import Const, Stmt, Var
from srcdiff.native.formulas.affine import ZERO, Affine, wrapped

Index = tuple[Affine, ...]
AXES: Index = tuple(Affine.of(Var(t.INT)) for _ in range(64))
AXIS_NUMBERS = {axis.atom: number for number, axis in enumerate(AXES)}
#: Numba keeps these dtypes through arithmetic, and widens the others.
STABLE = ("int64", "uint64", "float32", "float64", "complex64", "complex128")


class NotLowered(Exception):
    """No loops are known for this operation, or for this way of calling it."""


@dataclass(frozen=True)
class Load:
    buffer: Var
    index: Index


@dataclass(frozen=True, eq=False)
class Apply:
    function: Any
    args: tuple[Element, ...]
    dtype: str


#: A 64-bit integer is always an `Affine`.
Element: TypeAlias = Var | Const | Affine | Load | Apply


def scalar_type(dtype: str) -> t.Numeric:
    return t.Numeric(frozenset({(t.Form.SCALAR, dtype)}))


def array_type(dtype: str, rank: int, regions: t.Regions) -> t.Numeric:
    return t.Numeric(frozenset({(t.Form.ARRAY, dtype)}), rank, regions)


def dtype_of(element: Element) -> str:
    if isinstance(element, (Affine, Apply)):
        return element.dtype if isinstance(element, Apply) else "int64"
    type_ = (element.buffer if isinstance(element, Load) else element).type
    assert isinstance(type_, t.Numeric) and type_.dtype
    return type_.dtype


def normal(element: Element) -> Element:
    if dtype_of(element) != "int64":
        return element
    return Affine.of(int(element.value) if isinstance(element, Const) else element)


def apply(function: Any, dtype: str, *args: Element) -> Any:
    return normal(Apply(function, args, dtype))


def number(value: Any, dtype: str) -> Element:
    with np.errstate(all="ignore"):
        held = np.asarray(value).astype(dtype)[()]
    return normal(Const(held.item() if dtype in t.PYTHON_DTYPES.values() else held))


def cast(element: Element, dtype: str) -> Any:
    if (given := dtype_of(element)) == dtype:
        return element
    if np.dtype(given).kind == "c" and np.dtype(dtype).kind not in "cb":
        part = np.finfo(given).dtype.name
        return cast(Apply(getattr, (element, Const("real")), part), dtype)
    known = element.fixed if isinstance(element, Affine) else getattr(element, "value", None)
    if known is not None:
        return number(wrapped(known) if isinstance(element, Affine) else known, dtype)
    return apply(bool if dtype == "bool" else np.dtype(dtype).type, dtype, element)


def parts(element: Element) -> Iterator[Element]:
    """A formula and all that it is made of."""
    pending = [element]
    while pending:
        yield (part := pending.pop())
        if isinstance(part, Affine):
            pending += part.terms
        elif isinstance(part, (Load, Apply)):
            pending += part.index if isinstance(part, Load) else part.args


def loads(*elements: Element) -> list[Load]:
    return [part for each in elements for part in parts(each) if isinstance(part, Load)]


def axes_in(*elements: Element) -> set[int]:
    found = (part for each in elements for part in parts(each) if isinstance(part, Var))
    return {AXIS_NUMBERS[var] for var in found if var in AXIS_NUMBERS}


def at(element: Any, index: Sequence[Affine]) -> Any:
    """A formula with `index` in place of the axes."""
    if tuple(index) == AXES[: len(index)]:
        return element

    def visit(part: Any) -> Any:
        if isinstance(part, Affine):
            return part.map(visit)
        if isinstance(part, Load):
            return Load(part.buffer, tuple(map(visit, part.index)))
        if isinstance(part, Apply):
            args = tuple(map(visit, part.args))
            return part if args == part.args else replace(part, args=args)
        return index[AXIS_NUMBERS[part]] if part in AXIS_NUMBERS else part

    return visit(element)


@dataclass(eq=False)
class Storage:
    """The memory of an array, or until that is needed, the formula that would fill it."""

    shape: Index
    dtype: str
    regions: t.Regions
    buffer: Var | None = None
    formula: Element | None = None
    #: Whether the buffer is certainly contiguous, by rows.
    dense: bool = True
    hint: str = ""
    named: bool = False

    @property
    def is_free(self) -> bool:
        """Whether the formula is as cheap as a load."""
        formula = self.formula
        return (
            formula is not None
            and all(
                isinstance(part, (Var, Const, Affine))
                or dtype_of(part) == "bool"
                or part is formula
                for part in parts(formula)
            )
            and not loads(formula)
        )


@dataclass(frozen=True)
class Array:
    storage: Storage
    shape: Index
    #: For each axis of the storage, a formula for the position along it.
    index: Index

    @classmethod
    def of(cls, storage: Storage) -> Array:
        return cls(storage, storage.shape, AXES[: len(storage.shape)])

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def dtype(self) -> str:
        return self.storage.dtype

    def view(self, shape: Sequence[Affine], index: Sequence[Affine]) -> Array:
        """The array of this shape whose elements are those at `index`."""
        return Array(self.storage, tuple(shape), tuple(at(each, index) for each in self.index))

    def place(self, index: Sequence[Affine] = ()) -> Load:
        assert self.storage.buffer
        return Load(self.storage.buffer, tuple(at(each, index) for each in self.index))

    def element(self, index: Sequence[Affine] = ()) -> Any:
        """The formula for the element at `index`, by default at `AXES`."""
        if self.storage.formula is None:
            return normal(self.place(index))
        return at(self.storage.formula, [at(each, index) for each in self.index])


@dataclass(frozen=True)
class ListOf(t.Type):
    """A list that the kernel makes, whose items are all held in one type."""

    item: t.Numeric


@dataclass(frozen=True)
class Range:
    start: Affine
    stop: Affine
    step: Affine


@dataclass(frozen=True)
class Assignment:
    """`target = value` for every index of a nest.

    With `combine`, the values are combined with `initial`, or with what the target holds if that is
    None. The target then depends on only the first `depth` axes.
    """

    target: Load | Var
    value: Element
    combine: Any = None
    initial: Element | None = None
    depth: int = 0

    @property
    def reads(self) -> list[Load]:
        index = self.target.index if isinstance(self.target, Load) else ()
        updated = [self.target] if self.combine and self.initial is None else index
        return loads(self.value, *updated)


@dataclass(eq=False)
class Nest(Stmt):
    """Loops over all indices below the extents, which make each assignment in turn."""

    extents: Index
    assignments: list[Assignment] = field(default_factory=list)
    #: Whether it goes through whole contiguous arrays in order, so that one loop will do.
    is_flat: bool = False

    @property
    def reads(self) -> list[Load]:
        return [load for each in self.assignments for load in each.reads]

    @property
    def writes(self) -> list[Load]:
        return [each.target for each in self.assignments if isinstance(each.target, Load)]

    @property
    def results(self) -> set[Var]:
        return {each.target for each in self.assignments if isinstance(each.target, Var)}

    @property
    def variables(self) -> set[Var]:
        """The numbers and buffers that the nest uses."""
        roots: list[Element] = [*self.extents, *self.writes]
        roots += (part for each in self.assignments for part in (each.value, each.initial or ZERO))
        found = (part for root in roots for part in parts(root))
        return {
            part.buffer if isinstance(part, Load) else part
            for part in found
            if isinstance(part, (Var, Load))
        }
