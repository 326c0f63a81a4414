"""Joining and splitting."""

import numpy as np

from support.samples import deprecated, normal, sample

MATRIX, BOTH = normal((4, 6)), {"wrt": (0, 1)}


def sequence(*shapes):
    return lambda r: (list(normal(*shapes)(r)),)


def grown(x):
    """Lists whose length is known only at run time."""
    rows = [x[i] * x[i - 1] for i in range(len(x))]
    return np.concatenate(rows), np.stack(rows, 1), np.vstack(rows), np.hstack(rows)


sample(np.concatenate, sequence((2, 1), (2, 3)), complex=True, keywords={"axis": -1})
sample(np.concatenate, sequence((2, 2), None, 3), keywords={"axis": None})
sample(np.concatenate, normal((2, 3, 2)), keywords={"axis": 1})
sample(np.concatenate, normal(3), call=lambda v: np.concatenate(([v[0]], v, [1], np.arange(2))))
sample(np.concatenate, MATRIX, call=grown)
sample(np.stack, sequence((2, 3), (2, 3)), complex=True, keywords={"axis": 1})
sample(np.stack, sequence(None, None))
sample(np.hstack, sequence(2, None, 3))
sample(np.hstack, sequence((2, 1), (2, 3)))
sample(np.vstack, sequence(3, (2, 3)))
sample(np.vstack, sequence(None, 1))
sample(np.column_stack, sequence(3, (3, 2)))
sample(np.dstack, sequence(3, (1, 3), (1, 3, 2)))
sample(np.append, normal((2, 3), None), complex=True, **BOTH)
sample(np.append, normal((2, 3), (1, 3)), keywords={"axis": 0}, **BOTH)
sample(np.insert, normal((3, 4), 4), call=lambda a, v: np.insert(a, 1, v, axis=0), **BOTH)
sample(np.insert, normal(4, 3), call=lambda a, v: np.insert(a, [3, 0, 3], v), **BOTH)
sample(np.insert, normal((2, 2), None), call=lambda a, c: np.insert(a, 0, c, 1), **BOTH)
sample(np.delete, MATRIX, complex=True, keywords={"obj": [0, 2], "axis": 1})
sample(np.delete, MATRIX, keywords={"obj": slice(1, None, 3)})
sample(
    np.block,
    normal((2, 2), 2, None),
    wrt=(0, 1, 2),
    call=lambda a, v, c: (np.block([[a, v[:, None]], [v, c]]), np.block([v, 1, c]), np.block(a)),
)
sample(
    type(np.r_).__getitem__,
    normal((2, 2), 2),
    call=lambda a, v: (
        np.r_[0.5, v, v[0], 1:3],
        np.r_[a, a],
        np.c_[v, a],
        np.c_[a[None], a[None]],
        np.r_[0 : v[1] : 3j],
    ),
    **BOTH,
)

sample(np.split, MATRIX, complex=True, keywords={"indices_or_sections": 3, "axis": -1})
sample(np.split, normal(6), keywords={"indices_or_sections": np.array([1, 4, 9])})
sample(np.array_split, MATRIX, keywords={"indices_or_sections": 3})
sample(np.hsplit, MATRIX, keywords={"indices_or_sections": [1, 4]})
sample(np.vsplit, MATRIX, keywords={"indices_or_sections": 2})
sample(np.dsplit, normal((2, 1, 4)), keywords={"indices_or_sections": [3]})
sample(np.unstack, normal((2, 3)), keywords={"axis": 1})
sample(np.trim_zeros, normal(5), call=lambda v: np.trim_zeros(v * [0, 1, 0, 1, 0]))
sample(np.trim_zeros, normal((3, 3)), call=lambda a: np.trim_zeros(np.triu(a, 1), "f", axis=1))


if "row_stack" in vars(np):
    sample(np.row_stack, sequence(3, (2, 3)), call=deprecated(np.row_stack))
