"""Functions that join arrays."""

import numpy as np

from srcdiff.rules.registry import linear

linear(np.concatenate, "arrays")
linear(np.stack, "arrays")
for function in (np.hstack, np.vstack, np.column_stack, np.dstack):
    linear(function, "tup")
linear(np.append, "arr", "values")
linear(np.insert, "arr", "values")
linear(np.delete, "arr")
