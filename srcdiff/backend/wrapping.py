"""Break long lines of generated code after commas, or else between the terms of a sum."""

from __future__ import annotations

import io
import re
import tokenize

WIDTH = 100


def wrapped(text: str) -> list[str]:
    """One line of Python, as several of at most `WIDTH` characters where it has commas to spare."""
    if len(text) <= WIDTH:
        return [text]
    code = text.lstrip()
    margin = text.removesuffix(code)
    if code.startswith("#"):
        room = max(WIDTH - len(margin), WIDTH // 2)
        return [text if len(code) <= room else f"{margin}{code[: room - 3]}..."]
    lines = filled(margin, code, breaks(code, ","))
    assignment = re.fullmatch(r"([\w\[\], ]+ [-+]?= )([^=\"']+)", code)
    if assignment and max(map(len, lines)) > WIDTH:
        code = f"{assignment[1]}({assignment[2]})"
        terms = filled(margin, code, breaks(code, ",+-"))
        return terms if max(map(len, terms)) <= WIDTH else lines
    return lines


def filled(margin: str, code: str, places: list[int]) -> list[str]:
    lines: list[str] = []
    start = last = 0
    for end in [*places, len(code)]:
        indent = margin + "    " * bool(lines)
        if len(indent) + end - start > WIDTH and last > start:
            lines.append(indent + code[start:last].strip())
            start = last
        last = end
    return [*lines, margin + "    " * bool(lines) + code[start:].strip()]


def breaks(code: str, marks: str) -> list[int]:
    """The places after commas and before signs that are inside brackets, but not in an index."""
    found = []
    brackets: list[str] = []
    for token in tokenize.generate_tokens(io.StringIO(code).readline):
        if token.string in ("(", "[", "{"):
            is_display = token.string == "[" and code[token.start[1] - 1] in "( "
            brackets.append("(" if is_display and not brackets[1:] else token.string)
        elif token.string in (")", "]", "}"):
            brackets.pop()
        elif token.string in list(marks) and brackets and brackets[-1] != "[":
            if token.string == ",":
                found.append(token.end[1])
            elif len(brackets) <= 2 and code[token.end[1]] == " ":
                found.append(token.start[1])
    return found
