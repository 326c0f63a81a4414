"""The whole solution of an ODE, as a polynomial for each step."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from srcdiff.runtime.solvers.calls import Array

#: The times between steps, and for each step the coefficients of the powers of a variable that
#: runs from -1 to 1 over it. No steps means that the solution was not kept.
Path = tuple[Array, Array]
#: The degree of the dense output of each method. LSODA's is at most 12.
DEGREES = {"RK23": 3, "RK45": 4, "DOP853": 7, "Radau": 3, "BDF": 5}


@cache
def fitting(degree: int) -> tuple[Array, Array]:
    """Chebyshev's nodes, and the matrix that takes values at them to coefficients."""
    nodes = np.cos(np.pi * np.arange(degree + 1) / degree)
    return nodes, np.linalg.inv(np.vander(nodes, increasing=True))


def path_of(solution: Any, method: Any) -> Path:
    """From an `OdeSolution` or None. A complex state is held as its real and imaginary parts."""
    if solution is None or not solution.interpolants:
        return np.zeros(0), np.zeros((0, 0, 0))
    nodes, fit = fitting(DEGREES.get(getattr(method, "__name__", method), 12))
    breaks = solution.ts
    times = breaks[:-1, None] + np.diff(breaks)[:, None] * (nodes + 1) / 2
    values = np.array([piece(t) for piece, t in zip(solution.interpolants, times, strict=True)])
    if np.iscomplexobj(values):
        values = np.concatenate([values.real, values.imag], axis=1)
    return breaks, values @ fit.T


def interpolant(path: Path) -> Callable[[float], Array]:
    breaks, coefficients = path
    sign = 1.0 if breaks[-1] >= breaks[0] else -1.0
    inner, powers = (sign * breaks[1:-1]).tolist(), np.arange(float(coefficients.shape[2]))
    middles = ((breaks[1:] + breaks[:-1]) / 2).tolist()
    halves = np.where(np.diff(breaks), np.diff(breaks) / 2, 1.0).tolist()

    def state(t: float) -> Array:
        i = bisect_right(inner, sign * t)
        return coefficients[i].dot(((t - middles[i]) / halves[i]) ** powers)  # type: ignore[no-any-return]

    return state
