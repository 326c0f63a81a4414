"""The borders of filters."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from srcdiff.rules.registry import adjoint, d
from srcdiff.runtime.numerics.borders import bordered, folded


@adjoint(bordered)
def extended(y, a, widths, mode, fill=0):
    d[a] = folded(d[y], widths, mode)


@adjoint(folded)
def gathered(y, a, widths, mode):
    d[a] = bordered(d[y], widths, mode)


def window_sums(wide, seed):
    """For each place of a window of the shape of `seed` in `wide`, their inner product."""
    letters = "abcdefgh"[: seed.ndim]
    return np.einsum("..." + letters + "," + letters, sliding_window_view(wide, seed.shape), seed)
