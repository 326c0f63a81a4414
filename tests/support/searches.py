"""Searches whose answer has the wrong slope along the path taken, and loops that only look so."""

import math

import numpy as np
from scipy import special, stats

import srcdiff

SEARCHES, LOOKALIKES = [], []


TRIPS = 50


GOLDEN = (1 + 5**0.5) / 2


I1, I2 = ((5**0.5 - 1) / 2, (3 - 5**0.5) / 2)


TABLE = np.linspace(0, 5, 12)


FRICTION = 0.99


def search(function):
    SEARCHES.append(function)
    return function


def lookalike(function):
    LOOKALIKES.append(function)
    return function


def cubic(x, a):
    return x**3 + x - a


def quartic(x, a):
    return x**4 / 4 + x * x / 2 - a * x


def bisect(function, low, high, n=60):
    for _ in range(n):
        middle = (low + high) / 2
        if function(middle) > 0:
            high = middle
        else:
            low = middle
    return middle


def golden(f, lo, hi):
    while hi - lo > 1e-09:
        c, d = (hi - (hi - lo) / GOLDEN, lo + (hi - lo) / GOLDEN)
        if f(c) < f(d):
            hi = d
        else:
            lo = c
    return (lo + hi) / 2


def golden_keeping(f, lo, hi):
    h = hi - lo
    c, d = (lo + I2 * h, lo + I1 * h)
    fc, fd = (f(c), f(d))
    for _ in range(45):
        h *= I1
        if fc < fd:
            hi, d, fd = (d, c, fc)
            c = lo + I2 * h
            fc = f(c)
        else:
            lo, c, fc = (c, d, fd)
            d = lo + I1 * h
            fd = f(d)
    return (c, fc) if fc < fd else (d, fd)


def descend(f, lo, hi, n):
    mid = (lo + hi) / 2
    if n == 0:
        return mid
    return descend(f, lo, mid, n - 1) if f(mid) > 0 else descend(f, mid, hi, n=n - 1)


class Bracket:
    def __init__(self):
        self.lo, self.hi = (0.0, 5.0)

    def cut(self, a):
        m = (self.lo + self.hi) / 2
        if cubic(m, a) > 0:
            self.hi = m
        else:
            self.lo = m


def midpoint_rule(f, lo, hi):
    m = (lo + hi) / 2
    if abs(f(m) * 2 - f(lo) - f(hi)) < 0.01:
        return f(m) * (hi - lo)
    return midpoint_rule(f, lo, m) + midpoint_rule(f, m, hi)


@search
def fixed_bracket(a):
    return bisect(lambda x: cubic(x, a), 0.0, 5.0)


@search
def moving_bracket(a):
    return bisect(lambda x: cubic(x, a), -a, 3 * a)


@search
def moving_bracket_round_a_constant(a):
    return bisect(lambda x: cubic(x, 1.0), -a, 3 * a)


@search
def trips_from_a_global(a):
    return bisect(lambda x: cubic(x, a), 0.0, 5.0, TRIPS)


@search
def one_fixed_point_step(a):
    return math.cos(a * bisect(lambda x: x - math.cos(a * x), 0.0, 1.0))


@search
def step_by_another_formula(a):
    x = bisect(lambda x: cubic(x, a), 0.0, 5.0)
    return x - (x - a) / (1 + x)


@search
def damped_step(a):
    x = bisect(lambda x: cubic(x, a), 0.0, 5.0)
    return x - 0.1 * cubic(x, a)


@search
def also_stopped(a):
    x = bisect(lambda x: cubic(x, a), 0.0, 5.0)
    return x + srcdiff.stop_gradient(x)


@search
def early_return(a):
    lo, hi = (0.0, 5.0)
    while hi - lo > 1e-12:
        mid = lo + (hi - lo) / 2
        fm = mid**3 + mid - a
        if fm == 0:
            return mid
        elif fm > 0 and a > 0:
            hi = mid
        else:
            lo = mid
    return 0.5 * (lo + hi)


@search
def product_of_ends(a):
    lo, hi = (0.0, 5.0)
    flo = cubic(lo, a)
    for _ in range(100):
        mid = 0.5 * lo + 0.5 * hi
        fm = cubic(mid, a)
        if abs(fm) < 1e-14 or hi - lo < 1e-14:
            return mid
        if flo * fm < 0:
            hi = mid
        else:
            lo, flo = (mid, fm)
    raise RuntimeError("no")


