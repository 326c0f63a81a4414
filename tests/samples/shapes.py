"""Rearrangements, repetitions and diagonals of one array."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from srcdiff.ir.nodes import Method
from support.samples import normal, sample

MATRIX, BLOCK = normal((3, 4)), normal((2, 3, 4))


def in_memory_order(a):
    """Fortran order, mixed strides, a reversed axis and a broadcast one."""
    mixed, spread = a.transpose(1, 0, 2), np.broadcast_to(a[0, 0], (2, 4))
    kept = np.ravel(mixed[::-1], "K"), mixed.flatten("K"), spread.ravel("K")
    return *kept, a.T.ravel("A"), mixed.ravel("A"), a.T.reshape(4, 6, order="A")


sample(np.reshape, BLOCK, complex=True, keywords={"shape": (4, -1)})
sample(np.reshape, BLOCK, keywords={"shape": (4, 6), "order": "F"})
sample(np.ravel, MATRIX, keywords={"order": "F"})
sample(np.ravel, BLOCK, call=in_memory_order)
sample(Method("flatten"), MATRIX, complex=True)
sample(np.expand_dims, MATRIX, keywords={"axis": (0, -1)})
sample(np.squeeze, normal((1, 3, 1)), call=lambda a: (a.squeeze(), np.squeeze(a, -1)))
sample(np.transpose, BLOCK, keywords={"axes": (-1, 0, 1)})
sample(np.matrix_transpose, BLOCK, call=lambda a: (a.mT, a.T))
sample(np.swapaxes, BLOCK, keywords={"axis1": 0, "axis2": -1})
sample(np.moveaxis, BLOCK, keywords={"source": (0, 1), "destination": (2, 0)})
sample(np.rollaxis, BLOCK, keywords={"axis": 0, "start": -1})
sample(np.flip, BLOCK, keywords={"axis": (0, 2)})
sample(np.fliplr, MATRIX)
sample(np.flipud, MATRIX)
sample(np.rot90, BLOCK, keywords={"k": 3, "axes": (2, 1)})
sample(np.roll, MATRIX, keywords={"shift": 5})
sample(np.roll, MATRIX, keywords={"shift": (1, -1), "axis": (0, 1)})

sample(np.roll, normal(3), keywords={"shift": np.uint8(1)})
sample(np.atleast_1d, normal(None))
sample(np.atleast_2d, normal(None, 3), wrt=(0, 1))
sample(np.atleast_3d, normal(3, (2, 3), (1, 2, 2)), wrt=(0, 1, 2))
sample(np.broadcast_to, normal((3, 1)), complex=True, keywords={"shape": (2, 3, 2)})
sample(np.broadcast_arrays, normal((3, 1), 2, None), wrt=(0, 1, 2))

sample(np.tile, MATRIX, complex=True, keywords={"reps": 2})
sample(np.tile, normal(3), keywords={"reps": (2, 1, 2)})
sample(np.repeat, MATRIX, complex=True, keywords={"repeats": 2})
sample(np.repeat, BLOCK, keywords={"repeats": 2, "axis": -2})
sample(np.repeat, MATRIX, keywords={"repeats": [2, 0, 3, 1], "axis": 1})
sample(np.resize, normal((2, 3)), complex=True, keywords={"new_shape": (4, 4)})
sample(sliding_window_view, MATRIX, complex=True, keywords={"window_shape": (2, 3)})
sample(sliding_window_view, MATRIX, keywords={"window_shape": (2, 2), "axis": (-1, 1)})

sample(np.diag, normal(3), complex=True, keywords={"k": -1})
sample(np.diag, MATRIX, keywords={"k": 2})
sample(np.diagflat, normal((2, 2)), keywords={"k": 1})
sample(np.diagonal, MATRIX, complex=True)
sample(np.diagonal, BLOCK, keywords={"offset": -1, "axis1": -1, "axis2": 0})
sample(np.tril, BLOCK, complex=True, keywords={"k": -1})
sample(np.triu, normal(3), keywords={"k": 1})
