"""Helpers for the rules of eigenvectors, singular vectors and pseudoinverses.

Those without a rule are differentiated from their source, for higher orders.
"""

from __future__ import annotations

import warnings
from typing import Any

import numpy as np

from srcdiff.errors import ReverseNotImplementedError


def quotient(a: Any, b: Any) -> Any:
    """`a / b`, where nothing divided by 0 is 0, and anything else divided by 0 is NaN.

    >>> quotient(np.array([1.0, 0.0, 1.0]), np.array([2.0, 0.0, 0.0]))
    array([0.5, 0. , nan])
    """
    singular = b == 0
    if not singular.any():
        return a / b
    return np.where(singular & (a != 0), np.nan, a / np.where(singular, 1, b))


def over_gaps(a: Any, values: Any) -> Any:
    """`a[i, j] / (values[j] - values[i])`, with 0 on the diagonal.

    The vectors of a repeated value have no derivative, and a gap that is only rounding would give
    a plausible but arbitrary one. Such entries are NaN, unless they are 0 in `a`.

    >>> over_gaps(np.ones((2, 2)), np.array([1.0, 3.0]))
    array([[ 0. ,  0.5],
           [-0.5,  0. ]])
    """
    diagonal = np.eye(values.shape[-1], dtype=bool)
    gaps = differences(values, 16 * np.finfo(values.dtype).eps)
    return quotient(np.where(diagonal, 0, a), np.where(diagonal, 1, gaps))


def differences(values: Any, tolerance: Any) -> Any:
    """`values[j] - values[i]`, or 0 where that is within `tolerance` of the largest value."""
    gaps = values[..., None, :] - values[..., :, None]
    largest = np.abs(values).max(axis=-1, initial=0)[..., None, None]
    gaps[np.abs(gaps) <= tolerance * largest] = 0
    return gaps


def nan_if_ambiguous(values: Any, seed: Any, overlaps: Any, zero_repeats: bool = False) -> Any:
    """For each matrix, 0, or NaN and a warning if its gradient depends on an arbitrary basis.

    The vectors of a repeated value are such a basis. It matters if their adjoints have `overlaps`
    with each other, or if `seed`, the adjoint of the values, tells the repeats apart. The second
    happens alone where the vectors are weighted by 0, as in the logarithm of the identity.

    >>> nan_if_ambiguous(np.array([1.0, 3.0, 3.0]), np.array([5.0, 2.0, 2.0]), np.eye(3))
    array([[0.]])
    """
    eps = np.finfo(values.dtype).eps
    tied = (differences(values, 16 * eps) == 0) & ~np.eye(values.shape[-1], dtype=bool)
    ambiguous = np.any((values == 0) & (seed != 0) & zero_repeats, axis=-1)
    if tied.any():
        unequal = differences(seed + np.zeros_like(values), eps**0.5) != 0
        ambiguous = ambiguous | np.any(tied & (unequal | (overlaps != 0)), axis=(-2, -1))
    if ambiguous.any():
        warnings.warn(
            "The gradient is NaN: it passes through the vectors of a repeated eigenvalue or "
            "singular value, which have no derivative. Move the matrix slightly off this point.",
            RuntimeWarning,
            stacklevel=2,
        )
    return np.where(ambiguous, np.nan, 0).astype(values.real.dtype)[..., None, None]


def anchors(vectors: Any, row: int | None) -> Any:
    """Marks the entry of each column that LAPACK makes real: in `row`, or else the largest.

    An entry near 0 fixes no phase, and dividing by it would spoil results that ignore the phase.
    """
    sizes = np.abs(vectors)
    rows = np.arange(sizes.shape[-2])[:, None]
    if row is None:
        return rows == sizes.argmax(axis=-2, keepdims=True)
    return (rows == row % len(rows)) & (sizes > np.finfo(sizes.dtype).eps ** (1 / 3))


def matching(found: Any, wanted: Any) -> Any:
    """The positions in `found` of the values in `wanted`, which are the same but for rounding."""
    distances = np.abs(wanted[..., :, None] - found[..., None, :])
    positions = np.empty(wanted.shape, np.intp)
    for i in range(wanted.shape[-1]):
        positions[..., i] = distances[..., i, :].argmin(axis=-1)
        np.put_along_axis(distances, positions[..., i, None, None], np.inf, axis=-1)
    return positions


def basis_free(seed: Any, basis: Any) -> Any:
    """`seed`, the adjoint of an arbitrary orthonormal `basis`, if only its span matters."""
    turn = np.conj(basis).mT @ seed
    twist = np.abs(turn - np.conj(turn).mT).max(initial=0)
    if twist > np.finfo(basis.dtype).eps ** 0.5 * np.abs(seed).max(initial=0):
        raise ReverseNotImplementedError(
            "The result depends on which basis `np.linalg.svd` picks for the null space of a "
            "matrix that is not square, and that choice has no derivative.",
            "Pass full_matrices=False, or use only the span of the extra vectors.",
        )
    return seed


def pinv_change(a: Any, inverse: Any, change: Any) -> Any:
    """How the conjugate transpose of `inverse`, the pseudoinverse of `a`, follows a `change`.

    This map is its own adjoint, so it serves both modes.
    """
    dual = np.conj(inverse).mT
    if drops_values(a, inverse):
        return truncated_change(a, inverse, change)
    off_columns = change - a @ (inverse @ change)
    off_rows = change - (change @ inverse) @ a
    turned = dual @ (np.conj(change).mT @ dual)
    return off_columns @ (inverse @ dual) + dual @ (inverse @ off_rows) - turned


def drops_values(a: Any, inverse: Any) -> bool:
    """Whether a pseudoinverse ignores singular values that are more than rounding."""
    if np.all(np.sum(a * inverse.mT, axis=(-2, -1)).real > min(a.shape[-2:]) - 0.5):
        return False
    dropped = np.abs(a - a @ (inverse @ a)).max(axis=(-2, -1))
    limit = np.finfo(inverse.dtype).eps ** 0.5
    return bool(np.any(dropped * np.abs(inverse).max(axis=(-2, -1)) > limit))


def truncated_change(a: Any, inverse: Any, change: Any) -> Any:
    """`pinv_change` by divided differences of what is done to each singular value."""
    u, s, vh = np.linalg.svd(a, full_matrices=False)
    uh, v = np.conj(u).mT, np.conj(vh).mT
    rank = np.sum(a * inverse.mT, axis=(-2, -1)).real
    kept = np.arange(s.shape[-1]) + 0.5 < np.expand_dims(rank, -1)
    inverted = np.where(kept, 1 / np.where(kept, s, 1), 0)
    rows, columns = inverted[..., :, None], inverted[..., None, :]
    mixed = kept[..., :, None] != kept[..., None, :]
    gaps = np.where(mixed, s[..., :, None] - s[..., None, :], 1)
    sums = np.where(mixed, s[..., :, None] + s[..., None, :], 1)
    even = np.where(mixed, (rows - columns) / gaps, -rows * columns)
    odd = np.where(mixed, (rows + columns) / sums, rows * columns)
    core = uh @ change @ v
    inside = 0.5 * ((even + odd) * core + (even - odd) * np.conj(core).mT)
    off_columns = (change @ v - u @ core) * columns**2
    off_rows = rows**2 * (uh @ change - core @ vh)
    return (u @ inside + off_columns) @ vh + u @ off_rows
