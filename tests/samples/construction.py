"""Copies, conversions and filled arrays."""

import numpy as np

from srcdiff.ir.nodes import Method
from support.samples import normal, sample

MATRIX = normal((2, 3))

sample(np.array, MATRIX, complex=True, keywords={"ndmin": 3})
sample(
    np.array,
    normal(None, 2),
    wrt=(0, 1),
    call=lambda c, v: (np.array([[c, 1], v * c]), np.array([c, v[0]], ndmin=2)),
)
sample(np.asarray, normal(None), keywords={"dtype": complex})
sample(np.asanyarray, normal(3), call=lambda v: np.asanyarray([v, v * v]))
sample(np.asarray_chkfinite, MATRIX)
sample(np.ascontiguousarray, MATRIX, call=lambda a: np.ascontiguousarray(a.T))
sample(np.asfortranarray, normal(None), complex=True)
sample(np.require, MATRIX, keywords={"requirements": "F"})
sample(np.astype, MATRIX, call=lambda a: np.astype(a, complex))
sample(Method("astype"), MATRIX, call=lambda a: a.astype(float, copy=False) * (3 * a).astype(int))
sample(np.copy, MATRIX, complex=True)
sample(Method("copy"), MATRIX, keywords={"order": "F"})
sample(Method("tolist"), MATRIX, single=False)
sample(Method("item"), MATRIX, call=lambda a: a.item(4) * a.item(1, 2) * a[:1, :1].item())
sample(Method("view"), MATRIX, complex=True)
sample(Method("view"), normal(4), single=False, call=lambda a: (a.view(complex) ** 2).view(float))
sample(np.full, normal(3), complex=True, call=lambda v: (np.full((2, 3), v), np.full(2, v[0])))
sample(np.full_like, normal((2, 3), None), wrt=(0, 1))
