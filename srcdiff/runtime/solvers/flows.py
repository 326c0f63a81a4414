"""The solution of an ODE at given times. The state is a real vector, and the times are constants.

Its tangent is the second half of the solution of a doubled system, so that the control of the
error covers both. `adjoints.py` has reverse mode.
"""

from __future__ import annotations

import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from srcdiff.runtime.solvers import accelerated, jumps
from srcdiff.runtime.solvers.calls import Array, Callback, Positions, Values, flat, refusal
from srcdiff.runtime.solvers.linear import Operator
from srcdiff.runtime.solvers.paths import Path, interpolant, path_of

EXPLICIT = ("RK23", "RK45", "DOP853")
IMPLICIT = ("Radau", "BDF")
#: SciPy raises a smaller relative tolerance to this, with a warning.
TIGHTEST = 2.3e-14


class Stepping(NamedTuple):
    """Where the solution starts, and how it was asked to be found."""

    t0: float
    method: Any
    rtol: Any
    atol: Any
    max_step: float
    #: The second half of the state is a tangent of the first.
    is_doubled: bool = False

    @property
    def name(self) -> str:
        """A user's own method is replaced by one that suits any system."""
        name = getattr(self.method, "__name__", self.method)
        return str(name) if name in (*EXPLICIT, *IMPLICIT) else "LSODA"


def flow(
    found: Array | None,
    rates: Callback,
    args: Values,
    start: Array,
    times: Array,
    how: Stepping,
    path: Path | None,
    moving: Positions,
) -> Array:
    """The solution of `y' = rates(y, t, *args)`, a column for each time, unless it was `found`."""
    if found is not None:
        return found.copy()
    distinct, places = np.unique(times, return_inverse=True)
    if np.all(distinct == how.t0):
        return np.repeat(start[:, None], len(times), axis=1)
    order = 1 if distinct[-1] > how.t0 else -1
    result = solved(rates, args, start, distinct[::order][-1], how, t_eval=distinct[::order])
    return result.y[:, ::order][:, places] if result else np.full((len(start), len(times)), np.nan)