@search
def signs_of_ends(a):
    lo, hi = (0.0, 5.0)
    while abs(hi - lo) > 1e-13:
        mid = (lo + hi) / 2
        if np.sign(cubic(mid, a)) == np.sign(cubic(lo, a)):
            lo = mid
        else:
            hi = mid
    return lo


@search
def tolerance_window(a):
    lo, hi = (0.0, 5.0)
    while True:
        mid = (lo + hi) / 2
        r = cubic(mid, a)
        if r > 1e-13:
            hi = mid
        elif r < -1e-13:
            lo = mid
        else:
            return mid


@search
def geometric_midpoint(a):
    lo, hi = (0.001, 1000.0)
    while hi / lo > 1 + 1e-13:
        mid = math.sqrt(lo * hi)
        if cubic(mid, a) > 0:
            hi = mid
        else:
            lo = mid
    return mid


@search
def np_where(a):
    p = a * np.array([0.1, 0.3])
    low, high = (np.full(2, -9.0), np.full(2, 9.0))
    for _ in range(60):
        middle = (low + high) / 2
        above = special.ndtr(middle) > p
        low, high = (np.where(above, low, middle), np.where(above, middle, high))
    return np.sum(middle)


@search
def masked_stores(a):
    p = a * np.array([0.1, 0.3])
    lo, hi = (np.zeros_like(p), np.ones_like(p))
    while np.max(hi - lo) > 1e-13:
        mid = (lo + hi) / 2
        r = mid**2 - p
        hi[r > 0] = mid[r > 0]
        lo[r <= 0] = mid[r <= 0]
    return lo[0] + lo[1]


@search
def copyto_and_putmask(a):
    p = a * np.array([0.1, 0.3])
    lo, hi = (np.zeros(2), np.ones(2))
    for _ in range(60):
        mid = (lo + hi) / 2
        m = mid**2 > p
        np.copyto(hi, mid, where=m)
        np.putmask(lo, ~m, mid)
    return lo.sum()


@search
def entries_that_freeze(a):
    p = a * np.array([0.1, 0.3])
    lo, hi = (np.zeros(2), np.ones(2))
    done = np.zeros(2, bool)
    for _ in range(60):
        mid = (lo + hi) / 2
        r = mid**2 - p
        done |= np.abs(r) < 1e-14
        if done.all():
            break
        hi = np.where(~done & (r > 0), mid, hi)
        lo = np.where(~done & (r < 0), mid, lo)
    return mid.sum()


@search
def entry_by_entry(a):
    p = a * np.array([0.1, 0.3])
    lo, hi = (np.zeros(2), np.ones(2))
    for _ in range(60):
        for i in range(len(p)):
            mid = (lo[i] + hi[i]) / 2
            if mid * mid > p[i]:
                hi[i] = mid
            else:
                lo[i] = mid
    return lo[0]


@search
def in_a_comprehension(a):
    return sum([bisect(lambda x, q=q: x * x - q, 0.0, 9.0) for q in a * np.arange(1.0, 40.0)])


@search
def masks_as_factors(a):
    lo, hi = (0.0, 5.0)
    for _ in range(60):
        mid = (lo + hi) / 2
        m = cubic(mid, a) > 0
        lo, hi = (m * lo + (1 - m) * mid, m * mid + (1 - m) * hi)
    return mid


@search
def ends_in_columns(a):
    b = np.array([[0.0, 5.0], [0.0, 4.0]])
    for _ in range(60):
        mid = b.mean(axis=1)
        m = cubic(mid, a) > 0
        b[:, 0] = np.where(m, b[:, 0], mid)
        b[:, 1] = np.where(m, mid, b[:, 1])
    return mid.sum()


@search
def ends_in_one_array(a):
    b = np.array([0.0, 5.0])
    for _ in range(60):
        mid = (b[0] + b[1]) / 2
        b[1 if cubic(mid, a) > 0 else 0] = mid
    return mid


@search
def halved_width(a):
    lo, w = (0.0, 5.0)
    for _ in range(60):
        w *= 0.5
        if cubic(lo + w, a) <= 0:
            lo += w
    return lo


@search
def step_by_sign(a):
    x, s = (2.0, 1.0)
    while s > 1e-14:
        x -= s * np.sign(cubic(x, a))
        s /= 2
    return x


@search
def step_from_the_counter(a):
    x = 0.0
    for k in range(60):
        if cubic(x + a / 2**k, a) < 0:
            x += a / 2**k
    return x


