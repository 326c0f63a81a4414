"""Derivatives in the shapes of the incomplete gamma and beta functions, and in a Bessel order.

Each function here belongs to a family that is closed under differentiation, so that one rule
serves every order.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from numpy.polynomial import chebyshev
from scipy import special

#: The nodes and weights of a double-exponential rule for the half line.
STEPS = np.arange(-62, 50) / 16
NODES = np.exp(np.pi / 2 * np.sinh(STEPS))
WEIGHTS = NODES * np.cosh(STEPS) * np.pi / 32
#: Integrals are taken so many at a time, which keeps their tables in the cache.
CHUNK = 256
ORDER_NODES = chebyshev.chebpts1(10)


def in_chunks(integrals: Callable[..., Any], *operands: Any) -> Any:
    """`integrals` takes columns of doubles."""
    arrays = np.broadcast_arrays(*operands)
    columns = [array.reshape(-1, 1).astype(float) for array in arrays]
    result = np.empty(arrays[0].size, np.result_type(*operands, 1.0))
    with np.errstate(all="ignore"):
        for start in range(0, len(result), CHUNK):
            result[start : start + CHUNK] = integrals(*(x[start : start + CHUNK] for x in columns))
    return result.reshape(arrays[0].shape)[()]


def tail_integral(side: Any, width: Any, log_start: Any, log_ratio: Any, factor: Any) -> Any:
    """The integral from a point towards `side`, negated if that is upwards."""
    density = np.exp(log_start + log_ratio)
    total = np.where(density == 0, 0, density * factor) @ WEIGHTS
    return np.where(log_start[:, 0] == -np.inf, 0, -(side * width)[:, 0] * total)


def gamma_tail(a: Any, x: Any, k: int) -> Any:
    """The integral up to `x` of the gamma density times the power `k` of its score in `a`.

    Past the bulk, the integral over the whole line is left out. For `k = 1` that is zero, and so
    this is the derivative of `gammainc` in `a`.

    >>> print(gamma_tail(1.0, 1.0, 1).round(12))
    -0.431729710635
    """

    def integrals(a: Any, x: Any) -> Any:
        side, width = np.where(x > a + 1, 1.0, -1.0), 1 / (np.abs(a - x) + np.sqrt(x))
        step = side * width * NODES
        log_start = np.where(x == np.inf, -np.inf, a * np.log(x) - x - special.gammaln(a))
        score = np.log(x) - special.digamma(a) + step
        return tail_integral(side, width, log_start, a * step - x * np.expm1(step), score**k)

    return in_chunks(integrals, a, x)


def beta_tail(a: Any, b: Any, logit: Any, j: int, k: int) -> Any:
    """Likewise for the beta density up to `expit(logit)`, and its scores in `a` and `b`."""

    def integrals(a: Any, b: Any, logit: Any) -> Any:
        x, rest = special.expit(logit), special.expit(-logit)
        side = np.where(x * (b + 1) > rest * (a + 1), 1.0, -1.0)
        width = 1 / (np.abs(a * rest - b * x) + np.sqrt((a + b) * x * rest))
        along = logit + side * width * NODES
        low, high = special.log_expit(along), special.log_expit(-along)
        both = special.digamma(a + b)
        scores = (low - special.digamma(a) + both) ** j * (high - special.digamma(b) + both) ** k
        log_start = np.where(np.isinf(logit), -np.inf, -special.betaln(a, b))
        return tail_integral(side, width, log_start, a * low + b * high, scores)

    return in_chunks(integrals, a, b, logit)


@cache
def order_weights(k: int) -> Any:
    """Give the derivative `k` at 0 of the polynomial through values at `ORDER_NODES`."""
    count = len(ORDER_NODES)
    basis = chebyshev.chebfit(ORDER_NODES, np.eye(count), count - 1)
    return chebyshev.chebval(0.0, chebyshev.chebder(basis, k))


def by_order(function: Any, v: Any, z: Any, k: int) -> Any:
    """The derivative `k` of a Bessel function in its order, to about twelve digits.

    The function is entire in `v`, so a polynomial through ten nearby orders follows it to rounding.

    >>> print(by_order(special.kv, 0.5, 1.0, 1).round(9))
    0.166597245
    """
    if k == 0:
        return function(v, z)
    dtype = np.result_type(v, z, 1.0)
    v, z = np.asarray(v, float), np.asarray(z, np.result_type(z, np.float64))
    rate = 2 + np.abs(np.log(2 * (np.abs(v) + 1) / np.where(z == 0, 1, np.abs(z))))
    reach = np.where(z == 0, np.minimum(np.abs(v), 1) / 2, 0.7 / rate)
    values = function(v[..., None] + reach[..., None] * ORDER_NODES, z[..., None])
    slope = values @ order_weights(k) / reach**k
    return slope.astype(np.result_type(dtype, 1j) if np.iscomplexobj(slope) else dtype)[()]
