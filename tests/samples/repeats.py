"""The helpers for repeated values, which only the compiler's own code calls."""

import numpy as np

from srcdiff.runtime.numerics import matrix_functions, reflections, repeats
from support.matrices import matrices
from support.samples import sample


def in_tiny_units(a):
    """Eigenvalues this small count as close, so the second form is taken."""
    w, v = np.linalg.eigh(1e-7 * a)
    return (v * np.tanh(1e6 * w)) @ v.conj().T


def null_projector(a):
    null = np.linalg.svd(a).U[:, 2:]
    return np.outer(null[:, 0], null[:, 0].conj()) + np.outer(null[:, 1], null[:, 1].conj())


for helper in (repeats.held, matrix_functions.with_change):
    sample(helper, matrices((3, 3)), call=in_tiny_units, complex=True)
sample(repeats.in_use, lambda r: (r.normal(size=3), np.zeros(3)), complex=True)
for helper in (reflections.from_twist, reflections.untwisted):
    sample(helper, matrices((4, 2)), call=null_projector, complex=True)
