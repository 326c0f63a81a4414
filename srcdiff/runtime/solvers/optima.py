"""Plain helpers for `scipy.optimize`: which constraints hold an optimum, and calls that report."""

from __future__ import annotations

import inspect
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from srcdiff.errors import UnsupportedError
from srcdiff.runtime.solvers.calls import Array, Callback, Values, refusal
from srcdiff.runtime.solvers.linear import inverted
from srcdiff.runtime.solvers.roots import LONGEST_STEP, Jacobian, inverse

FAILED_ENTRY = "The solver reports that it failed for an entry, so that has no derivative."
#: A bound or a constraint may hold an optimum that is within this part of its size, or of 1.
NEAR, EXACT = 1e-2, 1e-9


class Roots(NamedTuple):
    """What `newton` returns for an array, given `full_output`."""

    root: Array
    converged: Array
    zero_der: Array


def reported_fsolve(f: Any, x0: Array, full_output: Any, **options: Any) -> Values:
    """The full output of `fsolve`, with the warning or the error that the short one comes with."""
    from scipy.optimize import fsolve

    x, report, status, message = fsolve(f, x0, full_output=True, **options)
    if not full_output and status not in range(1, 6):
        raise TypeError(message)
    if not full_output and status != 1:
        warnings.warn(message, RuntimeWarning, stacklevel=2)
    return x, report, status, message


def is_stalled_at_root(f: Callable[[Array], Array], x: Array, status: int) -> bool:
    """MINPACK reports a failure if rounding keeps it from reaching a very small tolerance."""
    from scipy.optimize import approx_fprime

    undo = inverted(np.atleast_2d(approx_fprime(x, f))) if status in (3, 4, 5) else None
    return undo is not None and bool(np.all(np.abs(undo @ f(x)) <= 1e-10 * np.max(np.abs(x))))


def has_stalled(result: Any) -> bool:
    """Whether a minimiser has given up because its line search could not go any lower."""
    signs = "precision loss", "abnormal", "linesearch", "linear search"
    return any(sign in str(result.message).lower() for sign in signs)


def polished(x: Any, slope: Callback, curvature: Callback, args: Values) -> tuple[Any, float]:
    """An optimum after Newton's steps, and the relative size of the first.

    Values alone locate an optimum to half their digits, and its derivative would be as rough. A
    step counts only if the next is much shorter, which it is not if it has crossed a kink.
    """
    jacobian, trial, lengths = Jacobian(np.ndim(x) == 0), x, [2 * LONGEST_STEP]
    for _ in range(4):
        point = trial, *args
        try:
            step = inverse(slope(*point)[0], curvature, point, jacobian, True, None, ())
        except UnsupportedError:
            # Whatever needs the optimum's own derivative will say that it is singular.
            break
        length = np.max(np.abs(step)) / max(1.0, np.max(np.abs(x)))
        if not length < lengths[-1] / 2:
            break
        lengths.append(length)
        x, trial = trial, trial - step
        if length < 1e-7:
            return trial, lengths[1]
    return x, lengths[1] if len(lengths) > 1 else np.inf


def fit_curve(model: Any, xdata: Any, ydata: Any, count: int | None, **options: Any) -> Any:
    """`curve_fit`, for a model and a Jacobian that take the parameters as one vector."""
    from scipy.optimize import curve_fit

    def loose(function: Any) -> Any:
        return lambda x, *parameters: function(np.array(parameters))

    f, kind = loose(model), inspect.Parameter.POSITIONAL_ONLY
    if count is not None:
        f.__signature__ = inspect.Signature(
            [inspect.Parameter(f"p{i}", kind) for i in range(count + 1)]
        )
    options["jac"] = loose(options["jac"]) if callable(options["jac"]) else options["jac"]
    return curve_fit(f, xdata, ydata, **options)


def limits_of(bounds: Any) -> Values:
    """Of a `Bounds`, or of pairs."""
    if hasattr(bounds, "lb"):
        return bounds.lb, bounds.ub
    lower = [-np.inf if low is None else low for low, _ in bounds]
    return lower, [np.inf if high is None else high for _, high in bounds]


def linear_parts(constraint: Any) -> Values:
    if not hasattr(constraint, "A"):
        raise refusal("The compiler cannot tell what this constraint is.", "Write it as a dict.")
    return constraint.A @ np.eye(constraint.A.shape[1]), constraint.lb, constraint.ub


def holding(
    slope: Callable[[Array], Array],
    x: Array,
    bounds: tuple[Array, Array],
    constraints: Callable[[Array], Array] | None = None,
    pull: Callable[[Array, Array], Array] | None = None,
    limits: tuple[Array, Array] = (np.zeros(0), np.zeros(0)),
) -> Values:
    """The side that holds each variable and each constraint (-1, 0 or 1), and the multipliers.

    A solver may stop short of a bound, so being near one says little. What tells is whether the
    objective still pushes outwards most of the way there. With the multipliers `m`, the slope of
    `objective + m @ constraints` is zero in the variables that are free.
    """
    values = constraints(x) if constraints else np.zeros(0)
    normals = np.array([pull(x, unit) for unit in np.eye(len(values))] if pull else ())
    normals = normals.reshape(len(values), len(x))
    sizes = np.maximum(np.abs(x), 1)
    sizes = np.concatenate([sizes, np.abs(normals) @ sizes])
    below, above = (
        np.concatenate(pair) - np.append(x, values) for pair in zip(bounds, limits, strict=True)
    )
    is_equality, gaps = below == above, np.where(-below < above, below, above)
    sides = np.where(-below < above, -1, 1) * (is_equality | (np.abs(gaps) <= NEAR * sizes))
    is_exact, n = np.abs(gaps) <= EXACT * sizes, len(x)

    def forces(point: Array) -> Array:
        """How hard the objective pushes each upwards."""
        push, found = -slope(point), np.zeros(len(values))
        if is_held.any() and np.all(np.isfinite(push)):
            found[is_held] = np.linalg.lstsq(block.T, push[is_free])[0]
        return np.concatenate([push - found @ normals, found])

    while True:
        is_free, is_held = sides[:n] == 0, sides[n:] != 0
        step, block = np.where(is_free, 0, gaps[:n]), normals[is_held][:, is_free]
        if block.size:
            step[is_free] = np.linalg.lstsq(block, (gaps[n:] - normals @ step)[is_held])[0]
        with np.errstate(all="ignore"):
            is_slack = (sides != 0) & ~is_equality & ~(sides * forces(x + 0.9 * step) > 0)
        if not is_slack.any():
            return sides[:n], sides[n:], forces(x)[n:]
        sides[is_slack & ~is_exact if np.any(is_slack & ~is_exact) else is_slack] = 0
