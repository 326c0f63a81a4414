"""An epidemic of 500 days whose state is a dataclass, replaced at each step."""

from dataclasses import dataclass

import numpy as np

GROUP = "other kinds"
WRT = (0, 1)


def inputs():
    return 0.12, 0.05, np.linspace(0.0, 0.2, 500)


@dataclass(frozen=True)
class Population:
    susceptible: float
    infected: float

    def next_day(self, beta, gamma):
        new = beta * self.susceptible * self.infected
        return Population(self.susceptible - new, self.infected + new - gamma * self.infected)


def f(beta, gamma, observed):
    today, error = Population(0.99, 0.01), 0.0
    for seen in observed:
        today = today.next_day(beta, gamma)
        error += (today.infected - seen) ** 2
    return error


def by_hand(beta, gamma, observed):
    s, i, tape = 0.99, 0.01, []
    for seen in observed:
        new = beta * s * i
        after = i + new - gamma * i
        tape.append((s, i, after - seen))
        s, i = s - new, after

    d_s = d_i = d_beta = d_gamma = 0.0
    for s, i, gap in reversed(tape):
        d_i += 2.0 * gap
        d_new = d_i - d_s
        d_beta += d_new * s * i
        d_gamma -= d_i * i
        d_s, d_i = d_s + d_new * beta * i, d_i * (1.0 - gamma) + d_new * beta * s
    return d_beta, d_gamma
