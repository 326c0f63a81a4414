"""The discrete cosine and sine transforms."""

import numpy as np
from scipy import fft

from srcdiff.rules.registry import adjoint, d
from srcdiff.runtime.arrays import resized


def partner(type):
    """The type that has the transposed kernel."""
    return 5 - type if type in (2, 3) else type


def counts(function, type, like, axis):
    """Without `norm="ortho"`, a transform counts the entries at some ends only half."""
    length = like.shape[axis]
    place = np.arange(length)[(..., *(None,) * (like.ndim - 1 - axis % like.ndim))]
    first = function is fft.dct and type in (1, 3)
    final = type == (1 if function is fft.dct else 3)
    return 1 - 0.5 * ((first & (place == 0)) | (final & (place == length - 1)))


def real_transform(function):
    @adjoint(function)
    def transform(y, x, type=2, n=None, axis=-1, norm=None, *, workers=None):
        if norm == "ortho":
            share = function(d[y], partner(type), None, axis, norm)
        else:
            seed = d[y] / counts(function, partner(type), y, axis)
            share = counts(function, type, y, axis) * function(
                seed, partner(type), None, axis, norm
            )
        d[x] = share if n is None else resized(share, x.shape)


real_transform(fft.dct)
real_transform(fft.dst)
