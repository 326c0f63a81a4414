"""srcdiff's own helpers, so that generated code can be differentiated again."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from srcdiff.rules.registry import adjoint, constant, d, elementwise
from srcdiff.runtime import arguments, arrays, heap, own_values, trees
from srcdiff.runtime.arrays import unbroadcast
from srcdiff.runtime.leftovers import leftovers, require_unused, scrambled
from srcdiff.runtime.numerics.borders import bordered, folded

constant(arrays.survivors, leftovers)


@adjoint(arrays.unbroadcast, constants=("like",))
def summed(y, gradient, like):
    # Either operand may have been the shorter one along an axis.
    d[gradient] = unbroadcast(d[y], gradient)


@adjoint(arrays.unreduce, constants=("like",))
def repeated(y, gradient, like, axis=None, keepdims=False):
    d[gradient] = np.sum(d[y], axis, keepdims=keepdims)


@adjoint(arrays.astype, trees.cast_like, constants=("like",))
def cast(y, value, like):
    d[value] = d[y]


@adjoint(arguments.conform_leaf, constants=("like",))
def conformed(y, given, like, what):
    d[given] = d[y]


@adjoint(heap.distinct)
def distinct(y, value):
    d[value] = d[y]


@elementwise(own_values.tied, constants=("value",))
def tied(y, value, formula):
    d[formula] = d[y]


@adjoint(arrays.scatter)
def scattered(y, values, index, shape):
    d[values] = unbroadcast(d[y][index], values)


# The borders of SciPy's filters.


@adjoint(bordered)
def extended(y, a, widths, mode, fill=0):
    d[a] = folded(d[y], widths, mode)


@adjoint(folded)
def gathered(y, a, widths, mode):
    d[a] = bordered(d[y], widths, mode)


def window_sums(wide, seed):
    """For each place of a window of the shape of `seed` in `wide`, their inner product."""
    letters = "abcdefgh"[: seed.ndim]
    return np.einsum("..." + letters + "," + letters, sliding_window_view(wide, seed.shape), seed)


# What a library leaves in an overwritten operand has no derivative, and must not be needed.


@adjoint(scrambled, constants=("left",))
def overwritten(y, left, operand):
    require_unused(d[y])
    d[operand] = np.zeros_like(d[y])
