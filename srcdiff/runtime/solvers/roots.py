"""The root of an equation, and the linear solve that gives its derivatives."""

from __future__ import annotations

import functools
from collections.abc import Callable
from importlib.util import find_spec
from typing import Any, NamedTuple

import numpy as np

from srcdiff.errors import UnsupportedError
from srcdiff.runtime.heap import distinct
from srcdiff.runtime.portable import portable
from srcdiff.runtime.solvers.calls import (
    Array,
    Bound,
    Callback,
    Positions,
    Values,
    field,
    flat,
    refusal,
    unflat,
)
from srcdiff.runtime.solvers.linear import Operator, inverted, large_solution
from srcdiff.runtime.solvers.probing import SMALL, Linear, dense_matrix

SINGULAR = "The equation's Jacobian is singular at the solution, or the solution is too rough."
NO_ROOT = "The solver's answer does not solve its equation, as at a jump, a kink or a pole."
ADVICE = "A solution has a derivative only where a smooth equation determines it."
#: A root is trusted if a Newton step from it is at most this part of its size, or of 1, and
#: changes the derivative by at most this part. At a double root the change is one half.
LONGEST_STEP = 0.02
LARGEST_CHANGE = 0.25
#: Where the equation may jump, a longer step than this must also halve the residual.
ROUNDING = 1e-7


class Jacobian(NamedTuple):
    """What is known about the Jacobian of an equation. The default is nothing."""

    #: Each equation has its own unknown.
    is_diagonal: bool = False
    #: How far the residual may be from the true one.
    noise: Any = 0.0
    #: A user's `solve(operator, b)`.
    solve: Any = None
    #: For a linear system that an iterative method of SciPy's solved: a `Krylov`.
    repeat: Any = None
    #: The equation may be discontinuous in its unknown.
    may_jump: bool = False


def root(
    found: Any, residual: Callback, args: Values, jacobian: Jacobian, moving: Positions
) -> Any:
    """`found`, at which `residual(found, *args)` is zero."""
    return distinct(found)


def stationary(found: Any, objective: Callback, x: Any, args: Values, moving: Positions) -> Any:
    """`found`, which is `objective(x, *args)` where that has no slope in `x`."""
    return distinct(found)


def inverse(
    b: Any,
    linear: Callback,
    args: Values,
    jacobian: Jacobian,
    transposed: bool,
    residual: Callback | None,
    moving: Positions,
) -> Any:
    """The `u` at which `linear(*args, u)` is `b`.

    `linear` multiplies by the Jacobian, or by its transpose. Given the `residual`, which takes the
    same `args`, this also makes sure that the first of them is a simple root.
    """
    if residual and not transposed and not (np.any(b) or jacobian.repeat) and np.size(b) <= SMALL:
        # A residual may have no slope in its arguments just where its root has no derivative.
        inverse(b + 1, linear, args, jacobian, transposed, residual, moving)
    if jacobian.is_diagonal and not np.iscomplexobj(b):
        return divided(b, linear, args, jacobian, residual)
    given = flat((b,))
    if not (np.any(given) and np.all(np.isfinite(given))):
        return b * np.sum(given)

    def product_at(point: Values) -> Linear:
        if type(b) is np.ndarray and b.ndim == 1 and b.dtype == np.float64:
            return lambda u: linear(*point, u)[0]
        return lambda u: flat(linear(*point, *unflat(u, (b,))))

    apply, size = product_at(args), len(given)
    if jacobian.repeat:
        repeated = jacobian.repeat(lambda u: linear(*args, u)[0], b, transposed)
        if repeated is not None:
            return field(repeated, None, b)
    if jacobian.solve:
        found = users_solution(jacobian.solve, Operator(apply, size, given.dtype), given, linear)
    elif size > SMALL and find_spec("scipy"):
        if residual:
            require_simple_root(residual, args)
        found = large_solution(apply, given, 1e4 * float(np.finfo(given.dtype).eps) ** 0.999)
    elif not np.all(np.isfinite(matrix := dense_matrix(apply, size))):
        found = given * np.nan
    elif (undo := inverted(matrix)) is None:
        found = None
    else:
        found = undo @ given
        if residual:
            x = flat(args[:1])
            step = (undo.T if transposed else undo) @ flat(residual(*args))
            if np.max(np.abs(step)) > LONGEST_STEP * max(1.0, np.max(np.abs(x))):
                raise refusal(NO_ROOT, ADVICE, linear)
            change = undo @ (product_at(unflat(x - step, args[:1]) + args[1:])(found) - given)
            found = None if np.sum(change**2) > LARGEST_CHANGE**2 * np.sum(found**2) else found
    if found is None:
        raise refusal(SINGULAR, ADVICE, linear)
    return unflat(found, (b,))[0]


