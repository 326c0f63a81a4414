"""srcdiff's own helpers, so that generated code can be differentiated again."""

import numpy as np

from srcdiff.rules.registry import d, linear, tangent_
from srcdiff.runtime import arguments, arrays, heap, trees
from srcdiff.runtime.leftovers import require_unused, scrambled
from srcdiff.runtime.numerics.borders import bordered, folded

linear(arrays.unreduce, "gradient")
linear(arrays.astype, "value")
linear(trees.cast_like, "value")
linear(arguments.conform_leaf, "given")
linear(heap.distinct, "value")
linear(arrays.scatter, "values")
linear(folded, "a")


@tangent_(arrays.unbroadcast, constants=("like",))
def summed(y, gradient, like):
    # Inside a template, a real `like` would also drop the imaginary part.
    d[y] = arrays.unbroadcast(d[gradient], y)


# The borders of SciPy's filters.


@tangent_(bordered)
def extended(y, a, widths, mode, fill=0):
    d[y] = bordered(d[a], widths, mode)


# What a library leaves in an overwritten operand has no derivative, and must not be needed.


@tangent_(scrambled, constants=("left",))
def overwritten(y, left, operand):
    require_unused(d[operand])
    d[y] = np.zeros_like(d[operand])
