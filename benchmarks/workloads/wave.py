"""A wave in a varying medium of 2,000 cells, stepped 200 times in two buffers that swap."""

import numpy as np

GROUP = "other kinds"
WRT = (0,)


def inputs():
    x = np.linspace(-1.0, 1.0, 2000)
    return 0.5 + 0.2 * np.sin(3.0 * x[1:-1]), np.exp(-2000.0 * x * x), 200


def f(stiffness, pulse, steps):
    before, now = pulse.copy(), pulse.copy()
    for _ in range(steps):
        bend = now[2:] - 2.0 * now[1:-1] + now[:-2]
        before[1:-1] = 2.0 * now[1:-1] - before[1:-1] + stiffness * bend
        before, now = now, before
    return np.sum(now**4)


def by_hand(stiffness, pulse, steps):
    before, now, bends = pulse.copy(), pulse.copy(), []
    for _ in range(steps):
        bends.append(now[2:] - 2.0 * now[1:-1] + now[:-2])
        before[1:-1] = 2.0 * now[1:-1] - before[1:-1] + stiffness * bends[-1]
        before, now = now, before

    d_stiffness, d_before, d_now = np.zeros(len(stiffness)), np.zeros(len(now)), 4.0 * now**3
    for bend in reversed(bends):
        d_before, d_now = d_now, d_before
        d_new = d_before[1:-1]
        d_stiffness += d_new * bend
        d_bend = stiffness * d_new
        d_now[1:-1] += 2.0 * (d_new - d_bend)
        d_now[2:] += d_bend
        d_now[:-2] += d_bend
        d_new *= -1.0
    return (d_stiffness,)
