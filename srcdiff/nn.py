"""Operations of neural networks, as NumPy functions with rules in both modes.

Images are NHWC and kernels HWIO. A `size` or `strides` is one integer, or one each for height and
width. `padding` is `"valid"`, for none, or `"same"`, which gives `ceil(length / stride)` outputs
with any odd pixel of padding last.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from srcdiff.errors import ArgumentError
from srcdiff.runtime.numerics.networks import log_softmax, window_counts, windows

__all__ = [
    "avg_pool",
    "conv2d",
    "div_no_nan",
    "max_pool",
    "relu",
    "softmax_cross_entropy",
    "sparse_softmax_cross_entropy",
]
Pair = int | tuple[int, int]


def relu(x: Any) -> Any:
    """`x` where it is positive, and 0 elsewhere. The slope at 0 is 0.

    >>> relu(np.array([-1.0, 2.0]))
    array([0., 2.])
    """
    return np.maximum(x, 0)


def div_no_nan(x: Any, y: Any) -> Any:
    """`x / y`, but 0 where `y` is 0. Both slopes are 0 there too.

    >>> div_no_nan(np.array([1.0, 1.0]), np.array([2.0, 0.0]))
    array([0.5, 0. ])
    """
    dtype = np.result_type(*(v if np.isscalar(v) else np.asarray(v) for v in (x, y)), 1.0)
    zeros = np.zeros(np.broadcast_shapes(np.shape(x), np.shape(y)), dtype)
    return np.divide(x, y, out=zeros, where=np.not_equal(y, 0))[()]


def softmax_cross_entropy(logits: Any, targets: Any) -> Any:
    """The cross-entropy of each row of `targets` with the softmax of that row of `logits`.

    It is stable for large logits, and a logit of `-inf` masks its class.

    >>> softmax_cross_entropy(np.array([[0.0, 1000.0]]), np.array([[0.25, 0.75]]))
    array([250.])
    """
    logits, targets = np.asarray(logits), np.asarray(targets)
    if not logits.ndim or logits.shape[-1:] != targets.shape[-1:]:
        raise ArgumentError(
            f"Logits of shape {logits.shape} and targets of shape {targets.shape} must have the "
            "same classes along their last axis.",
            "For integer labels, use sparse_softmax_cross_entropy.",
        )
    # A class that is masked by a logit of -inf costs nothing unless it is a target.
    return np.sum(targets * np.where(targets == 0, 0, -log_softmax(logits)), axis=-1)


def sparse_softmax_cross_entropy(logits: Any, labels: Any) -> Any:
    """Minus the log-probability that each row of `logits` gives to its integer label.

    >>> sparse_softmax_cross_entropy(np.array([[0.0, 1000.0]]), np.array([0]))
    array([1000.])
    """
    logits, labels = np.asarray(logits), np.asarray(labels)
    if not logits.ndim or labels.dtype.kind not in "iu" or labels.shape != logits.shape[:-1]:
        raise ArgumentError(
            f"Logits of shape {logits.shape} need one integer label a row, not {labels.dtype} "
            f"labels of shape {labels.shape}."
        )
    if np.any((labels < 0) | (labels >= logits.shape[-1])):
        raise ArgumentError(f"Labels must be from 0 to {logits.shape[-1] - 1}.")
    return -np.take_along_axis(log_softmax(logits), labels[..., None], axis=-1)[..., 0]


def conv2d(x: Any, kernel: Any, strides: Pair = 1, padding: str = "valid") -> Any:
    """Slide `kernel` over the images `x`. As in every network library, it is not flipped.

    >>> conv2d(np.ones((1, 5, 5, 3)), np.ones((3, 3, 3, 8)), strides=2, padding="same").shape
    (1, 3, 3, 8)
    """
    x, kernel = np.asarray(x), np.asarray(kernel)
    if kernel.ndim != 4 or kernel.shape[2:3] != x.shape[-1:]:
        raise ArgumentError(
            f"A kernel of shape {kernel.shape} does not suit images of shape {x.shape}.",
            "Its axes are (height, width, input channel, output channel).",
        )
    return np.tensordot(windows(x, kernel.shape[:2], strides, padding), kernel, 3)


def avg_pool(x: Any, size: Pair, strides: Pair | None = None, padding: str = "valid") -> Any:
    """The mean of each window, not counting padding. `strides` defaults to `size`.

    >>> avg_pool(np.arange(4.0).reshape(1, 2, 2, 1), 2).ravel()
    array([1.5])
    """
    x = np.asarray(x)
    totals = windows(x, size, strides, padding).sum(axis=(3, 4))
    return totals / window_counts(x, size, strides, padding)


def max_pool(x: Any, size: Pair, strides: Pair | None = None, padding: str = "valid") -> Any:
    """The largest pixel of each window. Equal ones share the derivative equally.

    >>> max_pool(np.arange(4.0).reshape(1, 2, 2, 1), 2).ravel()
    array([3.])
    """
    x = np.asarray(x)
    lowest = -np.inf if x.dtype.kind == "f" else x.min(initial=0)
    return windows(x, size, strides, padding, lowest).max(axis=(3, 4))
