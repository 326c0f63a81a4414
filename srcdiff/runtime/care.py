"""What a careful derivative runs, so as to tell two kinds of zero apart.

A derivative may be zero because nothing depends on the entry, as when an index drops it. Such a
*dead* entry stays zero beside an infinite slope. Or it may merely happen to be zero at this point,
and then zero times infinity is NaN. A careful derivative holds dead entries as -0.0, and all other
zeros as +0.0. Addition keeps them apart, since a sum is -0.0 only if both terms are. So copies,
stores and sums need no change, and only the rules, which multiply, go through this module.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from srcdiff.runtime import trees

DEAD = -0.0


class CannotMend(Exception):
    """The careful derivative gives up, so the first answer stands."""


def give_up() -> None:
    raise CannotMend


def is_compiled() -> bool:
    """For rules: true in compiled code, and false on the tape.

    Only compiled code has a careful version, and marks the repeated values that a result uses.
    """
    return False


def is_live(derivative: Any) -> Any:
    return (derivative != 0) | ~np.signbit(np.real(derivative))


def spared(live: Any, derivative: Any) -> Any:
    """`derivative` where it is `live`, and dead elsewhere."""
    return np.where(live, derivative + 0.0, DEAD)[()]


def revived(derivative: Any) -> Any:
    """A derivative, or a nest of them, with every zero taken for an accident."""
    return trees.tree_map(plus_zero, derivative)


def plus_zero(leaf: Any) -> Any:
    return trees.cast_like(leaf + 0.0, leaf)


def as_seed(seed: Any) -> Any:
    """The caller's seed or tangent, whose zeros say that an entry plays no part."""
    return trees.tree_map(lambda leaf: trees.cast_like(spared(leaf != 0, leaf), leaf), seed)


def dead_zeros(shape: Any, dtype: Any = float) -> Any:
    return np.full(shape, DEAD, dtype)


def dead_like(array: Any) -> Any:
    return np.full_like(array, DEAD)


def tracer(derivative: Any) -> Any:
    """NaN for each live entry. No sum cancels it, so a rule shows where it sends those entries."""
    return np.where(is_live(derivative), derivative * np.nan, 0)[()]


def spared_all(traced: Any, derivatives: Any) -> Any:
    """`spared` for a list of derivatives, given what the rule made of a tracer."""
    if isinstance(derivatives, (list, tuple)):
        return [spared_all(traced[i], derivatives[i]) for i in range(len(derivatives))]
    return spared(np.isnan(traced), derivatives)


def linked(live: Any, like: Any, axis: Any) -> Any:
    """Which entries of `like` share a row along `axis` with a live one."""
    shape, have = np.shape(like), np.shape(live)
    longer = max(shape, have, key=len)
    try:
        axes = np.lib.array_utils.normalize_axis_tuple(axis, len(longer))
    except (TypeError, ValueError):
        return np.any(live)
    rows = [
        tuple(n for i, n in enumerate(x) if i not in axes) if len(x) == len(longer) else x
        for x in (shape, have)
    ]
    if rows[0] != rows[1]:
        return np.any(live)
    found = np.any(live, axes) if len(have) == len(longer) else live
    return np.expand_dims(found, axes) if len(shape) == len(longer) else found


def pattern(present: Any, like: Any, weight: float) -> Any:
    """1 where a factor is `present`, `weight` where it is also infinite or NaN, and else 0."""
    return np.asarray(
        present * np.where(np.isfinite(like), 1.0, weight), np.result_type(like, 0.0)
    )[()]


def finite_part(factor: Any) -> Any:
    return np.where(np.isfinite(factor), factor, 0)[()]


def is_swamped(operand: Any, other: Any, result: Any) -> Any:
    """Where an infinite `other` operand leaves a finite one no say in a sum, product or power."""
    return np.isinf(other) & np.isfinite(operand) & ~np.isnan(result)


def has_overflowed(result: Any, *operands: Any) -> Any:
    """Where an infinite result comes from size alone, and not from a pole such as `1 / 0`."""
    found = np.isinf(result)
    for operand in operands:
        found = found & np.isfinite(operand) & (operand != 0)
    return found


def still(mask: Any, value: Any) -> Any:
    """`value`, which is known not to move where `mask` is true. Its rule says so."""
    return value * 1


def nudged(value: Any, salt: int) -> Any:
    """A value close by, in a direction that has no pattern, and differs with `salt`."""
    steps = np.random.default_rng(salt).uniform(1e-3, 2e-3, np.shape(value))
    return value + (steps * (1 + np.abs(value))).astype(np.finfo(np.result_type(value, 0.0)).dtype)


def require_finite(value: Any, seed: Any = 1.0) -> None:
    """An overflow has slope 0 only if something saturates it before it reaches the result."""
    if seed is not None and np.any(~np.isfinite(value) & (np.asarray(seed) != 0)):
        raise CannotMend


def vouched(tangent: Any, value: Any) -> Any:
    """The same in forward mode, where each entry of the result has a tangent of its own."""
    return np.where(np.isfinite(value), tangent, np.nan)
