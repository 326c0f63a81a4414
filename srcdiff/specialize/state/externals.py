"""The values that come from outside: arguments, globals, closure cells and what they hold.

Their types are read off the actual values, and each path that is followed becomes a guard. A value
that nothing can replace while the function runs is fetched once, on entry.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from dataclasses import replace
from functools import partial, reduce
from itertools import starmap
from types import CellType, FunctionType, MethodType, NoneType
from typing import Any

import numpy as np

from srcdiff.externals.calls import AnyReal, Call
from srcdiff.externals.paths import (
    MISSING,
    Kind,
    Match,
    Path,
    Step,
    is_transparent,
    kind_of,
    link_to,
)
from srcdiff.ir import types as t, unions
from srcdiff.ir.nodes import Const, Dim, Op, Pack, Role, Stmt, Value, Var
from srcdiff.ir.syntax import identity
from srcdiff.ir.types import EXTERNAL, Numeric, Region, Type
from srcdiff.ops import models, shapes
from srcdiff.runtime.number_text import Spelled, SpelledBytes
from srcdiff.runtime.origins import is_library_module
from srcdiff.runtime.trees import is_plain_class
from srcdiff.specialize.state.facts import UNIONS, Facts

#: The two groups of external objects. Those in one group may alias, so they leak together.
ARGUMENTS, OUTSIDE = "arguments", "outside"
#: The site that records stores into any external object, by class and field.
STORED = "stored"

#: With the identity of a module's globals: code that is not followed may write to them as a dict.
NAMESPACE = "namespace"

#: The function may write into a container among its arguments, so all of them are copied.
COPY_ARGUMENTS = "copy arguments"
#: Leaves of an argument in `wrt` are found at run time, and not by fixed paths.
FOUND_LEAVES = "found leaves"
#: They are found in ways that only the heap can follow.
HEAP_ENTRY = "heap entry"
#: An external array that is written may be another one too.
ENTANGLED = "entangled"
#: Something was read whose origin is not known.
UNKNOWN_LOADS = "unknown loads"

CALLBACKS = (FunctionType, MethodType, CellType, partial)
#: The tuples and dicts in which a callback keeps what is bound into it.
CALLBACK_PARTS = ("args", "keywords", "__closure__", "__defaults__", "__kwdefaults__")
#: Linked structures are followed only so deep.
DEEPEST_PATH = 14


class Externals:
    def __init__(self, call: Call, facts: Facts, settle: Callable[[Type], Type]) -> None:
        self.call, self.facts, self.settle = call, facts, settle
        self.guards: dict[Path, frozenset[Kind]] = {}
        self.classes: set[type] = set()
        self.values: dict[Path, Value] = {}
        self.examples: dict[Path, list[Any]] = {}
        #: Operations that take arguments apart, and values that the dispatcher passes in.
        self.prologue: list[Stmt] = []
        self.lifted: dict[Path, Var] = {}
        #: The real object behind each path that has been fetched.
        self.holders: dict[Path, Var] = {}

    @property
    def bound_at_run_time(self) -> bool:
        return self.call.is_active is not None

    def group(self, path: Path) -> str:
        apart = path.root.step is Step.ARGUMENT and not self.bound_at_run_time
        return ARGUMENTS if apart else OUTSIDE

    def in_wrt(self, path: Path) -> bool:
        return path.root.step is Step.ARGUMENT and path.root.key in self.call.wrt

    def is_left_out(self, path: Path) -> bool:
        if not (self.call.constants and path.is_single):
            return False
        return tuple(step.key for step in reversed(path.steps())) in self.call.constants

    def found(self, path: Path) -> list[Any]:
        if path not in self.examples:
            if path.parent is None:
                self.examples[path] = path.follow(self.call.callee, self.call.args)
            else:
                self.examples[path] = path.take_all(self.found(path.parent))
        return self.examples[path]

    def guard(self, path: Path) -> frozenset[Kind]:
        if path not in self.guards:
            self.guards[path] = frozenset(self.specimens(path))
        return self.guards[path]

    def specimens(self, path: Path) -> dict[Kind, Any]:
        """A value of each kind at a path. There may be thousands, so later passes reuse these."""
        if (known := self.facts.specimens.get(path)) is None:
            values = self.found(path)
            known = {kind_of(value, self.call.is_active): value for value in values}
            if len(values) > 1:
                self.facts.specimens[path] = known
        return known

    def example(self, path: Path) -> Any:
        """The one value at a path, whose kind is guarded from now on."""
        self.guard(path)
        return self.found(path)[0]

    def rely_on(self, cls: type) -> None:
        """Guard what a user's class lacks, since Python finds a method as soon as it is added."""
        if cls not in self.classes:
            self.classes.add(cls)
            for base in (each for each in cls.__mro__ if not is_library_module(each.__module__)):
                self.guard(Path(Path.of(base), Step.MEMBERS))

    def layout(self, path: Path) -> Any:
        """A sequence's length, or the keys of a dict or object."""
        return self.example(Path(path, Step.LAYOUT)).value

    def region(self, path: Path) -> Region:
        merged = self.bound_at_run_time or ENTANGLED in self.facts.flags
        return EXTERNAL if merged else path

    def peek(self, path: Path) -> Type:
        """The type of the values at a path."""
        if path.depth > DEEPEST_PATH:
            return t.UNKNOWN
        self.guard(path)
        examples = self.specimens(path)
        is_mixed = len({type(value) for value in examples.values()} - {NoneType}) > 1

        def type_of(kind: Kind, value: Any) -> Type:
            # What is read of one class may be absent from another, or be a property there.
            is_apart = is_mixed and is_transparent(type(value))
            place = Path(path, Step.INSTANCES, type(value)) if is_apart else path
            type_ = self.type_of(place, kind, value)
            has_axes = isinstance(type_, Numeric) and kind.match is Match.ARRAY
            return replace(type_, units=kind.key[1]) if has_axes else type_  # type: ignore[type-var]

        return reduce(self.unite, starmap(type_of, examples.items()), t.NEVER)

    def nodes(self, root: Path) -> Path:
        return Path(root, Step.NODES, self.facts.links.get(root, frozenset()))

    def as_nodes(self, type_: Type) -> Type:
        """An object that was reached from another of its class is any node of the topmost one.

        Paths such as `tree.left.right` would otherwise multiply, and fit one shape of tree only.
        """
        if not (isinstance(type_, t.Ref) and is_plain_class(type_.cls) and len(type_.sites) == 1):
            return type_
        (site,) = type_.sites
        for root in site.steps()[:0:-1] if isinstance(site, Path) else ():
            classes = set(map(type, self.found(root))) - {NoneType}
            if classes == {type_.cls} and (link := link_to(site, root)):
                known = self.facts.links.get(root, frozenset())
                if link not in known:
                    self.facts.links[root] = known | {link}
                    self.facts.restart()
                self.guard(root)
                return replace(type_, sites=frozenset({self.nodes(root)}))
        return type_

    def unite(self, left: Type, right: Type) -> Type:
        """A type that covers both. It may be a union, unless that has proved to be a bad guess."""
        joined = t.join(left, right)
        if UNIONS in self.facts.wrong_guesses or not isinstance(joined, (t.Unknown, t.TupleOf)):
            return joined
        united = unions.unite(left, right)
        self.facts.guesses.update([UNIONS] * (united != joined))
        return united

    def type_of(self, path: Path, kind: Kind, value: Any) -> Type:
        general = t.ANY_REAL if self.in_wrt(path) else t.ANY_NUMBER
        if number := general if isinstance(value, AnyReal) else t.numeric_type(value):
            regions = frozenset({self.region(path)})
            is_wanted = self.in_wrt(path) and not self.is_left_out(path)
            return replace(number, regions=regions, active=kind.active or is_wanted)
        if kind.match is Match.IDENTITY:
            return t.NEVER if value is MISSING else t.Known(value)
        if kind.match is Match.TUPLE:
            return t.TupleOf(type(value), tuple(self.peek(path.item(i)) for i in range(len(value))))
        if is_transparent(type(value)):
            if self.may_lead_back(path, value):
                self.facts.note(self.facts.flags, HEAP_ENTRY)
                self.facts.flags.add(COPY_ARGUMENTS)
            return t.Ref(type(value), frozenset({path}))
        if isinstance(value, (Spelled, SpelledBytes)):
            return t.Opaque(type(value).__mro__[1])
        return models.foreign_type(value, frozenset({t.FOREIGN})) or t.Opaque(type(value))

    def may_lead_back(self, path: Path, value: Any) -> bool:
        """Whether a part of an argument in `wrt` may be met again, where it has no gradient slot.

        That is so behind a callback, as in `self.step = self.euler`, and around a cycle.
        """
        if not self.in_wrt(path) or self.bound_at_run_time or isinstance(value, CALLBACKS):
            return False
        if path.key in CALLBACK_PARTS and isinstance(self.found(path.parent or path)[0], CALLBACKS):
            return False
        ancestor = (path.parent or path).parent if path.step is Step.INSTANCES else path.parent
        # The nodes of a tree hold each other, and are all found at run time.
        while ancestor and ancestor.step is not Step.NODES:
            if any(each is value or isinstance(each, CALLBACKS) for each in self.found(ancestor)):
                return True
            ancestor = ancestor.parent
        return False

    def fetch(self, path: Path, hint: str = "") -> Value | None:
        """The value at a single path, which nothing replaces while the function runs."""
        if path in self.values:
            return self.values[path]
        if Path(path, Step.IDENTITY) in self.call.varying and callable(self.found(path)[0]):
            # One of a table of functions. The same version serves all of its class.
            self.guard(path.attribute("__class__"))
            self.values[path] = self.holder(path, hint)
            return self.values[path]
        example = self.example(path)
        (kind,) = self.guards[path]
        value: Value
        if example is MISSING:
            return None
        if kind.match is Match.IDENTITY:
            value = Const(example)
        elif kind.match is Match.TUPLE:
            # The printer unpacks a tuple whose length it knows.
            self.holder(path, hint).shape = (shapes.length(Const(len(example))),)
            numbered = [f"{hint}_{i}" for i in range(len(example))]
            names = getattr(example, "_fields", None) or numbered
            items = [self.fetch(path.item(i), name) for i, name in enumerate(names)]
            value = Pack(type(example), tuple(item for item in items if item is not None))
        else:
            value = self.holder(path, hint)
            value.type = self.settle(self.type_of(path, kind, example))
            if kind.match is Match.ARRAY and isinstance(value.type, Numeric):
                axes = enumerate(example.shape)
                value.shape = tuple(
                    shapes.ONE if n == 1 else Dim((path, i), False) for i, n in axes
                )
            if isinstance(value.type, Numeric) and value.type.active and self.enters_by_heap:
                holder, value = value, replace(value)
                holder.type = t.UNKNOWN
                self.prologue.append(Op(identity, (holder,), result=value, role=Role.LOAD))
        self.values[path] = value
        return value

    def as_option(self, value: Value) -> Value:
        """A string from outside as a literal, since an option such as `mode` decides types."""
        if isinstance(value, Var) and value.type == t.Opaque(str):
            for path, fetched in self.values.items():
                if fetched is value:
                    return Const(self.example(Path(path, Step.VALUE)).value)
        return value

    @property
    def enters_by_heap(self) -> bool:
        return self.bound_at_run_time or HEAP_ENTRY in self.facts.flags

    def holder(self, path: Path, hint: str) -> Var:
        """The variable for the real object at a path."""
        if path not in self.holders:
            var = self.holders[path] = Var(t.UNKNOWN, hint)
            if path.root.step is not Step.ARGUMENT:
                self.lifted[path] = var
            elif path.parent is not None:
                read = getattr if path.step is Step.ATTRIBUTE else operator.getitem
                operands = self.holder(path.parent, ""), Const(path.key)
                self.prologue.append(Op(read, operands, result=var))
        return self.holders[path]

    def function(self, function: FunctionType) -> Value:
        """A Python function that the compiler met as an object, such as a method."""
        return self.fetch(Path.of(function), function.__name__) or Const(function)

    def arrays(self) -> list[Path]:
        """The paths that lead to arrays."""
        return [p for p in self.guards if any(isinstance(x, np.ndarray) for x in self.found(p))]


def single_path(value: Value) -> Path | None:
    """The path of an object that is certainly one external object."""
    type_ = value.type if isinstance(value, Var) else None
    if isinstance(type_, t.Ref) and len(type_.sites) == 1 and not type_.optional:
        (site,) = type_.sites
        return site if isinstance(site, Path) and site.is_single else None
    return None
