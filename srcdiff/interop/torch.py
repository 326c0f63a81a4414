"""A NumPy function as one operation in PyTorch's graph."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial, reduce
from typing import Any, Unpack

from srcdiff.api import Function, Keywords
from srcdiff.errors import ArgumentError
from srcdiff.interop import layouts, needing
from srcdiff.interop.operations import Operation, moving
from srcdiff.interop.results import Arrays, Host
from srcdiff.interop.wrapping import Wrapped

with needing("torch"):
    import torch

    from srcdiff.interop import torch_operators as operators

__all__ = ["wrap"]

SYMBOLS = {torch.SymBool: bool, torch.SymFloat: float, torch.SymInt: int}


def wrap(f: Function | None = None, out: Any = None, **keywords: Unpack[Keywords]) -> Any:
    """The pure NumPy function `f`, as a differentiable function of tensors. Also a decorator.

    Floating results have the precision of the inputs, unless `out` gives their dtypes.

    >>> x = torch.tensor([1.0, 2.0], requires_grad=True)
    >>> wrap(lambda x: np.sum(x**3))(x).backward()
    >>> x.grad
    tensor([ 3., 12.])
    """
    return partial(wrap, out=out, **keywords) if f is None else Compilable(HOST, f, out, keywords)


class Compilable(Wrapped):
    """`torch.compile` would otherwise rewrite the NumPy function, and srcdiff itself."""

    def __init__(self, host: Host, function: Any, out: Any, keywords: Keywords) -> None:
        super().__init__(host, function, out, keywords)
        self.key = operators.key_for(self)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        # Between two graphs, any argument will do and no shape need be known in advance.
        if torch.compiler.is_dynamo_compiling() and is_one_graph():
            call = call_in_export if torch.compiler.is_exporting() else call_in_graph
            return call(self.key, args, kwargs)
        return call_between_graphs(self, *args, **kwargs)

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        # The compiler cannot make a bound method.
        if torch.compiler.is_dynamo_compiling() and instance is not None:
            return partial(self.__call__, instance)
        return super().__get__(instance, owner)


call_between_graphs = torch.compiler.disable(Wrapped.__call__)


@torch.compiler.assume_constant_result  # type: ignore[untyped-decorator]
def is_one_graph() -> bool:
    """Whether the graph that is being compiled may not be split, as under `fullgraph=True`."""
    translator = torch._dynamo.symbolic_convert.InstructionTranslator.current_tx()
    return bool(translator.one_graph or translator.error_on_graph_break)


def call_by_key(key: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    def plain(leaf: Any) -> Any:
        """A number that has changed between calls arrives as a symbol."""
        return SYMBOLS[type(leaf)](leaf) if type(leaf) in SYMBOLS else leaf

    def is_leaf(node: Any) -> bool:
        return torch.is_tensor(node) or type(node) in SYMBOLS

    args, kwargs = layouts.map_leaves(plain, (args, kwargs), is_leaf)
    return Wrapped.__call__(operators.by_key(key), *args, **kwargs)


call_in_graph = torch._dynamo.nonstrict_trace(call_by_key)
# This way takes no module as an argument, but it is the only one that `torch.export` follows.
call_in_export = torch.compiler.allow_in_graph(call_by_key)


def shape_of(tensor: Any) -> tuple[int, ...]:
    if getattr(tensor, "is_nested", False):
        raise ArgumentError("A NumPy function takes no nested tensor.", "Pass `.unbind()`.")
    if getattr(tensor, "layout", torch.strided) is not torch.strided:
        raise ArgumentError("A NumPy function takes no sparse tensor.", "Pass `.to_dense()`.")
    return tuple(map(int, tensor.shape))


def cast(tensor: torch.Tensor, name: str) -> torch.Tensor:
    return tensor.to(getattr(torch, name))


def is_floating(tensor: torch.Tensor) -> bool:
    return bool(tensor.is_floating_point() or tensor.is_complex())


@torch.compiler.disable  # type: ignore[untyped-decorator]
def apply(operation: Operation, tensors: Arrays) -> Arrays:
    if any(map(torch._C._functorch.is_legacy_batchedtensor, tensors)):
        return operators.apply_to_each(apply, operation, tensors)
    outputs: Arrays = Node.apply(operation, *tensors)
    return outputs


class Node(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(operation: Operation, *tensors: torch.Tensor) -> tuple[torch.Tensor, ...]:
        return tuple(operators.evaluate(operation, tensors))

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
        return None, *pull_back(ctx, gradients, ctx.needs_input_grad[1:])

    @staticmethod
    def jvp(ctx: Any, _: None, *tangents: Any) -> Any:
        inputs = ctx.saved_tensors
        places = {i for i, each in enumerate(tangents) if each is not None}
        moved = moving(ctx.operation, places, len(inputs))
        given = {i: tangents[i] if i in places else torch.zeros_like(inputs[i]) for i in moved}
        found = iter(ctx.operation.forward(apply, inputs, given))
        return tuple(reduce(Sum.apply, next(found)) if floats else None for floats in ctx.floating)

    @staticmethod
    def vmap(info: Any, axes: tuple[Any, ...], operation: Operation, *tensors: Any) -> Any:
        pairs = list(zip(tensors, axes[1:], strict=True))
        if not info.batch_size:
            return empty_batch(operation, pairs), 0
        rows = [
            apply(operation, [x if axis is None else x.select(axis, i) for x, axis in pairs])
            for i in range(info.batch_size)
        ]
        return tuple(map(torch.stack, zip(*rows, strict=True))), 0


def pull_back(ctx: Any, gradients: Arrays, needed: Sequence[bool]) -> list[Any]:
    inputs = ctx.saved_tensors
    seeds = [
        torch.zeros(shape, dtype=dtype, device=device) if given is None else given
        for given, floats, (shape, dtype, device) in zip(
            gradients, ctx.floating, ctx.likes, strict=True
        )
        if floats
    ]
    wanted = tuple(i for i, is_needed in enumerate(needed) if is_needed)
    found = dict(zip(wanted, ctx.operation.backward(apply, inputs, seeds, wanted), strict=True))
    return [found[i].to(x.device) if i in found else None for i, x in enumerate(inputs)]


def empty_batch(operation: Operation, pairs: list[tuple[Any, int | None]]) -> tuple[Any, ...]:
    """Outputs with no rows, which still depend on the inputs, so that those get zero gradients."""
    element = [x if axis is None else x.sum(axis, dtype=x.dtype) for x, axis in pairs]
    link = sum(x.flatten()[:0].real.sum() for x in element if is_floating(x))
    outputs = [y.expand(0, *y.shape) for y in operators.placeholders(operation, element)]
    return tuple((y + link).to(y.dtype) if is_floating(y) else y for y in outputs)


def setup_operator(ctx: Any, inputs: tuple[str, Arrays], output: Arrays) -> None:
    Node.setup_context(ctx, (operators.by_key(inputs[0]), *inputs[1]), output)


# For a recorded graph that is differentiated afterwards, as an exported program may be.
operators.NUMPY_CALL.register_autograd(
    lambda ctx, gradients: (None, pull_back(ctx, gradients, ctx.needs_input_grad[1])),
    setup_context=setup_operator,
)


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


HOST = Host(wrap, torch.is_tensor, shape_of, operators.dtype_of, cast, apply)
