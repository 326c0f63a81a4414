"""A function of a matrix, in a form whose derivatives hold at repeated values.

`transform/spectral` puts this beside the user's own product, for its derivatives alone. The
factors are constants, and the form is a series in the change of the matrix, up to some `order`.
Vectors turn only towards those of distant values. Between near ones the change stays in a middle
matrix, to which the function is applied by its Taylor series.
This serves second and higher orders. The first is in `runtime/numerics/matrix_functions.py`.
"""

import math

import numpy as np

from srcdiff.adjoints.decompositions import as_row
from srcdiff.adjoints.linalg import dagger
from srcdiff.runtime.numerics import repeats


def change_of(x, order):
    """Exactly 0, with the derivatives of `x`."""
    return x - repeats.held(x, order - 1)


def diagonal(values):
    return np.eye(values.shape[-1], dtype=values.dtype) * as_row(values)


def orthonormal(vectors, order):
    return vectors - 0.5 * (vectors @ change_of(dagger(vectors) @ vectors, order))


def taylor_series(change, values, tables):
    """The function of `diagonal(values) + change`, with each row expanded about its own value."""
    gaps = as_row(values) - values[..., None]
    power, total = change, diagonal(tables[0]) + tables[1][..., None] * change
    for k in range(2, len(tables)):
        power = power @ change + power * gaps
        total = total + (tables[k] / math.factorial(k))[..., None] * power
    return total


def of_eigenvalues(a, w, v, tables, order):
    gaps = repeats.gap_weights(w, tables)
    for _ in range(order):
        # Each step is right to one more order.
        v = orthonormal(v + v @ (gaps * change_of(dagger(v) @ a @ v, order)), order)
    change = (gaps == 0) * change_of(dagger(v) @ a @ v, order)
    return v, taylor_series(change, w, tables), v


def of_singular_values(a, u, s, v, tables, sides, order):
    gaps = repeats.gap_weights(s, tables)
    sums = repeats.sum_weights(s, tables, sides, not np.iscomplexobj(u), order)
    u_span = as_row(repeats.span_weights(s, tables, u, 1, sides, order))
    v_span = as_row(repeats.span_weights(s, tables, v, -1, sides, order))
    for _ in range(order):
        core = dagger(u) @ a @ v
        off_u, off_v = a @ v - u @ core, dagger(a) @ u - v @ dagger(core)
        core = 0.5 * change_of(core, order)
        together, apart = gaps * (core + dagger(core)), sums * (core - dagger(core))
        u = orthonormal(u + u @ (together + apart) + change_of(off_u, order) * u_span, order)
        v = orthonormal(v + v @ (together - apart) + change_of(off_v, order) * v_span, order)
    core = 0.5 * change_of(dagger(u) @ a @ v, order)
    return u, taylor_series((gaps == 0) * (core + dagger(core)), s, tables), v


def series(a, factors, tables, sides, before, after, order):
    """The operands are those of `function_change`. With an `order` of 0, `a` is a constant."""
    if sides is None:
        values, u = factors
        v = u
    else:
        values = factors[1]
        k = values.shape[-1]
        u, v = factors[0][..., :k], dagger(factors[2][..., :k, :])
    tables = tuple([table * np.ones_like(values) for table in tables])
    if order == 0:
        middle = diagonal(tables[0])
    elif sides is None:
        u, middle, v = of_eigenvalues(a, values, v, tables, order)
    else:
        u, middle, v = of_singular_values(a, u, values, v, tables, sides, order)
    left = u if sides is None or sides[0] > 0 else v
    right = dagger(u if sides is None or sides[1] > 0 else v)
    left = left if before is None else before @ left
    return left @ middle @ (right if after is None else right @ after)


def at_positions(table, values, positions):
    """A table for all values, from one for those at some `positions`."""
    chosen = np.eye(values.shape[-1], dtype=values.dtype)[positions]
    return (table * np.ones(len(positions), values.dtype)) @ chosen


def membership(values, positions):
    """The weights of a projector on some vectors. With the extra ones, it is 1 less the rest."""
    count = values.shape[-1]
    times = np.sum(positions[:, None] == np.arange(count), axis=0)
    return (times - np.any(positions >= count)).astype(values.dtype)


def overwritten(values, index, value):
    """`values` after `values[index] = value`, for one number."""
    chosen = np.zeros(np.shape(values), bool)
    chosen[index] = True
    return np.where(chosen, value, values)


def placed(values, index, new, ones):
    """`values` after `values[index] = new`, for a vector as long as `ones`."""
    rows = np.eye(len(ones), dtype=ones.dtype)[index]
    times = np.sum(rows, axis=0)
    return np.where(times > 0, new @ rows / np.maximum(times, 1), values)
