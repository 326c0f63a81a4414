"""Products of vectors, matrices and stacks of them."""

import operator

import numpy as np

from srcdiff.adjoints.axes import flattened, shaped_like
from srcdiff.rules.registry import adjoint, d
from srcdiff.runtime.arrays import keep, resized, unbroadcast


@adjoint(operator.matmul, np.matmul, np.linalg.matmul)
def matmul(z, a, b):
    if a.ndim == 1 and b.ndim == 1:
        d[a] = d[z] * b
        d[b] = d[z] * a
    elif b.ndim == 1:
        d[a] = d[z][..., None] * b
        d[b] = d[z] @ a if a.ndim == 2 else unbroadcast(d[z][..., None] * a, b)
    elif a.ndim == 1:
        d[a] = b @ d[z] if b.ndim == 2 else unbroadcast(d[z][..., None, :] * b, a[:, None])[:, 0]
        d[b] = a[:, None] * (d[z] if b.ndim == 2 else d[z][..., None, :])
    elif a.ndim == 2 and b.ndim == 2:
        d[a] = d[z] @ b.T
        d[b] = a.T @ d[z]
    elif b.ndim == 2:
        # One large product, instead of a stack of them and a sum.
        stack = tuple(range(a.ndim - 1))
        d[a] = d[z] @ b.T
        d[b] = np.tensordot(a, d[z], (stack, stack))
    else:
        d[a] = unbroadcast(d[z] @ b.mT, a)
        d[b] = unbroadcast(a.mT @ d[z], b)


@adjoint(np.matvec)
def matvec(z, a, b):
    d[a] = unbroadcast(d[z][..., None] * b[..., None, :], a)
    d[b] = unbroadcast(np.matvec(a.mT, d[z]), b)


@adjoint(np.vecmat)
def vecmat(z, a, b):
    d[a] = unbroadcast(np.conj(np.matvec(b, d[z])), a)
    d[b] = unbroadcast(np.conj(a)[..., None] * d[z][..., None, :], b)


@adjoint(np.vecdot, np.linalg.vecdot)
def vecdot(z, a, b, *, axis=-1, keepdims=False):
    spread = d[z] if keepdims else np.expand_dims(d[z], -1)
    if axis == -1:
        d[a] = unbroadcast(np.conj(spread * b), a)
        d[b] = unbroadcast(spread * np.conj(a), b)
    else:
        # The axis is counted in each operand, before they are broadcast.
        spread = np.moveaxis(spread, axis, -1) if keepdims else spread
        first, second = np.moveaxis(a, axis, -1), np.moveaxis(b, axis, -1)
        d[a] = np.moveaxis(unbroadcast(np.conj(spread * second), first), -1, axis)
        d[b] = np.moveaxis(unbroadcast(spread * np.conj(first), second), -1, axis)


@adjoint(np.vdot)
def vdot(z, a, b):
    d[a] = shaped_like(np.conj(d[z] * flattened(b)), a)
    d[b] = shaped_like(d[z] * np.conj(flattened(a)), b)


@adjoint(np.outer, np.linalg.outer)
def outer(z, a, b):
    d[a] = shaped_like(d[z] @ flattened(b), a)
    d[b] = shaped_like(flattened(a) @ d[z], b)


@adjoint(np.dot)
def dot(z, a, b):
    if np.ndim(a) == 0 or np.ndim(b) == 0:
        d[a] = unbroadcast(d[z] * b, a)
        d[b] = unbroadcast(d[z] * a, b)
    elif a.ndim == 1 and b.ndim == 1:
        d[a] = d[z] * b
        d[b] = d[z] * a
    elif a.ndim == 2 and b.ndim == 2:
        d[a] = d[z] @ b.T
        d[b] = a.T @ d[z]
    elif b.ndim == 1:
        d[a] = d[z][..., None] * b
        d[b] = d[z] @ a if a.ndim == 2 else np.tensordot(d[z], a, a.ndim - 1)
    elif a.ndim == 1 and b.ndim == 2:
        d[a] = b @ d[z]
        d[b] = a[:, None] * d[z]
    else:
        d[a] = np.tensordot(d[z], np.moveaxis(b, -2, -1), b.ndim - 1)
        d[b] = np.moveaxis(np.tensordot(np.moveaxis(a, -1, 0), d[z], a.ndim - 1), 0, -2)


@adjoint(np.trace)
def trace(y, a, offset=0, axis1=0, axis2=1, dtype=None):
    diagonal = np.eye(a.shape[axis1], a.shape[axis2], offset, dtype=bool)
    if a.ndim == 2:
        d[a] = keep(diagonal if axis1 % 2 == 0 else diagonal.T, d[y])
    else:
        d[a] = np.moveaxis(keep(diagonal, d[y][..., None, None]), (-2, -1), (axis1, axis2))


@adjoint(np.linalg.cross)
def cross_in_space(z, a, b, *, axis=-1):
    first, second, seed = moved(a, axis, -1), moved(b, axis, -1), moved(d[z], axis, -1)
    d[a] = moved(unbroadcast(np.linalg.cross(second, seed), first), -1, axis)
    d[b] = moved(unbroadcast(np.linalg.cross(seed, first), second), -1, axis)


@adjoint(np.cross)
def cross(z, a, b, axisa=-1, axisb=-1, axisc=-1, axis=None):
    if axis is not None:
        axisa = axisb = axisc = axis
    first, second = moved(a, axisa, -1), moved(b, axisb, -1)
    if first.shape[-1] == 3 and second.shape[-1] == 3:
        seed = moved(d[z], axisc, -1)
        d_first, d_second = np.cross(second, seed), np.cross(seed, first)
    else:
        # Vectors in the plane have a third component of 0, and two of them give only a third.
        if first.shape[-1] == second.shape[-1]:
            seed = np.expand_dims(d[z], -1) * np.array([0, 0, 1], np.int8)
        else:
            seed = moved(d[z], axisc, -1)
        d_first = np.cross(in_space(second), seed)[..., : first.shape[-1]]
        d_second = np.cross(seed, in_space(first))[..., : second.shape[-1]]
    d[a] = moved(unbroadcast(d_first, first), -1, axisa)
    d[b] = moved(unbroadcast(d_second, second), -1, axisb)


def moved(a, source, destination):
    return a if source == destination else np.moveaxis(a, source, destination)


def in_space(vectors):
    return resized(vectors, (*vectors.shape[:-1], 3))
