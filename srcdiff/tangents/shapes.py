"""Functions that rearrange the entries of one array."""

import numpy as np

from srcdiff.ir.nodes import Method
from srcdiff.rules.registry import d, linear, tangent_
from srcdiff.runtime.numerics.layouts import fixed_order, reading_order

for function in (np.expand_dims, np.squeeze, np.transpose, np.swapaxes, np.moveaxis, np.roll):
    linear(function, "a")
for flip in (np.flip, np.fliplr, np.flipud, np.rot90):
    linear(flip, "m")
linear(np.matrix_transpose, "x")


@tangent_(np.reshape)
def reshape(y, a, shape, order="C", *, copy=None):
    if order == "C":
        d[y] = np.reshape(d[a], shape)
    else:
        d[y] = np.reshape(d[a], shape, order="F" if order == "F" else fixed_order(a, order))


@tangent_(np.ravel, Method("flatten"))
def ravel(y, a, order="C"):
    if order == "C":
        d[y] = np.ravel(d[a])
    elif order == "F":
        d[y] = np.ravel(d[a], "F")
    else:
        d[y] = np.ravel(d[a])[reading_order(a, order)]
