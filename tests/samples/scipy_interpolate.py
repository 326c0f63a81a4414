"""`scipy.interpolate`. Some points lie beyond the nodes."""

import numpy as np
from scipy import interpolate

from srcdiff.runtime.numerics.curves import curve_at
from support.samples import sample

NODES = np.array([0.0, 0.7, 1.1, 2.0, 2.4, 3.0])
VALUES, POINTS = np.sin(2 * NODES), np.array([-0.3, 0.4, 1.5, 2.1, 3.2])
GRID = NODES[:3], NODES
TABLE = interpolate.RegularGridInterpolator(
    GRID, np.sin(np.outer(*GRID)), bounds_error=False, fill_value=None
)

for curve in (
    interpolate.CubicSpline(NODES, np.stack([VALUES, NODES], 1)),
    interpolate.PchipInterpolator(NODES, VALUES),
    interpolate.make_interp_spline(NODES, VALUES, 2),
    interpolate.InterpolatedUnivariateSpline(NODES, VALUES, ext="const"),
    interpolate.UnivariateSpline(NODES, VALUES, k=1, s=0.01),
    interpolate.interp1d(NODES, VALUES, fill_value="extrapolate"),
    interpolate.interp1d(NODES, VALUES, "cubic", bounds_error=False, fill_value=0.0),
    interpolate.CubicHermiteSpline(NODES, VALUES, np.cos(NODES)),
):
    sample(curve_at, lambda r: (POINTS,), call=lambda x, curve=curve: curve(x))


def through_data(function, *shape, nu=(), **keywords):
    sample(
        function,
        lambda r: (NODES, r.normal(size=(6, *shape)), POINTS),
        wrt=(0, 1, 2),
        call=lambda x, y, at, **options: function(x, y, **options)(at, *nu),
        keywords=keywords,
        single=False,
    )


through_data(interpolate.CubicSpline)
through_data(interpolate.CubicSpline, 2, nu=(1,), bc_type=("natural", "clamped"))
through_data(interpolate.make_interp_spline, k=1)
through_data(interpolate.interp1d, bounds_error=False, fill_value=(-1.0, 1.0))
sample(
    interpolate.BSpline,
    lambda r: (r.normal(size=3),),
    call=lambda c: interpolate.BSpline(NODES, c, 2)(POINTS),
)


def on_grid(r):
    return r.normal(size=(3, 6)), r.uniform(0.1, 1.3, (4, 2))


sample(
    interpolate.RegularGridInterpolator,
    on_grid,
    wrt=(0, 1),
    call=lambda y, at: (
        interpolate.RegularGridInterpolator(GRID, y)(at / 2),
        TABLE((at[0, 0], at)),
    ),
    single=False,
)
sample(
    interpolate.interpn,
    on_grid,
    wrt=(0, 1),
    call=lambda y, at: interpolate.interpn(GRID, y, at, bounds_error=False, fill_value=0.0),
    single=False,
)

through_data(interpolate.PchipInterpolator)
through_data(interpolate.PchipInterpolator, 2)
through_data(interpolate.Akima1DInterpolator, extrapolate=True)
through_data(interpolate.Akima1DInterpolator, 2, method="makima", extrapolate=True)
sample(
    interpolate.CubicHermiteSpline,
    lambda r: (VALUES, r.normal(size=6)),
    wrt=(0, 1),
    call=lambda y, slopes: interpolate.CubicHermiteSpline(NODES, y, slopes)(POINTS),
    single=False,
)
KNOTS, FIXED = (
    np.r_[0.0, 0.0, NODES[1:], 3.0, 3.0] - [0.1, *[0] * 8],
    interpolate.CubicSpline(NODES, VALUES),
)


def calculus(curve, end):
    return curve.integrate(0.2, end), curve.derivative()(POINTS), curve.antiderivative()(POINTS)


for function, call in {
    interpolate.CubicSpline: lambda y, end: calculus(interpolate.CubicSpline(NODES, y), end),
    interpolate.make_interp_spline: lambda y, end: calculus(
        interpolate.make_interp_spline(NODES, y, 1), end
    ),
    interpolate.BSpline: lambda c, _: calculus(interpolate.BSpline(KNOTS, c, 2), 2.2),
    curve_at: lambda y, end: FIXED.integrate(y[0], end),
}.items():
    sample(function, lambda r: (VALUES, 2.2), wrt=(0, 1), call=call, single=False)
