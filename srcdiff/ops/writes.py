"""Which operands a library call writes to. The compiler asks about values, the tape about data."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any, TypeVar

import numpy as np

from srcdiff import signatures
from srcdiff.ir.nodes import Method
from srcdiff.ops import library

T = TypeVar("T")

#: Methods, and compiled functions that have no signature before NumPy 2.4, by name.
PARAMETERS = {
    "accumulate": ("array", "axis", "dtype", "out"),
    "clip": ("a", "min", "max", "out"),
    "compress": ("a", "condition", "axis", "out"),
    "concatenate": ("arrays", "axis", "out"),
    "dot": ("a", "b", "out"),
    "reduce": ("array", "axis", "dtype", "out", "keepdims", "initial", "where"),
    "reduceat": ("array", "indices", "axis", "dtype", "out"),
}
#: Functions that work in place when asked to, and the parameter that asks.
SWITCHES = {"detrend": "overwrite_data", "fix_invalid": "copy", "nan_to_num": "copy"}
#: Where `scipy.ndimage` puts its results. Their types steer the computation, which `out`'s do not.
IMAGE_OUTPUTS = ("output", "distances", "indices")


@lru_cache(maxsize=4096)
def parameter_names(function: Any) -> Sequence[str]:
    """Those that can be given by position."""
    signature = None if isinstance(function, Method) else signatures.signature_of(function)
    return signatures.positional_names(signature) or PARAMETERS.get(library.name_of(function), ())


def is_permission(name: str) -> bool:
    """Such a flag lets a call destroy an operand; see `specialize/library/overwriting.py`."""
    return name.startswith("overwrite_") and name not in SWITCHES.values()


@lru_cache(maxsize=4096)
def inputs_by_position(function: Any) -> int | None:
    """How many parameters come before `out` or a permission to overwrite, if either can."""
    names = enumerate(parameter_names(function))
    return next((i for i, name in names if name == "out" or is_permission(name)), None)


def split_out(
    function: Any, args: tuple[T, ...], kwargs: Mapping[str, T]
) -> tuple[tuple[T, ...], dict[str, T], tuple[T, ...]]:
    """A call's operands without `out` and permissions to overwrite, and what stood for `out`."""
    if isinstance(function, np.ufunc):
        if len(args) > function.nin:
            return args[: function.nin], dict(kwargs), args[function.nin :]
    elif len(args) > 1 and (count := inputs_by_position(function)) is not None:
        named = dict(zip(parameter_names(function)[count:], args[count:], strict=False))
        args, kwargs = args[:count], named | dict(kwargs)
    kept = {name: x for name, x in kwargs.items() if name != "out" and not is_permission(name)}
    return args, kept, (kwargs["out"],) if "out" in kwargs else ()


def permissions(function: Any, args: tuple[T, ...], kwargs: Mapping[str, T]) -> dict[int | str, T]:
    """Each flag to overwrite an operand, by the position or the keyword of that operand."""
    if isinstance(function, np.ufunc) or not (kwargs or len(args) > 1):
        return {}
    names, found = parameter_names(function), dict[int | str, T]()
    for name, flag in (dict(zip(names, args, strict=False)) | dict(kwargs)).items():
        if is_permission(name) and names:
            target = name.removeprefix("overwrite_")
            target = target if target in names else names[0]
            if target in kwargs or names.index(target) < len(args):
                found[target if target in kwargs else names.index(target)] = flag
    return found


def masks_out(function: Any) -> bool:
    """Whether `where` picks the entries of `out` that are written, and not those that are read."""
    return isinstance(function, np.ufunc) or library.name_of(function) in ("clip", "outer")


def is_sized_by_out(function: Any) -> bool:
    return library.is_random(function) and library.name_of(function) != "permuted"


def with_size(
    function: Any, args: tuple[T, ...], kwargs: Mapping[str, T], size: T
) -> tuple[tuple[T, ...], dict[str, T]]:
    """A draw's operands, with the shape of its `out` as `size`."""
    names = parameter_names(function)[: len(args)]
    if "size" not in names:
        return args, {**kwargs, "size": size}
    position = names.index("size")
    return (*args[:position], size, *args[position + 1 :]), dict(kwargs)


def is_image_function(function: Any) -> bool:
    return library.module_of(function).startswith("scipy.ndimage")


def may_write(function: Any) -> bool:
    """Whether `written` can find anything."""
    is_switched = library.name_of(function) in SWITCHES
    return is_switched or library.is_mutator(function) or is_image_function(function)


def written(function: Any, args: tuple[T, ...], kwargs: Mapping[str, T]) -> list[T]:
    """The operands, apart from `out`, that a call writes to if they are arrays."""
    if not may_write(function):
        return []
    given = dict(zip(parameter_names(function), args, strict=False)) | dict(kwargs)
    if is_image_function(function):
        return [given[name] for name in IMAGE_OUTPUTS if name in given]
    name = library.name_of(function)
    if name in SWITCHES and SWITCHES[name] not in given:
        return []
    return [args[0]] if args and name != "shuffle" else [*args, *kwargs.values()]
