"""Ordering, sets and picking by index."""

import numpy as np

from srcdiff.ir.nodes import Method
from support.samples import normal, sample

MATRIX, BLOCK = normal((3, 4)), normal((2, 3, 4))

sample(np.sort, MATRIX, complex=True, keywords={"axis": 0})
sample(np.sort, MATRIX, keywords={"axis": None})
sample(np.sort_complex, normal(4), complex=True)
sample(np.partition, normal((2, 40)), keywords={"kth": 7})
sample(np.unique, normal(3), call=lambda v: np.unique(np.tile(v, 2), return_counts=True))
sample(np.unique, MATRIX, keywords={"axis": 1})
for function in (np.unique_values, np.unique_all, np.unique_counts, np.unique_inverse):
    sample(function, MATRIX)
sample(np.union1d, normal(5), call=lambda v: np.union1d(v[:3], v[2:]))
sample(np.intersect1d, normal(5), call=lambda v: np.intersect1d(v[:4], v[2:]))
sample(np.setdiff1d, normal(5), call=lambda v: np.setdiff1d(v[:4], v[2:]))
sample(np.setxor1d, normal(5), call=lambda v: np.setxor1d(v[:3], v[2:]))

sample(np.take, MATRIX, complex=True, keywords={"indices": [[7, 0], [7, -1]]})
sample(np.take, BLOCK, keywords={"indices": [[4, -5], [1, 1]], "axis": -2, "mode": "wrap"})
sample(np.take, MATRIX, call=lambda a: (a.take([9, -2], 1, mode="clip"), a.take(1, 0), a.take(3)))
sample(
    np.take_along_axis,
    MATRIX,
    complex=True,
    keywords={"indices": np.array([[3, 3], [0, 2], [1, 0]]), "axis": 1},
)
sample(np.compress, MATRIX, call=lambda a: np.compress([True, False, True], a, axis=0))
sample(Method("compress"), MATRIX, keywords={"condition": [0, 1, 1, 0, 1]})
sample(np.extract, MATRIX, call=lambda a: np.extract(a > 0, a))
sample(
    np.choose,
    normal((3, 4), None),
    wrt=(0, 1),
    call=lambda a, c: (
        np.choose([[2], [1]], [a[0], c, a[1]]),
        np.array([4, 0, -1, 2]).choose(a, mode="wrap"),
    ),
)
