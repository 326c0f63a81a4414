"""Functions that join arrays."""

import numpy as np

from srcdiff.rules.registry import linear

linear(np.concatenate, "arrays")
linear(np.stack, "arrays")