def require_simple_root(residual: Callback, args: Values) -> None:
    """For a large system, judge by as much of a Newton step as a few differences find."""
    from scipy.sparse.linalg import LinearOperator, gmres

    def at(point: Array) -> Array:
        return flat(residual(*unflat(point, args[:1]), *args[1:]))

    def product(u: Array) -> Array:
        length = precision * (np.max(np.abs(x)) or 1.0) / (np.max(np.abs(u)) or 1.0)
        return np.asarray((at(x + length * u) - first) / length)

    x = flat(args[:1])
    first, precision = at(x), np.sqrt(np.finfo(x.dtype).eps)
    operator = LinearOperator((len(x), len(x)), product, dtype=float)
    with np.errstate(all="ignore"):
        step, _ = gmres(operator, first, rtol=1e-3, restart=15, maxiter=1)
        # Where the residual is flat, no step is found, and this estimate of it is infinite.
        least = np.linalg.norm(first) / np.linalg.norm(product(first)) * np.max(np.abs(first))
        length = np.fmax(np.max(np.abs(step)), least) / max(1.0, np.max(np.abs(x)))
        if length > LONGEST_STEP:
            raise refusal(NO_ROOT, ADVICE, residual)
        # At a double root, the step leaves a quarter of what it should have removed.
        bend = at(x - step) - first + product(step) if length > 10 * precision else 0.0
    if np.max(np.abs(bend)) > 0.2 * np.max(np.abs(first)):
        raise refusal(SINGULAR, ADVICE, residual)


def divided(
    b: Any, linear: Callback, args: Values, jacobian: Jacobian, residual: Callback | None
) -> Any:
    """`inverse` for a diagonal Jacobian. An entry whose `b` is zero needs no derivative."""
    is_array = isinstance(b, np.ndarray)
    ones, some = (np.ones_like(b), np.any) if is_array else (type(b)(1), bool)
    if not some(is_needed := b != 0):
        return distinct(b)
    (slope,) = linear(*args, ones)
    if some(is_needed & (slope == 0)):
        raise refusal(SINGULAR, ADVICE, linear)
    slope = np.where(is_needed, slope, 1) if is_array else slope
    if residual:
        x, step = args[0], residual(*args)[0] / slope * is_needed
        if some((abs(step) > LONGEST_STEP) & (abs(step) > LONGEST_STEP * abs(x))):
            raise refusal(NO_ROOT, ADVICE, linear)
        if jacobian.may_jump and some(is_long := abs(step) > ROUNDING * (1 + abs(x))):
            (left,) = residual(np.asarray(x - step) if is_array else x - step, *args[1:])
            if some(is_long & (abs(left) > abs(step * slope) / 2)):
                raise refusal(NO_ROOT, ADVICE, linear)
        nearby = x - step - jacobian.noise / slope * is_needed
        (beside,) = linear(np.asarray(nearby) if is_array else nearby, *args[1:], ones)
        if some(is_needed & (abs(beside - slope) > LARGEST_CHANGE * abs(slope))):
            raise refusal(SINGULAR, ADVICE, linear)
    return np.asarray(b / slope) if is_array else type(b)(b / slope)


def users_solution(solve: Any, operator: Operator, b: Array, linear: Callback) -> Array | None:
    try:
        found = solve(operator, b)
    except np.linalg.LinAlgError:
        return None
    # SciPy's iterative solvers also give a status, which is 0 for success.
    found, status = found[:2] if type(found) is tuple else (found, 0)
    if status:
        raise refusal(f"The linear solver failed, with status {status}.", ADVICE, linear)
    return np.ravel(found)


def beyond_second_order(change: Any, order: int) -> Any:
    """A derivative of what a second-order step leaves out. It is 0 that far, and then unknown."""
    if order > 2:
        raise UnsupportedError("A time that moves has first and second derivatives, and no more.")
    return np.zeros_like(change)


def standing_for(solver: Callable[..., Any], call: Callable[..., Any]) -> Callable[..., Any]:
    """`call` as a plain function, which has the solver's name and binds as a method."""

    @functools.wraps(solver)
    @portable
    def solved(*args: Any, **kwargs: Any) -> Any:
        return call(*args, **kwargs)

    return solved


def run_solver(solver: Bound) -> Any:
    """What the solver under `implicit` returns, as a float or a floating array."""
    function, args = solver
    arrays = [each for each in args if type(each) is np.ndarray]
    before = [array.tobytes() for array in arrays]
    (result,) = function(*args)
    if before != [array.tobytes() for array in arrays]:
        cause = "The solver writes to an argument, and its residual describes only its result."
        raise refusal(cause, "Make it work on a copy.", function)
    if not isinstance(result, (int, float, np.number, np.ndarray)) or np.iscomplexobj(result):
        cause = f"The solver must return a real number or array, not {result!r:.40}."
        raise refusal(cause, "Return all the unknowns in one array.", function)
    return distinct(result) if np.result_type(result).kind == "f" else result * 1.0
