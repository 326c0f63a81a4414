"""Find the syntax tree of a code object, and prove that it is the code that runs.

The text on file may have been edited since, or may belong to another lambda on the same line. So
it is compiled again, and the instructions are compared. Any difference is an error.
"""

from __future__ import annotations

import ast
import dis
import io
import linecache
import os
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from importlib.util import decode_source
from inspect import CO_VARARGS, CO_VARKEYWORDS
from types import CodeType
from typing import Any

import gast

from srcdiff.errors import Location, SourceUnavailableError
from srcdiff.quiet import ignoring_warnings

Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
#: Instructions that vary with what else was compiled in the same unit, such as an import.
INCIDENTAL = ("PUSH_NULL", "NOP", "EXTENDED_ARG", "PRECALL", "NOT_TAKEN")
#: Begins the name of a parameter that tells which lambda a code object was compiled from.
LABEL = "<lambda at "


@dataclass(frozen=True)
class ParsedFile:
    text: str
    lines: list[str]
    #: By first line, the definitions in the text.
    definitions: dict[int, list[Definition]]
    #: By the `label` of each definition, what it compiles to.
    codes: dict[str, list[CodeType]]
    #: The names that some function declares `nonlocal`.
    nonlocals: set[str]

    def compiles_to(self, node: Any, code: CodeType) -> bool:
        """Whether a definition in this file, from `ast` or `gast`, is that of a code object."""
        name = getattr(node, "name", "<lambda>")
        if (first_line(node), name) != (code.co_firstlineno, code.co_name):
            return False
        # Only lambdas can share a line.
        return name != "<lambda>" or self.has_instructions(node, code)

    def has_instructions(self, node: Any, code: CodeType) -> bool:
        skipped = rewritten_lines(code, node)
        # Python drops them under `-X no_debug_ranges`, also from the bytecode that it caches.
        columns = any(place[-1] is not None for place in code.co_positions())
        wanted = instructions(code, skipped, columns)
        twins = self.codes.get(label(node), [])
        return any(instructions(twin, skipped, columns) == wanted for twin in twins)


def read(code: CodeType, module_globals: dict[str, Any] | None) -> tuple[Any, ParsedFile]:
    """The gast tree that `code` was compiled from, and its file."""
    for reload in (False, True):
        text = ""
        # Python runs some files that it cannot give the text of, such as one with stray bytes.
        with suppress(UnicodeError, SyntaxError):
            if reload:
                refresh(code.co_filename, module_globals or {})
            text = "".join(linecache.getlines(code.co_filename, module_globals if reload else None))
        parsed = parse(text, code.co_filename)
        if parsed and (node := find_definition(code, parsed)):
            return gast.ast_to_gast(node), parsed
    if code.co_filename.startswith("<"):
        cause = f"`{code.co_name}` has no source: it was made by `exec` or typed at a prompt."
        advice = "Define it in a file or a notebook cell, or give it a rule with @srcdiff.adjoint."
    elif text:
        cause = f"The text of {code.co_filename} is not the code that `{code.co_name}` runs."
        advice = "If the file was edited, reload its module or restart Python."
    else:
        cause = f"`{code.co_name}` has no source: {code.co_filename} is missing or is not text."
        advice = "Save it there in UTF-8, or give the function a rule with @srcdiff.adjoint."
    where = Location(code.co_filename, code.co_firstlineno, code.co_name)
    raise SourceUnavailableError(cause, advice, where)


def refresh(filename: str, module_globals: dict[str, Any]) -> None:
    """Make `linecache`, which error messages also quote, hold what the file does now."""
    linecache.checkcache(filename)
    loader = getattr(module_globals.get("__spec__"), "loader", None)
    if hasattr(loader, "get_data") and not os.path.exists(filename):
        # Left to itself, `linecache` takes a file in a zip for plain UTF-8, and ends a line at a
        # form feed.
        with suppress(OSError, ImportError):
            remember(filename, decode_source(loader.get_data(filename)))  # type: ignore[union-attr]


def remember(filename: str, text: str) -> None:
    """Give `linecache` the text of a file that it cannot read."""
    linecache.cache[filename] = len(text), None, io.StringIO(text).readlines(), filename


