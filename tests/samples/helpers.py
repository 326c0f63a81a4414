"""srcdiff's own helpers, which second derivatives meet in generated code."""

import numpy as np

from srcdiff.ir import syntax
from srcdiff.runtime import arguments, arrays, heap, trees
from support.samples import normal, sample, uniform

MATRIX = normal((2, 3))

sample(arrays.unbroadcast, normal((4, 2, 3), (2, 1)), complex=True)
sample(arrays.unbroadcast, normal((2, 1), (2, 3)))
sample(arrays.unreduce, normal(2, (2, 3)), keywords={"axis": 1}, complex=True)
sample(arrays.unreduce, normal((1, 3), (2, 3)), keywords={"axis": 0, "keepdims": True})
sample(arrays.astype, normal(3, 3), complex=True)
sample(trees.cast_like, normal(3, 3))
sample(arguments.conform_leaf, normal(3, 3), keywords={"what": "the seed"})
sample(heap.distinct, normal(None), single=False)
sample(arrays.scatter, lambda r: (r.normal(size=3), np.array([1, 3, 1])), keywords={"shape": (4,)})
sample(arrays.keep, lambda r: (np.array([True, False, True]), *MATRIX(r)), wrt=(1,), complex=True)
sample(syntax.select, lambda r: (False, r.normal(), r.normal()), wrt=(1, 2), single=False)
for function in (arrays.divide, arrays.power, syntax.float_divide):
    sample(function, uniform(1, 2, None, None), wrt=(0, 1), single=False)
