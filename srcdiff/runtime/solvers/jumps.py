"""Refuse a callback that jumps at a place which moves with its inputs.

The derivative of an integral, or of the solution of an ODE, then has a term for the moving jump,
which the callback's own derivative does not show. A solver puts its nodes close together around a
jump, so bisecting between nodes finds it. An optimum at a kink has the same trouble: the place of
the kink decides it, and not a slope of zero.
"""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from itertools import chain, pairwise
from typing import Any

import numpy as np

from srcdiff.runtime.solvers.calls import Array, Callback, Positions, Values, flat, refusal, unflat

#: The callback's values at a place, with its inputs moved by a relative amount.
Along = Callable[[float, float], Array]
NUDGE = 1e-7
AT_EVENT = "The rates jump at an event. Give each solve rates that are smooth across its events."
KINK = "The optimum lies at a kink of the objective, where no slope of zero determines it."


def nudged(args: Values, moving: Positions, amount: float) -> Values:
    if not amount:
        return args
    likes = tuple(args[i] for i in moving)
    vector = flat(likes)
    weights = np.random.default_rng(0).uniform(0.5, 2, len(vector))
    moved = unflat(vector + amount * weights * np.where(vector, np.abs(vector), 1), likes)
    changed = dict(zip(moving, moved, strict=True))
    return tuple(changed.get(i, arg) for i, arg in enumerate(args))


def require_no_moving_jump(along: Along, nodes: Array, function: Any, advice: str) -> None:
    with np.errstate(all="ignore"):
        values = [along(node, 0.0) for node in nodes]
        sizes = np.max(np.abs(values), axis=0, initial=0) + np.finfo(float).tiny
        for ends, found in zip(pairwise(nodes), pairwise(values), strict=True):
            if bracket := jump_within(lambda x: along(x, 0.0) / sizes, ends, found / sizes):
                before, after = (
                    (along(bracket[1], amount) - along(bracket[0], amount)) / sizes
                    for amount in (0.0, NUDGE)
                )
                if np.max(np.abs(after - before)) > 0.5 * np.max(np.abs(before)):
                    cause = (
                        f"The callback, or its slope, jumps at {bracket[0]:.6g}. That place moves "
                        "with a value that needs a derivative, which adds a term of its own."
                    )
                    raise refusal(cause, advice, function)


def jump_within(
    f: Callable[[float], Array], ends: tuple[float, float], values: Array
) -> tuple[float, float] | None:
    """Follow the half that is less straight. A jump keeps its size, and a bend does not."""
    (low, high), (first, last) = ends, values
    middle, bends = f((low + high) / 2), [0.0, 0.0]
    while high - low > 1e-12 * max(abs(low), abs(high), ends[1] - ends[0]):
        left, right = f((3 * low + high) / 4), f((low + 3 * high) / 4)
        sides = [
            np.max(np.abs(each)) for each in (first - 2 * left + middle, middle - 2 * right + last)
        ]
        bends.append(max(sides))
        if not bends[-1] > max(1e-7, 0.4 * bends[-3]):
            return None
        if sides[0] > sides[1]:
            high, middle, last = (low + high) / 2, left, middle
        else:
            low, middle, first = (low + high) / 2, right, middle
    # A pole is no jump, and the integral of the derivative will fail at one.
    return (low, high) if bends[-1] and 0.5 * bends[-1] < bends[-3] < 2 * bends[-1] else None


def at_events(rates: Callable[[Array, float], Array], result: Any) -> bool:
    """Whether the rates jump at any event. Rounding would decide which side gives its slope."""
    for y, t in zip(chain(*result.y_events), chain(*result.t_events), strict=True):
        sizes = np.maximum(np.abs(y), 1)
        shift = nudged((sizes,), (0,), 1.0)[0] - sizes
        # The rates need not be defined beyond an event.
        with np.errstate(all="ignore"), suppress(ArithmeticError, LookupError, ValueError):
            near, far = (
                np.abs(rates(y + h * shift, t + h * t) - rates(y - h * shift, t - h * t))
                for h in (1e-11, 1e-9)
            )
            if np.any((near > 0.5 * far) & (near > 1e-6 * np.max(np.abs(rates(y, t))))):
                return True
    return False


def offset_from_jump(integrand: Callback, args: Values, limit: float, other: float) -> float:
    """How far from a limit to take the integrand's value there: 0, unless it jumps just there."""
    offset = float(np.sign(other - limit)) * (1e-14 * abs(limit) + 1e-100)
    with np.errstate(all="ignore"):
        at, near, far = (flat(integrand(np.float64(limit + k * offset), *args)) for k in range(3))
        is_jump = np.isfinite(at) & (np.abs(near - at) > 100 * np.abs(far - near))
    return offset if is_jump.any() else 0.0


def jumps_at_optimum(x: Any, slope: Callback, function: Callback, args: Values) -> bool:
    """Whether `function(x, *args)` jumps within the error of an optimum, at which `slope` is zero.

    That error is about the distance over which the slope changes by its own size. Across it, a
    smooth function changes an eighth as much as across eight times as far.
    """
    point = flat((x,))

    def at(callback: Callback, distance: float) -> Array:
        return flat(callback(*unflat(point - distance * direction, (x,)), *args))

    def change(distance: float) -> Any:
        return np.linalg.norm(at(function, distance) - at(function, -distance))

    first = flat(slope(x, *args))
    direction = first if first.any() else np.cos(np.arange(len(first)))
    direction = direction * max(1.0, np.max(np.abs(point))) / np.max(np.abs(direction))
    with np.errstate(all="ignore"):
        for distance in 1e-9 * 4.0 ** np.arange(11):
            if not np.linalg.norm(at(slope, distance) - first) <= 0.5 * np.linalg.norm(first):
                break
        near = change(4 * distance)
        size = max(np.linalg.norm(at(function, each)) for each in (1e-3, 0.0, -1e-3))
        return bool(near > 0.01 * size and near > 0.4 * change(32 * distance))


def require_no_moving_kink(x: Any, slope: Callback, pull: Callback, args: Values) -> None:
    """`pull` gives the objective's slope in the `args`, which is that of its optimal value."""
    if jumps_at_optimum(x, slope, pull, args):
        raise refusal(KINK, "Smooth the objective, or state the kink as constraints.", slope)
