"""Let a user's template take a sparse matrix that needs a derivative.

Derivatives belong to a matrix's stored entries. So the call becomes one of a twin that takes those,
and the patterns beside them. The twin's templates are the user's, rewritten to match.
"""

from __future__ import annotations

import ast
import inspect
import linecache
import textwrap
from collections.abc import Callable, Collection
from dataclasses import replace
from functools import cache
from types import CellType, CodeType, FunctionType
from typing import Any

from srcdiff.rules import binding, templates
from srcdiff.rules.registry import RULES, Mode, Template

FORMS = "sparse_forms"
#: Once SciPy's sparse rules are loaded, the module with the definitions that are used here.
DEFINITIONS: list[Any] = []
#: For each sparse operand, the template's name for it and its place among the operands.
Places = tuple[tuple[str, int], ...]


def by_entries(function: Any, classes: list[Any], names: Collection[str]) -> tuple[Any, Any] | None:
    """A definition that replaces this call, and its first argument. None if it needs none.

    The operands are of the `classes`, and the last ones have the `names`.
    """
    base = DEFINITIONS[0].Sparse if DEFINITIONS else ()
    found = [i for i, cls in enumerate(classes) if cls and issubclass(cls, base)]
    rules = []
    for mode in Mode if found and binding.signature_of(function) else ():
        rule = RULES.rule(function, mode)
        if isinstance(rule, Template) and (function, mode) in RULES.user_defined:
            wanted = binding.parameters_of(rule.body, 1)
            try:
                given = binding.destinations(function, wanted, [None] * len(classes), names)  # type: ignore[list-item]
            except binding.Unhandled:
                return None
            named = {p.name for p in wanted.parameters.values() if "VAR" not in p.kind.name}
            if not all(given.get(i) in named for i in found):
                return None
            rules.append((mode, rule, tuple((given[i], i) for i in found)))
    return (DEFINITIONS[0].call_twin, twin_of(function, tuple(rules))) if rules else None


@cache
def twin_of(function: Any, rules: tuple[tuple[Mode, Template, Places], ...]) -> Callable[..., Any]:
    twin, own = DEFINITIONS[0].twin_of(function), binding.signature_of(function)
    assert own
    forms = inspect.Parameter(FORMS, inspect.Parameter.KEYWORD_ONLY)
    listed = sorted([*own.parameters.values(), forms], key=lambda parameter: parameter.kind)
    twin.__signature__, twin.__module__ = inspect.Signature(listed), rules[0][1].body.__module__
    twin.__name__ = twin.__qualname__ = getattr(function, "__name__", "function")
    for mode, rule, places in rules:
        # Nothing that has been compiled knows the twin, so nothing is outdated.
        RULES.templates[mode][twin] = replace(rule, body=rewritten(rule.body, places))
        RULES.registered_by_user.add((twin, mode))
    return twin  # type: ignore[no-any-return]


class Rewriter(ast.NodeTransformer):
    """Makes `A` and `d[A]` matrices where they are read, and takes the entries of what is set."""

    def __init__(self, places: Places) -> None:
        self.forms = {name: f"{FORMS}[{place}]" for name, place in places}

    def visit_Name(self, node: ast.Name) -> ast.AST:
        return ast.Name(f"{node.id}_matrix") if node.id in self.forms else node

    def visit_Subscript(self, node: ast.Subscript) -> ast.AST:
        name = templates.derivative_name(node)
        if name not in self.forms:
            return self.generic_visit(node)
        entries = ast.unparse(node)
        is_read = isinstance(node.ctx, ast.Load)
        text = f"sparse_matrix_of({entries}, {self.forms[name]})" if is_read else entries
        return ast.parse(text, mode="eval").body

    def visit_Assign(self, node: ast.Assign | ast.AugAssign) -> ast.AST:
        targets = node.targets if isinstance(node, ast.Assign) else [node.target]
        name = templates.derivative_name(targets[0]) if len(targets) == 1 else None
        self.generic_visit(node)
        if name in self.forms:
            text = f"sparse_entries_of({ast.unparse(node.value)}, {self.forms[name]})"
            node.value = ast.parse(text, mode="eval").body
        return node

    visit_AugAssign = visit_Assign


def rewritten(body: FunctionType, places: Places) -> FunctionType:
    """A template whose sparse parameters are vectors of entries, on the same globals and cells."""
    (tree,) = ast.parse(textwrap.dedent(inspect.getsource(body.__code__))).body
    assert isinstance(tree, ast.FunctionDef)
    rewriter = Rewriter(places)
    tree.decorator_list, tree.body = [], [rewriter.visit(each) for each in tree.body]
    for name, form in rewriter.forms.items():
        tree.body[:0] = ast.parse(f"{name}_matrix = sparse_matrix_of({name}, {form})").body
    tree.args.kwonlyargs.append(ast.arg(FORMS))
    tree.args.kw_defaults.append(None)
    cells = dict(zip(body.__code__.co_freevars, body.__closure__ or (), strict=True))
    cells["sparse_matrix_of"] = CellType(DEFINITIONS[0].matrix_of)
    cells["sparse_entries_of"] = CellType(DEFINITIONS[0].entries_of)
    text = f"def outer({', '.join(cells)}):\n{textwrap.indent(ast.unparse(tree), '    ')}\n"
    filename = f"<{body.__name__} on entries-{len(RULES.registered_by_user)}>"
    linecache.cache[filename] = len(text), None, text.splitlines(True), filename
    code = compile(text, filename, "exec", dont_inherit=True)
    for name in ("outer", tree.name):
        code = next(x for x in code.co_consts if isinstance(x, CodeType) and x.co_name == name)
    closure = tuple(cells[name] for name in code.co_freevars)
    made = FunctionType(code, body.__globals__, None, body.__defaults__, closure)
    made.__kwdefaults__ = body.__kwdefaults__
    return made
