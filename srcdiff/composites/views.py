"""Functions that give views, as the subscripts that make them. Later writes then carry over."""

import numpy as np

from srcdiff.adjoints.axes import at, axis_of, counting, span
from srcdiff.rules.registry import composite


def one_or_all(results):
    return results[0] if len(results) == 1 else tuple(results)


def with_rank(a, rank):
    """`a`, with axes of length 1 put in front until it has `rank`."""
    a = np.asarray(a)
    missing = rank - np.ndim(a)
    return np.reshape(a, (1,) * missing + np.shape(a)) if missing > 0 else a


@composite(np.atleast_1d)
def atleast_1d(*arys):
    return one_or_all([with_rank(a, 1) for a in arys])


@composite(np.atleast_2d)
def atleast_2d(*arys):
    return one_or_all([with_rank(a, 2) for a in arys])


@composite(np.atleast_3d)
def atleast_3d(*arys):
    planes = [with_rank(a, 2) for a in arys]
    return one_or_all([np.expand_dims(a, 2) if np.ndim(a) == 2 else a for a in planes])


@composite(np.rollaxis)
def rollaxis(a, axis, start=0):
    axis, start = axis_of(a, axis), start + np.ndim(a) if start < 0 else start
    return np.moveaxis(a, axis, start - 1 if axis < start else start)


@composite(np.broadcast_arrays)
def broadcast_arrays(*args, subok=False):
    arrays = [np.asarray(a) for a in args]
    if len(arrays) == 1:
        return (arrays[0],)
    shape = (1,) * max([np.ndim(a) for a in arrays])
    for a in arrays:
        own = np.shape(with_rank(a, len(shape)))
        shape = tuple([own[k] if n == 1 else n for k, n in enumerate(shape)])
    # Those that already have the shape stay writable.
    return tuple([a if np.shape(a) == shape else np.broadcast_to(a, shape) for a in arrays])


@composite(np.unstack)
def unstack(x, /, *, axis=0):
    return tuple([at(x, axis, position) for position in range(np.shape(x)[axis])])


def is_count(indices_or_sections):
    if isinstance(indices_or_sections, str):
        raise TypeError("expected a number of sections, or indices")
    return not isinstance(indices_or_sections, (tuple, list)) and np.ndim(indices_or_sections) == 0


@composite(np.array_split)
def array_split(ary, indices_or_sections, axis=0):
    ary = np.asarray(ary)
    if not is_count(indices_or_sections):
        starts, stops = [0, *indices_or_sections], [*indices_or_sections, np.shape(ary)[axis]]
        return [span(ary, axis, start, stop) for start, stop in zip(starts, stops, strict=True)]
    count = positive(indices_or_sections)
    length, longer = divmod(np.shape(ary)[axis], count)
    return [
        span(ary, axis, k * length + min(k, longer), (k + 1) * length + min(k + 1, longer))
        for k in counting(count)
    ]


def positive(sections):
    if sections <= 0:
        raise ValueError("number sections must be larger than 0.")
    return int(sections)


@composite(np.split)
def split(ary, indices_or_sections, axis=0):
    if not is_count(indices_or_sections):
        return array_split(ary, indices_or_sections, axis)
    ary, count = np.asarray(ary), positive(indices_or_sections)
    if np.shape(ary)[axis] % indices_or_sections:
        raise ValueError("array split does not result in an equal division")
    length = np.shape(ary)[axis] // count
    parts, start = [], 0
    for k in counting(count):
        stop = (k + 1) * length if k else length
        parts.append(span(ary, axis, start, stop))
        start = stop
    return parts


@composite(np.hsplit)
def hsplit(ary, indices_or_sections):
    return split(ary, indices_or_sections, 1 if np.ndim(ary) > 1 else 0)


@composite(np.vsplit)
def vsplit(ary, indices_or_sections):
    if np.ndim(ary) < 2:
        raise ValueError("vsplit only works on arrays of 2 or more dimensions")
    return split(ary, indices_or_sections, 0)


@composite(np.dsplit)
def dsplit(ary, indices_or_sections):
    if np.ndim(ary) < 3:
        raise ValueError("dsplit only works on arrays of 3 or more dimensions")
    return split(ary, indices_or_sections, 2)


@composite(np.trim_zeros)
def trim_zeros(filt, trim="fb", axis=None):
    places = np.nonzero(np.asarray(filt) != 0)
    for k, used in enumerate(places):
        if axis is None or np.any(np.asarray(axis) % len(places) == k):
            start = np.min(used) if len(used) and "f" in trim.lower() else 0
            stop = np.max(used) + 1 if len(used) and "b" in trim.lower() else np.shape(filt)[k]
            stop = stop if len(used) else 0
            filt = filt[start:stop] if len(places) == 1 else span(filt, k, start, stop)
    return filt
