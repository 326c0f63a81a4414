"""The primitives of `runtime/solvers`. Each derivative is a primitive again, so all orders hold.

A callback need not be holomorphic, so its adjoint follows PyTorch's convention, as variables do.
These templates therefore undo the conjugation that surrounds a template.
"""

import numpy as np

from srcdiff.rules.callbacks import (
    adjoint_of,
    lift,
    may_bend,
    may_jump,
    moving_in,
    picked,
    spread,
    tangent_of,
)
from srcdiff.rules.registry import adjoint, constant, d, elementwise
from srcdiff.runtime.solvers import calls, flows, jumps
from srcdiff.runtime.solvers.adjoints import flow_adjoint
from srcdiff.runtime.solvers.calls import checking, evaluate, field, plainly, underived
from srcdiff.runtime.solvers.flows import Stepping, flow
from srcdiff.runtime.solvers.integrals import integral, require_continuous_integrand
from srcdiff.runtime.solvers.krylov import constant_product
from srcdiff.runtime.solvers.roots import beyond_second_order, inverse, root, stationary
from srcdiff.runtime.trees import cast_like

constant(plainly, checking, field, calls.detached)


def call(function, *args):
    return evaluate(function, args, moving_in(args))


def conjugate(value):
    return np.conj(value) if np.iscomplexobj(value) else value


def conjugates(values):
    return tuple([conjugate(value) for value in values])


def conformed(value, like):
    """A derivative with the class that a callback was compiled for. Most have it already."""
    return cast_like(value, like)


def alike(values, likes):
    return tuple([conformed(value, like) for value, like in zip(values, likes, strict=True)])


def after(count, positions):
    return tuple([count + position for position in positions])


def shares(function, inputs, args, moving, seeds):
    """The adjoint of each of `args`, in the call `function(*inputs, *args)`."""
    pull = adjoint_of(function, after(len(inputs), moving))
    return spread(conjugates(call(pull, *inputs, *args, *seeds)), moving, len(args))


@adjoint(evaluate, sequences=("args",))
def evaluated(y, function, args, moving):
    d[args] = shares(function, (), args, moving, alike(conjugates(d[y]), y))


@adjoint(underived, sequences=("args",), constants=("value",))
def refused(y, value, cause, args, moving):
    checking(calls.require_unneeded, cause, d[y])
    d[args] = spread((), (), len(args))


# Roots.


def solve(b, linear, args, jacobian, transposed, residual=None):
    return inverse(b, linear, args, jacobian, transposed, residual, moving_in(args))


@adjoint(root, sequences=("args",), constants=("found", "jacobian"))
def root_of(x, found, residual, args, jacobian, moving):
    seed = conformed(-conjugate(d[x]), x)
    weight = solve(seed, adjoint_of(residual, (0,)), (x, *args), jacobian, True, residual)
    d[args] = shares(residual, (x,), args, moving, (weight,))


def require_no_moving_kink(y, objective, x, args, moving):
    if may_bend(objective):
        slope, pull = adjoint_of(objective, (0,)), adjoint_of(objective, after(1, moving))
        checking(jumps.require_no_moving_kink, x, slope, pull, (*args, conformed(1.0, y)))


@adjoint(stationary, sequences=("args",), constants=("found", "x"))
def optimal_value(y, found, objective, x, args, moving):
    require_no_moving_kink(y, objective, x, args, moving)
    d[args] = shares(objective, (x,), args, moving, (conformed(d[y], y),))


@adjoint(inverse, sequences=("args",), constants=("jacobian",))
def linear_solve(u, b, linear, args, jacobian, transposed, residual, moving):
    # The transpose of a linear function is its adjoint, at any point.
    flipped, anywhere = adjoint_of(linear, (len(args),)), conformed(np.zeros(np.shape(u)), u)
    seed = conformed(conjugate(d[u]), u)
    weight = solve(seed, flipped, (*args, anywhere), jacobian, not transposed)
    d[b] = conjugate(weight)
    if moving:
        pulled = call(adjoint_of(linear, moving), *args, u, conformed(-weight, u))
        d[args] = spread(conjugates(pulled), moving, len(args))


@elementwise(beyond_second_order)
def next_order(y, change, order):
    d[change] = d[y] * beyond_second_order(change, order + 1)


# Integrals, by Leibniz's rule.


def integrate(integrand, args, limits, how):
    return integral(None, integrand, args, limits, how, moving_in((*args, *limits)))


