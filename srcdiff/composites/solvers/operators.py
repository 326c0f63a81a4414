"""`LinearOperator`, and the product with whatever an iterative solver takes for a matrix."""

import numpy as np
from scipy.sparse import linalg

from srcdiff.composites.scipy_sparse.arithmetic import is_sparse
from srcdiff.composites.scipy_sparse.dense import as_array
from srcdiff.composites.solvers.common import plain
from srcdiff.ops.models import StandIn, is_active
from srcdiff.rules.callbacks import is_opaque, require_constant
from srcdiff.rules.registry import composite, no_rule_for
from srcdiff.runtime.solvers import krylov
from srcdiff.runtime.solvers.calls import field, plainly
from srcdiff.runtime.solvers.krylov import constant_product

MADE_ELSEWHERE = "This `LinearOperator` was made elsewhere, and reads what needs a derivative."


class Operator(StandIn):
    description = "a `LinearOperator`"
    ndim = 2

    def __init__(self, shape, matvec, rmatvec, dtype):
        self.shape, self.forth, self.back = (shape[0], shape[1]), matvec, rmatvec
        self.dtype = np.zeros(1, dtype).dtype

    def matvec(self, x):
        return np.reshape(np.asarray(self.forth(x)), self.shape[0])

    def rmatvec(self, x):
        if self.back is None:
            raise NotImplementedError("rmatvec is not defined")
        return np.reshape(np.asarray(self.back(x)), self.shape[1])

    def __matmul__(self, x):
        if isinstance(x, Operator) or is_foreign(x):
            other = aslinearoperator(x)
            return Operator(
                (self.shape[0], other.shape[1]),
                lambda v: self.matvec(other.matvec(v)),
                lambda v: other.rmatvec(self.rmatvec(v)),
                np.result_type(self.dtype, other.dtype),
            )
        if np.ndim(x) == 2:
            return np.stack([self.matvec(x[:, j]) for j in range(x.shape[1])], axis=1)
        return self.matvec(x) if np.ndim(x) else self.__rmul__(x)

    dot = matmat = __call__ = __mul__ = __matmul__

    def __rmul__(self, factor):
        if np.ndim(factor):
            no_rule_for(linalg.LinearOperator, "an array on its left")
        return Operator(
            self.shape,
            lambda v: factor * self.matvec(v),
            lambda v: np.conj(factor) * self.rmatvec(v),
            (factor * np.zeros(1, self.dtype)).dtype,
        )

    def __add__(self, x):
        other = aslinearoperator(x)
        return Operator(
            self.shape,
            lambda v: self.matvec(v) + other.matvec(v),
            lambda v: self.rmatvec(v) + other.rmatvec(v),
            np.result_type(self.dtype, other.dtype),
        )

    __radd__ = __add__

    def __neg__(self):
        return self.__rmul__(-1)

    def __sub__(self, x):
        return self + -aslinearoperator(x)

    def __truediv__(self, divisor):
        return self.__rmul__(1.0 / divisor)

    def adjoint(self):
        return Operator(self.shape[::-1], self.rmatvec, self.matvec, self.dtype)

    def transpose(self):
        return Operator(
            self.shape[::-1],
            lambda v: np.conj(self.rmatvec(np.conj(v))),
            lambda v: np.conj(self.matvec(np.conj(v))),
            self.dtype,
        )

    H, T = property(adjoint), property(transpose)

    def __getattr__(self, name):
        if name.startswith("_"):
            raise AttributeError(name)
        no_rule_for(linalg.LinearOperator, "this attribute or method")

    def original(self):
        rows, columns = [np.zeros(length, self.dtype) + 0.0 for length in self.shape]
        back = None if self.back is None else plain(lambda x: self.rmatvec(np.ravel(x)), (), rows)
        forth = plain(lambda x: self.matvec(np.ravel(x)), (), columns)
        return plainly(krylov.operator_of, self.shape, forth, back, self.dtype)


@composite(linalg.LinearOperator)
def operator(shape, matvec, rmatvec=None, matmat=None, dtype=None, rmatmat=None):
    if dtype is None:
        dtype = np.asarray(matvec(np.zeros(shape[1]))).dtype
    return Operator(shape, matvec, rmatvec, dtype)


@composite(linalg.LinearOperator.__new__)
def allocate(cls, *args, **kwargs):
    """For a user's subclass, which is then an object like any other."""
    return object.__new__(cls)


@composite(linalg.LinearOperator.__init__)
def initialise(self, dtype, shape):
    self.dtype, self.shape = None if dtype is None else np.zeros(1, dtype).dtype, tuple(shape)


@composite(linalg.aslinearoperator)
def aslinearoperator(A):
    A = followed(A)
    if not is_opaque(A) and isinstance(A, Operator):
        return A
    shape, dtype = (lengths_of(A), float) if is_foreign(A) else (A.shape, A.dtype)
    return Operator(shape, lambda x: times(A, x), lambda x: times(A, x, True), dtype)


def is_foreign(A):
    """Whether it is an operator of SciPy's own, which is a constant that only it can apply."""
    return is_opaque(A) or isinstance(A, linalg.LinearOperator)


def lengths_of(A):
    return field(field(A, "shape"), 0, 0), field(field(A, "shape"), 1, 0)


def followed(A):
    """A matrix or an operator, with a stand-in for a user's subclass that needs a derivative."""
    if not is_opaque(A) and isinstance(A, linalg.LinearOperator) and is_active(A):
        if not type(A).__module__.startswith("scipy."):
            has_adjoint = type(A)._rmatvec is not linalg.LinearOperator._rmatvec
            return Operator(A.shape, A._matvec, A._rmatvec if has_adjoint else None, A.dtype)
    if is_foreign(A):
        require_constant(A, MADE_ELSEWHERE, "Make the operator inside the function.")
    return A


def for_solver(A):
    return A.original() if not is_opaque(A) and isinstance(A, StandIn) else A


def times(A, x, is_adjoint=False):
    if is_foreign(A):
        like = np.zeros(lengths_of(A)[int(is_adjoint)], x.dtype)
        return constant_product(A, x, is_adjoint, like)
    if isinstance(A, Operator):
        return A.rmatvec(x) if is_adjoint else A @ x
    matrix = A if is_sparse(A) else as_array(A)
    return np.conj(matrix.T @ np.conj(x)) if is_adjoint else matrix @ x


def zero_for(A):
    return 0j if not is_foreign(A) and np.iscomplexobj(np.zeros(1, A.dtype)) else 0.0
