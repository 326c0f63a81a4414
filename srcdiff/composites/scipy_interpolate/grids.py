"""Interpolation in a table of values on a grid."""

import numpy as np
from scipy import interpolate

from srcdiff.adjoints.axes import counting
from srcdiff.composites.scipy_interpolate.curves import Interpolant, interval, per_row
from srcdiff.ops.models import Model, model
from srcdiff.rules.registry import composite, no_rule_for


class Table(Interpolant):
    """Multilinear interpolation on a grid."""

    def __init__(self, grid, values, is_strict, fill):
        self.grid, self.values, self.is_strict, self.fill = grid, values, is_strict, fill

    def __call__(self, xi):
        rank = len(self.grid)
        if isinstance(xi, tuple) and len(xi) > 1:
            xi = np.stack(np.broadcast_arrays(*xi), -1)
        else:
            xi = np.asarray(xi[0] if isinstance(xi, tuple) else xi)
            xi = np.reshape(xi, (-1, rank)) if xi.ndim == 1 else xi
        points, corners, fractions, outside = np.reshape(xi, (-1, xi.shape[-1])), [], [], False
        if points.shape[1] != rank:
            raise ValueError("The sample points have another dimension than the grid.")
        for axis in counting(rank):
            nodes, x = self.grid[axis], points[:, axis]
            if not np.all(nodes[1:] > nodes[:-1]) or len(nodes) < 2:
                no_rule_for(interpolate.RegularGridInterpolator, "a grid that does not ascend")
            cell = interval(nodes, x)
            fractions.append((x - nodes[cell]) / (nodes[cell + 1] - nodes[cell]))
            corners.append(np.stack([cell, cell + 1])[(slice(None), *(None,) * (rank - 1 - axis))])
            outside = outside | (x < nodes[0]) | (x > nodes[-1])
        if self.is_strict and (np.any(outside) or np.any(np.isnan(points))):
            raise ValueError("One of the requested xi is out of bounds.")
        found = self.values[tuple(corners)]
        for fraction in fractions:
            along = fraction[(..., *(None,) * (self.values.ndim - rank))]
            found = found[0] * (1 - along) + found[1] * along
        if self.fill is not None:
            found = np.where(per_row(outside, found), self.fill, found)
        return np.reshape(found, xi.shape[:-1] + self.values.shape[rank:])


@composite(interpolate.RegularGridInterpolator)
def regular_grid(points, values, *, bounds_error=True, fill_value=np.nan):
    values = np.asarray(values)
    grid = tuple([np.asarray(nodes, float) for nodes in points])
    if tuple(map(len, grid)) != values.shape[: len(grid)]:
        raise ValueError("The grid and the values have different shapes.")
    return Table(grid, values, bounds_error, fill_value)


@composite(interpolate.interpn)
def interpn(points, values, xi, *, bounds_error=True, fill_value=np.nan):
    return regular_grid(points, values, bounds_error=bounds_error, fill_value=fill_value)(xi)


def table_traits(table):
    if table.method != "linear" or type(table.values) is not np.ndarray:
        return None
    return len(table.grid), table.values.ndim, table.values.dtype, type(table.fill_value)


def table_example(cls, traits, length):
    rank, values_rank, dtype, fill = traits
    grid, values = (np.array([-30.0, 30.0]),) * rank, np.ones((2,) * values_rank, dtype)
    return cls(grid, values, fill_value=fill())


def table_stand_in(table):
    return Table(table.grid, table.values, table.bounds_error, table.fill_value)


_GRID = interpolate.RegularGridInterpolator
model(Model(_GRID, table_traits, table_example, table_stand_in), _GRID)
