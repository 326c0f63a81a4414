"""The filters of `scipy.ndimage` that its others are made of."""

import numpy as np
from scipy import ndimage

from srcdiff.rules.registry import d, linear, tangent_
from srcdiff.runtime.arrays import is_zero, stop_gradient
from srcdiff.runtime.numerics.splines import spline_filter_transposed

linear(ndimage.spline_filter1d, "input")
linear(spline_filter_transposed, "seed")


def magnitude(weights):
    """A power of 2 to scale by, since SciPy tests weights for zero and symmetry absolutely."""
    return np.exp2(np.frexp(np.max(np.abs(stop_gradient(weights))))[1])


@tangent_(ndimage.correlate1d)
def correlate1d(y, input, weights, axis=-1, *, mode="reflect", cval=0.0, origin=0):
    if not is_zero(d[input]):
        d[y] = ndimage.correlate1d(d[input], weights, axis, mode=mode, origin=origin)
    if not is_zero(d[weights]):
        size = magnitude(d[weights])
        d[y] = size * ndimage.correlate1d(
            input, d[weights] / size, axis, mode=mode, cval=cval, origin=origin
        )


@tangent_(ndimage.correlate)
def correlate(y, input, weights, *, mode="reflect", cval=0.0, origin=0):
    if not is_zero(d[input]):
        d[y] = ndimage.correlate(d[input], weights, mode=mode, origin=origin)
    if not is_zero(d[weights]):
        size = magnitude(d[weights])
        d[y] = size * ndimage.correlate(
            input, d[weights] / size, mode=mode, cval=cval, origin=origin
        )
