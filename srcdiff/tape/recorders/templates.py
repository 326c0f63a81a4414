"""Turn a template into a function that computes just the derivatives that are wanted.

The compiler expands the same templates in its specialiser. The tape rewrites their syntax trees
instead, since one rewritten function serves operands of every rank and dtype. Compiling a template
for each kind of operand would make the tape's first call two to three times as slow.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator
from functools import lru_cache
from types import CodeType, FunctionType
from typing import Any

import gast
import numpy as np

from srcdiff.errors import Location
from srcdiff.frontend import source
from srcdiff.rules import binding
from srcdiff.rules.refusals import unreadable_derivative
from srcdiff.rules.templates import derivative_name
from srcdiff.runtime.arrays import keep

Names = tuple[str, ...]
SHAPE_ATTRIBUTES = ("shape", "ndim", "size", "dtype")
#: Functions that read only the shape or dtype of one operand, and its position.
SHAPE_OPERANDS = dict.fromkeys(("shape", "ndim", "size", "len", "iscomplexobj", "zeros_like"), 0)
SHAPE_OPERANDS |= dict.fromkeys(("unbroadcast", "unreduce"), 1)


@lru_cache(maxsize=4096)
def runnable(
    body: FunctionType, known: Names, wanted: Names, zeros: Names = ()
) -> tuple[FunctionType, frozenset[str]]:
    """The function, and the parameters whose contents it reads.

    It takes each `d[name]` that is `known`, the result, and one value for each parameter. It
    returns each `d[name]` that is `wanted`, or None for one that the template left out. Terms
    that are a multiple of `d[name]` for a name in `zeros` are dropped.
    """
    code = body.__code__
    node = gast.gast_to_ast(source.read(code, body.__globals__)[0])
    statements = node.body if isinstance(node.body, list) else []
    rewriter = Rewriter(code, known, wanted, zeros)
    starts: list[ast.stmt] = [assignment(f"d[{name}]", ast.Constant(None)) for name in wanted]
    block = ast.Module([*starts, *statements, ast.Return(None)], [])
    block.body = without_unused(rewriter.visit(block).body)
    names = [*(f"d[{name}]" for name in known), *binding.parameters_of(body, 0).parameters]
    inner = definition(code.co_name, [*names, "$total"], block.body)
    outer = ast.copy_location(definition("outer", list(code.co_freevars), [inner]), node)
    module = ast.fix_missing_locations(ast.Module([outer], []))
    made = list(source.nested_codes(compile(module, code.co_filename, "exec")))[1]
    cells = dict(zip(code.co_freevars, body.__closure__ or (), strict=True))
    closure = tuple(cells[name] for name in made.co_freevars)
    return FunctionType(made, body.__globals__, None, (total,), closure), frozenset(read(block))


def total(left: Any, right: Any) -> Any:
    if isinstance(left, (tuple, list)) and isinstance(right, (tuple, list)):
        return tuple(map(total, left, right))
    return left + right


def definition(name: str, parameters: list[str], body: list[ast.stmt]) -> Any:
    function: Any = ast.parse("def f(): pass").body[0]
    function.name, function.body, function.args.args = name, body, list(map(ast.arg, parameters))
    function.end_lineno = None
    return function


def loaded(name: str) -> ast.Name:
    return ast.Name(name, ast.Load())


def assignment(name: str, value: ast.expr) -> ast.Assign:
    return ast.Assign([ast.Name(name, ast.Store())], value)


class Rewriter(ast.NodeTransformer):
    """Makes each `d[x]` a local variable called "d[x]", and each `d[x] = ...` add to it."""

    def __init__(self, code: CodeType, known: Names, wanted: Names, zeros: Names) -> None:
        self.code, self.known, self.wanted, self.zeros = code, known, wanted, zeros
        self.depth = 0
        self.assigned: list[str] = []

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        self.depth += 1
        self.generic_visit(node)
        self.depth -= 1
        return node

    def visit_Return(self, node: ast.Return) -> ast.AST:
        if self.depth:
            return self.generic_visit(node)
        node.value = ast.Tuple([loaded(f"d[{name}]") for name in self.wanted], ast.Load())
        return node

    def visit_Subscript(self, node: ast.Subscript) -> ast.AST:
        name = derivative_name(node)
        if name is None:
            return self.generic_visit(node)
        if isinstance(node.ctx, ast.Store):
            self.assigned.append(name)
            return ast.copy_location(ast.Name(f"${name}", ast.Store()), node)
        if name not in (*self.known, *self.wanted):
            where = Location(self.code.co_filename, node.lineno, self.code.co_name, node.col_offset)
            raise unreadable_derivative(name, where)
        return ast.copy_location(loaded(f"d[{name}]"), node)

    def visit_AugAssign(self, node: ast.AugAssign) -> Any:
        if not derivative_name(node.target) or not isinstance(node.op, (ast.Add, ast.Sub)):
            return self.generic_visit(node)
        value = node.value if isinstance(node.op, ast.Add) else ast.UnaryOp(ast.USub(), node.value)
        return self.visit_Assign(ast.copy_location(ast.Assign([node.target], value), node))

    def visit_Assign(self, node: ast.Assign) -> Any:
        node.targets = [t for t in node.targets if derivative_name(t) in (None, *self.wanted)]
        if not node.targets:
            return ast.Pass()
        self.assigned = []
        self.generic_visit(node)
        statements: list[ast.stmt] = [node]
        for name in filter(self.wanted.__contains__, self.assigned):
            sum_, term = loaded(f"d[{name}]"), loaded(f"${name}")
            is_first = ast.Compare(sum_, [ast.Is()], [ast.Constant(None)])
            added = ast.IfExp(is_first, term, ast.Call(loaded("$total"), [sum_, term], []))
            statements.append(ast.copy_location(assignment(sum_.id, added), node))
        return statements

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        """Leave out a term that is zero, whose other factors may be infinite."""
        if isinstance(node.op, (ast.Add, ast.Sub)) and self.is_zero(node.right):
            return self.visit(node.left)  # type: ignore[no-any-return]
        if isinstance(node.op, (ast.Add, ast.Sub)) and self.is_zero(node.left):
            right: ast.expr = self.visit(node.right)
            return right if isinstance(node.op, ast.Add) else ast.UnaryOp(ast.USub(), right)
        return self.generic_visit(node)

    def is_zero(self, node: ast.expr) -> bool:
        match node:
            case ast.BinOp(left, ast.Mult() | ast.MatMult(), right):
                return self.is_zero(left) or self.is_zero(right)
            case ast.BinOp(operand, ast.Div()) | ast.UnaryOp(ast.USub(), operand):
                return self.is_zero(operand)
        return derivative_name(node) in self.zeros


def without_unused(block: list[ast.stmt]) -> list[ast.stmt]:
    """Drop what only the derivatives that are not wanted would have read."""
    needed: set[str] = set()
    while True:
        kept = needed_statements(block, needed)
        nodes = (node for stmt in kept for node in ast.walk(stmt))
        found = {node.id for node in nodes if isinstance(node, ast.Name)}
        if found <= needed:
            return kept
        needed |= found


def needed_statements(block: list[ast.stmt], needed: set[str]) -> list[ast.stmt]:
    kept: list[ast.stmt] = []
    for stmt in block:
        match stmt:
            case ast.Assign([ast.Name(name)]) if name not in needed:
                continue
            case ast.If(test, then, otherwise):
                then, otherwise = (needed_statements(side, needed) for side in (then, otherwise))
                branch = ast.copy_location(ast.If(test, then or [ast.Pass()], otherwise), stmt)
                kept += [branch] if then or otherwise else []
            case _ if not isinstance(stmt, ast.Pass):
                kept.append(stmt)
    return kept


def read(node: ast.AST) -> Iterator[str]:
    """The names whose contents, and not only shapes, some code may read."""
    parts = list(ast.iter_child_nodes(node))
    match node:
        case ast.Name(name):
            yield name
        case ast.Attribute(ast.Name(), name) if name in SHAPE_ATTRIBUTES:
            return
        case ast.Call(ast.Name(name) | ast.Attribute(attr=name), args) if name in SHAPE_OPERANDS:
            shown = args[SHAPE_OPERANDS[name] :][:1]
            parts = [part for part in parts if not (part in shown and isinstance(part, ast.Name))]
    for part in parts:
        yield from read(part)


def selects(body: FunctionType) -> bool:
    """Whether a template makes some entries of a derivative exactly zero."""
    return mentions(body, keep) or mentions(body, np.where)


@lru_cache(maxsize=4096)
def mentions(body: FunctionType, sought: Any) -> bool:
    """Whether a template, or a helper of it, names a function."""
    pending, seen = [body], {body}
    while pending:
        function = pending.pop()
        for name in function.__code__.co_names:
            found = function.__globals__.get(name)
            if found is sought or (name == sought.__name__ and hasattr(np, name)):
                return True
            if isinstance(found, FunctionType) and found not in seen:
                seen.add(found)
                pending.append(found)
    return False
