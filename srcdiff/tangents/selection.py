"""Functions that choose between their operands, and are not elementwise."""

import numpy as np

from srcdiff.adjoints.selection import contest
from srcdiff.rules.registry import d, tangent_
from srcdiff.runtime.arrays import keep, scatter
from srcdiff.runtime.numerics.order_statistics import extremes_at


@tangent_(extremes_at)
def extreme_at(y, a, indices, b, name):
    stayed, won, ties = contest(y, a, indices, b)
    d[y] = (keep(stayed, d[a]) + scatter(keep(won, d[b]), indices, np.shape(y))) / ties
