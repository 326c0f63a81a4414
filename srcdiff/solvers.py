"""Differentiate a solver by the equation that it solves, rather than by its steps."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from srcdiff import api
from srcdiff.composites.roots import root
from srcdiff.driver import pickling
from srcdiff.driver.plain_solves import solve_and_linearise
from srcdiff.errors import ArgumentError
from srcdiff.ops import declare
from srcdiff.rules.registry import composite
from srcdiff.runtime.portable import publish
from srcdiff.runtime.roots import standing_for
from srcdiff.tape.hooks import interception
from srcdiff.tape.watched.values import is_open_here

Function = Callable[..., Any]


def implicit(residual: Function, *, solve: Function | None = None) -> Callable[[Function], Any]:
    """Decorate a solver, at whose result `residual(solution, *args)` is zero.

    The solver runs as plain code, and its first and second derivatives are those of the equation's
    root. `solve(operator, b)` takes the place of the dense linear solve.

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
    linearise = partial(solve_and_linearise, solver, api.jacobian(residual), solve)
    return standing_for(solver, partial(call_solver, solver, linearise, residual))


declare(implicit, implicit_solver, solve_and_linearise, handles="moves")


def call_solver(
    solver: Function, linearise: Function, residual: Function, /, *args: Any, **kwargs: Any
) -> Any:
    """A call outside any compiled derivative."""
    if is_open_here():
        return interception.call_traced(root, solver, linearise, residual, *args, **kwargs)
    return solver(*args, **kwargs)


composite(call_solver)(root)
publish(call_solver, pickling.__name__)
publish(solve_and_linearise, pickling.__name__)
