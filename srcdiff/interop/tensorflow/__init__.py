"""A NumPy function as one TensorFlow operation. Importing this also registers its rules."""

from __future__ import annotations

from functools import partial
from typing import Any, Unpack
from weakref import WeakValueDictionary

from srcdiff.api import Function, Keywords
from srcdiff.errors import ArgumentError, ForwardNotImplementedError, SrcdiffError, UnsupportedError
from srcdiff.interop import needing
from srcdiff.interop.operations import Operation
from srcdiff.interop.results import Arrays, Host
from srcdiff.interop.wrapping import Wrapped

with needing("tensorflow"):
    import tensorflow as tf

    from srcdiff.interop.tensorflow import rules  # noqa: F401

__all__ = ["wrap"]

GRADIENT = "SrcdiffNumpyCall"
#: A node knows its Python function by a token, and its graph keeps that function alive.
_by_token: WeakValueDictionary[bytes, Operation] = WeakValueDictionary()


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

    @tf.autograph.experimental.do_not_convert  # type: ignore[untyped-decorator]
    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        try:
            return super().__call__(*args, **kwargs)
        except SrcdiffError as error:
            # AutoGraph turns any other error of an unknown class into a `StagingError`.
            vars(error)["ag_pass_through"] = True
            raise


def is_tensor(leaf: Any) -> bool:
    # Keras has a class of its own for variables.
    return bool(tf.is_tensor(leaf)) or hasattr(type(leaf), "__tf_tensor__")


def shape_of(tensor: Any) -> tuple[int | None, ...] | None:
    if isinstance(tensor, (tf.SparseTensor, tf.RaggedTensor)):
        cause = f"A NumPy function takes no {type(tensor).__name__}."
        raise ArgumentError(cause, "Make it a dense tensor.")
    shape = tf.TensorShape(tensor.shape)
    return None if shape.rank is None else tuple(shape.as_list())


def dtype_of(tensor: Any) -> str:
    return str(tf.as_dtype(tensor.dtype).name)


def is_floating(tensor: Any) -> bool:
    return bool(tensor.dtype.is_floating or tensor.dtype.is_complex)


def apply(operation: Operation, tensors: Arrays) -> Arrays:
    inputs = list(map(tf.convert_to_tensor, tensors))
    return (apply_now if tf.executing_eagerly() else apply_in_graph)(operation, inputs)


def apply_now(operation: Operation, tensors: Arrays) -> Arrays:
    def node(*inputs: Any) -> Any:
        outputs = [tf.constant(each) for each in operation([x.numpy() for x in inputs])]
        return outputs, lambda *gradients: pull_back(operation, inputs, outputs, gradients)

    outputs: Arrays = tf.custom_gradient(node)(*tensors)
    return outputs


def apply_in_graph(operation: Operation, tensors: Arrays) -> Arrays:
    """The gradient belongs to the node itself, so it survives when a graph is rewritten.

    A tape would ignore it, and take the node for a constant, were the node not inside a function
    of its own.
    """
    refuse_what_a_graph_cannot_do(tensors)
    specs = operation.specs(list(map(HOST.spec_of, tensors)))
    if not specs:
        return []
    dtypes = [tf.as_dtype(spec.dtype) for spec in specs]

    def node(*inputs: Any) -> list[Any]:
        with tf.compat.v1.get_default_graph().gradient_override_map({"PyFunc": GRADIENT}):
            # It may read globals. Were it not stateful, a call on constants would be folded.
            found = tf.numpy_function(lambda *arrays: operation(arrays), inputs, dtypes, True)
        outputs = tf.nest.flatten(found)
        _by_token[outputs[0].op.get_attr("token")] = operation
        return [tf.ensure_shape(y, spec.shape) for y, spec in zip(outputs, specs, strict=True)]

    outputs: Arrays = tf.function(node, autograph=False)(*tensors)
    return outputs


def refuse_what_a_graph_cannot_do(tensors: Arrays) -> None:
    if tf.__internal__.get_enclosing_xla_context() is not None:
        raise UnsupportedError(
            "TensorFlow cannot call a NumPy function from a graph that XLA compiles.",
            "Pass jit_compile=False, or call the function outside the part that has it on.",
        )
    try:
        # This raises if an accumulator follows the tensor. TensorFlow would give tangents for an
        # inner function, but wrong gradients of those.
        for tensor in tensors:
            tf.raw_ops.PreventGradient(input=tensor)
    except LookupError:
        raise ForwardNotImplementedError(
            "A function from srcdiff's `wrap` has no forward mode inside `tf.function`.",
            "Run it eagerly, or use tf.GradientTape.",
        ) from None


@tf.RegisterGradient(GRADIENT)  # type: ignore[untyped-decorator]
def pull_back_node(node: Any, *gradients: Any) -> Any:
    return pull_back(_by_token[node.get_attr("token")], node.inputs, node.outputs, gradients)


def pull_back(operation: Operation, inputs: Arrays, outputs: Arrays, gradients: Arrays) -> Any:
    pairs = ((g, y) for g, y in zip(gradients, outputs, strict=True) if is_floating(y))
    seeds = [tf.zeros_like(y) if g is None else tf.convert_to_tensor(g) for g, y in pairs]
    wanted = tuple(i for i, x in enumerate(inputs) if is_floating(x))
    found = dict(zip(wanted, operation.backward(apply, list(inputs), seeds, wanted), strict=True))
    return [found.get(i) for i in range(len(inputs))]


HOST = Host(wrap, is_tensor, shape_of, dtype_of, tf.cast, apply)
