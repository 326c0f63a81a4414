"""Sums, products, moments and extremes: functions that take axes away."""

import numpy as np

from srcdiff.adjoints.elementary import gap
from srcdiff.adjoints.reductions import (
    MASK,
    can_divide,
    deviations,
    freedom,
    masked,
    products_of_others,
    winners,
)
from srcdiff.rules.registry import d, linear, tangent_
from srcdiff.runtime.arrays import keep, unreduce
from srcdiff.runtime.numerics.kinks import divisor

linear(np.sum, "a", "initial")
linear(np.mean, "a")


@tangent_(np.prod, constants=MASK)
def prod(y, a, axis=None, dtype=None, *, keepdims=False, initial=None, where=True):
    factors = a if where is True else np.where(where, a, 1)
    if can_divide(y, factors):
        total = y * np.sum(masked(where, d[a] / factors), axis, keepdims=keepdims)
    else:
        terms = masked(where, d[a] * products_of_others(factors, axis))
        total = np.sum(terms, axis, keepdims=keepdims) * (1 if initial is None else initial)
    if initial is not None:
        total = total + d[initial] * np.prod(factors, axis, keepdims=keepdims)
    d[y] = total


@tangent_(np.var, constants=MASK)
def var(
    y, a, axis=None, dtype=None, *, ddof=0, keepdims=False, where=True, mean=None, correction=None
):
    step = d[a] if mean is None else d[a] - d[mean]
    terms = np.real(np.conj(deviations(a, axis, where, mean)) * step)
    count = freedom(y, a, axis, keepdims, where, ddof, correction)
    d[y] = 2 * np.sum(masked(where, terms), axis, keepdims=keepdims) / count


@tangent_(np.std, constants=MASK)
def std(
    y, a, axis=None, dtype=None, *, ddof=0, keepdims=False, where=True, mean=None, correction=None
):
    step = d[a] if mean is None else d[a] - d[mean]
    terms = np.real(np.conj(deviations(a, axis, where, mean)) * step)
    count = freedom(y, a, axis, keepdims, where, ddof, correction)
    d[y] = np.sum(masked(where, terms), axis, keepdims=keepdims) / (count * divisor(y))


@tangent_(np.max, np.min, np.amax, np.amin, np.nanmax, np.nanmin, constants=MASK)
def extreme(y, a, axis=None, *, keepdims=False, initial=None, where=True):
    chosen, ties = winners(y, a, axis, keepdims, initial, where)
    total = np.sum(keep(chosen, d[a]), axis, keepdims=keepdims)
    d[y] = (total if initial is None else total + keep(y == initial, d[initial])) / ties


@tangent_(np.logaddexp.reduce, constants=MASK)
def log_sum_exp(y, array, axis=0, dtype=None, *, keepdims=False, initial=None, where=True):
    shares = np.exp(gap(array, unreduce(y, array, axis, keepdims)))
    total = np.sum(masked(where, d[array] * shares), axis, keepdims=keepdims)
    d[y] = total if initial is None else total + d[initial] * np.exp(gap(initial, y))


@tangent_(np.hypot.reduce, constants=MASK)
def length(y, array, axis=0, dtype=None, *, keepdims=False, initial=None, where=True):
    directions = array / unreduce(divisor(y), array, axis, keepdims)
    total = np.sum(masked(where, d[array] * directions), axis, keepdims=keepdims)
    d[y] = total if initial is None else total + d[initial] * (initial / divisor(y))
