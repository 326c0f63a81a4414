"""Reverse mode for the solution of an ODE. The state itself is never integrated backwards.

A small system carries all its sensitivities forwards. Any other integrates the adjoint equation
over the stored solution, at a cost that does not depend on the number of parameters. Both need only
the reverse mode of the rates.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from srcdiff.runtime.solvers.accelerated import tableau
from srcdiff.runtime.solvers.calls import Array, Callback, Positions, Values, flat, unflat
from srcdiff.runtime.solvers.flows import (
    EXPLICIT,
    IMPLICIT,
    TIGHTEST,
    Stepping,
    Watch,
    failure,
    quietly,
    side_by_side,
    whole_path,
)
from srcdiff.runtime.solvers.linear import Operator
from srcdiff.runtime.solvers.paths import Path, interpolant

#: The most states, and inputs with a derivative, for which sensitivities are carried forwards.
FEW_STATES, FEW_INPUTS = 12, 100
#: Below this tolerance the adjoint is cheaper by a method of higher order.
PRECISE = 1e-6
#: Takes the state, the time and a seed. Gives the seed times the Jacobian, and then the same for
#: the parameters.
Pull = Callable[[Array, float, Array], Array]


def flow_adjoint(
    seeds: Array,
    rates: Callback,
    args: Values,
    start: Array,
    times: Array,
    how: Stepping,
    path: Path | None,
    adjoint: Callback,
    wrt: Positions,
    moving: Positions,
) -> Values:
    """The gradient of `sum(seeds * flow(...))` in the start and in the `args` in `wrt`."""
    likes = start, *(args[i] for i in wrt)
    scales = np.maximum(np.abs(flat(likes)), 1.0)
    times, jumps = in_order(times, seeds.T, how.t0)

    def pull(y: Array, t: float, seed: Array) -> Array:
        return flat(adjoint(y, t, *args, seed))

    if not (len(times) and times[-1] != how.t0 and np.isfinite(jumps).all()):
        gradient = np.zeros(len(scales))
        gradient[: len(start)] = np.sum(jumps, axis=0)
        return unflat(gradient + 0 * np.sum(jumps), likes)
    # The adjoint starts afresh at each time, which costs a stiff method many steps.
    restarts = len(times) / len(path[0]) if path is not None and len(path[0]) else 0
    steps, compiled = (getattr(adjoint, name, None) for name in ("steps", "sensitivities"))
    is_costly = how.name not in EXPLICIT or (not steps and 2 * restarts > len(start))
    if len(start) <= FEW_STATES and len(scales) <= FEW_INPUTS and is_costly:

        def sensitivity_rates(y: Array, t: float, rows: Array) -> Any:
            if compiled and (change := compiled(y, t, rows, *args)) is not None:
                return change
            parts = [part for unit in units for part in adjoint(y, t, *args, unit)]
            slopes = flat(tuple(parts)).reshape(len(y), -1).T
            change = rows @ slopes[: len(y)]
            change[len(y) :] += slopes[len(y) :]
            return change

        def both(t: float, z: Array) -> Array:
            y, rows = z[: len(start)], z[len(start) :].reshape(-1, len(start))
            return np.concatenate((rates(y, t, *args)[0], sensitivity_rates(y, t, rows)), axis=None)

        units = list(np.eye(len(start)))
        if (found := by_sensitivities(both, pull, start, times, how, scales)) is not None:
            return unflat(np.einsum("tpi,ti->p", found, jumps), likes)
    if not (path := whole_path(rates, args, start, times[-1], how, path)):
        return unflat(scales * np.nan, likes)
    control = control_of(path, times, jumps, how, scales)
    if steps and how.name in EXPLICIT:
        outcome = steps(
            start, *path, np.append(how.t0, times), jumps, *control, tableau()[0], *args
        )
        if outcome and outcome[0]:
            return unflat(outcome[1], likes)
    found = by_adjoint(pull, path, times, jumps, how, control, rates)
    return unflat(scales * np.nan if found is None else found, likes)


def in_order(times: Array, seeds: Array, t0: float) -> tuple[Array, Array]:
    """The times that have a seed, once each and in the order of the solve, and their seeds."""
    is_seeded = seeds.any(axis=1)
    times, seeds = times[is_seeded], seeds[is_seeded]
    distances = np.abs(times - t0)
    if (distances[1:] > distances[:-1]).all():
        return times, seeds
    _, first, places = np.unique(distances, True, True)
    totals = np.zeros((len(first), seeds.shape[1]))
    np.add.at(totals, places, seeds)
    return times[first], totals


def control_of(
    path: Path, times: Array, jumps: Array, how: Stepping, scales: Array
) -> tuple[float, Array, float]:
    """The adjoint's relative and absolute tolerances, and its longest step.

    An error matters by what it would do to the result if an input changed by its own size. That
    should be less than what the solver's own tolerances do to the result. Many inputs share that
    allowance, since their errors add up.
    """
    (breaks, coefficients), rtol = path, max(float(how.rtol), TIGHTEST)
    states, distances = np.abs(coefficients[:, :, 0]), np.abs(breaks - how.t0)
    pieces = np.searchsorted(distances[1:-1], np.abs(times - how.t0))
    allowed = (np.abs(jumps) * (how.atol + rtol * states[pieces])).sum(axis=1).max()
    sizes = np.concatenate((states.max(axis=0) + how.atol / rtol, scales[jumps.shape[1] :]))
    # The forward solve has found whatever brief events there are, which must not be stepped over.
    longest = min(how.max_step, 4 * (distances[1:] - distances[:-1]).max())
    return rtol, min(0.5, 8 / len(sizes)) * allowed / (sizes + 1e-100) + 1e-300, float(longest)


def by_sensitivities(
    both: Callable[[float, Array], Array],
    pull: Pull,
    start: Array,
    times: Array,
    how: Stepping,
    scales: Array,
) -> Array | None:
    """By time, parameter and state, the derivatives. None if LSODA fails.

    LSODA serves whatever the user's method is, since it steps in compiled code.
    """
    from scipy.integrate import odeint

    n, units = len(start), list(np.eye(len(start)))
    rows, columns = np.indices((n, n))

    def bands(t: float, z: Array) -> Array:
        """Every row has the Jacobian of the state. How it depends on the state is left out."""
        packed = np.zeros((2 * n - 1, n))
        packed[rows - columns + n - 1, columns] = [pull(z[:n], t, unit)[:n] for unit in units]
        return np.tile(packed, len(scales) + 1)

    first = np.concatenate([start[None], np.eye(len(scales), n)])
    # Its errors add up to more than those of SciPy's other methods do.
    rtol = max(np.min(how.rtol) / 30, 1e-13)
    atol = np.outer(np.append(1, 1 / scales), np.broadcast_to(how.atol, n)).ravel() / 30
    options = {"ml": n - 1, "mu": n - 1, "rtol": rtol, "atol": atol + 1e-300, "mxstep": 200_000}
    options |= {"hmax": how.max_step if how.max_step < np.inf else 0.0, "tcrit": times[-1:]}
    with (watch := Watch(both)):
        grid = np.append(how.t0, times)
        z, report = quietly(
            odeint,
            watch.call,
            first.ravel(),
            grid,
            Dfun=bands,
            full_output=True,
            tfirst=True,
            **options,
        )
        return (
            z[1:].reshape(len(times), -1, n)[:, 1:] if "successful" in report["message"] else None
        )
    return None


def by_adjoint(
    pull: Pull,
    path: Path,
    times: Array,
    jumps: Array,
    how: Stepping,
    control: tuple[float, Array, float],
    rates: Callback,
) -> Array | None:
    """The adjoint of the start, and then those of the parameters. None stands for NaN."""
    from scipy import integrate, sparse

    state, n, (rtol, atol, longest) = interpolant(path), jumps.shape[1], control

    def backwards(t: float, z: Array) -> Array:
        return pull(state(t), t, -z[:n])

    latest = None

    def jacobian(now: float, z: Array) -> Any:
        nonlocal latest
        # A restart keeps the last one. Radau asks again if its Newton iteration slows down.
        if latest is None or now != t:
            y, count = state(now), len(atol) - n
            block = Operator(lambda seed: -pull(y, now, seed)[:n], n, float).matrix
            # The parameters' adjoints are plain integrals, which that iteration gets right anyway.
            latest = side_by_side(block, sparse.csr_array((count, count)))
        return latest

    # An explicit method is tried for LSODA, until it takes so many steps that the system is stiff.
    name = "Radau" if how.name in IMPLICIT else "RK45" if how.name == "LSODA" else how.name
    if name == "RK45" and rtol < PRECISE:
        # Its estimates are cautious, and see the joints of a path that is of a lower order.
        name, rtol, atol = "DOP853", 10 * rtol, 10 * atol
    spare = 2 * len(path[0]) + 3 * len(times) + 50 if how.name == "LSODA" else np.inf
    options = {"rtol": rtol, "atol": atol, "max_step": longest}
    z, step, ends = np.zeros(len(atol)), None, [how.t0, *times[:-1]]
    with (watch := Watch(backwards)):
        for t, end, jump in zip(times[::-1], ends[::-1], jumps[::-1], strict=True):
            z[:n] += jump
            while t != end:
                own = {"jac": jacobian} if name == "Radau" else {}
                first_step = None if own or not step else min(step, abs(end - t))
                solver = getattr(integrate, name)(
                    watch.call, t, z, end, first_step=first_step, **options, **own
                )
                solver.fun = watch.call  # Its own wrappers only count and convert.
                while solver.status == "running" and (spare := spare - 1) != 0:
                    if message := solver.step():
                        raise failure(message, rates)
                name = "Radau" if spare == 0 else name
                t, z, step = solver.t, solver.y.copy(), solver.h_abs
        return z
    return None
