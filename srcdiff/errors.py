"""The errors that srcdiff raises, and how they point at the user's code."""

from __future__ import annotations

import importlib
import linecache
import os
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby, islice
from types import CodeType, FrameType
from typing import Any, Self

#: The global of a generated module that maps its line numbers to the user's lines.
ORIGINS = "__origins__"
#: Likewise, the types of the variables that each line assigns.
TYPES = "__types__"
#: The last constant of the code that the tape runs in place of a function's own.
HOOKED = object()


@dataclass(frozen=True)
class Location:
    """A stretch of one line. Columns count UTF-8 bytes, as in Python's syntax trees."""

    filename: str
    line: int
    function: str
    column: int = 0
    end_column: int | None = None
    #: The first line of the enclosing statement, which comments in generated code quote.
    statement: str = ""
    #: The call that led here, if the compiler has inlined it.
    caller: Location | None = field(default=None, compare=False, repr=False)

    def called_from(self, caller: Location) -> Location:
        stretch = self.filename, self.line, self.function, self.column, self.end_column
        return Location(*stretch, self.statement, caller)

    def outwards(self) -> Iterator[Location]:
        """This place, and each call that led to it."""
        where: Location | None = self
        while where:
            yield where
            where = where.caller

    def excerpt(self) -> str:
        """The line, with carets under the stretch."""
        raw = linecache.getline(self.filename, self.line).rstrip().encode()
        text = raw.decode().lstrip()
        if not text:
            return ""
        before = raw[: self.column].decode(errors="ignore").lstrip()
        marked = raw[self.column : self.end_column].decode(errors="ignore").strip()
        return f"    {text}\n    {' ' * len(before)}{'^' * max(len(marked), 1)}\n"


class SrcdiffError(Exception):
    """The base of all of srcdiff's errors: a cause, a way forward and the user's line.

    >>> try:
    ...     srcdiff.grad(lambda x: [x])(1.0)
    ... except SrcdiffError as error:
    ...     print(error.cause)
    A gradient needs a real scalar result, but the function returns a list.
    """

    #: Whether the tape would refuse too, so that there is no use in falling back on it.
    is_final = False
    #: The lines of differentiated code that were running when it was made, the innermost first.
    running: tuple[Location, ...] = ()

    def __init__(self, cause: str, advice: str = "", where: Location | None = None) -> None:
        super().__init__(cause, advice, where)
        self.cause = cause
        self.advice = advice
        self.where = where
        self.running = tuple(running_locations())

    def at(self, where: Location | None) -> Self:
        """This error, placed at `where` unless it already has a place."""
        if self.where:
            return self
        placed = type(self)(self.cause, self.advice, where)
        return placed.final() if self.is_final else placed

    def final(self) -> Self:
        self.is_final = True
        return self

    def chain(self) -> str:
        """The calls that lead to the error, if they cross from one file into another."""
        inlined = self.where.outwards() if self.where else ()
        places = [each for each in (*inlined, *self.running) if each.line]
        if self.where in self.running:
            places = list(self.running[self.running.index(self.where) :])
        if len({each.filename for each in places}) < 2:
            return ""
        text = "\n\nThe calls that lead there:\n"
        lines = ((each.filename, each.line, each.function) for each in reversed(places))
        for (filename, line, function), _ in groupby(lines):
            source = linecache.getline(filename, line).strip()
            text += f'  File "{filename}", line {line}, in {function}\n'
            text += source and f"    {source}\n"
        return text

    def __reduce__(self) -> Any:
        # By name, since that module imports this one.
        return importlib.import_module("srcdiff.driver.pickling").describe_error(self)

    def __str__(self) -> str:
        heading = ""
        if self.where:
            place = f"{os.path.basename(self.where.filename)}:{self.where.line}"
            heading = f"{place}: cannot differentiate `{self.where.function}`\n"
            heading += self.where.excerpt()
        return (f"{heading}{self.cause}\n{self.advice}".rstrip() + self.chain()).rstrip()


class UnsupportedError(SrcdiffError):
    """The code does something to a differentiated value that srcdiff cannot follow.

    >>> from fractions import Fraction
    >>> srcdiff.grad(lambda x: float(Fraction(x)))(0.5)
    Traceback (most recent call last):
    srcdiff.errors.UnsupportedError: ... `Fraction` is given a value that needs a derivative...
    """


class SourceUnavailableError(SrcdiffError):
    """A function's source is missing, or is not the code that is running.

    >>> srcdiff.grad(eval("lambda x: x * x"), engine="source")(3.0)
    Traceback (most recent call last):
    srcdiff.errors.SourceUnavailableError: ... `<lambda>` has no source...
    """


class ReverseNotImplementedError(SrcdiffError, NotImplementedError):
    """A function, or one way of calling it, has no adjoint template.

    >>> srcdiff.grad(lambda x: np.frombuffer(x)[0])(np.ones(2))
    Traceback (most recent call last):
    srcdiff.errors.ReverseNotImplementedError: ... `np.frombuffer` ...
    """


class ForwardNotImplementedError(SrcdiffError, NotImplementedError):
    """A function, or one way of calling it, has no tangent template.

    >>> srcdiff.tangent(lambda x: np.frombuffer(x)[0])(np.ones(2), np.ones(2))
    Traceback (most recent call last):
    srcdiff.errors.ForwardNotImplementedError: ... `np.frombuffer` ...
    """


