"""The discrete cosine and sine transforms."""

from scipy import fft

from srcdiff.rules.registry import linear

linear(fft.dct, "x")
linear(fft.dst, "x")
