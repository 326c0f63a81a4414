"""The table that gives each Python object of one call its code, and each code its object."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable
from itertools import count, filterfalse
from typing import Any

import numpy as np

from srcdiff.native.formulas.list_types import tabulated
from srcdiff.runtime.number_text import Spelled, SpelledBytes

#: Equal texts have one code. Any other object has its own.
TEXTS = frozenset({str, bytes, Spelled, SpelledBytes})
CODE_OF_NONE = 0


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
    if not TEXTS.issuperset(map(type, items)):
        return [code_of(codes, item) for item in items]
    new = list(filterfalse(codes.known.__contains__, dict.fromkeys(items)))
    codes.known.update(zip(new, count(len(codes.objects)), strict=False))
    codes.objects += new
    return list(map(codes.known.__getitem__, items))


def object_for(codes: Codes, code: int) -> Any:
    return codes.objects[code]


def as_columns(codes: Codes, items: Iterable[Any] | None, form: Any) -> list[Any]:
    """An array for each leaf of the items. A form is a dtype, None for codes, or a tuple."""
    # None stands for a variable that this call has not assigned.
    items = [] if items is None else list(items)
    if type(form) is not tuple:
        return [tabulated(items if form else codes_of(codes, items), form or np.int64)]
    parts = zip(*items, strict=True) if items else [()] * len(form)
    return [x for pair in zip(parts, form, strict=True) for x in as_columns(codes, *pair)]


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
