"""Diagonals and triangles."""

import numpy as np

from srcdiff.rules.registry import linear

linear(np.tril, "m")
linear(np.triu, "m")
linear(np.diag, "v")
linear(np.diagflat, "v")
linear(np.diagonal, "a")
