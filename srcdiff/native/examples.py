"""How large things are in the call that a kernel is compiled for.

Dividing a loop among threads costs time to compile, and a little on each call, so it is done only
where these sizes make the loop long. They decide nothing that a result depends on. A kernel that
meets much larger ones raises `Outgrown`, and is compiled again for any size.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import partial
from math import prod
from typing import Any

import numpy as np

from srcdiff.externals.calls import Call
from srcdiff.externals.paths import Path
from srcdiff.ir.nodes import Dim, Var
from srcdiff.signatures import positional_names, signature_of

#: What is assumed of any other length or count.
USUAL_SIZE = 200


@dataclass
class Sizes:
    """The answers outlast the call, whose arrays must not be kept, for a later compilation."""

    call: Call | None = None
    answers: dict[Hashable, int | None] = field(default_factory=dict)


_sizes: ContextVar[Sizes] = ContextVar("sizes")


@contextmanager
def using(sizes: Sizes) -> Iterator[None]:
    token = _sizes.set(sizes)
    try:
        yield
    finally:
        _sizes.reset(token)
        sizes.call = None


def sizes_from(call: Call) -> AbstractContextManager[None]:
    return using(Sizes(call))


def sizes_of_operands(params: list[Var], operands: list[Any]) -> AbstractContextManager[None]:
    """For a function that no path leads into, such as a batch. Its parameters go by their names."""
    answers: dict[Hashable, int | None] = {}
    for var, operand in zip(params, operands, strict=True):
        if type(operand) is int:
            answers[var.hint] = operand
        elif type(operand) is np.ndarray:
            answers |= {(var.hint, axis): length for axis, length in enumerate(operand.shape)}
    return using(Sizes(None, answers))


def length_by_name(var: Var, axis: int) -> int | None:
    return current().answers.get((var.hint, axis))


def current() -> Sizes:
    return _sizes.get(Sizes())


def answer(key: Hashable, ask: Callable[[Call], int | None]) -> int | None:
    sizes = current()
    if sizes.call:
        sizes.answers[key] = ask(sizes.call)
    return sizes.answers.get(key)


def length_of(dim: Dim) -> int | None:
    """The length of an axis of an array from outside."""
    match dim.symbol:
        case Path() as path, int(axis):
            return answer(dim.symbol, partial(measured, path, axis))
    return None


def measured(path: Path, axis: int, call: Call) -> int | None:
    with suppress(AttributeError, LookupError, TypeError, ValueError):
        return int(np.shape(path.follow(call.callee, call.args)[0])[axis])
    return None


def length_near(dim: Dim) -> int | None:
    """The same for a slice of such an axis, or for a length that is a variable."""
    match dim.symbol:
        case (Dim() as whole, _):
            return length_near(whole)
        case frozenset() as alike:
            return (
                max((length_near(x) or 0 for x in alike if isinstance(x, Dim)), default=0) or None
            )
        case Var() as var:
            return length_near(var.length_of) if var.length_of else value_of(var)
    return length_of(dim)


def size_of(var: Var) -> int:
    """Roughly how many elements an array has. An unknown axis counts as short."""
    lengths = (
        dim.symbol if type(dim.symbol) is int else length_near(dim) for dim in var.shape or ()
    )
    return prod(length or 8 for length in lengths)


def value_of(var: Var) -> int | None:
    """An integer argument or global, found by its name."""
    return answer(var.hint, partial(named_integer, var.hint))


def named_integer(name: str, call: Call) -> int | None:
    count = len(call.args) - len(call.keywords)
    names = [*positional_names(signature_of(call.callee))[:count], *call.keywords]
    given = dict(zip(names, call.args, strict=False))
    value = given.get(name, getattr(call.callee, "__globals__", {}).get(name))
    return int(value) if type(value) is int or isinstance(value, np.integer) else None
