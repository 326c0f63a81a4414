"""The one decision of what a call gets when an operand needs a derivative.

A rule comes first. A function without one is read from its source, if it is the user's or was
written for that. What the compiler cannot read goes to the tape, and anything else is refused.
"""

from __future__ import annotations

import ast
import collections
import inspect
import textwrap
from enum import Enum, auto
from types import CodeType, FunctionType
from typing import Any

from srcdiff.errors import SourceUnavailableError, SrcdiffError, UnsupportedError
from srcdiff.frontend.lower import lower
from srcdiff.rules.registry import RULES, Mode
from srcdiff.runtime.origins import origin_in, origin_of

#: The tape follows these standard modules like a user's code, since they call it or `math`.
CALLING_BACK = ("contextlib", "functools", "statistics")


class Treatment(Enum):
    #: The derivative is zero.
    CONSTANT = auto()
    #: A definition in terms of other functions takes the place of the call.
    COMPOSITE = auto()
    #: The call stays one operation, and its template gives the derivative.
    TEMPLATE = auto()
    INLINE = auto()
    TAPE = auto()
    REFUSE = auto()


def by_rule(function: Any, mode: Mode) -> Treatment:
    """What the registry offers for a function."""
    if RULES.is_constant(function):
        return Treatment.CONSTANT
    if RULES.composite(function, mode):
        return Treatment.COMPOSITE
    return Treatment.TEMPLATE if RULES.rule(function, mode) else Treatment.REFUSE


def by_source(
    function: FunctionType, may_tape: bool, learnt: SrcdiffError | None = None
) -> tuple[Treatment, SrcdiffError | None]:
    """What the compiler does with a function that it may read, and why it is not to inline it.

    `learnt` is an obstacle that showed only in an earlier attempt to inline the function.
    """
    if error := obstacle(function.__code__, function.__globals__) or learnt:
        return Treatment.TAPE if may_tape else Treatment.REFUSE, error
    return Treatment.INLINE, None


def is_readable(function: FunctionType) -> bool:
    """Whether the compiler may look at a function's source."""
    if function.__globals__ is vars(collections):
        # These hold nothing of their own, and exist to be the bases of the user's classes.
        return function.__qualname__.startswith(("UserList.", "UserDict."))
    return origin_in(function.__globals__) in ("user", "definition", "helper")


def is_followed(module: str) -> bool:
    """Whether the tape looks inside a module's Python functions."""
    return origin_of(module) not in ("library", "machinery") or module.startswith(CALLING_BACK)


def is_definition(function: Any) -> bool:
    return isinstance(function, FunctionType) and origin_in(function.__globals__) == "definition"


def yields_once(code: CodeType, module_globals: dict[str, Any]) -> bool:
    """Whether a generator can take its consumer's loop body in place of its one `yield`."""
    try:
        tree = ast.parse(textwrap.dedent(inspect.getsource(code)))
        construct = lower(code, module_globals).unsupported
    except (OSError, SyntaxError, SourceUnavailableError):
        return False
    nodes = list(ast.walk(tree))
    yields = [node for node in nodes if isinstance(node, (ast.Yield, ast.YieldFrom))]
    statements = [node.value for node in nodes if isinstance(node, ast.Expr)]
    is_plain = len(yields) == 1 and type(yields[0]) is ast.Yield and yields[0] in statements
    has_handlers = any(isinstance(node, (ast.Try, ast.TryStar, ast.With)) for node in nodes)
    return is_plain and not has_handlers and bool(construct and construct.construct == "`yield`")


def obstacle(code: CodeType, module_globals: dict[str, Any]) -> SrcdiffError | None:
    """Why a function cannot be compiled, if it cannot."""
    try:
        found = lower(code, module_globals).unsupported
    except SourceUnavailableError as error:
        return error
    # Generators of our own yield once in their text, and only as a statement.
    if found is None or origin_in(module_globals) == "definition":
        return None
    return UnsupportedError(
        f"`{code.co_name}` uses {found.construct}, which srcdiff cannot compile, and it is given "
        "a value that needs a derivative.",
        "Rewrite it without that, or give the function a rule with @srcdiff.adjoint.",
        found.where,
    )
