"""The operations of `srcdiff.nn`."""

import numpy as np

from srcdiff import nn
from srcdiff.adjoints.networks import errors, sparse_errors
from srcdiff.rules.registry import d, linear, tangent_
from srcdiff.runtime.arrays import keep
from srcdiff.runtime.numerics.networks import log_softmax, overlap_add, windows, winners

linear(nn.conv2d, "x", "kernel", separately=True)
linear(nn.avg_pool, "x")
linear(windows, "x")
linear(overlap_add, "patches")


@tangent_(nn.softmax_cross_entropy)
def softmax_cross_entropy(y, logits, targets):
    d[y] = np.sum(errors(logits, targets) * d[logits] - log_softmax(logits) * d[targets], axis=-1)


@tangent_(nn.sparse_softmax_cross_entropy)
def sparse_softmax_cross_entropy(y, logits, labels):
    d[y] = np.sum(sparse_errors(logits, labels) * d[logits], axis=-1)


@tangent_(log_softmax)
def log_probabilities(y, logits):
    d[y] = d[logits] - np.sum(np.exp(y) * d[logits], axis=-1, keepdims=True)


@tangent_(nn.max_pool)
def max_pool(y, x, size, strides=None, padding="valid"):
    chosen = winners(x, y, size, strides, padding)
    total = np.sum(keep(chosen, windows(d[x], size, strides, padding)), axis=(3, 4))
    d[y] = total / np.sum(chosen, axis=(3, 4), dtype=y.dtype)
