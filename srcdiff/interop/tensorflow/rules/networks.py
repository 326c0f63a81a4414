"""The layers and losses of `tf.nn` that are not elementwise."""

import tensorflow as tf

from srcdiff.interop.tensorflow.helpers import (
    as_dtype_of,
    avg_pool_gradient,
    conv2d_filter_gradient,
    conv2d_input_gradient,
    pool_winners,
    scatter,
    unbroadcast,
)
from srcdiff.rules.registry import adjoint, constant, d, elementwise, linear, tangent_

#: Nothing here is public.
__all__: list[str] = []

constant(pool_winners)


@elementwise(tf.nn.bias_add)
def bias_add(y, value, bias, *, name=None):
    d[value] = d[y]
    d[bias] = d[y]


def last_if_none(axis):
    return -1 if axis is None else axis


@adjoint(tf.nn.softmax)
def softmax(y, logits, axis=None, name=None):
    d[logits] = y * (d[y] - tf.reduce_sum(d[y] * y, last_if_none(axis), keepdims=True))


@tangent_(tf.nn.softmax)
def softmax_tangent(y, logits, axis=None, name=None):
    d[y] = y * (d[logits] - tf.reduce_sum(d[logits] * y, last_if_none(axis), keepdims=True))


@adjoint(tf.nn.log_softmax)
def log_softmax(y, logits, axis=None, name=None):
    d[logits] = d[y] - tf.exp(y) * tf.reduce_sum(d[y], last_if_none(axis), keepdims=True)


@tangent_(tf.nn.log_softmax)
def log_softmax_tangent(y, logits, axis=None, name=None):
    d[y] = d[logits] - tf.reduce_sum(d[logits] * tf.exp(y), last_if_none(axis), keepdims=True)


def slope(labels, logits, axis):
    """Of the cross-entropy in the logits. The labels need not sum to 1."""
    return tf.nn.softmax(logits, axis) * tf.reduce_sum(labels, axis, keepdims=True) - labels


@adjoint(tf.nn.softmax_cross_entropy_with_logits)
def cross_entropy(y, labels, logits, axis=-1, name=None):
    gradient = tf.expand_dims(d[y], axis)
    d[logits] = unbroadcast(gradient * slope(as_dtype_of(labels, y), logits, axis), logits)
    d[labels] = unbroadcast(-gradient * tf.nn.log_softmax(logits, axis), labels)


@tangent_(tf.nn.softmax_cross_entropy_with_logits)
def cross_entropy_tangent(y, labels, logits, axis=-1, name=None):
    by_logits = d[logits] * slope(as_dtype_of(labels, y), logits, axis)
    d[y] = tf.reduce_sum(by_logits - d[labels] * tf.nn.log_softmax(logits, axis), axis)


def sparse_slope(labels, logits):
    return tf.nn.softmax(logits) - tf.one_hot(labels, tf.shape(logits)[-1], dtype=logits.dtype)


@adjoint(tf.nn.sparse_softmax_cross_entropy_with_logits)
def sparse_cross_entropy(y, labels, logits, name=None):
    d[logits] = tf.expand_dims(d[y], -1) * sparse_slope(labels, logits)


@tangent_(tf.nn.sparse_softmax_cross_entropy_with_logits)
def sparse_cross_entropy_tangent(y, labels, logits, name=None):
    d[y] = tf.reduce_sum(d[logits] * sparse_slope(labels, logits), -1)


@adjoint(tf.nn.conv2d)
def conv2d(y, input, filters, strides, padding, data_format="NHWC", dilations=None, name=None):
    options = strides, padding, data_format, dilations
    d[input] = conv2d_input_gradient(d[y], filters, input, *options)
    d[filters] = conv2d_filter_gradient(d[y], input, filters, *options)


@adjoint(conv2d_input_gradient, constants=("like",))
def conv2d_input(y, gradient, filters, like, strides, padding, data_format, dilations):
    options = strides, padding, data_format, dilations
    d[gradient] = tf.nn.conv2d(d[y], filters, *options)
    d[filters] = conv2d_filter_gradient(gradient, d[y], filters, *options)


@adjoint(conv2d_filter_gradient, constants=("like",))
def conv2d_filter(y, gradient, images, like, strides, padding, data_format, dilations):
    options = strides, padding, data_format, dilations
    d[gradient] = tf.nn.conv2d(images, d[y], *options)
    d[images] = conv2d_input_gradient(gradient, d[y], images, *options)


@adjoint(tf.nn.avg_pool, tf.nn.avg_pool2d)
def avg_pool(y, input, ksize, strides, padding, data_format=None, name=None):
    d[input] = avg_pool_gradient(d[y], input, ksize, strides, padding, data_format)


@adjoint(avg_pool_gradient, constants=("like",))
def unpooled(y, gradient, like, ksize, strides, padding, data_format):
    d[gradient] = tf.nn.avg_pool(d[y], ksize, strides, padding)


@adjoint(tf.nn.max_pool, tf.nn.max_pool2d)
def max_pool(y, input, ksize, strides, padding, data_format=None, name=None):
    d[input] = scatter(d[y], pool_winners(input, ksize, strides, padding, data_format), input)


@tangent_(tf.nn.max_pool, tf.nn.max_pool2d)
def max_pool_tangent(y, input, ksize, strides, padding, data_format=None, name=None):
    winners = pool_winners(input, ksize, strides, padding, data_format)
    d[y] = tf.gather(tf.reshape(d[input], [-1]), winners)


linear(tf.nn.conv2d, "input", "filters", separately=True)
linear(conv2d_input_gradient, "gradient", "filters", separately=True)
linear(conv2d_filter_gradient, "gradient", "images", separately=True)
linear(tf.nn.avg_pool, "input")
linear(tf.nn.avg_pool2d, "input")
linear(avg_pool_gradient, "gradient")
