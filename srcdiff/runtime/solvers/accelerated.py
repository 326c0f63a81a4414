"""Run the kernels of `composites/solvers/kernels.py`. Whatever one cannot do is left to SciPy."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from math import comb
from typing import Any

import numpy as np

from srcdiff.runtime.solvers.calls import Array, Callback, Values

#: The steps that there is room for at first.
ROOM = 512
MESSAGE = "The solver successfully reached the end of the integration interval."


@dataclass(frozen=True, eq=False)
class Accelerated:
    """A callback, with the kernels that it has been inlined into. One that fails gives None."""

    function: Callback
    steps: Callable[..., Any] | None
    sensitivities: Callable[..., Any] | None = None

    @property
    def __name__(self) -> str:
        return self.function.__name__

    def __call__(self, *args: Any) -> Values:
        return self.function(*args)


@cache
def tableau() -> tuple[Array, Array]:
    """RK45's weights as the kernels take them, and what makes its stages a step of a `Path`."""
    from scipy.integrate import RK45

    weights = np.zeros((9, 7))
    weights[:6, :5], weights[6, :6], weights[7], weights[8] = RK45.A, RK45.B, RK45.E, [*RK45.C, 1]
    powers = [[comb(k, j) / 2**k for j in range(5)] for k in range(1, 5)]
    return weights, RK45.P @ np.array(powers)


def stepped(
    rates: Accelerated, args: Values, span: Values, y0: Array, t_eval: Any, **options: Any
) -> Values | None:
    """What `solve_with_path` returns, for RK45."""
    from scipy.optimize import OptimizeResult

    rtol, longest = float(options.get("rtol", 1e-3)), float(options.get("max_step", np.inf))
    atol, ends = np.zeros(len(y0)) + options.get("atol", 1e-6), np.array(span, float)
    times = np.zeros(0) if t_eval is None else np.array(t_eval, float)
    is_valid = rtol > 1e-13 and longest > 0 and len(y0) and atol.min() >= 0 and span[0] != span[1]
    if not (rates.steps and is_valid and times.ndim == 1):
        return None
    sign = 1 if span[1] > span[0] else -1
    ordered = sign * times
    if len(times) and not (
        sign * span[0] <= ordered[0] <= ordered[-1] <= sign * span[1]
        and (ordered[1:] > ordered[:-1]).all()
    ):
        return None
    room = min(ROOM, 2**22 // len(y0) + 16)
    found: Any = [-1]
    while found and found[0] == -1:
        found = rates.steps(y0, ends, times, rtol, atol, longest, *tableau(), room, *args)
        room *= 8
    if not found or found[0] < 0:
        return None
    count, calls, y, states, breaks, coefficients = found
    breaks = breaks[: count + 1]
    t, y = (breaks.copy(), states[: count + 1].T) if t_eval is None else (times, y)
    result = OptimizeResult(t=t, y=y, sol=None, t_events=None, y_events=None, nfev=calls, njev=0)
    result.update(nlu=0, status=0, message=MESSAGE, success=True)
    return result, breaks, coefficients[:count]
