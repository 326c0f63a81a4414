"""The minimisers of `scipy.optimize`, by their conditions for an optimum.

A variable that a bound holds moves with that bound. The others, with the multipliers of the
constraints that hold, are a root of the Lagrangian's gradient.
"""

import numpy as np
from scipy import optimize

from srcdiff.adjoints.solvers import call
from srcdiff.composites.solvers.common import (
    FAILED,
    Lifted,
    Result,
    any_array,
    as_args,
    guess,
    number,
    plain,
    root_of,
    underived,
)
from srcdiff.ops.models import StandIn
from srcdiff.rules.callbacks import (
    adjoint_of,
    is_opaque,
    may_bend,
    may_move,
    moving_in,
    parameters_of,
    setting,
)
from srcdiff.rules.registry import composite, no_rule_for
from srcdiff.runtime.arrays import stop_gradient
from srcdiff.runtime.own_values import with_slope
from srcdiff.runtime.solvers import optima
from srcdiff.runtime.solvers.calls import field, plainly
from srcdiff.runtime.solvers.jumps import KINK, jumps_at_optimum
from srcdiff.runtime.solvers.roots import Jacobian, stationary


class Bounds(StandIn):
    description = "a `Bounds`"

    def __init__(self, lb, ub, keep_feasible):
        self.lb, self.ub, self.keep_feasible = np.atleast_1d(lb), np.atleast_1d(ub), keep_feasible

    def original(self):
        return plainly(optimize.Bounds, self.lb, self.ub, self.keep_feasible)


@composite(optimize.Bounds)
def bounds_object(lb=-np.inf, ub=np.inf, keep_feasible=False):
    return Bounds(lb, ub, keep_feasible)


class Constraint(StandIn):
    """`lb <= fun(x) <= ub`, where `fun` may be the product with a matrix `A`."""

    description = "a constraint"

    def __init__(self, fun, A, lb, ub, options):
        self.fun, self.A, self.lb, self.ub, self.options = fun, A, lb, ub, options

    def original(self):
        if self.fun is None:
            return plainly(optimize.LinearConstraint, self.A, self.lb, self.ub, **self.options)
        x, options = any_array(1), dict(self.options)
        options["jac"] = plain(options.get("jac", "2-point"), (), x)
        options["hess"] = plain(options.get("hess"), (), x, any_array(1))
        fun = plain(self.fun, (), x)
        return plainly(optimize.NonlinearConstraint, fun, self.lb, self.ub, **options)


@composite(optimize.LinearConstraint)
def linear_constraint(A, lb=-np.inf, ub=np.inf, **options):
    return Constraint(None, np.atleast_2d(A), lb, ub, options)


@composite(optimize.NonlinearConstraint)
def nonlinear_constraint(fun, lb, ub, **options):
    return Constraint(fun, None, lb, ub, options)


def filled(value, like):
    return np.zeros(len(like)) + np.ravel(np.asarray(value, float))


def limits_of(bounds):
    if is_opaque(bounds) or isinstance(bounds, optimize.Bounds):
        found = plainly(optima.limits_of, bounds)
        return field(found, 0, 0.0, 1), field(found, 1, 0.0, 1)
    if isinstance(bounds, Bounds):
        return bounds.lb, bounds.ub
    lower = np.array([-np.inf if pair[0] is None else pair[0] + 0.0 for pair in bounds])
    return lower, np.array([np.inf if pair[1] is None else pair[1] + 0.0 for pair in bounds])


def for_solver(given, x):
    """Bounds or a constraint, as SciPy takes them."""
    if is_opaque(given) or not isinstance(given, (dict, StandIn)):
        return given
    if isinstance(given, StandIn):
        return given.original()
    args = given.get("args", ())
    fun, jac = plain(given["fun"], args, x), plain(given.get("jac"), args, x)
    return {"type": given["type"], "fun": fun, "jac": jac}


def function_and_limits(constraint):
    if is_opaque(constraint) or isinstance(constraint, optimize.LinearConstraint):
        found = plainly(optima.linear_parts, constraint)
        matrix = field(found, 0, 0.0, 2)
        return (lambda x: matrix @ x), field(found, 1, 0.0, 1), field(found, 2, 0.0, 1)
    if isinstance(constraint, dict):
        upper = 0.0 if constraint["type"].lower() == "eq" else np.inf
        return (lambda x: constraint["fun"](x, *constraint.get("args", ()))), 0.0, upper
    if constraint.fun is None:
        return (lambda x: constraint.A @ x), constraint.lb, constraint.ub
    return constraint.fun, constraint.lb, constraint.ub


def gradient(f, x, seed=1.0):
    return call(adjoint_of(f.function, (0,)), x, *f.args, seed)[0]


def outcome(result):
    """Whether a minimiser succeeded, and whether rounding may be all that has stopped it."""
    return field(result, "success", False), field(plainly(optima.has_stalled, result), None, False)