@search
def step_that_turns(a):
    x, s = (0.0, 0.3)
    while abs(s) > 1e-14:
        x += s
        if cubic(x, a) * s > 0:
            s = -s / 2
    return x


@search
def step_halved_on_overshoot(a):
    x, s = (0.0, 0.3)
    for _ in range(200):
        if cubic(x + s, a) < 0:
            x += s
        else:
            s /= 2
    return x


@search
def digit_by_digit(a):
    x, s = (0.0, 1.0)
    for _ in range(14):
        while cubic(x + s, a) < 0:
            x += s
        s /= 10
    return x


@search
def compass_search(a):
    x, s = (0.0, 1.0)
    while s > 1e-09:
        if quartic(x + s, a) < quartic(x, a):
            x += s
        elif quartic(x - s, a) < quartic(x, a):
            x -= s
        else:
            s /= 2
    return x


@search
def golden_section(a):
    return golden(lambda x: quartic(x, a), 0.0, 5.0)


@search
def golden_section_with_kept_values(a):
    return golden_keeping(lambda x: quartic(x, a), 0.0, 5.0)[0]


@search
def ternary_search(a):
    lo, hi = (0.0, 5.0)
    for _ in range(100):
        m1, m2 = (lo + (hi - lo) / 3, hi - (hi - lo) / 3)
        if quartic(m1, a) < quartic(m2, a):
            hi = m2
        else:
            lo = m1
    return lo


@search
def search_in_a_search(a):
    return bisect(lambda y: bisect(lambda x: cubic(x, a * y), 0.0, 5.0) - 1.3, 0.0, 9.0)


@search
def unbounded_bracket(a):
    beta, lo, hi = (1.0, -np.inf, np.inf)
    for _ in range(80):
        if cubic(beta, a + 1) < 0:
            lo = beta
            beta = beta * 2 if hi == np.inf else (beta + hi) / 2
        else:
            hi = beta
            beta = beta / 2 if lo == -np.inf else (beta + lo) / 2
    return beta


@search
def bracket_in_an_object(a):
    b = Bracket()
    for _ in range(60):
        b.cut(a)
    return b.lo


@search
def recursion(a, lo=0.0, hi=5.0):
    mid = (lo + hi) / 2
    if hi - lo < 1e-12:
        return mid
    if mid**3 > a:
        return recursion(a, lo, mid)
    return recursion(a, mid, hi)


@search
def recursion_with_a_count(a):
    return descend(lambda x: cubic(x, a), 0.0, 5.0, 50)


@search
def newton_step_skipped(a, flag=np.False_):
    x = fixed_bracket(a)
    if flag:
        x -= cubic(x, a) / (3 * x * x + 1)
    return x


@search
def nested_counted_loops(a):
    lo, hi = 0.0, 5.0
    for _ in range(8):
        for _ in range(8):
            mid = (lo + hi) / 2
            lo, hi = (lo, mid) if cubic(mid, a) > 0 else (mid, hi)
    return mid


@search
def shrinking_set_of_entries(a):
    targets, lo, hi = a * np.arange(1.0, 4), np.zeros(3), np.full(3, 5.0)
    left = np.ones(3, bool)
    while left.any():
        mid = (lo[left] + hi[left]) / 2
        above = mid**3 > targets[left]
        hi[left], lo[left] = np.where(above, mid, hi[left]), np.where(above, lo[left], mid)
        left = hi - lo > 1e-13
    return lo.sum()


@search
def step_that_is_a_factor(a):
    x, factor = 1.0, 16.0
    for _ in range(60):
        x = x / factor if cubic(x, a + 1) > 0 else x * factor
        factor = math.sqrt(factor)
    return x


def finer_grids(a):
    lo, hi = 0.0, 5.0
    for _ in range(12):
        grid = np.linspace(lo, hi, 21)
        best = np.argmin(quartic(grid, a))
        lo, hi = grid[max(best - 1, 0)], grid[min(best + 1, 20)]
    return grid[best]


def count_below(a):
    lo, hi = -10.0, 10.0
    for _ in range(60):
        mid = (lo + hi) / 2
        lo, hi = (lo, mid) if np.sum(a * np.arange(1.0, 4) < mid) >= 2 else (mid, hi)
    return mid


@lookalike
def stopped_in_a_dict(a):
    found = srcdiff.stop_gradient({"root": fixed_bracket(a), "steps": 60})
    return a * a + 0 * found["root"]


