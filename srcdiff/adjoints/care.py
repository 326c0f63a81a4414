"""The helpers for singular points, so that a derivative which uses them has derivatives too."""

import numpy as np

from srcdiff.ops.models import is_active
from srcdiff.rules.registry import adjoint, constant, d, elementwise
from srcdiff.runtime import care
from srcdiff.runtime.arrays import keep
from srcdiff.runtime.numerics import kinks
from srcdiff.runtime.numerics.kinks import sided_abs, unknown_slope

constant(care.is_live, care.tracer, care.linked, care.pattern, care.nudged)
constant(care.is_swamped, care.has_overflowed, care.dead_zeros, care.dead_like)


@elementwise(care.spared, constants=("live",))
def spared(y, live, derivative):
    d[derivative] = keep(live, d[y])


@elementwise(care.finite_part)
def finite_part(y, factor):
    d[factor] = keep(np.isfinite(factor), d[y])


@elementwise(care.still, constants=("mask",))
def still(y, mask, value):
    d[value] = keep(np.logical_not(mask), d[y])


@elementwise(kinks.abs_from_above)
def abs_from_above(y, x):
    d[x] = np.where(x >= 0, d[y], -d[y])


@elementwise(kinks.abs_from_below)
def abs_from_below(y, x):
    d[x] = np.where(x > 0, d[y], -d[y])


@elementwise(kinks.maximum_or_first)
def maximum_or_first(z, x, y):
    d[x] = keep(x >= y, d[z])
    d[y] = keep(y > x, d[z])


@elementwise(kinks.minimum_or_first)
def minimum_or_first(z, x, y):
    d[x] = keep(x <= y, d[z])
    d[y] = keep(y < x, d[z])


@elementwise(kinks.root_of_squares)
def root_of_squares(y, squares):
    d[squares] = d[y] / kinks.divisor(2 * y)


@elementwise(kinks.divisor)
def divisor(y, norm):
    d[norm] = np.where(norm == 0, np.nan, d[y])


# `abs` at its kink, on the tape.


@elementwise(sided_abs, constants=("slopes",))
def absolute(y, x, slopes, pushes_forward=False):
    d[x] = d[y] * (np.sign(x) + slopes)
    # A second derivative multiplies two slopes: for `abs(x) ** 2` at 0 that gives 0 * 0, where
    # either side gives 1. So it is made NaN, unless a constant adjoint shows that the function is
    # linear in `y` and has no such product.
    if pushes_forward or is_active(d[y]):
        d[x] = unknown_slope(x, (x == 0) & (slopes == 0), pushes_forward)


@adjoint(unknown_slope, constants=("mask",))
def not_a_number(y, x, mask, always=False):
    # A tangent's adjoint may be 0 just because `abs` is, and then hides the missing product.
    d[x] = np.where(mask & (always | (d[y] != 0)), np.nan, unknown_slope(x, mask, always))
