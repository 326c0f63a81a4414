"""The surface tree: Python with its sugar removed, before anything is known about types.

Operators are calls, and comprehensions, short circuits and `match` are loops and branches. Names
of locals are unique in their function; those that the compiler made start with `$`.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import Enum, auto
from types import CodeType
from typing import Any

from srcdiff.errors import Location


@dataclass(eq=False)
class Node:
    where: Location | None = field(default=None, kw_only=True)


class Expr(Node):
    pass


class Stmt(Node):
    pass


class Scope(Enum):
    LOCAL = auto()
    FREE = auto()
    GLOBAL = auto()


@dataclass(eq=False)
class Literal(Expr):
    value: Any


@dataclass(eq=False)
class Name(Expr):
    id: str
    scope: Scope = Scope.LOCAL


@dataclass(eq=False)
class Attribute(Expr):
    owner: Expr
    name: str


@dataclass(eq=False)
class Index(Expr):
    owner: Expr
    index: Expr


@dataclass(eq=False)
class Star(Expr):
    value: Expr


@dataclass(eq=False)
class Apply(Expr):
    callee: Expr
    args: list[Expr]
    #: The name is None for `**mapping`.
    keywords: list[tuple[str | None, Expr]] = field(default_factory=list)


@dataclass(eq=False)
class Display(Expr):
    """A tuple, list, set or slice; as a target, an unpacking."""

    cls: type
    items: list[Expr]


@dataclass(eq=False)
class DictDisplay(Expr):
    #: The key is None for `**mapping`.
    pairs: list[tuple[Expr | None, Expr]]


@dataclass(eq=False)
class Choice(Expr):
    test: Expr
    then: Expr
    otherwise: Expr


@dataclass(eq=False)
class Do(Expr):
    """Statements that run for an expression, and then its value."""

    body: list[Stmt]
    value: Expr


@dataclass(eq=False)
class Generator(Expr):
    """A generator expression: `start` runs at once, and `loops` when it is consumed."""

    start: list[Stmt]
    loops: list[Stmt]
    #: What the loops append each item to.
    sink: Name


@dataclass(eq=False)
class MakeFunction(Expr):
    code: CodeType
    defaults: list[Expr]
    keyword_defaults: dict[str, Expr]
    #: The variable behind each of `code.co_freevars`.
    captures: list[Name]


@dataclass(eq=False)
class Assign(Stmt):
    """With no targets, an expression statement."""

    targets: list[Expr]
    value: Expr


@dataclass(eq=False)
class Augment(Stmt):
    target: Expr
    #: The in-place function of `operator`, such as `iadd`.
    function: Any
    value: Expr


@dataclass(eq=False)
class Delete(Stmt):
    target: Expr


@dataclass(eq=False)
class Forget(Stmt):
    """One of the compiler's own variables has no value from here on, whether or not it had one."""

    name: Name


@dataclass(eq=False)
class Renew(Stmt):
    """A comprehension begins, so these of its variables, which closures capture, are new ones."""

    names: frozenset[str]


@dataclass(eq=False)
class If(Stmt):
    test: Expr
    then: list[Stmt]
    otherwise: list[Stmt] = field(default_factory=list)


@dataclass(eq=False)
class Loop(Stmt):
    """`for target in source`, or `while source` if there is no target."""

    target: Expr | None
    source: Expr
    body: list[Stmt]
    otherwise: list[Stmt] = field(default_factory=list)
    #: Tested after each trip, in place of `break` and `return`.
    stop: Expr | None = None


@dataclass(eq=False)
class With(Stmt):
    manager: Expr
    target: Expr | None
    body: list[Stmt]


@dataclass(eq=False)
class Raise(Stmt):
    exception: Expr
    cause: Expr | None = None


@dataclass(eq=False)
class Attempt(Stmt):
    """Run a simple statement or a `for`. If it raises, set `error` and the flag `failed`."""

    statement: Stmt
    error: str
    failed: str


@dataclass(eq=False)
class Unsupported(Stmt):
    construct: str


# The statements below exist only until `exits.remove_exits` has run.


@dataclass(eq=False)
class Return(Stmt):
    value: Expr


class Break(Stmt):
    pass


class Continue(Stmt):
    pass


@dataclass(eq=False)
class Catch(Stmt):
    """Run `body`; if it raises, bind the exception to `error` and run `handler`."""

    body: list[Stmt]
    error: str
    handler: list[Stmt]
    otherwise: list[Stmt]


@dataclass(eq=False)
class Finally(Stmt):
    body: list[Stmt]
    cleanup: list[Stmt]


#: The local that holds a function's result.
RESULT = "$result"
#: The local that a generator function appends its items to.
SINK = "$sink"


@dataclass(eq=False)
class Definition:
    body: list[Stmt]
    #: The locals that nested functions capture.
    captured: frozenset[str]
    #: The first construct that the compiler cannot follow, if there is one.
    unsupported: Unsupported | None
    #: The free variables that some other function may assign while this one runs.
    rebindable: frozenset[str] = frozenset()


def call(function: Any, *args: Expr) -> Apply:
    return Apply(Literal(function), list(args))


def assign(name: str, value: Expr) -> Assign:
    return Assign([Name(name)], value)
