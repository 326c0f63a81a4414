"""What the derivative of a matrix function needs to know about repeated values.

`tables` are a function of the eigenvalues or singular values, and then its derivatives, at each
value. Nothing here is differentiated: the results weigh a change of the matrix.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from srcdiff.runtime.numerics.decompositions import ROUNDINGS, differences


def are_close(values: Any, order: int, with_zero: bool = False) -> bool:
    """Whether dividing by the gaps of sorted values, `order` times over, may lose too many digits.

    The function that is applied may vary on a scale of 1, however small the values are.

    >>> are_close(np.array([1.0, 1.0 + 1e-9, 2.0]), 1), are_close(np.array([1.0, 1.1]), 1)
    (True, False)
    """
    if not values.size:
        return False
    sizes = np.abs(values)
    limit = np.finfo(values.dtype).eps ** (1 / max(3, 2 * order)) * max(sizes.max(), 1)
    gaps = np.abs(values[..., 1:] - values[..., :-1])
    return bool(gaps.min(initial=np.inf) <= limit or (with_zero and sizes.min() <= limit))


def held(x: Any, orders: int) -> Any:
    """A copy of `x`, which so many further `orders` of derivative take for a constant.

    A series that is built on it ends there, so the rule for one more order gives NaN.
    """
    return np.array(x)


def in_use(x: Any, marks: Any) -> Any:
    """A copy of `x`, whose adjoint is NaN where `marks` are, even if it would have been 0."""
    return x * 1


def repeat_marks(values: Any, a: Any, like: Any, axis: int) -> Any:
    """In the shape of `like`, whose `axis` runs over the values of `a`: NaN at repeats, else 0.

    >>> repeat_marks(np.array([1.0, 3.0, 3.0]), np.eye(3), np.ones(3), -1)
    array([ 0., nan, nan])
    """
    marks = np.zeros(like.shape, like.real.dtype)
    repeated = np.count_nonzero(values[..., None] == values[..., None, :], axis=-1) > 1
    if a.shape[-1] != a.shape[-2]:
        # The extra rows or columns count as singular values of 0.
        repeated |= values == 0
    if repeated.any():
        rows = repeated if like.ndim == values.ndim else repeated[..., None, :]
        np.copyto(np.swapaxes(marks, axis, -1)[..., : values.shape[-1]], np.nan, where=rows)
    return marks


def are_same_positions(values: Any, allowed: Any, *positions: Any) -> bool:
    """Whether all factors of a product pick the same vectors.

    If they pick any that have no value, they must pick just those that are `allowed`.
    """
    first, count = positions[0], values.shape[-1]
    extra = np.sort(first[first >= count])
    is_same = all(np.array_equal(first, each) for each in positions)
    return is_same and (not extra.size or np.array_equal(extra, allowed[count:]))


def is_diagonal(matrix: Any) -> bool:
    rows, columns = matrix.shape[-2:]
    return rows == columns and not np.any(matrix[..., ~np.eye(rows, dtype=bool)])


def column_scales(scaled: Any, vectors: Any, axis: int) -> Any:
    """What each of some unit `vectors`, which lie side by side along `axis`, was multiplied by."""
    return np.sum(np.conj(vectors) * scaled, axis=-3 - axis)


def are_near(values: Any, tables: Any) -> tuple[Any, Any]:
    """For each pair, whether a Taylor series joins them, and whether they have no derivative.

    They are near if the series from one value predicts the tables at the other to rounding, which
    no quotient of differences can then improve on. So no scale has to be guessed. They have no
    derivative if they are a repeat at which the function jumps or has a kink.
    """
    eps, last = np.finfo(values.dtype).eps, len(tables) - 1
    gaps = values[..., None, :] - values[..., :, None]
    apart, largest = np.abs(gaps), np.abs(values).max(axis=-1)[..., None, None]
    sizes = [np.maximum(np.abs(t)[..., None, :], np.abs(t)[..., :, None]) for t in tables]
    noise = 4 * ROUNDINGS * eps * (sizes[0] + np.abs(values)[..., None] * sizes[1])
    near: Any = True
    for m, table in enumerate(tables):
        terms = (t[..., None] * gaps**k / math.factorial(k) for k, t in enumerate(tables[m:]))
        miss = np.abs(table[..., None, :] - sum(terms))
        fits = miss * apart**m <= noise
        if m < last:
            drift = (2 * apart + ROUNDINGS * eps * largest) * sizes[m + 1]
            is_continuous = miss <= eps**0.5 * sizes[m] + drift
            if m == 0:
                # The function's own rounding may be more than its size suggests.
                jumps, fits = ~is_continuous, fits | (apart <= eps ** (1 / 3) * largest)
            fits = fits & is_continuous
        near = near & fits
    near = (near & near.mT) | np.eye(values.shape[-1], dtype=bool)
    is_repeat = apart <= ROUNDINGS * eps * largest
    return near, ~near & (is_repeat | (jumps & (differences(values) == 0)))


@np.errstate(all="ignore")
def gap_weights(values: Any, tables: Any) -> Any:
    """`1 / (values[j] - values[i])`, but 0 for pairs that are near, and NaN with no derivative."""
    near, broken = are_near(values, tables)
    gaps = values[..., None, :] - values[..., :, None]
    return np.where(near, 0, np.where(broken, np.nan, 1 / gaps))


def divided_differences(values: Any, tables: Any) -> Any:
    """`(g[j] - g[i]) / (values[j] - values[i])`, which at a repeat is the slope of `g`.

    >>> w = np.array([1.0, 1.0, 2.0])
    >>> divided_differences(w, (w**2, 2 * w, 2 + 0 * w))
    array([[2., 2., 3.],
           [2., 2., 3.],
           [3., 3., 4.]])
    """
    (g, slope, _), weights = tables, gap_weights(values, tables)
    with np.errstate(all="ignore"):
        mean = (slope[..., None, :] + slope[..., :, None]) / 2
        return np.where(weights == 0, mean, (g[..., None, :] - g[..., :, None]) * weights)


def are_zero(s: Any) -> Any:
    return s <= ROUNDINGS * np.finfo(s.dtype).eps * s[..., :1]


def are_flat(tables: Any) -> Any:
    return np.all([table == 0 for table in tables], axis=0)


def are_proportional(s: Any, tables: Any) -> Any:
    """Where the function is a multiple of the value, and so smooth through 0 if that is odd."""
    return np.abs(tables[0] - tables[1] * s) <= 1e-3 * np.abs(tables[0])


def both(flags: Any) -> Any:
    return flags[..., None, :] & flags[..., :, None]


@np.errstate(all="ignore")
def sum_weights(s: Any, tables: Any, signs: tuple[int, int], is_real: bool, order: int) -> Any:
    """What weighs the skew part of a change, which turns the left and right vectors apart.

    `signs` say which vectors the product has on each side: 1 for left ones, and -1 for right ones.
    At first order the function's part is included, since at 0 only their product has a limit.
    """
    is_odd, g = signs[0] != signs[1], tables[0]
    weights = 1 / (s[..., None, :] + s[..., :, None])
    at_zero = np.where(both(are_flat(tables if is_odd else tables[1:])), 0, s.dtype.type(np.nan))
    if order == 1:
        weights = weights * (signs[0] * g[..., None, :] - signs[1] * g[..., :, None])
        limit = signs[0] * tables[1][..., None]
        at_zero = np.where(both(are_proportional(s, tables)) & is_odd, limit, at_zero)
    weights = np.where(both(are_zero(s)), at_zero, weights)
    # A real change has no skew part on the diagonal, and a vector's phase cancels with itself.
    return np.where(np.eye(s.shape[-1], dtype=bool) & (is_real or not is_odd), 0, weights)


@np.errstate(all="ignore")
def span_weights(
    s: Any, tables: Any, vectors: Any, sign: int, signs: tuple[int, int], order: int
) -> Any:
    """Like `sum_weights`, for the part of a change that moves `vectors` out of their span."""
    is_idle = are_flat(tables if sign in signs else tables[1:])
    weights, at_zero = 1 / s, np.where(is_idle, 0, s.dtype.type(np.nan))
    if order == 1:
        weights = weights * tables[0]
        at_zero = np.where(are_proportional(s, tables) & (signs[0] != signs[1]), tables[1], at_zero)
    weights = np.where(are_zero(s), at_zero, weights)
    return weights if vectors.shape[-2] > vectors.shape[-1] else np.zeros_like(weights)
