"""Functions of complex numbers whose tangent is not spelled like their adjoint."""

import numpy as np

from srcdiff.adjoints.complex_parts import inverse_or_zero
from srcdiff.rules.registry import d, tangent_


@tangent_(np.sign)
def sign(y, x):
    if np.iscomplexobj(x):
        d[y] = 1j * y * np.imag(d[x] * inverse_or_zero(x))
