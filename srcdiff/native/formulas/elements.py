"""Arrays as formulas for one element, and loop nests as assignments of one element.

A formula is written over `AXES`, which stand for the indices of whatever array or nest holds it.
A view is a formula for an index into its backing, and so costs nothing at run time.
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
class Access:
    """`buffer[index]`, as a value or as the target of an assignment."""

    buffer: Var
    index: Index


@dataclass(frozen=True, eq=False)
class Apply:
    function: Any
    args: tuple[Element, ...]
    dtype: str


#: A 64-bit integer is always an `Affine`.
Element: TypeAlias = Var | Const | Affine | Access | Apply


def scalar_type(dtype: str) -> t.Numeric:
    return t.Numeric(frozenset({(t.Form.SCALAR, dtype)}))


def array_type(dtype: str, rank: int, regions: t.Regions) -> t.Numeric:
    return t.Numeric(frozenset({(t.Form.ARRAY, dtype)}), rank, regions)


INDEX, RANGE = scalar_type("int64"), t.Opaque(range)


def dtype_of(element: Element) -> str:
    if isinstance(element, (Affine, Apply)):
        return element.dtype if isinstance(element, Apply) else "int64"
    type_ = (element.buffer if isinstance(element, Access) else element).type
    assert isinstance(type_, t.Numeric) and type_.dtype
    return type_.dtype


def kind(value: Element | str) -> str:
    """NumPy's letter, such as `f`, for a dtype or for that of an element."""
    return np.dtype(value if isinstance(value, str) else dtype_of(value)).kind


def known(element: Element) -> Any:
    """The value of a constant, and otherwise None."""
    return element.fixed if isinstance(element, Affine) else getattr(element, "value", None)


def normal(element: Element) -> Element:
    """The element, as an `Affine` if it is a 64-bit integer."""
    if dtype_of(element) != "int64":
        return element
    return Affine.of(int(element.value) if isinstance(element, Const) else element)


def apply(function: Any, dtype: str, *args: Element) -> Any:
    return normal(Apply(function, args, dtype))


def holds(test: Any, *args: Element) -> Element:
    """The boolean formula `test(*args)`."""
    return Apply(test, args, "bool")


def number(value: Any, dtype: str) -> Element:
    with np.errstate(all="ignore"):
        held = np.asarray(value).astype(dtype)[()]
    return normal(Const(held.item() if dtype in t.PYTHON_DTYPES.values() else held))


def cast(element: Element, dtype: str) -> Any:
    if (given := dtype_of(element)) == dtype:
        return element
    if kind(given) == "c" and kind(dtype) not in "cb":
        part = np.finfo(given).dtype.name
        return cast(Apply(getattr, (element, Const("real")), part), dtype)
    if (value := known(element)) is not None:
        return number(wrapped(value) if isinstance(element, Affine) else value, dtype)
    return apply(bool if dtype == "bool" else np.dtype(dtype).type, dtype, element)


def parts(element: Element) -> Iterator[Element]:
    """A formula and all that it is made of."""
    pending = [element]
    while pending:
        yield (part := pending.pop())
        if isinstance(part, Affine):
            pending += part.terms
        elif isinstance(part, (Access, Apply)):
            pending += part.index if isinstance(part, Access) else part.args


def loads(*elements: Element) -> list[Access]:
    return [part for each in elements for part in parts(each) if isinstance(part, Access)]


def axes_in(*elements: Element) -> set[int]:
    found = (part for each in elements for part in parts(each) if isinstance(part, Var))
    return {AXIS_NUMBERS[var] for var in found if var in AXIS_NUMBERS}


def index_along(kept: Sequence[int], rank: int) -> list[Affine]:
    """An index that moves only along the kept axes: `[i, 0, j]` for the axes 0 and 2 of 3."""
    return [AXES[kept.index(axis)] if axis in kept else ZERO for axis in range(rank)]


