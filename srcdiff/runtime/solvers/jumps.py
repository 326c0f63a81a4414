"""Refuse a callback that jumps at a place which moves with its inputs.

The derivative of an integral, or of the solution of an ODE, then has a term for the moving jump,
which the callback's own derivative does not show. A solver puts its nodes close together around a
jump, so bisecting between nodes finds it.
"""

from __future__ import annotations

from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np

from srcdiff.runtime.solvers.calls import Array, Positions, Values, flat, refusal, unflat

#: The callback's values at a place, with its inputs moved by a relative amount.
Along = Callable[[float, float], Array]
NUDGE = 1e-7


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
