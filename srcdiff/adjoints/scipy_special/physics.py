"""Bessel functions and their kin. Whole orders and degrees are not differentiated."""

import numpy as np
from scipy import special

from srcdiff.rules.registry import adjoint, d, elementwise, no_rule_for
from srcdiff.runtime.arrays import divide
from srcdiff.runtime.numerics.orders import by_order


@elementwise(special.j0)
def j0(y, x):
    d[x] = -d[y] * special.j1(x)


@elementwise(special.j1)
def j1(y, x):
    d[x] = d[y] * (0.5 * (special.j0(x) - special.jv(2, x)))


@elementwise(special.y0)
def y0(y, x):
    d[x] = -d[y] * special.y1(x)


@elementwise(special.y1)
def y1(y, x):
    d[x] = d[y] * (special.y0(x) - y / x)


@elementwise(special.i0)
def i0(y, x):
    d[x] = d[y] * special.i1(x)


@elementwise(special.i1)
def i1(y, x):
    d[x] = d[y] * (0.5 * (special.i0(x) + special.iv(2, x)))


@elementwise(special.k0)
def k0(y, x):
    d[x] = -d[y] * special.k1(x)


@elementwise(special.k1)
def k1(y, x):
    d[x] = -d[y] * (special.k0(x) + y / x)


def scaled_slope(usual, y, v, x, sign):
    """The slope of a scaled Bessel function `y`. Far out, its `usual` form cancels.

    There `y` is a series in `sign / x`, over the root of `x`. `sign` is -1 for the first kind.
    """
    far = np.real(x if sign > 0 else np.abs(x)) > 25 + 2 * v * v
    if not np.any(far):
        return usual
    safe = np.where(far, x, 25 + 2 * v * v)
    step = sign / (safe if sign > 0 else np.abs(safe))
    term = total = np.ones_like(step)
    weighted = 0.5 * term
    for k in range(1, 13):
        term = term * step * ((4 * v * v - (2 * k - 1) ** 2) / (8 * k))
        total, weighted = total + term, weighted + (k + 0.5) * term
    return np.where(far, -y / safe * (weighted / total), usual)


@elementwise(special.i0e)
def i0e(y, x):
    d[x] = d[y] * scaled_slope(special.i1e(x) - np.sign(x) * y, y, 0, x, -1)


@elementwise(special.i1e)
def i1e(y, x):
    usual = 0.5 * (special.i0e(x) + special.ive(2, x)) - np.sign(x) * y
    d[x] = d[y] * scaled_slope(usual, y, 1, x, -1)


@elementwise(special.k0e)
def k0e(y, x):
    d[x] = d[y] * scaled_slope(y - special.k1e(x), y, 0, x, 1)


@elementwise(special.k1e)
def k1e(y, x):
    d[x] = d[y] * scaled_slope(y - special.k0e(x) - y / x, y, 1, x, 1)


def oscillating(function):
    @elementwise(function)
    def bessel(y, v, z):
        d[v] = d[y] * by_order(function, v, z, 1)
        d[z] = d[y] * (0.5 * (function(v - 1, z) - function(v + 1, z)))


for _function in (special.jv, special.yv, special.hankel1, special.hankel2):
    oscillating(_function)


@elementwise(special.iv)
def iv(y, v, z):
    d[v] = d[y] * by_order(special.iv, v, z, 1)
    d[z] = d[y] * (0.5 * (special.iv(v - 1, z) + special.iv(v + 1, z)))


def whole(order):
    """SciPy cuts the fraction off an order that should be an integer."""
    return order if np.issubdtype(np.result_type(order), np.integer) else np.trunc(order)


@elementwise(special.yn)
def yn(y, n, x):
    d[x] = d[y] * (0.5 * (special.yn(whole(n) - 1, x) - special.yn(whole(n) + 1, x)))


@elementwise(special.kn)
def kn(y, n, x):
    d[x] = -d[y] * (0.5 * (special.kv(whole(n) - 1, x) + special.kv(whole(n) + 1, x)))


@elementwise(special.kv)
def kv(y, v, z):
    d[v] = d[y] * by_order(special.kv, v, z, 1)
    d[z] = -d[y] * (0.5 * (special.kv(v - 1, z) + special.kv(v + 1, z)))


@elementwise(special.ive)
def ive(y, v, z):
    d[v] = d[y] * by_order(special.ive, v, z, 1)
    if np.iscomplexobj(z):
        no_rule_for(special.ive, "a complex argument")
    usual = 0.5 * (special.ive(v - 1, z) + special.ive(v + 1, z)) - np.sign(z) * y
    d[z] = d[y] * scaled_slope(usual, y, v, z, -1)


@elementwise(special.kve)
def kve(y, v, z):
    d[v] = d[y] * by_order(special.kve, v, z, 1)
    usual = y - 0.5 * (special.kve(v - 1, z) + special.kve(v + 1, z))
    d[z] = d[y] * scaled_slope(usual, y, v, z, 1)


def neighbour(function, n, z, derivative):
    """A spherical Bessel function. Near 0, SciPy's regular kinds underflow too soon."""
    found = function(n, z, derivative)
    if function is special.spherical_jn or function is special.spherical_in:
        tiny = (np.abs(z) < 1e-10) & (z != 0) & (n > 0)
        if not derivative and np.any(tiny):
            leading = (np.where(tiny, z, 0) / 2) ** n * special.rgamma(n + 1.5) * special.gamma(1.5)
            return np.where(tiny, leading, found)
    return found