def at(element: Any, index: Sequence[Affine]) -> Any:
    """A formula with `index` in place of the axes."""
    if tuple(index) == AXES[: len(index)]:
        return element

    def visit(part: Any) -> Any:
        if isinstance(part, Affine):
            return part.map(visit)
        if isinstance(part, Access):
            return Access(part.buffer, tuple(map(visit, part.index)))
        if isinstance(part, Apply):
            args = tuple(map(visit, part.args))
            return part if args == part.args else replace(part, args=args)
        return index[AXIS_NUMBERS[part]] if part in AXIS_NUMBERS else part

    return visit(element)


@dataclass(eq=False)
class Backing:
    """The memory of an array, or until that is needed, the formula that would fill it."""

    shape: Index
    dtype: str
    regions: t.Regions
    buffer: Var | None = None
    formula: Element | None = None
    #: Whether the buffer is certainly contiguous, by rows.
    dense: bool = True
    hint: str = ""
    #: Whether the formula is known to be cheaper than memory for it.
    is_cheap: bool = False

    @property
    def is_free(self) -> bool:
        """Whether the formula is as cheap as a load: one operation at most, apart from tests."""
        if (formula := self.formula) is None or loads(formula):
            return self.is_cheap
        operations = (part for part in parts(formula) if isinstance(part, Apply))
        return all(part is formula or part.dtype == "bool" for part in operations)


@dataclass(frozen=True)
class Array:
    backing: Backing
    shape: Index
    #: For each axis of the backing, a formula for the position along it.
    index: Index

    @classmethod
    def of(cls, backing: Backing) -> Array:
        return cls(backing, backing.shape, AXES[: len(backing.shape)])

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def dtype(self) -> str:
        return self.backing.dtype

    def view(self, shape: Sequence[Affine], index: Sequence[Affine]) -> Array:
        """The array of this shape whose elements are those at `index`."""
        return Array(self.backing, tuple(shape), tuple(at(each, index) for each in self.index))

    def row(self, *index: Affine) -> Array:
        """`self[index]`, for positions along the first axes."""
        return self.view(self.shape[len(index) :], (*index, *AXES[: self.rank - len(index)]))

    def window(self, axis: int, start: Affine, count: Affine) -> Array:
        """The slice `start : start + count` along one axis."""
        shape, index = list(self.shape), list(AXES[: self.rank])
        shape[axis], index[axis] = count, index[axis] + start
        return self.view(shape, index)

    def without(self, axes: Sequence[int]) -> Array:
        """The view that drops these axes, by taking position 0 along each."""
        kept = [axis for axis in range(self.rank) if axis not in axes]
        return self.view([self.shape[axis] for axis in kept], index_along(kept, self.rank))

    def place(self, index: Sequence[Affine] = ()) -> Access:
        assert self.backing.buffer
        return Access(self.backing.buffer, tuple(at(each, index) for each in self.index))

    def element(self, index: Sequence[Affine] = ()) -> Any:
        """The formula for the element at `index`, by default at `AXES`."""
        if self.backing.formula is None:
            return normal(self.place(index))
        return at(self.backing.formula, [at(each, index) for each in self.index])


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

    target: Access | Var
    value: Element
    combine: Any = None
    initial: Element | None = None
    depth: int = 0

    @property
    def reads(self) -> list[Access]:
        index = self.target.index if isinstance(self.target, Access) else ()
        updated = [self.target] if self.combine and self.initial is None else index
        return loads(self.value, *updated)


@dataclass(eq=False)
class Nest(Stmt):
    """Loops over all indices below the extents, which make each assignment in turn."""

    extents: Index
    assignments: list[Assignment] = field(default_factory=list)
    #: Whether it goes through whole contiguous arrays in order, so that one loop will do.
    is_flat: bool = False
    #: Whether it runs inside the outer loop of the nest before it; see `loops/rows.py`.
    shares_rows: bool = False

    @property
    def reads(self) -> list[Access]:
        return [load for each in self.assignments for load in each.reads]

    @property
    def writes(self) -> list[Access]:
        return [each.target for each in self.assignments if isinstance(each.target, Access)]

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
            part.buffer if isinstance(part, Access) else part
            for part in found
            if isinstance(part, (Var, Access))
        }
