"""Operations as operators of PyTorch's dispatcher, for where a tensor has no values to read.

That is so while a graph is recorded, and in the batches of `autograd.functional`. An operator takes
only tensors and plain values, so it finds its operation by a key.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import Any
from uuid import uuid4
from weakref import WeakValueDictionary

import torch
from torch.fx.experimental.proxy_tensor import get_proxy_mode

from srcdiff.errors import UnsupportedError
from srcdiff.interop.layouts import Spec
from srcdiff.interop.operations import Apply, Operation
from srcdiff.interop.results import Arrays, numpy_dtype

#: Nothing here is public.
__all__: list[str] = []

_by_key: WeakValueDictionary[str, Any] = WeakValueDictionary()
#: A graph holds only keys, and nothing tells when it is dropped.
_recorded: list[Operation] = []


def key_for(value: Any) -> str:
    """It is unique across processes, so that a saved graph cannot run another function."""
    key = uuid4().hex
    _by_key[key] = value
    return key


def by_key(key: str) -> Any:
    if key not in _by_key:
        raise UnsupportedError(
            "This graph calls a NumPy function that was wrapped in another process.",
            "Save the module itself, and compile or export it after loading.",
        )
    return _by_key[key]


def dtype_of(tensor: Any) -> str:
    return str(tensor.dtype).removeprefix("torch.")


def output_specs(operation: Operation, tensors: Arrays) -> list[Spec]:
    # Asking for a symbolic length ties the graph to its present value.
    inputs = [Spec(tuple(map(int, x.shape)), numpy_dtype(dtype_of(x))) for x in tensors]
    return operation.specs(inputs)


def compute(operation: Operation, tensors: Arrays) -> list[torch.Tensor]:
    arrays = operation([tensor.numpy(force=True) for tensor in tensors])
    device = tensors[0].device if tensors else None
    return [torch.as_tensor(array, device=device).contiguous() for array in arrays]


def placeholders(operation: Operation, tensors: Arrays) -> list[torch.Tensor]:
    device = tensors[0].device if tensors else None
    specs = output_specs(operation, tensors)
    return [torch.zeros(s.shape, dtype=getattr(torch, s.dtype.name), device=device) for s in specs]


NUMPY_CALL = torch.library.custom_op(
    "srcdiff::numpy_call",
    lambda key, tensors: compute(by_key(key), tensors),
    mutates_args=(),
    schema="(str key, Tensor[] tensors) -> Tensor[]",
)
NUMPY_CALL.register_fake(lambda key, tensors: placeholders(by_key(key), tensors))


def evaluate(operation: Operation, tensors: Arrays) -> Arrays:
    """The outputs, with no regard to gradients."""
    # A recorder may pass real tensors, and would take what NumPy makes of them for constants.
    if get_proxy_mode() is not None:
        _recorded.append(operation)
    elif all(type(x) in (torch.Tensor, torch.nn.Parameter) and not x.is_meta for x in tensors):
        return compute(operation, tensors)
    outputs: Arrays = NUMPY_CALL(key_for(operation), list(tensors))
    return outputs


def apply_to_each(apply: Apply, operation: Operation, tensors: Arrays) -> Arrays:
    """For the batches of `autograd.functional`, which only an operator can take apart."""
    looped = looping_operator(apply, len(tensors), len(output_specs(operation, tensors)))
    outputs = looped(key_for(operation), *tensors)
    return (outputs,) if torch.is_tensor(outputs) else outputs


@cache
def looping_operator(apply: Apply, inputs: int, outputs: int) -> Callable[..., Any]:
    """PyTorch loops over a batch only for an operator with a fixed number of tensors."""

    def one_element(key: str, *tensors: torch.Tensor) -> Any:
        found = apply(by_key(key), tensors)
        return found[0] if outputs == 1 else found

    name = f"each_{inputs}_{outputs}"
    parameters = "".join(f", Tensor x{i}" for i in range(inputs))
    schema = f"(str key{parameters}) -> ({', '.join(['Tensor'] * outputs)})"
    torch.library.define(f"srcdiff::{name}", schema)
    torch.library.impl(f"srcdiff::{name}", "CompositeImplicitAutograd", one_element)
    operator: Callable[..., Any] = getattr(torch.ops.srcdiff, name)
    return operator
