"""Functions that order entries by value. Equal entries keep their order."""

import numpy as np

from srcdiff.rules.registry import d, tangent_


@tangent_(np.sort)
def sort(y, a, axis=-1, kind=None, *, stable=None):
    d[y] = np.take_along_axis(d[a], np.argsort(a, axis, kind="stable"), axis)
