"""Adaptive quadrature. A multiple integral is an integral of integrals."""

import numpy as np
from scipy import integrate

from srcdiff.composites.solvers.common import (
    ESTIMATE,
    FAILED,
    Lifted,
    Result,
    as_args,
    floating,
    number,
    plain,
    underived,
)
from srcdiff.ops.models import is_active
from srcdiff.rules.callbacks import moving_in, setting
from srcdiff.rules.registry import composite, no_rule_for
from srcdiff.runtime.solvers.calls import field, plainly
from srcdiff.runtime.solvers.integrals import Quadrature, integral, reported_quad

TOLERANCE = 1.49e-8


def integral_of(f, found, a, b, how, succeeded=True):
    limits = number(a), number(b)
    failed = not succeeded
    if failed:
        return underived(found, FAILED, (*f.args, *limits))
    known = None if found is None else (found,)
    return integral(known, f.function, f.args, limits, how, moving_in((*f.args, *limits)))[0]


def quadrature(options):
    return Quadrature(
        options.get("epsabs", TOLERANCE),
        options.get("epsrel", TOLERANCE),
        options.get("limit", 50),
        options.get("points"),
        options.get("weight"),
        options.get("wvar"),
    )


@composite(integrate.quad)
def quad(func, a, b, args=(), full_output=0, **options):
    args, is_complex = as_args(args), setting(options.get("complex_func", False))
    zero = 0j if is_complex else 0.0
    f = Lifted(
        lambda x: number(func(x, *args) + zero if is_complex else func(x, *args)), 0.0, use="known"
    )
    if options.get("weight") is not None and is_active((a, b, options.get("wvar"))):
        no_rule_for(integrate.quad, "an active limit or `wvar` beside a `weight`")
    result = plainly(reported_quad, f.plain, a, b, full_output=full_output, **options)
    succeeded = field(result, 0, False)
    value = integral_of(f, field(result, 1, zero), a, b, quadrature(options), succeeded)
    error = underived(field(result, 2, zero), ESTIMATE, (value,))
    if not setting(full_output):
        return value, error
    report = Result(integrate.quad, field(result, 3), (value,))
    if succeeded:
        return value, error, report
    if is_active(value):
        no_rule_for(integrate.quad, "an integral that has failed")
    return value, error, report, field(result, 4, "")


@composite(integrate.quad_vec)
def quad_vec(f, a, b, *, args=(), full_output=False, **options):
    args = as_args(args)
    lifted = Lifted(lambda x: floating(f(x, *args)), 0.0, use="known")
    result = plainly(integrate.quad_vec, lifted.plain, a, b, full_output=True, **options)
    how = Quadrature(0.0, options.get("epsrel", 1e-8), 50, options.get("points"))
    report = Result(integrate.quad_vec, field(result, 2), (*lifted.args, a, b))
    status, found = field(field(result, 2), "status", 0), field(result, 0, lifted.plain)
    # Status 2 says that rounding has kept the error above a tolerance that was too small.
    value = integral_of(lifted, found, a, b, how, (status == 0) | (status == 2))
    error = underived(field(result, 1, np.float64(0)), ESTIMATE, (value,))
    value = value if np.ndim(value) else value[()]
    return (value, error, report) if setting(full_output) else (value, error)


def nested(f, ranges, hows, outer, found=None, succeeded=True):
    """The integral over the first `len(ranges)` variables of `f`. The last is outermost."""
    if not ranges:
        return f(*outer)
    a, b = ranges[-1](*outer)
    inner = Lifted(lambda x: nested(f, ranges[:-1], hows[:-1], (x, *outer)), 0.0, use="known")
    return integral_of(inner, found, a, b, hows[-1], succeeded)


def multiple(f, ranges, hows, result):
    found, error, how = field(result, 0, 0.0), field(result, 1, 0.0), hows[-1]
    # SciPy only warns of a failure, and reports the largest error of any level.
    succeeded = error <= 1e3 * max(how.epsabs, max(how.epsrel, 1e-14) * abs(found))
    value = nested(f, ranges, hows, (), found, succeeded)
    return value, underived(error, ESTIMATE, (value,))


def edge(limit, *outer):
    return limit(*outer) if callable(limit) else limit


@composite(integrate.dblquad)
def dblquad(func, a, b, gfun, hfun, args=(), epsabs=TOLERANCE, epsrel=TOLERANCE):
    f = Lifted(lambda y, x: number(func(y, x, *args)), 0.0, 0.0, use="known")
    edges = [plain(each, (), 0.0) for each in (gfun, hfun)]
    result = plainly(integrate.dblquad, f.plain, a, b, *edges, (), epsabs, epsrel)
    ranges = (lambda x: (edge(gfun, x), edge(hfun, x))), (lambda: (a, b))
    return multiple(f, ranges, (Quadrature(epsabs, epsrel),) * 2, result)


@composite(integrate.tplquad)
def tplquad(func, a, b, gfun, hfun, qfun, rfun, args=(), epsabs=TOLERANCE, epsrel=TOLERANCE):
    f = Lifted(lambda z, y, x: number(func(z, y, x, *args)), 0.0, 0.0, 0.0, use="known")
    edges = [plain(each, (), 0.0) for each in (gfun, hfun)]
    edges += [plain(each, (), 0.0, 0.0) for each in (qfun, rfun)]
    result = plainly(integrate.tplquad, f.plain, a, b, *edges, (), epsabs, epsrel)
    ranges = (
        lambda y, x: (edge(qfun, x, y), edge(rfun, x, y)),
        lambda x: (edge(gfun, x), edge(hfun, x)),
        lambda: (a, b),
    )
    return multiple(f, ranges, (Quadrature(epsabs, epsrel),) * 3, result)


@composite(integrate.nquad)
def nquad(func, ranges, args=None, opts=None, full_output=False):
    args, count = () if args is None else args, len(ranges)
    levels = [opts or {}] * count if opts is None or isinstance(opts, dict) else opts
    for level in levels:
        if callable(level) or "weight" in level:
            no_rule_for(integrate.nquad, "`opts` that are functions or have a `weight`")
    f = Lifted(lambda *x: number(func(*x, *args)), *(0.0,) * count, use="known")
    given = [plain(each, args, *(0.0,) * (count - 1 - i)) for i, each in enumerate(ranges)]
    result = plainly(integrate.nquad, f.plain, given, None, opts, full_output)
    functions = tuple([lambda *outer, each=each: edge(each, *outer, *args) for each in ranges])
    found = multiple(f, functions, tuple([quadrature(level) for level in levels]), result)
    return (
        (*found, Result(integrate.nquad, field(result, 2), ())) if setting(full_output) else found
    )
