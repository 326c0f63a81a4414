"""srcdiff's own helpers, which second derivatives meet in generated code."""

import numpy as np

from srcdiff.ir import syntax
from srcdiff.runtime import arguments, arrays, care, heap, leftovers, own_values, trees
from srcdiff.runtime.numerics import kinks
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
sample(own_values.tied, normal(3), call=lambda x: own_values.with_slope(np.exp(x), np.e**x))
sample(arrays.scatter, lambda r: (r.normal(size=3), np.array([1, 3, 1])), keywords={"shape": (4,)})
sample(arrays.keep, lambda r: (np.array([True, False, True]), *MATRIX(r)), wrt=(1,), complex=True)
sample(syntax.select, lambda r: (False, r.normal(), r.normal()), wrt=(1, 2), single=False)
for function in (arrays.divide, arrays.power, syntax.float_divide):
    sample(function, uniform(1, 2, None, None), wrt=(0, 1), single=False)
sample(arrays.real_power, uniform(1, 2, None, None), wrt=(0, 1), single=False)

SOME = np.array([True, False, True])
sample(care.spared, lambda r: (SOME, *MATRIX(r)), wrt=(1,), complex=True)
sample(care.still, lambda r: (np.zeros(3, bool), *MATRIX(r)), wrt=(1,))
for function in (care.finite_part, kinks.abs_from_above, kinks.abs_from_below):
    sample(function, MATRIX)
for function in (kinks.maximum_or_first, kinks.minimum_or_first):
    sample(function, normal((2, 3), 3), wrt=(0, 1))
for function in (kinks.root_of_squares, kinks.divisor):
    sample(function, uniform(1, 2, 3))
# Its rule refuses any derivative but zero, so only constants can be sampled.
sample(
    leftovers.scrambled, normal(3), call=lambda x: x * leftovers.scrambled(np.ones(3), np.ones(3))
)

# `abs` at its kink, on the tape.
sample(kinks.sided_abs, normal(3), keywords={"slopes": 0.0})
sample(kinks.unknown_slope, normal(3), keywords={"mask": False})
