"""Functions that choose between their operands. `keep` makes what is not selected exactly zero."""

import math

import numpy as np

from srcdiff.ir import syntax
from srcdiff.ir.nodes import Method
from srcdiff.rules.registry import adjoint, d, elementwise
from srcdiff.runtime.arrays import astype, keep, scatter, unbroadcast
from srcdiff.runtime.numerics.order_statistics import extremes_at


@elementwise(np.where, syntax.select, constants=("condition",))
def where(z, condition, x=None, y=None):
    d[x] = keep(truth(condition), d[z])
    d[y] = keep(np.logical_not(condition), d[z])


def truth(condition):
    if isinstance(condition, (list, tuple)):
        condition = np.asarray(condition)
    return condition if np.result_type(condition) == np.bool_ else condition != 0


@elementwise(keep, constants=("mask",))
def kept(y, mask, value):
    d[value] = keep(mask, d[y])


@elementwise(np.heaviside, constants=("x",))
def heaviside(y, x, at_zero):
    d[at_zero] = keep(x == 0, d[y])


@elementwise(np.maximum)
def maximum(z, x, y):
    d[x] = share_of(d[z], x >= y, x == y)
    d[y] = share_of(d[z], y >= x, x == y)


@elementwise(np.minimum)
def minimum(z, x, y):
    d[x] = share_of(d[z], x <= y, x == y)
    d[y] = share_of(d[z], y <= x, x == y)


@elementwise(np.clip, Method("clip"))
def clip(y, a, a_min=None, a_max=None, *, min=None, max=None):
    low, high = min if a_min is None else a_min, max if a_max is None else a_max
    if low is None and high is None:
        d[a] = d[y]
    elif high is None:
        d[a] = share_of(d[y], a >= low, a == low)
        d[a_min] = d[min] = share_of(d[y], low >= a, a == low)
    elif low is None:
        d[a] = share_of(d[y], a <= high, a == high)
        d[a_max] = d[max] = share_of(d[y], high <= a, a == high)
    else:
        # Where the bounds meet or cross, the result is the upper one.
        d[a] = share_of(d[y], (a >= low) & (a <= high), (a == low) | (a == high))
        d[a_min] = d[min] = share_of(d[y], (low >= a) & (low < high), a == low)
        d[a_max] = d[max] = share_of(d[y], (high <= a) | (high <= low), (a == high) & (low <= high))


# `math` has its own from Python 3.15.
@elementwise(np.fmax, np.fmin, *(vars(math)[name] for name in vars(math).keys() & {"fmax", "fmin"}))
def extreme_past_nan(z, x, y):
    d[x] = share_of(d[z], x == z, x == y)
    d[y] = share_of(d[z], y == z, x == y)


@adjoint(extremes_at)
def extreme_at(y, a, indices, b, name):
    stayed, won, ties = contest(y, a, indices, b)
    d[a] = keep(stayed, d[y] / ties)
    d[b] = unbroadcast(keep(won, (d[y] / ties)[indices]), b)


def contest(y, a, indices, b):
    """Which entries of `a` and of `b` are in the result, and how many share each place."""
    stayed, won = a == y, astype(b, y) == y[indices]
    return stayed, won, np.maximum(stayed + scatter(1 * won, indices, np.shape(y)), 1)


def share_of(derivative, wins, ties):
    one = np.float32(1) if np.result_type(derivative) == np.float32 else 1.0
    return keep(wins, derivative * np.where(ties, one / 2, one))
