"""srcdiff's own helpers, so that generated code can be differentiated again."""

from srcdiff.rules.registry import linear
from srcdiff.runtime import arguments, arrays, heap, trees

linear(arrays.unbroadcast, "gradient")
linear(arrays.unreduce, "gradient")
linear(arrays.astype, "value")
linear(trees.cast_like, "value")
linear(arguments.conform_leaf, "given")
linear(heap.distinct, "value")
linear(arrays.scatter, "values")
