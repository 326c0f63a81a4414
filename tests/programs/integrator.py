"""Fitting predator and prey with an adaptive Bogacki-Shampine integrator and dense output."""

import bisect
from functools import partial

import numpy as np

A = [[], [1 / 2], [0, 3 / 4], [2 / 9, 1 / 3, 4 / 9]]
C = [0, 1 / 2, 3 / 4, 1]
ERROR_WEIGHTS = np.array([-5 / 72, 1 / 12, 1 / 9, -1 / 8])


def lotka_volterra(t, state, alpha, beta, gamma, delta):
    prey, predators = state
    season = 1 + 0.2 * np.sin(t)
    return np.array(
        [prey * (alpha * season - beta * predators), predators * (delta * prey - gamma)]
    )


def integrate(rhs, y0, t_end, tolerance=1e-3, max_steps=500):
    t, h, y = 0, 0.1, np.array(y0, dtype=float)
    times, states, slopes = [t], [y], [rhs(t, y)]
    stats = {"accepted": 0, "rejected": 0}
    while t < t_end:
        if sum(stats.values()) >= max_steps:
            raise RuntimeError(f"no progress at t={t}")
        h = min(h, t_end - t)
        k = [slopes[-1]]
        for row, c in zip(A[1:], C[1:], strict=True):
            trial = y + h * sum(a * slope for a, slope in zip(row, k, strict=True))
            k.append(rhs(t + c * h, trial))
        error = h * np.linalg.norm(ERROR_WEIGHTS @ np.array(k)) / tolerance
        accepted = error <= 1
        stats["accepted" if accepted else "rejected"] += 1
        if accepted:
            t, y = t + h, trial
            times.append(t)
            states.append(y)
            slopes.append(k[-1])
        h *= min(4.0, max(0.2, 0.9 * error ** (-1 / 3)))

    def solution(when):
        i = min(bisect.bisect_right(times, when), len(times) - 1)
        width = times[i] - times[i - 1]
        s = (when - times[i - 1]) / width
        chord = states[i] - states[i - 1]
        bend = (1 - 2 * s) * chord + (s - 1) * width * slopes[i - 1] + s * width * slopes[i]
        return states[i - 1] + s * chord + s * (s - 1) * bend

    return solution


def loss(rates, y0, observations):
    rhs = partial(
        lotka_volterra, **dict(zip(("alpha", "beta", "gamma", "delta"), rates, strict=True))
    )
    solution = integrate(rhs, y0, t_end=max(observations))
    return sum(np.sum((solution(t) - seen) ** 2) for t, seen in observations.items())


WRT = (0, 1)


def inputs(rng):
    observations = {t: rng.uniform(0.5, 2, size=2) for t in (0.7, 1.5, 2.2, 3.0)}
    return rng.uniform(0.8, 1.2, size=4), [1.5, 0.7], observations
