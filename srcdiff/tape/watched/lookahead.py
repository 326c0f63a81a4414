"""Whether running code goes on to parse the text that it is making.

Directly under `with Tape()`, no hook sees `float(text)` or `eval(text)`. So the text is traced
ahead through the bytecode, to the end of the block: into the expressions around it, the variables
that take those, the files that it is written to, and the caller that it is returned to.
"""

from __future__ import annotations

import dis
from functools import lru_cache
from types import CodeType, FrameType

PARSERS = {"float", "complex", "float32", "float64", "longdouble", "astype", "Decimal", "Fraction"}
PARSERS |= {"eval", "exec", "compile", "literal_eval", "loads", "fromstring", "loadtxt", "atof"}
PARSERS |= {"matrix", "read_string"}
WRITERS = {"write", "writelines", "write_text", "writerow", "writerows", "tofile", "dump"}
WRITERS |= {"save", "savetxt", "savez", "savez_compressed"}
LOADERS = {"load", "loadtxt", "genfromtxt", "fromfile", "reader", "DictReader", "read_csv"}
LOADERS |= {"read", "readline", "readlines", "read_text"}
RETURNED = "return"
#: The line and column at which an expression starts, and those at which it ends.
Span = tuple[tuple[int, int], tuple[int, int]]


def reader_ahead(frame: FrameType | None, block: tuple[CodeType, int] | None) -> str | None:
    """The name of the function that will parse what a frame's current instruction gives.

    `block` is the code and line of the `with` statement after which that no longer matters.
    """
    while frame:
        opening = block[1] if block and block[0] is frame.f_code else None
        if (found := fate(frame.f_code, frame.f_lasti, opening)) != RETURNED:
            return found
        frame = frame.f_back
    return None


def span_of(instruction: dis.Instruction) -> Span | None:
    first, last, start, end = instruction.positions or (None,) * 4
    if first is None or last is None or start is None or end is None:
        return None
    return (first, start), (last, end)


def holds(outer: Span, inner: Span) -> bool:
    return outer[0] <= inner[0] and inner[1] <= outer[1]


def names_of(instruction: dis.Instruction) -> list[str]:
    """The names that an instruction loads or stores. Some do two things at once."""
    value = instruction.argval
    is_variable = any(kind in instruction.opname for kind in ("FAST", "NAME", "GLOBAL", "DEREF"))
    return [*value] if is_variable and type(value) is tuple else [value] * is_variable


def argument_of(code: CodeType, instruction: dis.Instruction) -> object:
    """Python 3.11 does not look up the keywords of a call."""
    is_keywords = instruction.opname == "KW_NAMES"
    return code.co_consts[instruction.arg or 0] if is_keywords else instruction.argval


@lru_cache(maxsize=1024)
def fate(code: CodeType, offset: int, opening: int | None) -> str | None:
    """The name of a reader that gets the value made at `offset`, or RETURNED, or None."""
    steps = [(each, span) for each in dis.get_instructions(code) if (span := span_of(each))]
    start = sum(each.offset <= offset for each, _ in steps) - 1
    if start < 0:
        return None
    # A block ends with a call of `__exit__`, which counts as being on its first line.
    exits = [i for i, (x, at) in enumerate(steps) if (x.opname, at[0][0]) == ("CALL", opening)]
    end = exits[-1] if exits and exits[-1] > start else len(steps)
    texts, variables = [steps[start][1]], set[str]()
    is_on_top, is_written, outcome = True, False, None
    for place, (each, span) in list(enumerate(steps))[start:end]:
        name, names = each.opname, names_of(each)
        if name.startswith(("UNPACK", "COPY", "SWAP", "POP_TOP")):
            continue
        if name.startswith("STORE") and names:
            stored, *names = names
            variables = variables | {stored} if is_on_top else variables - {stored}
            if "LOAD" not in name:
                # More targets may follow, as in `a, b = text.split()`.
                variables |= set(names) if is_on_top else set()
                continue
        if "LOAD" in name and not variables.isdisjoint(names):
            texts.append(span)
        if name == "RETURN_VALUE" and is_on_top:
            outcome = RETURNED
        is_on_top = any(holds(span, text) for text in texts)
        if name.startswith("CALL") and (is_on_top or is_written):
            callee = callee_of(steps[:place], span)
            inside = [argument_of(code, step) for step, at in steps[:place] if holds(span, at)]
            if callee in ("map", "array", "asarray") and ("float" in inside or "complex" in inside):
                callee = "float"
            elif callee == "print" and any(type(x) is tuple and "file" in x for x in inside):
                callee = "write"
            is_parsed = is_on_top and callee in PARSERS and span != texts[0]
            if is_parsed or (is_written and callee in LOADERS):
                return callee
            is_written |= is_on_top and callee in WRITERS
    return outcome


def callee_of(before: list[tuple[dis.Instruction, Span]], call: Span) -> str | None:
    """The name that ends the longest expression with which a call starts."""
    inside = ((each, span) for each, span in before if span[0] == call[0] and span[1] < call[1])
    loads = [(span[1], each.argval) for each, span in inside if each.opname.startswith("LOAD")]
    name = max(loads, key=lambda load: load[0])[1] if loads else None
    return name if isinstance(name, str) else None
