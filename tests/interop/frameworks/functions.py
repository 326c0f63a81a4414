"""NumPy functions that every host wraps."""

import doctest
import gc
from dataclasses import dataclass
from typing import Any

import numpy as np

import srcdiff
from srcdiff import d

U = np.array([0.3, -0.8, 0.5, 1.1])


def diffuse(u, rate, steps=3):
    """It writes to its argument, and has a loop whose length is an integer input."""
    for _ in range(steps):
        u[1:-1] += rate * (u[2:] - 2 * u[1:-1] + u[:-2])
        u[0] = np.sin(u[0]) * u[1]
    return u


def diffuse_in(xp, u, rate, steps=3):
    """The same in a host's own operations, where `xp` has `sin` and `stack`."""
    u = [u[i] for i in range(4)]
    for _ in range(steps):
        u[1:3] = [u[i] + rate * (u[i + 1] - 2 * u[i] + u[i - 1]) for i in (1, 2)]
        u[0] = xp.sin(u[0]) * u[1]
    return xp.stack(u)


@dataclass
class Settings:
    gain: Any
    label: str = "run"


def nested(state, index, unused, *, settings):
    x, (w, offset) = state["x"], state["weights"]
    y = settings.gain * x[index] * w + offset
    return {"y": y, "peak": np.argmax(x), "rest": (np.sum(x * x), np.ones(2), None)}


def spiral(z, r):
    return z * z * r + np.conj(z)


def noisy(x):
    return x * np.random.normal()


def black_box(x):
    return x**3


@srcdiff.adjoint(black_box)
def black_box_adjoint(y, x):
    d[x] = 3 * x * x * d[y]


def growth(step, calls):
    """How many more objects are alive after that many calls."""
    counts = []
    for count in (50, calls):
        for _ in range(count):
            step()
        gc.collect()
        counts.append(len(gc.get_objects()))
    return counts[1] - counts[0]


def check_docstring(module):
    (example,) = doctest.DocTestFinder().find(module.wrap, globs=vars(module) | {"np": np})
    example.globs["__name__"] = "__main__"
    failed, tried = doctest.DocTestRunner().run(example)
    assert tried and not failed
