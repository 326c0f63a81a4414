"""What generated TensorFlow code calls. Those with rules can be differentiated again."""

from typing import Any

import numpy as np
import tensorflow as tf

from srcdiff.errors import ReverseNotImplementedError

#: Nothing here is public.
__all__: list[str] = []


def take(tensor: Any, index: Any) -> Any:
    return tensor[index]


def as_dtype_of(value: Any, like: Any) -> Any:
    """`tf.cast` would round a Python float to float32 on its way to float64."""
    if not tf.is_tensor(value):
        value = tf.convert_to_tensor(np.asarray(value))
    return tf.cast(value, like.dtype)


def unbroadcast(gradient: Any, like: Any) -> Any:
    """`gradient`, summed or repeated to the shape of `like`, with its dtype and class."""
    shape = tuple(np.shape(like))
    if isinstance(like, tf.Tensor):
        gradient = as_dtype_of(gradient, like)
    have = tuple(np.shape(gradient))
    if have != shape:
        whole = np.broadcast_shapes(have, shape)
        padded = (1,) * (len(whole) - len(shape)) + shape
        axes = [axis for axis, length in enumerate(padded) if length == 1]
        xp, total = (tf, tf.reduce_sum) if tf.is_tensor(gradient) else (np, np.sum)
        gradient = xp.reshape(total(xp.broadcast_to(gradient, whole), tuple(axes)), shape)
    if isinstance(like, tf.Tensor):
        return gradient
    is_array = isinstance(like, np.ndarray)
    return np.array(gradient, np.result_type(like, 0.0)) if is_array else float(gradient)


def restore_axes(reduced: Any, like: Any, axis: Any, keepdims: Any) -> Any:
    """What a reduction made of `like`, with length 1 along the axes that it took."""
    if keepdims or axis is None:
        return reduced
    shape = np.array(np.shape(like))
    shape[np.asarray(axis, int)] = 1
    return tf.reshape(reduced, shape)


def select(mask: Any, value: Any, like: Any) -> Any:
    """`value` where `mask` is true, and exactly 0 elsewhere, in the shape and dtype of `like`."""
    return tf.where(mask, value, tf.zeros_like(like))


def share(like: Any, part: Any) -> Any:
    """The size of `part` over that of `like`."""
    return tf.cast(tf.size(part), part.dtype) / tf.cast(tf.size(like), part.dtype)


def positions(like: Any) -> Any:
    """Each element's own place. Whatever selects elements, applied to these, tells which."""
    return tf.reshape(tf.range(tf.size(like, tf.int64)), tf.shape(like))


def scatter(values: Any, places: Any, like: Any) -> Any:
    """Zeros like `like`, with `values` added at the `places` that `positions` numbers."""
    flat = tf.reshape(values, [-1]), tf.reshape(places, [-1])
    return tf.reshape(tf.math.unsorted_segment_sum(*flat, tf.size(like)), tf.shape(like))


def span(parts: Any, index: Any, axis: Any) -> Any:
    """Where along `axis` one of `parts` lies in their concatenation."""
    start = sum(np.shape(part)[int(axis)] for part in parts[:index])
    return tf.range(start, start + np.shape(parts[index])[int(axis)])


def inverse_permutation(order: Any, like: Any) -> Any:
    rank = np.ndim(like)
    return tf.range(rank)[::-1] if order is None else tf.argsort(np.asarray(order) % rank)


def is_real(tensor: Any) -> Any:
    """Whether a cast to this tensor's dtype keeps the derivative."""
    if tensor.dtype.is_complex:
        raise ReverseNotImplementedError("Complex tensors have no rules.", "Keep the parts apart.")
    return tf.constant(tensor.dtype.is_floating)


def by_axis(value: Any, data_format: Any) -> Any:
    """TensorFlow's strides, sizes or dilations of an image, given in any way, as four numbers."""
    given = np.ravel(1 if value is None else value).tolist()
    spatial = given * 2 if len(given) == 1 else given
    if len(spatial) != 2:
        return spatial
    return [1, 1, *spatial] if data_format == "NCHW" else [1, *spatial, 1]


def conv2d_input_gradient(
    gradient: Any,
    filters: Any,
    like: Any,
    strides: Any,
    padding: Any,
    data_format: Any,
    dilations: Any,
) -> Any:
    strides, dilations = by_axis(strides, data_format), by_axis(dilations, data_format)
    return tf.compat.v1.nn.conv2d_backprop_input(
        tf.shape(like), filters, gradient, strides, padding, True, data_format, dilations
    )


def conv2d_filter_gradient(
    gradient: Any,
    images: Any,
    like: Any,
    strides: Any,
    padding: Any,
    data_format: Any,
    dilations: Any,
) -> Any:
    strides, dilations = by_axis(strides, data_format), by_axis(dilations, data_format)
    return tf.compat.v1.nn.conv2d_backprop_filter(
        images, tf.shape(like), gradient, strides, padding, True, data_format, dilations
    )


def pooling(images: Any, ksize: Any, strides: Any, padding: Any, data_format: Any) -> Any:
    if np.ndim(images) != 4 or data_format not in (None, "NHWC") or not isinstance(padding, str):
        raise ReverseNotImplementedError(
            "Pooling has rules only for NHWC images, with the padding 'SAME' or 'VALID'.",
            "Reshape or transpose the tensor to that form.",
        )
    sizes, steps = by_axis(ksize, "NHWC"), by_axis(strides, "NHWC")
    return {"ksize": sizes, "strides": steps, "padding": padding.upper()}


def avg_pool_gradient(
    gradient: Any, like: Any, ksize: Any, strides: Any, padding: Any, data_format: Any
) -> Any:
    options = pooling(like, ksize, strides, padding, data_format)
    return tf.raw_ops.AvgPoolGrad(orig_input_shape=tf.shape(like), grad=gradient, **options)


def pool_winners(images: Any, ksize: Any, strides: Any, padding: Any, data_format: Any) -> Any:
    """The place of each window's largest element."""
    options = pooling(images, ksize, strides, padding, data_format)
    return tf.nn.max_pool_with_argmax(images, include_batch_in_index=True, **options).argmax


def product_of_others(tensor: Any, axis: Any) -> Any:
    """For each element, the product of all the others along `axis`. Zeros are allowed."""
    is_zero = tf.equal(tensor, 0)
    nonzero = tf.where(is_zero, tf.ones_like(tensor), tensor)
    zeros = tf.cast(is_zero, tf.int32)
    others_are_nonzero = tf.equal(tf.reduce_sum(zeros, axis, keepdims=True), zeros)
    return select(others_are_nonzero, tf.reduce_prod(nonzero, axis, True) / nonzero, tensor)
