"""`scipy.fft`, by NumPy's transforms and by `dct` and `dst`."""

import numpy as np
from scipy import fft

from srcdiff.adjoints.axes import as_tuple, counting
from srcdiff.adjoints.fourier import opposite
from srcdiff.adjoints.scipy_fft import partner
from srcdiff.rules.registry import composite, no_rule_for, restated


def along_one(function, numpys):
    @restated(function)
    def transform(x, n=None, axis=-1, norm=None, *, workers=None):
        if n == 0:
            no_rule_for(function, "a length of 0")
        return numpys(x, n, axis, norm)


def lengths(s):
    return None if s is None else as_tuple(s)


def chosen_axes(x, s, axes):
    every = counting(np.ndim(x))
    if axes is not None:
        return as_tuple(axes)
    return tuple(every if s is None else every[-len(as_tuple(s)) :])


def along_several(function, numpys, default_axes):
    @restated(function)
    def transform(x, s=None, axes=default_axes, norm=None, *, workers=None):
        axes = chosen_axes(x, s, axes)
        if s is None and function in (fft.irfft2, fft.irfftn) and np.shape(x)[axes[-1]] < 2:
            no_rule_for(function, "a last axis of length 1, without `s`")
        return numpys(x, lengths(s), axes, norm)


for _name in ("fft", "ifft", "rfft", "irfft", "hfft", "ihfft"):
    along_one(getattr(fft, _name), getattr(np.fft, _name))
for _name in ("fft2", "ifft2", "rfft2", "irfft2"):
    along_several(getattr(fft, _name), getattr(np.fft, _name), (-2, -1))
for _name in ("fftn", "ifftn", "rfftn", "irfftn"):
    along_several(getattr(fft, _name), getattr(np.fft, _name), None)


def shifting(function, numpys):
    @composite(function)
    def shift(x, axes=None):
        return numpys(x, axes)


shifting(fft.fftshift, np.fft.fftshift)
shifting(fft.ifftshift, np.fft.ifftshift)


def inverse(function, forward):
    @restated(function)
    def transform(x, type=2, n=None, axis=-1, norm=None, *, workers=None):
        return forward(x, partner(type), n, axis, opposite(norm))


def repeated(function, single):
    @restated(function)
    def transform(x, type=2, s=None, axes=None, norm=None, *, workers=None):
        s = lengths(s)
        for position, axis in enumerate(chosen_axes(x, s, axes)):
            length = None if s is None else np.shape(x)[axis] if s[position] < 0 else s[position]
            x = single(x, type, length, axis, norm)
        return x


inverse(fft.idct, fft.dct)
inverse(fft.idst, fft.dst)
for _name in ("dct", "idct", "dst", "idst"):
    repeated(getattr(fft, f"{_name}n"), getattr(fft, _name))
