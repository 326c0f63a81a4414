"""A derivative as plain Python, for the calls that its kernel cannot answer."""

from __future__ import annotations

import operator
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from srcdiff.backend import loader, printer, spelling
from srcdiff.errors import UnsupportedError, running_location
from srcdiff.ir import walk
from srcdiff.ir.cloning import clone
from srcdiff.ir.nodes import Const, Function, Op, Value, Var
from srcdiff.ir.types import Form
from srcdiff.runtime import arrays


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
    """`power(base, exponent)`, refused if complex: the derivative was made for a real result."""
    if type(result := power(base, exponent)) is complex:
        raise UnsupportedError(
            f"The negative number {base} is raised to a fractional power, which makes a complex "
            "number where jit=True has compiled for a real one.",
            "If that is meant, write complex(base) ** exponent, or pass jit=False.",
            running_location(),
        )
    return result


def load_as_python(functions: list[Function]) -> tuple[Callable[..., Any], printer.Module]:
    for function in functions:
        for op in filter(is_taken_for_real, walk.operations(function.block.body)):
            op.function, op.args = kept_real, (Const(op.function), *op.args)
        spelling.respell(function.block)
    module = printer.print_module(functions)
    return loader.load(module, functions[0].name)[functions[0].name], module
