"""Find the syntax tree of a code object, and prove that it is the code that runs.

The text on file may have been edited since, or may belong to another lambda on the same line. So
it is compiled again, and the instructions are compared. Doubt means an error.
"""

from __future__ import annotations

import ast
import dis
import linecache
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from types import CodeType
from typing import Any

import gast

from srcdiff.errors import Location, SourceUnavailableError

Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
#: Instructions that vary with what else was compiled in the same unit, such as an import.
INCIDENTAL = ("PUSH_NULL", "NOP", "EXTENDED_ARG", "PRECALL", "NOT_TAKEN")


@dataclass(frozen=True)
class ParsedFile:
    lines: list[str]
    #: By first line, the code objects that the text compiles to and the definitions in it.
    codes: dict[int, list[CodeType]]
    definitions: dict[int, list[Definition]]
    #: The names that some function declares `nonlocal`.
    nonlocals: set[str]


def read(code: CodeType, module_globals: dict[str, Any] | None) -> tuple[Any, ParsedFile]:
    """The gast tree that `code` was compiled from, and its file."""
    for reload in (False, True):
        if reload:
            linecache.checkcache(code.co_filename)
        text = "".join(linecache.getlines(code.co_filename, module_globals))
        parsed = parse(text, code.co_filename)
        if parsed and (node := find_definition(code, parsed)):
            return gast.ast_to_gast(node), parsed
    if text and not code.co_filename.startswith("<"):
        cause = f"The text of {code.co_filename} is not the code that `{code.co_name}` runs."
        advice = "If the file was edited, reload its module or restart Python."
    else:
        cause = f"`{code.co_name}` has no source: it was made by `exec` or typed at a prompt."
        advice = "Define it in a file or a notebook cell, or give it a rule with @srcdiff.adjoint."
    where = Location(code.co_filename, code.co_firstlineno, code.co_name)
    raise SourceUnavailableError(cause, advice, where)


@lru_cache(maxsize=128)
def parse(text: str, filename: str) -> ParsedFile | None:
    with warnings.catch_warnings(action="ignore"):
        try:
            tree = ast.parse(text, filename)
            flags = ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
            module = compile(text, filename, "exec", flags, dont_inherit=True)
        except (SyntaxError, ValueError):
            return None
    parsed = ParsedFile(text.split("\n"), {}, {}, set())
    for code in nested_codes(module):
        parsed.codes.setdefault(code.co_firstlineno, []).append(code)
    for node in ast.walk(tree):
        if isinstance(node, Definition):
            parsed.definitions.setdefault(first_line(node), []).append(node)
        elif isinstance(node, ast.Nonlocal):
            parsed.nonlocals.update(node.names)
    return parsed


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
    matching = [node for node in candidates if compiles_to(node, code)]
    if not matching:
        return None
    # Of nested lambdas, the innermost one that holds all the instructions is the one.
    node = max(matching, key=lambda node: node.col_offset)
    skipped = rewritten_lines(code, node)
    wanted = instructions(code, skipped)
    twins = parsed.codes.get(code.co_firstlineno, [])
    return node if any(instructions(twin, skipped) == wanted for twin in twins) else None


def compiles_to(node: Any, code: CodeType) -> bool:
    """Whether a definition, from `ast` or `gast`, has the name and place of a code object."""
    if first_line(node) != code.co_firstlineno or getattr(node, "name", "<lambda>") != code.co_name:
        return False
    if code.co_name != "<lambda>":
        return True
    start = node.body.lineno, node.body.col_offset
    end = node.body.end_lineno, node.body.end_col_offset
    spans = [
        ((place.lineno, place.col_offset), (place.end_lineno, place.end_col_offset))
        for instruction in dis.get_instructions(code)
        if (place := instruction.positions) and place.end_col_offset
        if instruction.opname != "RETURN_VALUE"
    ]
    inside = all(start <= first and last <= end for first, last in spans)
    return inside and (not spans or max(last for _, last in spans) > start)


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


def instructions(code: CodeType, skipped: set[int]) -> tuple[object, ...]:
    """What a code object does, and at which places, apart from how it was compiled."""
    found: set[object] = set()
    for instruction in dis.get_instructions(code):
        place, name, argument = instruction.positions, instruction.opname, instruction.argval
        if place is None or place.lineno in skipped or name in INCIDENTAL:
            continue
        if isinstance(argument, CodeType):
            argument = argument.co_name
        elif isinstance(argument, frozenset):
            argument = sorted(map(repr, argument))
        elif instruction.opcode in dis.hasjrel:
            argument = None
        elif instruction.opcode in dis.hasname:
            name, place = "NAME", dis.Positions(place.end_lineno, None, None, place.end_col_offset)
        if name.startswith(("CALL", "KW_NAMES")):
            place = dis.Positions(place.end_lineno, None, None, place.end_col_offset)
        # Rewritten assertions move the jumps and the final return of the code around them.
        if not skipped or (argument is not None and "FAST" not in name):
            found.add((place, name, repr(argument)))
    parameters = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    return code.co_name, parameters, found
