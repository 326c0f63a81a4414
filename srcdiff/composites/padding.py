"""`np.pad`, as stores and concatenations. The axes are padded in turn, corners included."""

import numpy as np

from srcdiff.adjoints.axes import at, span, with_length
from srcdiff.errors import UnsupportedError
from srcdiff.rules.registry import composite
from srcdiff.runtime.own_values import own_value, with_slope


@composite(np.pad)
def pad(
    array,
    pad_width,
    mode="constant",
    *,
    constant_values=0,
    end_values=0,
    stat_length=None,
    reflect_type="even",
):
    if not isinstance(mode, str):
        raise UnsupportedError(
            "`np.pad` has no derivative rule for a function as its mode.",
            "Pad with zeros, and then store into the margins.",
        )
    array = np.asarray(array)
    widths = for_each_side(pad_width, array)
    for before, after in widths:
        if isinstance(before, (float, np.floating)) or isinstance(after, (float, np.floating)):
            raise TypeError("`pad_width` must be of integral type.")
        if before < 0 or after < 0:
            raise ValueError("index can't contain negative values")
    if mode != "constant" and not (is_number(constant_values) and constant_values == 0):
        raise ValueError("unsupported keyword argument `constant_values` for this mode")
    if mode == "empty" or (mode == "constant" and is_number(constant_values)):
        return framed(array, widths, constant_values)
    padded = with_margins(
        array, widths, mode, constant_values, end_values, stat_length, reflect_type
    )
    # Copies of entries are exact, and far quicker than NumPy's own call.
    if mode in ("constant", "edge", "wrap", "reflect", "symmetric") and reflect_type != "odd":
        return padded
    if mode == "linear_ramp":
        return with_slope(own_value(np.pad, array, pad_width, mode, end_values=end_values), padded)
    if reflect_type == "odd":
        return with_slope(own_value(np.pad, array, pad_width, mode, reflect_type="odd"), padded)
    return with_slope(own_value(np.pad, array, pad_width, mode, stat_length=stat_length), padded)


def with_margins(padded, widths, mode, constant_values, end_values, stat_length, reflect_type):
    options = constant_values if mode == "constant" else end_values
    options = for_each_side(options if stat_length is None else stat_length, padded)
    for axis, (before, after) in enumerate(widths):
        margins = []
        for width, option, is_after in zip((before, after), options[axis], (0, 1), strict=True):
            if mode == "edge":
                margin = at(padded, axis, np.full(width, -is_after))
            elif mode in ("wrap", "reflect", "symmetric"):
                places = np.arange(width) + (np.shape(padded)[axis] if is_after else -width)
                margin = continued(padded, axis, places, mode, reflect_type)
            elif mode == "constant":
                margin = np.full(with_length(padded, axis, width), option, padded.dtype)
            elif mode == "linear_ramp":
                margin = ramp(padded, axis, width, option, is_after)
            else:
                length = None if stat_length is None else option
                margin = np.repeat(statistic(padded, axis, length, is_after, mode), width, axis)
            margins.append(margin)
        padded = np.concatenate((margins[0], padded, margins[1]), axis)
    return padded


def is_number(value):
    return not isinstance(value, (tuple, list, dict)) and np.ndim(value) == 0


def for_each_side(given, a):
    """A pair for each axis of `a`, from any of the short forms that `np.pad` takes."""
    axes = [axis for axis, _ in enumerate(np.shape(a))]
    if isinstance(given, dict):
        return [pair(given.get(axis, given.get(axis - len(axes), 0))) for axis in axes]
    if is_number(given) or is_number(given[0]):
        return [pair(given) for _ in axes]
    if len(given) != 1 and len(given) != len(axes):
        raise ValueError("expected one pair, or one for each axis")
    return [pair(given[axis if len(given) > 1 else 0]) for axis in axes]


def pair(given):
    if not is_number(given) and len(given) > 2:
        raise ValueError("expected one value, or one for each side")
    return (given, given) if is_number(given) else (given[0], given[-1])


def framed(a, widths, value):
    shape, inside = [], []
    for (before, after), length in zip(widths, np.shape(a), strict=True):
        shape.append(before + length + after)
        inside.append(slice(before, before + length))
    padded = np.full(tuple(shape), value, a.dtype)
    padded[tuple(inside)] = a
    return padded


def continued(a, axis, places, mode, reflect_type):
    """The entries at `places`, which lie beyond the ends of `axis`."""
    length = np.shape(a)[axis]
    if mode == "wrap":
        return at(a, axis, places % length)
    repeats_edge = 1 if mode == "symmetric" else 0
    period = max(2 * (length - 1 + repeats_edge), 1)
    phases = places % period
    is_mirrored = phases >= length
    entries = at(a, axis, np.where(is_mirrored, period - repeats_edge - phases, phases))
    if reflect_type != "odd":
        return entries
    # Each reflection turns the entries over about an end, so each period climbs by the same step.
    first, last = span(a, axis, 0, 1), span(a, axis, length - 1, length)
    shape = with_length(a[(slice(1),) * np.ndim(a)], axis, len(places))
    periods = np.reshape(places // period, shape).astype(a.dtype)
    turned = np.where(np.reshape(is_mirrored, shape), 2 * last - entries, entries)
    return turned + 2 * periods * (last - first)


def ramp(a, axis, width, end, is_after):
    points = np.linspace(end, at(a, axis, -is_after), width, False, dtype=a.dtype, axis=axis)
    return np.flip(points, axis) if is_after else points


def statistic(a, axis, length, is_after, mode):
    """Of the `length` entries at one end of `axis`, or of all."""
    if length is not None:
        length = round(length)
        total = np.shape(a)[axis]
        a = span(a, axis, max(total - length, 0), total) if is_after else span(a, axis, 0, length)
    if mode == "maximum":
        return np.max(a, axis, keepdims=True)
    if mode == "minimum":
        return np.min(a, axis, keepdims=True)
    if mode == "mean":
        return np.mean(a, axis, keepdims=True)
    if mode == "median":
        return np.median(a, axis, keepdims=True)
    raise ValueError(f"mode '{mode}' is not supported")
