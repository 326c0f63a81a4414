"""The filters of `scipy.ndimage` that its others are made of."""

import numpy as np
from scipy import ndimage

from srcdiff.adjoints.axes import is_axis
from srcdiff.adjoints.helpers import window_sums
from srcdiff.rules.registry import adjoint, constant, d, no_rule_for
from srcdiff.runtime.numerics.borders import bordered, folded
from srcdiff.runtime.numerics.splines import source_index, spline_filter_transposed

constant(source_index)


def each_axis(value, rank):
    return tuple(value) if isinstance(value, (list, tuple, np.ndarray)) else (value,) * rank


def reach(length, origin):
    return length // 2 + origin, (length - 1) // 2 - origin


def require_real(function, weights):
    if np.iscomplexobj(weights):
        no_rule_for(function, "complex weights")


@adjoint(ndimage.correlate1d)
def correlate1d(y, input, weights, axis=-1, *, mode="reflect", cval=0.0, origin=0):
    require_real(ndimage.correlate1d, weights)
    along = reach(len(weights), origin)
    widths = tuple([along if is_axis(input, k, axis) else (0, 0) for k, _ in enumerate(y.shape)])
    wide = bordered(d[y], widths, "constant")
    spread = ndimage.convolve1d(wide, weights, axis, mode="constant", origin=origin)
    d[input] = folded(spread, widths, mode)
    d[weights] = np.ravel(window_sums(bordered(input, widths, mode, cval), d[y]))


@adjoint(ndimage.correlate)
def correlate(y, input, weights, *, mode="reflect", cval=0.0, origin=0):
    require_real(ndimage.correlate, weights)
    widths = tuple(map(reach, weights.shape, each_axis(origin, input.ndim)))
    spread = ndimage.convolve(
        bordered(d[y], widths, "constant"), weights, mode="constant", origin=origin
    )
    d[input] = folded(spread, widths, mode)
    d[weights] = window_sums(bordered(input, widths, mode, cval), d[y])


@adjoint(ndimage.spline_filter1d)
def spline_filter1d(y, input, order=3, axis=-1, *, mode="mirror"):
    d[input] = spline_filter_transposed(d[y], order, axis, mode)


@adjoint(spline_filter_transposed)
def transposed(y, seed, order, axis, mode):
    d[seed] = ndimage.spline_filter1d(d[y], order, axis, mode=mode)
