"""Break long lines of generated code after commas."""

from __future__ import annotations

import io
import tokenize

WIDTH = 100


def wrapped(text: str) -> list[str]:
    """One line of Python, as several of at most `WIDTH` characters where it has commas to spare."""
    if len(text) <= WIDTH:
        return [text]
    code = text.lstrip()
    margin, start, last = text.removesuffix(code), 0, 0
    if code.startswith("#"):
        room = max(WIDTH - len(margin), WIDTH // 2)
        return [text if len(code) <= room else f"{margin}{code[: room - 3]}..."]
    lines: list[str] = []
    for end in [*breaks(code), len(code)]:
        indent = margin + "    " * bool(lines)
        if len(indent) + end - start > WIDTH and last > start:
            lines.append(indent + code[start:last].strip())
            start = last
        last = end
    return [*lines, margin + "    " * bool(lines) + code[start:].strip()]


def breaks(code: str) -> list[int]:
    """The places after commas that are inside brackets, but not inside an index."""
    found, brackets = [], []
    for token in tokenize.generate_tokens(io.StringIO(code).readline):
        if token.string in ("(", "[", "{"):
            brackets.append(token.string)
        elif token.string in (")", "]", "}"):
            brackets.pop()
        elif token.string == "," and brackets and brackets[-1] != "[":
            found.append(token.end[1])
    return found
