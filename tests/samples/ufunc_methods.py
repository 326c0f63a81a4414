"""`reduce`, `accumulate`, `reduceat`, `outer` and `at`. Ufuncs share each definition."""

import numpy as np

from srcdiff.runtime.numerics.order_statistics import extremes_at
from support.samples import normal, sample, uniform

MATRIX = normal((3, 4))


def applied_at(ufunc, index):
    def call(a, *b):
        a = a.copy()
        ufunc.at(a, index, *b)
        return a

    return call


for ufunc in (np.add, np.multiply, np.maximum, np.fmin, np.subtract, np.hypot):
    sample(ufunc.reduce, MATRIX)
sample(np.add.reduce, normal(3, 3), call=lambda a, b: np.add.reduce([a, b, a * b]), wrt=(0, 1))
sample(np.minimum.reduce, MATRIX, keywords={"axis": None, "initial": 9.0})
sample(np.logaddexp2.reduce, normal((2, 3, 2)), keywords={"axis": (0, 2), "keepdims": True})
sample(np.divide.reduce, uniform(1, 2, 3), keywords={"initial": 2.0}, complex=True)
for ufunc in (np.add, np.multiply, np.subtract):
    sample(ufunc.accumulate, MATRIX, keywords={"axis": -1}, complex=True)
sample(np.hypot.accumulate, normal(4))
for ufunc in (np.add, np.maximum, np.subtract):
    sample(ufunc.reduceat, lambda r: (*MATRIX(r), [0, 3, 1]), keywords={"axis": 1})
for ufunc in (np.subtract, np.multiply, np.maximum):
    sample(ufunc.outer, normal(3, (2, 2)), wrt=(0, 1))
for ufunc in (np.add, np.subtract, np.multiply, np.maximum):
    sample(ufunc.at, normal((3, 2), (4, 1)), call=applied_at(ufunc, [0, 2, 0, 0]), wrt=(0, 1))
sample(
    np.minimum.at, normal((3, 2), None), call=applied_at(np.minimum, np.s_[1:, [0, 0]]), wrt=(0, 1)
)
sample(
    extremes_at,
    lambda r: (r.normal(size=3), np.array([2, 2, 0]), r.normal(size=3), "fmin"),
    wrt=(0, 2),
)
sample(np.square.at, normal(3), call=applied_at(np.square, [0, 2, 0]))
