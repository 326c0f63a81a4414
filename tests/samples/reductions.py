"""Sums, products, moments and extremes, whole and running."""

import numpy as np

from srcdiff.runtime.numerics.scans import recurrence
from support.samples import normal, sample

MASK = np.array([[True, False, True, True], [False, True, True, False], [True, True, False, True]])
MATRIX, CUBE = normal((3, 4)), normal((2, 3, 2))


def with_zeros(r):
    return (r.normal(size=(3, 4)) * MASK,)


for function in (np.sum, np.mean, np.prod, np.var, np.std, np.max, np.min):
    is_analytic = function not in (np.max, np.min)
    sample(function, MATRIX, complex=is_analytic)
    sample(function, CUBE, keywords={"axis": (-1, 0), "keepdims": True})
    sample(function, MATRIX, keywords={"axis": 1}, complex=is_analytic)
for function in (np.mean, np.var, np.std):
    sample(function, MATRIX, keywords={"axis": 0, "where": MASK})
for function in (np.sum, np.prod, np.max, np.logaddexp.reduce, np.hypot.reduce):
    sample(
        function,
        normal((3, 4), None),
        call=lambda a, b, function=function: function(a, 0, where=MASK, initial=b),
        wrt=(0, 1),
    )
sample(np.sum, MATRIX, call=lambda a: (a.sum(0, np.float64), a.sum(()), np.sum([a[0], a[1]])))
sample(np.prod, with_zeros, keywords={"axis": -1})
sample(np.var, MATRIX, keywords={"axis": -1, "correction": 1})
sample(np.var, normal((3, 4), (3, 1)), call=lambda a, b: a.var(1, mean=b), wrt=(0, 1))
sample(np.std, normal(4, None), call=lambda a, b: a.std(ddof=1, mean=b), wrt=(0, 1))
sample(np.amax, MATRIX, call=lambda a: (a.max(), a.argmax(), np.amax(a, 0)))
sample(np.amin, MATRIX)
sample(np.ptp, MATRIX, keywords={"axis": 1})
sample(np.logaddexp.reduce, CUBE, keywords={"axis": None})

for function in (np.cumsum, np.cumprod):
    sample(function, normal(5), complex=True)
    sample(function, with_zeros)
    sample(function, with_zeros, keywords={"axis": 1}, complex=True)
sample(np.cumulative_sum, MATRIX, keywords={"axis": 1, "include_initial": True})
sample(np.cumulative_prod, normal(3), keywords={"include_initial": True})
for ufunc in (np.maximum, np.minimum, np.fmax, np.fmin, np.logaddexp):
    sample(ufunc.accumulate, normal((2, 7)), keywords={"axis": 1})
sample(recurrence, normal((10, 2), (11, 2)), wrt=(0, 1), complex=True)
