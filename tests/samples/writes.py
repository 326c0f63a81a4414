"""Functions that write to an array."""

import numpy as np

from srcdiff.ir.nodes import Method
from support.samples import normal, sample

MASK = np.array([[True, False, True], [False, True, True]])


def writes(function, inputs, action, **options):
    """Enrol a write. What a view that was taken before it shows is part of the result."""

    def call(a, v):
        view = a[::-1]
        action(a, v)
        return a, view * view

    sample(function, inputs, wrt=(0, 1), call=call, **options)


def through_flat(a, v):
    a.T.flat[1] = v[0] * a.flat[-1]
    a.flat[::2] = v
    a.flat[[1, 3]] += np.sum(a.flat) + sum(x * x for x in a.flat)


writes(Method("fill"), normal((2, 3), None), lambda a, c: a[0].fill(c), complex=True)
writes(Method("sort"), normal((3, 2), None), lambda a, c: a.sort(axis=0))
writes(Method("partition"), normal((2, 5), None), lambda a, c: a.partition(2))
writes(np.copyto, normal((2, 3), 3), lambda a, v: np.copyto(a, v, where=MASK))
writes(np.copyto, normal((2, 3), None), lambda a, c: np.copyto(a[1], c))
writes(np.fill_diagonal, normal((3, 4), 2), lambda a, v: np.fill_diagonal(a, v), complex=True)
writes(np.fill_diagonal, normal((5, 2), None), lambda a, c: np.fill_diagonal(a, c, wrap=True))
writes(np.put, normal((2, 3), 2), lambda a, v: a.put([1, 7, -2], v, mode="wrap"))
writes(np.put, normal((2, 3), 2), through_flat)
writes(np.place, normal((2, 3), 3), lambda a, v: np.place(a, MASK, v))
writes(np.putmask, normal((2, 3), 4), lambda a, v: np.putmask(a, MASK, v))
writes(
    np.put_along_axis,
    normal((2, 3), 2),
    lambda a, v: np.put_along_axis(a, np.array([[2, 2], [0, 1]]), v, axis=1),
)
