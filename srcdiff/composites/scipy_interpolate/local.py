"""Cubic curves whose derivative at a node depends only on the nearby data."""

import numpy as np
from scipy import interpolate

from srcdiff.composites.scipy_interpolate.curves import Piecewise, chords, hermite, outside, per_row
from srcdiff.rules.registry import composite
from srcdiff.runtime.own_values import own_value


@composite(interpolate.CubicHermiteSpline)
def cubic_hermite(x, y, dydx, axis=0, extrapolate=None):
    own = own_value(interpolate.CubicHermiteSpline, x, y, dydx, axis, extrapolate)
    x, y, widths, slopes = chords(interpolate.CubicHermiteSpline, x, y, axis)
    return Piecewise(own, x, hermite(y, widths, slopes, np.asarray(dydx)), outside(extrapolate))


def monotone_end(h, slopes):
    """The slope of a parabola through three points, limited so as not to overshoot."""
    guess = slopes[:1] + h[:1] * (slopes[:1] - slopes[1:2]) / (h[:1] + h[1:2])
    turns = np.sign(slopes[:1]) != np.sign(slopes[1:2])
    limited = np.where(turns & (np.abs(guess) > 3 * np.abs(slopes[:1])), 3 * slopes[:1], guess)
    return np.where(np.sign(guess) == np.sign(slopes[:1]), limited, 0.0)


def monotone(h, slopes):
    """A weighted harmonic mean of the chords on either side, or 0 where the data turn."""
    agree = np.sign(slopes[:-1]) * np.sign(slopes[1:]) > 0
    left, right = np.where(agree, slopes[:-1], 1.0), np.where(agree, slopes[1:], 1.0)
    share = (2 * h[1:] + h[:-1]) / (3 * (h[1:] + h[:-1]))
    inner = np.where(agree, left * right / (share * right + (1 - share) * left), 0.0)
    return np.concatenate([monotone_end(h, slopes), inner, monotone_end(h[::-1], slopes[::-1])])


@composite(interpolate.PchipInterpolator)
def pchip(x, y, axis=0, extrapolate=None):
    own = own_value(interpolate.PchipInterpolator, x, y, axis, extrapolate)
    x, y, widths, slopes = chords(interpolate.PchipInterpolator, x, y, axis)
    at_nodes = slopes[[0, 0]] if len(x) == 2 else monotone(per_row(widths, y), slopes)
    return Piecewise(own, x, hermite(y, widths, slopes, at_nodes), outside(extrapolate))


def continued(slopes):
    """Two more chords before the first, each of which differs from the next by as much."""
    step = slopes[:1] - slopes[1:2]
    return np.concatenate([slopes[:1] + 2 * step, slopes[:1] + step])


def steady(slopes, is_modified):
    """A mean of the chords on either side, which favours the side where they change less."""
    m = np.concatenate([continued(slopes), slopes, continued(slopes[::-1])[::-1]])
    change = np.abs(m[1:] - m[:-1])
    change = change + np.abs(m[1:] + m[:-1]) / 2 if is_modified else change
    total = change[:-2] + change[2:]
    is_defined = total > 1e-9 * np.max(total, initial=0.0)
    weighted = m[1:-2] + change[:-2] / np.where(is_defined, total, 1.0) * (m[2:-1] - m[1:-2])
    return np.where(is_defined, weighted, (m[3:] + m[:-3]) / 2)


@composite(interpolate.Akima1DInterpolator)
def akima(x, y, axis=0, *, method="akima", extrapolate=None):
    cls = interpolate.Akima1DInterpolator
    own = own_value(cls, x, y, axis, method=method, extrapolate=extrapolate)
    x, y, widths, slopes = chords(cls, x, y, axis)
    at_nodes = slopes[[0, 0]] if len(x) == 2 else steady(slopes, method == "makima")
    return Piecewise(own, x, hermite(y, widths, slopes, at_nodes), outside(extrapolate or False))