class NonFiniteError(SrcdiffError, FloatingPointError):
    """Under `check_finite`, a derivative is NaN or infinite.

    >>> srcdiff.grad(lambda x: x**0.5, check_finite=True)(0.0)
    Traceback (most recent call last):
    srcdiff.errors.NonFiniteError: ...
    """


class ArgumentError(SrcdiffError, TypeError, ValueError):
    """A bad `wrt`, a non-scalar result under `grad`, or a tangent or seed of the wrong shape.

    >>> srcdiff.grad(lambda x: x, wrt="y")
    Traceback (most recent call last):
    srcdiff.errors.ArgumentError: `wrt='y'` names no parameter of `<lambda>(x)`...
    """


class InternalError(SrcdiffError):
    """srcdiff itself crashed. This is a bug to report, and says nothing about the user's code.

    >>> issubclass(InternalError, UnsupportedError)
    False
    """


class TapeFallbackWarning(UserWarning):
    """A call could not be compiled, and is differentiated by the slower tape.

    >>> import warnings
    >>> with warnings.catch_warnings(action="ignore", category=TapeFallbackWarning):
    ...     srcdiff.grad(eval("lambda x: x * x"))(3.0)
    6.0
    """


class JitFallbackWarning(UserWarning):
    """Under `jit=True`, a line has no machine code, and runs as Python on each trip of a loop.

    >>> issubclass(JitFallbackWarning, UserWarning)
    True
    """


@dataclass(frozen=True)
class PythonLine:
    """A place in a loop that `jit=True` leaves to Python."""

    where: Location | None
    reason: str
    #: Whether it slows the derivative enough for a `JitFallbackWarning`.
    warns: bool


class GaveUp(UnsupportedError):
    """What `jit=True` assumed does not hold on this call, which starts again as Python.

    Users see its `refusal` instead, and only if it is too late for that.
    """

    #: The kernel's line, counted from its `def`.
    line = 0
    #: Whether the kernel had done anything that must not be repeated.
    has_acted = False

    def refusal(self, where: Location | None) -> UnsupportedError:
        late = (
            "It is too late to start again in Python: the function has printed, drawn random "
            "numbers or changed outside state, or its pullback is running."
        )
        return UnsupportedError(f"{self.cause} {late}", self.advice, self.where or where)


def running_location() -> Location | None:
    """The user's line that the innermost running generated function is working on."""
    frame: FrameType | None = sys._getframe(1)
    while frame is not None:
        where: Location | None = frame.f_globals.get(ORIGINS, {}).get(frame.f_lineno)
        if where is not None:
            return where
        frame = frame.f_back
    return None


def running_locations() -> Iterator[Location]:
    """The user's line in each frame of generated or taped code, and the inlined calls between."""
    frame: FrameType | None = sys._getframe(1)
    while frame is not None:
        if ORIGINS in frame.f_globals:
            where = frame.f_globals[ORIGINS].get(frame.f_lineno)
            yield from where.outwards() if where else ()
        elif frame.f_code.co_consts and frame.f_code.co_consts[-1] is HOOKED:
            if frame.f_globals.get("__name__", "").partition(".")[0] != __package__:
                yield location_at(frame.f_code, frame.f_lasti)
        frame = frame.f_back


def location_at(code: CodeType, offset: int) -> Location:
    line, last, start, end = next(islice(code.co_positions(), offset // 2, None))
    end = end if last == line else None
    return Location(code.co_filename, line or code.co_firstlineno, code.co_name, start or 0, end)


def search_refusal(where: Location | None) -> UnsupportedError:
    """The error for a bisection or its like, whose test is at `where`."""
    return UnsupportedError(
        "This test steers a search, such as a bisection. Its answer depends on the input only "
        "through comparisons, so the derivative of these steps is not that of the answer.",
        "Decorate the solver with @srcdiff.implicit(residual), or end it with a Newton step (two "
        "for a second derivative). If the answer is meant as a constant, pass the search its "
        "inputs through srcdiff.stop_gradient.",
        where,
    ).final()


def describe(function: object) -> str:
    """A callable's name as a user would write it."""
    name = getattr(function, "__qualname__", None) or getattr(function, "__name__", None)
    if not isinstance(name, str):
        return f"{type(function).__name__} object"
    module = getattr(function, "__module__", None) or ""
    public = [part for part in module.split(".") if not part.startswith("_")]
    if public and public[0] in ("numpy", "scipy", "math"):
        dotted = importable_name(function) or ".".join([*public, name])
        return dotted.replace("numpy.", "np.", 1)
    return name.rpartition("<locals>.")[2]


def importable_name(function: object) -> str | None:
    """The shortest dotted name that leads to a callable, if any does."""
    name = getattr(function, "__qualname__", None) or getattr(function, "__name__", None)
    module = getattr(function, "__module__", None)
    if module is None and type(function).__name__ == "ufunc":
        module = "scipy.special"
    if not (isinstance(name, str) and isinstance(module, str)):
        return None
    parts = module.split(".")
    for home in (".".join(parts[:end]) for end in range(1, len(parts) + 1)):
        first, *rest = name.split(".")
        found = getattr(sys.modules.get(home), "__dict__", {}).get(first)
        for attribute in rest:
            found = getattr(found, attribute, None)
        if found is function:
            return f"{home}.{name}"
    return None
