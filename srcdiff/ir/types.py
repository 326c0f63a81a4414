"""What is known about a value at compile time.

Types form a lattice from `NEVER` up to `Unknown`. A type always covers every value that can
occur, so doubt costs speed and never correctness.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cache, reduce
from typing import Any

import numpy as np

from srcdiff.runtime.tensors import Tensor, library

#: A set of array allocations. Arrays with no region in common never share memory.
Region = Hashable
Regions = frozenset[Region]
#: Where a mutable object comes from: an allocation in the code, or a path from outside.
Site = Hashable

#: The region of all arrays that code unknown to the compiler can reach.
SHARED: Region = "shared"
#: The one region of all arrays from outside, if they cannot be told apart.
EXTERNAL: Region = "external"
#: The region of all the arrays that `Foreign` objects from outside hold.
FOREIGN: Region = "foreign"
#: The region of all derivatives in the heap.
SHADOWS: Region = "shadows"
NO_REGIONS: Regions = frozenset()
#: A rank that may be higher has no bound, so that a loop which adds axes has a type.
MOST_BOUNDED_RANK = 3


class Form(IntEnum):
    """How a number is held."""

    NONE = 0
    PYTHON = 1
    SCALAR = 2
    ARRAY = 3
    #: Another library's array, which counts as a scalar. Its dtype says only: floating or not.
    TENSOR = 4


#: A form and a dtype's name.
Variant = tuple[Form, str]
Units = tuple[bool | None, ...]
NONE_VARIANT: Variant = (Form.NONE, "bool")
PYTHON_DTYPES: dict[type, str] = {
    bool: "bool",
    int: "int64",
    float: "float64",
    complex: "complex128",
}


@cache
def parts_of(
    variants: frozenset[Variant],
) -> tuple[frozenset[Form], frozenset[str], frozenset[str]]:
    forms = frozenset(form for form, _ in variants if form is not Form.NONE)
    dtypes = frozenset(dtype for form, dtype in variants if form is not Form.NONE)
    return forms, dtypes, frozenset(np.dtype(dtype).kind for dtype in dtypes)


class Type:
    """The base of all types."""


@dataclass(frozen=True)
class Numeric(Type):
    """A number or an array, in one of several variants. One variant may be `None`."""

    variants: frozenset[Variant]
    rank: int | None = 0
    regions: Regions = NO_REGIONS
    #: Whether the value may depend on an argument in `wrt`.
    active: bool = False
    #: Only for what a container holds: whether each axis has length 1, where that is certain.
    units: Units = ()
    #: If the rank is not known, the most that it can be, as for a sum that starts from 0.
    most_rank: int | None = None

    @property
    def forms(self) -> frozenset[Form]:
        return parts_of(self.variants)[0]

    @property
    def dtypes(self) -> frozenset[str]:
        return parts_of(self.variants)[1]

    @property
    def kinds(self) -> frozenset[str]:
        """NumPy's one-letter kinds, such as `f` and `i`."""
        return parts_of(self.variants)[2]

    @property
    def optional(self) -> bool:
        return NONE_VARIANT in self.variants

    @property
    def is_array(self) -> bool:
        return self.forms == {Form.ARRAY}

    @property
    def is_scalar(self) -> bool:
        return Form.ARRAY not in self.forms

    @property
    def is_python(self) -> bool:
        return self.forms == {Form.PYTHON}

    @property
    def may_be_inexact(self) -> bool:
        return not self.kinds.isdisjoint("fc")

    @property
    def may_be_complex(self) -> bool:
        return "c" in self.kinds

    @property
    def dtype(self) -> str | None:
        """The dtype, if there is only one."""
        return next(iter(self.dtypes)) if len(self.dtypes) == 1 else None


@dataclass(frozen=True)
class Ref(Type):
    """An object of exactly this class, whose contents are tracked by site."""

    cls: type
    sites: frozenset[Site]
    optional: bool = False


@dataclass(frozen=True)
class TupleOf(Type):
    """A tuple or namedtuple of known length."""

    cls: type
    items: tuple[Type, ...]


@dataclass(frozen=True)
class Opaque(Type):
    """An object of this class that holds nothing differentiable: a string, a range, an RNG."""

    cls: type


@dataclass(frozen=True)
class Foreign(Opaque):
    """A library object with a model. `cls` is only a base; variants pair class and traits."""

    variants: frozenset[tuple[type, Hashable]]
    #: The memory of the arrays that it holds.
    regions: Regions = NO_REGIONS