def free_optimum(f, found, value, report):
    """The argument and the value, where nothing holds the optimum."""
    if not may_move(f.args):
        return found, value
    slope, args = adjoint_of(f.function, (0,)), (*f.args, 1.0)
    both = plainly(optima.polished, found, slope, adjoint_of(slope, (0,)), args)
    if not (report[0] or (report[1] and field(both, 1, 0.0) < 1e-5)):
        return underived(found, FAILED, f.args), underived(value, FAILED, f.args)
    x = field(both, 0, found)
    if may_bend(f.function) and field(
        plainly(jumps_at_optimum, x, slope, slope, args), None, False
    ):
        x = underived(x, KINK, f.args)
    else:
        x = root_of(x, slope, args, Jacobian(np.ndim(found) == 0))
    return with_slope(found, x), stationary(value, f.function, x, f.args, moving_in(f.args))


def held_optimum(f, found, value, report, bounds, constraints=()):
    """Likewise with `bounds`. Each constraint is a function with its two limits."""
    lower, upper = filled(bounds[0], found), filled(bounds[1], found)
    sources, functions, low, high = (*f.args, lower, upper), [], np.zeros(0), np.zeros(0)
    for function, lb, ub in constraints:
        c = Lifted(lambda x, c=function: np.ravel(np.asarray(c(x), float)), found)
        functions.append(c)
        sources, sample = (*sources, *c.args), c(found)
        low, high = np.append(low, filled(lb, sample)), np.append(high, filled(ub, sample))
    if not may_move((*sources, low, high)):
        return found, value

    def values(x):
        return np.concatenate([c(x) for c in functions])

    given = [plain(lambda x: gradient(f, x), (), found), found, (lower, upper)]
    if constraints:
        every = Lifted(values, found)
        pull = plain(lambda x, seed: gradient(every, x, seed), (), found, low)
        given += [every.plain, pull, (low, high)]
    holding, n = plainly(optima.holding, *given), len(found)
    sides, held = field(holding, 0, np.zeros(n, int)), field(holding, 1, np.zeros(len(low), int))
    pinned = np.where(sides < 0, lower, np.where(sides > 0, upper, 0.0))
    targets = np.where(held < 0, low, np.where(held > 0, high, 0.0))
    # The solver's own point stays, though it may be a little short of a bound.
    pinned = found + (pinned - stop_gradient(pinned))
    first = np.concatenate([found, field(holding, 2, low)])
    is_idle = np.concatenate([sides != 0, held == 0])

    def lagrangian(z):
        x = np.where(sides != 0, pinned, z[:n])
        total = f(x) + np.sum(np.where(is_idle, z - first, 0.0) ** 2)
        if constraints:
            total = total + np.sum(np.where(held != 0, z[n:] * (values(x) - targets), 0.0))
        return total

    z, value = free_optimum(Lifted(lagrangian, first), first, value, report)
    return np.where(sides != 0, pinned, z[:n]), value


@composite(optimize.minimize)
def minimize(fun, x0, args=(), method=None, jac=None, hess=None, hessp=None, **options):
    args, start, gives_more = as_args(args), guess(x0), setting(jac) is True
    f = Lifted(lambda x: number(fun(x, *args)[0] if gives_more else fun(x, *args)), start)
    bounds, constraints = options.get("bounds"), options.get("constraints", ())
    is_several = not is_opaque(constraints) and isinstance(constraints, (list, tuple))
    constraints = constraints if is_several else [constraints]
    if (callback := options.get("callback")) is not None:
        if parameters_of(callback) is None or parameters_of(callback) == ("intermediate_result",):
            no_rule_for(optimize.minimize, "a `callback` that takes anything but the point")
        options["callback"] = plain(callback, (), start)
    options |= {"jac": plain(jac, args, start), "hess": plain(hess, args, start)}
    options |= {"hessp": plain(hessp, args, start, start), "bounds": for_solver(bounds, start)}
    options["constraints"] = [for_solver(each, start) for each in constraints]
    called = plain(fun, args, start) if gives_more else f.plain
    result = plainly(optimize.minimize, called, start, method=method, **options)
    found, value = field(result, "x", start), field(result, "fun", np.float64(0))
    report = outcome(result)
    if (is_opaque(bounds) or bounds is not None) or constraints:
        limits = limits_of(bounds) if is_opaque(bounds) or bounds is not None else (-np.inf, np.inf)
        parts = [function_and_limits(each) for each in constraints]
        x, value = held_optimum(f, found, value, report, limits, parts)
    else:
        x, value = free_optimum(f, found, value, report)
    made = Result(optimize.minimize, result, (x,))
    made.x, made.fun = x, value
    return made


@composite(optimize.minimize_scalar)
def minimize_scalar(fun, bracket=None, bounds=None, args=(), **options):
    args, zero = as_args(args), np.float64(0)
    f = Lifted(lambda x: number(fun(x, *args)), zero)
    result = plainly(optimize.minimize_scalar, f.plain, bracket, bounds, **options)
    found, value = field(result, "x", zero), field(result, "fun", zero)
    report = outcome(result)
    if bounds is None:
        x, value = free_optimum(f, found, value, report)
    else:
        point = np.array([found])
        x, value = held_optimum(Lifted(lambda x: f(x[0]), point), point, value, report, bounds)
        x = x[0]
    made = Result(optimize.minimize_scalar, result, (x,))
    made.x, made.fun = x, value
    return made
