"""The primitives of `runtime/solvers`."""

import numpy as np

from srcdiff.adjoints.solvers import (
    after,
    alike,
    call,
    conformed,
    inside_and_at_ends,
    integrate,
    integrate_ode,
    pull_back,
    require_no_moving_kink,
    solve,
    values_at,
    with_tangents,
)
from srcdiff.rules.callbacks import may_jump, picked, tangent_of
from srcdiff.rules.registry import d, linear, tangent_
from srcdiff.runtime.solvers import calls, flows
from srcdiff.runtime.solvers.adjoints import flow_adjoint
from srcdiff.runtime.solvers.calls import checking, evaluate, underived
from srcdiff.runtime.solvers.flows import flow
from srcdiff.runtime.solvers.integrals import integral, require_continuous_integrand
from srcdiff.runtime.solvers.krylov import constant_product
from srcdiff.runtime.solvers.roots import inverse, root, stationary

linear(constant_product, "x")


def tangents_of(args, tangents, moving):
    return alike(picked(tangents, moving), picked(args, moving))


def change_in(function, inputs, args, moving, tangents):
    """The tangent of `function(*inputs, *args)`, given those of the `args`."""
    push = tangent_of(function, after(len(inputs), moving))
    return call(push, *inputs, *args, *tangents_of(args, tangents, moving))


@tangent_(evaluate, sequences=("args",))
def evaluated(y, function, args, moving):
    d[y] = change_in(function, (), args, moving, d[args])


@tangent_(underived, sequences=("args",), constants=("value",))
def refused(y, value, cause, args, moving):
    checking(calls.require_unneeded, cause, *picked(d[args], moving))
    d[y] = conformed(np.zeros(np.shape(y)), y)


@tangent_(root, sequences=("args",), constants=("found", "jacobian"))
def root_of(x, found, residual, args, jacobian, moving):
    change = conformed(-change_in(residual, (x,), args, moving, d[args])[0], x)
    d[x] = solve(change, tangent_of(residual, (0,)), (x, *args), jacobian, False, residual)


@tangent_(stationary, sequences=("args",), constants=("found", "x"))
def optimal_value(y, found, objective, x, args, moving):
    require_no_moving_kink(y, objective, x, args, moving)
    d[y] = change_in(objective, (x,), args, moving, d[args])[0]


@tangent_(inverse, sequences=("args",), constants=("jacobian",))
def linear_solve(u, b, linear, args, jacobian, transposed, residual, moving):
    change = d[b]
    if moving:
        push = tangent_of(linear, moving)
        change = change - call(push, *args, u, *tangents_of(args, d[args], moving))[0]
    d[u] = solve(conformed(change, u), linear, args, jacobian, transposed)


def with_limit(totals, integrand, args, limits, end, tangent):
    if np.isfinite(limits[end]):
        values = values_at(integrand, args, limits, end)
        totals = alike(
            [x + tangent * value for x, value in zip(totals, values, strict=True)], totals
        )
    return totals


@tangent_(integral, sequences=("args", "limits"), constants=("found", "how"))
def integrated(y, found, integrand, args, limits, how, moving):
    wrt, ends = inside_and_at_ends(moving, len(args))
    if wrt:
        both = (*args, *tangents_of(args, d[args], wrt))
        totals = integrate(tangent_of(integrand, after(1, wrt)), both, limits, how)
        if may_jump(integrand):
            checking(require_continuous_integrand, integrand, args, limits, how, wrt)
    else:
        totals = alike([np.zeros(np.shape(each)) for each in y], y)
    if ends[0]:
        totals = with_limit(totals, integrand, args, limits, 0, -d[limits][0])
    if ends[1]:
        totals = with_limit(totals, integrand, args, limits, 1, d[limits][1])
    d[y] = totals


@tangent_(flow, sequences=("args",), constants=("found", "times", "how", "path"))
def flowed(y, found, rates, args, start, times, how, path, moving):
    if may_jump(rates):
        checking(flows.require_continuous_rates, rates, args, start, times, how, path, moving)
    tangents = (d[start], *picked(d[args], moving))
    doubled, both, first, stepping = with_tangents(rates, args, start, how, moving, tangents)
    d[y] = integrate_ode(doubled, both, first, times, stepping)[len(start) :]


@tangent_(flow_adjoint, sequences=("args",), constants=("times", "how", "path"))
def pulled_back(gradient, seeds, rates, args, start, times, how, path, adjoint, wrt, moving):
    # Second derivatives are symmetric, so this is the gradient of the seeds' product with the
    # tangent. The seeds' own tangent weighs the first half.
    tangents = (d[start], *picked(d[args], moving))
    doubled, both, first, stepping = with_tangents(rates, args, start, how, moving, tangents)
    weights = np.concatenate([conformed(d[seeds], seeds), seeds])
    second = pull_back(weights, doubled, both, first, times, stepping, None, wrt)
    d[gradient] = (second[0][: len(start)], *second[1:])
