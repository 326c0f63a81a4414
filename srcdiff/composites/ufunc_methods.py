"""`reduce`, `accumulate`, `reduceat`, `outer` and `at`.

A method that NumPy also has as a function is that function, and some of the extremes, of
`logaddexp` and of `hypot` have templates. The others are loops over the ufunc itself.
"""

from typing import Any

import numpy as np

from srcdiff.adjoints.axes import leading, trailing
from srcdiff.adjoints.reductions import merged_first
from srcdiff.composites.elementwise import unwrapped
from srcdiff.rules.registry import composite, constant, restated
from srcdiff.runtime.numerics.order_statistics import extremes_at

REDUCTIONS: dict[Any, Any] = {np.add: np.sum, np.multiply: np.prod}
REDUCTIONS |= {np.maximum: np.max, np.minimum: np.min, np.fmax: np.nanmax, np.fmin: np.nanmin}
SCANS: dict[Any, Any] = {np.add: np.cumsum, np.multiply: np.cumprod}
EXTREMES = (np.maximum, np.minimum, np.fmax, np.fmin)
BINARY: list[Any] = [*REDUCTIONS, np.logaddexp, np.logaddexp2, np.subtract, np.divide, np.power]
BINARY += [np.float_power, np.hypot, np.arctan2, np.remainder, np.fmod, np.copysign, np.heaviside]
CONSTANT: list[Any] = [np.equal, np.not_equal, np.less, np.less_equal, np.greater, np.greater_equal]
CONSTANT += [np.logical_and, np.logical_or, np.logical_xor, np.floor_divide]


def reduce_as(function):
    def reduce(array, axis=0, dtype=None, *, keepdims=False, **options):
        array = np.asarray(array) if dtype is None else np.asarray(array, dtype)
        return function(array, axis, keepdims=keepdims, **options)

    return reduce


def accumulate_as(function):
    def accumulate(array, axis=0, dtype=None):
        return function(array, axis, dtype)

    return accumulate


def reduce_by_loop(ufunc):
    def reduce(array, axis=0, *, keepdims=False, initial=ufunc.identity):
        array = np.asarray(array)
        rows = merged_first(array, axis) if array.ndim else array[None]
        total = np.full(rows.shape[1:], rows[0] if initial is None else initial, rows.dtype)
        total = unwrapped(total)
        for row in rows[1:] if initial is None else rows:
            total = ufunc(total, row)
        return with_axes_kept(total, array, axis) if keepdims else total

    return reduce


def with_axes_kept(result, a, axis):
    """A reduction of `a` with its axes back at length 1."""
    if axis is None:
        return np.reshape(result, (1,) * a.ndim)
    return np.expand_dims(result, axis)


def accumulate_by_loop(ufunc):
    def accumulate(array, axis=0):
        totals = np.array(array)
        rows = leading(totals, axis)
        for i in range(1, len(rows)):
            rows[i] = ufunc(rows[i - 1], rows[i])
        return totals

    return accumulate


def reduceat_of(ufunc):
    def reduceat(array, indices, axis=0):
        rows, starts = leading(np.asarray(array), axis), np.asarray(indices)
        if np.any((starts < 0) | (starts >= len(rows))):
            raise IndexError("index out of bounds in reduceat")
        # Each segment is its first entry, and these many more until the next one starts.
        counts = np.maximum(np.append(starts[1:], len(rows)) - starts - 1, 0)
        owners = np.repeat(np.arange(len(starts)), counts)
        members = np.arange(len(owners)) + (starts + 1 + counts - np.cumsum(counts))[owners]
        totals = rows[starts]
        ufunc.at(totals, owners, rows[members])
        return trailing(totals, axis)

    return reduceat


def outer_of(ufunc):
    def outer(A, B, /):
        return ufunc(np.asarray(A)[(..., *(None,) * np.ndim(B))], B)

    return outer


def at_in_rounds(ufunc):
    """`ufunc.at` as a loop of plain stores. Pass `k` handles the `k`-th repeat of each index."""

    def at(a, indices, b=None):
        places = np.arange(a.size).reshape(a.shape)[indices]
        operand = None if b is None else np.ravel(np.broadcast_to(b, np.shape(places)))
        places, entries = np.ravel(places), a.flatten()
        order, counts = np.argsort(places, kind="stable"), np.bincount(places, minlength=1)
        firsts, due = np.cumsum(counts) - counts, np.flatnonzero(counts)
        for k in range(np.max(counts)):
            due = due[counts[due] > k]
            if operand is None:
                entries[due] = ufunc(entries[due])
            else:
                entries[due] = ufunc(entries[due], operand[order[firsts[due] + k]])
        a[...] = entries.reshape(a.shape)

    return at


def at_as_extremes(name):
    def at(a, indices, b):
        a[...] = extremes_at(a, indices, b, name)

    return at


for each in BINARY:
    composite(each.outer)(outer_of(each))
    composite(each.at)(at_as_extremes(each.__name__) if each in EXTREMES else at_in_rounds(each))
    restated(each.reduceat)(reduceat_of(each))
    if each in REDUCTIONS:
        composite(each.reduce)(reduce_as(REDUCTIONS[each]))
    elif each not in (np.logaddexp, np.hypot):
        restated(each.reduce)(reduce_by_loop(each))
    if each in SCANS:
        restated(each.accumulate)(accumulate_as(SCANS[each]))
    elif each not in (*EXTREMES, np.logaddexp):
        restated(each.accumulate)(accumulate_by_loop(each))
for each in (np.negative, np.absolute, np.square, np.sqrt, np.exp, np.log, np.reciprocal):
    composite(each.at)(at_in_rounds(each))
for each in CONSTANT:
    constant(each.reduce, each.accumulate, each.reduceat, each.outer)
