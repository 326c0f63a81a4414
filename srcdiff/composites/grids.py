"""Evenly spaced powers, open meshes, and the frequencies of a Fourier transform."""

import numpy as np

from srcdiff.rules.registry import composite, restated


@composite(np.logspace)
def logspace(start, stop, num=50, endpoint=True, base=10.0, dtype=None, axis=0):
    if np.ndim(base) > 0:
        start, stop, base = np.broadcast_arrays(start, stop, base)
        base = np.expand_dims(base, axis)
    powers = np.power(base, np.linspace(start, stop, num, endpoint, axis=axis))
    return powers if dtype is None else powers.astype(dtype)


def mesh_axis(values):
    if not isinstance(values, np.ndarray) and len(values) == 0:
        return np.zeros(0, np.intp)
    values = np.asarray(values)
    if values.ndim != 1:
        raise ValueError("Cross index must be 1 dimensional")
    return np.flatnonzero(values) if values.dtype == bool else values


@composite(np.ix_)
def open_mesh(*args):
    last = len(args) - 1
    return tuple(
        [
            np.reshape(mesh_axis(values), (1,) * axis + (-1,) + (1,) * (last - axis))
            for axis, values in enumerate(args)
        ]
    )


@restated(np.fft.fftfreq)
def fftfreq(n, d=1.0, device=None):
    return np.fft.fftfreq(n) / d


@restated(np.fft.rfftfreq)
def rfftfreq(n, d=1.0, device=None):
    return np.fft.rfftfreq(n) / d