def solved(
    rates: Callback, args: Values, start: Array, end: float, how: Stepping, **own: Any
) -> Any:
    """What `solve_ivp` returns. None stands for NaN, which a careful run may yet mend."""
    from scipy.integrate import solve_ivp

    def jacobian(t: float, z: Array) -> Any:
        # Both halves have that of the first. How the second depends on the first is left out.
        y = z[: len(z) // 2]

        def at(v: Array) -> Any:
            return rates(np.concatenate([y, v]), t, *args)[0][len(y) :]

        constant = at(np.zeros(len(y)))
        size = max(1.0, np.max(np.abs(constant)))
        block = Operator(lambda v: (at(size * v) - constant) / size, len(y), float).matrix
        return side_by_side(block, block)

    watch = Watch(lambda t, y: rates(y, t, *args)[0])
    options = {"rtol": np.maximum(how.rtol, TIGHTEST), "atol": how.atol, "max_step": how.max_step}
    name = "BDF" if how.name == "LSODA" and how.is_doubled and len(start) > 1000 else how.name
    options |= {"jac": jacobian} if how.is_doubled and name in IMPLICIT else {}
    with watch:
        result = solve_ivp(watch.call, (how.t0, end), start, name, **options, **own)
        if not result.success:
            raise failure(result.message, rates)
        return result
    return None


def side_by_side(first: Any, second: Any) -> Any:
    """A block diagonal matrix, which is sparse unless it is small."""
    from scipy import linalg, sparse

    if isinstance(first, np.ndarray) and first.shape[0] + second.shape[0] <= 100:
        return linalg.block_diag(
            first, second if isinstance(second, np.ndarray) else second.toarray()
        )
    return sparse.block_diag([first, second], "csc")


class NotFinite(Exception):
    pass


class Watch:
    """Ends its `with` block if the rates keep being NaN. A solver might never stop by itself."""

    def __init__(self, rates: Callable[[float, Array], Array]) -> None:
        self.rates, self.count = rates, 0

    def call(self, t: float, y: Array) -> Array:
        found = self.rates(t, y)
        # A trial step may leave the domain, and a shorter one is then tried.
        if (size := found.dot(found)) != size:
            self.count += 1
            if self.count > 60 or (self.count == 1 and not np.all(np.isfinite(y))):
                raise NotFinite
        return found

    def __enter__(self) -> None:
        pass

    def __exit__(self, cls: Any, error: Any, traceback: Any) -> bool:
        return cls is NotFinite or bool(self.count and cls and issubclass(cls, Exception))


def failure(message: str, rates: Callback) -> Exception:
    cause = f"The equations for the derivative of this solution could not be solved: {message}"
    return refusal(cause, "Try another method, or other tolerances.", rates)


def doubled(how: Stepping, values: Values, tangents: Values) -> Array:
    """The absolute tolerances of the doubled system. A tangent's size is arbitrary."""
    size = np.max(np.abs(flat(tangents)) / np.maximum(np.abs(flat(values)), 1), initial=0)
    own = np.broadcast_to(how.atol, len(values[0]))
    return np.concatenate([own, own * (size if 1e-200 < size < np.inf else 1)])


def whole_path(
    rates: Callback, args: Values, start: Array, end: float, how: Stepping, path: Path | None
) -> Path | None:
    if path is not None and len(path[0]):
        return path
    result = solved(rates, args, start, end, how, dense_output=True)
    return result and path_of(result.sol, how.name)


def require_continuous_rates(
    rates: Callback,
    args: Values,
    start: Array,
    times: Array,
    how: Stepping,
    path: Path | None,
    moving: Positions,
) -> None:
    end = max(times, key=lambda t: abs(t - how.t0), default=how.t0)
    path = None if end == how.t0 else whole_path(rates, args, start, end, how, path)
    if path is None:
        return
    # A state moves by a part of its largest size, since it is often zero where the rates jump.
    state, sizes = interpolant(path), np.abs(path[1][:, :, 0]).max(axis=0)
    shift = jumps.nudged((sizes,), (0,), 1.0)[0] - sizes

    def along(t: float, amount: float) -> Array:
        y, others = state(t) + amount * shift, jumps.nudged(args, moving, amount)
        return rates(y, t, *others)[0]  # type: ignore[no-any-return]

    # A solve may well start or end at a jump.
    margin = 1e-9 * (end - how.t0)
    low, high = sorted((how.t0 + margin, end - margin))
    advice = "End the solve there, by an event or by `t_span`, and start another."
    jumps.require_no_moving_jump(along, np.unique(np.clip(path[0], low, high)), rates, advice)


def solve_with_path(rates: Any, *args: Any, events: Any, keeps: bool, **options: Any) -> Values:
    """`solve_ivp`, and if it `keeps` that, its path. The callbacks take the state first."""
    from scipy.integrate import solve_ivp

    def timed(function: Any, terminal: Any = None, direction: float = 0.0) -> Any:
        def call(t: float, y: Array) -> Any:
            return function(y, t)

        vars(call).update(terminal=terminal, direction=direction)
        return call

    is_dense, method = options.pop("dense_output"), options["method"]
    # The dense output of DOP853 costs more evaluations, which the result would count.
    keeps = is_dense or (keeps and getattr(method, "__name__", method) != "DOP853")
    events = None if events is None else [timed(*event) for event in events]
    result = solve_ivp(timed(rates), *args, dense_output=keeps, events=events, **options)
    path = path_of(result.sol, method)
    result.sol = result.sol if is_dense else None
    if not len(result.t):
        result.t, result.y = np.zeros(0), np.zeros((len(args[1]), 0))
    return result, *path


def solve_by_kernel(rates: Any, args: Values, *operands: Any, **options: Any) -> Values:
    found = accelerated.stepped(rates, args, *operands, **options)
    return found or solve_with_path(lambda y, t: rates(y, t, *args)[0], *operands, **options)


def reported_odeint(rates: Any, y0: Any, t: Any, **options: Any) -> Values:
    """Whether `odeint` succeeded, the states and its report."""
    from scipy.integrate import odeint

    states, report = odeint(rates, y0, t, **options | {"full_output": True})
    return "successful" in report["message"] or len(t) == 1, states, report


def quietly(function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    from scipy.integrate import ODEintWarning

    with warnings.catch_warnings(action="ignore", category=ODEintWarning):
        return function(*args, **kwargs)
