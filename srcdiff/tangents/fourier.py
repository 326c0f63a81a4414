"""Discrete Fourier transforms."""

from numpy import fft

from srcdiff.rules.registry import linear
from srcdiff.runtime.numerics.spectra import resized, scale_paired

for transform in (
    *(fft.fft, fft.ifft, fft.rfft, fft.irfft, fft.hfft, fft.ihfft),
    *(fft.fft2, fft.ifft2, fft.rfft2, fft.irfft2, fft.fftn, fft.ifftn, fft.rfftn, fft.irfftn),
):
    linear(transform, "a")
linear(fft.fftshift, "x")
linear(fft.ifftshift, "x")
linear(resized, "a")
linear(scale_paired, "spectrum")