@lookalike
def coarse_tolerance(a):
    lo, hi = 0.0, 5.0
    while hi - lo > 0.1:
        mid = (lo + hi) / 2
        lo, hi = (lo, mid) if mid > a else (mid, hi)
    return lo * a


@lookalike
def newton_step(a):
    x = fixed_bracket(a)
    return x - cubic(x, a) / (3 * x * x + 1)


@lookalike
def newton_step_spelled_otherwise(a):
    x = product_of_ends(a)
    return a * (x + (a - x * x * x - x) / (3 * x**2 + 1))


@lookalike
def newton_step_after_early_return(a):
    x = tolerance_window(a)
    return x - cubic(x, a) / (3 * x * x + 1)


@lookalike
def two_newton_steps(a):
    x = moving_bracket(a)
    x = x - cubic(x, a) / (3 * x * x + 1)
    return np.sin(x - cubic(x, a) / (3 * x * x + 1))


@lookalike
def newton_loop(a):
    x = signs_of_ends(a)
    for _ in range(3):
        x -= cubic(x, a) / (3 * x * x + 1)
    return x * a


@lookalike
def guarded_newton_step(a):
    x = halved_width(a)
    d = 3 * x * x + 1
    if d != 0:
        x -= cubic(x, a) / d
    return x


@lookalike
def heron_step(a):
    x = bisect(lambda x: x * x - a, 0.0, 5.0)
    return (x + a / x) / 2


@lookalike
def halley_step(a):
    x = fixed_bracket(a)
    r, d = (cubic(x, a), 3 * x * x + 1)
    return x - 2 * r * d / (2 * d * d - r * 6 * x)


@lookalike
def secant_step(a):
    lo, hi = (0.0, 5.0)
    for _ in range(24):
        m = (lo + hi) / 2
        if cubic(m, a) > 0:
            hi = m
        else:
            lo = m
    return (lo * cubic(hi, a) - hi * cubic(lo, a)) / (cubic(hi, a) - cubic(lo, a))


@lookalike
def newton_step_on_arrays(a):
    p = a * np.array([0.1, 0.3])
    lo, hi = (np.full(2, -9.0), np.full(2, 9.0))
    for _ in range(60):
        m = (lo + hi) / 2
        up = stats.norm.cdf(m) > p
        hi[up] = m[up]
        lo[~up] = m[~up]
    m -= (stats.norm.cdf(m) - p) / stats.norm.pdf(m)
    return np.sum(m)


@lookalike
def value_of_a_minimum(a):
    return quartic(golden_section(a), a)


@lookalike
def kept_value_of_a_minimum(a):
    return golden_keeping(lambda x: quartic(x, a), 0.0, 5.0)[1]


@lookalike
def value_where_the_slope_is_zero(a):
    return quartic(fixed_bracket(a), a)


@lookalike
def threshold_made_exact(a):
    v = a * np.array([0.1, 0.5, 0.4])
    t = bisect(lambda t: 1 - np.sum(np.maximum(v - t, 0)), v.min() - 1, v.max())
    s = v > t
    t = (np.sum(v[s]) - 1) / np.sum(s)
    return np.sum(np.maximum(v - t, 0) ** 2)


@lookalike
def answer_that_steers(a):
    return a * a if fixed_bracket(a) > 0.5 else a


@lookalike
def rounded_answer(a):
    return (
        a * round(10 * fixed_bracket(a))
        + math.floor(golden_section(a) * 3.3)
        + int(halved_width(a) * 7)
    )


@lookalike
def stopped_answer(a):
    return a * a + 0 * srcdiff.stop_gradient(fixed_bracket(a))


@lookalike
def constant_search(a):
    return a * a * bisect(lambda x: cubic(x, 3.0), 0.0, 5.0)


@lookalike
def quantiser(a):
    return a * bisect(lambda x: x - a, 0.0, 5.0, 12)


@lookalike
def binary_search_of_a_table(a):
    lo, hi = (0, len(TABLE) - 1)
    while hi - lo > 1:
        m = (lo + hi) // 2
        if TABLE[m] > a:
            hi = m
        else:
            lo = m
    return (a - TABLE[lo]) ** 2 / (TABLE[hi] - TABLE[lo])


@lookalike
def backtracking(a):
    x = 3.0
    for _ in range(4):
        d, t = (cubic(x, a), 1.0)
        while quartic(x - t * d, a) > quartic(x, a) - 0.0001 * t * d * d:
            t *= 0.5
        x -= t * d
    return x


