"""Sums, products, moments and extremes: functions that take axes away."""

import numpy as np

from srcdiff.adjoints.axes import counting, flattened, leading, shaped_like, trailing
from srcdiff.adjoints.elementary import gap
from srcdiff.rules.registry import adjoint, d, no_rule_for
from srcdiff.runtime.arrays import keep, unbroadcast, unreduce
from srcdiff.runtime.numerics.kinks import divisor

MASK = ("where",)


@adjoint(np.sum, constants=MASK)
def sum_(y, a, axis=None, dtype=None, *, keepdims=False, initial=None, where=True):
    d[a] = masked(where, unreduce(d[y], a, axis, keepdims))
    d[initial] = np.sum(d[y])


@adjoint(np.mean, constants=MASK)
def mean(y, a, axis=None, dtype=None, *, keepdims=False, where=True):
    d[a] = masked(where, unreduce(d[y] / counted(y, a, axis, keepdims, where), a, axis, keepdims))


@adjoint(np.prod, constants=MASK)
def prod(y, a, axis=None, dtype=None, *, keepdims=False, initial=None, where=True):
    factors = a if where is True else np.where(where, a, 1)
    if can_divide(y, factors):
        shares = unreduce(d[y] * y, a, axis, keepdims) / factors
    else:
        scaled = d[y] if initial is None else d[y] * initial
        shares = unreduce(scaled, a, axis, keepdims) * products_of_others(factors, axis)
    d[a] = masked(where, shares)
    d[initial] = np.sum(d[y] * np.prod(factors, axis, keepdims=keepdims))


@adjoint(np.var, constants=MASK)
def var(
    y, a, axis=None, dtype=None, *, ddof=0, keepdims=False, where=True, mean=None, correction=None
):
    scale = 2 * d[y] / freedom(y, a, axis, keepdims, where, ddof, correction)
    shares = unreduce(scale, a, axis, keepdims) * np.conj(deviations(a, axis, where, mean))
    d[a] = shares
    if mean is not None:
        d[mean] = -unbroadcast(shares, mean)


@adjoint(np.std, constants=MASK)
def std(
    y, a, axis=None, dtype=None, *, ddof=0, keepdims=False, where=True, mean=None, correction=None
):
    # Where all entries are equal the slope is taken to be 0, as for a norm.
    scale = d[y] / (freedom(y, a, axis, keepdims, where, ddof, correction) * divisor(y))
    shares = unreduce(scale, a, axis, keepdims) * np.conj(deviations(a, axis, where, mean))
    d[a] = shares
    if mean is not None:
        d[mean] = -unbroadcast(shares, mean)


@adjoint(np.max, np.min, np.amax, np.amin, np.nanmax, np.nanmin, constants=MASK)
def extreme(y, a, axis=None, *, keepdims=False, initial=None, where=True):
    chosen, ties = winners(y, a, axis, keepdims, initial, where)
    d[a] = keep(chosen, unreduce(d[y] / ties, a, axis, keepdims))
    if initial is not None:
        d[initial] = np.sum(keep(y == initial, d[y] / ties))


@adjoint(np.logaddexp.reduce, constants=MASK)
def log_sum_exp(y, array, axis=0, dtype=None, *, keepdims=False, initial=None, where=True):
    shares = np.exp(gap(array, unreduce(y, array, axis, keepdims)))
    d[array] = masked(where, unreduce(d[y], array, axis, keepdims) * shares)
    if initial is not None:
        d[initial] = np.sum(d[y] * np.exp(gap(initial, y)))


@adjoint(np.hypot.reduce, constants=MASK)
def length(y, array, axis=0, dtype=None, *, keepdims=False, initial=None, where=True):
    # At the origin the slope is taken to be 0, as for a norm.
    directions = array / unreduce(divisor(y), array, axis, keepdims)
    d[array] = masked(where, unreduce(d[y], array, axis, keepdims) * directions)
    if initial is not None:
        d[initial] = np.sum(d[y] * (initial / divisor(y)))


def masked(where, value):
    return value if where is True else keep(where, value)


def count_along(a, axis):
    """How many entries a reduction takes together."""
    if axis is None or np.ndim(a) == 0:
        return np.size(a)
    count = 1
    for each in axis if isinstance(axis, tuple) else (axis,):
        count = count * np.shape(a)[each]
    return count


def counted(y, a, axis, keepdims, where):
    """How many entries went into each result."""
    if where is True:
        return count_along(a, axis)
    return tally(y, np.broadcast_to(where, np.shape(a)), axis, keepdims)


def tally(y, flags, axis, keepdims):
    """A count that keeps the precision of `y` when it divides it."""
    if np.result_type(y) == np.float32:
        return np.sum(flags, axis, dtype=np.float32, keepdims=keepdims)
    return np.sum(flags, axis, keepdims=keepdims)


def freedom(y, a, axis, keepdims, where, ddof, correction):
    return counted(y, a, axis, keepdims, where) - (ddof if correction is None else correction)


def deviations(a, axis, where, mean):
    if where is not True and np.result_type(np.asarray(where)) != np.bool_:
        if mean is None and np.any(np.asarray(where) != (np.asarray(where) != 0)):
            # NumPy counts a 2 twice but adds its entry once, so the centre is not the mean.
            no_rule_for(np.var, "a `where` with entries other than 0 and 1")
    if mean is None and where is True:
        return a - (np.mean(a) if axis is None else np.mean(a, axis, keepdims=True))
    if mean is None:
        return keep(where, a - np.mean(a, axis, keepdims=True, where=where))
    return masked(where, a - mean)


def winners(y, a, axis, keepdims, initial, where):
    """Which entries equal the extreme `y`, and how many operands share each one."""
    chosen = a == unreduce(y, a, axis, keepdims)
    if where is not True:
        chosen = chosen & where
    ties = tally(y, chosen, axis, keepdims)
    return chosen, ties if initial is None else ties + (y == initial)


def merged_first(a, axis):
    """`a` with the axes of a reduction made into one, which comes first."""
    if axis is None:
        return flattened(a)
    if not isinstance(axis, (tuple, list)):
        return leading(a, axis)
    moved = np.moveaxis(a, axis, tuple(counting(len(axis))))
    return np.reshape(moved, (count_along(a, tuple(axis)), *moved.shape[len(axis) :]))


def can_divide(products, factors):
    """Whether a product over one of its factors will do for the product of the others.

    The products must be in range. Second derivatives cancel, and lose as many digits as a factor
    is smaller than the rest.
    """
    limits, totals = np.finfo(np.result_type(products)), np.abs(products)
    in_range = np.all((totals >= limits.tiny) & (totals < np.inf))
    return in_range and np.size(factors) > 0 and are_comparable(np.abs(factors), limits.eps**0.5)


def are_comparable(sizes, ratio):
    return np.min(sizes) > ratio * np.max(sizes)


def products_of_others(a, axis):
    """For each entry, the product of the rest. It does not divide, since one may be zero."""
    rows = merged_first(a, axis)
    others = np.ones_like(rows)
    others[1:] = np.cumprod(rows[:-1], 0)
    others[:-1] *= np.cumprod(rows[:0:-1], 0)[::-1]
    if axis is None:
        return shaped_like(others, a)
    if not isinstance(axis, tuple):
        return trailing(others, axis)
    front = tuple(counting(len(axis)))
    return np.moveaxis(np.reshape(others, np.moveaxis(a, axis, front).shape), front, axis)
