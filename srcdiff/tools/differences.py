"""Estimate a slope by central differences, with a step that suits the function."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

#: A slope that is known to this relative error needs no further steps.
SETTLED = 1e-7
#: Steps are powers of this. It is not round, so that they do not all fit a function's period.
RATIO = 7.3


@dataclass(frozen=True)
class Slope:
    value: float
    #: An estimate of the absolute error. It is infinite if no step gave a finite slope.
    error: float
    step: float


def slope(function: Callable[[float], float], scale: float, noise: float) -> Slope:
    """The slope at 0, where `scale` is the size of the argument and `noise` the value's rounding.

    Each step's error is judged by how far the next smaller step disagrees with it.
    """

    @cache
    def central(level: int) -> float:
        step = scale * RATIO**level
        return (function(step) - function(-step)) / (2 * step)

    best = Slope(math.nan, math.inf, scale)
    # Longer steps help where rounding drowns the short ones, as for an argument close to 0.
    longest = min(math.ceil(math.log(max(1 / scale, 1), RATIO)), 20) - 2
    for levels in (range(-5, -13, -1), range(-4, longest + 1)):
        for level in levels:
            step = scale * RATIO**level
            if noise / step > best.error:
                continue
            error = abs(central(level) - central(level + 1)) + noise / step
            if error < best.error:
                best = Slope(central(level), error, step)
            if best.error <= SETTLED * abs(best.value):
                return best
    return best


def sides(function: Callable[[float], float], step: float) -> tuple[float, float]:
    """The slopes just to the left and right of 0."""
    middle = function(0.0)
    return (middle - function(-step)) / step, (function(step) - middle) / step
