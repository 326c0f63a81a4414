"""Matrix helpers for the rules of linear algebra. Each works on stacks, and has rules."""

from __future__ import annotations

from typing import Any

import numpy as np

#: Triangular matrices up to this order go to LAPACK whole.
BLOCK = 32


def dagger(a: Any) -> Any:
    """The conjugate transpose. Templates have their own, which is inlined."""
    return np.conj(a).mT


def lower_half(a: Any) -> Any:
    """The lower triangle, with half of the diagonal.

    >>> lower_half(np.ones((2, 2)))
    array([[0.5, 0. ],
           [1. , 0.5]])
    """
    half = np.tril(a)
    np.einsum("...ii->...i", half)[...] *= 0.5
    return half


def lower_inverse(lower: Any) -> Any:
    """The inverse of a lower triangular matrix, for a fraction of the cost of `np.linalg.inv`."""
    order = lower.shape[-1]
    if order <= BLOCK:
        return np.linalg.inv(lower)
    k = order // 2
    inverse = np.zeros_like(lower)
    first = inverse[..., :k, :k] = lower_inverse(lower[..., :k, :k])
    second = inverse[..., k:, k:] = lower_inverse(lower[..., k:, k:])
    inverse[..., k:, :k] = -(second @ (lower[..., k:, :k] @ first))
    return inverse


def solve_lower(a: Any, b: Any) -> Any:
    """`np.linalg.solve` for one lower triangular matrix, by substitution in blocks.

    >>> solve_lower(np.tril(np.ones((70, 70))), np.arange(1.0, 71.0)).sum().item()
    70.0
    """
    k = len(a) // 2
    if k < BLOCK or len(b) != len(a):
        return np.linalg.solve(a, b)
    first = solve_lower(a[:k, :k], b[:k])
    return np.concatenate((first, solve_lower(a[k:, k:], b[k:] - a[k:, :k] @ first)))


def solve_upper(a: Any, b: Any) -> Any:
    """The same for an upper triangular one.

    >>> solve_upper(np.triu(np.ones((70, 70))), np.arange(70.0, 0.0, -1)).sum().item()
    70.0
    """
    k = len(a) // 2
    if k < BLOCK or len(b) != len(a):
        return np.linalg.solve(a, b)
    last = solve_upper(a[k:, k:], b[k:])
    return np.concatenate((solve_upper(a[:k, :k], b[:k] - a[:k, k:] @ last), last))


def cholesky_adjoint(lower: Any, seed: Any) -> Any:
    """The adjoint of the lower triangle of a matrix, from `seed`, that of its Cholesky factor.

    It undoes the factorisation a block of columns at a time, which takes a tenth of the arithmetic
    of applying the closed form to the whole matrix (Murray, arXiv:1602.07527).

    >>> cholesky_adjoint(np.array([[2.0]]), np.array([[1.0]]))
    array([[0.25]])
    """
    work = np.tril(seed).astype(np.result_type(lower, seed), copy=False)
    for start in range((lower.shape[-1] - 1) // BLOCK * BLOCK, -1, -BLOCK):
        stop = start + BLOCK
        pivot = lower[..., start:stop, start:stop]
        inverse = np.linalg.inv(pivot)
        below = work[..., stop:, start:stop] @ inverse
        work[..., stop:, start:stop] = below
        coupling = below.conj().mT @ lower[..., stop:, :stop]
        own = work[..., start:stop, start:stop] - coupling[..., start:]
        both = inverse.conj().mT @ lower_half(pivot.conj().mT @ own) @ inverse
        both = both + both.conj().mT
        work[..., start:stop, start:stop] = lower_half(both)
        left = lower[..., start:stop, :start]
        work[..., stop:, :start] -= below @ left
        work[..., start:stop, :start] -= coupling[..., :start] + both @ left
    return work


def cofactors(a: Any) -> Any:
    """The gradient of the determinant, which singular matrices have too.

    >>> cofactors(np.array([[1.0, 2.0], [3.0, 6.0]])).round(9)
    array([[ 6., -3.],
           [-2.,  1.]])
    """
    determinant = np.linalg.det(a)
    if np.all(np.abs(determinant) >= np.finfo(determinant.dtype).tiny) or not np.isfinite(a).all():
        return determinant[..., None, None] * np.linalg.inv(a).mT
    u, s, vh = np.linalg.svd(a)
    others = np.prod(np.where(np.eye(s.shape[-1], dtype=bool), 1, s[..., None, :]), axis=-1)
    return np.linalg.det(u @ vh)[..., None, None] * np.conj((u * others[..., None, :]) @ vh)


def cofactor_change(a: Any, own: Any, change: Any) -> Any:
    """How `own`, the cofactors of `a`, follow a `change`. This map is its own adjoint.

    >>> a = np.zeros((2, 2))
    >>> cofactor_change(a, cofactors(a), np.array([[1.0, 2.0], [3.0, 4.0]]))
    array([[ 4., -3.],
           [-2.,  1.]])
    """
    if is_well_conditioned(a, own):
        determinant = np.sum(a[..., :1, :] * own[..., :1, :], axis=-1, keepdims=True)
        inverse = own / determinant
        along = np.sum(inverse * change, axis=(-2, -1), keepdims=True)
        return along * own - own @ change.mT @ inverse
    # The two terms above would cancel. These are products of singular values, with no division.
    u, s, vh = np.linalg.svd(a)
    diagonal = np.eye(s.shape[-1], dtype=bool)
    core = np.conj(u).mT @ change @ np.conj(vh).mT
    pairs = products_without_two(s)
    along = pairs @ np.diagonal(core, 0, -2, -1)[..., None]
    moved = np.where(diagonal, along, -pairs * core.mT)
    return np.linalg.det(u @ vh)[..., None, None] * (np.conj(u) @ moved @ np.conj(vh))


def is_well_conditioned(a: Any, own: Any) -> bool:
    """Whether each matrix, with its `own` cofactors, is far from singular, or else not finite."""
    if not (a.size and np.isfinite(a).all()):
        return True
    size = np.abs(np.sum(a[..., 0, :] * own[..., 0, :], axis=-1))
    terms = np.abs(a * own).max(axis=(-2, -1))
    info = np.finfo(size.dtype)
    return bool(np.all((size > info.eps**0.25 * terms) & (size >= info.tiny)))


def products_without_two(s: Any) -> Any:
    """For each pair of different values, the product of all the others. The diagonal is 0."""
    n = s.shape[-1]
    rows = np.where(np.eye(n, dtype=bool), 1, s[..., None, :])
    ones = np.ones_like(rows[..., :1])
    earlier = np.cumprod(np.concatenate((ones, rows[..., :-1]), -1), -1)
    later = np.cumprod(np.concatenate((ones, rows[..., :0:-1]), -1), -1)[..., ::-1]
    return np.where(np.eye(n, dtype=bool), 0, earlier * later)


def row_order(pivots: Any) -> Any:
    """The order of the rows after row `i` has been swapped with `pivots[i]`, for each `i` in turn.

    >>> row_order(np.array([2, 2, 2]))
    array([2, 0, 1])
    """
    order = list(range(len(pivots)))
    for row, other in enumerate(pivots.tolist()):
        order[row], order[other] = order[other], order[row]
    return np.array(order, np.intp)