@dataclass(frozen=True, eq=False)
class Known(Type):
    """This very object: a module, a class, a library function or `None`."""

    value: Any

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Known) and other.value is self.value

    def __hash__(self) -> int:
        return id(self.value)


@dataclass(frozen=True)
class Either(Type):
    """One of a few types that a test of the class tells apart, such as `Sphere` or `Floor`.

    It is only moved and tested. Each other use gets a branch for each option. Like a container, it
    leaves the derivative of a number to the heap.
    """

    options: frozenset[Type]


@dataclass(frozen=True)
class Unknown(Type):
    """Anything. Whether it may be active is a fact about the whole program."""


@dataclass(frozen=True)
class Never(Type):
    """No value: what an empty list yields, or a variable before its first assignment."""


UNKNOWN = Unknown()
NEVER: Type = Never()
NONE = Known(None)
TEXT = Opaque(str)


@cache
def numpy_number(form: Form, dtype: np.dtype[Any], rank: int) -> Numeric:
    return Numeric(frozenset({(form, dtype.name)}), rank)


@cache
def python_number(cls: type) -> Numeric:
    return Numeric(frozenset({(Form.PYTHON, PYTHON_DTYPES[cls])}))


BOOL, INT, FLOAT = python_number(bool), python_number(int), python_number(float)
TENSOR, INT_TENSOR = (Numeric(frozenset({(Form.TENSOR, name)})) for name in ("float64", "int64"))
#: What the general version assumes of an argument: a float, or a float array of any rank.
ANY_REAL = Numeric(frozenset({(Form.PYTHON, "float64"), (Form.ARRAY, "float64")}), rank=None)
ANY_NUMBER = replace(ANY_REAL, variants=ANY_REAL.variants | INT.variants)


def numeric_type(value: object) -> Numeric | None:
    """The type of a number or a plain numeric array; None for anything else."""
    cls: Any = type(value)
    if cls in PYTHON_DTYPES:
        return python_number(cls)
    if type(value) is np.ndarray and value.dtype.kind in "biufc":
        return numpy_number(Form.ARRAY, value.dtype, value.ndim)
    if isinstance(value, np.generic) and value.dtype.kind in "biufc":
        return numpy_number(Form.SCALAR, value.dtype, 0)
    if Tensor.library and isinstance(value, Tensor):
        return {"f": TENSOR, "i": INT_TENSOR, "b": INT_TENSOR}.get(library().kind(value))
    return None


def join(left: Type, right: Type) -> Type:
    """The least type that covers both."""
    if left == right or right is NEVER:
        return left
    if left is NEVER:
        return right
    if left == NONE:
        left, right = right, left
    match left, right:
        case Numeric(), Numeric() if not {Form.ARRAY, Form.TENSOR} <= left.forms | right.forms:
            return Numeric(
                left.variants | right.variants,
                left.rank if left.rank == right.rank else None,
                left.regions | right.regions,
                left.active or right.active,
                common_units(left.units, right.units),
                common_bound(left, right),
            )
        case Numeric(), Known(None):
            return replace(left, variants=left.variants | {NONE_VARIANT})
        case Foreign(), Foreign() if left.cls is right.cls:
            return Foreign(left.cls, left.variants | right.variants, left.regions | right.regions)
        case Ref(), Known(None):
            return replace(left, optional=True)
        case Ref(), Ref() if left.cls is right.cls:
            return Ref(left.cls, left.sites | right.sites, left.optional or right.optional)
        case TupleOf(), TupleOf() if left.cls is right.cls and len(left.items) == len(right.items):
            return TupleOf(left.cls, tuple(map(join, left.items, right.items)))
    return UNKNOWN


def common_bound(left: Numeric, right: Numeric) -> int | None:
    bounds = [each.most_rank if each.rank is None else each.rank for each in (left, right)]
    if None in bounds or (left.rank is not None and left.rank == right.rank):
        return None
    most = max(filter(None, bounds), default=0)
    return most if most <= MOST_BOUNDED_RANK else None


def common_units(left: Units, right: Units) -> Units:
    pairs = zip(left, right, strict=True) if len(left) == len(right) else ()
    return tuple(one if one == other else None for one, other in pairs)


def join_all(types: Iterable[Type]) -> Type:
    return reduce(join, types, NEVER)


def regions_of(type_: Type) -> Regions:
    """The array memory that a value of this type may itself be a view of."""
    if isinstance(type_, (Numeric, Foreign)):
        return type_.regions
    if isinstance(type_, Either):
        return NO_REGIONS.union(*map(regions_of, type_.options))
    return frozenset({SHARED}) if type_ is UNKNOWN else NO_REGIONS
