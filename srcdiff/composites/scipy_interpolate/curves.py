"""Interpolation: constant curves at active points, and those made from active data."""

from typing import Any

import numpy as np
from scipy import interpolate, linalg

from srcdiff.ops import declare
from srcdiff.ops.models import Model, StandIn, model
from srcdiff.rules.registry import composite, no_rule_for
from srcdiff.runtime.arrays import is_zero
from srcdiff.runtime.numerics.curves import curve_at
from srcdiff.runtime.own_values import own_value, with_slope


class Interpolant(StandIn):
    description = "an interpolant"

    def original(self):
        no_rule_for(interpolate.PPoly, "this use of an interpolant")

    def __getattr__(self, name):
        if name.startswith("_"):
            raise AttributeError(name)
        no_rule_for(interpolate.PPoly, "this method")

    def integrate(self, a, b):
        if np.ndim(a) or np.ndim(b) or np.isnan(a) or np.isnan(b):
            no_rule_for(interpolate.PPoly, "a limit of an integral that is an array or NaN")
        primitive = self.antiderivative()
        return primitive(b) - primitive(a)


class Constant(Interpolant):
    def __init__(self, curve):
        self.curve = curve

    def __call__(self, x, nu=0):
        return curve_at(self.curve, x, nu)

    def antiderivative(self):
        if self.curve.extrapolate == "periodic":
            no_rule_for(interpolate.PPoly, "the integral of a periodic curve")
        return self.curve.antiderivative()


def call(curve, x, nu=0):
    return curve(x, nu) if nu else curve(x)


declare(curve_at, with_stand_ins=call)


def curve_traits(curve):
    """The dtype and the rank of its values."""
    if isinstance(curve, interpolate.UnivariateSpline):
        return np.dtype(float), 1
    if isinstance(curve, interpolate.interp1d):
        return (curve.y.dtype, curve.y.ndim) if curve.axis % curve.y.ndim == 0 else None
    rank = curve.c.ndim - isinstance(curve, interpolate.PPoly)
    return (curve.c.dtype, rank) if curve.axis == 0 else None


def curve_example(cls, traits, length):
    dtype, rank = traits
    x, y = np.linspace(-30, 30, 6), np.ones((6, *(length,) * (rank - 1)), dtype)
    if cls is interpolate.PPoly:
        return cls(y[None, 1:], x)
    if cls is interpolate.CubicHermiteSpline:
        return cls(x, y, y)
    if cls is interpolate.BSpline:
        return interpolate.make_interp_spline(x, y)
    return cls(x, y, axis=0) if cls is interpolate.interp1d else cls(x, y)


for _name in (
    *("PPoly", "CubicSpline", "PchipInterpolator", "Akima1DInterpolator", "BSpline", "interp1d"),
    *("CubicHermiteSpline", "UnivariateSpline", "InterpolatedUnivariateSpline"),
):
    _cls = getattr(interpolate, _name)
    model(Model(_cls, curve_traits, curve_example, Constant), _cls)


def per_row(values, like):
    """Values for the leading axes of `like`, ready to broadcast against it."""
    return values[(..., *(None,) * (like.ndim - np.ndim(values)))] if like.ndim > 1 else values


def interval(nodes, x):
    return np.clip(np.searchsorted(nodes, x, "right") - 1, 0, len(nodes) - 2)


class Piecewise(Interpolant):
    """`powers` has each interval's coefficients, highest first; `beyond` the values outside.

    `own` is SciPy's object for the same data as constants, which gives the values.
    """

    def __init__(self, own, nodes, powers, beyond=None, is_strict=False):
        self.own = own
        self.x, self.powers, self.beyond, self.is_strict = nodes, powers, beyond, is_strict

    def __call__(self, x, nu=0):
        if self.own is None:
            return self.formula(x, nu)
        value = own_value(self.own, x) if is_zero(nu) else own_value(self.own, x, nu)
        return with_slope(value, self.formula(x, nu))

    def coefficients(self, piece):
        return [each[piece] for each in self.powers]

    def related(self, name, nu, powers):
        own = None if self.own is None else own_value(own_value(getattr, self.own, name), nu)
        return Piecewise(own, self.x, powers, self.beyond)

    def derivative(self, nu=1):
        if nu < 0:
            return self.integrated(-nu)
        return self.related("derivative", nu, differentiated(self.table(), nu))

    def integrated(self, nu):
        powers, widths = self.table(), self.x[1:] - self.x[:-1]
        for _ in range(nu):
            degrees = np.arange(len(powers), 0, -1)
            powers = powers / per_row(degrees, powers)
            areas = np.sum(powers * per_row(widths ** degrees[:, None], powers), axis=0)
            powers = np.concatenate([powers, (np.cumsum(areas, axis=0) - areas)[None]])
        return self.related("antiderivative", nu, powers)

    def antiderivative(self, nu=1):
        if nu < 0:
            no_rule_for(interpolate.PPoly, "a negative `nu`")
        return self.integrated(nu)

    def table(self):
        return np.stack(self.coefficients(np.arange(len(self.x) - 1)))

    def formula(self, x, nu):
        points = np.ravel(x)
        piece = interval(self.x, points)
        powers = self.coefficients(piece)
        offset, degree = per_row(points - self.x[piece], powers[0]), len(powers) - 1
        value: Any = 0
        for position, coefficients in enumerate(powers):
            falling = np.prod(degree - position - np.arange(nu)) if nu else 1
            if position <= degree - nu or position == 0:
                value = value * offset + int(falling) * coefficients
        below, above = points < self.x[0], points > self.x[-1]
        if self.is_strict and np.any(below | above):
            raise ValueError("A value in x_new is outside the interpolation range.")
        if self.beyond is not None:
            value = np.where(per_row(below, value), self.beyond[0], value)
            value = np.where(per_row(above, value), self.beyond[1], value)
        return np.reshape(value, np.shape(x) + value.shape[1:])


