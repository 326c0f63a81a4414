"""Array helpers for templates and generated code. Each has rules, for higher orders."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from srcdiff.errors import UnsupportedError, running_location

#: Once the tape is loaded, its function that makes watched values plain.
UNWATCH: list[Any] = []


def shape_of(like: Any) -> tuple[int, ...]:
    if type(like) is np.ndarray:
        shape: tuple[int, ...] = like.shape
        return shape
    return like if type(like) is tuple else np.shape(like)


def unbroadcast(gradient: Any, like: Any) -> Any:
    """Sum `gradient` over the axes that broadcasting added to `like`, a value or a shape.

    >>> unbroadcast(np.ones((2, 3)), np.zeros(3))
    array([2., 2., 2.])
    """
    shape = shape_of(like)
    have = getattr(gradient, "shape", ())
    if have == shape:
        return gradient
    extra = len(have) - len(shape)
    if extra < 0:
        return unbroadcast(np.reshape(gradient, (1,) * -extra + have), shape)
    if extra:
        gradient = gradient.sum(tuple(range(extra)))
        if gradient.shape == shape:
            return gradient
    stretched = tuple(i for i, n in enumerate(shape) if n == 1 and have[i + extra] != 1)
    if stretched:
        gradient = gradient.sum(stretched, keepdims=True)
    return gradient if gradient.shape == shape else np.broadcast_to(gradient, shape).copy()


def spread(value: Any, shape: Any) -> Any:
    """`np.broadcast_to`, which takes ten times as long to find that there is nothing to do."""
    array = np.asarray(value)
    return array if array.shape == shape else np.broadcast_to(array, shape)


def unreduce(gradient: Any, like: Any, axis: Any = None, keepdims: bool = False) -> Any:
    """Repeat `gradient` along the axes that a reduction took from `like`, a value or a shape.

    >>> unreduce(np.array([1.0, 2.0]), np.zeros((2, 3)), axis=1)
    array([[1., 1., 1.],
           [2., 2., 2.]])
    """
    if axis is not None and not keepdims:
        gradient = np.expand_dims(gradient, axis)
    shape = shape_of(like)
    # Filling a small array takes a fifth of the time that making a broadcast view does.
    if type(gradient) in (np.ndarray, np.float64) and math.prod(shape) <= 4096:
        filled = np.empty(shape, gradient.dtype)
        filled[...] = gradient
        return filled
    return np.broadcast_to(gradient, shape)


def astype(value: Any, like: Any) -> Any:
    """`value` with the dtype of `like`, a value or a dtype. A real one drops the imaginary part.

    >>> astype(np.array([1 + 2j]), np.float32(0))
    array([1.], dtype=float32)
    """
    dtype = like if isinstance(like, np.dtype) else np.result_type(like)
    if dtype.kind != "c":
        value = value.real
    return value.astype(dtype, copy=False) if isinstance(value, np.ndarray) else dtype.type(value)


def keep(mask: Any, value: Any) -> Any:
    """`value` where `mask` is true, and exactly 0 elsewhere, even beside an infinity or NaN."""
    return np.where(mask, value, 0.0)


def is_zero(derivative: Any) -> bool:
    """For templates: whether the compiler knows a derivative to be zero, whatever the values."""
    return False


def divide(a: Any, b: Any) -> Any:
    """`a / b`, which for Python floats too gives infinity or NaN instead of raising."""
    return np.divide(a, b)


def power(a: Any, b: Any) -> Any:
    """`a ** b`, which for Python floats too gives infinity instead of raising."""
    try:
        return a**b
    except (ZeroDivisionError, OverflowError):
        return np.inf


def real_power(a: float, b: float) -> Any:
    """`power` of Python floats, in a function that is compiled for a real result."""
    if type(result := power(a, b)) is complex:
        raise UnsupportedError(
            f"The negative float {a} is raised to a fractional power, which makes a complex "
            "number where the rest of the function has real ones.",
            "If that is meant, write complex(base) ** exponent.",
            running_location(),
        )
    return result


def scatter(values: Any, index: Any, shape: tuple[int, ...]) -> Any:
    """Zeros of `shape` with `values` added at `index`: the transpose of indexing."""
    result = np.zeros(shape, np.result_type(values))
    np.add.at(result, index, values)
    return result


def survivors(shape: tuple[int, ...], index: Any) -> Any:
    """Which entries of a store at `index` last: of repeated positions, only the final one."""
    writers = np.empty(shape, np.intp)
    selected = writers[index]
    order = np.arange(selected.size).reshape(selected.shape)
    writers[index] = order
    return writers[index] == order


def stop_gradient(x: Any) -> Any:
    """`x`, as a constant.

    >>> import srcdiff
    >>> srcdiff.grad(lambda x: x * srcdiff.stop_gradient(x))(3.0)
    3.0
    """
    return UNWATCH[0](x) if UNWATCH else x


def resized(a: Any, shape: tuple[int, ...]) -> Any:
    """`a` cut to `shape`, or padded to it with zeros, at the end of each axis.

    >>> resized(np.ones((2, 1)), (1, 2))
    array([[1., 0.]])
    """
    if a.shape == shape:
        return a
    result = np.zeros(shape, a.dtype)
    common = tuple(map(slice, map(min, a.shape, shape)))
    result[common] = a[common]
    return result
