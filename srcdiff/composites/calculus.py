"""Finite differences and quadrature."""

import numpy as np

from srcdiff.adjoints.axes import as_tuple, counting, span, with_length
from srcdiff.composites.elementwise import as_numbers
from srcdiff.rules.registry import composite


def steps(a, axis):
    return span(a, axis, 1, None) - span(a, axis, None, -1)


@composite(np.diff)
def diff(a, n=1, axis=-1, prepend=None, append=None):
    if n == 0:
        return a
    if n < 0:
        raise ValueError("order must be non-negative")
    a = np.asarray(a)
    if a.ndim == 0:
        raise ValueError("diff requires input that is at least one dimensional")
    if prepend is not None:
        a = np.concatenate((as_border(prepend, a, axis), a), axis)
    if append is not None:
        a = np.concatenate((a, as_border(append, a, axis)), axis)
    for _ in counting(n):
        a = steps(a, axis)
    return a


def as_border(value, a, axis):
    """A number stands for a whole slice across `axis`."""
    if np.ndim(value) > 0:
        return value
    return np.full(with_length(a, axis, 1), value)


@composite(np.ediff1d)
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
    if x is not None:
        x = np.asarray(x)
        dx = along(steps(x, 0), y, axis) if x.ndim == 1 else steps(x, axis)
    return np.sum(dx * (span(y, axis, 1, None) + span(y, axis, None, -1)) / 2.0, axis)


def along(vector, a, axis):
    """A vector, ready to broadcast along one axis of `a`."""
    later = a.ndim - 1 - axis % a.ndim
    return vector if later == 0 else vector[(..., *(None,) * later)]


@composite(np.gradient)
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
        slopes(f, as_numbers(h), each, edge_order) for h, each in zip(spacings, axes, strict=False)
    ]
    return found[0] if len(found) == 1 else tuple(found)


def slopes(f, spacing, axis, edge_order):
    """The slope of the parabola through each three neighbours, or of the line at either end."""
    if f.shape[axis] < edge_order + 1:
        raise ValueError("Shape of array too small to calculate a numerical gradient")
    if np.ndim(spacing) == 0:
        chords = steps(f, axis) / spacing
        nearness = first = last = 0.5
    else:
        if spacing.shape != (f.shape[axis],):
            raise ValueError("distances must match the length of the corresponding dimension")
        widths = steps(spacing, 0)
        chords = steps(f, axis) / along(widths, f, axis)
        nearness = along(widths[:-1] / (widths[:-1] + widths[1:]), f, axis)
        if edge_order != 1:
            first, last = nearness[0], 1 - nearness[-1]
    bends = steps(chords, axis)
    start, end = span(chords, axis, None, 1), span(chords, axis, -1, None)
    if edge_order != 1:
        start = start - first * span(bends, axis, None, 1)
        end = end + last * span(bends, axis, -1, None)
    result = np.concatenate((start, span(chords, axis, None, -1) + nearness * bends, end), axis)
    return np.asarray(result, f.dtype) if np.issubdtype(f.dtype, np.inexact) else result
