"""The globals of a generated module, and how its constants are written."""

from __future__ import annotations

import ast
import builtins
import math
from fractions import Fraction
from functools import reduce
from types import ModuleType
from typing import Any

import numpy as np

from srcdiff.backend.naming import identifier
from srcdiff.errors import SrcdiffError
from srcdiff.ir.nodes import Function
from srcdiff.runtime import tensors

#: The largest numerator and denominator of a fraction that is written as one.
SIMPLE = 360
USUAL_NAMES = {"absolute": "abs", "conjugate": "conj", "bool": "bool_"}


def name(text: str) -> ast.Name:
    return ast.Name(text, ast.Load())


def attribute(owner: ast.expr, member: str) -> ast.expr:
    return ast.Attribute(owner, member, ast.Load())


def call(function: ast.expr, *args: ast.expr, **kwargs: ast.expr) -> ast.expr:
    return ast.Call(
        function, list(args), [ast.keyword(key, value) for key, value in kwargs.items()]
    )


def negated(size: ast.expr) -> ast.expr:
    if isinstance(size, ast.BinOp):
        return ast.BinOp(negated(size.left), size.op, size.right)
    return ast.UnaryOp(ast.USub(), size)


class Namespace:
    def __init__(self, functions: list[Function], is_for_numba: bool = False) -> None:
        self.is_for_numba = is_for_numba
        self.objects: dict[str, Any] = {}
        self.names: dict[int, str] = {id(function): function.name for function in functions}
        #: The names that no local variable may hide.
        self.reserved = {function.name for function in functions}

    def bind(self, value: Any, hint: str) -> ast.expr:
        if id(value) not in self.names:
            stem = chosen = identifier(hint)
            number = 1
            while chosen in self.reserved or getattr(builtins, chosen, value) is not value:
                number += 1
                chosen = f"{stem}_{number}"
            self.names[id(value)] = chosen
            self.reserved.add(chosen)
            self.objects[chosen] = value
        return name(self.names[id(value)])

    def expression(self, value: Any) -> ast.expr:
        """An expression whose value is `value`."""
        if type(value) in (int, float):
            if value != value or abs(value) == math.inf:
                size = attribute(self.expression(np), "inf" if value == value else "nan")
            else:
                size = self.size(abs(value))
            is_negative = value < 0 or (value == 0 and math.copysign(1, value) < 0)
            return negated(size) if is_negative else size
        if value is None or value is ... or type(value) in (bool, str, bytes):
            return ast.Constant(value)
        if type(value) is complex:
            if value.real == 0 and 0 < value.imag < math.inf:
                return ast.Constant(complex(0, value.imag))
            if repr(value) == repr(-complex(0, -value.imag)) and -math.inf < value.imag < 0:
                return ast.UnaryOp(ast.USub(), ast.Constant(complex(0, -value.imag)))
            return self.call(complex, value.real, value.imag)
        if type(value) is range:
            bounds = value.start, value.stop, value.step
            return self.call(range, *(bounds if value.step != 1 else bounds[not value.start : 2]))
        if isinstance(value, np.generic) and value.dtype.kind in "biufc" and value.itemsize <= 8:
            return self.call(type(value), value.item())
        if isinstance(value, ModuleType):
            return self.bind(value, "np" if value is np else value.__name__.rpartition(".")[2])
        return self.reference(value)

    def size(self, number: float) -> ast.expr:
        """`1 / 3` or `2 * np.pi` in place of sixteen digits, if that is exactly the number."""
        if len(repr(number)) < 15 or type(number) is int or self.is_for_numba:
            return ast.Constant(number)
        for unit in (1.0, math.pi):
            top, bottom = Fraction(number / unit).limit_denominator(SIMPLE).as_integer_ratio()
            if 0 < top <= SIMPLE and top * unit / bottom == number:
                spelled: ast.expr = ast.Constant(top)
                if unit != 1:
                    pi = attribute(self.expression(np), "pi")
                    spelled = pi if top == 1 else ast.BinOp(spelled, ast.Mult(), pi)
                return (
                    ast.BinOp(spelled, ast.Div(), ast.Constant(bottom)) if bottom > 1 else spelled
                )
        return ast.Constant(number)

    def call(self, function: Any, *args: Any) -> ast.expr:
        return call(self.expression(function), *map(self.expression, args))

    def reference(self, value: Any) -> ast.expr:
        if "." in (dotted := tensors.name_of(value) or ""):
            alias, *members = dotted.split(".")
            return reduce(attribute, members, self.bind(tensors.library().module, alias))
        own = getattr(value, "__name__", None)
        if not isinstance(own, str):
            hint = "refusal" if isinstance(value, SrcdiffError) else type(value).__name__.lower()
            return self.bind(value, value.name if isinstance(value, np.dtype) else hint)
        if getattr(builtins, own, None) is value:
            return self.bind(value, own)
        usual = USUAL_NAMES.get(own, own)
        for module in (np, math):
            if vars(module).get(usual) is value:
                return attribute(self.expression(module), usual)
        for part in ("linalg", "fft", "random"):
            if vars(vars(np).get(part, math)).get(own) is value:
                return attribute(attribute(self.expression(np), part), own)
        owner = getattr(value, "__self__", None) or getattr(value, "__objclass__", None)
        if isinstance(owner, (np.ufunc, type)) and getattr(owner, own, None) == value:
            return attribute(self.expression(owner), own)
        return self.bind(value, own)
