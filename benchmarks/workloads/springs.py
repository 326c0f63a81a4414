"""The energy of 20,000 springs between 4,000 points, gathered by index arrays."""

import numpy as np

GROUP = "other kinds"
WRT = (0,)


def inputs():
    rng = np.random.default_rng(0)
    start = rng.integers(4000, size=20_000)
    end = (start + rng.integers(1, 4000, size=20_000)) % 4000
    return rng.normal(size=(4000, 3)), start, end, rng.uniform(1.0, 2.0, 20_000)


def f(points, start, end, rest):
    lengths = np.linalg.norm(points[end] - points[start], axis=1)
    return 0.5 * np.sum((lengths - rest) ** 2)


def by_hand(points, start, end, rest):
    gaps = points[end] - points[start]
    pulls = gaps * (1.0 - rest / np.linalg.norm(gaps, axis=1))[:, None]
    d_points = np.zeros(points.shape)
    np.add.at(d_points, end, pulls)
    np.subtract.at(d_points, start, pulls)
    return (d_points,)
