"""The integral of a callback, each of whose entries gets its own control of the error."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from srcdiff.runtime.heap import distinct
from srcdiff.runtime.solvers import jumps
from srcdiff.runtime.solvers.calls import Array, Callback, Positions, Values, flat, refusal, unflat

#: More entries than this are integrated together.
FEW = 48
FAILED = "The integral of the integrand's derivative does not converge."


class Quadrature(NamedTuple):
    epsabs: float
    epsrel: float
    limit: int = 50
    points: Any = None
    weight: Any = None
    wvar: Any = None


def integral(
    found: Values | None,
    integrand: Callback,
    args: Values,
    limits: Values,
    how: Quadrature,
    moving: Positions,
) -> Values:
    """The integral of each result of `integrand(x, *args)`, unless that has been `found`."""
    if found is not None:
        return tuple(map(distinct, found))
    likes: list[Values] = []

    # The entries' subdivisions have most of their nodes in common.
    @cache
    def entries(x: float) -> Array:
        likes[:] = [integrand(np.float64(x), *args)]
        return flat(likes[0])

    def entry(i: int, x: float) -> Any:
        return entries(x)[i]

    size = np.abs(entries(inside(*limits)))
    if len(size) > FEW and how.weight is None:
        return unflat(together(entries.__wrapped__, limits, how), likes[0])
    totals = [one_entry(partial(entry, i), limits, how) for i in range(len(size))]
    if None in totals:
        raise refusal(FAILED, "Remove the singularity by a change of variable.", integrand)
    return unflat(np.array(totals), likes[0])


def inside(a: float, b: float) -> float:
    """A point between the limits that is unlikely to be special."""
    low, high = sorted((a, b))
    if np.isfinite(high - low):
        return low + 0.38196601 * (high - low)
    return low + 0.618034 if np.isfinite(low) else min(high, 0.0) - 0.618034


def relative_tolerance(how: Quadrature) -> float:
    """A derivative's size is arbitrary, so an absolute tolerance counts as a relative one."""
    return max(min(each for each in (how.epsabs, how.epsrel, 1e-3) if each > 1e-100), 1e-13)


def options_of(limits: Values, how: Quadrature) -> dict[str, Any]:
    points = () if how.points is None else how.points
    inner = [float(x) for x in points if min(limits) < x < max(limits)]
    return {"points": inner or None, "limit": 4 * max(how.limit, 50) + len(inner)}


def one_entry(f: Callable[[float], float], limits: Values, how: Quadrature) -> float | None:
    from scipy.integrate import quad

    options, tolerance = options_of(limits, how) | {"full_output": 1}, relative_tolerance(how)
    size = abs(quad(lambda x: abs(f(x)), *limits, epsabs=0, epsrel=0.5, **options)[0])
    if not size > 0:
        return float(size)
    if how.weight is not None:
        # Without its weight, the integrand may not even be integrable.
        size = min(size, abs(f(inside(*limits))) or 1.0)
        options |= {"weight": how.weight, "wvar": how.wvar}
    total, error, _, *failure = quad(
        f, *limits, epsabs=tolerance * size, epsrel=tolerance, **options
    )
    is_divergent = failure and "divergent" in failure[0]
    is_rough = failure and error > max(100 * tolerance, 1e-9) * max(size, abs(total))
    return None if is_divergent or is_rough else total


def together(entries: Callable[[float], Array], limits: Values, how: Quadrature) -> Array:
    from scipy.integrate import quad_vec

    options = {"points": options_of(limits, how)["points"], "norm": "max", "full_output": True}
    total, _, report = quad_vec(entries, *limits, epsrel=relative_tolerance(how), **options)
    if report.status == 1:
        raise refusal(FAILED, "Remove the singularity by a change of variable.")
    return np.asarray(total)


def require_continuous_integrand(
    integrand: Callback, args: Values, limits: Values, how: Quadrature, moving: Positions
) -> None:
    from scipy.integrate import quad

    nodes: list[float] = []

    def along(x: float, amount: float) -> Array:
        return flat(integrand(np.float64(x), *jumps.nudged(args, moving, amount)))

    def total(x: float) -> float:
        nodes.append(x)
        return float(np.sum(along(x, 0.0)))

    quad(total, *limits, epsabs=0, epsrel=1e-4, full_output=1, **options_of(limits, how))
    advice = "Split the integral there, so that the place is a limit."
    if nodes:
        jumps.require_no_moving_jump(along, np.unique(nodes), integrand, advice)


def reported_quad(f: Callable[[float], Any], a: float, b: float, **options: Any) -> Values:
    """What `quad` returns, after whether it succeeded. It warns as `quad` does."""
    from scipy.integrate import IntegrationWarning, quad

    found = quad(f, a, b, **options | {"full_output": 1})
    reports = found[2].values() if options.get("complex_func") else [found[2:]]
    failures = [report[1] for report in reports if len(report) > 1]
    for message in () if options.get("full_output") else failures:
        warnings.warn(message, IntegrationWarning, stacklevel=2)
    return not failures, *found
