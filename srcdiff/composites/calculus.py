"""Finite differences and quadrature."""

import numpy as np

from srcdiff.adjoints.axes import as_tuple, axis_of, counting, span, with_length
from srcdiff.composites.elementwise import as_numbers
from srcdiff.rules.registry import composite, restated

NOTHING = np._NoValue


def steps(a, axis):
    return span(a, axis, 1, None) - span(a, axis, None, -1)


@composite(np.diff)
def diff(a, n=1, axis=-1, prepend=NOTHING, append=NOTHING):
    if n == 0:
        return a
    if n < 0:
        raise ValueError("order must be non-negative")
    a = np.asarray(a)
    if a.ndim == 0:
        raise ValueError("diff requires input that is at least one dimensional")
    axis = axis_of(a, axis)
    if prepend is not NOTHING:
        a = np.concatenate((as_border(prepend, a, axis), a), axis)
    if append is not NOTHING:
        a = np.concatenate((a, as_border(append, a, axis)), axis)
    for _ in counting(n):
        a = steps(a, axis)
    return a


def as_border(value, a, axis):
    """`prepend` or `append` as an array. A number is repeated to fill one slice across `axis`."""
    if np.ndim(value) > 0:
        return value
    return np.full(with_length(a, axis, 1), value)


@restated(np.ediff1d)
def ediff1d(ary, to_end=None, to_begin=None):
    result = steps(np.ravel(ary), 0)
    if to_begin is not None:
        result = np.concatenate((np.ravel(to_begin), result), dtype=result.dtype)
    if to_end is not None:
        result = np.concatenate((result, np.ravel(to_end)), dtype=result.dtype)
    return result


@composite(*(vars(np)[name] for name in ("trapezoid", "trapz") if name in vars(np)))
def trapezoid(y, x=None, dx=1.0, axis=-1):
    y = np.asarray(y)
    if y.ndim == 0 or (x is not None and np.ndim(x) == 0):
        raise ValueError("trapezoid requires input that is at least one dimensional")
    axis_of(y, axis)
    if x is not None:
        x = np.asarray(x)
        dx = along(steps(x, 0), y, axis) if x.ndim == 1 else steps(x, axis)
    return np.sum(dx * (span(y, axis, 1, None) + span(y, axis, None, -1)) / 2.0, axis)


def along(vector, a, axis):
    """A vector, ready to broadcast along one axis of `a`."""
    later = a.ndim - 1 - axis % a.ndim
    return vector if later == 0 else vector[(..., *(None,) * later)]


@restated(np.gradient)
def gradient(f, *spacings, axis=None, edge_order=1):
    f = np.asarray(f)
    axes = counting(f.ndim) if axis is None else as_tuple(axis)
    if len(spacings) == 0:
        spacings = (1.0,)
    if len(spacings) == 1 and np.ndim(spacings[0]) == 0:
        spacings = spacings * len(axes)
    if len(spacings) != len(axes):
        raise TypeError("invalid number of arguments")
    if edge_order > 2:
        raise ValueError("'edge_order' greater than 2 not supported")
    found = [
        slopes_along(f, as_numbers(h), each, edge_order)
        for h, each in zip(spacings, axes, strict=False)
    ]
    return found[0] if len(found) == 1 else tuple(found)


def slopes_along(f, spacing, axis, edge_order):
    if axis == -1 or axis == f.ndim - 1:
        return slopes(f, spacing, edge_order)
    return np.swapaxes(slopes(np.swapaxes(f, axis, -1), spacing, edge_order), axis, -1)


def slopes(f, spacing, edge_order):
    """Along the last axis, the slope of the parabola through each three neighbours."""
    if f.shape[-1] < edge_order + 1:
        raise ValueError("Shape of array too small to calculate a numerical gradient")
    if np.ndim(spacing) == 0:
        widths, nearness = spacing, 0.5
    elif spacing.shape == f.shape[-1:]:
        widths = spacing[1:] - spacing[:-1]
        nearness = widths[:-1] / (widths[:-1] + widths[1:])
    else:
        raise ValueError("distances must match the length of the corresponding dimension")
    chords = (f[..., 1:] - f[..., :-1]) / widths
    bends = chords[..., 1:] - chords[..., :-1]
    turns = nearness * bends
    first, last = chords[..., :1], chords[..., -1:]
    if edge_order != 1:
        first, last = first - turns[..., :1], last + (bends[..., -1:] - turns[..., -1:])
    result = np.concatenate((first, chords[..., :-1] + turns, last), -1)
    return np.asarray(result, f.dtype) if np.issubdtype(f.dtype, np.inexact) else result
