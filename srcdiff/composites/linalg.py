"""Linear algebra that is a few simpler operations."""

import numpy as np

from srcdiff.adjoints.linalg import dagger, to_triangle
from srcdiff.rules.registry import composite, no_rule_for, restated
from srcdiff.runtime.numerics.matrices import cholesky_adjoint, lower_half, lower_inverse
from srcdiff.runtime.own_values import own_value, with_slope


@composite(cholesky_adjoint)
def closed_form(lower, seed):
    inverse = lower_inverse(lower)
    return to_triangle(dagger(inverse) @ lower_half(dagger(lower) @ seed) @ inverse, False)


@composite(np.kron)
def kron(a, b):
    a, b = np.asarray(a), np.asarray(b)
    first = (1,) * (b.ndim - a.ndim) + a.shape
    second = (1,) * (a.ndim - b.ndim) + b.shape
    outer, inner, shape = [], [], []
    for axis in range(len(first)):
        outer += [first[axis], 1]
        inner += [1, second[axis]]
        shape.append(first[axis] * second[axis])
    return (a.reshape(*outer) * b.reshape(*inner)).reshape(*shape) if shape else a * b


@composite(np.linalg.trace)
def trace(x, /, *, offset=0, dtype=None):
    return np.trace(x, offset, -2, -1, dtype)


@composite(np.linalg.diagonal)
def diagonal(x, /, *, offset=0):
    return np.diagonal(x, offset, -2, -1)


@composite(np.linalg.matrix_transpose)
def matrix_transpose(x, /):
    return np.matrix_transpose(x)


@composite(np.linalg.multi_dot)
def multi_dot(arrays):
    if len(arrays) < 2:
        raise ValueError("Expecting at least two arrays.")
    if len(arrays) == 2:
        return np.dot(arrays[0], arrays[1])
    for position, factor in enumerate(arrays):
        is_end = position == 0 or position == len(arrays) - 1
        if np.ndim(factor) != 2 and not (is_end and np.ndim(factor) == 1):
            raise np.linalg.LinAlgError("Array must be two-dimensional")
    if len(arrays) == 3:
        a, b, c = np.asarray(arrays[0]), np.asarray(arrays[1]), np.asarray(arrays[2])
        rows, columns = len(a) if a.ndim == 2 else 1, c.shape[1] if c.ndim == 2 else 1
        left_first = rows * b.shape[1] * (len(b) + columns) < columns * len(b) * (rows + len(c))
        return np.dot(np.dot(a, b), c) if left_first else np.dot(a, np.dot(b, c))
    return with_slope(own_value(np.linalg.multi_dot, arrays), chained(arrays))


def chained(arrays):
    """The product, from the end that is a vector if there is one, so that each step is cheap."""
    if np.ndim(arrays[-1]) == 1:
        product = arrays[-1]
        for factor in arrays[-2::-1]:
            product = np.dot(factor, product)
    else:
        product = arrays[0]
        for factor in arrays[1:]:
            product = np.dot(product, factor)
    return product


@composite(np.linalg.matrix_power)
def matrix_power(a, n):
    a = np.asarray(a)
    if a.ndim < 2 or a.shape[-1] != a.shape[-2]:
        raise np.linalg.LinAlgError("Last 2 dimensions of the array must be square")
    if n < 0:
        a, n = np.linalg.inv(a), -n
    if n == 1:
        return a
    if n == 2:
        return a @ a
    if n == 3:
        return a @ a @ a
    if n == 0:
        return np.zeros_like(a) + np.eye(a.shape[-1], dtype=a.dtype)
    # Starting from the identity would multiply its zeros by any infinity.
    while not n & 1:
        a, n = a @ a, n >> 1
    power = a
    while n > 1:
        a, n = a @ a, n >> 1
        if n & 1:
            power = power @ a
    return power


@composite(np.linalg.tensorinv)
def tensorinv(a, ind=2):
    shape, rows = np.shape(a), 1
    for length in shape[ind:]:
        rows *= length
    return np.reshape(np.linalg.inv(np.reshape(a, (rows, -1))), shape[ind:] + shape[:ind])


@composite(np.linalg.tensorsolve)
def tensorsolve(a, b, axes=None):
    if axes is not None:
        a = np.moveaxis(a, axes, tuple(range(-len(axes), 0)))
    solution = np.linalg.solve(np.reshape(a, (np.size(b), -1)), np.ravel(b))
    return np.reshape(solution, np.shape(a)[np.ndim(b) :])


@restated(np.linalg.cond)
def cond(x, p=None):
    if p is None or p == 2 or p == -2:
        s = np.linalg.svdvals(x)
        return s[..., -1] / s[..., 0] if p == -2 else s[..., 0] / s[..., -1]
    if np.any(np.linalg.slogdet(x)[0] == 0):
        no_rule_for(np.linalg.cond, "a singular matrix")
    return np.linalg.norm(x, p, (-2, -1)) * np.linalg.norm(np.linalg.inv(x), p, (-2, -1))


@composite(np.linalg.matrix_norm)
def matrix_norm(x, /, *, keepdims=False, ord="fro"):
    return np.linalg.norm(x, ord, (-2, -1), keepdims)
