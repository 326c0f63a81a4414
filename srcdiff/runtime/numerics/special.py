"""The derivatives of `math.lgamma` and `np.i0`, which neither `math` nor NumPy offers."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

#: The Bernoulli numbers B(2), B(4), and so on.
BERNOULLI = (1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6, -3617 / 510)
#: From here on, the asymptotic series of the first few orders are good to rounding.
ASYMPTOTIC = 20.0
#: Beyond this, `np.i0` has overflowed.
BESSEL_OVERFLOW = 720.0


def polygamma(order: int, x: float) -> float:
    """The derivative number `order + 1` of `math.lgamma`.

    >>> round(polygamma(0, 1.0), 12), round(polygamma(1, 1.0), 12)
    (-0.577215664902, 1.644934066848)
    """
    x, total, weight = float(x), 0.0, 1.0
    if not x > -math.inf:
        return math.nan
    if x < 0:
        total, weight, x = -cotangent_derivative(order, x), (-1.0) ** order, 1 - x
    weight *= (-1.0) ** (order + 1)
    while x < ASYMPTOTIC:
        term = math.gamma(order + 1.0)
        for _ in range(order + 1):
            term /= x
        total, x = total + weight * term, x + 1
    inverse = 1 / x
    series = math.gamma(float(order)) * inverse**order if order else -math.log(x)
    series += math.gamma(order + 1.0) * inverse ** (order + 1) / 2
    for position in range(len(BERNOULLI)):
        power = 2 * position + 2
        ratio = math.gamma(float(power + order)) / math.gamma(power + 1.0)
        series += BERNOULLI[position] * ratio * inverse ** (power + order)
    return total + weight * series


def cotangent_derivative(order: int, x: float) -> float:
    """A derivative of `pi * cot(pi * x)`, from the Taylor series of `c' = -pi * (1 + c * c)`."""
    taylor = [1 / math.tan(math.pi * (x - np.rint(x)))]
    for n in range(order):
        square = 0.0 if n else 1.0
        for k in range(n + 1):
            square += taylor[k] * taylor[n - k]
        taylor.append(-math.pi * square / (n + 1))
    return math.pi * math.gamma(order + 1.0) * taylor[order]


def bessel_i(order: int, x: Any) -> Any:
    """The modified Bessel function of the first kind. Its series has no cancellation.

    >>> print(bessel_i(1, 2.0).round(12))
    1.590636854637
    """
    order = abs(order)
    total = term = np.power(x / 2, order) / math.gamma(order + 1.0)
    largest = np.max(np.fmin(np.abs(x), BESSEL_OVERFLOW), initial=0.0)
    for k in range(1, int(largest) + 16):
        term = term * (x * x / (4 * k * (k + order)))
        total = total + term
    return total
