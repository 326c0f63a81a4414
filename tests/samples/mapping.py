"""Functions that take functions."""

import math

import numpy as np

from support.samples import normal, sample

BOTH = {"wrt": (0, 1)}


def kinked(x, slope=2.0):
    return math.sin(x) if x > 0 else slope * x


VECTORIZED = np.vectorize(kinked)

sample(
    np.apply_along_axis,
    normal((3, 4), 3),
    call=lambda a, v: np.apply_along_axis(lambda column: column @ v, 0, a),
    **BOTH,
)
sample(
    np.apply_along_axis,
    normal((2, 3, 2), None),
    call=lambda a, c: np.apply_along_axis(lambda v, scale: scale * v[:, None] * v, 1, a, scale=c),
    **BOTH,
)
sample(np.apply_over_axes, normal((2, 3, 2)), call=lambda a: np.apply_over_axes(np.sum, a, [0, 2]))
sample(
    np.piecewise,
    normal(8, None),
    call=lambda x, c: np.piecewise(x, [x < 0, x > 0.5], [lambda v: c * v * v, np.sin, c]),
    **BOTH,
)
sample(
    np.fromfunction, normal(None), call=lambda c: np.fromfunction(lambda i, j: c * i + j, (2, 3))
)
sample(np.fromiter, normal(3), call=lambda v: np.fromiter((x * x for x in v), float))
sample(np.fromiter, normal(3), call=lambda v: np.fromiter(map(math.sin, v), float, count=2))
sample(
    np.ndenumerate,
    normal((2, 3)),
    call=lambda a: sum(x * x * (i + 2 * j) for (i, j), x in np.ndenumerate(a)),
)
sample(np.vectorize, normal((2, 3), 3), call=lambda a, v: np.vectorize(kinked)(a, slope=v), **BOTH)
sample(
    np.vectorize,
    normal(3, 2),
    call=lambda x, p: np.vectorize(lambda x, p: (p[0] * x, x * x), "dd", excluded=[1])(x, p),
    **BOTH,
)
sample(np.vectorize.__call__, normal((2, 3), None), call=lambda a, c: VECTORIZED(a, c), **BOTH)