@lookalike
def descent_with_halving(x):
    t = 1.0
    for _ in range(20):
        y = x - t * (x**3 + x - 1)
        if quartic(y, 1.0) < quartic(x, 1.0):
            x = y
        else:
            t /= 2
    return x


@lookalike
def wolfe_line_search(a):
    x, lo, hi, t = (3.0, 0.0, 1.0, 0.5)
    d = cubic(x, a)
    for _ in range(50):
        if quartic(x - t * d, a) > quartic(x, a) - 0.3 * t * d * d:
            hi = t
        elif cubic(x - t * d, a) * d > 0.5 * d * d:
            lo = t
        else:
            break
        t = (lo + hi) / 2
    return x - t * d


@lookalike
def adaptive_steps(a):
    t, y, h = (0.0, 1.0, 0.5)
    while t < 1:
        full = y + h * (np.sin(t) - a * y)
        half = y + h / 2 * (np.sin(t) - a * y)
        half += h / 2 * (np.sin(t + h / 2) - a * half)
        if abs(full - half) > 0.001:
            h /= 2
        else:
            t, y = (t + h, half)
    return y * t


@lookalike
def adaptive_steps_in_a_counted_loop(a):
    t, y, h = (0.0, 1.0, 0.5)
    for _ in range(60):
        e = h * h * (np.sin(t) - a * y)
        if abs(e) > 0.001:
            h /= 2
            continue
        t, y = (t + h, y + e / h)
    return y * t


@lookalike
def adaptive_quadrature(a):
    x, h, s = (0.0, 0.5, 0.0)
    while x < 1:
        c, f = (h * np.exp(a * (x + h / 2)), h / 2 * (np.exp(a * x) + np.exp(a * (x + h))))
        if abs(c - f) > 0.001:
            h /= 2
        else:
            s += c
            x += h
    return s


@lookalike
def recursive_quadrature(a):
    return midpoint_rule(lambda x: np.exp(a * x), 0.0, 1.0)


@lookalike
def bouncing_ball(a):
    x, v = (a, 0.0)
    for _ in range(200):
        v -= 0.098
        x += 0.01 * v
        if x < 0:
            x, v = (-x, -0.5 * v)
    return x


@lookalike
def friction_and_a_wall(a):
    x, v = (0.0, a)
    for _ in range(200):
        v *= FRICTION
        x += 0.01 * v
        if x > 1:
            v = -v
    return x


@lookalike
def thermostat(a):
    x = a
    for _ in range(50):
        x += 0.13 if x < 3 else -0.07
    return x


@lookalike
def safeguarded_newton(a):
    lo, hi, x = (0.0, 5.0, 4.0)
    for _ in range(40):
        r = cubic(x, a)
        if r > 0:
            hi = x
        else:
            lo = x
        n = x - r / (3 * x * x + 1)
        x = n if lo <= n <= hi else (lo + hi) / 2
    return x


@lookalike
def two_tanks(a):
    p, q = (a, 0.3)
    for _ in range(60):
        f = (0.3 if p > 1.5 else 0.1) * (p - q)
        p, q = (p - f, q + f)
    return p


@search
def recursion_that_is_no_last_call(a, lo=0.0, hi=5.0):
    mid = (lo + hi) / 2
    if hi - lo > 1e-12:
        lo, hi = (lo, mid) if mid**3 > a else (mid, hi)
        mid = recursion_that_is_no_last_call(a, lo, hi)
    return mid


@lookalike
def newton_step_after_a_recursion_that_is_no_last_call(a):
    x = recursion_that_is_no_last_call(a)
    return x - (x**3 - a) / (3 * x * x)


@lookalike
def newton_step_after_recursion(a):
    x = recursion(a)
    return x - (x**3 - a) / (3 * x * x)


@lookalike
def newton_step_after_recursion_with_a_count(a):
    x = recursion_with_a_count(a)
    return x - cubic(x, a) / (3 * x * x + 1)


@lookalike
def newton_step_after_nested_recursion(a):
    def narrow(lo, hi, tolerance=1e-12):
        mid = (lo + hi) / 2
        if hi - lo < tolerance:
            return mid
        if cubic(mid, a) > 0:
            hi = mid
        else:
            lo = mid
        return narrow(lo, hi)

    x = narrow(0, 5, 1e-3)
    return x - cubic(x, a) / (3 * x * x + 1)


@lookalike
def recursion_over_a_list(a):
    def fold(items, x):
        if not items:
            return x
        return fold(items[1:], x * items[0]) if x > 3 else fold(items[1:], x + items[0])

    return fold([a, a, a], a)


