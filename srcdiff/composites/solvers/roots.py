"""The roots of `scipy.optimize`."""

import numpy as np
from scipy import optimize

from srcdiff.composites.solvers.common import (
    Lifted,
    Result,
    any_array,
    as_args,
    floating,
    guess,
    like,
    number,
    plain,
    root_of,
    underived,
)
from srcdiff.rules.callbacks import setting
from srcdiff.rules.registry import composite
from srcdiff.runtime.arrays import stop_gradient
from srcdiff.runtime.solvers import optima
from srcdiff.runtime.solvers.calls import Bound, field, plainly
from srcdiff.runtime.solvers.roots import Jacobian


def one_root(solver, f, result, start):
    """A `RootResults`."""
    made = Result(solver, result, f.args)
    found, succeeded = field(result, "root", start), field(result, "converged", False)
    made.root = root_of(found, f.function, f.args, Jacobian(True), succeeded)
    return made


def by_one_variable(solver, f, start, full_output, disp, /, *operands, **options):
    """With `disp`, SciPy raises if it fails."""
    if not setting(full_output) and setting(disp) is True:
        found = field(plainly(solver, f.plain, *operands, **options), None, start)
        return root_of(found, f.function, f.args, Jacobian(True))
    both = plainly(solver, f.plain, *operands, full_output=True, disp=disp, **options)
    result = one_root(solver, f, field(both, 1), start)
    return (result.root, result) if setting(full_output) else result.root


def in_a_bracket(solver):
    def bracketed(f, a, b, args=(), *, full_output=False, disp=True, **options):
        given = as_args(args)
        residual = Lifted(lambda x: number(f(x, *given)), 0.0)
        return by_one_variable(solver, residual, 0.0, full_output, disp, a, b, **options)

    return bracketed


for each in (optimize.brentq, optimize.brenth, optimize.bisect, optimize.ridder, optimize.toms748):
    composite(each)(in_a_bracket(each))


def scalar_like(x0):
    return np.complex128(0) if np.iscomplexobj(x0) else np.float64(0)


@composite(optimize.newton)
def newton(
    func, x0, fprime=None, args=(), *, fprime2=None, full_output=False, disp=True, **options
):
    start = scalar_like(x0) if np.ndim(x0) == 0 else stop_gradient(floating(x0))
    f = Lifted(lambda x: like(func(x, *args), x), start)
    options |= {"fprime": plain(fprime, args, start), "fprime2": plain(fprime2, args, start)}
    if np.ndim(x0) == 0:
        return by_one_variable(optimize.newton, f, start, full_output, disp, x0, **options)
    result = plainly(optimize.newton, f.plain, x0, full_output=True, disp=disp, **options)
    # Secant steps often stall at the root itself, which SciPy counts as a failure. Whether each
    # entry is a root is checked when its derivative is taken.
    converged, stalled = field(result, 1, start != 0), field(result, 2, start != 0)
    succeeded = np.all(converged | stalled)
    x = root_of(field(result, 0, start), f.function, f.args, Jacobian(True), succeeded)
    return optima.Roots(x, converged, stalled) if setting(full_output) else x


@composite(optimize.root_scalar)
def root_scalar(f, args=(), method=None, bracket=None, fprime=None, fprime2=None, **options):
    args, start = as_args(args), scalar_like(options.get("x0", 0.0))
    # The function may return its own derivatives too.
    gives_more = setting(fprime) is True or setting(fprime2) is True
    residual = Lifted(lambda x: number(f(x, *args)[0] if gives_more else f(x, *args)), start)
    called = plain(f, args, start) if gives_more else residual.plain
    options |= {"fprime": plain(fprime, args, start), "fprime2": plain(fprime2, args, start)}
    result = plainly(optimize.root_scalar, called, method=method, bracket=bracket, **options)
    return one_root(optimize.root_scalar, residual, result, start)


def has_stalled(f, found, status):
    return field(
        plainly(optima.is_stalled_at_root, Bound(f.function, f.args), found, status), None, False
    )


