"""Lines of generated code, and how neighbouring ones are joined into one."""

from __future__ import annotations

import ast
from dataclasses import dataclass, replace

from srcdiff.backend.expressions import negation
from srcdiff.errors import Location
from srcdiff.ir.types import Numeric
from srcdiff.quiet import ignoring_warnings

with ignoring_warnings():
    import astor

INDENT = "    "
#: Lines are not joined beyond this many characters.
ROOM = 84


@dataclass(frozen=True)
class Line:
    text: str
    where: Location | None = None
    #: The names of the numbers and arrays that the line assigns, with their types.
    types: tuple[tuple[str, Numeric], ...] = ()
    #: The statement, or the header of one, if it may be joined with another.
    node: ast.stmt | None = None


def to_text(node: ast.stmt) -> str:
    """The first line of a statement."""
    text: str = astor.to_source(node, pretty_source="".join, pretty_string=quoted)
    text = text.partition("\n")[0]
    # A tuple gets brackets if it has one item, or is so long that it may have to be broken.
    if isinstance(node, ast.Return) and needs_brackets(node.value, text):
        return f"return ({text.removeprefix('return ')})"
    if isinstance(node, ast.Assign) and needs_brackets(node.targets[0], text):
        return "({}) = {}".format(*text.split(" = ", 1))
    return text


def needs_brackets(node: ast.expr | None, line: str) -> bool:
    return isinstance(node, ast.Tuple) and (len(node.elts) == 1 or len(line) > 88)


def quoted(text: str, *_: object, **__: object) -> str:
    spelled = repr(text)
    return spelled if '"' in text or "'" in text else f'"{spelled[1:-1]}"'


def indented(lines: list[Line]) -> list[Line]:
    lines = lines or [Line("pass")]
    return [replace(line, text=line.text and INDENT + line.text) for line in lines]


def as_comment(text: str) -> str:
    return "".join(char if char.isprintable() else " " for char in text)


def assigned_to(name: str, lines: list[Line]) -> ast.expr | None:
    """The value that the last of some lines gives to a name."""
    match lines[-1].node if lines and not lines[-1].text.startswith(INDENT) else None:
        case ast.Assign([ast.Name(target)], value) if target == name:
            return value
    return None


def choice(test: ast.expr, chosen: ast.expr, other: ast.expr, is_flag: bool) -> ast.expr:
    """With `is_flag`, the test's own value may stand for True or False."""
    match chosen, other:
        case ast.Constant(False), ast.Constant(True):
            return negation(test)
        case _, ast.Constant(False) if is_flag:
            return connected(ast.And(), test, chosen)
        case ast.Constant(True), _ if is_flag:
            return connected(ast.Or(), test, other)
    return ast.IfExp(test, chosen, other)


def connected(word: ast.boolop, *parts: ast.expr) -> ast.expr:
    values: list[ast.expr] = []
    for part in parts:
        is_alike = isinstance(part, ast.BoolOp) and type(part.op) is type(word)
        values += part.values if isinstance(part, ast.BoolOp) and is_alike else [part]
    return ast.BoolOp(word, values)


def comprehension(start: Line, header: ast.For, body: list[Line]) -> ast.Assign | None:
    """For an empty list or dict, and a loop that does nothing but fill it."""
    *filters, last = [line.node for line in body] or [None]
    tests = [each.test for each in filters if isinstance(each, ast.If)]
    is_nested = all(line.text.startswith(INDENT * depth) for depth, line in enumerate(body))
    if len(tests) < len(filters) or not is_nested:
        return None
    loops = [ast.comprehension(header.target, header.iter, tests, 0)]
    value: ast.expr
    match start.node, last:
        case (
            ast.Assign([ast.Name(name)], ast.List([])),
            ast.Expr(ast.Call(ast.Attribute(ast.Name(owner), "append"), [item])),
        ):
            is_copy = not tests and is_target(item, header)
            whole = ast.List([ast.Starred(header.iter)], ast.Load())
            value = whole if is_copy else ast.ListComp(item, loops)
        case (
            ast.Assign([ast.Name(name)], ast.Dict([])),
            ast.Assign([ast.Subscript(ast.Name(owner), key)], item),
        ):
            value = ast.DictComp(key, item, loops)
        case _:
            return None
    reads_itself = any(isinstance(x, ast.Name) and x.id == name for x in ast.walk(value))
    is_plain = owner == name and not reads_itself and not start.text.startswith(INDENT)
    return ast.Assign([ast.Name(name, ast.Store())], value) if is_plain else None


def is_target(item: ast.expr, header: ast.For) -> bool:
    return isinstance(item, ast.Name) and item.id == getattr(header.target, "id", None)


def extension(header: ast.For, body: list[Line]) -> ast.stmt | None:
    """`a.extend(b)`, for a loop that only appends its items."""
    match [line.node for line in body]:
        case [ast.Expr(ast.Call(ast.Attribute(ast.Name() as owner, "append"), [item]))]:
            if is_target(item, header) and not is_target(owner, header):
                return ast.Expr(ast.Call(ast.Attribute(owner, "extend"), [header.iter], []))
    return None
