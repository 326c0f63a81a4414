"""Which values a kernel can hold, and how they cross between it and Python."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np
from numba import from_dtype, types

from srcdiff.errors import GaveUp, running_location
from srcdiff.ir import syntax, types as t, walk
from srcdiff.ir.nodes import Const, Effect, Op, Pack, Stmt, Value, Var
from srcdiff.native.formulas.elements import INDEX, RANGE, ListOf, array_type, scalar_type
from srcdiff.transform.reverse.saving import STACK

DTYPES = frozenset(np.dtype(code).name for code in "?bBhHiIqQfdFD")


def held_as(type_: t.Type) -> t.Numeric | None:
    """The one type that stands in a kernel for all the variants of a number or an array."""
    if not isinstance(type_, t.Numeric) or type_.rank is None or type_.optional:
        return None
    dtype = np.result_type(*sorted(type_.dtypes)).name
    if dtype not in DTYPES:
        return None
    is_array = type_.rank or type_.is_array
    return array_type(dtype, type_.rank, type_.regions) if is_array else scalar_type(dtype)


def components(type_: t.Type) -> list[t.Type] | None:
    """The numbers and arrays that a value is made of, or None if a kernel cannot hold it."""
    if type_ == RANGE:
        return [INDEX] * 3
    if isinstance(type_, ListOf):
        return [type_]
    if isinstance(type_, t.TupleOf):
        parts = list(map(components, type_.items))
        return None if None in parts else [each for part in parts for each in part or ()]
    held = held_as(type_)
    return [held] if held else [] if isinstance(type_, t.Known) else None


def is_native(var: Var) -> bool:
    return var.type == STACK or components(var.type) is not None


def is_all_native(op: Op) -> bool:
    """Whether a kernel can hold all of an operation's operands and results."""
    return all(map(is_native, (*walk.reads(op), *walk.results(op))))


def parts_of(var: Var) -> list[Var]:
    """New variables for the components of a value."""
    types_ = components(var.type)
    assert types_ is not None
    return [Var(type_, var.hint, var.named) for type_ in types_]


def numba_type(type_: t.Type, layout: str = "C") -> Any:
    assert isinstance(type_, t.Numeric)
    element = from_dtype(np.dtype(type_.dtype))
    return types.Array(element, type_.rank, layout) if type_.is_array else element


def host_op(body: list[Stmt], function: Any, *args: Value, like: Var) -> Var:
    """Add a call that runs as Python. Its result has the type and the name of `like`."""
    result = replace(like, origin=None, named=False)
    body.append(Op(function, args, {}, result, Effect.STATEFUL, generated=True))
    return result


def take_apart(value: Var, body: list[Stmt]) -> list[Var]:
    """Add Python statements that give the components of a value."""
    if value.type == RANGE:
        names = "start", "stop", "step"
        return [host_op(body, getattr, value, Const(name), like=Var(t.INT, name)) for name in names]
    if isinstance(value.type, t.TupleOf):
        items = tuple(Var(item, value.hint) for item in value.type.items)
        body.append(Op(syntax.identity, (value,), {}, Pack(tuple, items), generated=True))
        return [part for item in items for part in take_apart(item, body)]
    return [value] if walk.numeric(value) else []


def put_together(type_: t.Type, parts: Iterator[Var], body: list[Stmt]) -> Value:
    """Add Python statements that make a value from the components that a kernel gave."""
    if type_ == RANGE:
        return host_op(body, range, *islice(parts, 3), like=Var(RANGE, "indices"))
    if isinstance(type_, t.TupleOf):
        return Pack(type_.cls, tuple(put_together(item, parts, body) for item in type_.items))
    if isinstance(type_, t.Known):
        return Const(type_.value)
    part = next(parts)
    if isinstance(type_, ListOf):
        return part
    assert isinstance(type_, t.Numeric) and isinstance(part.type, t.Numeric)
    if part.type.is_array or type_.is_python:
        return part
    # A number that may be Python's or NumPy's is NumPy's once a loop or a branch has touched it.
    dtypes = [dtype for form, dtype in sorted(type_.variants) if form is not t.Form.PYTHON]
    python = [np.dtype(dtype).type(0).item() for dtype in type_.dtypes.difference(dtypes)]
    return host_op(body, np.result_type(*dtypes, *python).type, part, like=part)


def from_kernel(var: Var, body: list[Stmt]) -> tuple[list[Var], Value]:
    """New variables for what a kernel gives Python for `var`, and the value rebuilt from them.

    A number that `is_int_or_float` comes with a flag that says which it is.
    """
    parts = parts_of(var)
    value = put_together(var.type, iter(parts), body)
    if is_int_or_float(var):
        parts.append(flag := Var(t.BOOL, "is_int"))
        value = host_op(body, restored, value, flag, like=var)
    return parts, value


def is_int_or_float(value: Value | None) -> bool:
    """Whether a number may be a Python integer but is held as a float, as `2 ** n` is."""
    type_ = walk.numeric(value)
    held = type_ and held_as(type_)
    is_float = bool(held and held.dtype == "float64" and not held.is_array)
    return is_float and bool(type_ and type_.variants >= t.INT.variants)


def restored(number: Any, is_int: bool) -> Any:
    return int(number) if is_int and number % 1 == 0 else number


def kernel_array(value: Any, dtype: Any, rank: int, order: Any = "C") -> Any:
    """A result of NumPy's in the form that the kernel was compiled for."""
    array = np.asarray(value).astype(dtype, order, "same_kind", copy=False)
    if array.ndim != rank:
        error = GaveUp(
            f"This gave an array with {array.ndim} axes, where jit=True expected {rank}.",
            "Reshape the operands so that the result always has the same axes, or pass jit=False.",
            running_location(),
        )
        error.has_acted = True
        raise error
    return array


def writable(array: Any) -> Any:
    if not array.flags.writeable:
        raise GaveUp("This array is read-only.", "Copy it first.", running_location())
    return as_it_is(array)


def as_it_is(array: Any) -> Any:
    """An array that the kernel must not get a copy of."""
    if not array.dtype.isnative:
        raise GaveUp(
            f"jit=True cannot write to an array whose bytes are swapped ({array.dtype.str}).",
            'Convert it with .astype(array.dtype.newbyteorder("=")), or pass jit=False.',
            running_location(),
        )
    return array
