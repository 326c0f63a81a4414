"""A NumPy function as one JAX primitive.

It is a primitive because `jax.custom_vjp` has no forward mode, which `jax.hessian` needs too.
"""

from __future__ import annotations

from functools import partial, reduce
from typing import Any, Unpack

import numpy as np

from srcdiff.api import Function, Keywords
from srcdiff.errors import ArgumentError
from srcdiff.interop import needing
from srcdiff.interop.layouts import Spec
from srcdiff.interop.operations import Operation, moving
from srcdiff.interop.results import Arrays, Host, numpy_dtype
from srcdiff.interop.wrapping import Wrapped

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


def dtype_of(array: Any) -> str:
    if jnp.issubdtype(array.dtype, jax.dtypes.prng_key):
        cause = "A NumPy function takes no random key."
        raise ArgumentError(cause, "Pass the draws, or `jax.random.key_data(key)` as a seed.")
    return str(array.dtype)


def spec_of(array: Any, depth: int) -> Spec:
    return Spec(tuple(array.shape[depth:]), numpy_dtype(dtype_of(array)))


def apply(operation: Operation, arrays: Arrays, depth: int = 0) -> Arrays:
    # Inside `shard_map`, the outputs differ between devices wherever any operand does. JAX sums the
    # gradient of a shared operand when it transposes the cast that says so.
    varying = frozenset[Any]().union(*map(varying_axes, arrays))
    operands = [jax.lax.pcast(x, tuple(varying - varying_axes(x)), to="varying") for x in arrays]
    outputs: Arrays = NUMPY_CALL.bind(*map(gathered, operands), operation=operation, depth=depth)
    return outputs


def varying_axes(array: Any) -> frozenset[Any]:
    return frozenset(jax.typeof(array).manual_axis_type.varying)


def gathered(array: Any) -> Any:
    """The function sees all of an array, even one whose type says that it is spread out."""
    sharding = jax.typeof(array).sharding
    is_spread = any(axis is not None for axis in sharding.spec)
    return jax.sharding.reshard(array, sharding.update(spec=jax.P())) if is_spread else array


def batch_of(arrays: Arrays, depth: int) -> tuple[int, ...]:
    return np.broadcast_shapes(*(array.shape[:depth] for array in arrays))


def output_types(*arrays: Any, operation: Operation, depth: int) -> list[Any]:
    batch = batch_of(arrays, depth)
    # All operands that are on a mesh are placed alike, and so are the outputs.
    placed = [each for each in arrays if not each.sharding.mesh.empty]
    place = {}
    for each in placed[:1]:
        place["sharding"] = each.sharding.update(spec=jax.P())
        place["manual_axis_type"] = each.manual_axis_type
    specs = operation.specs([spec_of(array, depth) for array in arrays])
    found = (((*batch, *(s.shape or ())), jax.dtypes.canonicalize_dtype(s.dtype)) for s in specs)
    return [jax.core.ShapedArray(shape, dtype, **place) for shape, dtype in found]


def run(*given: Any, operation: Operation, depth: int) -> list[Any]:
    batch = batch_of(given, depth)
    if 0 in batch:
        types = output_types(*map(jax.typeof, given), operation=operation, depth=depth)
        return [np.zeros(each.shape, each.dtype) for each in types]
    arrays = [np.broadcast_to(x, (*batch, *x.shape[depth:])) for x in map(np.asarray, given)]
    rows = [operation([x[(*index, ...)] for x in arrays]) for index in np.ndindex(batch)]
    columns = list(zip(*rows, strict=True))
    stacks = (np.array(parts, jax.dtypes.canonicalize_dtype(parts[0].dtype)) for parts in columns)
    return [x.reshape(batch + parts[0].shape) for x, parts in zip(stacks, columns, strict=True)]


def run_now(*arrays: Any, **parameters: Any) -> list[Any]:
    arrays = tuple(map(jnp.asarray, arrays))
    meshes = [x.sharding for x in arrays if isinstance(x.sharding, jax.NamedSharding)]
    place = meshes[0].update(spec=jax.P()) if meshes else None
    return [jax.device_put(each, place) for each in run(*arrays, **parameters)]


def run_later(*arrays: Any, **parameters: Any) -> Any:
    types = output_types(*map(jax.typeof, arrays), **parameters)
    shapes = [jax.ShapeDtypeStruct(each.shape, each.dtype) for each in types]
    call = partial(jax.pure_callback, partial(run, **parameters), shapes)
    mesh = jax.sharding.get_abstract_mesh()
    if mesh.manual_axes and (others := set(mesh.axis_names) - set(mesh.manual_axes)):
        # JAX calls back only where all of a mesh's axes are manual, or none.
        whole = {"in_specs": jax.P(), "out_specs": jax.P()}
        call = jax.shard_map(call, axis_names=others, check_vma=False, **whole)
    return call(*arrays)


def is_floating(array: Any) -> bool:
    return bool(jnp.issubdtype(jax.typeof(array).dtype, jnp.inexact))


def push(inputs: Arrays, tangents: Arrays, *, operation: Operation, depth: int) -> Any:
    outputs = apply(operation, inputs, depth)
    places = {i for i, x in enumerate(tangents) if type(x) is not ad.Zero and is_floating(x)}
    found: Arrays = []
    if places:
        moved = moving(operation, places, len(inputs))
        given = {i: ad.instantiate_zeros(tangents[i]) for i in moved}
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
HOST = Host(
    wrap,
    lambda leaf: isinstance(leaf, jax.Array),
    lambda leaf: tuple(leaf.shape),
    dtype_of,
    lambda array, name: array.astype(name),
    apply,
)
