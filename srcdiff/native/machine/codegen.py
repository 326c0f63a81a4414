"""What the intrinsics share: LLVM's types, and short ways to define and to call functions."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

BIT, INT32, INT64 = map(ir.IntType, (1, 32, 64))
DOUBLE, POINTER, VOID = ir.DoubleType(), cgutils.voidptr_t, ir.VoidType()


def named_intrinsic(name: str, typer: Callable[..., Any]) -> Any:
    """An intrinsic that the text of a kernel calls by this name."""
    typer.__name__ = typer.__qualname__ = name
    return intrinsic(typer)


def intrinsic_for(signature: Any, name: str = "") -> Callable[[Callable[..., Any]], Any]:
    """Make an intrinsic with one fixed signature from `emit(context, builder, *operands)`."""

    def decorate(emit: Callable[..., Any]) -> Any:
        def typer(typing: Any, *given: Any) -> Any:
            return signature, lambda context, builder, _, args: emit(context, builder, *args)

        # Numba reads the operands from this, skipping one parameter for its typing context.
        vars(typer)["__signature__"] = inspect.signature(partial(emit, None))
        return named_intrinsic(name or emit.__name__, typer)

    return decorate


def call_symbol(builder: Any, name: str, result: Any, *args: Any) -> Any:
    """Call a function that LLVM knows by name."""
    type_ = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, type_, name), args)


def subroutine(module: Any, name: str, result: Any, *params: Any, is_cold: bool = True) -> Any:
    """A function that is never inlined, and a builder for its body unless it has one already."""
    function = cgutils.get_or_insert_function(module, ir.FunctionType(result, params), name)
    if not function.is_declaration:
        return function, None
    function.linkage = "internal"
    function.attributes.add("noinline")
    if is_cold:
        function.attributes.add("cold")
    return function, ir.IRBuilder(function.append_basic_block())


@contextmanager
def holding_gil(context: Any, builder: Any) -> Iterator[Any]:
    """Gives Python's C API, for code that runs with the GIL held."""
    python = context.get_python_api(builder)
    lock = python.gil_ensure()
    yield python
    python.gil_release(lock)
