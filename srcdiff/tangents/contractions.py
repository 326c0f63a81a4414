"""`einsum`, `tensordot`, `inner` and convolutions."""

import numpy as np

from srcdiff.rules.registry import linear
from srcdiff.runtime.numerics.contractions import convolve_part, on_diagonal

linear(np.einsum, "operands", separately=True)
linear(on_diagonal, "values")
for product in (np.tensordot, np.linalg.tensordot, np.inner):
    linear(product, "a", "b", separately=True)
for convolution in (np.convolve, np.correlate, convolve_part):
    linear(convolution, "a", "v", separately=True)
