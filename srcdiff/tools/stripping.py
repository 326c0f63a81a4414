"""`@differentiable`: a function that skips its `insert_grad_of` blocks in a plain call."""

from __future__ import annotations

import ast
import functools
from collections.abc import Callable
from contextlib import suppress
from types import FunctionType
from typing import Any, TypeVar, cast

from srcdiff.errors import ArgumentError
from srcdiff.frontend import source
from srcdiff.runtime.callbacks import with_code
from srcdiff.runtime.insertion import insert_grad_of, is_compiled
from srcdiff.runtime.portable import portable

F = TypeVar("F", bound=Callable[..., Any])


def differentiable(function: F) -> F:
    """Make plain calls of `function` skip its blocks of `insert_grad_of`.

    >>> @differentiable
    ... def f(x):
    ...     with srcdiff.insert_grad_of(x) as dx:
    ...         print("dx =", dx)
    ...     return x * x
    >>> f(3.0)
    9.0
    >>> srcdiff.grad(f)(3.0)
    dx = 6.0
    6.0
    """
    if not isinstance(function, FunctionType) or hasattr(function, "__wrapped__"):
        raise ArgumentError(
            f"@differentiable takes an undecorated function, not {function!r:.60}.",
            "Put it directly above the `def`, below any other decorator.",
        )
    plain = without_blocks(function)
    if plain is None:
        return function

    @functools.wraps(function)
    @portable
    def either(*args: Any, **kwargs: Any) -> Any:
        if is_compiled():
            return function(*args, **kwargs)
        return plain(*args, **kwargs)

    return cast(F, either)


def without_blocks(function: FunctionType) -> FunctionType | None:
    """The same function, with its blocks made unreachable. None if it has none."""
    code = function.__code__
    _, file = source.read(code, function.__globals__)
    # The whole file is compiled, since closures and private names depend on what encloses them.
    tree, skipper = ast.parse(file.text), Skipper(function)
    for node in list(ast.walk(tree)):
        if isinstance(node, ast.FunctionDef) and file.compiles_to(node, code):
            skipper.visit(node)
    if not skipper.has_found:
        return None
    flags = ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
    module = compile(ast.fix_missing_locations(tree), code.co_filename, "exec", flags, True)
    place = code.co_name, code.co_firstlineno
    twin = next(c for c in source.nested_codes(module) if (c.co_name, c.co_firstlineno) == place)
    return with_code(function, twin)


class Skipper(ast.NodeTransformer):
    def __init__(self, function: FunctionType) -> None:
        self.names, self.has_found = dict(function.__globals__), False
        for name, cell in zip(
            function.__code__.co_freevars, function.__closure__ or (), strict=True
        ):
            with suppress(ValueError):
                self.names[name] = cell.cell_contents

    def is_insertion(self, node: ast.expr) -> bool:
        callee = node.func if isinstance(node, ast.Call) else None
        if isinstance(callee, ast.Name) and callee.id in self.names:
            return self.names[callee.id] is insert_grad_of
        return getattr(callee, "attr", getattr(callee, "id", "")) == insert_grad_of.__name__

    def visit_With(self, node: ast.With) -> Any:
        managers = [item.context_expr for item in node.items]
        if not all(map(self.is_insertion, managers)):
            return self.generic_visit(node)
        self.has_found = True
        # `insert_grad_of` is still called, so that it can raise on the tape. The block stays as
        # dead code, so that the function keeps its free variables.
        made = [*map(ast.Expr, managers), ast.If(ast.Constant(False), [node], [])]
        return [ast.copy_location(stmt, node) for stmt in made]
