"""Discrete Fourier transforms.

The adjoint of a transform is its inverse, with the normalisation on the other side. Whatever a
transform cuts off, its adjoint pads, and the other way round.
"""

import numpy as np

from srcdiff.rules.registry import adjoint, d
from srcdiff.runtime.arrays import resized
from srcdiff.runtime.numerics.fourier import scale_paired


def opposite(norm):
    return "ortho" if norm == "ortho" else "backward" if norm == "forward" else "forward"


def transformed_axes(a, s, axes):
    if axes is not None:
        return axes
    return tuple(range(-(np.ndim(a) if s is None else len(s)), 0))


def fitted(spectrum, a, lengths):
    """Undo the conjugation of `d[y]`, and any cutting or padding of `a` to `lengths`."""
    return np.conj(spectrum if lengths is None else resized(spectrum, np.shape(a)))


def define_complex(transform, inverse):
    @adjoint(transform)
    def along_one(y, a, n=None, axis=-1, norm=None):
        d[a] = fitted(inverse(np.conj(d[y]), axis=axis, norm=opposite(norm)), a, n)


def define_complex_over_axes(transform, inverse, default_axes):
    @adjoint(transform)
    def along_several(y, a, s=None, axes=default_axes, norm=None):
        axes = transformed_axes(a, s, axes)
        d[a] = fitted(inverse(np.conj(d[y]), axes=axes, norm=opposite(norm)), a, s)


def define_real(to_half, to_real):
    """A transform from real numbers to half of their spectrum, and its inverse."""

    @adjoint(to_half)
    def of_reals(y, a, n=None, axis=-1, norm=None):
        length = np.shape(a)[axis] if n is None else n
        seed = scale_paired(np.conj(d[y]), 0.5, length, axis)
        d[a] = fitted(to_real(seed, length, axis=axis, norm=opposite(norm)), a, n)

    @adjoint(to_real)
    def of_half(y, a, n=None, axis=-1, norm=None):
        spectrum = to_half(d[y], axis=axis, norm=opposite(norm))
        d[a] = fitted(scale_paired(spectrum, 2.0, np.shape(y)[axis], axis), a, n)


def define_real_over_axes(to_half, to_real, default_axes):
    """The same along several axes, of which only the last is halved."""

    @adjoint(to_half)
    def of_reals(y, a, s=None, axes=default_axes, norm=None):
        d[a] = from_half_spectrum(d[y], a, s, transformed_axes(a, s, axes), norm)

    @adjoint(to_real)
    def of_half(y, a, s=None, axes=default_axes, norm=None):
        d[a] = to_half_spectrum(d[y], a, s, transformed_axes(a, s, axes), norm)


def from_half_spectrum(seed, a, s, axes, norm):
    last = axes[-1]
    length = np.shape(a)[last] if s is None or s[-1] is None or s[-1] == -1 else s[-1]
    seed = scale_paired(np.conj(seed), 0.5, length, last)
    if len(axes) > 1:
        seed = np.fft.ifftn(seed, axes=axes[:-1], norm=opposite(norm))
    return fitted(np.fft.irfft(seed, length, axis=last, norm=opposite(norm)), a, s)


def to_half_spectrum(seed, a, s, axes, norm):
    spectrum = np.fft.rfftn(seed, axes=axes, norm=opposite(norm))
    return fitted(scale_paired(spectrum, 2.0, np.shape(seed)[axes[-1]], axes[-1]), a, s)


define_complex(np.fft.fft, np.fft.ifft)
define_complex(np.fft.ifft, np.fft.fft)
define_complex_over_axes(np.fft.fft2, np.fft.ifft2, (-2, -1))
define_complex_over_axes(np.fft.ifft2, np.fft.fft2, (-2, -1))
define_complex_over_axes(np.fft.fftn, np.fft.ifftn, None)
define_complex_over_axes(np.fft.ifftn, np.fft.fftn, None)
define_real(np.fft.rfft, np.fft.irfft)
define_real(np.fft.ihfft, np.fft.hfft)
define_real_over_axes(np.fft.rfft2, np.fft.irfft2, (-2, -1))
define_real_over_axes(np.fft.rfftn, np.fft.irfftn, None)


@adjoint(np.fft.fftshift)
def fftshift(y, x, axes=None):
    d[x] = np.fft.ifftshift(d[y], axes)


@adjoint(np.fft.ifftshift)
def ifftshift(y, x, axes=None):
    d[x] = np.fft.fftshift(d[y], axes)


@adjoint(resized)
def cut_or_padded(y, a, shape):
    d[a] = resized(d[y], np.shape(a))


@adjoint(scale_paired)
def scaled(y, spectrum, factor, n, axis):
    d[spectrum] = scale_paired(d[y], factor, n, axis)
