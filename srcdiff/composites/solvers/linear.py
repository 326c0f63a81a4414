"""Iterative linear algebra, on matrices and on operators."""

import numpy as np
from scipy.sparse import linalg

from srcdiff.composites.scipy_sparse.arithmetic import is_sparse
from srcdiff.composites.scipy_sparse.dense import as_array
from srcdiff.composites.scipy_sparse.matrices import as_sparse
from srcdiff.composites.solvers.common import ESTIMATE, Lifted, floating, plain, root_of, underived
from srcdiff.composites.solvers.operators import Operator, followed, for_solver, times, zero_for
from srcdiff.composites.solvers.trajectories import Trajectory, motion
from srcdiff.ops.models import StandIn
from srcdiff.rules.callbacks import adjoint_of, fastest, is_opaque, may_move, moving_in, setting
from srcdiff.rules.registry import composite, no_rule_for
from srcdiff.runtime.arrays import stop_gradient
from srcdiff.runtime.own_values import with_slope
from srcdiff.runtime.solvers import krylov
from srcdiff.runtime.solvers.calls import field, plainly
from srcdiff.runtime.solvers.flows import Stepping
from srcdiff.runtime.solvers.krylov import Krylov
from srcdiff.runtime.solvers.roots import Jacobian, inverse, stationary


def iterative(solver):
    def solve(A, b, x0=None, *, M=None, callback=None, **options):
        A, b = followed(A), np.ravel(np.asarray(b))
        like = np.zeros(len(b), (b + zero_for(A)).dtype)
        is_residual = solver is linalg.gmres and setting(options.get("callback_type")) != "x"
        matrix, preconditioner = for_solver(A), for_solver(M)
        observer = plain(callback, (), 0.0 if is_residual else like)
        method = fastest(solver)
        result = plainly(method, matrix, b, x0, M=preconditioner, callback=observer, **options)
        shift, status = options.get("shift"), field(result, 1, 0)
        f = Lifted(lambda x: times(A, x) - (b if shift is None else shift * x + b), like)
        is_operator = not is_opaque(A) and isinstance(A, Operator)
        repeat = Krylov(method, None if is_operator else matrix, preconditioner, b, options)
        jacobian = Jacobian(False, 0.0, None, repeat)
        return root_of(field(result, 0, like), f.function, f.args, jacobian, status == 0), status

    return solve


class Incomplete(StandIn):
    """Stands in for the result of `spilu`, which is of use only in a preconditioner."""

    description = "an incomplete factorisation"

    def __init__(self, factors, A):
        self.factors, self.shape, self.entries = factors, A.shape, as_sparse(A).entries

    def original(self):
        return self.factors

    def solve(self, rhs, trans="N"):
        like = np.zeros(np.shape(rhs), np.result_type(rhs, self.entries))
        found = field(plainly(field(self.factors, "solve"), rhs, trans), None, like)
        return underived(
            found, "An incomplete factorisation has no derivative.", (rhs, self.entries)
        )


@composite(linalg.spilu)
def spilu(A, **options):
    return Incomplete(plainly(linalg.spilu, for_solver(A), **options), A)


for each in (linalg.cg, linalg.minres, linalg.gmres, linalg.lgmres, linalg.bicgstab, linalg.cgs):
    composite(each)(iterative(each))


@composite(linalg.lsqr)
def lsqr(A, b, damp=0.0, *, x0=None, **options):
    A = followed(A)
    b = np.ravel(floating(b)) + zero_for(A)
    result = plainly(linalg.lsqr, for_solver(A), b, damp, x0=x0, **options)
    found, status = field(result, 0, b, 1), field(result, 1, 0)
    # It finds the shortest correction to its start.
    start = np.zeros(len(found)) if x0 is None else floating(x0)
    if len(b) >= len(found):
        f = Lifted(lambda x: times(A, times(A, x) - b, True) + damp**2 * (x - start), found)
        x = root_of(found, f.function, f.args, Jacobian())
    else:
        zeros = np.zeros(len(b), b.dtype)
        g = Lifted(lambda y: times(A, start + times(A, y, True)) + damp**2 * y - b, zeros)
        x = found
        if may_move(g.args):
            y = root_of(solution_of(g, zeros), g.function, g.args, Jacobian())
            x = with_slope(found, start + times(A, y, True))
    if status == 3 or status > 5:
        x = underived(found, "`lsqr` has stopped before it converged.", (x,))
    errors = times(A, x) - b
    first = with_slope(field(result, 3, 0.0), np.linalg.norm(errors))
    second = np.linalg.norm(np.concatenate([errors, damp * (x - start)]))
    estimates = [underived(field(result, i, 0.0), ESTIMATE, (x,)) for i in (5, 6, 7)]
    length = with_slope(field(result, 8, 0.0), np.linalg.norm(x - start))
    variances = underived(field(result, 9, 0.0, 1), ESTIMATE, (x,))
    norms = first, with_slope(field(result, 4, 0.0), second)
    return x, status, field(result, 2, 0), *norms, *estimates, length, variances


def solution_of(g, zeros):
    """The root of an affine function with a Hermitian matrix, as a constant."""
    args, b = stop_gradient((zeros, *g.args)), stop_gradient(-g(zeros))
    return inverse(b, adjoint_of(g.function, (0,)), args, Jacobian(), True, None, ())


