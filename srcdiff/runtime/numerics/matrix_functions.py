"""The first derivative of a function of a matrix, by divided differences, which allow repeats.

The function is `before @ (left * g) @ dagger(right) @ after`, where an outer factor may be None.
`factors` are `(w, v)` or `(u, s, vh)`. `tables` are `g` and its first two derivatives. For singular
vectors, `sides` says which are on the left and on the right: 1 for `u`, and -1 for `v`.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from srcdiff.runtime.numerics.matrices import dagger
from srcdiff.runtime.numerics.repeats import divided_differences, span_weights, sum_weights


def with_change(value: Any, a: Any, *operands: Any) -> Any:
    """`value`, whose rules add the function's change with `a`, given the operands below."""
    return np.array(value)


def function_change(
    change: Any, factors: Any, tables: Any, sides: Any = None, before: Any = None, after: Any = None
) -> Any:
    """How the function follows a `change` of the matrix.

    >>> w = np.ones(2)
    >>> function_change(np.array([[0, 1.0], [1, 0]]), (w, np.eye(2)), (w**3, 3 * w**2, 6 * w))
    array([[0., 3.],
           [3., 0.]])
    """
    u, v, even, skew, spans = weights(factors, tables, sides)
    left, right = (u if side > 0 else v for side in sides or (1, 1))
    left, right = times(before, left), times(dagger(right), after)
    core = dagger(u) @ change @ v
    if sides is None:
        return left @ (even * core) @ right
    middle = 0.5 * ((even + skew) * core + (even - skew) * dagger(core))
    off = {1: change @ v - u @ core, -1: dagger(change) @ u - v @ dagger(core)}
    off_left = times(before, off[sides[0]] * spans[sides[0]])
    off_right = times(dagger(off[sides[1]]) * spans[sides[1]].mT, after)
    return (left @ middle + off_left) @ right + left @ off_right


def function_adjoint(
    seed: Any, factors: Any, tables: Any, sides: Any = None, before: Any = None, after: Any = None
) -> Any:
    """The transpose of `function_change`."""
    if np.ndim(after) == 1:
        after, seed = after[:, None], np.expand_dims(seed, -1)
    if np.ndim(before) == 1:
        before, seed = before[None], seed[None]
    u, v, even, skew, spans = weights(factors, tables, sides)
    left, right = (u if side > 0 else v for side in sides or (1, 1))
    left, right = times(before, left), times(dagger(right), after)
    middle = left.mT @ seed @ right.mT
    if sides is None:
        return np.conj(u) @ (even * middle) @ v.mT
    core = 0.5 * ((even + skew) * middle + dagger((even - skew) * middle))
    total = np.conj(u) @ core @ v.mT
    off_left = times(None if before is None else before.mT, seed @ right.mT) * spans[sides[0]]
    off_right = times(left.mT @ seed, None if after is None else after.mT) * spans[sides[1]].mT
    for side, off in (sides[0], off_left), (sides[1], dagger(off_right)):
        own, other = (u, v) if side > 0 else (v, u)
        share = (off - np.conj(own) @ (own.mT @ off)) @ other.mT
        total = total + (share if side > 0 else dagger(share))
    return total


def weights(factors: Any, tables: Any, sides: Any) -> tuple[Any, ...]:
    """Both bases, and the weights of a change's Hermitian part, its skew part and the rest."""
    values = factors[0] if sides is None else factors[1]
    ones = np.ones_like(values)
    tables = tables[0] * ones, tables[1] * ones, tables[2] * ones
    even = divided_differences(values, tables)
    if sides is None:
        return factors[1], factors[1], even, None, None
    k = values.shape[-1]
    u, v = factors[0][..., :k], dagger(factors[2][..., :k, :])
    spans = {
        1: span_weights(values, tables, u, 1, sides, 1)[..., None, :],
        -1: span_weights(values, tables, v, -1, sides, 1)[..., None, :],
    }
    return u, v, even, sum_weights(values, tables, sides, not np.iscomplexobj(u), 1), spans


def times(a: Any, b: Any) -> Any:
    return b if a is None else a if b is None else a @ b
