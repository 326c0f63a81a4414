"""Convolutions and `lfilter`."""

import numpy as np
from scipy import signal

from srcdiff.adjoints.scipy_signal import back, initial, last, lengthened, smeared, unsmeared
from srcdiff.rules.registry import d, linear, tangent_
from srcdiff.runtime.arrays import is_zero

for function in (signal.convolve, signal.fftconvolve, signal.oaconvolve):
    linear(function, "in1", "in2", separately=True)


@tangent_(signal.convolve2d)
def convolve2d(y, in1, in2, mode="full", boundary="fill", fillvalue=0):
    if not is_zero(d[in1]):
        d[y] = signal.convolve2d(d[in1], in2, mode, boundary)
    if not is_zero(d[in2]):
        d[y] = signal.convolve2d(in1, d[in2], mode, boundary, fillvalue)


def convolved(taps, x, axis, delays):
    """The full convolution along time, where either operand may be a zero."""
    if is_zero(taps) or is_zero(x):
        return 0
    return smeared(np.atleast_1d(taps), lengthened(last(x, axis), delays))


@tangent_(signal.lfilter)
def lfilter(y, b, a, x, axis=-1, zi=None):
    below, out = np.atleast_1d(a), y if zi is None else y[0]
    count, delays = x.shape[axis], max(np.size(b), len(below)) - 1
    change = convolved(b, d[x], axis, delays) + convolved(d[b], x, axis, delays)
    change = change - convolved(d[a], out, axis, delays)
    if zi is None:
        d[y] = back(unsmeared(below, change[..., :count]), axis)
    else:
        scaling = 0 if is_zero(d[a]) else np.ravel(d[a])[0]
        start = initial(below[0] * d[zi] + scaling * zi + np.zeros_like(y[1]), x, axis)
        change = change + lengthened(start, count)
        d_out = unsmeared(below, change[..., :count])
        rest = (change - convolved(below, d_out, -1, delays))[..., count:]
        d[y] = back(d_out, axis), (back(rest, axis) - scaling * y[1]) / below[0]
