"""`abs` at its kink, on the tape."""

import numpy as np

from srcdiff.ops.models import is_active
from srcdiff.rules.registry import adjoint, d, elementwise
from srcdiff.runtime.numerics.sides import sided_abs, unknown_slope


@elementwise(sided_abs, constants=("slopes",))
def absolute(y, x, slopes, pushes_forward=False):
    d[x] = d[y] * (np.sign(x) + slopes)
    # A second derivative multiplies two slopes, and 0 * 0 is neither side's. A constant adjoint
    # shows that the function is linear in `y`, so that there is no such product.
    if pushes_forward or is_active(d[y]):
        d[x] = unknown_slope(x, (x == 0) & (slopes == 0), pushes_forward)


@adjoint(unknown_slope, constants=("mask",))
def not_a_number(y, x, mask, always=False):
    # A tangent's adjoint may be 0 just because `abs` is, and then hides the missing product.
    d[x] = np.where(mask & (always | (d[y] != 0)), np.nan, unknown_slope(x, mask, always))
