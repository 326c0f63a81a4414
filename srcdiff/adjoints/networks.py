"""The operations of `srcdiff.nn`."""

import numpy as np

from srcdiff import nn
from srcdiff.ops.records import declare
from srcdiff.rules.registry import adjoint, constant, d, elementwise
from srcdiff.runtime.arrays import keep, unbroadcast
from srcdiff.runtime.numerics.networks import (
    log_softmax,
    overlap_add,
    window_counts,
    windows,
    winners,
)

constant(window_counts, winners)
# Made-up patches seldom fit a made-up shape.
declare(overlap_add, shape=1, tried_instead=lambda patches, *_: np.sum(patches, axis=(3, 4)))


@elementwise(nn.relu)
def relu(y, x):
    d[x] = keep(y > 0, d[y])


@elementwise(nn.div_no_nan)
def div_no_nan(z, x, y):
    d[x] = keep(y != 0, nn.div_no_nan(d[z], y))
    d[y] = keep(y != 0, -nn.div_no_nan(d[z], y) * z)


def per_row(values):
    return values if np.ndim(values) == 0 else values[..., None]


def errors(logits, targets):
    """The gradient of each row's cross-entropy in its logits."""
    return np.exp(log_softmax(logits)) * np.sum(targets, axis=-1, keepdims=True) - targets


def sparse_errors(logits, labels):
    is_label = per_row(np.asarray(labels)) == np.arange(logits.shape[-1])
    return np.exp(log_softmax(logits)) - is_label


@adjoint(nn.softmax_cross_entropy)
def softmax_cross_entropy(y, logits, targets):
    d[logits] = unbroadcast(per_row(d[y]) * errors(logits, targets), logits)
    d[targets] = unbroadcast(-per_row(d[y]) * log_softmax(logits), targets)


@adjoint(nn.sparse_softmax_cross_entropy)
def sparse_softmax_cross_entropy(y, logits, labels):
    d[logits] = per_row(d[y]) * sparse_errors(logits, labels)


@adjoint(log_softmax)
def log_probabilities(y, logits):
    d[logits] = d[y] - np.exp(y) * np.sum(d[y], axis=-1, keepdims=True)


@adjoint(nn.conv2d)
def conv2d(y, x, kernel, strides=1, padding="valid"):
    size = kernel.shape[:2]
    d[x] = overlap_add(np.tensordot(d[y], kernel, (3, 3)), x.shape, size, strides, padding)
    d[kernel] = np.tensordot(windows(x, size, strides, padding), d[y], ((0, 1, 2), (0, 1, 2)))


@adjoint(nn.avg_pool)
def avg_pool(y, x, size, strides=None, padding="valid"):
    each = d[y] / window_counts(x, size, strides, padding)
    d[x] = overlap_add(each[:, :, :, None, None], x.shape, size, strides, padding)


@adjoint(nn.max_pool)
def max_pool(y, x, size, strides=None, padding="valid"):
    chosen = winners(x, y, size, strides, padding)
    each = d[y] / np.sum(chosen, axis=(3, 4), dtype=y.dtype)
    d[x] = overlap_add(keep(chosen, each[:, :, :, None, None]), x.shape, size, strides, padding)


@adjoint(windows)
def cut(y, x, size, strides, padding):
    d[x] = overlap_add(d[y], x.shape, size, strides, padding)


@adjoint(overlap_add)
def added(y, patches, shape, size, strides, padding):
    d[patches] = unbroadcast(windows(d[y], size, strides, padding), patches)
