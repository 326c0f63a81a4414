"""The function behind each operator of Python's syntax, for reading source and for printing it."""

from __future__ import annotations

import ast
import operator
from typing import Any

#: The name of each syntax class, and that of its function in `operator`.
NAMES = {
    **{"Add": "add", "Sub": "sub", "Mult": "mul", "Div": "truediv", "FloorDiv": "floordiv"},
    **{"Mod": "mod", "Pow": "pow", "MatMult": "matmul", "LShift": "lshift", "RShift": "rshift"},
    **{"BitAnd": "and_", "BitOr": "or_", "BitXor": "xor"},
    **{"USub": "neg", "UAdd": "pos", "Invert": "invert", "Not": "not_"},
    **{"Eq": "eq", "NotEq": "ne", "Lt": "lt", "LtE": "le", "Gt": "gt", "GtE": "ge"},
    **{"Is": "is_", "IsNot": "is_not"},
}
#: The node for each function, such as `ast.Add()` for `operator.add`.
SIGNS = {getattr(operator, name): getattr(ast, cls)() for cls, name in NAMES.items()}


def function_of(sign: Any, in_place: bool = False) -> Any:
    """`operator.add` for an `Add` node of `ast` or `gast`, or `operator.iadd` if in place."""
    name = NAMES[type(sign).__name__]
    return getattr(operator, f"i{name.rstrip('_')}" if in_place else name)
