"""The parts of a derivative that run as plain Python, although it was made for a kernel."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from typing import Any, Self

from srcdiff.backend import loader, printer, spelling
from srcdiff.errors import GaveUp, Location, PythonLine, UnsupportedError, running_location
from srcdiff.ir import walk
from srcdiff.ir.cloning import clone
from srcdiff.ir.nodes import Const, Function, Op, Value, Var
from srcdiff.ir.types import Form
from srcdiff.optimize.dead_code import remove_dead_code
from srcdiff.runtime import arrays
from srcdiff.runtime.stack import Stack


class NoKernel(UnsupportedError):
    """Nothing is worth compiling, so the derivative had better be made for Python."""

    def __init__(self, lines: Iterable[PythonLine]) -> None:
        super().__init__("No part of the function compiles.")
        self.lines = tuple(lines)

    def at(self, where: Location | None) -> Self:
        return self


class Crashed(NoKernel):
    """The back end has a fault, which need not cost the user their derivative."""


def standing_for(host: Any, run: Callable[..., Any]) -> Callable[..., Any]:
    """A callable that `inspect` takes for the host, and that adds no Python frame."""
    stand_in = partial(run)
    vars(stand_in).update(__code__=host.__code__, __globals__=host.__globals__)
    return stand_in


def copies(functions: list[Function]) -> list[Function]:
    """Deep copies, since either back end edits the functions that it is given."""
    made: dict[Function, Function] = {}
    for function in functions:
        params = [replace(param) for param in function.params]
        mapping: dict[Var, Value] = dict(zip(function.params, params, strict=True))
        made[function] = replace(function, params=params, block=clone(function.block, mapping))

    def redirect(value: Value) -> Value:
        callee = value.value if isinstance(value, Const) else None
        return Const(made[callee]) if isinstance(callee, Function) else value

    for function in made.values():
        for op in walk.operations(function.block.body):
            walk.map_reads(op, redirect)
    return list(made.values())


def is_taken_for_real(op: Op) -> bool:
    """Whether a power is typed as a real number, though Python may make it complex."""
    if op.function not in (operator.pow, pow, arrays.power):
        return False
    result, exponent = walk.numeric(op.result), walk.numeric(op.args[1])
    is_real = result and Form.PYTHON in result.forms and not result.may_be_complex
    return bool(is_real and exponent and exponent.may_be_inexact)


def kept_real(power: Callable[..., Any], base: Any, exponent: Any) -> Any:
    """`power(base, exponent)`, unless complex: the derivative was made for a real result."""
    if type(result := power(base, exponent)) is complex:
        raise GaveUp(
            f"The negative number {base} is raised to a fractional power, which makes a complex "
            "number where jit=True has compiled for a real one.",
            "If that is meant, write complex(base) ** exponent, or pass jit=False.",
            running_location(),
        )
    return result


def finish(function: Function) -> None:
    """Make a function ready to be printed as Python."""
    for op in filter(is_taken_for_real, walk.operations(function.block.body)):
        op.function, op.args = kept_real, (Const(op.function), *op.args)
    spelling.respell(function.block)
    written = walk.written(function.block.body)
    remove_dead_code(function.block, written, lambda op: op.function is Stack)


def load_as_python(function: Function) -> Callable[..., Any]:
    finish(own := copies([function])[0])
    run: Callable[..., Any] = loader.load(printer.print_module([own]), own.name)[own.name]
    return run
