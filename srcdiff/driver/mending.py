"""Run a version, and then its careful twin if the derivative has come out NaN.

The usual code multiplies zeros by infinities as it finds them, which keeps it plain and quick. One
test of the result tells if that went wrong. `runtime/care.py` says what the careful twin does.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from srcdiff.driver.pipeline import Version
from srcdiff.ir.nodes import Const, Value
from srcdiff.options import Options, Product
from srcdiff.runtime import care, heap, mending, reach, trees
from srcdiff.runtime.care import CannotMend
from srcdiff.specialize.state import Context, intrinsic

#: During a careful run, gives the identities of all that was there before it began.
OUTSIDE: ContextVar[Callable[[], set[int]]] = ContextVar("outside")


@dataclass
class Retry:
    """A call that has run once, and how to run it again with care."""

    options: Options
    version: Version
    callee: Any
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    states: mending.States
    #: Takes the callee, the options and the arguments, and gives the careful result.
    run_carefully: Callable[..., Any]

    def careful(self) -> Any:
        token = OUTSIDE.set(cache(lambda: set(map(identity, reach.reachable(self.callee)))))
        try:
            return self.run_carefully(self.callee, self.options, self.args, dict(self.kwargs))
        finally:
            OUTSIDE.reset(token)

    def finished(self, result: Any) -> Any:
        mender = mending.Mender(self.careful, self.states, trees.tree_map)
        if self.options.product is not Product.VJP:
            return mender.result(result, self.version.derivative_at)
        # The caller may change the arguments before the pullback runs.
        self.args = tuple(map(mending.small_copy, self.args))
        return mender.vjp(result, self.version.derivative_at)


def holds_nan(tree: Any) -> bool:
    """Level by level, since a gradient may be thousands of objects, or one long chain of them."""
    level, seen = [tree], set[int]()
    while level:
        floats = [each for each in level if type(each) is float]
        others = {id(each): each for each in level if type(each) is not float and each is not None}
        level = []
        for key in others.keys() - seen:
            node = others[key]
            parts = vars(node) if trees.has_plain_dict(type(node)) else trees.children(node)
            level += parts.values() if parts else ()
            if parts is None and trees.is_inexact(node) and mending.has_nan(node):
                return True
        if any(map(math.isnan, floats)):
            return True
        seen.update(others)
    return False


def identity(value: Any) -> int:
    return id(heap.owner(value) if type(value) is np.ndarray else value)


def require_fresh(targets: list[Any]) -> None:
    """Give up before a call that is bound at run time writes to anything from outside again."""
    if targets and not OUTSIDE.get()().isdisjoint(map(identity, targets)):
        raise CannotMend


@intrinsic(care.is_compiled)
def is_compiled(ctx: Context) -> Value:
    return Const(True)


@intrinsic(mending.pulled_back)
def skip_mending(ctx: Context, pullback: Value, mender: Value, seed: Value) -> Value:
    """A higher order differentiates the pullback itself."""
    return ctx.call(pullback, seed)
