"""Differentiate a solver by the equation that it solves, rather than by its steps."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from srcdiff.composites.solvers.common import implicit_root
from srcdiff.driver import pickling
from srcdiff.errors import ArgumentError
from srcdiff.ops import declare
from srcdiff.rules.registry import composite
from srcdiff.runtime.portable import publish
from srcdiff.runtime.solvers.roots import standing_for
from srcdiff.tape.hooks import interception
from srcdiff.tape.watched.values import is_open_here

Function = Callable[..., Any]


def implicit(residual: Function, *, solve: Function | None = None) -> Callable[[Function], Any]:
    """Decorate a solver, at whose result `residual(solution, *args)` is zero.

    The solver runs as plain code, and its derivatives are those of the equation's root.
    `solve(operator, b)` takes the place of srcdiff's own linear solve.

    >>> @implicit(lambda x, a: x**3 - a)
    ... def cube_root(a):
    ...     low, high = 0.0, 10.0
    ...     while high - low > 1e-12:
    ...         middle = (low + high) / 2
    ...         low, high = (low, middle) if middle**3 > a else (middle, high)
    ...     return low
    >>> round(12 * srcdiff.grad(cube_root)(8.0), 9)
    1.0
    """
    for given in (residual, solve or residual):
        if not callable(given):
            cause = f"`implicit` takes functions, not {given!r:.60}."
            raise ArgumentError(cause, "Write @srcdiff.implicit(residual) above the solver.")
    return partial(implicit_solver, residual=residual, solve=solve)


def implicit_solver(solver: Function, residual: Function, solve: Function | None) -> Any:
    if not callable(solver):
        raise ArgumentError(f"Only a function can be a solver, not {solver!r:.60}.")
    return standing_for(solver, partial(call_solver, solver, solve, residual))


declare(implicit, implicit_solver, handles="moves")


def call_solver(
    solver: Function, solve: Function | None, residual: Function, /, *args: Any, **kwargs: Any
) -> Any:
    """A call outside any compiled derivative."""
    if is_open_here():
        return interception.call_traced(implicit_root, solver, solve, residual, *args, **kwargs)
    return solver(*args, **kwargs)


def solve_and_linearise(solver: Any, jacobian: Any, solve: Any, operator: Any, b: Any) -> Any:
    """Stored pickles hold a partial of this in the place of `solve`."""
    return (solve or np.linalg.solve)(operator, b)


composite(call_solver)(implicit_root)
publish(call_solver, pickling.__name__)
publish(solve_and_linearise, pickling.__name__)
