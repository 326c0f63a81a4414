"""Products of vectors, matrices and stacks of them."""

import operator

import numpy as np

from srcdiff.rules.registry import linear

for product in (
    *(operator.matmul, np.matmul, np.linalg.matmul, np.matvec, np.vecmat, np.dot, np.vdot),
    *(np.vecdot, np.linalg.vecdot, np.outer, np.linalg.outer, np.cross, np.linalg.cross),
):
    linear(product, "a", "b", separately=True)
linear(np.trace, "a")
