"""The helpers that give derivatives in a shape or an order, which higher orders differentiate."""

import numpy as np
from scipy import special

from srcdiff.rules.registry import d, elementwise
from srcdiff.runtime.numerics.orders import beta_tail, by_order, gamma_tail


@elementwise(gamma_tail)
def gamma_tail_slopes(y, a, x, k):
    d[a] = d[y] * (
        gamma_tail(a, x, k + 1) - k * special.zeta(2, a) * gamma_tail(a, x, max(k - 1, 0))
    )
    density = np.exp(special.xlogy(a - 1, x) - x - special.gammaln(a))
    d[x] = d[y] * (density * (np.log(x) - special.digamma(a)) ** k)


@elementwise(beta_tail)
def beta_tail_slopes(y, a, b, logit, j, k):
    fewer_a = j * beta_tail(a, b, logit, max(j - 1, 0), k)
    fewer_b = k * beta_tail(a, b, logit, j, max(k - 1, 0))
    shared = special.zeta(2, a + b) * (fewer_a + fewer_b)
    d[a] = d[y] * (beta_tail(a, b, logit, j + 1, k) - special.zeta(2, a) * fewer_a + shared)
    d[b] = d[y] * (beta_tail(a, b, logit, j, k + 1) - special.zeta(2, b) * fewer_b + shared)
    low, high, both = special.log_expit(logit), special.log_expit(-logit), special.digamma(a + b)
    scores = (low - special.digamma(a) + both) ** j * (high - special.digamma(b) + both) ** k
    d[logit] = d[y] * (np.exp(a * low + b * high - special.betaln(a, b)) * scores)


@elementwise(by_order)
def by_order_slopes(y, function, v, z, k):
    d[v] = d[y] * by_order(function, v, z, k + 1)
    below, above = by_order(function, v - 1, z, k), by_order(function, v + 1, z, k)
    if function is special.iv or function is special.ive:
        slope = 0.5 * (below + above)
    elif function is special.kv or function is special.kve:
        slope = -0.5 * (below + above)
    else:
        slope = 0.5 * (below - above)
    if function is special.ive or function is special.kve:
        slope = slope + (y if function is special.kve else -np.sign(z) * y)
    d[z] = d[y] * slope
