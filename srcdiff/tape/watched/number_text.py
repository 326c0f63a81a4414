"""Watched numbers that are spelled out as text or into a file, and then read back.

Printing must work, so a text cannot be refused when it is made, and Python gives no way to follow
one through slices, joins and files. Instead each recorder remembers the numbers that were spelled.
A call that reads one of them from a text gives a result whose derivative raises, if it is needed.

This module has no `from __future__`, which the code that it evaluates for a user would inherit.
"""

import inspect
import io
import math
import operator
import os
import re
import sys
import time
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from srcdiff.errors import UnsupportedError
from srcdiff.ops import library
from srcdiff.runtime import trees
from srcdiff.runtime.number_text import Spelled, SpelledBytes, as_spelled
from srcdiff.tape import bytecode
from srcdiff.tape.watched import lookahead, memory, nesting, refusals
from srcdiff.tape.watched.values import SPELLED, WATCHED, Key, users_frame, users_location

NUMBER = re.compile(r"(?<![\w.])(?=\.?\d)(\d*)\.?(\d*)(?:[eE]([-+]?\d{1,3}))?")
#: How the names of functions begin that make numbers or code from a text or a file,
READERS = (
    *("load", "from", "genfrom", "read", "memmap", "literal_eval", "parse", "atof", "decode"),
    *("Decimal", "Fraction", "DictReader", "eval", "exec", "compile"),
)
#: and of those that write numbers to one.
WRITERS = ("save", "dump", "tofile")
#: NumPy prints only a few entries of an array that is larger.
SUMMARISED = 1000
#: A file's time of modification comes from a coarse clock.
TICK = 0.02


@dataclass
class Spellings:
    """What one recorder has seen spelled."""

    since: float = field(default_factory=time.time)
    magnitudes: list[float] = field(default_factory=list)
    tags: list[Any] = field(default_factory=list)
    #: By identity, each text that is all of one number, beside that number.
    whole: dict[int, tuple[str, Any]] = field(default_factory=dict)
    #: Whether a library wrote a file, in a format that may not be text.
    has_saved: bool = False


def is_spelling(text: str, magnitudes: list[float]) -> bool:
    """Whether a text holds one of some sorted numbers to about five digits. Fewer is rounding."""
    for match in NUMBER.finditer(text):
        number, last_place = float(match[0]), float(f"1e{int(match[3] or 0) - len(match[2])}")
        slack = min(last_place / 2, 5e-5 * number + 5e-7) + 2e-7 * number
        place = bisect_left(magnitudes, number - slack)
        if place < len(magnitudes) and magnitudes[place] <= number + slack:
            return True
    return False


def magnitudes_of(data: Any) -> list[float]:
    parts = np.abs([np.real(data), np.imag(data)] if np.iscomplexobj(data) else data, dtype=float)
    return list(filter(math.isfinite, np.ravel(parts).tolist()))


def note(item: Any, text: str | None = None) -> list[Spellings]:
    """Remember that a watched value has been spelled, as `text` if that is known."""
    if not memory.is_followed(item):
        return []
    if text is None:
        magnitudes = magnitudes_of(item.raw)
    else:
        # A format may scale a number, as `%` does, or put commas between its digits.
        found = NUMBER.finditer(text.replace(",", "") if np.ndim(item.raw) == 0 else text)
        own = [] if np.size(item.raw) > SUMMARISED else sorted(magnitudes_of(item.raw))
        magnitudes = [
            float(match[0])
            for match in found
            if not own or len((match[1] + match[2]).lstrip("0")) > 4 or is_spelling(match[0], own)
        ]
    if not magnitudes:
        return []
    frame, records = users_frame(), []
    is_unhooked = frame is not None and not bytecode.is_hooked(frame.f_code)
    for key, tag in memory.current(item).tags.items():
        if key.recording:
            if is_unhooked and (name := lookahead.reader_ahead(frame, key.recorder.block)):
                raise refusals.remembered(read_back(name))
            records.append(record := SPELLED.setdefault(key, Spellings()))
            record.magnitudes += magnitudes
            record.tags.append(tag)
    return records


def spell(function: Callable[..., str], item: Any, *form: str) -> str:
    """`str`, `repr` or `format` of a watched value."""
    text = function(item.raw, *form)
    for record in note(item, text):
        if isinstance(item.raw, float) and not any(form):
            record.whole[id(text)] = text, item
    return text


def note_call(function: Any, operands: Sequence[Any], result: Any) -> None:
    """Follow a library call on watched values, whose result can hold no derivative."""
    name = library.name_of(function)
    kind = result.dtype.kind if isinstance(result, (np.ndarray, np.generic)) else ""
    is_bits = kind not in "fc" and name in ("view", "getfield", "frombuffer", "ndarray")
    if is_bits or type(result) is bytes:
        raise UnsupportedError(
            f"`{name}` gives the bits of a watched value, which would lose its derivative.",
            "Keep it a floating number. For a constant, use srcdiff.stop_gradient.",
            users_location(),
        )
    is_saved = result is None and name.startswith(WRITERS)
    if is_saved or kind in ("U", "S", "T") or isinstance(result, str):
        for _, leaf in nesting.leaves(tuple(operands)):
            for record in note(leaf):
                record.has_saved |= is_saved


