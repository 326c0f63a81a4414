"""Sums, products and extremes."""

import numpy as np

from support.samples import sample

sample(np.sum, lambda r: (r.normal(size=(2, 3)),), complex=True, keywords={"axis": 1})
sample(np.max, lambda r: (r.normal(size=(2, 3)),), call=lambda a: (a.max(), a.argmax()))
