"""The special functions that `math` and NumPy have."""

import math

import numpy as np

from srcdiff.rules.registry import d, elementwise
from srcdiff.runtime.numerics.slopes import expit_slope
from srcdiff.runtime.numerics.special import bessel_i, polygamma


@elementwise(math.erf)
def erf(y, x):
    d[x] = d[y] * (2 / np.sqrt(math.pi) * math.exp(-x * x))


@elementwise(math.erfc)
def erfc(y, x):
    d[x] = d[y] * (-2 / np.sqrt(math.pi) * math.exp(-x * x))


@elementwise(math.gamma)
def gamma(y, x):
    d[x] = d[y] * (y * polygamma(0, x))


@elementwise(math.lgamma)
def lgamma(y, x):
    d[x] = d[y] * polygamma(0, x)


@elementwise(polygamma)
def next_polygamma(y, order, x):
    d[x] = d[y] * polygamma(order + 1, x)


@elementwise(np.i0)
def i0(y, x):
    d[x] = d[y] * bessel_i(1, x)


@elementwise(bessel_i)
def next_bessel(y, order, x):
    d[x] = d[y] * ((bessel_i(order - 1, x) + bessel_i(order + 1, x)) / 2)


@elementwise(expit_slope, constants=("y",))
def expit_curvature(slope, x, y):
    d[x] = -d[slope] * (slope * np.tanh(x / 2))


@elementwise(np.sinc)
def sinc(y, x):
    # Near 0 the closed form cancels, so the Taylor series takes over.
    angle = np.pi * x
    near, t = np.abs(angle) < 0.1, angle * angle
    series = -np.pi / 3 * angle * (1 - t / 10 * (1 - t / 28 * (1 - t / 54 * (1 - t / 88))))
    d[x] = d[y] * np.where(near, series, (np.cos(angle) - y) / (x + near))
