"""The frequencies of a transform, as functions of the spacing of its samples."""

import numpy as np

from srcdiff.rules.registry import restated


@restated(np.fft.fftfreq)
def fftfreq(n, d=1.0, device=None):
    return np.fft.fftfreq(n) / d


@restated(np.fft.rfftfreq)
def rfftfreq(n, d=1.0, device=None):
    return np.fft.rfftfreq(n) / d
