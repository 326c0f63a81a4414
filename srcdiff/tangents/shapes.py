"""Functions that rearrange the entries of one array."""

import numpy as np

from srcdiff.ir.nodes import Method
from srcdiff.rules.registry import linear

for function in (np.reshape, np.ravel, np.transpose, np.expand_dims, np.squeeze):
    linear(function, "a")
linear(np.matrix_transpose, "x")
linear(np.broadcast_to, "array")
for function in (np.swapaxes, np.moveaxis, np.roll, Method("flatten")):
    linear(function, "a")
linear(np.flip, "m")
