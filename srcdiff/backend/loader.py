"""Run the text of a generated module, where debuggers and tracebacks can find it."""

from __future__ import annotations

import linecache
import os
import traceback
import weakref
from collections.abc import Callable
from itertools import count
from types import CodeType, FrameType, ModuleType
from typing import Any

from srcdiff.backend.printer import Module
from srcdiff.errors import ORIGINS, TYPES, Location, SrcdiffError

NOTE = "In the backward pass of "
_numbers = count(1)
#: By file name, the user's line behind each line of a module that is still in use.
_origins: dict[str, dict[int, Location]] = {}


def load(module: Module, name: str) -> dict[str, Any]:
    """The globals of the module, once it has run."""
    filename = f"<{name}-{next(_numbers)}>"
    # Without a time of modification, `linecache` never takes the entry for stale.
    linecache.cache[filename] = len(module.text), None, module.text.splitlines(True), filename
    _origins[filename] = module.origins
    origins = {line: users_location(where) for line, where in module.origins.items()}
    namespace = {**module.globals, "__name__": "generated", ORIGINS: origins}
    namespace[TYPES] = module.types
    # Whatever may still run the module's code, or show it, holds its globals.
    namespace["__lease__"] = lease = Lease()
    weakref.finalize(lease, forget, filename)
    exec(compile(module.text, filename, "exec", dont_inherit=True), namespace)
    return namespace


class Lease:
    """Held by a module's globals. When it is collected, the module's text is forgotten."""


def forget(filename: str) -> None:
    linecache.cache.pop(filename, None)
    del _origins[filename]


def users_location(where: Location) -> Location:
    """Map a line of generated code back to the user's, through every order of derivative."""
    while earlier := _origins.get(where.filename, {}).get(where.line):
        where = earlier
    return where


def note_reversed_line(error: BaseException) -> None:
    """If an exception comes from a backward pass, add a note that names the user's line."""
    notes = getattr(error, "__notes__", ())
    if isinstance(error, SrcdiffError) or any(str(note).startswith(NOTE) for note in notes):
        return
    for frame, line in reversed(list(traceback.walk_tb(error.__traceback__))):
        where = frame.f_globals.get(ORIGINS, {}).get(line)
        if where and is_backward(frame, line):
            place = f"`{where.function}`, reversing {os.path.basename(where.filename)}:{where.line}"
            error.add_note(f"{NOTE}{place}\n{where.excerpt()}".rstrip())
            return


def is_backward(frame: FrameType, line: int) -> bool:
    code = frame.f_code
    before = linecache.getlines(code.co_filename)[code.co_firstlineno : line]
    return any(text.lstrip().startswith("# Grad of: ") for text in before)


class LazyModule:
    """Passes for a generated module with `inspect`, and for its first function with `pdb`.

    It compiles only when they look, since `inspect.signature` asks for `__wrapped__` too.
    """

    def __init__(self, name: str, find_version: Callable[[], Any]) -> None:
        self.__name__, self.find_version = name, find_version

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return ModuleType

    @property
    def __file__(self) -> str:
        lines = self.version().text.splitlines(True)
        return next(name for name in reversed(list(_origins)) if linecache.getlines(name) == lines)

    @property
    def __code__(self) -> CodeType:
        code: CodeType = self.version().function.__code__
        return code

    @property
    def __globals__(self) -> Any:
        return self.version().function.__globals__

    def version(self) -> Any:
        try:
            return self.find_version()
        except SrcdiffError as error:
            raise OSError(f"`{self.__name__}` has no source to show yet.\n{error}") from None
