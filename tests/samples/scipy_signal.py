"""`scipy.signal`. Kernels have an even and an odd length, since their middles differ."""

import numpy as np
from scipy import signal

from support.samples import sample, uniform

SECTIONS = signal.butter(3, 0.3, output="sos")
BOTH = {"wrt": (0, 1), "complex": True}


def pair(first, second):
    return lambda r: (r.normal(size=first), r.normal(size=second))


for function in (signal.convolve, signal.correlate, signal.convolve2d, signal.correlate2d):
    sample(function, pair((4, 5), (2, 3)), keywords={"mode": "same"}, **BOTH)
    options = BOTH | {"complex": function is not signal.correlate2d}
    sample(function, pair((2, 3), (4, 5)), keywords={"mode": "valid"}, **options)
sample(signal.convolve, pair(3, 6), keywords={"mode": "same", "method": "fft"}, **BOTH)
sample(signal.correlate, pair(5, 2), **BOTH)
sample(signal.fftconvolve, pair((4, 5), (1, 2)), keywords={"mode": "same", "axes": 1}, **BOTH)
sample(signal.oaconvolve, pair((4, 5), (2, 3)), **BOTH)
for keywords in ({"boundary": "symm"}, {"mode": "same", "boundary": "wrap"}, {"fillvalue": 0.5}):
    sample(signal.convolve2d, pair((4, 5), (2, 3)), wrt=(0, 1), keywords=keywords)


def filtering(taps, poles, *shapes):
    def make(r):
        a = r.uniform(-0.3, 0.3, poles) + 1.5 * (np.arange(poles) == 0)
        return r.normal(size=taps), a, *(r.normal(size=shape) for shape in shapes)

    return make


sample(signal.lfilter, filtering(2, 3, 6), wrt=(0, 1, 2), complex=True)
sample(signal.lfilter, lambda r: (r.normal(size=3), 2.0, r.normal(size=(2, 5))), wrt=(0, 1, 2))
sample(
    signal.lfilter,
    filtering(4, 2, (5, 2), (3, 2)),
    wrt=(0, 1, 2, 3),
    call=lambda b, a, x, zi: signal.lfilter(b, a, x, 0, zi),
    complex=True,
)
sample(signal.lfilter_zi, filtering(2, 3), wrt=(0, 1))
for padtype in ("odd", "constant"):
    sample(signal.filtfilt, filtering(2, 2, 8), wrt=(0, 1, 2), keywords={"padtype": padtype})
sample(signal.sosfilt, lambda r: (SECTIONS, r.normal(size=(2, 6))), wrt=(1,))
sample(
    signal.sosfilt,
    pair(6, (2, 2)),
    wrt=(0, 1),
    call=lambda x, zi: signal.sosfilt(SECTIONS, x, zi=zi),
)
sample(signal.sosfiltfilt, lambda r: (SECTIONS, r.normal(size=(14, 2)), 0), wrt=(1,))
for keywords in ({"deriv": 1, "delta": 0.5, "axis": 0}, {"mode": "mirror", "axis": 0}):
    keywords |= {"window_length": 5, "polyorder": 2}
    sample(signal.savgol_filter, uniform(-1, 1, (7, 2)), keywords=keywords)