@lru_cache(maxsize=128)
def parse(text: str, filename: str) -> ParsedFile | None:
    parsed = ParsedFile(text, text.split("\n"), defaultdict(list), defaultdict(list), set())
    with ignoring_warnings():
        try:
            tree = ast.parse(text, filename)
            nodes = list(ast.walk(tree))
            module = compile_labelled(tree, filename, [n for n in nodes if type(n) is ast.Lambda])
        except (SyntaxError, ValueError):
            return None
    for code in nested_codes(module):
        own = [name for name in code.co_varnames if name.startswith(LABEL)]
        parsed.codes[own[0] if own else f"{code.co_name} {code.co_firstlineno}"].append(code)
    for node in nodes:
        if isinstance(node, Definition):
            parsed.definitions[first_line(node)].append(node)
        elif isinstance(node, ast.Nonlocal):
            parsed.nonlocals.update(node.names)
    return parsed


def compile_labelled(tree: ast.Module, filename: str, lambdas: list[ast.Lambda]) -> CodeType:
    """Each lambda gets one more parameter, whose name finds its code among those of its line."""
    for node in lambdas:
        node.args.kwonlyargs.append(ast.copy_location(ast.arg(label(node)), node))
        node.args.kw_defaults.append(None)
    module: CodeType = compile(tree, filename, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, True)
    for node in lambdas:
        del node.args.kwonlyargs[-1], node.args.kw_defaults[-1]
    return module


def label(node: Any) -> str:
    """The key of a definition in `ParsedFile.codes`."""
    if hasattr(node, "name"):
        return f"{node.name} {first_line(node)}"
    return f"{LABEL}{node.lineno}:{node.col_offset}>"


def nested_codes(code: CodeType) -> Iterator[CodeType]:
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield constant
            yield from nested_codes(constant)


def first_line(node: Any) -> int:
    decorators = getattr(node, "decorator_list", None)
    return int((decorators[0] if decorators else node).lineno)


def find_definition(code: CodeType, parsed: ParsedFile) -> Definition | None:
    candidates = parsed.definitions.get(code.co_firstlineno, [])
    return next((node for node in candidates if parsed.has_instructions(node, code)), None)


def rewritten_lines(code: CodeType, node: Definition) -> set[int]:
    """The lines of assertions that pytest has replaced with code of its own."""
    if not any("@pytest_ar" in each.co_names for each in (code, *nested_codes(code))):
        return set()
    return {
        line
        for child in ast.walk(node)
        if isinstance(child, ast.Assert)
        for line in range(child.lineno, (child.end_lineno or child.lineno) + 1)
    }


def instructions(code: CodeType, skipped: set[int], columns: bool) -> tuple[object, ...]:
    """What a code object does, and at which places, apart from how it was compiled."""
    kept = [
        (each, place)
        for each in dis.get_instructions(code)
        if (place := each.positions) and place.lineno not in skipped
        if each.opname not in INCIDENTAL
    ]
    offsets, found = [each.offset for each, _ in kept], []
    for instruction, place in kept:
        name, argument = instruction.opname, instruction.argval
        if isinstance(argument, CodeType):
            # A lambda or a comprehension is part of the expression that holds it.
            is_part = argument.co_name.startswith("<") and not skipped
            argument = instructions(argument, skipped, columns) if is_part else argument.co_name
        elif isinstance(argument, frozenset):
            argument = sorted(map(repr, argument))
        elif instruction.opcode in dis.hasjrel:
            argument = None if skipped else bisect_left(offsets, argument)
        elif instruction.opcode in dis.hasname:
            name = "NAME"
        if name.startswith(("NAME", "CALL", "KW_NAMES")):
            place = dis.Positions(place.end_lineno, None, None, place.end_col_offset)
        # Rewritten assertions move the jumps and the final return of the code around them.
        if not skipped or (argument is not None and "FAST" not in name):
            found.append((place if columns else None, name, repr(argument)))
    names = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    counts = code.co_posonlyargcount, code.co_argcount
    parameters = [name for name in names if not name.startswith(LABEL)]
    signature = parameters, counts, code.co_flags & (CO_VARARGS | CO_VARKEYWORDS)
    return code.co_name, signature, set(found) if skipped else found
