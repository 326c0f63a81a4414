"""How large things are in the call that a kernel is compiled for.

Dividing a loop among threads costs time to compile, and a little on each call, so it is done only
where these sizes make the loop long. They decide nothing that a result depends on. A kernel that
meets much larger ones raises `Outgrown`, and is compiled again for any size.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from math import prod

import numpy as np

from srcdiff.externals.calls import Call
from srcdiff.externals.paths import Path
from srcdiff.ir.nodes import Dim, Var
from srcdiff.signatures import positional_names, signature_of

#: What is assumed of any other length or count.
USUAL_SIZE = 200
_call: ContextVar[Call | None] = ContextVar("example", default=None)


@contextmanager
def sizes_from(call: Call) -> Iterator[None]:
    token = _call.set(call)
    try:
        yield
    finally:
        _call.reset(token)


def length_of(dim: Dim) -> int | None:
    """The length of an axis of an array from outside."""
    match dim.symbol, _call.get():
        case (Path() as path, int(axis)), Call() as call:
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
    if (call := _call.get()) is None:
        return None
    count = len(call.args) - len(call.keywords)
    names = [*positional_names(signature_of(call.callee))[:count], *call.keywords]
    given = dict(zip(names, call.args, strict=False))
    value = given.get(var.hint, getattr(call.callee, "__globals__", {}).get(var.hint))
    return int(value) if type(value) is int or isinstance(value, np.integer) else None