def write(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Call a function such as `json.dumps`, which takes only true floats, on plain values."""

    def spelled(leaf: Any) -> Any:
        note(leaf)
        return leaf.raw if type(leaf) in WATCHED else leaf

    if args and nesting.holds_watched(args[0]):
        args = (nesting.mapped(spelled, args[0]), *args[1:])
    return function(*args, **kwargs)


def has_spelled(operand: Any) -> bool:
    if type(operand) in (list, tuple):
        return not {Spelled, SpelledBytes}.isdisjoint(map(type, operand))
    return type(operand) in (Spelled, SpelledBytes)


def admit(operands: Sequence[Any], keys: list[Key]) -> None:
    """Remember the numbers in the texts that compiled code has spelled, and passes to the tape."""
    for operand in operands:
        for text in texts_in(operand) if has_spelled(operand) else ():
            for key in keys:
                record = SPELLED.setdefault(key, Spellings())
                record.magnitudes += (float(match[0]) for match in NUMBER.finditer(text))


def marked(result: Any) -> Any:
    """The result of a taped call, with each spelled text in the form that compiled code follows."""
    if type(result) in (str, bytes):
        return as_spelled(result) if sources_of(None, (result,)) else result
    if type(result) is tuple:
        items = tuple(map(marked, result))
        return result if all(map(operator.is_, items, result)) else items
    # The caller may have another name for a container, so that is edited and not copied.
    for container in trees.containers(result).values():
        parts = {} if isinstance(container, tuple) else trees.children(container) or {}
        texts = {key: part for key, part in parts.items() if type(part) in (str, bytes)}
        trees.fill(container, {k: new for k, x in texts.items() if (new := marked(x)) is not x})
    return result


def is_reader(function: Any) -> bool:
    return library.name_of(function).startswith(READERS)


def texts_in(operand: Any) -> Iterator[str]:
    if isinstance(operand, (np.ndarray, np.generic)):
        if operand.dtype.kind in "UST":
            yield " ".join(map(str, np.ravel(operand).astype(object)))
    elif isinstance(operand, str):
        # What stands in the code as a literal was never spelled by it.
        frame = users_frame()
        if not (frame and any(operand is each for each in frame.f_code.co_consts)):
            yield operand
    elif isinstance(operand, (bytes, bytearray)):
        yield operand.decode("latin-1")
    elif isinstance(operand, (list, tuple)) and not nesting.holds_only_numbers(operand):
        for item in operand:
            yield from texts_in(item)


def file_holds(operand: Any, record: Spellings) -> bool:
    """Whether an operand is a file, or the name of one, into which numbers were spelled."""
    if isinstance(operand, (io.StringIO, io.BytesIO)):
        contents = operand.getvalue()
    else:
        path = getattr(operand, "name", None) if isinstance(operand, io.IOBase) else operand
        if not (isinstance(path, (str, os.PathLike)) and os.path.isfile(path)):
            return False
        if os.path.getmtime(path) < record.since - TICK:
            return False
        contents = b""
        with suppress(OSError), open(path, "rb") as file:
            contents = file.read()
    return record.has_saved or any(is_spelling(x, record.magnitudes) for x in texts_in(contents))


def sources_of(function: Any, operands: Sequence[Any]) -> dict[Any, list[Any]]:
    """For each recorder whose numbers a call may read, the tags of those."""
    found, texts = {}, list(texts_in(tuple(operands)))
    files = operands if is_reader(function) else ()
    for key, record in list(SPELLED.items()) if texts or files else ():
        record.magnitudes.sort()
        if key.recording and (
            any(is_spelling(text, record.magnitudes) for text in texts)
            or any(file_holds(operand, record) for operand in files)
        ):
            found[key] = list(record.tags)
    return found


def number_spelled_as(text: Any) -> Any:
    """The watched number of which `text` is the very spelling, or None."""
    entries = (record.whole.get(id(text)) for record in list(SPELLED.values()))
    return next((entry[1] for entry in entries if entry), None)


def read(function: Any, call: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """`call(*args, **kwargs)`, which carries out a library's `function`."""
    sources = SPELLED and sources_of(function, (*args, *kwargs.values()))
    result = call(*args, **kwargs)
    if not sources:
        return result
    error = read_back(library.name_for(function))
    if any(trees.is_inexact(leaf) for _, leaf in nesting.leaves(result)):
        return refusals.deferred(error, sources, result)
    if is_reader(function) and not isinstance(result, (str, bytes, int)):
        raise error
    return result


def evaluate(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    """`eval`, `exec` or `compile`, with the variables of the frame that calls this."""
    if sources_of(function, (*args[:1], kwargs.get("source"))):
        raise read_back(function.__name__)
    if function is compile or (args[1:2] or [kwargs.get("globals")])[0] is not None:
        return function(*args, **kwargs)
    frame = sys._getframe(1)
    variables = (args[2:] or [kwargs.get("locals")])[0]
    if variables is None:
        is_function = frame.f_code.co_flags & inspect.CO_OPTIMIZED
        variables = frame.f_locals
        # From Python 3.13, those of a function write through, which `exec` itself does not.
        variables = dict(variables) if is_function and type(variables) is not dict else variables
    return function(args[0], frame.f_globals, variables)


def require_unspelled(item: Any) -> None:
    """NumPy parses a text that is stored in an array of numbers."""
    if sources_of(None, (item,)):
        raise read_back("a[...] = text")


def read_back(name: str) -> UnsupportedError:
    return UnsupportedError(
        f"`{name}` reads a number that was written out from a watched value, and a text or a file "
        "holds no derivative.",
        "Pass the number itself. For a constant, write out srcdiff.stop_gradient of it.",
        users_location(),
    )
