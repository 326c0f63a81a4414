"""The logarithm of a matrix, and the algebraic Riccati equations. `tangents` shares the helpers."""

import numpy as np
from scipy import linalg

from srcdiff.rules.registry import adjoint, d, no_rule_for
from srcdiff.runtime.arrays import stop_gradient


def logm_along(a, direction):
    """The derivative of a matrix function is a corner of the function of a block matrix."""
    if np.ndim(a) < 2:
        no_rule_for(linalg.logm, "a number in place of a matrix")
    # A direction that is large beside the matrix would cost digits.
    ratio = np.max(np.abs(stop_gradient(direction)), initial=0) / np.max(np.abs(stop_gradient(a)))
    size, order = 2.0 ** (np.frexp(ratio)[1] + 3), a.shape[-1]
    top = np.concatenate([a, direction / size], -1)
    bottom = np.concatenate([np.zeros_like(a), a], -1)
    return size * linalg.logm(np.concatenate([top, bottom], -2))[..., :order, order:]


@adjoint(linalg.logm)
def logm(y, A):
    d[A] = logm_along(A.mT, d[y])


def feedback(function, x, a, b, r, e, s):
    """The optimal gain, and the dynamics under it."""
    if e is not None or s is not None or np.iscomplexobj(x) or x.ndim > 2:
        no_rule_for(function, "`e`, `s`, complex matrices or stacks of them")
    a, b, r = np.atleast_2d(a), np.atleast_2d(b), np.atleast_2d(r)
    if function is linalg.solve_continuous_are:
        gain = np.linalg.solve(r, b.T @ x)
    else:
        gain = np.linalg.solve(r + b.T @ x @ b, b.T @ x @ a)
    return gain, a - b @ gain


def settled(function, dynamics, source):
    """The Lyapunov equation that a Riccati equation becomes, once it is linearised."""
    source = (source + source.T) / 2
    if function is linalg.solve_continuous_are:
        return linalg.solve_continuous_lyapunov(dynamics, -source)
    return linalg.solve_discrete_lyapunov(dynamics, source)


def riccati(function):
    @adjoint(function)
    def equation(x, a, b, q, r, e=None, s=None, balanced=True):
        gain, dynamics = feedback(function, x, a, b, r, e, s)
        weight = settled(function, dynamics, d[x])
        pull = 2 * (x if function is linalg.solve_continuous_are else x @ dynamics) @ weight
        d[a] = np.reshape(pull, np.shape(a))
        d[b] = np.reshape(-pull @ gain.T, np.shape(b))
        d[q] = np.reshape(weight, np.shape(q))
        d[r] = np.reshape(gain @ weight @ gain.T, np.shape(r))


riccati(linalg.solve_continuous_are)
riccati(linalg.solve_discrete_are)
