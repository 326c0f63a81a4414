"""The state of one pass, and the means to emit operations."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Hashable, Mapping
from dataclasses import replace
from functools import partial
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any, NoReturn, TypeVar

from srcdiff.building.builder import NO_KEYWORDS
from srcdiff.building.emitter import Emitter
from srcdiff.errors import Location, SrcdiffError
from srcdiff.externals.paths import Path, Step
from srcdiff.frontend import surface as s
from srcdiff.ir import syntax, types as t, walk
from srcdiff.ir.nodes import (
    NOTHING,
    Args,
    Const,
    Effect,
    Keywords,
    Op,
    Pack,
    Role,
    Value,
    Var,
    Zero,
)
from srcdiff.ir.types import Numeric, Ref, Site, Type
from srcdiff.ops import ARITHMETIC, library
from srcdiff.ops.samples import Many
from srcdiff.rules.registry import Mode
from srcdiff.runtime import language
from srcdiff.specialize.state import values as v
from srcdiff.specialize.state.externals import NAMESPACE, STORED, Externals, single_path
from srcdiff.specialize.state.facts import CHANGE, ITEM, KEY, UNIONS, Snapshot, Unreachable
from srcdiff.specialize.state.storage import Storage
from srcdiff.specialize.state.values import Closure, Frame, Key, Unmerged, Virtual

T = TypeVar("T")
REAL_CLASSES: dict[type, type] = {v.Bound: MethodType, v.Partial: partial}


class Context(Storage, Emitter):
    def __init__(self, externals: Externals, mode: Mode) -> None:
        Storage.__init__(self, externals)
        Emitter.__init__(self, externals.facts.sites, mode)
        self.is_native = externals.call.is_native
        self.compiles_solvers = externals.call.compiles_solvers
        self.may_expect_numbers = externals.call.may_expect_numbers
        self.bound_at_run_time = externals.bound_at_run_time
        self.env: dict[Key, Value] = {}
        self.frames: list[Frame] = []
        #: For each union that an enclosing branch has tested, the same value with fewer options.
        self.narrower: dict[Var, Value] = {}
        #: The optional numbers that the enclosing tests show not to be None.
        self.present: frozenset[Value] = frozenset()
        #: Where the outermost function last set its result.
        self.returned_at: Location | None = None
        #: For a function and a call of it in the source, the places where it has been inlined.
        self.inlined: dict[tuple[CodeType, Hashable], set[Site]] = {}
        self.repeated_inlinings = 0
        #: The counter and site of each enclosing loop that is short enough to unroll.
        self.short_loops: dict[Var, Site] = {}
        self.unrolled_trips = 1
        self.loop_depth = 0
        #: How many `try` statements enclose this one, and whether it raises past all of them.
        self.attempts, self.is_leaving = 0, False
        #: How many enclosing loops have been emitted before, and the virtual objects made so far.
        self.repeated_loops = 0
        self.made: list[Site] = []
        #: The lists and dicts that enclosing loops read by position.
        self.indexed: set[Site] = set()
        #: The snapshots that are being taken, those that have been, and the keys that those read.
        self.taking: list[Snapshot] = []
        self.snapshots: list[Snapshot] = []
        self.depended_on: set[Key] = set()
        #: The objects that were merged by their contents, each with the variable that did so.
        self.frozen: dict[Site, Key] = {}
        #: The powers that are typed as real, by site, and the values that are asked whether they
        #: are, or for their real parts; see `powers.py`.
        self.powers: dict[Var, int] = {}
        self.taken_for_real: list[Var] = []
        #: The user's calls that were inlined or took a rule: the place, and the code or function.
        self.calls: list[tuple[Location | None, Any]] = []

    @abstractmethod
    def call(self, callee: Value, *args: Value, **kwargs: Value) -> Value:
        """Emit a call."""

    @abstractmethod
    def run(self, body: list[s.Stmt]) -> None:
        """Emit statements of the innermost frame."""

    @abstractmethod
    def evaluate(self, expr: s.Expr) -> Value:
        """Emit an expression of the innermost frame."""

    @abstractmethod
    def assign(self, target: s.Expr, value: Value) -> None:
        """Emit an assignment in the innermost frame."""

    @abstractmethod
    def for_derivatives(self) -> Context: ...

    def simplify(self, function: Any, args: Args, kwargs: Keywords) -> Value | None:
        """Something simpler in a call's place. The user's own arithmetic stays as it is."""
        return None

    def apply(self, function: Any, /, *args: Value, **kwargs: Value) -> Value:
        return self.call(Const(function), *args, **kwargs)

    def item_type(self, owner: Type) -> Type:
        return self.load(owner, ITEM)

    def key_type(self, owner: Type) -> Type:
        return self.load(owner, KEY)

    def is_unchanging(self, container: Var) -> bool:
        path = single_path(container)
        return bool(path and not self.facts.fields.get(STORED) and not self.has_leaked(path))

    def in_frames(self, frames: list[Frame], action: Callable[..., T], *args: Value) -> T:
        """Go back into frames that are waiting for another one."""
        before, self.frames = self.frames, self.frames + frames
        try:
            return action(*args)
        finally:
            self.frames = before

    def result_of(self, op: Op, type_: Type) -> Value:
        if type_ is t.NEVER:
            # It reads a container that never holds anything, so it raises.
            op.effect = Effect.VISIBLE
            self.raise_(self.emit(AssertionError, (Const("unreachable"),), t.UNKNOWN))
        return super().result_of(op, self.materialise(type_))

    def materialise(self, type_: Type) -> Type:
        """An inferred type, with a site for each sequence in it."""
        if isinstance(type_, t.TupleOf):
            return t.TupleOf(type_.cls, tuple(map(self.materialise, type_.items)))
        if not isinstance(type_, Many):
            return type_
        return self.container(type_.cls, self.materialise(type_.item))

    def container(self, cls: type, item: Type) -> Ref:
        made = Ref(cls, frozenset({self.site()}))
        self.store(made, ITEM, item)
        return made

    def emit_load(
        self, function: Any, args: tuple[Value, ...], type_: Type, effect: Effect = Effect.STATEFUL
    ) -> Value:
        """Add an operation that takes a value out of a container."""
        return self.emit(function, args, type_, effect=effect, role=Role.LOAD)

    def narrowed(self, value: Value, type_: Numeric) -> Value:
        """A value that came from unknown code, and yet is certain to have this type."""
        shared = replace(type_, regions=frozenset({t.SHARED}), active=self.unknown_is_active)
        return self.emit_load(syntax.identity, (value,), shared)

    def raise_(self, *operands: Value) -> NoReturn:
        self.emit(syntax.RAISE, operands, effect=Effect.VISIBLE)
        raise Unreachable

    def throw(self, cls: type[BaseException], message: str) -> NoReturn:
        """Raise what Python itself would raise here."""
        self.raise_(self.emit(cls, (Const(message),), t.Opaque(cls), effect=Effect.STATEFUL))

    def refuse(self, error: SrcdiffError) -> NoReturn:
        """Refuse at run time, since this path may never be taken."""
        self.emit(language.refuse, (Const(error.at(self.where)),), effect=Effect.VISIBLE)
        raise Unreachable

    def read(self, key: Key) -> Value:
        value = self.env[key]
        for snapshot in self.taking:
            snapshot.reads |= {key} & snapshot.earlier
        if isinstance(value, Unmerged):
            if value.needs_real_object:
                self.facts.restart_with(self.facts.real, value.key)
            self.facts.restart_merging(value.key)
        return value

    def new_virtual(self, site: int, cls: type, contents: Value) -> Virtual:
        self.env[site] = contents
        self.frozen.pop(site, None)
        self.made.append(site)
        return Virtual(site, cls)

    def contents(self, virtual: Virtual) -> Pack:
        held = self.read(virtual.site)
        if not isinstance(held, Pack):
            self.realise(virtual)
        return held

    def edit(self, virtual: Virtual, contents: Pack) -> None:
        self.require_identity(virtual)
        is_resized = len(contents.items) != len(self.contents(virtual).items)
        if is_resized and virtual.site in self.indexed:
            self.realise(virtual)
        self.write(virtual.site, contents)

    def write(self, key: Key, value: Value, is_private: bool = False) -> None:
        """Nothing but its own comprehension or statement reads a key that `is_private`."""
        self.env[key] = value
        for snapshot in self.taking:
            snapshot.has_effects |= key in snapshot.earlier and not is_private
            snapshot.earlier.discard(key)
        if key in self.depended_on and not is_private:
            self.block.body.append(Op(CHANGE, (Const(key),), where=self.where))

    def require_identity(self, value: Value) -> None:
        """Start again if a merge has made a copy of an object, or the object is such a copy."""
        if isinstance(value, Virtual) and value.site in self.frozen:
            self.facts.restart_with(self.facts.by_reference, self.frozen[value.site])

    def realise(self, virtual: Virtual) -> NoReturn:
        self.require_identity(virtual)
        self.facts.restart_with(self.facts.real, virtual.site)

    def unroll_for(self, index: Value) -> None:
        """Start again with a short loop unrolled, if that would make `index` a constant."""
        pending, sites = walk.variables(index), []
        while pending:
            var = pending.pop()
            if var in self.short_loops:
                sites.append(self.short_loops[var])
            elif var.origin and var.origin.function in ARITHMETIC:
                pending += walk.reads(var.origin)
            else:
                return
        if sites:
            self.facts.restart_with(self.facts.unrolled, sites[0])

    def operand(self, value: Value) -> Value:
        """The core's form of a value, for an operation that only looks at it."""
        match value:
            case Var() | Const():
                return value
            case Pack() if value.cls not in (v.Bound, v.Partial, v.Super):
                return value.mapped(self.operand)
            case Virtual() if value.cls in (list, dict):
                return self.operand(self.contents(value))
            case Zero():
                return self.zeros(value.like)
        return self.reify(value)

    def reify(self, value: Value) -> Value:
        """The core's form of a value that is about to be stored, or passed to unknown code."""
        match value:
            case Var():
                if isinstance(value.type, Numeric) and self.is_active(value.type):
                    self.emit(syntax.MARKER, (value,), effect=Effect.VISIBLE, role=Role.PUBLISH)
            case Virtual():
                self.realise(value)
            case Closure():
                return self.build_function(value)
            case Zero():
                return self.operand(value)
            case Pack() if value.cls in (v.Bound, v.Partial, v.Super):
                return self.build_callable(value)
            case Pack():
                return value.mapped(self.reify)
        return value

    def build_callable(self, value: Pack) -> Value:
        if value.cls is v.Bound and isinstance(value.items[0], Const):
            name = library.name_of(value.items[0].value)
            if not isinstance(value.items[0].value, FunctionType) and name:
                return self.emit_opaque(getattr, (value.items[1], Const(name)))
        if value.cls is v.Bound and self.follows_callables:
            function, owner = map(self.reify, value.items)
            type_ = self.callable_type(MethodType, {"__func__": function, "__self__": owner})
            return self.emit(MethodType, (function, owner), type_, effect=Effect.STATEFUL)
        if value.cls is not v.Partial:
            return self.emit_opaque(MethodType if value.cls is v.Bound else super, value.items)
        function, args, keywords = value.items
        assert isinstance(args, Pack) and isinstance(keywords, Pack)
        return self.emit_opaque(partial, (function, *args.items), walk.entries(keywords))

    def pinned_globals(self, frame: Frame) -> dict[str, Any]:
        """A frame's globals, for code that holds on to them and so fits no copy's."""
        if frame.globals_path:
            self.externals.guard(Path(frame.globals_path, Step.IDENTITY))
        return frame.globals

    def build_function(self, closure: Closure) -> Value:
        cells = []
        for capture in closure.captures.values():
            if not callable(capture):
                self.facts.restart_with(self.facts.real, capture)
            cells.append(capture())
        namespace = self.pinned_globals(closure.definer)
        made = language.function_template(closure.code, namespace)
        template = Const(self.facts.templates.setdefault((id(closure.code), id(namespace)), made))
        defaults = self.read(closure.site)
        assert isinstance(defaults, Pack)
        (positional, by_name), held = defaults.items, walk.pack(*cells)
        assert isinstance(positional, Pack) and isinstance(by_name, Pack)
        if by_name.items or closure.definer.internal or not self.follows_callables:
            return self.emit_opaque(language.make_function, (template, held, positional, by_name))
        positional = positional.mapped(self.reify)
        fields: Keywords = {
            "__closure__": held if cells else NOTHING,
            "__defaults__": positional if positional.items else NOTHING,
            "__kwdefaults__": NOTHING,
        }
        type_ = self.callable_type(FunctionType, fields)
        self.facts.functions |= dict.fromkeys(type_.sites, template.value)
        operands = template, held, positional, by_name
        return self.emit(language.make_function, operands, type_, effect=Effect.STATEFUL)

    @property
    def follows_callables(self) -> bool:
        return self.makes_unions and not self.generated and not self.is_inner

    def callable_type(self, cls: type, fields: Keywords) -> Ref:
        """For a function or method that `calls/families.py` is guessed to inline."""
        self.facts.guesses.add(UNIONS)
        type_ = Ref(cls, frozenset({self.site()}))
        for name, held in fields.items():
            self.store(type_, name, self.held_type(held))
        return type_

    def escape(self, value: Value) -> Value:
        """Reify a value that the compiler then loses track of."""
        value = self.reify(value)
        self.leak(self.type_of(value))
        for leaf in walk.leaves(value) if self.speculates else ():
            if isinstance(leaf, Const) and isinstance(leaf.value, ModuleType):
                self.facts.note(self.facts.leaked, (NAMESPACE, id(vars(leaf.value))))
        return value

    def emit_opaque(
        self,
        function: Any,
        args: tuple[Value, ...],
        kwargs: Mapping[str, Value] = NO_KEYWORDS,
        effect: Effect = Effect.STATEFUL,
    ) -> Value:
        """Add a call that may keep or rearrange references, but computes nothing from them."""
        keywords = {name: self.escape(value) for name, value in kwargs.items()}
        unknown = self.load(t.UNKNOWN, ITEM)
        return self.emit(function, tuple(map(self.escape, args)), unknown, keywords, effect=effect)

    def type_of(self, value: Value) -> Type:
        """The type of a value in the core's form."""
        if isinstance(value, (Var, Const)):
            return value.type
        assert isinstance(value, Pack)
        items = tuple(map(self.type_of, value.items))
        if issubclass(value.cls, tuple):
            return t.TupleOf(value.cls, items)
        if value.cls is slice:
            return t.Opaque(slice)
        for item in items:
            self.leak(item)
        return t.UNKNOWN

    def held_type(self, value: Value) -> Type:
        """The type of a value in a container, where its shape cannot go with it."""
        if isinstance(value, Pack) and issubclass(value.cls, tuple):
            return t.TupleOf(value.cls, tuple(map(self.held_type, value.items)))
        type_ = self.type_given(value, self.present)
        if isinstance(type_, Numeric) and isinstance(value, Var) and value.shape:
            return replace(type_, units=tuple(dim.unit for dim in value.shape))
        return type_

    def type_given(self, value: Value, present: frozenset[Value]) -> Type:
        """The type of a value, where those that are `present` are not None."""
        if (number := walk.numeric(value)) and value in present:
            return replace(number, variants=number.variants - {t.NONE_VARIANT})
        return self.type_of(value)

    def class_of(self, value: Value) -> type | None:
        match value:
            case Virtual() | Pack():
                self.externals.rely_on(value.cls)
                return REAL_CLASSES.get(value.cls, value.cls)
            case Const():
                return None if walk.numeric(value) else type(value.value)
            case Closure():
                return FunctionType
            case Var(type=Ref(cls=cls) | t.Opaque(cls=cls)):
                self.externals.rely_on(cls)
                return cls
        return None

    def active(self, *values: Value, seen: set[Key] | None = None) -> bool:
        seen = set() if seen is None else seen
        for value in values:
            keys: list[Key] = []
            match value:
                case Var() if self.is_active(value.type):
                    return True
                case Pack() if self.active(*value.items, seen=seen):
                    return True
                case v.Thunk() | Unmerged():
                    return True
                case Virtual():
                    keys = [value.site]
                case Closure():
                    keys = [value.site, *(c for c in value.captures.values() if not callable(c))]
                    if self.active(*(c() for c in value.captures.values() if callable(c))):
                        return True
            fresh = [key for key in keys if key not in seen and key in self.env]
            seen.update(fresh)
            if fresh and self.active(*(self.env[key] for key in fresh), seen=seen):
                return True
        return False
