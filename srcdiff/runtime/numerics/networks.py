"""What the operations of `srcdiff.nn` and their rules are made of. Images are NHWC."""

from __future__ import annotations

from typing import Any

import numpy as np

from srcdiff.errors import ArgumentError


def log_softmax(logits: Any) -> Any:
    """The logarithms of the probabilities along the last axis, without overflow.

    >>> log_softmax(np.array([1000.0, 0.0]))
    array([    0., -1000.])
    """
    shifted = logits - np.max(logits, axis=-1, keepdims=True)
    return shifted - np.log(np.sum(np.exp(shifted), axis=-1, keepdims=True))


def pair(given: Any, name: str) -> tuple[int, int]:
    """A height and a width, from both or from one number for both."""
    both = tuple(given) if isinstance(given, (tuple, list, np.ndarray)) else (given, given)
    if len(both) != 2 or not all(isinstance(n, (int, np.integer)) and n > 0 for n in both):
        raise ArgumentError(f"`{name}` is a positive integer or a pair of them, not {given!r:.60}.")
    return int(both[0]), int(both[1])


def layout(shape: Any, size: Any, strides: Any, padding: str) -> tuple[Any, ...]:
    """The window's size and strides, the padded images' shape, and where the images lie in that."""
    if len(shape) != 4:
        raise ArgumentError(f"Images have the axes (batch, height, width, channel), not {shape}.")
    if not isinstance(padding, str) or padding.lower() not in ("valid", "same"):
        raise ArgumentError(f'`padding` is "valid" or "same", not {padding!r:.60}.')
    size = pair(size, "size")
    strides = size if strides is None else pair(strides, "strides")
    lengths, inside = [], []
    for n, k, step in zip(shape[1:3], size, strides, strict=True):
        extra = max((n - 1) // step * step + k - n, 0) if padding.lower() == "same" else 0
        if n + extra < k:
            raise ArgumentError(f"A window of {size} does not fit in images of {shape[1:3]}.")
        lengths.append(n + extra)
        inside.append(slice(extra // 2, extra // 2 + n))
    return size, strides, (shape[0], *lengths, shape[3]), (slice(None), *inside)


def windows(x: Any, size: Any, strides: Any, padding: str, fill: Any = 0) -> Any:
    """A copy of each window: the axes are batch, row, column, its row, its column, and channel.

    >>> windows(np.ones((1, 4, 6, 3)), 2, None, "valid").shape
    (1, 2, 3, 2, 2, 3)
    """
    size, (down, across), shape, inside = layout(x.shape, size, strides, padding)
    if shape != x.shape:
        padded = np.full(shape, fill, x.dtype)
        padded[inside] = x
        x = padded
    view = np.lib.stride_tricks.sliding_window_view(x, size, axis=(1, 2))[:, ::down, ::across]
    return np.moveaxis(view, 3, 5).copy()


def overlap_add(patches: Any, shape: Any, size: Any, strides: Any, padding: str) -> Any:
    """Images of `shape` that are the sum of windows, each in its place: `windows` transposed."""
    size, (down, across), padded, inside = layout(shape, size, strides, padding)
    rows, columns = patches.shape[1:3]
    patches = np.broadcast_to(patches, (*patches.shape[:3], *size, shape[3]))
    total = np.zeros(padded, patches.dtype)
    for i, j in np.ndindex(size):
        total[:, i::down, j::across][:, :rows, :columns] += patches[:, :, :, i, j]
    return total[inside]


def window_counts(x: Any, size: Any, strides: Any, padding: str) -> Any:
    """How many pixels of each window lie in the image, ready to broadcast against a pooled one."""
    pixels = np.ones((1, *x.shape[1:3], 1), np.result_type(x.dtype, 1.0))
    return windows(pixels, size, strides, padding).sum(axis=(3, 4))


def winners(x: Any, largest: Any, size: Any, strides: Any, padding: str) -> Any:
    """Which pixels of each window equal its `largest`."""
    return windows(x, size, strides, padding, np.nan) == largest[:, :, :, None, None]
