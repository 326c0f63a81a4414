"""Working along an axis that is a parameter. Inlined with a literal axis, these fold away."""

import numpy as np


def axis_of(a, axis):
    """`axis`, counted from the front."""
    if axis < -np.ndim(a) or axis >= np.ndim(a):
        raise np.exceptions.AxisError(axis, np.ndim(a))
    return axis + np.ndim(a) if axis < 0 else axis


def as_tuple(values):
    """One number or several, as a tuple."""
    if isinstance(values, (tuple, list, range)) or np.ndim(values) > 0:
        return tuple(values)
    return (values,)


def counting(count):
    """Like `range`, but a loop over it is unrolled if the count is a small literal."""
    return [step for step, _ in enumerate((None,) * count)]


def with_length(a, axis, length):
    """The shape of `a`, with another length along `axis`."""
    return tuple([length if is_axis(a, k, axis) else n for k, n in enumerate(np.shape(a))])


def is_axis(a, position, axis):
    return position == axis or position - np.ndim(a) == axis


def between(a, axis, start, stop):
    """The subscript for `start:stop` along `axis`."""
    if np.ndim(a) == 1:
        return slice(start, stop)
    marks = [is_axis(a, k, axis) for k, _ in enumerate(np.shape(a))]
    return tuple([slice(start if mark else None, stop if mark else None) for mark in marks])


def span(a, axis, start, stop):
    """The view `a[start:stop]` along `axis`."""
    return a[between(a, axis, start, stop)]


def leading(a, axis):
    """`a` with `axis` first, and the others in their order."""
    return a if np.ndim(a) == 1 or axis == 0 else np.moveaxis(a, axis, 0)


def trailing(a, axis):
    """The inverse of `leading`: `a` with its first axis moved back to `axis`."""
    return a if np.ndim(a) == 1 or axis == 0 else np.moveaxis(a, 0, axis)


def at(a, axis, index):
    """`a[index]` along `axis`, for one number or a vector of them."""
    if np.ndim(a) == 1 or axis == 0:
        return a[index]
    if axis == 1:
        return a[:, index]
    if axis == -1 or axis == np.ndim(a) - 1:
        return a[..., index]
    picked = np.moveaxis(a, axis, 0)[index]
    return np.moveaxis(picked, 0, axis) if np.ndim(index) else picked


def lined_up(a, indices, axis):
    """The index for which `a[index]` is `np.take_along_axis(a, indices, axis)`."""
    if np.ndim(indices) != np.ndim(a):
        raise ValueError("`indices` and `arr` must have the same number of dimensions")
    axis, rank = axis_of(a, axis), np.ndim(a)
    grids = [np.arange(n)[(..., *(None,) * (rank - 1 - k))] for k, n in enumerate(np.shape(a))]
    return tuple([indices if k == axis else grid for k, grid in enumerate(grids)])


def numbered(a):
    """The position of each entry of `a` in `np.ravel(a)`."""
    return shaped_like(np.arange(np.size(a)), a)


def flattened(a):
    return a if np.ndim(a) == 1 else np.ravel(a)


def shaped_like(flat, a):
    """The vector `flat`, reshaped to the shape of `a`."""
    if np.ndim(a) == 0:
        return flat[0]
    return flat if np.ndim(a) == 1 else np.reshape(flat, np.shape(a))


def within(indices, length, mode):
    """`indices` as `np.take` and its kin treat those that are out of range."""
    if mode == "wrap":
        return indices % length
    if mode == "clip":
        return np.clip(indices, 0, length - 1)
    if mode != "raise":
        raise ValueError("clipmode must be one of 'clip', 'raise', or 'wrap'")
    return indices
