"""Make a column of arrays again inside a kernel, which takes no lists from Python."""

import math


def from_pieces(data, shapes, rank):
    column, start = [], 0
    for row in range(len(shapes)):
        shape = [shapes[row, axis] for axis in range(rank)]
        stop = start + math.prod(shape)
        column.append(data[start:stop].reshape(tuple(shape)))
        start = stop
    return column
