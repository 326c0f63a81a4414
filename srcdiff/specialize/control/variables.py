"""Read and write variables: locals, closure cells, globals, and the fields of real objects."""

from __future__ import annotations

import builtins
import operator
from collections.abc import Hashable
from types import CellType, FunctionType, ModuleType
from typing import Any

from srcdiff.errors import ORIGINS, UnsupportedError
from srcdiff.externals.paths import MISSING, Path
from srcdiff.frontend import surface as s
from srcdiff.frontend.lazy_imports import finish_import
from srcdiff.frontend.lower import lower
from srcdiff.ir import types as t, walk
from srcdiff.ir.nodes import OWN_WORD, UNBOUND, Const, Effect, Pack, Value, Var
from srcdiff.specialize.control import merging, narrowing
from srcdiff.specialize.state import ITEM, Context, externals as ext, unseen
from srcdiff.specialize.state.values import Frame, Key, Virtual

CELL = "cell_contents"


def slot(ctx: Context, name: s.Name) -> Key | Value:
    """The key of a local or free variable, or its real cell."""
    frame = ctx.frames[-1]
    if name.scope is s.Scope.LOCAL:
        return frame.cells.get(name.id) or frame.key_of(name.id)
    capture = frame.captures[name.id]
    return capture() if callable(capture) else capture


def load(ctx: Context, name: s.Name) -> Value:
    if name.scope is s.Scope.GLOBAL:
        return load_global(ctx, ctx.frames[-1], name.id)
    place = slot(ctx, name)
    if isinstance(place, Value):
        frame, path = ctx.frames[-1], ext.single_path(place)
        if path and name.id not in lower(frame.code, frame.globals).rebindable:
            is_stable = (CellType, CELL) not in stored_fields(ctx)
            if is_stable and (value := ctx.externals.fetch(path.attribute(CELL), name.id)):
                return value
        return load_field(ctx, place, CELL, name.id)
    message = f"cannot access local variable '{merging.hint_for(place)}' where it has no value"
    if ctx.env.get(place, UNBOUND) is UNBOUND:
        # An earlier trip of a loop may assign it.
        ctx.facts.needed.add(place)
        ctx.throw(UnboundLocalError, message)
    value = ctx.read(place)
    if merging.is_flagged(value):
        assert isinstance(value, Pack)
        value, assigned = value.items
        # Where this trip did not assign it, an earlier one may have.
        ctx.facts.needed.add(place)
        merging.branch(ctx, assigned, lambda: None, lambda: ctx.throw(UnboundLocalError, message))
    return narrowing.narrowest(ctx, value)


def store(ctx: Context, name: s.Name, value: Value) -> None:
    frame = ctx.frames[-1]
    if name.scope is s.Scope.GLOBAL:
        store_named(ctx, ctx.pinned_globals(frame), name.id, value)
    elif isinstance(place := slot(ctx, name), Value):
        store_field(ctx, place, CELL, value)
    else:
        ctx.write(place, value, is_private=not name.id.isidentifier())
        if name.scope is s.Scope.LOCAL:
            frame.locals.add(place)


def delete(ctx: Context, name: s.Name) -> None:
    load(ctx, name)
    frame = ctx.frames[-1]
    if name.scope is s.Scope.GLOBAL:
        namespace = ctx.pinned_globals(frame)
        ctx.store_field(ext.STORED, (id(namespace), name.id), t.NEVER)
        ctx.emit(operator.delitem, (Const(namespace), Const(name.id)), effect=Effect.VISIBLE)
    elif isinstance(place := slot(ctx, name), Value):
        ctx.emit(delattr, (place, Const(CELL)), effect=Effect.VISIBLE)
    else:
        ctx.write(place, merging.unassigned(ctx.env[place]))


def renew(ctx: Context, names: frozenset[str]) -> None:
    """Closures from earlier runs of a comprehension keep the variables that they captured."""
    frame, site = ctx.frames[-1], ctx.site()
    frame.renewed.update({name: (site, name) for name in names})
    make_cells(ctx, frame, names)


def make_cells(ctx: Context, frame: Frame, captured: frozenset[str]) -> None:
    for name in sorted(captured):
        frame.cells.pop(name, None)
        if frame.key_of(name) in ctx.facts.real:
            type_ = t.Ref(CellType, frozenset({ctx.site()}))
            frame.cells[name] = cell = ctx.emit(CellType, (), type_, effect=Effect.STATEFUL)
            suggest_name(cell, f"{name.partition('.')[0]}_cell", named=True)


def suggest_name(value: Value, name: str, named: bool = False, weight: int = 0) -> None:
    """Give a value the name of the variable or field that it is put in, unless it has a better."""
    if isinstance(value, Var) and name.isidentifier() and not (name == "_" and value.hint):
        if (True, named, weight) > value.claim:
            value.hint, value.named, value.weight = name, named, weight
    elif isinstance(value, Pack) and issubclass(value.cls, tuple):
        fields = getattr(value.cls, "_fields", ())
        for field, item in zip(fields, value.items, strict=False):
            suggest_name(item, field)
        for position, item in enumerate(() if fields else value.items):
            suggest_name(item, f"{name}_{position}", weight=OWN_WORD)


