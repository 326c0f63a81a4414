"""The errors that srcdiff raises, and how they point at the user's code."""

from __future__ import annotations

import importlib
import linecache
import os
import sys
from dataclasses import dataclass
from types import FrameType
from typing import Any, Self

#: The global of a generated module that maps its line numbers to the user's lines.
ORIGINS = "__origins__"
#: Likewise, the types of the variables that each line assigns.
TYPES = "__types__"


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

    def __init__(self, cause: str, advice: str = "", where: Location | None = None) -> None:
        super().__init__(cause, advice, where)
        self.cause = cause
        self.advice = advice
        self.where = where

    def at(self, where: Location | None) -> Self:
        """This error, placed at `where` unless it already has a place."""
        return self if self.where else type(self)(self.cause, self.advice, where)

    def __reduce__(self) -> Any:
        # By name, since that module imports this one.
        return importlib.import_module("srcdiff.driver.pickling").describe_error(self)

    def __str__(self) -> str:
        heading = ""
        if self.where:
            place = f"{os.path.basename(self.where.filename)}:{self.where.line}"
            heading = f"{place}: cannot differentiate `{self.where.function}`\n"
            heading += self.where.excerpt()
        return f"{heading}{self.cause}\n{self.advice}".rstrip()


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


def running_location() -> Location | None:
    """The user's line that the innermost running generated function is working on."""
    frame: FrameType | None = sys._getframe(1)
    while frame is not None:
        where: Location | None = frame.f_globals.get(ORIGINS, {}).get(frame.f_lineno)
        if where is not None:
            return where
        frame = frame.f_back
    return None


def search_refusal(where: Location | None) -> UnsupportedError:
    """The error for a bisection or its like, whose test is at `where`."""
    return UnsupportedError(
        "This test steers a search, such as a bisection. Its answer depends on the input only "
        "through comparisons, so the derivative of these steps is not that of the answer.",
        "Decorate the solver with @srcdiff.implicit(residual), or end it with a Newton step (two "
        "for a second derivative). If the answer is meant as a constant, pass the search its "
        "inputs through srcdiff.stop_gradient.",
        where,
    )


def describe(function: object) -> str:
    """A callable's name as a user would write it."""
    name = getattr(function, "__qualname__", None) or getattr(function, "__name__", None)
    if not isinstance(name, str):
        return f"{type(function).__name__} object"
    module = getattr(function, "__module__", None) or ""
    public = [part for part in module.split(".") if not part.startswith("_")]
    if public and public[0] in ("numpy", "scipy", "math"):
        return ".".join([*public, name]).replace("numpy.", "np.", 1)
    return name.rpartition("<locals>.")[2]
