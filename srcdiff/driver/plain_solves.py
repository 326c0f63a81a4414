"""The parts of `implicit` that run as plain code: the solver, and the Jacobian at its result."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from threading import get_ident
from typing import Any

import numpy as np

from srcdiff.callables import location_of, name_of
from srcdiff.errors import ArgumentError, Location, UnsupportedError
from srcdiff.rules.registry import Registry
from srcdiff.runtime import heap, trees
from srcdiff.runtime.arguments import as_floating
from srcdiff.tape.watched import nesting
from srcdiff.tape.watched.values import OPEN, plain, unrecorded

Function = Callable[..., Any]
Array = np.ndarray[Any, Any]


@dataclass(frozen=True, eq=False)
class Linearised:
    """The residual's Jacobian at the solution. A linear solver takes it for an operator."""

    matrix: Array
    solver: Function | None
    where: Location | None

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.matrix.shape)

    @property
    def dtype(self) -> Any:
        return self.matrix.dtype

    @property
    def T(self) -> Linearised:
        return replace(self, matrix=self.matrix.T)

    def matvec(self, vector: Any) -> Any:
        return self.matrix @ vector

    def rmatvec(self, vector: Any) -> Any:
        return self.matrix.T @ vector

    __call__ = __matmul__ = matvec

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.matrix, dtype)

    def solve(self, b: Array) -> Array:
        if not b.any():
            return np.zeros_like(b)
        try:
            found = (self.solver or np.linalg.solve)(self, b)
        except np.linalg.LinAlgError:
            raise self.failure("The residual's Jacobian is singular at the solution.") from None
        # SciPy's iterative solvers also give a status, which is 0 for success.
        found, status = found[:2] if type(found) is tuple else (found, 0)
        if status:
            raise self.failure(f"The linear solver failed, with status {status}.")
        return np.array(found, b.dtype).reshape(b.shape)

    def failure(self, cause: str) -> UnsupportedError:
        advice = "A solution has a derivative only where the residual determines it."
        return UnsupportedError(cause, advice, self.where)


def solve_and_linearise(
    solver: Function,
    jacobian: Any,
    linear_solver: Function | None,
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
    rules: tuple[Registry, str] | None,
) -> tuple[Any, Linearised]:
    if rules := rules or recorded_rules():
        # The mode matters too, since a registry may have a rule for only one.
        make, residual, _ = jacobian.recipe
        jacobian = make(residual, rules=rules[0], mode=rules[1])
    where, name = location_of(solver), name_of(solver)
    # The solver's closure may hold watched values too.
    with unrecorded():
        args, kwargs = nesting.mapped(plain, (args, kwargs))
        arrays = [each for each in (*args, *kwargs.values()) if type(each) is np.ndarray]
        before = [array.tobytes() for array in arrays]
        # The solver may hand back an argument, whose derivative must not come with it.
        solution = heap.distinct(as_solution(solver(*args, **kwargs), name, where))
        if before != [array.tobytes() for array in arrays]:
            cause = f"`{name}` writes to an argument, and its residual describes only its result."
            raise UnsupportedError(cause, "Make it work on a copy.", where)
        blocks = nesting.mapped(plain, jacobian(solution, *args, **kwargs))
    size, entries = np.size(solution), np.size(trees.flatten(blocks)[0])
    if entries != size * size:
        cause = f"The solution has {size} entries, and its residual has {entries // size}."
        raise ArgumentError(cause, "Give one equation for each unknown.", where)
    return solution, Linearised(np.reshape(blocks, (size, size)), linear_solver, where)


def recorded_rules() -> tuple[Registry, str] | None:
    """The `rules=` of the innermost recorder that has any, with its mode."""
    for key, thread in reversed(tuple(OPEN.items())):
        if key.recording and thread == get_ident() and key.recorder.rules:
            return key.recorder.rules, "reverse" if hasattr(key.recorder, "entries") else "forward"
    return None


def as_solution(result: Any, name: str, where: Location | None) -> Any:
    solution = plain(result)
    if not isinstance(solution, (int, float, np.number, np.ndarray)) or np.iscomplexobj(solution):
        cause = f"`{name}` must return a real number or array, not {result!r:.40}."
        raise ArgumentError(cause, "Return all the unknowns in one array.", where)
    return as_floating(solution)
