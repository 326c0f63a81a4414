"""Solvers' methods as plain loops, which `jit=True` compiles with the callback inlined.

`driver/callbacks/accelerating.py` puts them in the place of SciPy's. They take the same steps.
"""

import math

import numpy as np

from srcdiff.adjoints.solvers import conformed
from srcdiff.errors import UnsupportedError
from srcdiff.rules.callbacks import adjoint_of, may_jump
from srcdiff.runtime.arrays import stop_gradient
from srcdiff.runtime.solvers.roots import (
    ADVICE,
    LARGEST_CHANGE,
    LONGEST_STEP,
    NO_ROOT,
    ROUNDING,
    SINGULAR,
)

EPSILON = 2.0**-52


def checked(f, x, args):
    value = float(f(x, *args)[0])
    if value != value:
        raise ValueError(f"The function value at x={x} is NaN; solver cannot continue.")
    return value


def brent(f, args, a, b, xtol=2e-12, rtol=4 * EPSILON, maxiter=100):
    """`best` and `far` have the root between them, and `last` was `best` before."""
    if xtol <= 0 or rtol < 4 * EPSILON:
        raise ValueError("xtol or rtol is too small")
    args, last, best = stop_gradient(args), float(stop_gradient(a)), float(stop_gradient(b))
    at_last, at_best = checked(f, last, args), checked(f, best, args)
    if at_last == 0:
        best, at_best = last, 0.0
    if at_best != 0 and (at_last < 0) == (at_best < 0):
        raise ValueError("f(a) and f(b) must have different signs")
    far, at_far, step, earlier = last, at_last, best - last, best - last
    count = 0
    while at_best != 0:
        if count == maxiter:
            raise RuntimeError(f"Failed to converge after {maxiter} iterations.")
        count += 1
        if (at_last < 0) != (at_best < 0):
            far, at_far, step, earlier = last, at_last, best - last, best - last
        if abs(at_far) < abs(at_best):
            last, best, far, at_last, at_best, at_far = best, far, best, at_best, at_far, at_best
        least, half = (xtol + rtol * abs(best)) / 2, (far - best) / 2
        if abs(half) < least:
            break
        trial = math.inf
        if abs(earlier) > least and abs(at_best) < abs(at_last):
            trial = interpolated(best, last, far, np.float64(at_best), at_last, at_far)
        is_good = 2 * abs(trial) < min(abs(earlier), 3 * abs(half) - least)
        earlier, step = (step, trial) if is_good else (half, half)
        last, at_last = best, at_best
        best += step if abs(step) > least else math.copysign(least, half)
        at_best = checked(f, best, args)
    return best


def interpolated(best, last, far, at_best, at_last, at_far):
    """The step to the root of a line through two points, or of a parabola through three."""
    if last == far:
        return float(-at_best * (best - last) / (at_best - at_last))
    to_last, to_far = (at_last - at_best) / (last - best), (at_far - at_best) / (far - best)
    bend = at_far * to_far - at_last * to_last
    return float(-at_best * bend / (to_far * to_last * (at_far - at_last)))


def scalar_root(found, residual, args):
    """A Newton step has the root's first derivative, and a kernel is not differentiated again."""
    slope_at, constants, one = adjoint_of(residual, (0,)), stop_gradient(args), np.float64(1)
    slope, value = slope_at(found, *constants, one)[0], residual(found, *args)[0]
    step = stop_gradient(value) / slope
    if slope != 0 and abs(step) > LONGEST_STEP * max(abs(found), 1.0):
        raise UnsupportedError(NO_ROOT, ADVICE)
    if may_jump(residual) and slope != 0 and abs(step) > ROUNDING * (1 + abs(found)):
        if abs(residual(found - step, *constants)[0]) > abs(step * slope) / 2:
            raise UnsupportedError(NO_ROOT, ADVICE)
    nearby = slope_at(found - step, *constants, one)[0] if slope != 0 else one
    if abs(nearby - slope) > LARGEST_CHANGE * abs(slope):
        raise UnsupportedError(SINGULAR, ADVICE)
    return conformed(found - (value - stop_gradient(value)) / slope, found)


def scalar_inverse(b, linear, args):
    return b / linear(*args, np.float64(1))[0]


def combined(out, start, h, weights, row, stages, count):
    """`out = start + h * weights[row, :count] @ stages[:count]`, for the length of `out`."""
    for i in range(len(out)):
        total = 0.0
        for j in range(count):
            total += weights[row, j] * stages[j, i]
        out[i] = start[i] + h * total


def error_of(h, weights, stages, old, new, rtol, atol, first, last):
    """The mean square of the error of a step, over some of the entries, in tolerances."""
    total = 0.0
    for i in range(first, last):
        error = 0.0
        for j in range(7):
            error += weights[7, j] * stages[j, i]
        total += (h * error / (atol[i] + rtol * max(abs(old[i]), abs(new[i])))) ** 2
    return total / np.float64(max(last - first, 1))


def state_at(out, breaks, coefficients, i, t):
    x = (2 * t - breaks[i] - breaks[i + 1]) / (breaks[i + 1] - breaks[i])
    degree = coefficients.shape[2] - 1
    for row in range(len(out)):
        total = 0.0
        for power in range(degree + 1):
            total = total * x + coefficients[i, row, degree - power]
        out[row] = total


