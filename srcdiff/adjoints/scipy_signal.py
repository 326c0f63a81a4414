"""Convolutions and `lfilter`."""

import numpy as np
from scipy import signal

from srcdiff.adjoints.helpers import window_sums
from srcdiff.ops import declare
from srcdiff.rules.registry import adjoint, d, no_rule_for
from srcdiff.runtime.arrays import is_zero, unbroadcast
from srcdiff.runtime.numerics.borders import bordered, folded


def as_full(seed, a, b, axes=None):
    """Every mode gives the middle of the full convolution. This puts `seed` back there."""
    widths = []
    for axis, (have, first, second) in enumerate(zip(seed.shape, a.shape, b.shape, strict=True)):
        is_convolved = axes is None or np.any(np.mod(axes, a.ndim) == axis)
        missing = (first + second - 1 if is_convolved else max(first, second)) - have
        widths.append((missing // 2, missing - missing // 2))
    return bordered(seed, widths, "constant")


@adjoint(signal.convolve)
def convolve(y, in1, in2, mode="full", method="auto"):
    full = as_full(d[y], in1, in2)
    d[in1] = signal.convolve(full, np.flip(in2), "valid", method)
    d[in2] = signal.convolve(full, np.flip(in1), "valid", method)


def by_transform(function):
    @adjoint(function)
    def convolve(y, in1, in2, mode="full", axes=None):
        full = as_full(d[y], in1, in2, axes)
        d[in1] = unbroadcast(function(full, np.flip(in2, axes), "valid", axes), in1)
        d[in2] = unbroadcast(function(full, np.flip(in1, axes), "valid", axes), in2)


by_transform(signal.fftconvolve)
by_transform(signal.oaconvolve)


def reach(length, mode):
    return (length // 2, (length - 1) // 2) if mode == "same" else (length - 1, length - 1)


@adjoint(signal.convolve2d)
def convolve2d(y, in1, in2, mode="full", boundary="fill", fillvalue=0):
    if mode == "valid":
        full = as_full(d[y], in1, in2)
        d[in1] = signal.convolve2d(full, np.flip(in2), "valid")
        d[in2] = signal.convolve2d(full, np.flip(in1), "valid")
    else:
        widths = reach(in2.shape[0], mode), reach(in2.shape[1], mode)
        d[in1] = folded(signal.convolve2d(d[y], np.flip(in2)), widths, boundary)
        d[in2] = np.flip(window_sums(bordered(in1, widths, boundary, fillvalue), d[y]))


# With `*` for the full convolution along time, and the delays scaled by `a[0]`, a filter satisfies
#     b * x + a[0] zi = a * y + a[0] (zf after the last sample).


def last(a, axis):
    return a if np.ndim(a) == 1 or axis == -1 else np.moveaxis(a, axis, -1)


def back(a, axis):
    return a if np.ndim(a) == 1 or axis == -1 else np.moveaxis(a, -1, axis)


def lengthened(a, count):
    return bordered(a, ((0, 0),) * (a.ndim - 1) + ((0, count),), "constant")


def smeared(taps, x):
    """`taps * x`, cut to the length of `x`. A denominator of one term would take a slow path."""
    return signal.lfilter(taps, np.array([1, 0], np.float32), x)


def unsmeared(taps, x):
    """The inverse of `smeared`: the recursive filter with `taps` as its denominator."""
    return signal.lfilter(np.ones(1, np.float32), lengthened(taps, 1), x)


def backwards(function, taps, x):
    """The transpose of a filter is the same filter, against time."""
    return function(taps, x[..., ::-1])[..., ::-1]


def lag_sums(wide, x, like):
    return np.reshape(np.ravel(window_sums(wide, x))[: np.size(like)], np.shape(like))


def initial(zi, x, axis):
    if np.ndim(zi) != np.ndim(x):
        no_rule_for(signal.lfilter, "a `zi` of another rank than `x`")
    return last(zi, axis)


def without_delays(b, a, x, axis=-1, zi=None):
    """For type inference, whose sample of `zi` does not have the length that the filter needs."""
    y = signal.lfilter(b, a, x if zi is None else x + np.sum(zi), axis)
    return y if zi is None else (y, y.copy())


declare(signal.lfilter, tried_instead=without_delays)


@adjoint(signal.lfilter)
def lfilter(y, b, a, x, axis=-1, zi=None):
    above, below = np.atleast_1d(b), np.atleast_1d(a)
    count, delays = x.shape[axis], max(len(above), len(below)) - 1
    out, seed = (y, d[y]) if zi is None else (y[0], d[y][0])
    seed = last(np.zeros_like(out) if is_zero(seed) else seed, axis)
    if zi is None or is_zero(d[y][1]):
        weights = lengthened(backwards(unsmeared, below, seed), delays)
        through_final = 0
    else:
        tail = last(d[y][1], axis) / below[0]
        carried = backwards(smeared, below, np.concatenate([np.zeros_like(seed), tail], -1))
        head = backwards(unsmeared, below, seed - carried[..., :count])
        weights = np.concatenate([head, tail], -1)
        through_final = np.sum(tail * last(y[1], axis))
    d[x] = back(backwards(smeared, above, weights)[..., :count], axis)
    d[b] = lag_sums(weights, last(x, axis), b)
    d[a] = -lag_sums(weights, last(out, axis), a)
    if zi is not None:
        d[zi] = unbroadcast(back(below[0] * weights[..., :delays], axis), zi)
        scaling = np.sum(weights[..., :delays] * initial(zi, x, axis)) - through_final
        d[a] = np.reshape(scaling * (np.arange(len(below)) == 0), np.shape(a))
