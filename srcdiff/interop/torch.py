"""A NumPy function as one operation in PyTorch's graph."""

from __future__ import annotations

from functools import partial, reduce
from typing import Any, Unpack

from srcdiff.api import Function, Keywords
from srcdiff.errors import ArgumentError
from srcdiff.interop import needing
from srcdiff.interop.layouts import Spec
from srcdiff.interop.operations import Arrays, Operation, moving
from srcdiff.interop.wrapping import Host, Wrapped, numpy_dtype

with needing("torch"):
    import torch

__all__ = ["wrap"]


def wrap(f: Function | None = None, out: Any = None, **keywords: Unpack[Keywords]) -> Any:
    """The pure NumPy function `f`, as a differentiable function of tensors. Also a decorator.

    Floating results have the precision of the inputs, unless `out` gives their dtypes.

    >>> x = torch.tensor([1.0, 2.0], requires_grad=True)
    >>> wrap(lambda x: np.sum(x**3))(x).backward()
    >>> x.grad
    tensor([ 3., 12.])
    """
    return partial(wrap, out=out, **keywords) if f is None else Wrapped(HOST, f, out, keywords)


def spec_of(tensor: Any) -> Spec:
    if getattr(tensor, "layout", torch.strided) is not torch.strided:
        raise ArgumentError("A NumPy function takes no sparse tensor.", "Pass `.to_dense()`.")
    return Spec(tuple(tensor.shape), numpy_dtype(str(tensor.dtype).removeprefix("torch.")))


def is_floating(tensor: torch.Tensor) -> bool:
    return bool(tensor.is_floating_point() or tensor.is_complex())


def apply(operation: Operation, tensors: Arrays) -> Arrays:
    outputs: Arrays = Node.apply(operation, *tensors)
    return outputs


class Node(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(operation: Operation, *tensors: torch.Tensor) -> tuple[torch.Tensor, ...]:
        arrays = operation([tensor.numpy(force=True) for tensor in tensors])
        device = tensors[0].device if tensors else None
        return tuple(torch.as_tensor(array, device=device) for array in arrays)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        ctx.operation, *tensors = inputs
        ctx.save_for_backward(*tensors)
        ctx.save_for_forward(*tensors)
        ctx.mark_non_differentiable(*(each for each in output if not is_floating(each)))
        ctx.floating = [is_floating(each) for each in output]
        ctx.likes = [(each.shape, each.dtype, each.device) for each in output]
        # A missing tangent then tells that an input is a constant.
        ctx.set_materialize_grads(False)

    @staticmethod
    def backward(ctx: Any, *gradients: Any) -> Any:
        inputs = ctx.saved_tensors
        seeds = [
            torch.zeros(shape, dtype=dtype, device=device) if given is None else given
            for given, floats, (shape, dtype, device) in zip(
                gradients, ctx.floating, ctx.likes, strict=True
            )
            if floats
        ]
        wanted = tuple(i for i, is_needed in enumerate(ctx.needs_input_grad[1:]) if is_needed)
        found = dict(zip(wanted, ctx.operation.backward(apply, inputs, seeds, wanted), strict=True))
        return None, *(found[i].to(x.device) if i in found else None for i, x in enumerate(inputs))

    @staticmethod
    def jvp(ctx: Any, _: None, *tangents: Any) -> Any:
        inputs = ctx.saved_tensors
        places = {i for i, each in enumerate(tangents) if each is not None}
        given = {
            i: tangents[i] if i in places else torch.zeros_like(inputs[i])
            for i in moving(ctx.operation, places, len(inputs))
        }
        found = iter(ctx.operation.forward(apply, inputs, given))
        return tuple(reduce(Sum.apply, next(found)) if floats else None for floats in ctx.floating)

    @staticmethod
    def vmap(info: Any, axes: tuple[Any, ...], operation: Operation, *tensors: Any) -> Any:
        pairs = list(zip(tensors, axes[1:], strict=True))
        rows = [
            apply(operation, [x if axis is None else x.select(axis, i) for x, axis in pairs])
            for i in range(info.batch_size)
        ]
        outputs = tuple(map(torch.stack, zip(*rows, strict=True)))
        return outputs, (0,) * len(outputs)


class Sum(torch.autograd.Function):  # type: ignore[misc]
    """Inside `jvp`, a plain `+` silently drops the tangents of any outer forward mode."""

    generate_vmap_rule = True

    @staticmethod
    def forward(left: torch.Tensor, right: torch.Tensor) -> torch.Tensor:
        return left + right

    @staticmethod
    def setup_context(ctx: Any, inputs: Any, output: Any) -> None:
        """There is nothing to keep."""

    @staticmethod
    def backward(ctx: Any, gradient: Any) -> Any:
        return gradient, gradient

    @staticmethod
    def jvp(ctx: Any, left: Any, right: Any) -> Any:
        return Sum.apply(left, right)


HOST = Host(wrap, torch.is_tensor, spec_of, apply)