def name_variable(ctx: Context, value: Value, name: str) -> None:
    """For an assignment. The caller's name for a result replaces the one that a helper gave it."""
    frame = ctx.frames[-1]
    if frame.internal and frame.derivatives is None:
        if isinstance(value, Var) and not value.hint:
            frame.name_own(value, name)
        return
    suggest_name(value, name, True, -len(ctx.frames))
    if isinstance(value, Var) and value.hint == name:
        value.part_of = frame.subject
    contents = ctx.env.get(value.site) if isinstance(value, Virtual) else None
    if isinstance(contents, Pack) and contents.keys:
        for field, part in walk.entries(contents).items():
            if isinstance(part, Var) and part.hint == field and not part.alias:
                part.alias = f"{name}_{field}"


def load_field(ctx: Context, owner: Value, name: str, hint: str = "") -> Value:
    """An attribute that a real object holds itself."""
    type_, path = ctx.type_of(owner), ext.single_path(owner)
    if path and isinstance(type_, t.Ref):
        is_stable = ctx.is_stable(type_, path, name)
        if is_stable and (value := ctx.externals.fetch(path.attribute(name), hint or name)):
            return value
    value = ctx.emit_load(getattr, (owner, Const(name)), ctx.load(type_, name))
    suggest_name(value, hint or name)
    return value


def store_field(ctx: Context, owner: Value, name: str, value: Value) -> None:
    value = ctx.reify(value)
    ctx.store(ctx.type_of(owner), name, ctx.held_type(value))
    cls = ctx.class_of(owner)
    direct = cls is not None and isinstance(cls.__setattr__, FunctionType)
    setter = object.__setattr__ if direct else setattr
    ctx.emit(setter, (owner, Const(name), value), effect=Effect.VISIBLE)


def stored_fields(ctx: Context) -> dict[Hashable, t.Type]:
    return ctx.facts.fields.get(ext.STORED, {})


def require_unchanged_classes(ctx: Context) -> None:
    """For a look into a class's `__dict__`, which would show what is stored there as constant."""
    fields: Any = stored_fields(ctx)
    if any(key[0] is type and ctx.is_active(type_) for key, type_ in fields.items()):
        cause = "This reads a class's `__dict__`, and a class is given a value with a derivative."
        ctx.refuse(UnsupportedError(cause, "Read the attribute by its name, or with `getattr`."))


def load_global(ctx: Context, frame: Frame, name: str) -> Value:
    namespace = frame.globals
    if frame.internal:
        return walk.literal(namespace[name] if name in namespace else getattr(builtins, name))
    if error := finish_import(namespace, name):
        return ctx.throw(type(error), str(error))
    if name not in namespace and hasattr(builtins, name):
        if not frame.globals_path and ORIGINS not in namespace:
            # A notebook's next cell may define it.
            ctx.externals.guard(Path.of(namespace).item(name))
        return Const(getattr(builtins, name))
    is_stored, current = (id(namespace), name) in stored_fields(ctx), namespace.get(name, MISSING)
    if frame.globals_path and not (is_stored or may_be_rebound(ctx, namespace, name, current)):
        value = ctx.externals.fetch(frame.globals_path.item(name), name)
    else:
        value = load_named(ctx, ctx.pinned_globals(frame), name)
    return value or ctx.throw(NameError, f"name '{name}' is not defined")


def load_named(ctx: Context, holder: Any, name: str) -> Value | None:
    """A name in a module's globals or an attribute of a class; None if there is none."""
    root, in_dict = Path.of(holder), isinstance(holder, dict)
    path = root.item(name) if in_dict else root.attribute(name)
    stored = stored_fields(ctx).get((holder_key(holder), name))
    current = path.follow(None, ())[0]
    if ext.OUTSIDE in ctx.facts.leaked and may_be_rebound(ctx, holder, name, current):
        type_ = ctx.load(t.UNKNOWN, ITEM)
    elif stored is not None:
        type_ = ctx.settle(ctx.widen(ctx.externals.peek(path), stored))
    else:
        return ctx.externals.fetch(path, name)
    getter = operator.getitem if in_dict else getattr
    return ctx.emit_load(getter, (Const(holder), Const(name)), type_)


def store_named(ctx: Context, holder: Any, name: str, value: Value) -> None:
    value = ctx.reify(value)
    ctx.store_field(ext.STORED, (holder_key(holder), name), ctx.type_of(value))
    if ext.OUTSIDE in ctx.facts.leaked:
        ctx.leak(ctx.type_of(value))
    setter = operator.setitem if isinstance(holder, dict) else setattr
    ctx.emit(setter, (Const(holder), Const(name), value), effect=Effect.VISIBLE)


def holder_key(holder: Any) -> Hashable:
    """Under what a store is recorded. A class shows it through its subclasses and instances too."""
    return id(holder) if isinstance(holder, dict) else type


def unseen_assignments(ctx: Context) -> unseen.Assignments:
    if ctx.facts.assignments is None:
        call = ctx.externals.call
        ctx.facts.assignments = unseen.within_reach(call.callee, call.args)
    return ctx.facts.assignments


def may_be_rebound(ctx: Context, holder: Any, name: str, current: Any) -> bool:
    """Whether code that the compiler does not see may assign to a global or a class attribute."""
    is_data = not (callable(current) or hasattr(current, "__get__") or type(current) is ModuleType)
    if not isinstance(holder, dict):
        return is_data
    found = unseen_assignments(ctx)
    found.add_module(holder)
    is_open = (id(holder), None) in found.globals or (ext.NAMESPACE, id(holder)) in ctx.facts.leaked
    return current is MISSING or (id(holder), name) in found.globals or (is_open and is_data)
