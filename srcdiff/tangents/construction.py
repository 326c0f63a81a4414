"""Functions that copy, convert or fill arrays."""

import numpy as np

from srcdiff.ir.nodes import Method
from srcdiff.rules.registry import d, linear, tangent_

for converter in (np.array, np.asarray, np.asanyarray, Method("astype")):
    linear(converter, "a")
linear(np.full, "fill_value")


@tangent_(np.copy, Method("copy"))
def copied(y, a, order=None):
    d[y] = d[a]


@tangent_(Method("tolist"))
def tolist(y, a):
    d[y] = d[a]
