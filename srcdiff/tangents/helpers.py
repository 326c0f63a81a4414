"""srcdiff's own helpers, so that generated code can be differentiated again."""

from srcdiff.rules.registry import d, linear, tangent_
from srcdiff.runtime import arguments, arrays, heap, trees

linear(arrays.unreduce, "gradient")
linear(arrays.astype, "value")
linear(trees.cast_like, "value")
linear(arguments.conform_leaf, "given")
linear(heap.distinct, "value")
linear(arrays.scatter, "values")


@tangent_(arrays.unbroadcast, constants=("like",))
def summed(y, gradient, like):
    # Inside a template, a real `like` would also drop the imaginary part.
    d[y] = arrays.unbroadcast(d[gradient], y)
