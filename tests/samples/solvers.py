"""Solvers. Each primitive is sampled through one of them. `tests/solvers` has whole programs."""

import numpy as np
from scipy import integrate, linalg, optimize, sparse
from scipy.optimize import elementwise
from scipy.sparse import linalg as splinalg

from srcdiff import implicit, solvers
from srcdiff.runtime.solvers import adjoints, calls, flows, integrals, krylov, roots
from support.samples import normal, sample, uniform

TIGHT = {"rtol": 1e-12, "atol": 1e-13}
GRID = np.linspace(0.0, 1.0, 4)
FIXED = splinalg.aslinearoperator(np.array([[3.0, 1.0], [0.0, 2.0]]))


def solver(functions, call, shape=None):
    """One call serves each of the functions, since all of them are in its derivative."""
    for function in functions if isinstance(functions, tuple) else (functions,):
        sample(function, uniform(1, 2, shape), call=call, single=False, iterates=True)


def cubic(x, a):
    return x**3 + x - a


def well(x, a):
    return np.sum(np.cosh(x) - a * x)


def decay(t, y, k):
    return -k * y


def matrix(k):
    return sparse.diags_array(
        [np.full(2, -1.0), 2 * k, np.full(2, -1.0)], offsets=[-1, 0, 1]
    ).tocsr()


def preconditioned(k):
    factors = splinalg.spilu(matrix(k).tocsc())
    inverse = splinalg.LinearOperator((3, 3), factors.solve)
    return splinalg.gmres(matrix(k), k, rtol=1e-14, M=inverse)[0]


class Scaling(splinalg.LinearOperator):
    def __init__(self, factors):
        super().__init__(float, (len(factors), len(factors)))
        self.factors = factors

    def _matvec(self, v):
        return self.factors * v


for method in (
    optimize.brentq,
    optimize.brenth,
    optimize.bisect,
    optimize.ridder,
    optimize.toms748,
):
    solver(method, lambda a, method=method: method(cubic, 0, 2, (a,), xtol=1e-15))
solver((optimize.newton, roots.root), lambda a: optimize.newton(cubic, 1.0, args=(a,), tol=1e-13))
solver(
    optimize.root_scalar, lambda a: optimize.root_scalar(cubic, a, bracket=[0, 2], xtol=1e-15).root
)
solver(optimize.root, lambda a: optimize.root(cubic, np.ones(2), (a,), tol=1e-13).x, 2)
solver((optimize.fsolve, roots.inverse), lambda a: optimize.fsolve(cubic, [1, 1], a, xtol=1e-12), 2)
solver(
    optimize.fixed_point, lambda a: optimize.fixed_point(lambda x: np.cos(x) / a, 0.5, xtol=1e-13)
)
for method in (optimize.newton_krylov, optimize.broyden1, optimize.broyden2):
    solver(
        method, lambda a, method=method: method(lambda x: cubic(x, a), np.ones(2), f_tol=1e-13), 2
    )
# A longer memory than there are unknowns makes SciPy warn.
solver(
    optimize.anderson,
    lambda a: optimize.anderson(lambda x: cubic(x, a), np.ones(2), alpha=-0.3, M=1, f_tol=1e-13),
    2,
)
solver(elementwise.find_root, lambda a: elementwise.find_root(cubic, (0, 2), args=(a,)).x, 2)
solver(solvers.call_solver, implicit(lambda x, a: x**3 - a)(np.cbrt), 3)
sample(roots.beyond_second_order, normal(2), keywords={"order": 0})

solver(
    (optimize.minimize_scalar, roots.stationary),
    lambda a: optimize.minimize_scalar(well, args=(a,), tol=1e-10).fun,
)
solver(optimize.minimize, lambda a: optimize.minimize(well, [1.0], (a,), tol=1e-8).fun)
solver(optimize.Bounds, lambda a: optimize.minimize(well, [0], 9, bounds=optimize.Bounds(0, a)).x)
solver(
    optimize.LinearConstraint,
    lambda a: (
        optimize.minimize(
            well, [0], 9, constraints=optimize.LinearConstraint([2], 0, a), tol=1e-12
        ).x
    ),
)
solver(
    optimize.NonlinearConstraint,
    lambda a: (
        optimize.minimize(
            well, [1], 9, constraints=optimize.NonlinearConstraint(lambda x: x, 0, a), tol=1e-12
        ).x
    ),
)
solver(
    optimize.least_squares,
    lambda a: optimize.least_squares(lambda x: x * GRID - a, [1.0], gtol=1e-14).cost,
)
solver(
    (optimize.curve_fit, calls.underived),
    lambda y: optimize.curve_fit(lambda x, a: a * x, GRID, y, jac=lambda x, a: x[:, None])[0],
    4,
)
solver(optimize.nnls, lambda b: optimize.nnls([[1, -1], [2, 0], [0, -1]], b), 3)

solver((integrate.quad, integrals.integral), lambda a: integrate.quad(well, 0, a, a)[0])
solver(integrate.quad_vec, lambda a: integrate.quad_vec(lambda x: np.sin(a * x), 0, 1)[0], 2)
solver(
    (integrate.dblquad, calls.evaluate),
    lambda a: integrate.dblquad(lambda y, x: a * x * y, 0, a, 0, lambda x: a * x)[0],
)
solver(
    integrate.tplquad, lambda a: integrate.tplquad(lambda z, y, x: a * a * z, 0, 1, 0, 1, 0, 1)[0]
)
solver(integrate.nquad, lambda a: integrate.nquad(well, [(0, a)], (a,))[0])
solver(
    (integrate.solve_ivp, flows.flow),
    lambda k: integrate.solve_ivp(decay, (0, 1), [k], "DOP853", GRID, args=(k,), **TIGHT).y,
)
solver(
    (integrate.odeint, adjoints.flow_adjoint),
    lambda k: integrate.odeint(decay, k, GRID, (k,), tfirst=True, **TIGHT),
)

for name in ("cg", "cgs", "minres", "gmres", "lgmres", "bicgstab"):
    method = getattr(splinalg, name)
    solver(method, lambda k, method=method: method(matrix(k), k, rtol=1e-14)[0], 3)
solver(splinalg.lsqr, lambda k: splinalg.lsqr(matrix(k), k, atol=1e-15, btol=1e-15)[0], 3)
solver(splinalg.LinearOperator, lambda k: splinalg.LinearOperator((2, 2), lambda v: k * v) @ k, 2)
solver(splinalg.spilu, preconditioned, 3)
solver(
    (splinalg.LinearOperator.__new__, splinalg.LinearOperator.__init__),
    lambda k: splinalg.cg(Scaling(k), k * k, rtol=1e-14)[0],
    2,
)
solver(splinalg.aslinearoperator, lambda k: splinalg.aslinearoperator(matrix(k)).rmatvec(k), 3)
solver(krylov.constant_product, lambda b: splinalg.gmres(FIXED, b, rtol=1e-14)[0], 2)
solver(splinalg.eigsh, lambda k: splinalg.eigsh(matrix(k), 1, v0=np.ones(3))[0], 3)
solver(splinalg.svds, lambda k: splinalg.svds(matrix(k), 1, v0=np.ones(3))[1], 3)
solver(splinalg.expm_multiply, lambda k: splinalg.expm_multiply(-matrix(k), k), 3)
for method in (linalg.solve_continuous_are, linalg.solve_discrete_are):
    solver(method, lambda a, method=method: method(a / 4, np.ones((2, 1)), np.eye(2), 1.0), (2, 2))
