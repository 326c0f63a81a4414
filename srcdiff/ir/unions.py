"""Make unions of types, and take them apart."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from enum import Enum
from types import BuiltinMethodType, MethodType

import numpy as np

from srcdiff.ir import types as t
from srcdiff.ir.types import Either, Numeric, Type

#: Each use of a union is emitted once for each option, so more would cost too much code.
MOST_OPTIONS = 8
#: The site of tuples of integers whose length varies, such as the shapes of a sum from 0.
LENGTHS = "lengths"


def options_of(type_: Type) -> list[Type]:
    """The types that a value may have, none of which is a union or optional."""
    if isinstance(type_, Either):
        return list(type_.options)
    if isinstance(type_, Numeric) and type_.optional:
        return [replace(type_, variants=type_.variants - {t.NONE_VARIANT}), t.NONE]
    if isinstance(type_, t.Ref) and type_.optional:
        return [replace(type_, optional=False), t.NONE]
    return [] if type_ is t.NEVER else [type_]


def mark_of(option: Type) -> object:
    """What a test tells an option by. None if no test can."""
    match option:
        case Numeric():
            return None if t.Form.TENSOR in option.forms else Numeric
        case t.Known(value=value):
            # A method is a new object each time that it is named, and dtypes are only equal.
            is_method = isinstance(value, (BuiltinMethodType, MethodType))
            is_remade = is_method and isinstance(getattr(value, "__self__", None), np.ufunc)
            return None if is_remade or isinstance(value, np.dtype) else option
        case t.Ref(cls=cls) | t.TupleOf(cls=cls):
            # A namedtuple may be typed as any tuple, and an iterator's class is only a stand-in.
            return tuple if issubclass(cls, tuple) else None if hasattr(cls, "__next__") else cls
        case t.Opaque(cls=cls):
            is_enum = issubclass(cls, Enum) and not issubclass(cls, (int, float))
            return cls if is_enum or cls in (str, bytes, range) else None
    return None


def unite(left: Type, right: Type) -> Type:
    """Like `join`, with a union where that would give up."""
    joined = t.join(left, right)
    if isinstance(joined, t.TupleOf) and type(left) is type(right) is t.TupleOf:
        return t.TupleOf(joined.cls, tuple(map(unite, left.items, right.items)))
    if joined is not t.UNKNOWN:
        return joined
    joined = t.join(as_lengths(left), as_lengths(right))
    if isinstance(joined, t.Ref) and t.NONE not in (left, right):
        return joined
    merged: dict[object, Type] = {}
    for option in (*options_of(left), *options_of(right)):
        mark = mark_of(option)
        earlier = merged.get(mark, t.NEVER)
        if mark is None or t.join(earlier, option) is t.UNKNOWN:
            return t.UNKNOWN
        merged[mark] = unite(earlier, option)
    return union_of(merged.values()) if len(merged) <= MOST_OPTIONS else t.UNKNOWN


def as_lengths(type_: Type) -> Type:
    is_shape = isinstance(type_, t.TupleOf) and type_.cls is tuple and set(type_.items) <= {t.INT}
    return t.Ref(tuple, frozenset({LENGTHS})) if is_shape else type_


def union_of(options: Iterable[Type]) -> Type:
    """The type that has just these options."""
    options = frozenset(options)
    joined = t.join_all(options)
    return Either(options) if joined is t.UNKNOWN else joined


def classes_of(option: Type) -> set[type]:
    """The classes that a number, or another option of a union, may have."""
    if isinstance(option, t.Known):
        return {type(option.value)}
    if not isinstance(option, Numeric):
        assert isinstance(option, (t.Ref, t.TupleOf, t.Opaque))
        return {option.cls}
    python = {dtype: cls for cls, dtype in t.PYTHON_DTYPES.items()}
    fixed = {t.Form.NONE: type(None), t.Form.ARRAY: np.ndarray}
    return {
        fixed.get(form) or (python[dtype] if form is t.Form.PYTHON else np.dtype(dtype).type)
        for form, dtype in option.variants
    }


def union_in(value: object) -> Either | None:
    type_ = getattr(value, "type", None)
    return type_ if type(type_) is Either else None
