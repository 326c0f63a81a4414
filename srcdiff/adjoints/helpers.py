"""srcdiff's own helpers, so that generated code can be differentiated again."""

import numpy as np

from srcdiff.rules.registry import adjoint, constant, d, elementwise
from srcdiff.runtime import arguments, arrays, heap, own_values, trees
from srcdiff.runtime.arrays import unbroadcast

constant(arrays.survivors)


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
