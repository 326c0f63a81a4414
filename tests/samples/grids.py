"""Evenly spaced numbers, and grids."""

import numpy as np

from support.samples import normal, sample, uniform

sample(np.arange, lambda r: (0.3, 2.0, 0.4), wrt=(0, 1, 2))
sample(np.arange, lambda r: (2.5,), call=lambda x: (x * np.arange(x), np.arange(x, 5)))
sample(np.linspace, normal(None, None), wrt=(0, 1), complex=True, keywords={"num": 4})
sample(
    np.linspace,
    normal(2, (3, 1)),
    wrt=(0, 1),
    call=lambda a, b: np.linspace(a, b, 4, endpoint=False, retstep=True, axis=-1),
)
sample(np.logspace, uniform(0.5, 1, None, 2), wrt=(0, 1), keywords={"num": 3, "axis": 1})
sample(np.logspace, uniform(1, 2, 2), call=lambda base: np.logspace(0, base[0], 3, base=base))
sample(np.geomspace, uniform(0.5, 2, 2, None), wrt=(0, 1), complex=True, keywords={"num": 4})
sample(np.ix_, normal(2, 3), wrt=(0, 1), complex=True)
sample(np.ix_, normal(2), call=lambda x: sum(np.ix_(x, [True, False, True], [1, 2])), single=False)
sample(np.meshgrid, normal(2, 3, 4), wrt=(0, 1, 2), complex=True)
sample(np.meshgrid, normal(2, 3), wrt=(0, 1), keywords={"indexing": "ij", "sparse": True})
sample(np.vander, lambda r: (np.array([0.0, 0.7, -1.2]),), complex=True)
sample(np.vander, normal(3), keywords={"N": 4, "increasing": True})
