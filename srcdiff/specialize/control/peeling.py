"""Emit the first trip of a loop on its own, so that a kernel's variables each keep one type.

A variable often starts as `0.0` or `None` and is an array from the first trip on. Python does not
mind, but a kernel does. What follows too short a loop would see the start, so it gives up.
"""

from __future__ import annotations

import operator
from collections.abc import Callable

from srcdiff.errors import GaveUp
from srcdiff.ir import walk
from srcdiff.ir.nodes import UNBOUND, Const, Value, Var
from srcdiff.specialize.control import merging
from srcdiff.specialize.state import Context

#: The types in `a, b = b, a + x` settle after two trips. Some never do, so stop peeling there.
MOST_TRIPS = 2


def outgrows(first: Value, last: Value) -> bool:
    """Whether a trip gives a variable more axes than it had, or a number in place of None."""
    start, end = walk.numeric(first), walk.numeric(last)
    if not end or end.rank is None or end.optional:
        return False
    if start:
        return start.rank is not None and start.rank < end.rank
    return isinstance(first, Const) and first.value is None and first is not UNBOUND


def bounds_of(counter: Value) -> tuple[Value, Value, Value] | None:
    """The start, stop and step, if this is a range whose making is known."""
    if isinstance(counter, Const) and isinstance(fixed := counter.value, range):
        return Const(fixed.start), Const(fixed.stop), Const(fixed.step)
    if not (isinstance(counter, Var) and counter.origin and counter.origin.function is range):
        return None
    given = counter.origin.args
    start, stop, *step = given if len(given) > 1 else (Const(0), *given)
    return start, stop, step[0] if step else Const(1)


def require_a_trip(ctx: Context, runs: Value) -> None:
    error = GaveUp(
        "jit=True needs this loop to have more trips, since they make an array of a number, or "
        "give a value to a variable that starts as None.",
        "Start the variable with a value of its final shape, or pass jit=False.",
    )
    merging.branch(ctx, runs, lambda: None, lambda: ctx.refuse(error))


def first_trip(ctx: Context, site: int, counter: Value, trip: Callable[[Value], object]) -> Value:
    """Emit the trip for the first number of a range, and return the range of the others."""
    bounds = bounds_of(counter)
    assert bounds
    start, stop, step = bounds
    require_a_trip(ctx, ctx.apply(len, counter))
    # The range gives Python's integers, whatever it was made from.
    start, step = ctx.apply(int, start), ctx.apply(int, step)
    rest = ctx.apply(range, ctx.apply(operator.add, start, step), stop, step)
    with ctx.at((site, "first")):
        trip(start)
    return rest