@search
def sum_of_a_list(a):
    bracket = [0.0, 5.0]
    while bracket[-1] - bracket[0] > 1e-12:
        mid = sum(bracket) / 2
        bracket[int(cubic(mid, a) > 0)] = mid
    return sum(bracket) / len(bracket)


@search
def mean_of_a_list(a):
    bracket = [0.0, 5.0]
    for _ in range(60):
        mid = np.mean(bracket)
        bracket[1 if cubic(mid, a) > 0 else 0] = mid
    return (min(bracket) + max(bracket)) / 2


@search
def array_made_anew(a):
    b = np.array([0.0, 5.0])
    for _ in range(60):
        mid = b.mean()
        b = np.array([b[0], mid]) if cubic(mid, a) > 0 else np.array([mid, b[1]])
    return b.mean()


@search
def two_brackets(a):
    lo, hi = np.array([0.0, 0.0]), np.array([5.0, 6.0])
    for _ in range(60):
        mid = (lo + hi) / 2
        above = cubic(mid, a) > 0
        for i in range(2):
            if above[i]:
                hi[i] = mid[i]
            else:
                lo[i] = mid[i]
    return mid.sum()


def rough_root(a):
    return bisect(lambda x: cubic(x, a), 0.0, 5.0, 20)


@lookalike
def many_fixed_point_steps(a):
    x = rough_root(a)
    for _ in range(80):
        x = (a - x) ** (1 / 3)
    return x


@lookalike
def fixed_point_to_a_tolerance(a):
    x = rough_root(a)
    for _ in range(500):
        x, before = x - 0.1 * cubic(x, a), x
        if abs(x - before) < 1e-14:
            break
    return x


@lookalike
def fixed_point_of_another_equation(a):
    x = fixed_bracket(a)
    while True:
        new = np.cos(a * x / 4)
        if np.allclose(new, x, rtol=0, atol=1e-14):
            return new
        x = new


@lookalike
def secant_iteration(a):
    old = rough_root(a)
    x = old + 1e-3
    while abs(x - old) > 1e-11:
        old, x = x, x - cubic(x, a) * (x - old) / (cubic(x, a) - cubic(old, a))
    return x


@lookalike
def newton_loop_on_another_equation(a):
    x = fixed_bracket(a)
    for _ in range(TRIPS):
        x -= cubic(x, 2 * a) / (3 * x * x + 1)
    return x


@search
def fixed_point_that_starts_within_its_tolerance(a):
    x = fixed_bracket(a)
    while abs(cubic(x, a)) > 1e-12:
        x -= 0.1 * cubic(x, a)
    return x


@search
def newton_loop_that_starts_within_its_tolerance(a):
    x = fixed_bracket(a)
    while abs(cubic(x, a)) > 1e-12:
        x -= cubic(x, a) / (3 * x * x + 1)
    return x


@search
def simulation_from_a_steady_state(a):
    x = rough_root(a)
    for _ in range(40):
        x -= (1 - FRICTION) * cubic(x, a)
    return x


@search
def total_over_an_iteration(a):
    x, total = rough_root(a), 0.0
    for _ in range(100):
        total += x
        x -= 0.1 * cubic(x, a)
    return total


def limit_set_by_its_start(a):
    x = start = rough_root(a)
    for _ in range(10):
        x = (x + a * start / x) / 2
    return x


@lookalike
def ridders(a):
    lo, hi = 0.0, 5.0
    for _ in range(60):
        mid = (lo + hi) / 2
        f_lo, f_mid = cubic(lo, a), cubic(mid, a)
        x = mid - (mid - lo) * f_mid / math.sqrt(f_mid * f_mid - f_lo * cubic(hi, a))
        if abs(cubic(x, a)) < 1e-13:
            break
        if f_mid * cubic(x, a) < 0:
            lo, hi = min(mid, x), max(mid, x)
        else:
            lo, hi = (lo, x) if f_lo * cubic(x, a) < 0 else (x, hi)
    return x


@lookalike
def regula_falsi(a):
    lo, hi = 0.0, 2.0
    for _ in range(200):
        x = (lo * cubic(hi, a) - hi * cubic(lo, a)) / (cubic(hi, a) - cubic(lo, a))
        if abs(cubic(x, a)) < 1e-13:
            break
        lo, hi = (lo, x) if cubic(x, a) > 0 else (x, hi)
    return x
