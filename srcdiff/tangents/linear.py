"""The families in which every function is linear, and so is its own tangent."""

import operator

import numpy as np
from numpy import fft
from numpy.lib.stride_tricks import sliding_window_view

from srcdiff.rules.registry import linear
from srcdiff.runtime.arrays import resized
from srcdiff.runtime.numerics.contractions import convolve_part, on_diagonal
from srcdiff.runtime.numerics.fourier import scale_paired

# Products, which are linear in each factor.
for product in (
    *(operator.matmul, np.matmul, np.linalg.matmul, np.matvec, np.vecmat, np.dot, np.vdot),
    *(np.vecdot, np.linalg.vecdot, np.outer, np.linalg.outer, np.cross, np.linalg.cross),
    *(np.tensordot, np.linalg.tensordot, np.inner),
):
    linear(product, "a", "b", separately=True)
linear(np.einsum, "operands", separately=True)
for convolution in (np.convolve, np.correlate, convolve_part):
    linear(convolution, "a", "v", separately=True)

# Diagonals and triangles.
linear(np.tril, "m")
linear(np.triu, "m")
linear(np.diag, "v")
linear(np.diagflat, "v")
linear(np.diagonal, "a")
linear(np.trace, "a")
linear(on_diagonal, "values")

# Joining arrays.
linear(np.concatenate, "arrays")
linear(np.stack, "arrays")
for function in (np.hstack, np.vstack, np.column_stack, np.dstack):
    linear(function, "tup")
linear(np.append, "arr", "values")
linear(np.insert, "arr", "values")
linear(np.delete, "arr")

# Repeating entries.
linear(np.broadcast_to, "array")
linear(np.tile, "A")
linear(np.repeat, "a")
linear(np.resize, "a")
linear(sliding_window_view, "x")

# Discrete Fourier transforms.
for transform in (
    *(fft.fft, fft.ifft, fft.rfft, fft.irfft, fft.hfft, fft.ihfft),
    *(fft.fft2, fft.ifft2, fft.rfft2, fft.irfft2, fft.fftn, fft.ifftn, fft.rfftn, fft.irfftn),
):
    linear(transform, "a")
linear(fft.fftshift, "x")
linear(fft.ifftshift, "x")
linear(resized, "a")
linear(scale_paired, "spectrum")
