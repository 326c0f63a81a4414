"""A NumPy function as one TensorFlow operation. Importing this also registers `tensor_rules`."""

from __future__ import annotations

from functools import partial
from typing import Any, Unpack

from srcdiff.api import Function, Keywords
from srcdiff.errors import ArgumentError, ForwardNotImplementedError
from srcdiff.interop import needing
from srcdiff.interop.layouts import Spec
from srcdiff.interop.operations import Arrays, Operation
from srcdiff.interop.wrapping import Host, Wrapped, numpy_dtype

with needing("tensorflow"):
    import tensorflow as tf

    from srcdiff.interop import tensor_rules  # noqa: F401

__all__ = ["wrap"]

NO_FORWARD_MODE = "A function from srcdiff's `wrap` has no forward mode inside `tf.function`."
FORWARD_ADVICE = "Run it eagerly, or use tf.GradientTape."


def wrap(f: Function | None = None, out: Any = None, **keywords: Unpack[Keywords]) -> Any:
    """The pure NumPy function `f`, as a differentiable function of tensors. Also a decorator.

    `out` has the structure of the result, with leaves such as `tf.TensorSpec`, or is a function of
    the arguments that gives one. Without it, `tf.function` calls `f` on made-up values.

    >>> x = tf.Variable([1.0, 2.0])
    >>> with tf.GradientTape() as tape:
    ...     y = wrap(lambda x: np.sum(x**3))(x)
    >>> tape.gradient(y, x).numpy()
    array([ 3., 12.], dtype=float32)
    """
    return partial(wrap, out=out, **keywords) if f is None else Unconverted(HOST, f, out, keywords)


class Unconverted(Wrapped):
    """AutoGraph would otherwise rewrite the NumPy function, and srcdiff itself."""

    __call__ = tf.autograph.experimental.do_not_convert(Wrapped.__call__)


def is_tensor(leaf: Any) -> bool:
    # Keras has a class of its own for variables.
    return bool(tf.is_tensor(leaf)) or hasattr(type(leaf), "__tf_tensor__")


def spec_of(tensor: Any) -> Spec:
    if isinstance(tensor, (tf.SparseTensor, tf.RaggedTensor)):
        cause = f"A NumPy function takes no {type(tensor).__name__}."
        raise ArgumentError(cause, "Make it a dense tensor.")
    shape = tf.TensorShape(tensor.shape)
    lengths = None if shape.rank is None else tuple(shape.as_list())
    return Spec(lengths, numpy_dtype(tf.as_dtype(tensor.dtype).name))


def is_floating(tensor: Any) -> bool:
    return bool(tensor.dtype.is_floating or tensor.dtype.is_complex)


def evaluate(operation: Operation, inputs: Arrays) -> list[Any]:
    if tf.executing_eagerly():
        return [tf.constant(each) for each in operation([x.numpy() for x in inputs])]
    specs = operation.specs(list(map(spec_of, inputs)))
    dtypes = [tf.as_dtype(spec.dtype) for spec in specs]
    try:
        # Forward mode in a graph ignores the custom gradient, and would take this for a constant.
        inputs = [tf.raw_ops.PreventGradient(input=x, message=NO_FORWARD_MODE) for x in inputs]
    except LookupError:
        raise ForwardNotImplementedError(NO_FORWARD_MODE, FORWARD_ADVICE) from None
    outputs = tf.numpy_function(lambda *arrays: operation(arrays), inputs, dtypes, False)
    pairs = zip(tf.nest.flatten(outputs), specs, strict=True)
    return [tf.ensure_shape(output, spec.shape) for output, spec in pairs]


def apply(operation: Operation, tensors: Arrays) -> Arrays:
    def node(*inputs: Any) -> Any:
        outputs = evaluate(operation, inputs)

        def backward(*gradients: Any) -> list[Any]:
            seeds = [
                tf.zeros_like(output) if given is None else tf.convert_to_tensor(given)
                for given, output in zip(gradients, outputs, strict=True)
                if is_floating(output)
            ]
            wanted = tuple(i for i, x in enumerate(inputs) if is_floating(x))
            found = dict(zip(wanted, operation.backward(apply, inputs, seeds, wanted), strict=True))
            return [found.get(i) for i in range(len(inputs))]

        return outputs, backward

    # The backward pass may read only tensors of this graph, so those from outer ones are copied in.
    operands = [tf.identity(tf.convert_to_tensor(each)) for each in tensors]
    outputs: Arrays = tf.custom_gradient(node)(*operands)
    return outputs


HOST = Host(wrap, is_tensor, spec_of, apply)
