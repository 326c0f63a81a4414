"""Quadrature with fixed nodes. The adaptive methods are in `solvers`."""

import numpy as np
from scipy import integrate, special

from srcdiff.composites.solvers import flows, integrals  # noqa: F401
from srcdiff.rules.registry import composite, no_rule_for, restated


def require_real_nodes(function, nodes):
    if np.iscomplexobj(nodes):
        no_rule_for(function, "these complex nodes, since SciPy drops imaginary parts")


@composite(integrate.trapezoid)
def trapezoid(y, x=None, dx=1.0, axis=-1):
    if not np.iscomplexobj(y):
        require_real_nodes(integrate.trapezoid, dx if x is None else x)
    if x is not None and np.ndim(x) == 0:
        no_rule_for(integrate.trapezoid, "a number as `x`")
    return np.trapezoid(y, x, dx, axis)


def along_last(y, x, dx, axis):
    """The values with `axis` last, and the steps between them."""
    y = np.moveaxis(np.asarray(y), axis, -1) if np.ndim(y) > 1 else np.asarray(y)
    if x is None:
        return y, dx * np.ones(y.shape[-1] - 1, y.real.dtype)
    x = np.moveaxis(np.asarray(x), axis, -1) if np.ndim(x) > 1 else np.asarray(x)
    if x.shape[-1] != y.shape[-1]:
        raise ValueError("If given, length of x along axis must be the same as y.")
    return y, x[..., 1:] - x[..., :-1]


@restated(integrate.cumulative_trapezoid)
def cumulative_trapezoid(y, x=None, dx=1.0, axis=-1, initial=None):
    y, steps = along_last(y, x, dx, axis)
    sums = np.cumsum(steps * (y[..., 1:] + y[..., :-1]) / 2, axis=-1)
    if initial is not None:
        if initial != 0:
            raise ValueError("`initial` must be `None` or `0`.")
        sums = np.concatenate([np.zeros((*sums.shape[:-1], 1), sums.dtype), sums], -1)
    return np.moveaxis(sums, -1, axis) if sums.ndim > 1 else sums


def over(top, bottom):
    """`top / bottom`, or 0 where `bottom` is 0, as SciPy has it where two nodes coincide."""
    return top / np.where(bottom == 0, np.inf, bottom)


@restated(integrate.simpson)
def simpson(y, x=None, *, dx=1.0, axis=-1):
    if x is not None:
        require_real_nodes(integrate.simpson, x)
    y, steps = along_last(y, x, dx, axis)
    count = y.shape[-1]
    if count == 2:
        return np.sum(steps * y, axis=-1) / 2
    stop = count - 1 - (1 - count % 2)
    first, second = steps[..., 0:stop:2], steps[..., 1:stop:2]
    both = first + second
    ends = y[..., 0:stop:2] * (2 - over(second, first)) + y[..., 2 : stop + 1 : 2] * (
        2 - over(first, second)
    )
    total = np.sum(
        both / 6 * (ends + y[..., 1:stop:2] * over(both * both, first * second)), axis=-1
    )
    if count % 2:
        return total
    # The interval that is left over takes the parabola through the last three points.
    before, final = steps[..., -2:-1], steps[..., -1:]
    rest = y[..., -1:] * over(2 * final + 3 * before, before + final)
    rest = rest + y[..., -2:-1] * over(final + 3 * before, before)
    rest = rest - y[..., -3:-2] * over(final * final, before * (before + final))
    return total + np.sum(final / 6 * rest, axis=-1)


@composite(integrate.fixed_quad)
def fixed_quad(func, a, b, args=(), n=5):
    if np.isinf(a) or np.isinf(b):
        raise ValueError("Gaussian quadrature is only available for finite limits.")
    nodes, weights = special.roots_legendre(n)
    return (b - a) / 2 * np.sum(weights * func((b - a) * (nodes + 1) / 2 + a, *args), axis=-1), None
