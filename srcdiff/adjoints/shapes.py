"""Functions that rearrange the entries of one array."""

import numpy as np

from srcdiff.ir.nodes import Method
from srcdiff.rules.registry import adjoint, d
from srcdiff.runtime.arrays import unbroadcast


@adjoint(np.reshape)
def reshape(y, a, shape):
    d[a] = np.reshape(d[y], np.shape(a))


@adjoint(np.ravel, Method("flatten"))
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


@adjoint(np.swapaxes)
def swapaxes(y, a, axis1, axis2):
    d[a] = np.swapaxes(d[y], axis1, axis2)


@adjoint(np.moveaxis)
def moveaxis(y, a, source, destination):
    d[a] = np.moveaxis(d[y], destination, source)


@adjoint(np.flip)
def flip(y, m, axis=None):
    d[m] = np.flip(d[y], axis)


@adjoint(np.roll)
def roll(y, a, shift, axis=None):
    d[a] = np.roll(d[y], np.negative(shift) if isinstance(shift, (tuple, list)) else -shift, axis)
