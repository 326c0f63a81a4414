"""Discrete Fourier transforms.

The adjoint of a transform is its inverse, with the normalisation on the other side. Whatever a
transform cuts off, its adjoint pads, and the other way round.
"""

import numpy as np

from srcdiff.rules.registry import adjoint, d
from srcdiff.runtime.numerics.spectra import resized, scale_paired


def opposite(norm):
    return "ortho" if norm == "ortho" else "backward" if norm == "forward" else "forward"


def transformed_axes(a, s, axes):
    if axes is not None:
        return axes
    return tuple(range(-(np.ndim(a) if s is None else len(s)), 0))


def fitted(spectrum, a, lengths):
    """The template's form of an adjoint that was worked out from the conjugate of `d[y]`."""
    return np.conj(spectrum if lengths is None else resized(spectrum, np.shape(a)))


@adjoint(np.fft.fft)
def fft(y, a, n=None, axis=-1, norm=None):
    d[a] = fitted(np.fft.ifft(np.conj(d[y]), axis=axis, norm=opposite(norm)), a, n)


@adjoint(np.fft.ifft)
def ifft(y, a, n=None, axis=-1, norm=None):
    d[a] = fitted(np.fft.fft(np.conj(d[y]), axis=axis, norm=opposite(norm)), a, n)


@adjoint(np.fft.rfft)
def rfft(y, a, n=None, axis=-1, norm=None):
    length = np.shape(a)[axis] if n is None else n
    seed = scale_paired(np.conj(d[y]), 0.5, length, axis)
    d[a] = fitted(np.fft.irfft(seed, length, axis=axis, norm=opposite(norm)), a, n)


@adjoint(np.fft.irfft)
def irfft(y, a, n=None, axis=-1, norm=None):
    spectrum = np.fft.rfft(d[y], axis=axis, norm=opposite(norm))
    d[a] = fitted(scale_paired(spectrum, 2.0, np.shape(y)[axis], axis), a, n)


@adjoint(np.fft.fft2)
def fft2(y, a, s=None, axes=(-2, -1), norm=None):
    d[a] = fitted(np.fft.ifft2(np.conj(d[y]), axes=axes, norm=opposite(norm)), a, s)


@adjoint(np.fft.ifft2)
def ifft2(y, a, s=None, axes=(-2, -1), norm=None):
    d[a] = fitted(np.fft.fft2(np.conj(d[y]), axes=axes, norm=opposite(norm)), a, s)


@adjoint(np.fft.fftn)
def fftn(y, a, s=None, axes=None, norm=None):
    axes = transformed_axes(a, s, axes)
    d[a] = fitted(np.fft.ifftn(np.conj(d[y]), axes=axes, norm=opposite(norm)), a, s)


@adjoint(np.fft.ifftn)
def ifftn(y, a, s=None, axes=None, norm=None):
    axes = transformed_axes(a, s, axes)
    d[a] = fitted(np.fft.fftn(np.conj(d[y]), axes=axes, norm=opposite(norm)), a, s)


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


@adjoint(np.fft.rfft2)
def rfft2(y, a, s=None, axes=(-2, -1), norm=None):
    d[a] = from_half_spectrum(d[y], a, s, axes, norm)


@adjoint(np.fft.irfft2)
def irfft2(y, a, s=None, axes=(-2, -1), norm=None):
    d[a] = to_half_spectrum(d[y], a, s, axes, norm)


@adjoint(np.fft.rfftn)
def rfftn(y, a, s=None, axes=None, norm=None):
    d[a] = from_half_spectrum(d[y], a, s, transformed_axes(a, s, axes), norm)


@adjoint(np.fft.irfftn)
def irfftn(y, a, s=None, axes=None, norm=None):
    d[a] = to_half_spectrum(d[y], a, s, transformed_axes(a, s, axes), norm)


@adjoint(np.fft.hfft)
def hfft(y, a, n=None, axis=-1, norm=None):
    spectrum = np.fft.ihfft(d[y], axis=axis, norm=opposite(norm))
    d[a] = fitted(scale_paired(spectrum, 2.0, np.shape(y)[axis], axis), a, n)


@adjoint(np.fft.ihfft)
def ihfft(y, a, n=None, axis=-1, norm=None):
    length = np.shape(a)[axis] if n is None else n
    seed = scale_paired(np.conj(d[y]), 0.5, length, axis)
    d[a] = fitted(np.fft.hfft(seed, length, axis=axis, norm=opposite(norm)), a, n)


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
