"""Evenly spaced numbers, and grids and tables made from vectors."""

import numpy as np

from srcdiff.adjoints.axes import leading, shaped_like
from srcdiff.rules.registry import adjoint, d
from srcdiff.runtime.arrays import unbroadcast


@adjoint(np.arange, constants=("stop",))
def arange(y, start=0, stop=None, step=None, dtype=None):
    # A lone argument is the stop, which only sets the length.
    if stop is not None:
        d[start] = np.sum(d[y])
    if step is not None:
        d[step] = np.dot(d[y], np.arange(len(y)))


def intervals(num, endpoint):
    return num - 1 if endpoint and num > 1 else num


def fractions(num, endpoint, rank):
    """How far each point is from the start to the stop, along the first of `rank` axes."""
    steps = np.arange(num) / intervals(num, endpoint)
    return steps if rank == 1 else np.reshape(steps, (num, *(1,) * (rank - 1)))


@adjoint(np.linspace)
def linspace(y, start, stop, num=50, endpoint=True, retstep=False, dtype=None, axis=0):
    points = leading(d[y][0] if retstep else d[y], axis)
    share = np.sum(points * fractions(num, endpoint, np.ndim(points)), 0)
    if retstep:
        share = share + d[y][1] / intervals(num, endpoint)
    d[start] = unbroadcast(np.sum(points, 0) - share, start)
    d[stop] = unbroadcast(share, stop)


@adjoint(np.geomspace)
def geomspace(y, start, stop, num=50, endpoint=True, dtype=None, axis=0):
    # The logarithms are evenly spaced.
    logs = leading(d[y] * y, axis)
    share = np.sum(logs * fractions(num, endpoint, np.ndim(y)), 0)
    d[start] = unbroadcast(np.sum(logs, 0) - share, start) / start
    d[stop] = unbroadcast(share, stop) / stop


@adjoint(np.meshgrid)
def meshgrid(y, *xi, sparse=False, indexing="xy"):
    shares = []
    for position, x in enumerate(xi):
        own = 1 - position if len(xi) > 1 and position < 2 and indexing == "xy" else position
        others = tuple([k if k < own else k + 1 for k, _ in enumerate(xi[1:])])
        shares.append(shaped_like(np.sum(d[y][position], others[0] if len(xi) == 2 else others), x))
    d[xi] = shares


def vander_slopes(x, y, increasing):
    """The derivative of each entry of a Vandermonde matrix."""
    powers = np.arange(np.shape(y)[1])
    powers = powers if increasing else powers[::-1]
    return powers * x[:, None] ** np.maximum(powers - 1, 0)


@adjoint(np.vander)
def vander(y, x, N=None, increasing=False):
    d[x] = np.sum(d[y] * vander_slopes(x, y, increasing), 1)
