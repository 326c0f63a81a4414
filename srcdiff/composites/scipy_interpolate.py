"""Interpolation: constant curves and tables at active points, and those made from active data."""

from typing import Any

import numpy as np
from scipy import interpolate, linalg

from srcdiff.adjoints.axes import counting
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
        no_rule_for(interpolate.PPoly, "anything but a call")


class Constant(Interpolant):
    def __init__(self, curve):
        self.curve = curve

    def __call__(self, x, nu=0):
        return curve_at(self.curve, x, nu)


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
    if cls is interpolate.BSpline:
        return interpolate.make_interp_spline(x, y)
    return cls(x, y, axis=0) if cls is interpolate.interp1d else cls(x, y)


for _name in (
    *("PPoly", "CubicSpline", "PchipInterpolator", "Akima1DInterpolator", "BSpline", "interp1d"),
    *("UnivariateSpline", "InterpolatedUnivariateSpline"),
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
        value = own_value(self.own, x) if is_zero(nu) else own_value(self.own, x, nu)
        return with_slope(value, self.formula(x, nu))

    def coefficients(self, piece):
        return [each[piece] for each in self.powers]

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


def chords(function, x, y, axis):
    x, y = np.asarray(x), np.asarray(y)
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
    at_nodes = np.reshape(flat, y.shape)
    bend = (at_nodes[:-1] + at_nodes[1:] - 2 * slopes) / h
    return bend / h, (slopes - at_nodes[:-1]) / h - bend, at_nodes[:-1], y[:-1]


@composite(interpolate.CubicSpline)
def cubic_spline(x, y, axis=0, bc_type="not-a-knot", extrapolate=None):
    own = own_value(interpolate.CubicSpline, x, y, axis, bc_type, extrapolate)
    x, y, widths, slopes = chords(interpolate.CubicSpline, x, y, axis)
    if isinstance(extrapolate, str):
        no_rule_for(interpolate.CubicSpline, "periodic extrapolation")
    beyond = None if extrapolate is None or extrapolate else (np.nan, np.nan)
    return Piecewise(own, x, cubic(y, widths, slopes, bc_type), beyond)


class LinearSpline(Piecewise):
    """As SciPy's does, it reads the data's own array at each call, and so sees later writes."""

    def __init__(self, x, y):
        if not (np.all(np.isfinite(x)) and np.all(np.isfinite(y))):
            raise ValueError("Array must not contain infs or nans.")
        Piecewise.__init__(self, None, x.copy(), ())
        self.y = np.ascontiguousarray(y)

    def __call__(self, x, nu=0):
        return self.formula(x, nu)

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
            no_rule_for(interpolate.BSpline, "`nu`")
        matrix = interpolate.BSpline.design_matrix(np.ravel(x), self.t, self.k, self.extrapolate)
        values = matrix @ self.c[: len(self.t) - self.k - 1]
        return np.reshape(values, np.shape(x) + self.c.shape[1:])


@composite(interpolate.BSpline)
def b_spline(t, c, k, extrapolate=True):
    if not extrapolate:
        no_rule_for(interpolate.BSpline, "`extrapolate=False`")
    return Basis(np.asarray(t), np.asarray(c), k, extrapolate)


class Table(Interpolant):
    """Multilinear interpolation on a grid."""

    def __init__(self, grid, values, is_strict, fill):
        self.grid, self.values, self.is_strict, self.fill = grid, values, is_strict, fill

    def __call__(self, xi):
        rank = len(self.grid)
        if isinstance(xi, tuple) and len(xi) > 1:
            xi = np.stack(np.broadcast_arrays(*xi), -1)
        else:
            xi = np.asarray(xi[0] if isinstance(xi, tuple) else xi)
            xi = np.reshape(xi, (-1, rank)) if xi.ndim == 1 else xi
        points, corners, fractions, outside = np.reshape(xi, (-1, xi.shape[-1])), [], [], False
        if points.shape[1] != rank:
            raise ValueError("The sample points have another dimension than the grid.")
        for axis in counting(rank):
            nodes, x = self.grid[axis], points[:, axis]
            if not np.all(nodes[1:] > nodes[:-1]) or len(nodes) < 2:
                no_rule_for(interpolate.RegularGridInterpolator, "a grid that does not ascend")
            cell = interval(nodes, x)
            fractions.append((x - nodes[cell]) / (nodes[cell + 1] - nodes[cell]))
            corners.append(np.stack([cell, cell + 1])[(slice(None), *(None,) * (rank - 1 - axis))])
            outside = outside | (x < nodes[0]) | (x > nodes[-1])
        if self.is_strict and (np.any(outside) or np.any(np.isnan(points))):
            raise ValueError("One of the requested xi is out of bounds.")
        found = self.values[tuple(corners)]
        for fraction in fractions:
            along = fraction[(..., *(None,) * (self.values.ndim - rank))]
            found = found[0] * (1 - along) + found[1] * along
        if self.fill is not None:
            found = np.where(per_row(outside, found), self.fill, found)
        return np.reshape(found, xi.shape[:-1] + self.values.shape[rank:])


@composite(interpolate.RegularGridInterpolator)
def regular_grid(points, values, *, bounds_error=True, fill_value=np.nan):
    values = np.asarray(values)
    grid = tuple([np.asarray(nodes, float) for nodes in points])
    if tuple(map(len, grid)) != values.shape[: len(grid)]:
        raise ValueError("The grid and the values have different shapes.")
    return Table(grid, values, bounds_error, fill_value)


@composite(interpolate.interpn)
def interpn(points, values, xi, *, bounds_error=True, fill_value=np.nan):
    return regular_grid(points, values, bounds_error=bounds_error, fill_value=fill_value)(xi)


def table_traits(table):
    if table.method != "linear" or type(table.values) is not np.ndarray:
        return None
    return len(table.grid), table.values.ndim, table.values.dtype, type(table.fill_value)


def table_example(cls, traits, length):
    rank, values_rank, dtype, fill = traits
    grid, values = (np.array([-30.0, 30.0]),) * rank, np.ones((2,) * values_rank, dtype)
    return cls(grid, values, fill_value=fill())


def table_stand_in(table):
    return Table(table.grid, table.values, table.bounds_error, table.fill_value)


_GRID = interpolate.RegularGridInterpolator
model(Model(_GRID, table_traits, table_example, table_stand_in), _GRID)
