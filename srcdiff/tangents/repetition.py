"""Functions that repeat entries."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from srcdiff.rules.registry import linear

linear(np.broadcast_to, "array")
linear(np.tile, "A")
linear(np.repeat, "a")
linear(np.resize, "a")
linear(sliding_window_view, "x")
