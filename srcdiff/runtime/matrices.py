"""Matrix helpers for the rules of linear algebra. Each works on stacks, and has rules."""

from __future__ import annotations

from typing import Any

import numpy as np

#: Triangular matrices up to this order go to LAPACK whole.
BLOCK = 32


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
