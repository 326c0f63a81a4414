"""Calls that allow a library to overwrite an operand, as `overwrite_b=True` does.

Whether it does depends on the operand's layout and the library's version. So the call is made once
as it stands, to see what it leaves where, and once without the flags, for the derivative.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from srcdiff.errors import UnsupportedError, describe
from srcdiff.ops import writes
from srcdiff.runtime.heap import address
from srcdiff.tape.watched import memory, nesting, refusals
from srcdiff.tape.watched.values import WatchedArray, plain, users_location


def is_permitted(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool:
    given = (*zip(writes.parameter_names(function), args, strict=False), *kwargs.items())
    return any(writes.is_permission(name) and flag for name, flag in given)


def arrays_in(tree: Any) -> Iterator[tuple[Any, Any]]:
    return (pair for pair in nesting.leaves(tree) if type(plain(pair[1])) is np.ndarray)


def is_same_view(left: Any, right: Any) -> bool:
    layouts = [(address(each), each.shape, each.strides, each.dtype) for each in (left, right)]
    return layouts[0] == layouts[1]


def call(
    function: Any, args: tuple[Any, ...], kwargs: dict[str, Any], sparing: Callable[[], Any]
) -> Any:
    """`sparing` makes the same call on the tape, without the flags."""
    operands = [leaf for _, leaf in arrays_in((args, kwargs)) if leaf.flags.writeable]
    before = [plain(each).copy("K") for each in operands]
    try:
        own_args, own_kwargs = nesting.mapped(plain, (args, kwargs))
        own = function(*own_args, **own_kwargs)
        after = [plain(each).copy("K") for each in operands]
    finally:
        for operand, contents in zip(operands, before, strict=True):
            plain(operand)[...] = contents
    sources = refusals.sources_in((args, kwargs))
    result, in_place = sparing(), {}
    for operand, old, new in zip(operands, before, after, strict=True):
        paths = [path for path, part in arrays_in(own) if is_same_view(part, plain(operand))]
        if paths:
            new, in_place[paths[0]] = nesting.part_at(result, paths[0]), operand
        elif old.tobytes() == new.tobytes():
            continue
        elif sources and new.dtype.kind in "fc":
            new = refusals.deferred(spoiled(function), sources, new)
        if type(operand) is not WatchedArray and memory.is_followed(new):
            raise spoiled(function)
        operand[...] = new if type(operand) is WatchedArray else plain(new)
    return nesting.replaced(result, in_place)


def spoiled(function: Any) -> UnsupportedError:
    return UnsupportedError(
        f"`{describe(function)}` overwrites an operand, and what it leaves there has no derivative "
        "that the tape can follow.",
        "Leave out the `overwrite_` flag, and use the call's result.",
        users_location(),
    )
