"""Read the top-level definitions of srcdiff's own modules, so that they can be copied."""

from __future__ import annotations

import ast
import inspect
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from importlib import import_module

FUNCTIONS = (ast.FunctionDef, ast.Lambda)
COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
#: The examples that end a docstring, up to its closing quotes.
EXAMPLES = re.compile(r'\n\n +>>> .*?(?=""")', re.DOTALL)


@dataclass(frozen=True)
class Import:
    """`from module import member`, or `import module` if there is no member."""

    module: str
    member: str = ""


@dataclass(frozen=True)
class Definition:
    """The text of one statement that binds `name`."""

    name: str
    text: str
    #: Whether a function's defaults are already rewritten for the exported module.
    has_own_defaults: bool = False

    def rewritten(self, name: str, resolve: Callable[[str, str], tuple[str, bool]]) -> str:
        """The text with a new name for itself, and for each global that it reads.

        `resolve` takes a global and the attribute that is read from it, if any. It returns the new
        text, and whether that stands for both.
        """
        edits: list[tuple[ast.expr, str]] = []
        (tree,) = ast.parse(self.text).body
        if self.has_own_defaults and isinstance(tree, ast.FunctionDef):
            tree.args.defaults, tree.args.kw_defaults = [], []
        for node, member in global_reads(tree, frozenset()):
            text, takes_both = resolve(node.id, member.attr if member else "")
            edits.append((member if member and takes_both else node, text))
        heading = re.compile(rf"^(def |class |){self.name}\b", re.MULTILINE)
        return heading.sub(rf"\g<1>{name}", replace_nodes(self.text, edits), count=1)


def replace_nodes(text: str, edits: Iterable[tuple[ast.expr, str]]) -> str:
    """Put new text in the place of one-line expressions. Their columns count UTF-8 bytes."""
    lines = [bytearray(line.encode()) for line in text.split("\n")]
    for node, new in sorted(edits, key=lambda edit: -edit[0].col_offset):
        lines[node.lineno - 1][node.col_offset : node.end_col_offset] = new.encode()
    return b"\n".join(lines).decode()


@cache
def definitions(module: str) -> dict[str, Definition | Import]:
    """What binds each global of a module."""
    text = inspect.getsource(import_module(module))
    lines = text.split("\n")
    found: dict[str, Definition | Import] = {}
    for node in ast.parse(text).body:
        match node:
            case ast.Import():
                for alias in node.names:
                    top = alias.name.partition(".")[0]
                    found[alias.asname or top] = Import(alias.name if alias.asname else top)
            case ast.ImportFrom():
                for alias in node.names:
                    found[alias.asname or alias.name] = Import(node.module or "", alias.name)
            case (
                ast.FunctionDef(name=name)
                | ast.ClassDef(name=name)
                | ast.Assign(targets=[ast.Name(id=name)])
                | ast.AnnAssign(target=ast.Name(id=name))
            ):
                first = min(each.lineno for each in (node, *getattr(node, "decorator_list", ())))
                text = "\n".join(lines[first - 1 : node.end_lineno])
                found[name] = Definition(name, EXAMPLES.sub("", text))
    return found


def global_reads(
    node: ast.AST, hidden: frozenset[str]
) -> Iterator[tuple[ast.Name, ast.Attribute | None]]:
    """Each read of a name that no enclosing function binds, with the attribute taken from it."""
    name = node.value if isinstance(node, ast.Attribute) else node
    if isinstance(name, ast.Name):
        if isinstance(name.ctx, ast.Load) and name.id not in hidden:
            yield name, node if isinstance(node, ast.Attribute) else None
        return
    # Defaults, as in `lambda k=k: k`, and a first iterable are evaluated outside their scope.
    parts, outside, inner = list(ast.iter_child_nodes(node)), list[ast.AST](), hidden
    if isinstance(node, (*FUNCTIONS, *COMPREHENSIONS)):
        inner = hidden.union(*map(bound_names, parts))
    if isinstance(node, FUNCTIONS):
        outside = [node.args]
    elif isinstance(node, COMPREHENSIONS):
        first = node.generators[0]
        parts.remove(first)
        parts, outside = [*parts, first.iter, first.target, *first.ifs], [first.iter]
    for part in parts:
        yield from global_reads(part, hidden if part in outside else inner)


def bound_names(node: ast.AST) -> set[str]:
    """The names that a node binds in the scope that it is in."""
    match node:
        case ast.FunctionDef(name=name) | ast.ClassDef(name=name):
            return {name}
        case ast.arg(arg=name) | ast.Name(id=name, ctx=ast.Store()):
            return {name}
        case ast.Import() | ast.ImportFrom():
            return {alias.asname or alias.name.partition(".")[0] for alias in node.names}
        case ast.comprehension(target=target):
            return bound_names(target)
        case ast.Lambda():
            return set()
    if isinstance(node, COMPREHENSIONS):
        return {each.target.id for each in ast.walk(node) if isinstance(each, ast.NamedExpr)}
    # An `except` clause and a pattern hold the name that they bind as a string.
    captured = getattr(node, "name", None) or getattr(node, "rest", None)
    own = {captured} if isinstance(captured, str) else set()
    return own.union(*map(bound_names, ast.iter_child_nodes(node)))
