"""Values and statements of the core.

Each `Var` is assigned once: by an operation, as a parameter, or as the result of a branch, a loop
or a recursion. The only exits from a block are its end and an exception. Arrays change in place,
and an operation lists the regions that it may write.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from functools import cached_property
from typing import Any

import numpy as np

from srcdiff.errors import Location, SrcdiffError
from srcdiff.ir.types import NEVER, NO_REGIONS, Known, Opaque, Regions, Type, numeric_type


@dataclass(frozen=True)
class Dim:
    """The length of an axis. Equal symbols mean equal lengths."""

    symbol: Hashable
    #: Whether the length is 1, and so may be broadcast. None if that is not known.
    unit: bool | None = None


Shape = tuple[Dim, ...]


class Value:
    """An operand. Only a `Var`, a `Const` or a `Pack` ever stands in a statement."""


Args = tuple[Value, ...]
Keywords = dict[str, Value]


@dataclass(eq=False)
class Var(Value):
    type: Type
    hint: str = ""
    #: Named by the user, or after a user's name: it keeps a line of its own in the output.
    named: bool = False
    shape: Shape | None = None
    #: For an integer, the axis whose length it is.
    length_of: Dim | None = None
    origin: Op | None = field(default=None, repr=False)
    #: For a tensor, a value that has its shape.
    shaped_like: Value | None = field(default=None, repr=False)
    #: Of two hints that are both `named` or both not, the weightier one is kept.
    weight: int = field(default=0, repr=False)
    #: The name to take if the hint is wanted by another variable too.
    alias: str = field(default="", repr=False)
    #: For a value that the user has not named, the name of one that it goes into or comes from.
    part_of: str = field(default="", repr=False)
    #: A variable whose hint this one's ends with, as `dx` does with `x`. Their names stay so.
    named_after: Var | None = field(default=None, repr=False)

    @property
    def claim(self) -> tuple[bool, bool, int]:
        """How good a name the hint is."""
        return bool(self.hint), self.named, self.weight

    def take_name(self, other: Var) -> None:
        self.hint, self.named, self.weight = other.hint, other.named, other.weight
        self.alias, self.part_of, self.named_after = other.alias, other.part_of, other.named_after

    def name_after(self, other: Var, prefix: str = "") -> None:
        self.hint, self.named_after = other.hint and prefix + other.hint, other
        self.alias = other.alias and prefix + other.alias
        self.weight = 0 if other.named else max(other.weight, FUNCTION_NAME)


def twin(var: Var, origin: Op | None = None) -> Var:
    """Another variable for the same value, which goes by the same name."""
    return replace(var, origin=origin, named_after=var)


#: The weights of a hint that is one of srcdiff's own variables, and of a function's name.
OWN_WORD, FUNCTION_NAME = -2, -1


@dataclass(eq=False)
class Const(Value):
    value: Any

    @cached_property
    def type(self) -> Type:
        if self is UNBOUND:
            return NEVER
        if isinstance(self.value, (str, bytes, range, np.dtype)):
            return Opaque(type(self.value))
        return numeric_type(self.value) or Known(self.value)


#: What a variable holds on a path that never assigned it.
UNBOUND = Const(None)
NOTHING, TRUE, FALSE = Const(None), Const(True), Const(False)
#: The index in `array[...]`.
EVERYTHING = Const(...)


@dataclass(frozen=True, eq=False)
class Pack(Value):
    """A tuple, namedtuple, slice, list or dict written out in place."""

    cls: type
    items: tuple[Value, ...]
    keys: tuple[Hashable, ...] | None = None

    def mapped(self, change: Callable[[Value], Value]) -> Pack:
        """The same layout, with each item changed."""
        return Pack(self.cls, tuple(map(change, self.items)), self.keys)


@dataclass(frozen=True, eq=False)
class Zero(Value):
    """A derivative that is known to be zero. It has the shape of `like`, or is a scalar."""

    like: Value | None = None


class Effect(Enum):
    """What limits moving, merging or dropping an operation, beyond the arrays that it touches."""

    #: A function of its operands.
    PURE = auto()
    #: Reads a container or makes an object whose identity matters. It may only be dropped.
    STATEFUL = auto()
    #: Must run, once and in order.
    VISIBLE = auto()


class Role(Enum):
    """How derivatives pass through an operation."""

    #: They do not.
    PLAIN = auto()
    #: By the function's template.
    RULE = auto()
    #: The results are read from a container, so their derivatives are in the heap.
    LOAD = auto()
    #: The operand is about to enter a container, so its derivative moves to the heap.
    PUBLISH = auto()
    #: `array[index] = value`, or an in-place addition, with the operands in that order.
    STORE = auto()
    #: Makes, reads or edits a list whose derivative is a list too; see `transform/lists.py`.
    LIST = auto()
    #: The first operand is called, and bound to its derivative at run time.
    DYNAMIC = auto()
    #: Calls the enclosing `Recursion` whose `callee` is the first operand.
    RECURSIVE = auto()
    #: Fails at run time if an operand turns out to hold anything active.
    REQUIRE_CONSTANT = auto()
    #: The backward pass calls the first operand, a block, on the adjoints of the second's items.
    INSERTED = auto()


@dataclass(frozen=True)
class Method:
    """The callee of an operation that calls a method of its first operand."""

    name: str

    def __call__(self, receiver: Any, /, *args: Any, **kwargs: Any) -> Any:
        return getattr(receiver, self.name)(*args, **kwargs)


@dataclass(eq=False)
class Stmt:
    where: Location | None = field(default=None, kw_only=True)
    #: For a statement of the backward pass, the user's statement that it reverses.
    comment: str = field(default="", kw_only=True)


@dataclass(eq=False)
class Op(Stmt):
    function: Any
    args: tuple[Value, ...]
    kwargs: dict[str, Value] = field(default_factory=dict)
    #: A `Var`, or a `Pack` of them that the result is unpacked into.
    result: Value | None = None
    effect: Effect = Effect.PURE
    role: Role = Role.PLAIN
    writes: Regions = NO_REGIONS
    #: Raised if the result turns out to need a derivative.
    refusal: SrcdiffError | None = None
    #: Part of a derivative, rather than of the user's function.
    generated: bool = False
    #: Takes an argument apart or puts a result together, and so always runs as Python.
    boundary: bool = False
    #: In a kernel's loop, it runs only for operands that it has not met before, or to raise.
    once_each: bool = False


@dataclass(eq=False)
class Block:
    body: list[Stmt] = field(default_factory=list)
    yields: list[Value] = field(default_factory=list)


@dataclass(eq=False)
class Branch(Stmt):
    """`results` are the yields of `then` if `condition` is true, else those of `otherwise`."""

    condition: Value
    then: Block
    otherwise: Block
    results: list[Var] = field(default_factory=list)
    #: Makes this an attempt: `then` runs first, and if it raises, the exception is put here and
    #: `otherwise` runs instead. `condition` is then a result, true if nothing was raised.
    error: Var | None = None
    reverses: Branch | None = field(default=None, repr=False)


@dataclass(eq=False)
class Loop(Stmt):
    """`params` start as `inits` and take the body's yields after each trip, as do `results`.

    With an `iterable`, each trip binds `target`. Without one, the loop runs while the parameter
    `target` is true.
    """

    iterable: Value | None
    target: Value
    block: Block
    params: list[Var] = field(default_factory=list)
    inits: list[Value] = field(default_factory=list)
    results: list[Var] = field(default_factory=list)
    #: The loop ends after a trip that makes this true.
    stop: Value | None = None
    reverses: Loop | None = field(default=None, repr=False)
    #: The target of that loop, if `target` takes the same values in the opposite order.
    counts_for: Var | None = field(default=None, repr=False)
    #: The user's loop is over items, and `target` is their position in sequences of a fixed size.
    over_items: bool = False


@dataclass(eq=False)
class Recursion(Stmt):
    """A nested function that calls itself, and its first call: `results = callee(*inits)`.

    The block yields what the function returns. Like a loop's body, it reads outer variables
    directly, so `params` are only what changes from call to call.
    """

    callee: Var
    block: Block
    params: list[Var] = field(default_factory=list)
    inits: list[Value] = field(default_factory=list)
    results: list[Var] = field(default_factory=list)
    reverses: Recursion | None = field(default=None, repr=False)


#: A statement whose block may run many times.
Repeated = Loop | Recursion


@dataclass(eq=False)
class Function:
    """A function whose one yield is its result."""

    name: str
    params: list[Var]
    block: Block
    doc: str = ""
    where: Location | None = None
