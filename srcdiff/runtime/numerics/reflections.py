"""How the extra vectors of a full SVD turn within their span.

LAPACK takes them from the Householder reflections that make a tall matrix bidiagonal, or triangular
if it is long. Those are smooth in the matrix, so they are repeated here and differentiated.
Adjoints are conjugated, as in the rule for the SVD.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from srcdiff.errors import ReverseNotImplementedError
from srcdiff.runtime.numerics.matrices import dagger


def extra_change(change: Any, a: Any, extra: Any) -> Any:
    """The tangent of the `extra` left singular vectors of `a`, or 0 if they have no room to turn.

    It is NaN if the reflections do not give these vectors, as where the rank is not full.
    """
    if not can_turn(a):
        return np.zeros_like(extra)
    both_sides = usually_reflects_rows(a)
    with np.errstate(all="ignore"):
        moved = change_by_reflections(change, a, extra, both_sides)
        if np.isnan(moved[..., 0, 0]).all():
            return change_by_reflections(change, a, extra, not both_sides)
    return moved


def change_by_reflections(change: Any, a: Any, extra: Any, both_sides: bool) -> Any:
    k, da, w = a.shape[-1], change + np.zeros_like(a), a[..., :0]
    z = dw = dz = w
    for j in range(k):
        a, da, own = reflection_change(a, da, j, j)
        w, z = np.concatenate((w, own[0]), -1), np.concatenate((z, own[1]), -1)
        dw, dz = np.concatenate((dw, own[2]), -1), np.concatenate((dz, own[3]), -1)
        if both_sides and j + 1 < k:
            a, da, _ = reflection_change(dagger(a), dagger(da), j, j + 1)
            a, da = dagger(a), dagger(da)
    inverse = coupling_inverse(w, z)
    y = z @ inverse
    dy = (dz - y @ np.triu(dagger(dw) @ z + dagger(w) @ dz, 1)) @ inverse
    left = nan_if_other(y, w, extra) - np.concatenate((dy, y), -1)
    return left @ dagger(np.concatenate((w, dw), -1)[..., k:, :])


def from_twist(twist: Any, a: Any, extra: Any, seed: Any) -> Any:
    """The adjoint of `a` for `twist`, that of `dagger(extra) @ extra_change(...)`.

    A twist that is only the rounding of `seed`, the adjoint of `extra`, is none.
    """
    if not (can_turn(a) and is_twisted(twist, seed)):
        return np.zeros_like(a)
    k = a.shape[-1]
    with np.errstate(all="ignore"):
        w, z, steps = reflections(a, usually_reflects_rows(a))
        if np.isnan(nan_if_other(z @ coupling_inverse(w, z), w, extra)).all():
            w, z, steps = reflections(a, not usually_reflects_rows(a))
        inverse, d_extra = coupling_inverse(w, z), extra @ twist
        y = z @ inverse
        dz = -d_extra @ w[..., k:, :] @ dagger(inverse)
        d_coupling = np.triu(-dagger(y) @ dz, 1)
        dw, dz = z @ dagger(d_coupling), dz + w @ d_coupling
        dw[..., k:, :] -= dagger(d_extra) @ y
        da = np.zeros_like(a)
        for before, j, start in reversed(steps):
            if start == j:
                da = reflection_adjoint(before, da, j, j, dw[..., j : j + 1], dz[..., j : j + 1])
            else:
                da = dagger(reflection_adjoint(before, dagger(da), j, start, 0, 0))
        return da + nan_if_other(y, w, extra)


def can_turn(a: Any) -> bool:
    """A single real vector is fixed by its span."""
    return bool(a.shape[-2] - a.shape[-1] > (0 if np.iscomplexobj(a) else 1) and a.size)


def is_twisted(twist: Any, seed: Any) -> bool:
    limit = np.finfo(twist.dtype).eps ** 0.5 * np.abs(seed).max(initial=0)
    return bool(np.abs(twist).max(initial=0) > limit)


def untwisted(change: Any, twist: Any, seed: Any) -> Any:
    """`change`, if the result depends on no more than the span of the extra vectors."""
    if is_twisted(twist, seed):
        raise ReverseNotImplementedError(
            "The result depends on which basis `np.linalg.svd` picks for the null space of a "
            "matrix that is not square, and that choice has no rule at this order.",
            "Pass full_matrices=False, or use only the span of the extra vectors.",
        )
    return change


def usually_reflects_rows(a: Any) -> bool:
    """Whether LAPACK goes straight to the bidiagonal form. Other libraries may differ."""
    rows, columns = a.shape[-2:]
    return bool(rows < (columns * 17 // 9 if np.iscomplexobj(a) else columns * 11 // 6))


def reflections(a: Any, both_sides: bool) -> tuple[Any, Any, list[tuple[Any, int, int]]]:
    """`w` and `z` of each reflection from the left, as columns, and the input of every step."""
    mirrors, steps = [], []
    for j in range(a.shape[-1]):
        steps.append((a, j, j))
        w, z = mirror(a, j, j)[:2]
        mirrors.append((w, z))
        a = a - w @ (dagger(z) @ a)
        if both_sides and j + 1 < a.shape[-1]:
            steps.append((dagger(a), j, j + 1))
            w, z = mirror(dagger(a), j, j + 1)[:2]
            a = a - (a @ z) @ dagger(w)
    w, z = (np.concatenate(each, -1) for each in zip(*mirrors, strict=True))
    return w, z, steps


def coupling_inverse(w: Any, z: Any) -> Any:
    """With this as `t`, the whole basis is `I - z @ t @ dagger(w)`."""
    coupling = np.triu(dagger(w) @ z, 1)
    return np.linalg.inv(np.eye(w.shape[-1], dtype=w.dtype) + np.nan_to_num(coupling))


def nan_if_other(y: Any, w: Any, extra: Any) -> Any:
    """For each matrix, 0 if `I - y @ dagger(w)` ends with the `extra` vectors, and else NaN."""
    # One mixture of the vectors, with no pattern to it, stands for them all.
    k = w.shape[-1]
    mixture = np.cos(np.arange(w.shape[-2], dtype=w.dtype))[:, None]
    mixture = mixture * (np.arange(len(mixture))[:, None] >= k)
    found = mixture - y @ (dagger(w) @ mixture)
    misses = np.abs(found - extra @ mixture[k:]).max(axis=(-2, -1), keepdims=True)
    return np.where(misses < np.finfo(w.dtype).eps ** 0.4, 0, np.nan).astype(w.dtype)


def mirror(a: Any, column: int, start: int) -> tuple[Any, Any, Any, Any, Any]:
    """`w` and `z` such that `I - w @ dagger(z)` clears a column below `start`, and their parts."""
    places = np.arange(a.shape[-2])[:, None]
    x = a[..., column : column + 1] * (places >= start)
    length = np.sqrt(np.real(dagger(x) @ x))
    sign = np.copysign(places == start, np.real(x))
    w = x + sign * length
    return w, w / (dagger(x) @ w), x, sign, length


def reflection_change(a: Any, da: Any, column: int, start: int) -> tuple[Any, Any, Any]:
    """The reflected matrix and its tangent, and `w` and `z` with theirs."""
    w, z, x, sign, length = mirror(a, column, start)
    dx = da[..., column : column + 1] * (np.arange(a.shape[-2])[:, None] >= start)
    dw = dx + sign * (np.real(dagger(x) @ dx) / length)
    dz = (dw - z * (dagger(dx) @ w + dagger(x) @ dw)) / (dagger(x) @ w)
    along = dagger(z) @ a
    return a - w @ along, da - dw @ along - w @ (dagger(dz) @ a + dagger(z) @ da), (w, z, dw, dz)


def reflection_adjoint(a: Any, seed: Any, column: int, start: int, dw: Any, dz: Any) -> Any:
    """The adjoint of `a`, from those of the reflected matrix, of `w` and of `z`."""
    w, z, x, sign, length = mirror(a, column, start)
    dz = (dz - a @ (dagger(seed) @ w)) / (dagger(w) @ x)
    d_scale = -dagger(z) @ dz
    dw = dw - seed @ (dagger(a) @ z) + dz + x * d_scale
    dx = dw + w * np.conj(d_scale) + x * (np.real(sign.mT @ dw) / length)
    da = seed - z @ (dagger(w) @ seed)
    da[..., start:, column : column + 1] += dx[..., start:, :]
    return da
