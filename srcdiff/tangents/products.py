"""Products of vectors, matrices and stacks of them."""

import operator

import numpy as np

from srcdiff.rules.registry import linear

for product in (operator.matmul, np.matmul, np.outer, np.dot):
    linear(product, "a", "b", separately=True)
linear(np.trace, "a")