def inside_and_at_ends(moving, count):
    """`moving` counts the two limits after the `args`."""
    return tuple([i for i in moving if i < count]), (count in moving, count + 1 in moving)


def values_at(integrand, args, limits, end):
    """The integrand at a limit, from the inside: an integral is often split just where it jumps."""
    limit = limits[end]
    if may_jump(integrand):
        offset = plainly(jumps.offset_from_jump, integrand, args, limit, limits[1 - end])
        limit = limit + field(offset, None, 0.0)
    return call(integrand, limit, *args)


def at_limit(integrand, args, limits, end, seeds):
    """The product of the seeds with the integrand at a limit. An infinite one does not move."""
    total = 0.0
    if np.isfinite(limits[end]):
        for seed, value in zip(seeds, values_at(integrand, args, limits, end), strict=True):
            total = total + np.real(np.sum(seed * value))
    return total


@adjoint(integral, sequences=("args", "limits"), constants=("found", "how"))
def integrated(y, found, integrand, args, limits, how, moving):
    wrt, ends = inside_and_at_ends(moving, len(args))
    if wrt:
        seeds = alike(conjugates(d[y]), y)
        totals = integrate(adjoint_of(integrand, after(1, wrt)), (*args, *seeds), limits, how)
        if may_jump(integrand):
            checking(require_continuous_integrand, integrand, args, limits, how, wrt)
        d[args] = spread(conjugates(totals), wrt, len(args))
    d[limits] = (
        -at_limit(integrand, args, limits, 0, d[y]) if ends[0] else 0.0,
        at_limit(integrand, args, limits, 1, d[y]) if ends[1] else 0.0,
    )


# Flows.


def integrate_ode(rates, args, start, times, how):
    return flow(None, rates, args, start, times, how, None, moving_in(args))


def pull_back(seeds, rates, args, start, times, how, path, wrt):
    if may_jump(rates):
        checking(flows.require_continuous_rates, rates, args, start, times, how, path, wrt)
    pull = adjoint_of(rates, (0, *after(2, wrt)))
    return flow_adjoint(seeds, rates, args, start, times, how, path, pull, wrt, moving_in(args))


def with_tangents(rates, args, start, how, wrt, tangents):
    """The rates, `args`, start and stepping of the system whose second half is the tangent.

    The `tangents` are those of the start, and of the `args` that are in `wrt`.
    """
    push, count = tangent_of(rates, (0, *after(2, wrt))), len(args)
    values = (start, *picked(args, wrt))
    tangents = alike(tangents, values)

    def rates_and_tangents(z, t, *both):
        y, dy = z[: len(z) // 2], z[len(z) // 2 :]
        change = call(push, y, t, *both[:count], dy, *both[count:])[0]
        return np.concatenate([call(rates, y, t, *both[:count])[0], change])

    first, both = np.concatenate([start, tangents[0]]), (*args, *tangents[1:])
    atol = field(plainly(flows.doubled, how, values, tangents), None, first)
    stepping = Stepping(how.t0, how.method, np.min(how.rtol), atol, how.max_step, True)
    return lift(rates_and_tangents, (first, how.t0, *both), "closed")[0], both, first, stepping


@adjoint(flow, sequences=("args",), constants=("found", "times", "how", "path"))
def flowed(y, found, rates, args, start, times, how, path, moving):
    gradient = pull_back(conformed(d[y], y), rates, args, start, times, how, path, moving)
    d[start] = gradient[0]
    d[args] = spread(conjugates(gradient[1:]), moving, len(args))


@adjoint(flow_adjoint, sequences=("args",), constants=("times", "how", "path"))
def pulled_back(gradient, seeds, rates, args, start, times, how, path, adjoint, wrt, moving):
    # A gradient's product with a vector is the seeds' product with the tangent along that vector.
    doubled, both, first, stepping = with_tangents(
        rates, args, start, how, wrt, conjugates(d[gradient])
    )
    d[seeds] = integrate_ode(doubled, both, first, times, stepping)[len(start) :]
    weights = np.concatenate([np.zeros_like(seeds), seeds])
    second = pull_back(weights, doubled, both, first, times, stepping, None, moving)
    d[start] = second[0][: len(start)]
    d[args] = spread(conjugates(second[1:]), moving, len(args))


@adjoint(constant_product, constants=("like",))
def applied(y, operator, x, is_adjoint, like):
    d[x] = conjugate(constant_product(operator, conjugate(d[y]), not is_adjoint, x))
