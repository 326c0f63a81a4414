"""How a function's template takes its operands. The compiler and the tape both go by this."""

from __future__ import annotations

import ast
import math
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import numpy as np

from srcdiff.frontend import surface as s
from srcdiff.frontend.lower import lower
from srcdiff.ops import library, record_of
from srcdiff.rules import binding
from srcdiff.rules.registry import RULES, Linear, Mode, Template
from srcdiff.runtime import tensors


class Interface:
    """The parameters of one function's rule, and how the operand of each must be prepared."""

    def __init__(self, function: Any, rule: Template | Linear) -> None:
        template = RULES.built_in_adjoints[function] if isinstance(rule, Linear) else rule
        body = template.body
        self.rule, self.result = rule, body.__code__.co_varnames[0]
        self.signature = binding.parameters_of(body, 1)
        self.constants, self.sequences = template.constants, template.sequences
        #: Whether the rule is an adjoint with a diagonal Jacobian, which serves both modes.
        self.elementwise = isinstance(rule, Template) and rule.elementwise
        names, none = frozenset(self.signature.parameters), frozenset[str]()
        #: The parameters that derivatives pass through.
        self.differentiated = names.intersection(
            rule.parameters
            if isinstance(rule, Linear)
            else subscripts(lower(body.__code__, body.__globals__).body)
        )

        numerical = library.is_numerical(function)
        takes_arrays = numerical and not tensors.is_pure(function)
        #: The parameters that get an array, even if the caller passed a list.
        self.arrays = none
        if takes_arrays and not record_of(function).converts:
            self.arrays = self.differentiated
        #: Whether all other operands do too, such as the orders in `jv([0, 1], z)`.
        self.broadcasts_all = takes_arrays and template.elementwise

        self.only_multiplies = library.name_of(function) in library.PRODUCTS
        #: The parameters whose narrow integers are widened. Otherwise a template's `y - 1` or
        #: `y * y` could wrap around.
        self.widened = none
        if numerical and not self.only_multiplies:
            self.widened = names if isinstance(function, np.ufunc) else self.differentiated

    def wider_dtype(self, name: str, floating: Any) -> np.dtype[Any] | None:
        """What a parameter's narrow integers become, where derivatives are of dtype `floating`."""
        if name not in self.widened:
            return None
        return np.dtype(floating if name in self.differentiated else np.int64)

    def refused(self, name: str) -> str:
        """What the rule lacks if this parameter's operand is active, or "" if that is fine."""
        is_allowed = name in self.differentiated or name in self.constants
        return "" if is_allowed else f"an active `{name}`"


cached_interface = lru_cache(maxsize=4096)(Interface)


def interface(function: Any, mode: Mode) -> Interface | None:
    rule = RULES.rule(function, mode)
    return cached_interface(function, rule) if rule else None


def takes_real_parts(function: Any) -> bool:
    """`math` drops the imaginary part of NumPy's complex numbers, so its rules must not see it."""
    return library.module_of(function) == "math" and function is not math.prod


def subscripts(node: object) -> Iterator[str]:
    """Each `name` of a `d[name]` in a piece of the surface tree."""
    if isinstance(node, s.Index) and (name := derivative_name(node)):
        yield name
    if isinstance(node, (s.Node, list, tuple)):
        for part in vars(node).values() if isinstance(node, s.Node) else node:
            yield from subscripts(part)


def derivative_name(node: s.Node | ast.AST) -> str | None:
    """The name in `d[name]` or `srcdiff.d[name]`, in the surface tree or in Python's own."""
    match node:
        case s.Index(
            owner=s.Name("d", s.Scope.GLOBAL | s.Scope.FREE) | s.Attribute(name="d"),
            index=s.Name(name),
        ):
            return name
        case ast.Subscript(ast.Name("d") | ast.Attribute(attr="d"), ast.Name(name)):
            return name
    return None