def differentiated(powers, nu):
    for _ in range(nu):
        degrees = np.arange(len(powers) - 1, 0, -1)
        powers = powers[:-1] * per_row(degrees, powers) if len(degrees) else np.zeros_like(powers)
    return powers


def chords(function, x, y, axis):
    # A curve keeps its own nodes, whatever is written to the array later.
    x, y = np.array(x), np.asarray(y)
    if y.ndim > 1 and axis % y.ndim != 0:
        no_rule_for(function, "an `axis` other than the first")
    widths = x[1:] - x[:-1]
    if x.ndim != 1 or len(x) != len(y) or not np.all(widths > 0):
        raise ValueError("`x` must be strictly increasing, and as long as `y`.")
    return x, y, widths, (y[1:] - y[:-1]) / per_row(widths, y)


def end_condition(kind, widths, slopes):
    """Two weights and the right side of the equation for the first two slopes at one end."""
    if kind == "natural":
        return 2.0, 1.0, 3 * slopes[0]
    if kind == "clamped":
        return 1.0, 0.0, np.zeros_like(slopes[0])
    if kind != "not-a-knot" or len(widths) < 3:
        no_rule_for(interpolate.CubicSpline, "this `bc_type`, or fewer than four points")
    near, far = widths[0], widths[1]
    side = ((3 * near + 2 * far) * far * slopes[0] + near * near * slopes[1]) / (near + far)
    return far, near + far, side


def cubic(y, widths, slopes, bc_type):
    start, end = (bc_type, bc_type) if isinstance(bc_type, str) else bc_type
    first, final = (
        end_condition(start, widths, slopes),
        end_condition(end, widths[::-1], slopes[::-1]),
    )
    left, right, h = widths[:-1], widths[1:], per_row(widths, y)
    above = np.concatenate([[0.0, first[1]], left])
    diagonal = np.concatenate([[first[0]], 2 * (left + right), [final[0]]])
    below = np.concatenate([right, [final[1], 0.0]])
    inner = 3 * (h[1:] * slopes[:-1] + h[:-1] * slopes[1:])
    side = np.concatenate([np.expand_dims(first[2], 0), inner, np.expand_dims(final[2], 0)])
    flat = linalg.solve_banded(
        (1, 1), np.stack([above, diagonal, below]), np.reshape(side, (len(y), -1))
    )
    return hermite(y, widths, slopes, np.reshape(flat, y.shape))


def hermite(y, widths, slopes, at_nodes):
    """The cubics that have these values and derivatives at the nodes."""
    h = per_row(widths, y)
    bend = (at_nodes[:-1] + at_nodes[1:] - 2 * slopes) / h
    return bend / h, (slopes - at_nodes[:-1]) / h - bend, at_nodes[:-1].copy(), y[:-1].copy()


@composite(interpolate.CubicSpline)
def cubic_spline(x, y, axis=0, bc_type="not-a-knot", extrapolate=None):
    own = own_value(interpolate.CubicSpline, x, y, axis, bc_type, extrapolate)
    x, y, widths, slopes = chords(interpolate.CubicSpline, x, y, axis)
    return Piecewise(own, x, cubic(y, widths, slopes, bc_type), outside(extrapolate))


def outside(extrapolate):
    if isinstance(extrapolate, str):
        no_rule_for(interpolate.CubicSpline, "periodic extrapolation")
    return None if extrapolate is None or extrapolate else (np.nan, np.nan)


class LinearSpline(Piecewise):
    """As SciPy's does, it reads the data's own array at each call, and so sees later writes."""

    def __init__(self, x, y):
        if not (np.all(np.isfinite(x)) and np.all(np.isfinite(y))):
            raise ValueError("Array must not contain infs or nans.")
        Piecewise.__init__(self, None, x, ())
        self.y = np.ascontiguousarray(y)

    def coefficients(self, piece):
        start = self.y[piece]
        return [
            (self.y[piece + 1] - start) / per_row(self.x[piece + 1] - self.x[piece], start),
            start,
        ]


