"""A NumPy function as one JAX primitive.

It is a primitive because `jax.custom_vjp` has no forward mode, which `jax.hessian` needs too.
"""

from __future__ import annotations

from functools import partial, reduce
from typing import Any, Unpack

import numpy as np

from srcdiff.api import Function, Keywords
from srcdiff.interop import needing
from srcdiff.interop.layouts import Spec
from srcdiff.interop.operations import Arrays, Operation, moving
from srcdiff.interop.wrapping import Host, Wrapped, numpy_dtype

with needing("jax"):
    import jax
    import jax.numpy as jnp
    from jax.extend.core import Primitive
    from jax.interpreters import ad, batching, mlir

__all__ = ["wrap"]

#: Under `vmap`, every operand has `depth` leading axes, each of the batch's length or of length 1.
NUMPY_CALL = Primitive("srcdiff")
NUMPY_CALL.multiple_results = True


def wrap(f: Function | None = None, out: Any = None, **keywords: Unpack[Keywords]) -> Any:
    """The pure NumPy function `f`, as a differentiable function of JAX arrays. Also a decorator.

    `out` has the structure of the result, with leaves such as `jax.ShapeDtypeStruct`, or is a
    function of the arguments that gives one. Without it, tracing calls `f` on made-up values.

    >>> jax.jit(jax.grad(wrap(lambda x: np.sum(x**3))))(jnp.array([1.0, 2.0]))
    Array([ 3., 12.], dtype=float32)
    """
    return partial(wrap, out=out, **keywords) if f is None else Wrapped(HOST, f, out, keywords)


def spec_of(array: Any, depth: int = 0) -> Spec:
    return Spec(tuple(array.shape[depth:]), numpy_dtype(str(array.dtype)))


def apply(operation: Operation, arrays: Arrays, depth: int = 0) -> Arrays:
    outputs: Arrays = NUMPY_CALL.bind(*arrays, operation=operation, depth=depth)
    return outputs


def batch_of(arrays: Arrays, depth: int) -> tuple[int, ...]:
    return np.broadcast_shapes(*(array.shape[:depth] for array in arrays))


def output_types(*arrays: Any, operation: Operation, depth: int) -> list[Any]:
    batch = batch_of(arrays, depth)
    return [
        jax.core.ShapedArray((*batch, *(s.shape or ())), jax.dtypes.canonicalize_dtype(s.dtype))
        for s in operation.specs([spec_of(array, depth) for array in arrays])
    ]


def run(*given: Any, operation: Operation, depth: int) -> list[Any]:
    batch = batch_of(given, depth)
    if 0 in batch:
        types = output_types(*given, operation=operation, depth=depth)
        return [np.zeros(each.shape, each.dtype) for each in types]
    arrays = [np.broadcast_to(x, (*batch, *x.shape[depth:])) for x in map(np.asarray, given)]
    rows = [operation([x[(*index, ...)] for x in arrays]) for index in np.ndindex(batch)]
    return [
        np.array(parts, jax.dtypes.canonicalize_dtype(parts[0].dtype)).reshape(
            batch + parts[0].shape
        )
        for parts in zip(*rows, strict=True)
    ]


def run_now(*arrays: Any, **parameters: Any) -> list[Any]:
    return [jnp.asarray(each) for each in run(*map(jnp.asarray, arrays), **parameters)]


def run_later(*arrays: Any, **parameters: Any) -> Any:
    types = output_types(*arrays, **parameters)
    shapes = [jax.ShapeDtypeStruct(each.shape, each.dtype) for each in types]
    return jax.pure_callback(partial(run, **parameters), shapes, *arrays)


def is_floating(array: Any) -> bool:
    return bool(jnp.issubdtype(jax.typeof(array).dtype, jnp.inexact))


def push(inputs: Arrays, tangents: Arrays, *, operation: Operation, depth: int) -> Any:
    outputs = apply(operation, inputs, depth)
    places = {
        i for i, each in enumerate(tangents) if type(each) is not ad.Zero and is_floating(each)
    }
    found: Arrays = []
    if places:
        given = {
            i: ad.instantiate_zeros(tangents[i]) for i in moving(operation, places, len(inputs))
        }
        found = operation.forward(partial(apply, depth=depth), inputs, given)
    remaining = iter(found)
    return outputs, [
        reduce(jnp.add, next(remaining))
        if places and is_floating(y)
        else ad.Zero(jax.typeof(y).to_tangent_aval())
        for y in outputs
    ]


def transpose(cotangents: Arrays, *operands: Any, operation: Operation, depth: int) -> list[Any]:
    wanted = tuple(i for i, each in enumerate(operands) if ad.is_undefined_primal(each))
    # The operation is linear in these, so its gradient is the same at any value of theirs.
    inputs = [
        jnp.zeros(x.aval.shape, x.aval.dtype) if i in wanted else x for i, x in enumerate(operands)
    ]
    # JAX's gradients are the conjugates of srcdiff's.
    seeds = [jnp.conj(ad.instantiate_zeros(each)) for each in cotangents]
    gradients = operation.backward(partial(apply, depth=depth), inputs, seeds, wanted)
    found = {}
    for i, gradient in zip(wanted, gradients, strict=True):
        shared = tuple(axis for axis in range(depth) if inputs[i].shape[axis] == 1)
        found[i] = jnp.conj(gradient.sum(shared, keepdims=True))
    return [found.get(i) for i in range(len(operands))]


def batch(arrays: Arrays, axes: Arrays, *, operation: Operation, depth: int) -> Any:
    pairs = zip(arrays, axes, strict=True)
    leading = [
        jnp.expand_dims(x, 0) if axis is None else jnp.moveaxis(x, axis, 0) for x, axis in pairs
    ]
    outputs = apply(operation, leading, depth + 1)
    return outputs, [0] * len(outputs)


NUMPY_CALL.def_impl(run_now)
NUMPY_CALL.def_abstract_eval(output_types)
mlir.register_lowering(NUMPY_CALL, mlir.lower_fun(run_later, multiple_results=True))
ad.primitive_jvps[NUMPY_CALL] = push
ad.primitive_transposes[NUMPY_CALL] = transpose
batching.primitive_batchers[NUMPY_CALL] = batch
HOST = Host(wrap, lambda leaf: isinstance(leaf, jax.Array), spec_of, apply)
