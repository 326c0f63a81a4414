"""`map_coordinates` and the transforms that it stands for, in the image and in the coordinates."""

import numpy as np
from scipy import ndimage, special

from srcdiff.adjoints.axes import counting, numbered
from srcdiff.adjoints.scipy_ndimage import each_axis
from srcdiff.rules.registry import no_rule_for, restated
from srcdiff.runtime.arrays import stop_gradient
from srcdiff.runtime.numerics.splines import source_index

MODES = (
    "constant",
    "grid-constant",
    "nearest",
    "mirror",
    "reflect",
    "grid-mirror",
    "wrap",
    "grid-wrap",
)
#: How far SciPy continues an image before it filters it, in the modes that its filter lacks.
MARGIN = 12


def basis(fraction, order):
    """The B-splines that are not zero at each point, one a row, by de Boor's recurrence."""
    weights, blank = np.ones((1, len(fraction))), np.zeros((1, len(fraction)))
    for degree in range(1, order + 1):
        rising = (fraction + np.arange(degree - 1, -1, -1)[:, None]) * (weights / degree)
        weights = np.concatenate([blank, rising]) + np.concatenate([weights - rising, blank])
    return weights


def wrapped(x, length):
    """The mode "wrap", in which the first and the last point are one."""
    period = max(length - 1, 1)
    turns = np.where(
        x < 0, -np.trunc(-x / period) - 1, np.where(x > length - 1, np.trunc(x / period), 0)
    )
    return x - period * turns


def interpolated(coefficients, points, order, mode, cval):
    """The spline at `points`, which has a row for each axis."""
    rank, weights, indices, outside = coefficients.ndim, [], [], False
    for axis in counting(rank):
        x, length = points[axis], coefficients.shape[axis]
        x = wrapped(x, length) if mode == "wrap" else x
        if mode == "constant":
            outside = outside | (x < 0) | (x > length - 1)
        x = x + (0.0 if order % 2 else 0.5)
        cell = np.floor(x)
        index = cell.astype(np.intp) - order // 2 + np.arange(order + 1)[:, None]
        index = index[(slice(None), *(None,) * (rank - 1 - axis))]
        if mode == "grid-constant":
            outside = outside | (index < 0) | (index >= length)
        weights.append(basis(x - cell, order))
        indices.append(source_index(index, length, mode))
    values = coefficients[tuple(indices)]
    values = np.where(outside, cval, values) if mode == "grid-constant" else values
    for axis in counting(rank):
        values = np.sum(values * weights[rank - 1 - axis], axis=-2)
    return np.where(outside, cval, values) if mode == "constant" else values


@restated(ndimage.map_coordinates)
def map_coordinates(input, coordinates, *, order=3, mode="constant", cval=0.0, prefilter=True):
    image, coordinates = np.asarray(input), np.asarray(coordinates)
    if not 0 <= order <= 5 or mode not in MODES or len(coordinates) != image.ndim:
        raise RuntimeError("spline order, boundary mode or shape of the coordinates not supported")
    if image.size == 0 or not np.all(np.abs(coordinates) < 2.0**53):
        no_rule_for(ndimage.map_coordinates, "an empty image, or coordinates beyond all indices")
    if not np.issubdtype(image.dtype, np.inexact):
        no_rule_for(ndimage.map_coordinates, "an image of integers, whose result is rounded")
    if order == 0:
        # SciPy itself says which way each tie goes.
        at = stop_gradient(coordinates)
        chosen = ndimage.map_coordinates(numbered(image), at, order=0, mode=mode, cval=-1)
        return np.where(chosen < 0, cval, np.ravel(image)[chosen]).astype(image.dtype, copy=False)
    coefficients, points = image, np.reshape(coordinates, (image.ndim, -1))
    if prefilter and order > 1:
        if mode == "nearest":
            coefficients, points = np.pad(image, MARGIN, "edge"), points + MARGIN
        elif mode == "grid-constant":
            coefficients, points = np.pad(image, MARGIN, constant_values=cval), points + MARGIN
        if np.iscomplexobj(image):
            no_rule_for(ndimage.map_coordinates, "the prefilter of a complex image")
        coefficients = ndimage.spline_filter(coefficients, order, mode=mode)
    values = interpolated(coefficients, points, order, mode, cval)
    return np.reshape(values, coordinates.shape[1:]).astype(image.dtype, copy=False)


def on_grid(input, shape, move, options):
    """An image of `shape`. `move` takes its points, a row for each axis, to those of `input`."""
    if "grid_mode" in options or "axes" in options:
        no_rule_for(ndimage.affine_transform, "`grid_mode` or `axes`")
    points = move(np.reshape(np.indices(shape), (len(shape), -1)))
    return np.reshape(ndimage.map_coordinates(input, points, **options), shape)


@restated(ndimage.shift)
def shift(input, shift, **options):
    if np.ndim(shift) > 1:
        no_rule_for(ndimage.shift, "a shift of several dimensions")
    return on_grid(
        input, np.shape(input), lambda points: points - np.reshape(shift, (-1, 1)), options
    )


@restated(ndimage.affine_transform)
def affine_transform(input, matrix, offset=0.0, output_shape=None, **options):
    matrix, rank = np.asarray(matrix), np.ndim(input)
    matrix = np.diag(matrix) if matrix.ndim == 1 else matrix
    offset = np.reshape(offset, (-1, 1)) + np.zeros((rank, 1))
    if matrix.shape[1] == rank + 1:
        if len(matrix) > rank and np.any(matrix[rank] != np.eye(rank + 1)[rank]):
            raise ValueError("Expected a homogeneous transformation matrix")
        matrix, offset = matrix[:rank, :rank], matrix[:rank, rank:]
    shape = np.shape(input) if output_shape is None else tuple(output_shape)
    return on_grid(input, shape, lambda points: moved(points, matrix, offset, len(shape)), options)


def moved(points, matrix, offset, rank):
    """Summed in SciPy's order, since rounding decides whether a point on the border is inside."""
    for axis in counting(rank):
        offset = offset + points[axis] * matrix[:, axis : axis + 1]
    return offset


@restated(ndimage.rotate)
def rotate(input, angle, *, reshape=True, **options):
    if np.ndim(input) != 2:
        no_rule_for(ndimage.rotate, "other than two dimensions")
    cos, sin, (height, width) = special.cosdg(angle), special.sindg(angle), np.shape(input)
    turn, shape = np.array([[cos, sin], [-sin, cos]]), (height, width)
    if reshape:
        spans = np.abs(turn) @ np.array(shape) + 0.5
        shape = int(spans[0]), int(spans[1])
    offset = (np.array([height, width]) - 1) / 2 - turn @ ((np.array(shape) - 1) / 2)
    return ndimage.affine_transform(input, turn, offset, shape, **options)


@restated(ndimage.zoom)
def zoom(input, zoom, **options):
    factors = each_axis(zoom, np.ndim(input))
    shape = tuple([round(n * factors[k]) for k, n in enumerate(np.shape(input))])
    steps = (np.array(np.shape(input)) - 1) / np.maximum(np.array(shape) - 1, 1)
    return on_grid(input, shape, lambda points: points * steps[:, None], options)
