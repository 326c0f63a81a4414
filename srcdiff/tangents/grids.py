"""Evenly spaced numbers, and grids and tables made from vectors."""

import numpy as np

from srcdiff.adjoints.grids import vander_slopes
from srcdiff.rules.registry import d, linear, tangent_

linear(np.linspace, "start", "stop")
linear(np.meshgrid, "xi")


@tangent_(np.arange, constants=("stop",))
def arange(y, start=0, stop=None, step=None, dtype=None):
    if stop is not None:
        d[y] = np.full(len(y), d[start])
    if step is not None:
        d[y] = d[step] * np.arange(len(y))


@tangent_(np.geomspace)
def geomspace(y, start, stop, num=50, endpoint=True, dtype=None, axis=0):
    d[y] = y * np.linspace(d[start] / start, d[stop] / stop, num, endpoint, axis=axis)


@tangent_(np.vander)
def vander(y, x, N=None, increasing=False):
    d[y] = d[x][:, None] * vander_slopes(x, y, increasing)
