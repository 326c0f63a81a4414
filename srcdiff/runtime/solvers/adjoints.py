"""Reverse mode for the solution of an ODE. The state itself is never integrated backwards.

A small system carries all its sensitivities forwards. Any other integrates the adjoint equation
over the stored solution, at a cost that does not depend on the number of parameters. Both need only
the reverse mode of the rates.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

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

#: The most states for which sensitivities are carried forwards.
FEW_STATES = 12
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
    # Only the times that have a seed matter, once each and in the order of the solve.
    is_seeded = np.any(seeds, axis=0)
    distances, first, places = np.unique(np.abs(times[is_seeded] - how.t0), True, True)
    jumps = np.zeros((len(distances), len(start)))
    np.add.at(jumps, places, seeds.T[is_seeded])
    times, gradient = times[is_seeded][first], np.zeros(len(scales))

    def pull(y: Array, t: float, seed: Array) -> Array:
        return flat(adjoint(y, t, *args, seed))

    if not (np.any(distances) and np.all(np.isfinite(jumps))):
        gradient[: len(start)] = np.sum(jumps, axis=0)
        return unflat(gradient + 0 * np.sum(jumps), likes)
    # The adjoint starts afresh at each time, which costs a stiff method many steps.
    restarts = len(times) / len(path[0]) if path is not None and len(path[0]) else 0
    found = None
    if len(start) <= FEW_STATES and (how.name not in EXPLICIT or 2 * restarts > len(start)):
        found = by_sensitivities(
            lambda y, t: rates(y, t, *args)[0], pull, start, times, how, scales
        )
    if found is not None:
        return unflat(np.einsum("tpi,ti->p", found, jumps), likes)
    if path := whole_path(rates, args, start, times[-1], how, path):
        found = by_adjoint(pull, path, times, jumps, how, scales, rates)
    return unflat(gradient * np.nan if found is None else found, likes)


def by_sensitivities(
    rates: Callable[[Array, float], Array],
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

    def both(t: float, z: Array) -> Array:
        z = z.reshape(-1, n)
        slopes = np.array([pull(z[0], t, unit) for unit in units]).T
        change = z @ slopes[:n]
        change[0] = rates(z[0], t)
        change[n + 1 :] += slopes[n:]
        return np.ravel(change)

    def bands(t: float, z: Array) -> Array:
        """Every row has the Jacobian of the state. How it depends on the state is left out."""
        packed = np.zeros((2 * n - 1, n))
        packed[rows - columns + n - 1, columns] = [pull(z[:n], t, unit)[:n] for unit in units]
        return np.tile(packed, len(scales) + 1)

    first = np.concatenate([start[None], np.eye(len(scales), n)])
    # Its errors add up to more than those of SciPy's other methods do.
    rtol = max(np.min(how.rtol) / 100, 1e-13)
    atol = np.outer(np.append(1, 1 / scales), np.broadcast_to(how.atol, n)).ravel() / 100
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
    scales: Array,
    rates: Callback,
) -> Array | None:
    """The adjoint of the start, and then those of the parameters. None stands for NaN."""
    from scipy import integrate, sparse

    state, n, rtol = interpolant(path), jumps.shape[1], max(np.min(how.rtol), TIGHTEST)
    # An error matters by what it would do to the result, if an input changed by its own size.
    sizes = np.max(np.abs(path[1][:, :, 0]), axis=0) + how.atol / rtol + 1e-100
    atol = 1e-3 * rtol * np.max(np.abs(jumps) @ sizes) / np.append(sizes, scales[n:])

    def backwards(t: float, z: Array) -> Array:
        return pull(state(t), t, -z[:n])

    def jacobian(t: float, z: Array) -> Any:
        # The parameters' adjoints are plain integrals, which a Newton iteration gets right anyway.
        y, count = state(t), len(scales) - n
        block = Operator(lambda seed: -pull(y, t, seed)[:n], n, float).matrix
        return side_by_side(block, sparse.csr_array((count, count)))

    # An explicit method is tried for LSODA, until it takes so many steps that the system is stiff.
    name = "Radau" if how.name in IMPLICIT else "RK45" if how.name == "LSODA" else how.name
    spare = 2 * len(path[0]) + 3 * len(times) + 50 if how.name == "LSODA" else np.inf
    # The forward solve has found whatever brief events there are, which must not be stepped over.
    longest = min(how.max_step, 4 * np.max(np.abs(np.diff(path[0]))))
    options = {"rtol": rtol, "atol": atol, "max_step": longest}
    z, step, ends = np.zeros(len(scales)), None, [how.t0, *times[:-1]]
    with (watch := Watch(backwards)):
        for t, end, jump in zip(times[::-1], ends[::-1], jumps[::-1], strict=True):
            z[:n] += jump
            while t != end:
                own = {"jac": jacobian} if name == "Radau" else {}
                first_step = None if own or not step else min(step, abs(end - t))
                solver = getattr(integrate, name)(
                    watch.call, t, z, end, first_step=first_step, **options, **own
                )
                while solver.status == "running" and (spare := spare - 1) != 0:
                    if message := solver.step():
                        raise failure(message, rates)
                name = "Radau" if spare == 0 else name
                t, z, step = solver.t, solver.y.copy(), solver.h_abs
        return z
    return None
