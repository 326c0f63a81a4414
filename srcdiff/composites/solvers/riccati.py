"""Algebraic Riccati equations. SciPy takes `q` and `r` to be Hermitian."""

import numpy as np
from scipy import linalg

from srcdiff.composites.solvers.common import Lifted, floating, root_of
from srcdiff.rules.registry import composite, no_rule_for
from srcdiff.runtime.solvers.calls import field, plainly
from srcdiff.runtime.solvers.roots import Jacobian


def flipped(a):
    return np.conj(a.T) if np.iscomplexobj(a) else a.T


def riccati(solver, equation, a, b, q, r, e, s, balanced):
    result = plainly(solver, a, b, q, r, e, s, balanced)
    a, b, q, r = [np.atleast_2d(floating(each)) for each in (a, b, q, r)]
    if max(a.ndim, b.ndim, q.ndim, r.ndim, np.ndim(e), np.ndim(s)) > 2:
        no_rule_for(solver, "a stack of matrices")
    e = np.eye(len(a)) if e is None else np.atleast_2d(floating(e))
    s = np.zeros(b.shape) if s is None else np.atleast_2d(floating(s))
    found = field(result, None, np.zeros(a.shape, np.result_type(a, b, q, r, e, s)))
    q, r = (q + flipped(q)) / 2, (r + flipped(r)) / 2
    f = Lifted(lambda x: equation(x, a, b, r, e, s) + q, found)
    return root_of(found, f.function, f.args, Jacobian())


def continuous(x, a, b, r, e, s):
    gain = np.linalg.solve(r, flipped(b) @ x @ e + flipped(s))
    return flipped(e) @ x @ a + flipped(a) @ x @ e - (flipped(e) @ x @ b + s) @ gain


def discrete(x, a, b, r, e, s):
    gain = np.linalg.solve(r + flipped(b) @ x @ b, flipped(b) @ x @ a + flipped(s))
    return flipped(a) @ x @ a - flipped(e) @ x @ e - (flipped(a) @ x @ b + s) @ gain


@composite(linalg.solve_continuous_are)
def solve_continuous_are(a, b, q, r, e=None, s=None, balanced=True):
    return riccati(linalg.solve_continuous_are, continuous, a, b, q, r, e, s, balanced)


@composite(linalg.solve_discrete_are)
def solve_discrete_are(a, b, q, r, e=None, s=None, balanced=True):
    return riccati(linalg.solve_discrete_are, discrete, a, b, q, r, e, s, balanced)
