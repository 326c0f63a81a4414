"""Functions that rearrange the entries of one array."""

import numpy as np

from srcdiff.rules.registry import adjoint, d
from srcdiff.runtime.arrays import unbroadcast


@adjoint(np.reshape)
def reshape(y, a, shape):
    d[a] = np.reshape(d[y], np.shape(a))


@adjoint(np.ravel)
def ravel(y, a):
    d[a] = np.reshape(d[y], np.shape(a))


@adjoint(np.transpose)
def transpose(y, a, axes=None):
    if axes is None:
        d[a] = np.transpose(d[y])
    else:
        d[a] = np.transpose(d[y], np.argsort(np.asarray(axes) % np.ndim(a)))


@adjoint(np.matrix_transpose)
def matrix_transpose(y, x):
    d[x] = np.matrix_transpose(d[y])


@adjoint(np.expand_dims)
def expand_dims(y, a, axis):
    d[a] = np.squeeze(d[y], axis)


@adjoint(np.squeeze)
def squeeze(y, a, axis=None):
    d[a] = np.reshape(d[y], np.shape(a))


@adjoint(np.broadcast_to)
def broadcast_to(y, array, shape):
    d[array] = unbroadcast(d[y], array)
