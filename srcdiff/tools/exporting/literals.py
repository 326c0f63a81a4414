"""Write plain data as Python text that gives it back exactly."""

from __future__ import annotations

import math
import textwrap
from collections.abc import Callable
from typing import Any

import numpy as np

from srcdiff.backend.lines import quoted

#: Larger arrays do not belong in source code.
MOST_NUMBERS = 100_000
WIDTH = 100


def is_atom(value: Any) -> bool:
    """Whether a value is immutable throughout, so that any equal one serves as well."""
    if type(value) is tuple:
        return all(map(is_atom, value))
    if isinstance(value, (np.generic, np.dtype)):
        return is_exact(np.dtype(value if isinstance(value, np.dtype) else value.dtype))
    simple = (bool, int, float, complex, str, bytes, range, slice)
    return value is None or value is ... or type(value) in simple


def is_exact(dtype: np.dtype[Any]) -> bool:
    """Whether Python's own numbers hold every value of a dtype."""
    return dtype.char in "?bBhHiIlLqQefdFD" and dtype.isnative


def is_data(value: Any) -> bool:
    if type(value) is np.ndarray:
        return is_exact(value.dtype) and value.size <= MOST_NUMBERS
    if type(value) in (list, tuple, dict):
        items = value.items() if type(value) is dict else value
        return len(value) <= MOST_NUMBERS and all(map(is_data, items))
    return is_atom(value)


def literal(value: Any, numpy: Callable[[], str]) -> str:
    """The text of a value that `is_data`. `numpy` imports NumPy and gives its name."""

    def listed(items: Any) -> str:
        return ", ".join(literal(item, numpy) for item in items)

    if isinstance(value, np.ndarray):
        if not value.size:
            return f"{numpy()}.zeros({value.shape}, {numpy()}.{value.dtype.type.__name__})"
        options = "" if value.dtype == np.float64 else f", {numpy()}.{value.dtype.type.__name__}"
        options += ', order="F"' if value.flags.fnc else ""
        numbers = literal(value.tolist(), numpy)
        if len(numbers) < WIDTH // 2:
            return f"{numpy()}.array({numbers}{options})"
        lines = textwrap.wrap(numbers + options, WIDTH - 4, break_on_hyphens=False)
        return "\n    ".join([f"{numpy()}.array(", *lines]) + "\n)"
    if isinstance(value, np.dtype):
        return f"{numpy()}.dtype({quoted(value.name)})"
    if isinstance(value, np.generic):
        return f"{numpy()}.{type(value).__name__}({literal(value.item(), numpy)})"
    match value:
        case float() if not math.isfinite(value):
            return f"{'-' * (value < 0)}{numpy()}.{'inf' if math.isinf(value) else 'nan'}"
        case complex():
            return f"complex({listed((value.real, value.imag))})"
        case str():
            return quoted(value)
        case tuple():
            return f"({listed(value)}{',' * (len(value) == 1)})"
        case list():
            return f"[{listed(value)}]"
        case slice():
            return f"slice({listed((value.start, value.stop, value.step))})"
        case dict():
            return "{" + ", ".join(f"{listed([k])}: {listed([v])}" for k, v in value.items()) + "}"
    return "..." if value is ... else repr(value)
