"""Reductions, products, and whatever only moves elements about."""

import tensorflow as tf

from srcdiff.interop.tensorflow import helpers
from srcdiff.interop.tensorflow.helpers import (
    positions,
    product_of_others,
    restore_axes,
    scatter,
    share,
    unbroadcast,
)
from srcdiff.rules.registry import adjoint, constant, d, linear, tangent_

#: Nothing here is public.
__all__: list[str] = []

constant(positions, share, helpers.span, helpers.inverse_permutation)


@adjoint(tf.reduce_sum)
def reduce_sum(y, input_tensor, axis=None, keepdims=False, name=None):
    gradient = along(d[y], input_tensor, axis, keepdims)
    d[input_tensor] = tf.broadcast_to(gradient, tf.shape(input_tensor))


@adjoint(tf.reduce_mean)
def reduce_mean(y, input_tensor, axis=None, keepdims=False, name=None):
    gradient = along(d[y] * share(input_tensor, y), input_tensor, axis, keepdims)
    d[input_tensor] = tf.broadcast_to(gradient, tf.shape(input_tensor))


def along(reduced, like, axis, keepdims):
    return reduced if axis is None else restore_axes(reduced, like, axis, keepdims)


def ties(y, x, axis, keepdims):
    """Equal weights for the elements that equal the extreme."""
    winners = tf.cast(tf.equal(x, along(y, x, axis, keepdims)), y.dtype)
    return winners / tf.reduce_sum(winners, axis, keepdims=True)


@adjoint(tf.reduce_max, tf.reduce_min)
def extreme(y, input_tensor, axis=None, keepdims=False, name=None):
    weights = ties(y, input_tensor, axis, keepdims)
    d[input_tensor] = along(d[y], input_tensor, axis, keepdims) * weights


@tangent_(tf.reduce_max, tf.reduce_min)
def extreme_tangent(y, input_tensor, axis=None, keepdims=False, name=None):
    d[y] = tf.reduce_sum(d[input_tensor] * ties(y, input_tensor, axis, keepdims), axis, keepdims)


@adjoint(tf.reduce_prod)
def reduce_prod(y, input_tensor, axis=None, keepdims=False, name=None):
    others = product_of_others(input_tensor, axis)
    d[input_tensor] = along(d[y], input_tensor, axis, keepdims) * others


@tangent_(tf.reduce_prod)
def reduce_prod_tangent(y, input_tensor, axis=None, keepdims=False, name=None):
    d[y] = tf.reduce_sum(d[input_tensor] * product_of_others(input_tensor, axis), axis, keepdims)


@adjoint(tf.reduce_logsumexp)
def logsumexp(y, input_tensor, axis=None, keepdims=False, name=None):
    weights = tf.exp(input_tensor - along(y, input_tensor, axis, keepdims))
    d[input_tensor] = along(d[y], input_tensor, axis, keepdims) * weights


@tangent_(tf.reduce_logsumexp)
def logsumexp_tangent(y, input_tensor, axis=None, keepdims=False, name=None):
    weights = tf.exp(input_tensor - along(y, input_tensor, axis, keepdims))
    d[y] = tf.reduce_sum(d[input_tensor] * weights, axis, keepdims)


@adjoint(tf.cumsum)
def cumsum(y, x, axis=0, exclusive=False, reverse=False, name=None):
    d[x] = tf.cumsum(d[y], axis, exclusive, not reverse)


@adjoint(tf.matmul)
def matmul(
    y, a, b, transpose_a=False, transpose_b=False, adjoint_a=False, adjoint_b=False, *, name=None
):
    flip_a, flip_b = transpose_a or adjoint_a, transpose_b or adjoint_b
    if flip_a:
        d[a] = unbroadcast(tf.matmul(b, d[y], transpose_a=flip_b, transpose_b=True), a)
    else:
        d[a] = unbroadcast(tf.matmul(d[y], b, transpose_b=not flip_b), a)
    if flip_b:
        d[b] = unbroadcast(tf.matmul(d[y], a, transpose_a=True, transpose_b=flip_a), b)
    else:
        d[b] = unbroadcast(tf.matmul(a, d[y], transpose_a=not flip_a), b)


@adjoint(tf.reshape)
def reshape(y, tensor, shape, name=None):
    d[tensor] = tf.reshape(d[y], tf.shape(tensor))


@adjoint(tf.expand_dims, tf.squeeze)
def change_rank(y, input, axis=None, name=None):
    d[input] = tf.reshape(d[y], tf.shape(input))


@adjoint(restore_axes, constants=("like",))
def restored(y, reduced, like, axis, keepdims):
    d[reduced] = tf.reshape(d[y], tf.shape(reduced))


@adjoint(tf.broadcast_to)
def broadcast_to(y, input, shape, name=None):
    d[input] = unbroadcast(d[y], input)


@adjoint(tf.transpose)
def transpose(y, a, perm=None, conjugate=False, name=None):
    d[a] = tf.transpose(d[y], None if perm is None else helpers.inverse_permutation(perm, a))


@adjoint(tf.reverse)
def reverse(y, tensor, axis, name=None):
    d[tensor] = tf.reverse(d[y], axis)


@adjoint(helpers.take)
def take(y, tensor, index):
    d[tensor] = scatter(d[y], positions(tensor)[index], tensor)


@adjoint(tf.gather)
def gather(y, params, indices, validate_indices=None, axis=None, batch_dims=0, name=None):
    places = tf.gather(positions(params), indices, axis=axis, batch_dims=batch_dims)
    d[params] = scatter(d[y], places, params)


@adjoint(tf.tile)
def tile(y, input, multiples, name=None):
    d[input] = scatter(d[y], tf.tile(positions(input), multiples), input)


@adjoint(scatter, constants=("like",))
def scattered(y, values, places, like):
    d[values] = tf.gather(tf.reshape(d[y], [-1]), places)


@adjoint(tf.concat, sequences=("values",))
def concat(y, values, axis, name=None):
    d[values] = [
        tf.gather(d[y], helpers.span(values, i, axis), axis=axis) for i, _ in enumerate(values)
    ]


@adjoint(tf.stack, sequences=("values",))
def stack(y, values, axis=0, name=None):
    d[values] = [tf.gather(d[y], i, axis=axis) for i, _ in enumerate(values)]


@adjoint(tf.add_n, sequences=("inputs",))
def add_n(y, inputs, name=None):
    d[inputs] = [d[y] for _ in inputs]


linear(tf.matmul, "a", "b", separately=True)
for parameter, functions in {
    "input_tensor": (tf.reduce_sum, tf.reduce_mean),
    "input": (tf.expand_dims, tf.squeeze, tf.broadcast_to, tf.tile),
    "tensor": (tf.reshape, tf.reverse, helpers.take),
    "values": (tf.concat, tf.stack, scatter),
    "x": (tf.cumsum,),
    "a": (tf.transpose,),
    "params": (tf.gather,),
    "inputs": (tf.add_n,),
    "reduced": (restore_axes,),
}.items():
    for function in functions:
        linear(function, parameter)
