"""The `np.matrix` that the older sparse classes return where the newer ones return an array."""

import numpy as np

from srcdiff.infer.models import StandIn
from srcdiff.rules.registry import no_rule_for
from srcdiff.runtime.arrays import stop_gradient


class Matrix(StandIn):
    """Only the ways back to an array, since `*` and indexing mean other things here."""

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

    def __getitem__(self, index):
        no_rule_for(np.matrix, "indexing (np.asarray makes it an array)")

    def __getattr__(self, name):
        if name.startswith("_"):
            raise AttributeError(name)
        no_rule_for(np.matrix, "this attribute (np.asarray makes it an array)")


def as_array(value):
    return value.A if isinstance(value, Matrix) else value
