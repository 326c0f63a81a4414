"""The text of a user's function that an exported module calls but should not import."""

from __future__ import annotations

import ast
from collections.abc import Callable
from types import FunctionType, ModuleType
from typing import Any

import gast

from srcdiff.errors import SourceUnavailableError
from srcdiff.frontend import inserted_blocks, source
from srcdiff.runtime.origins import is_library_function, is_own_module
from srcdiff.tools.exporting import locating
from srcdiff.tools.exporting.definitions import Definition


def transcript(function: Any, expression: Callable[[Any], str]) -> Definition | None:
    """None if the function is better imported, or cannot stand apart from its module."""
    if not isinstance(function, FunctionType) or is_library_function(function):
        return None
    if locating.address_of(function) and not imports_srcdiff(function.__globals__):
        return None
    node = definition_of(function)
    if node is None or any(isinstance(n, (ast.Global, ast.Nonlocal)) for n in ast.walk(node)):
        return None
    if any(cell == type(cell)() for cell in function.__closure__ or ()):
        return None

    def default(value: Any) -> ast.expr:
        return ast.parse(expression(value), mode="eval").body

    # The function is what its decorators were given, and its defaults have their values already.
    arguments, by_name = node.args, function.__kwdefaults__ or {}
    node.decorator_list, node.returns = [], None
    arguments.defaults = list(map(default, function.__defaults__ or ()))
    arguments.kw_defaults = [
        default(by_name[each.arg]) if each.arg in by_name else None for each in arguments.kwonlyargs
    ]
    for parameter in ast.walk(arguments):
        if isinstance(parameter, ast.arg):
            parameter.annotation = None
    return Definition(node.name, ast.unparse(node), has_own_defaults=True)


def definition_of(function: FunctionType) -> ast.FunctionDef | None:
    try:
        node: Any
        if hasattr(function, inserted_blocks.TEXT):
            (node,) = ast.parse(getattr(function, inserted_blocks.TEXT)).body
        else:
            node = gast.gast_to_ast(source.read(function.__code__, function.__globals__)[0])
    except SourceUnavailableError:
        return None
    if isinstance(node, ast.Lambda):
        (node,) = ast.parse(
            f"def function({ast.unparse(node.args)}): return {ast.unparse(node.body)}"
        ).body
    return node if isinstance(node, ast.FunctionDef) else None


def imports_srcdiff(namespace: dict[str, Any]) -> bool:
    def home(value: Any) -> Any:
        return value.__name__ if type(value) is ModuleType else getattr(value, "__module__", "")

    return any(is_own_module(str(home(value))) for value in namespace.values())