def spline(own, x, y, k, bc_type, axis):
    x, y, widths, slopes = chords(interpolate.make_interp_spline, x, y, axis)
    if k == 1:
        if bc_type is not None or len(x) < 2:
            no_rule_for(interpolate.make_interp_spline, "degree 1 with one point, or a `bc_type`")
        return LinearSpline(x, y)
    if k != 3:
        no_rule_for(interpolate.make_interp_spline, "a degree other than 1 or 3")
    return Piecewise(own, x, cubic(y, widths, slopes, "not-a-knot" if bc_type is None else bc_type))


@composite(interpolate.make_interp_spline)
def make_interp_spline(x, y, k=3, *, bc_type=None, axis=0):
    own = own_value(interpolate.make_interp_spline, x, y, k, bc_type=bc_type, axis=axis)
    return spline(own, x, y, k, bc_type, axis)


class Polyline(Piecewise):
    """A node may be repeated, which makes a jump."""

    def __init__(self, own, x, y):
        widths = x[1:] - x[:-1]
        if len(x) < 2 or not np.all(np.isfinite(x)) or np.any(widths < 0):
            no_rule_for(interpolate.interp1d, "nodes that are too few, not finite or out of order")
        slopes = (y[1:] - y[:-1]) / per_row(np.where(widths == 0, np.inf, widths), y)
        Piecewise.__init__(self, own, x, (slopes, y[:-1]))
        self.jumps = x[1:][widths == 0]

    def formula(self, x, nu):
        x = np.asarray(x)
        for jump in self.jumps:
            # Which side's value counts there depends on how SciPy was called.
            is_past_end = ((jump == self.x[0]) & (x < jump)) | ((jump == self.x[-1]) & (x > jump))
            if np.any(x == jump) or (self.beyond is None and np.any(is_past_end)):
                no_rule_for(interpolate.interp1d, "a point at a repeated node, or beyond one")
        return Piecewise.formula(self, x, nu)


@composite(interpolate.interp1d)
def interp1d(
    x, y, kind="linear", axis=-1, *, bounds_error=None, fill_value=np.nan, assume_sorted=False
):
    options = {
        "bounds_error": bounds_error,
        "fill_value": fill_value,
        "assume_sorted": assume_sorted,
    }
    own = own_value(interpolate.interp1d, x, y, kind, axis, **options)
    if kind not in ("linear", "slinear", "cubic", 1, 3):
        no_rule_for(interpolate.interp1d, "this `kind`")
    x, y = np.asarray(x), np.asarray(y)
    if y.ndim > 1 and axis % y.ndim != 0:
        no_rule_for(interpolate.interp1d, "an `axis` other than the first")
    if len(x) != len(y):
        raise ValueError("x and y arrays must be equal in length along interpolation axis.")
    order = np.arange(len(x)) if assume_sorted else np.argsort(x, kind="stable")
    if kind == "linear":
        made = Polyline(own, x[order], y[order])
    else:
        made = spline(own, x[order], y[order], 3 if kind in ("cubic", 3) else 1, None, 0)
    if not isinstance(fill_value, str):
        made.beyond = fill_value if isinstance(fill_value, tuple) else (fill_value, fill_value)
        made.is_strict = bounds_error is None or bounds_error
    elif fill_value != "extrapolate":
        no_rule_for(interpolate.interp1d, "this `fill_value`")
    return made


class Basis(Interpolant):
    """A B-spline with active coefficients, which is a sparse matrix times them."""

    def __init__(self, t, c, k, extrapolate):
        self.t, self.c, self.k, self.extrapolate = t, c, k, extrapolate

    def __call__(self, x, nu=0):
        if nu:
            return self.derivative(nu).values(x)
        return self.values(x)

    def derivative(self, nu=1):
        if not 0 <= nu <= self.k:
            no_rule_for(interpolate.BSpline, "a derivative beyond the degree")
        t, c, k = self.t, self.c[: len(self.t) - self.k - 1], self.k
        for _ in range(nu):
            spans = t[k + 1 : -1] - t[1 : -k - 1]
            t, c, k = (
                t[1:-1],
                k * (c[1:] - c[:-1]) / per_row(np.where(spans, spans, np.inf), c),
                k - 1,
            )
        return Basis(t, c, k, self.extrapolate)

    def antiderivative(self):
        t, c, k = self.t, self.c[: len(self.t) - self.k - 1], self.k
        areas = np.cumsum(c * per_row(t[k + 1 :] - t[: -k - 1], c), axis=0) / (k + 1)
        c = np.concatenate([np.zeros_like(areas[:1]), areas])
        return Basis(np.concatenate([t[:1], t, t[-1:]]), c, k + 1, self.extrapolate)

    def values(self, x):
        matrix = interpolate.BSpline.design_matrix(np.ravel(x), self.t, self.k, self.extrapolate)
        values = matrix @ self.c[: len(self.t) - self.k - 1]
        return np.reshape(values, np.shape(x) + self.c.shape[1:])


@composite(interpolate.BSpline)
def b_spline(t, c, k, extrapolate=True):
    if not extrapolate:
        no_rule_for(interpolate.BSpline, "`extrapolate=False`")
    return Basis(np.asarray(t), np.asarray(c), k, extrapolate)