@composite(optimize.root)
def root(fun, x0, args=(), method="hybr", jac=None, *, callback=None, **options):
    args, gives_more = as_args(args), setting(jac) is True
    # MINPACK flattens the start, and the other methods keep its shape.
    is_flat = np.ndim(x0) < 2 or setting(method).lower() in ("hybr", "lm")
    start = guess(x0) if is_flat else np.reshape(guess(x0), np.shape(x0))
    f = Lifted(lambda x: like(fun(x, *args)[0] if gives_more else fun(x, *args), x), start)
    options |= {"jac": plain(jac, args, start), "callback": plain(callback, (), start, start)}
    called = plain(fun, args, start) if gives_more else f.plain
    result = plainly(optimize.root, called, start, method=method, **options)
    made, succeeded = Result(optimize.root, result, f.args), field(result, "success", False)
    if not succeeded and setting(method).lower() == "hybr":
        succeeded = has_stalled(f, field(result, "x", start), field(result, "status", 0))
    made.x = root_of(field(result, "x", start), f.function, f.args, Jacobian(), succeeded)
    # The residual stays zero, whatever the inputs are.
    made.fun = field(result, "fun", np.ravel(start))
    return made


@composite(optimize.fsolve)
def fsolve(func, x0, args=(), fprime=None, full_output=0, **options):
    args, start, is_full = as_args(args), guess(x0), setting(full_output)
    f = Lifted(lambda x: like(func(x, *args), x), start)
    options |= {"fprime": plain(fprime, args, start), "full_output": is_full}
    result = plainly(optima.reported_fsolve, f.plain, start, **options)
    status = field(result, 2, 0)
    found = field(result, 0, start)
    x = root_of(found, f.function, f.args, Jacobian(), status == 1 or has_stalled(f, found, status))
    if not is_full:
        return x
    report = Result(optimize.fsolve, field(result, 1), f.args)
    report.fvec = field(report.original(), "fvec", start)
    return x, report, status, field(result, 3, "")


def for_large_systems(solver):
    """These raise if they fail."""

    def solve(F, xin, *, callback=None, **options):
        start = np.reshape(guess(xin), np.shape(xin))
        f = Lifted(lambda x: like(F(x), x), start)
        observer = plain(callback, (), guess(xin), guess(xin))
        found = field(plainly(solver, f.plain, start, callback=observer, **options), None, start)
        return root_of(found, f.function, f.args, Jacobian(), options.get("iter") is None)

    return solve


for each in (optimize.newton_krylov, optimize.anderson, optimize.broyden1, optimize.broyden2):
    composite(each)(for_large_systems(each))


@composite(optimize.fixed_point)
def fixed_point(func, x0, args=(), **options):
    start = stop_gradient(floating(x0))
    step = Lifted(lambda x: like(func(x, *args), x), start)
    found = field(plainly(optimize.fixed_point, step.plain, start, **options), None, start)
    f = Lifted(lambda x: np.asarray(step(x) - x), start)
    return root_of(found, f.function, f.args, Jacobian(np.ndim(x0) == 0))


def find_root(solver, f, init, args, options):
    """SciPy calls `f` on the entries that are not done yet, with the same entries of the `args`."""
    start = np.zeros(np.shape(init[0])) + np.zeros(np.shape(init[1]))
    for arg in args:
        start = start + np.zeros(np.shape(arg))
    start = np.asarray(start)
    examples = [field(plainly(list), None, np.result_type(arg, 0.0).type(0), 1) for arg in args]
    called = plain(f, (), any_array(1), *examples)
    result = plainly(solver, called, init, args=args, **options)
    residual = Lifted(lambda x: like(f(x, *args), x), start)
    made, counts = Result(solver, result, residual.args), np.zeros(np.shape(start), int)
    made.success, made.status = (
        field(result, "success", counts != 0),
        field(result, "status", counts),
    )
    made.nit, made.nfev = field(result, "nit", counts), field(result, "nfev", counts)
    found = field(result, "x", start)
    x = root_of(found, residual.function, residual.args, Jacobian(True))
    if not np.all(made.success):
        x = np.where(made.success, x, underived(found, optima.FAILED_ENTRY, residual.args))
    made.x, made.f_x = x[()], field(result, "f_x", start)[()]
    return made