def spherical(function):
    @elementwise(function)
    def bessel(y, n, z, derivative=False):
        order = whole(n)
        lower = order * neighbour(function, np.abs(order - 1), z, derivative)
        upper = (order + 1) * neighbour(function, order + 1, z, derivative)
        if function is special.spherical_in:
            both = lower + upper
        else:
            both = -(lower + upper) if function is special.spherical_kn else lower - upper
        d[z] = d[y] * (both / (2 * order + 1))


for _kind in "jyik":
    spherical(getattr(special, f"spherical_{_kind}n"))


@elementwise(special.sph_harm_y)
def spherical_harmonic(y, n, m, theta, phi):
    """The ladder operators, which unlike the form with a cotangent hold at the poles too."""
    up = np.sqrt(np.maximum((n - m) * (n + m + 1.0), 0)) * special.sph_harm_y(n, m + 1, theta, phi)
    down = np.sqrt(np.maximum((n + m) * (n - m + 1.0), 0)) * special.sph_harm_y(
        n, m - 1, theta, phi
    )
    half_turn = np.where(np.sin(theta) < 0, -0.5, 0.5)
    d[theta] = d[y] * (half_turn * (up * np.exp(-1j * phi) - down * np.exp(1j * phi)))
    d[phi] = d[y] * (1j * m * y)


@adjoint(special.airy)
def airy(y, z):
    (ai, ai_slope, bi, bi_slope), (d_ai, d_ai_slope, d_bi, d_bi_slope) = y, d[y]
    d[z] = d_ai * ai_slope + d_bi * bi_slope + z * (d_ai_slope * ai + d_bi_slope * bi)


@elementwise(special.exp1)
def exp1(y, z):
    d[z] = -d[y] * (np.exp(-z) / z)


@elementwise(special.expi)
def expi(y, z):
    d[z] = d[y] * (np.exp(z) / z)


@elementwise(special.expn)
def expn(y, n, x):
    # Order 0 is exp(-x) / x, and has no order below it.
    order = whole(n)
    below = special.expn(np.maximum(order - 1, 0), x)
    d[x] = -d[y] * (below + divide((order == 0) * y, x + (order != 0)))


@elementwise(special.lambertw)
def lambertw(w, z, k=0, tol=1e-8):
    d[z] = d[w] * (np.exp(-w) / (1 + w))


@elementwise(special.ellipk)
def ellipk(y, m):
    # The form with E and K cancels at 0, and SciPy's series fails far from it.
    near = np.abs(m) < 0.5
    series = np.pi / 8 * special.hyp2f1(1.5, 1.5, 2, np.where(near, m, 0))
    closed = (special.ellipe(m) / (1 - m) - y) / (2 * np.where(near, 1, m))
    d[m] = d[y] * np.where(near, series, closed)


@elementwise(special.ellipe)
def ellipe(y, m):
    d[m] = -d[y] * (np.pi / 8 * special.hyp2f1(0.5, 1.5, 2, m))


@elementwise(special.hyp1f1)
def hyp1f1(y, a, b, x):
    d[x] = d[y] * (a / b * special.hyp1f1(a + 1, b + 1, x))


@elementwise(special.hyp2f1)
def hyp2f1(y, a, b, c, z):
    d[z] = d[y] * (a * b / c * special.hyp2f1(a + 1, b + 1, c + 1, z))


def lowered(function, n):
    """The degree of a polynomial's derivative. For degree 0, a factor of 0 goes with it."""
    if np.any((n < 0) | (n != np.floor(n))):
        no_rule_for(function, "a degree that is negative or fractional")
    return n - (n > 0)


@elementwise(special.eval_legendre)
def legendre(y, n, x):
    d[x] = d[y] * ((n > 0) * special.eval_gegenbauer(lowered(special.eval_legendre, n), 1.5, x))


@elementwise(special.eval_gegenbauer)
def gegenbauer(y, n, alpha, x):
    below = special.eval_gegenbauer(lowered(special.eval_gegenbauer, n), alpha + 1, x)
    d[x] = d[y] * (2 * alpha * (n > 0) * below)


@elementwise(special.eval_chebyt)
def chebyshev(y, n, x):
    d[x] = d[y] * (n * special.eval_gegenbauer(lowered(special.eval_chebyt, n), 1.0, x))


@elementwise(special.eval_hermite)
def hermite(y, n, x):
    d[x] = d[y] * (2 * n * special.eval_hermite(lowered(special.eval_hermite, n), x))


@elementwise(special.eval_hermitenorm)
def hermite_normalised(y, n, x):
    d[x] = d[y] * (n * special.eval_hermitenorm(lowered(special.eval_hermitenorm, n), x))


@elementwise(special.eval_laguerre)
def laguerre(y, n, x):
    d[x] = -d[y] * ((n > 0) * special.eval_genlaguerre(lowered(special.eval_laguerre, n), 1.0, x))


@elementwise(special.eval_genlaguerre)
def general_laguerre(y, n, alpha, x):
    below = special.eval_genlaguerre(lowered(special.eval_genlaguerre, n), alpha + 1, x)
    d[x] = -d[y] * ((n > 0) * below)


@elementwise(special.sindg)
def sindg(y, x):
    d[x] = d[y] * (np.pi / 180 * special.cosdg(x))


@elementwise(special.cosdg)
def cosdg(y, x):
    d[x] = -d[y] * (np.pi / 180 * special.sindg(x))
