"""The table that gives each Python object of one call its code, and each code its object."""

from __future__ import annotations

import operator
from collections import deque
from collections.abc import Iterable
from itertools import count, filterfalse, repeat
from typing import Any

import numpy as np

from srcdiff.native.formulas.list_types import tabulated
from srcdiff.runtime.number_text import Spelled, SpelledBytes

#: Equal texts have one code. Any other object has its own.
TEXTS = frozenset({str, bytes, Spelled, SpelledBytes})
CODE_OF_NONE = 0
LOAD_ERRORS = (AttributeError, LookupError, OverflowError, TypeError, ValueError)


class Codes:
    def __init__(self) -> None:
        self.objects: list[Any] = [None]
        self.known: dict[object, int] = {id(None): CODE_OF_NONE}


def code_of(codes: Codes, value: Any) -> int:
    code = codes.known.setdefault(value if type(value) in TEXTS else id(value), len(codes.objects))
    if code == len(codes.objects):
        codes.objects.append(value)
    return code


def codes_of(codes: Codes, items: list[Any]) -> list[int]:
    classes = set(map(type, items))
    if not (classes <= TEXTS or classes.isdisjoint(TEXTS)):
        return [code_of(codes, item) for item in items]
    marks = items if classes <= TEXTS else list(map(id, items))
    objects = dict(zip(marks, items, strict=True))
    new = list(filterfalse(codes.known.__contains__, objects))
    codes.known.update(zip(new, count(len(codes.objects)), strict=False))
    codes.objects += map(objects.__getitem__, new)
    return list(map(codes.known.__getitem__, marks))


def object_for(codes: Codes, code: int) -> Any:
    return codes.objects[code]


def as_columns(codes: Codes, items: Iterable[Any] | None, form: Any) -> list[Any]:
    """An array for each leaf of the items. A form is a dtype, None for codes, or a tuple."""
    # None stands for a variable that this call has not assigned.
    items = [] if items is None else list(items)
    if type(form) is not tuple:
        return [numbers_in(items if form else codes_of(codes, items), form or np.int64)]
    parts = zip(*items, strict=True) if items else [()] * len(form)
    return [x for pair in zip(parts, form, strict=True) for x in as_columns(codes, *pair)]


def numbers_in(items: list[Any], dtype: Any) -> Any:
    """Classes share a column for a field of one name. Where it is no number, none is read."""
    try:
        return tabulated(items, dtype)
    except (TypeError, ValueError):
        if len(items) == 1:
            return np.zeros(1, dtype)
        return np.concatenate([numbers_in([item], dtype) for item in items])


def optional_item(owner: Any, key: Any) -> tuple[Any, bool]:
    """A number, or zero for None, and whether it is a number."""
    return (False, False) if (value := owner[key]) is None else (value, True)


def optional_items(items: Iterable[Any] | None) -> list[tuple[Any, bool]]:
    return [(False, False) if value is None else (value, True) for value in items or ()]


def optional_field(owner: Any, name: str) -> tuple[Any, bool]:
    return (False, False) if (value := getattr(owner, name)) is None else (value, True)


FIELD_LOADS: tuple[Any, ...] = (operator.getitem, getattr, optional_item, optional_field)
#: These count as fields too, being as quick to find and as harmless where they fail.
FIELD_QUESTIONS: tuple[Any, ...] = (operator.contains, len, bool, int, float)


def field_columns(codes: Codes, rows: Any, form: Any, load: Any, *keys: Any) -> list[Any]:
    """Which of the objects with these codes lack a field, and then the field's columns."""
    owners, lacking = as_list(codes, rows.tolist()), np.zeros(len(rows), bool)
    try:
        values = list(map(load, owners, *map(repeat, keys)))
    except LOAD_ERRORS:
        values = [(False,) * len(form) if type(form) is tuple else False] * len(owners)
        for place, owner in enumerate(owners):
            try:
                values[place] = load(owner, *keys)
            except LOAD_ERRORS:
                lacking[place] = True
    return [lacking, *as_columns(codes, values, form)]


def as_list(codes: Codes, items: list[int]) -> list[Any]:
    return [codes.objects[code] for code in items]


def as_keys(codes: Codes, parts: list[int], are_codes: bool | tuple[bool, ...]) -> list[Any]:
    """The keys of a kernel's dict. Those that are tuples have a flag for each place."""
    if isinstance(are_codes, bool):
        return as_list(codes, parts) if are_codes else parts
    width = len(are_codes)
    columns = (as_keys(codes, parts[k::width], flag) for k, flag in enumerate(are_codes))
    return list(zip(*columns, strict=True))


def as_dict(keys: list[Any], values: list[Any]) -> dict[Any, Any]:
    return dict(zip(keys, values, strict=True))


def as_deque(items: list[Any], limits: list[int]) -> deque[Any]:
    start, most = limits
    return deque(items[start:], None if most == np.iinfo(np.int64).max else most)


CONVERSIONS: tuple[Any, ...] = (code_of, object_for, as_list, as_keys, as_dict, as_deque)
