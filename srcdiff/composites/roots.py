"""The root of an equation, with the derivatives of the implicit function theorem.

The solver runs on constants. Steps of the chord method follow, `x - solve(jacobian, residual(x))`,
with the residual's value taken out. So they leave the solution as it is, and each makes one more
order of its derivatives right, in the arguments and in whatever else the residual reads.
"""

import numpy as np

from srcdiff.runtime.arrays import astype, stop_gradient
from srcdiff.runtime.own_values import with_slope
from srcdiff.runtime.roots import beyond_second_order, compiled_rules, inverse


def root(solver, linearise, residual, /, *args, **kwargs):
    found = linearise(args, kwargs, compiled_rules())
    solution, system = found[0], found[1]
    first = change_in(residual(solution, *args, **kwargs))
    nearer = moved(solution, inverse(first + beyond_second_order(first, 0), system))
    second = change_in(residual(nearer, *args, **kwargs))
    # The steps are zeros, unless one entry's infinity has made NaN of them all.
    return with_slope(solution, moved(nearer, inverse(second, system)))


def change_in(residual):
    """Zeros that have the residual's derivatives."""
    vector = np.ravel(residual)
    return vector - stop_gradient(vector)


def moved(solution, step):
    if isinstance(solution, np.ndarray):
        return solution - astype(np.reshape(step, np.shape(solution)), solution)
    return solution - float(step[0])
