"""Functions that rearrange the entries of one array."""

import numpy as np

from srcdiff.rules.registry import linear

for function in (np.reshape, np.ravel, np.transpose, np.expand_dims, np.squeeze):
    linear(function, "a")
linear(np.matrix_transpose, "x")
linear(np.broadcast_to, "array")
