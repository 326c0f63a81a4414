"""Helpers for the rules of eigenvectors, singular vectors and pseudoinverses.

Those without a rule are differentiated from their source, for higher orders.
"""

from __future__ import annotations

import warnings
from typing import Any

import numpy as np

#: How many roundings of the largest value a computed eigenvalue or singular value may be off by.
ROUNDINGS = 16


def quotient(a: Any, b: Any) -> Any:
    """`a / b`, where nothing divided by 0 is 0, and anything else divided by 0 is NaN.

    >>> quotient(np.array([1.0, 0.0, 1.0]), np.array([2.0, 0.0, 0.0]))
    array([0.5, 0. , nan])
    """
    singular = b == 0
    if not singular.any():
        return a / b
    return np.where(singular & (a != 0), np.nan, a / np.where(singular, 1, b))


def over_gaps(a: Any, values: Any, order: int = 1) -> Any:
    """`a[i, j] / (values[j] - values[i])`, with 0 on the diagonal.

    The vectors of a repeated value have no derivative, and a gap that is nearly rounding would give
    a plausible but wrong one. Such entries are NaN, unless they are 0 in `a`.

    >>> over_gaps(np.ones((2, 2)), np.array([1.0, 3.0]))
    array([[ 0. ,  0.5],
           [-0.5,  0. ]])
    """
    gaps = differences(values)
    if order > 1:
        # The terms of two vectors may cancel, and a second division leaves little of the rest.
        largest = np.abs(values).max(axis=-1, initial=0)[..., None, None]
        gaps = np.where((np.abs(gaps) <= 1e-5 * largest) & (a != 0) & (a.mT != 0), 0, gaps)
    diagonal = np.einsum("...ii->...i", gaps)
    diagonal[...] = 1
    found = a / gaps if gaps.all() else quotient(a, gaps)
    np.einsum("...ii->...i", found)[...] = 0
    return found


def differences(values: Any) -> Any:
    """`values[j] - values[i]`, or 0 where too few digits would survive a division by it."""
    eps, sizes = np.finfo(values.dtype).eps, np.abs(values)
    floor = max(ROUNDINGS * eps, 1e-10) * sizes.max(axis=-1, initial=0, keepdims=True)
    limits = np.maximum(eps**0.6 * sizes, floor)
    gaps = values[..., None, :] - values[..., :, None]
    gaps[np.abs(gaps) <= np.maximum(limits[..., None, :], limits[..., :, None])] = 0
    return gaps


def nan_if_ambiguous(
    values: Any, seed: Any, overlaps: Any, is_wary: bool = False, zero_repeats: bool = False
) -> Any:
    """For each matrix, 0, or NaN and a warning if its gradient depends on an arbitrary basis.

    The vectors of a repeated value are such a basis. It matters if their adjoints have `overlaps`
    with each other, or are marked as used. Without marks, the rule `is_wary`: it also matters if
    `seed`, the adjoint of the values, tells the repeats apart, and at every exact repeat, where all
    adjoints may be 0 by chance, as in the logarithm of the identity.

    >>> nan_if_ambiguous(np.array([1.0, 3.0, 3.0]), np.array([5.0, 2.0, 2.0]), np.eye(3))
    array([[0.]])
    """
    tied = differences(values) == 0
    doubt = np.zeros((*values.shape[:-1], 1, 1), values.real.dtype)
    if np.count_nonzero(tied) == values.size and (not zero_repeats or values.all()):
        return doubt
    seed = seed + np.zeros_like(values)
    matters = np.isnan(seed)[..., None] | (overlaps != 0)
    if is_wary:
        limit = np.finfo(values.dtype).eps ** 0.5 * np.abs(seed).max(axis=-1)[..., None, None]
        matters |= np.abs(seed[..., None, :] - seed[..., :, None]) > limit
        matters |= values[..., None, :] == values[..., :, None]
    ambiguous = np.any(tied & matters & ~np.eye(values.shape[-1], dtype=bool), axis=(-2, -1))
    ambiguous |= np.any((values == 0) & (np.isnan(seed) | is_wary) & zero_repeats, axis=-1)
    if ambiguous.any():
        warnings.warn(
            "The gradient is NaN: it passes through the vectors of a repeated eigenvalue or "
            "singular value, which have no derivative. Use them only in a product such as "
            "`(v * g(w)) @ v.T`, or move the matrix slightly off this point.",
            RuntimeWarning,
            stacklevel=2,
        )
    doubt[ambiguous] = np.nan
    return doubt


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
