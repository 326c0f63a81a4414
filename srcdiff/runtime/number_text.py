"""Follow the text of a number that needs a derivative, so that parsing it again is an error.

A number that is read back from text or from a file would pass for a constant, and its derivative
for zero. Printing and logging such text is harmless, and is not followed.
"""

from __future__ import annotations

import io
import numbers
import os
from collections.abc import Iterator, Mapping, MutableMapping
from typing import Any

import numpy as np

from srcdiff.errors import Location, UnsupportedError, running_location
from srcdiff.runtime import trees


class Spelled(str):
    """Text that was made from a number which needs a derivative."""


class SpelledBytes(bytes):
    """Such text, encoded."""


def parsing_error(where: Location | None = None) -> UnsupportedError:
    return UnsupportedError(
        "A value that needs a derivative is turned into text or written to a file, and this may "
        "read it back as a constant.",
        "Pass the number itself, or spell srcdiff.stop_gradient(...) of it if it is meant to be "
        "a constant. To round it, use round.",
        where or running_location(),
    ).final()


def leaves(value: Any) -> Iterator[Any]:
    found: list[Any] = []
    trees.map_leaves(found.append, value)
    return iter(found)


def has_fractions(value: Any) -> bool:
    return any(
        trees.is_inexact(leaf)
        or (isinstance(leaf, numbers.Number) and not isinstance(leaf, numbers.Integral))
        or (hasattr(type(leaf), "__array__") and not isinstance(leaf, (np.ndarray, np.generic)))
        for leaf in leaves(value)
    )


def is_spelled(value: Any) -> bool:
    return any(isinstance(leaf, (Spelled, SpelledBytes)) for leaf in leaves(value))


def as_spelled(value: Any) -> Any:
    if type(value) in (list, tuple):
        return type(value)(map(as_spelled, value))
    wrappers: dict[type, type] = {str: Spelled, bytes: SpelledBytes}
    return wrappers[type(value)](value) if type(value) in wrappers else value


def text_of(text: Any, operands: Any) -> Any:
    """`text`, which was made from `operands`."""
    return as_spelled(text) if has_fractions(operands) or is_spelled(operands) else text


def is_store(value: Any) -> bool:
    """Whether a mapping may keep text in a form of its own, as `os.environ` does."""
    return isinstance(value, MutableMapping) and not isinstance(value, dict)


def file_key(value: Any) -> object:
    """What tells one file from another. `np.save` may add a suffix, so that does not count."""
    name = getattr(value, "name", None) if isinstance(value, io.IOBase) else value
    if isinstance(name, (str, os.PathLike)) and not isinstance(name, Spelled):
        return os.path.abspath(name).removesuffix(".npy").removesuffix(".npz")
    return id(value) if is_store(value) else value if isinstance(value, io.IOBase) else None


class Spills:
    """The files that such text, or such numbers, have been written to during one call."""

    def __init__(self) -> None:
        self.files: set[object] = set()

    def written(self, target: Any) -> None:
        self.files |= {file_key(target)} - {None}

    def result(self, result: Any, operands: tuple[Any, ...], may_parse: bool) -> Any:
        """The `result` of a call. Unless it `may_parse`, the callee does its own checking."""
        has_text = is_spelled(operands)
        reads_file = bool(self.files) and any(file_key(each) in self.files for each in operands)
        is_parsed = has_fractions(result) or (reads_file and isinstance(result, Mapping))
        if is_parsed and (reads_file or (has_text and may_parse)):
            raise parsing_error()
        if has_text:
            for each in (result, *operands):
                if is_store(each) or isinstance(each, (io.IOBase, os.PathLike)):
                    self.written(each)
        return as_spelled(result) if reads_file or (has_text and may_parse) else result

    def before_program(self, operands: tuple[Any, ...]) -> None:
        """Another program may compute anything from its command line, or from those files."""
        if self.files or is_spelled(operands):
            raise parsing_error()
