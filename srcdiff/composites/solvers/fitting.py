"""Least squares. The derivative uses the whole Hessian of the cost, not only `J.T @ J`."""

import numpy as np
from scipy import optimize

from srcdiff.composites.solvers.common import (
    ESTIMATE,
    Lifted,
    Result,
    any_array,
    guess,
    plain,
    root_of,
    underived,
)
from srcdiff.composites.solvers.optima import (
    Bounds,
    for_solver,
    free_optimum,
    held_optimum,
    limits_of,
    outcome,
)
from srcdiff.ops.models import is_active
from srcdiff.rules.callbacks import is_opaque, parameters_of, setting
from srcdiff.rules.registry import composite, no_rule_for
from srcdiff.runtime.own_values import with_slope
from srcdiff.runtime.solvers import optima
from srcdiff.runtime.solvers.calls import field, plainly
from srcdiff.runtime.solvers.roots import Jacobian


def cost_of(residuals, loss, scale):
    if isinstance(loss, str) and loss == "linear":
        return 0.5 * np.sum(residuals * residuals)
    z = (residuals / scale) ** 2
    if callable(loss):
        rho = loss(z)[0]
    elif loss == "huber":
        rho = np.where(z <= 1, z, 2 * np.sqrt(np.maximum(z, 1.0)) - 1)
    elif loss == "soft_l1":
        rho = 2 * (np.sqrt(1 + z) - 1)
    else:
        rho = np.log1p(z) if loss == "cauchy" else np.arctan(z)
    return 0.5 * scale**2 * np.sum(rho)


def best_fit(residuals, found, value, report, options):
    """The argument and the cost."""
    loss, scale = setting(options.get("loss", "linear")), options.get("f_scale", 1.0)
    f = Lifted(lambda x: cost_of(residuals(x), loss, scale), found)
    if "bounds" not in options:
        return free_optimum(f, found, value, report)
    bounds = options["bounds"]
    is_object = is_opaque(bounds) or isinstance(bounds, (Bounds, optimize.Bounds))
    return held_optimum(f, found, value, report, limits_of(bounds) if is_object else bounds)


def for_fit(options, start):
    given = dict(options)
    if "bounds" in given:
        given["bounds"] = for_solver(given["bounds"], start)
    if "loss" in given:
        given["loss"] = plain(given["loss"], (), any_array(1))
    return given


@composite(optimize.least_squares)
def least_squares(fun, x0, jac="2-point", *, args=(), kwargs=None, **options):
    start, named = guess(x0), {} if kwargs is None else kwargs
    residuals = Lifted(lambda x: np.atleast_1d(np.asarray(fun(x, *args, **named), float)), start)
    slopes = plain(lambda x: jac(x, *args, **named), (), start) if callable(jac) else jac
    given = for_fit(options, start)
    result = plainly(optimize.least_squares, residuals.plain, start, slopes, **given)
    found, value = field(result, "x", start), field(result, "cost", np.float64(0))
    x, value = best_fit(residuals, found, value, outcome(result), options)
    made = Result(optimize.least_squares, result, (x,))
    made.x, made.cost = x, value
    made.fun = with_slope(field(result, "fun", 0.0, 1), residuals(x))
    made.active_mask = field(result, "active_mask", 0, 1)
    made.optimality = underived(field(result, "optimality", 0.0), ESTIMATE, (x,))
    return made


@composite(optimize.curve_fit)
def curve_fit(f, xdata, ydata, p0=None, sigma=None, *, jac=None, full_output=False, **options):
    names = parameters_of(f)
    if p0 is None and names is None:
        no_rule_for(optimize.curve_fit, "a model whose number of parameters it must work out")
    count = len(names) - 1 if p0 is None else None
    start = np.ones(count) if p0 is None else guess(p0)
    if isinstance(xdata, (list, tuple, np.ndarray)):
        xdata = np.asarray(xdata, float)
    model = Lifted(lambda p: np.asarray(f(xdata, *p), float), start)
    if options.get("nan_policy") == "omit" and is_active((model.args, ydata, sigma)):
        no_rule_for(optimize.curve_fit, 'nan_policy="omit"')
    given = for_fit(options, start) | {"p0": p0, "sigma": sigma, "full_output": full_output}
    given["jac"] = plain(lambda p: jac(xdata, *p), (), start) if callable(jac) else jac
    # It raises if it fails.
    result = plainly(optima.fit_curve, model.plain, xdata, ydata, count, **given)
    data, weights = np.asarray(ydata, float), np.asarray(1.0 if sigma is None else sigma, float)
    if np.ndim(weights) == 2:
        weights = np.linalg.cholesky(weights)

    def residuals(p):
        errors = np.ravel(model(p) - data)
        return np.linalg.solve(weights, errors) if np.ndim(weights) == 2 else errors / weights

    p, _ = best_fit(residuals, field(result, 0, start), np.float64(0), (True, False), options)
    covariance = underived(field(result, 1, 0.0, 2), ESTIMATE, (p,))
    if not setting(full_output):
        return p, covariance
    report = Result(optimize.curve_fit, field(result, 2), (p,))
    report.fvec = with_slope(field(report.original(), "fvec", 0.0, 1), residuals(p))
    return p, covariance, report, field(result, 3, ""), field(result, 4, 0)


@composite(optimize.nnls)
def nnls(A, b, **options):
    A, b = np.asarray(A, float), np.asarray(b, float)
    result = plainly(optimize.nnls, A, b, **options)
    found = field(result, 0, np.zeros(A.shape[1]))
    is_free = found > 0

    def conditions(x):
        return np.where(is_free, (A @ np.where(is_free, x, 0.0) - np.ravel(b)) @ A, x)

    f = Lifted(conditions, found)
    x = root_of(found, f.function, f.args, Jacobian())
    return x, with_slope(field(result, 1, np.float64(0)), np.linalg.norm(A @ x - np.ravel(b)))
