"""Discrete Fourier transforms."""

from numpy import fft

from srcdiff.runtime.arrays import resized
from srcdiff.runtime.numerics.fourier import scale_paired
from support.matrices import normal
from support.samples import sample

TAKE_REALS = (fft.rfft, fft.ihfft, fft.rfft2, fft.rfftn)


def transform(function, shape, /, **keywords):
    sample(function, normal(shape), complex=function not in TAKE_REALS, keywords=keywords)


for function in (fft.fft, fft.ifft, fft.rfft, fft.irfft, fft.hfft, fft.ihfft):
    transform(function, (4,))
    transform(function, (5, 2), n=3, axis=0, norm="forward")
transform(fft.rfft, (3,), n=6, norm="ortho")
transform(fft.irfft, (3,), n=7, norm="ortho")
for function in (fft.fft2, fft.ifft2, fft.rfft2, fft.irfft2):
    transform(function, (2, 3, 4), s=(4, 3))
    transform(function, (2, 3, 4), axes=None)
for function in (fft.fftn, fft.ifftn, fft.rfftn, fft.irfftn):
    transform(function, (3, 4))
    transform(function, (3, 2, 4), s=(5, -1), axes=(2, 0), norm="ortho")
transform(fft.fftshift, (3, 5))
transform(fft.ifftshift, (3, 5), axes=1)
transform(resized, (2, 3), shape=(3, 2))
transform(scale_paired, (4, 2), factor=2.0, n=6, axis=0)
sample(fft.fftfreq, lambda r: (5, 0.3), wrt=(1,))
sample(fft.rfftfreq, lambda r: (6, 0.3), wrt=(1,))
