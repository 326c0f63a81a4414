"""Functions that rearrange the entries of one array."""

import numpy as np

from srcdiff.adjoints.axes import shaped_like
from srcdiff.ir.nodes import Method
from srcdiff.rules.registry import adjoint, constant, d
from srcdiff.runtime.arrays import scatter
from srcdiff.runtime.numerics.layouts import fixed_order, reading_order

constant(fixed_order, reading_order)


@adjoint(np.reshape)
def reshape(y, a, shape, order="C", *, copy=None):
    if order == "C":
        d[a] = np.reshape(d[y], np.shape(a))
    else:
        d[a] = np.reshape(d[y], np.shape(a), order="F" if order == "F" else fixed_order(a, order))


@adjoint(np.ravel, Method("flatten"))
def ravel(y, a, order="C"):
    if order == "C":
        d[a] = shaped_like(d[y], a)
    elif order == "F":
        d[a] = np.reshape(d[y], np.shape(a), order="F")
    else:
        d[a] = shaped_like(scatter(d[y], reading_order(a, order), np.shape(y)), a)


@adjoint(np.expand_dims)
def expand_dims(y, a, axis):
    d[a] = np.squeeze(d[y], tuple(axis) if isinstance(axis, list) else axis)


@adjoint(np.squeeze)
def squeeze(y, a, axis=None):
    d[a] = np.reshape(d[y], np.shape(a))


@adjoint(np.transpose)
def transpose(y, a, axes=None):
    if axes is None or np.ndim(a) < 2:
        d[a] = np.transpose(d[y])
    else:
        d[a] = np.transpose(d[y], inverse(axes, a))


def inverse(axes, a):
    """The permutation that undoes `axes`. Literal axes give a literal."""
    found = []
    for wanted, _ in enumerate(np.shape(a)):
        place = 0
        for position, axis in enumerate(axes):
            place = position if axis % np.ndim(a) == wanted else place
        found.append(place)
    return tuple(found)


@adjoint(np.matrix_transpose)
def matrix_transpose(y, x):
    d[x] = np.matrix_transpose(d[y])


@adjoint(np.swapaxes)
def swapaxes(y, a, axis1, axis2):
    d[a] = np.swapaxes(d[y], axis1, axis2)


@adjoint(np.moveaxis)
def moveaxis(y, a, source, destination):
    d[a] = np.moveaxis(d[y], destination, source)


@adjoint(np.flip)
def flip(y, m, axis=None):
    d[m] = np.flip(d[y], axis)


@adjoint(np.fliplr)
def fliplr(y, m):
    d[m] = d[y][:, ::-1]


@adjoint(np.flipud)
def flipud(y, m):
    d[m] = d[y][::-1]


@adjoint(np.rot90)
def rot90(y, m, k=1, axes=(0, 1)):
    d[m] = np.rot90(d[y], -k, axes)


@adjoint(np.roll)
def roll(y, a, shift, axis=None):
    several = isinstance(shift, (tuple, list))
    d[a] = np.roll(d[y], tuple(map(negated, shift)) if several else negated(shift), axis)


def negated(shift):
    is_unsigned = np.issubdtype(np.result_type(shift), np.unsignedinteger)
    return -np.asarray(shift, np.intp) if is_unsigned else -shift
