"""Functions that choose between their operands. `keep` makes what is not selected exactly zero."""

import numpy as np

from srcdiff.ir import syntax
from srcdiff.rules.registry import adjoint, d, elementwise
from srcdiff.runtime.arrays import astype, keep, scatter, unbroadcast
from srcdiff.runtime.ranks import extremes_at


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


@elementwise(np.fmax, np.fmin)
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
    return keep(wins, derivative / (one + ties))
