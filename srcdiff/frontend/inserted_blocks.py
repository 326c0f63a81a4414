"""Make a function of its own from the block of a `with insert_grad_of(...)`.

It keeps the user's file and lines, so a breakpoint or a traceback in it shows the block itself.
"""

from __future__ import annotations

import ast
from dataclasses import dataclass
from types import CodeType
from typing import Any

import gast

from srcdiff.errors import Location, UnsupportedError
from srcdiff.frontend import lower, source

#: What would leave the block, or reach into a frame that is gone when the block runs.
LEAVING = (ast.Return, ast.Yield, ast.YieldFrom, ast.Await, ast.Nonlocal)
SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef)
#: The attribute of such a function that holds its text.
TEXT = "__block_text__"


@dataclass(frozen=True)
class BackwardBlock:
    node: ast.With
    code: CodeType
    file: source.ParsedFile
    #: The globals that the enclosing function declares.
    declared: list[str]

    @classmethod
    def at(cls, where: Location, code: CodeType, module_globals: dict[str, Any]) -> BackwardBlock:
        tree, file = source.read(code, module_globals)
        nodes = list(ast.walk(gast.gast_to_ast(tree)))
        node = next(n for n in nodes if isinstance(n, ast.With) and n.lineno == where.line)
        if escape := next(filter(None, map(way_out, node.body)), None):
            raise UnsupportedError(
                "A block of `insert_grad_of` runs after the function has returned, so it cannot "
                "return, yield, leave a loop or assign to a `nonlocal`.",
                "To keep a gradient, append it to a list.",
                Location(where.filename, escape.lineno, where.function, escape.col_offset),
            )
        declared = [name for n in nodes if isinstance(n, ast.Global) for name in n.names]
        return cls(node, code, file, sorted(set(declared)))

    def names(self, *contexts: type) -> list[str]:
        nodes = (node for stmt in self.node.body for node in ast.walk(stmt))
        found = (n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, contexts))
        return list(dict.fromkeys(found))

    def function(self, adjoints: list[str], others: list[str], namespace: dict[str, Any]) -> Any:
        """It takes the adjoints and then the other variables, and returns the adjoints."""
        name = f"grad_block_{self.node.lineno}"
        heading = f"def {name}({', '.join([*adjoints, *others])}):\n"
        declared = [each for each in self.declared if each in self.names(ast.Store)]
        heading += f"    global {', '.join(declared)}\n" * bool(declared)
        tree = ast.parse(f"{heading}    return {', '.join(adjoints)}")
        (definition,) = tree.body
        assert isinstance(definition, ast.FunctionDef)
        for node in ast.walk(definition):
            ast.copy_location(node, self.node.items[0].context_expr)
        ast.copy_location(definition, self.node)
        definition.body[-1:-1] = self.node.body
        made: dict[str, Any] = {}
        exec(compile(tree, self.code.co_filename, "exec", dont_inherit=True), namespace, made)
        setattr(made[name], TEXT, ast.unparse(definition))
        # A higher order differentiates the block, which has no definition of its own on file.
        lower.lower_tree(made[name].__code__, gast.ast_to_gast(definition), self.file)
        return made[name]


def way_out(node: ast.AST, in_loop: bool = False) -> Any:
    """The first statement or expression that a function of its own cannot hold."""
    if isinstance(node, LEAVING) or (isinstance(node, (ast.Break, ast.Continue)) and not in_loop):
        return node
    if isinstance(node, SCOPES):
        return None
    body = node.body if isinstance(node, (ast.For, ast.While)) else []
    found = (way_out(child, in_loop or child in body) for child in ast.iter_child_nodes(node))
    return next(filter(None, found), None)