def dormand_prince(rates, args, start, span, times, rtol, atol, longest, weights, dense, room):
    """RK45. `weights` has a row for each stage, then the error's, then the stages' times.

    The count of steps is negative if they are more than there is `room` for, or too short.
    """
    n, t, end = len(start), span[0], span[1]
    sign, y, new = np.sign(end - t), start.copy(), start.copy()
    stages, states = np.empty((7, n)), np.empty((room + 1, n))
    breaks, coefficients = np.empty(room + 1), np.empty((room, n, 5))
    found = np.empty((n, len(times)))
    stages[0], states[0], breaks[0] = rates(y, t, *args)[0], y, t
    scale = atol + rtol * np.abs(y)
    size, speed = np.sqrt(np.mean((y / scale) ** 2)), np.sqrt(np.mean((stages[0] / scale) ** 2))
    h = min(np.float64(1e-6) if min(size, speed) < 1e-5 else 0.01 * size / speed, abs(end - t))
    later = rates(y + sign * h * stages[0], t + sign * h, *args)[0]
    speed = max(speed, np.sqrt(np.mean(((later - stages[0]) / scale) ** 2)) / h)
    h = min(100 * h, max(np.float64(1e-6), h / 1000) if speed <= 1e-15 else (0.01 / speed) ** 0.2)
    count, calls, done, most = 0, 2, 0, 10.0
    while t != end:
        h = min(h, longest)
        if count == room or not h > 1e-14 * abs(t) + 1e-300:
            count = -1 if count == room else -2
            break
        ahead = end if sign * (t + sign * h - end) > 0 else t + sign * h
        step = ahead - t
        for stage in range(1, 7):
            combined(new, y, step, weights, stage, stages, stage)
            stages[stage] = rates(new, t + weights[8, stage] * step, *args)[0]
        calls += 6
        error = error_of(step, weights, stages, y, new, rtol, atol, 0, n)
        factor = 0.9 * error**-0.1
        if not error < 1:
            h, most = abs(step) * (factor if factor > 0.2 else 0.2), 1.0
            continue
        for i in range(n):
            for power in range(5):
                total = 0.0
                for j in range(7):
                    total += stages[j, i] * dense[j, power]
                coefficients[count, i, power] = step * total
            coefficients[count, i, 0] += y[i]
            y[i], stages[0, i], states[count + 1, i] = new[i], stages[6, i], new[i]
        t, breaks[count + 1] = ahead, ahead
        while done < len(times) and sign * (times[done] - t) <= 0:
            state_at(new, breaks, coefficients, count, times[done])
            found[:, done] = new
            done += 1
        h, most, count = abs(step) * min(factor, most), 10.0, count + 1
    return count, calls, found, states, breaks, coefficients


def pulled(out, row, pull, args, y, t, seed):
    start = 0
    for part in pull(y, t, *args, seed):
        values = np.ravel(part)
        out[row, start : start + len(values)] = values
        start += len(values)


def adjoint_steps(pull, args, y, breaks, coefficients, ends, jumps, rtol, atol, longest, weights):
    """Integrate the adjoint from the last of the `ends` to the first, by the same method.

    `jumps[k]` is added at `ends[k + 1]`. It returns False if the steps get too short.
    """
    y, seed, n = y.copy(), y.copy(), len(y)
    z, new, stages = np.zeros(len(atol)), np.zeros(len(atol)), np.empty((7, len(atol)))
    piece, h, sign = len(breaks) - 2, longest / 8, np.sign(ends[-1] - ends[0])
    for k in range(len(jumps) - 1, -1, -1):
        z[:n] += jumps[k]
        t, end, first = ends[k + 1], ends[k], 0
        while t != end and h > 1e-14 * abs(t) + 1e-300:
            # Equal steps to the next jump waste none.
            count = np.ceil(abs(t - end) / min(h, longest))
            step = (t - end) / count
            for stage in range(first, 7):
                now = t - weights[8, stage] * step
                while piece > 0 and sign * (now - breaks[piece]) < 0:
                    piece -= 1
                while piece < len(breaks) - 2 and sign * (now - breaks[piece + 1]) > 0:
                    piece += 1
                state_at(y, breaks, coefficients, piece, now)
                combined(seed, z, step, weights, stage, stages, stage)
                pulled(stages, stage, pull, args, y, now, seed)
            combined(new, z, step, weights, 6, stages, 6)
            error = error_of(step, weights, stages, z, new, rtol, atol, n, len(z))
            error = np.maximum(error, error_of(step, weights, stages, z, new, rtol, atol, 0, n))
            factor, first = 0.9 * error**-0.1, 1
            proposed = abs(step) * (min(factor, 10.0) if factor > 0.2 else 0.2)
            if error < 1:
                t = end if count == 1 else t - step
                for i in range(len(z)):
                    z[i], stages[0, i] = new[i], stages[6, i]
            h = max(h, proposed) if factor > 10 else proposed
        if t != end:
            return False, z
    return True, z


def sensitivity_rates(pull, args, y, t, sensitivities):
    """The rates of the derivatives of the state, of which each row is that in one input."""
    n, count = len(y), len(sensitivities)
    slopes, change, seed = np.empty((n, count)), np.empty((count, n)), np.zeros_like(y)
    for i in range(n):
        seed[i] = 1.0
        pulled(slopes, i, pull, args, y, t, seed)
        seed[i] = 0.0
    for row in range(count):
        for i in range(n):
            total = slopes[i, row] if row >= n else np.float64(0)
            for j in range(n):
                total += slopes[i, j] * sensitivities[row, j]
            change[row, i] = total
    return change