def eigenpairs(product, mass, values, vectors):
    """The derivatives of some eigenpairs of a symmetric pencil, one pair at a time.

    A value needs no solve. For a vector, its largest entry is held and gives way to the value.
    """
    w, v = np.zeros_like(values), np.zeros_like(vectors)
    for k in range(len(values)):
        found = vectors[:, k].copy()
        is_pin = np.arange(len(found)) == np.argmax(np.abs(found))

        def equations(z, found=found, is_pin=is_pin):
            x = np.where(is_pin, found, z)
            return product(x) - np.sum(np.where(is_pin, z, 0.0)) * mass(x)

        f = Lifted(equations, found)
        z = root_of(np.where(is_pin, values[k], found), f.function, f.args, Jacobian())
        x = np.where(is_pin, found, z)
        quotient = Lifted(lambda x: (x @ product(x)) / (x @ mass(x)), found)
        w[k] = stationary(values[k], quotient.function, x, quotient.args, moving_in(quotient.args))
        v[:, k] = x / np.sqrt(x @ mass(x))
    return w, with_slope(vectors, v)


def complex_eigenpairs(product, mass, values, vectors):
    """Likewise for a Hermitian pencil. The solver chooses each vector's phase at will."""
    quotient = Lifted(
        lambda x: np.real(np.vdot(x, product(x)) / np.vdot(x, mass(x))), vectors[:, 0].copy()
    )
    w, args = np.zeros_like(values), quotient.args
    v = underived(vectors, "A complex eigenvector of `eigsh` has no derivative.", args)
    for k in range(len(values)):
        w[k] = stationary(values[k], quotient.function, v[:, k].copy(), args, moving_in(args))
    return w, v


@composite(linalg.eigsh)
def eigsh(A, k=6, M=None, *, return_eigenvectors=True, Minv=None, OPinv=None, **options):
    A, M = followed(A), followed(M)
    if setting(options.get("mode", "normal")) == "buckling":
        no_rule_for(linalg.eigsh, 'mode="buckling"')
    options |= {"M": for_solver(M), "Minv": for_solver(Minv), "OPinv": for_solver(OPinv)}
    result = plainly(krylov.eigsh, for_solver(A), k, return_eigenvectors, **options)
    values, vectors = field(result, 0, 0.0, 1), field(result, 1, zero_for(A), 2)
    mass = (lambda x: x) if not is_opaque(M) and M is None else (lambda x: times(M, x))
    pairs = complex_eigenpairs if np.iscomplexobj(vectors) else eigenpairs
    w, v = pairs(lambda x: times(A, x), mass, values, vectors)
    return (w, v) if setting(return_eigenvectors) else w


@composite(linalg.svds)
def svds(A, k=6, *, return_singular_vectors=True, **options):
    A = followed(A)
    if np.iscomplexobj(zero_for(A)):
        no_rule_for(linalg.svds, "a complex matrix")
    result = plainly(linalg.svds, for_solver(A), k, **options)
    u, s, vh = field(result, 0, 0.0, 2), field(result, 1, 0.0, 1), field(result, 2, 0.0, 2)
    count = len(u)

    def product(x):
        """A matrix whose eigenvalues are the singular values and their negatives."""
        return np.concatenate([times(A, x[count:]), times(A, x[:count], True)])

    s, both = eigenpairs(product, lambda x: x, s, np.concatenate([u, vh.T]) / np.sqrt(2))
    u, vh = with_slope(u, np.sqrt(2) * both[:count]), with_slope(vh, np.sqrt(2) * both[count:].T)
    wanted = setting(return_singular_vectors)
    if isinstance(wanted, str):
        return (u, s, None) if wanted == "u" else (None, s, vh)
    return (u, s, vh) if wanted else s


@composite(linalg.expm_multiply)
def expm_multiply(A, B, start=None, stop=None, num=None, endpoint=None, **options):
    """The solution of `Y' = A @ Y`."""
    if is_sparse(B):
        no_rule_for(linalg.expm_multiply, "a sparse `B`")
    A = followed(A)
    B = floating(as_array(B) + zero_for(A))
    result = plainly(linalg.expm_multiply, for_solver(A), B, start, stop, num, endpoint, **options)
    is_one = start is None and stop is None and num is None and endpoint is None
    moments = np.ones(1)
    if not is_one:
        moments = np.linspace(start, stop, 50 if num is None else num, endpoint is None or endpoint)
    fixed, y0 = stop_gradient(moments), np.ravel(B)
    f = Lifted(lambda y, t: np.ravel(times(A, np.reshape(y, B.shape))), y0, 0.0)
    how = Stepping(0.0, "DOP853", 1e-11, 1e-13 * (stop_gradient(np.max(np.abs(B))) or 1.0), np.inf)
    trajectory = Trajectory(f, y0, (0.0, fixed[-1]), how, None, "")
    found = field(result, None, np.zeros((len(fixed), len(y0)), np.result_type(y0)))
    y = trajectory.states(found.T, fixed)
    if may_move((moments,)):
        y = trajectory.moved(y, fixed, motion(moments))
    return np.reshape(y.T, B.shape if is_one else (len(fixed), *B.shape))
