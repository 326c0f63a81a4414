"""Values that exist only at compile time."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from types import CodeType
from typing import Any

from srcdiff.errors import Location
from srcdiff.externals.paths import Path
from srcdiff.ir.nodes import OWN_WORD, Pack, Value, Var
from srcdiff.ir.types import Site

#: The key of a variable, or of a virtual object's contents, in the environment.
Key = Hashable


@dataclass(frozen=True)
class Virtual(Value):
    """A mutable object that is never built. The environment holds its contents, under `site`."""

    site: Site
    cls: type


@dataclass(eq=False)
class Frame:
    """One inlined call."""

    key: int
    code: CodeType
    globals: dict[str, Any]
    #: Each free variable's key in the environment, or a function that gives its real cell.
    captures: dict[str, Key | Callable[[], Value]] = field(default_factory=dict)
    #: Tells apart functions that share their code, such as two made by one decorator.
    identity: Hashable = None
    #: Whether the code is srcdiff's own, so that errors point at its caller instead.
    internal: bool = False
    #: The keys of its variables, which are dropped on return unless something may still read them.
    locals: set[Key] = field(default_factory=set)
    outlives_call: bool = False
    #: The real cells of the variables that need one.
    cells: dict[str, Value] = field(default_factory=dict)
    #: The keys of those that each run of a comprehension makes anew for its closures.
    renewed: dict[str, Key] = field(default_factory=dict)
    #: In a template, the keys of each `d[name]` to read, and of each that is wanted.
    derivatives: dict[str, Key] | None = None
    outputs: dict[str, Key] = field(default_factory=dict)
    #: The way to `globals`, if a version also serves copies of the function that have others.
    globals_path: Path | None = None
    #: How many blocks enclose the call, and whether it is given only numbers and the like.
    depth: int = 0
    has_arrays: bool = True
    #: How much this pass has compiled for the calls that it makes inside its branches.
    size_of_alternatives: int = 0
    #: The way to its function, if that comes from outside.
    path: Path | None = None
    #: Emits a call of the function by itself, given the bound parameters.
    recurse: Callable[[dict[str, Value]], Value] | None = None
    #: The user's line that called it.
    caller: Location | None = None
    #: The caller's variable that it works on.
    subject: str = ""

    def name_own(self, var: Var, name: str) -> None:
        """Name a variable of srcdiff's own code."""
        var.hint = f"{self.subject}_{name}" if self.subject and name else name
        var.part_of, var.weight = self.subject, OWN_WORD

    def key_of(self, name: str) -> Key:
        return self.renewed.get(name) or (self.key, name)


@dataclass(frozen=True, eq=False)
class Closure(Value):
    """A nested function that is never built. The environment holds its defaults, under `site`."""

    site: Site
    code: CodeType
    definer: Frame
    captures: dict[str, Key | Callable[[], Value]]


@dataclass(frozen=True, eq=False)
class Thunk(Value):
    """The contents of a generator that has not run."""

    run: Callable[[Sink], None]


@dataclass(frozen=True, eq=False)
class Sink(Value):
    """What a generator appends its items to: the body of its consumer, and that one's exit."""

    take: Callable[[Value], object]
    has_enough: Callable[[], Value]


@dataclass(frozen=True)
class Unmerged(Value):
    """Values from two paths that are costly to merge, and so are not, unless they are read."""

    key: Key
    #: The contents of a virtual object that differ in layout: only a real object can hold them.
    needs_real_object: bool = False


class Bound:
    """The class of a pack that holds a function and its first argument."""


class Partial:
    """The class of a pack that holds a function, a pack of arguments and one of keywords."""


class Super:
    """The class of a pack that holds the two arguments of `super`."""


class MaybeBound:
    """The class of a pack that holds a variable's value, and whether it has been assigned."""


def bound(function: Value, receiver: Value) -> Pack:
    return Pack(Bound, (function, receiver))
