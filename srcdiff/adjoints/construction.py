"""Functions that copy, convert or fill arrays."""

import numpy as np

from srcdiff.ir.nodes import Method
from srcdiff.rules.registry import adjoint, constant, d
from srcdiff.runtime.arrays import unbroadcast

constant(np.zeros_like, np.ones_like, np.empty_like, np.argmax, np.argmin, np.argsort)


@adjoint(np.array, np.asarray, np.asanyarray, Method("astype"))
def converted(y, a, dtype=None, *, order=None, copy=None):
    d[a] = d[y]


@adjoint(np.copy, Method("copy"))
def copied(y, a, order=None):
    d[a] = d[y]


@adjoint(np.full)
def full(y, shape, fill_value, dtype=None):
    d[fill_value] = unbroadcast(d[y], fill_value)


@adjoint(Method("tolist"))
def tolist(y, a):
    d[a] = np.reshape(d[y], np.shape(a))
