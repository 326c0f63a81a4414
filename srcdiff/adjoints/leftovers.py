"""What a library leaves in an overwritten operand has no derivative, and must not be needed."""

import numpy as np

from srcdiff.rules.registry import adjoint, constant, d, tangent_
from srcdiff.runtime.leftovers import leftovers, require_unused, scrambled

constant(leftovers)


@adjoint(scrambled, constants=("left",))
def scrambled_adjoint(y, left, operand):
    require_unused(d[y])
    d[operand] = np.zeros_like(d[y])


@tangent_(scrambled, constants=("left",))
def scrambled_tangent(y, left, operand):
    require_unused(d[operand])
    d[y] = np.zeros_like(d[operand])
