"""The `np.matrix` that the older sparse classes return where the newer ones return an array."""

import numpy as np

from srcdiff.ops.models import Model, StandIn, model
from srcdiff.rules.registry import no_rule_for
from srcdiff.runtime.arrays import stop_gradient


class Matrix(StandIn):
    """Arithmetic, and the ways back to an array."""

    description = "an np.matrix (np.asarray makes it an array)"
    __array_ufunc__ = None

    def __init__(self, array):
        self.A = array

    def original(self):
        return np.asmatrix(stop_gradient(self.A))

    def __array__(self, dtype=None, copy=None):
        return np.array(self.A, dtype) if copy else np.asarray(self.A, dtype)

    @property
    def A1(self):
        return np.ravel(self.A)

    @property
    def T(self):
        return Matrix(self.A.T)

    @property
    def shape(self):
        return self.A.shape

    def flatten(self):
        return Matrix(np.reshape(self.A, (1, -1)))

    ravel = flatten

    def __neg__(self):
        return Matrix(-self.A)

    def __add__(self, other):
        return Matrix(self.A + as_array(other)) if is_dense(other) else NotImplemented

    __radd__ = __add__

    def __sub__(self, other):
        return self + -as_array(other)

    def __rsub__(self, other):
        return -self + other

    def __truediv__(self, other):
        return Matrix(self.A / as_array(other))

    def __rtruediv__(self, other):
        return Matrix(as_array(other) / self.A) if is_dense(other) else NotImplemented

    def __mul__(self, other):
        if not is_dense(other):
            return NotImplemented
        return Matrix(
            np.dot(self.A, np.atleast_2d(as_array(other)) if np.ndim(as_array(other)) else other)
        )

    def __rmul__(self, other):
        return Matrix(np.dot(as_array(other), self.A)) if is_dense(other) else NotImplemented

    def __getitem__(self, index):
        no_rule_for(np.matrix, "indexing (np.asarray makes it an array)")

    def __len__(self):
        return len(self.A)

    def unsupported(self, *others):
        no_rule_for(np.matrix, "this operator (np.asarray makes it an array)")

    __eq__ = __ne__ = __lt__ = __le__ = __gt__ = __ge__ = unsupported
    __abs__ = __pow__ = __mod__ = __floordiv__ = unsupported

    def __getattr__(self, name):
        if name.startswith("_"):
            raise AttributeError(name)
        no_rule_for(np.matrix, "this attribute (np.asarray makes it an array)")


def stand_in(matrix):
    return Matrix(np.asarray(matrix))


def is_dense(value):
    return isinstance(value, (Matrix, np.ndarray, np.number, int, float, complex))


def as_array(value):
    if isinstance(value, Matrix):
        return value.A
    return np.asarray(value) if isinstance(value, np.matrix) else value


def example(cls, dtype, length):
    return np.eye(length, dtype=dtype).view(cls)


model(Model(np.matrix, np.result_type, example, stand_in), np.matrix)
