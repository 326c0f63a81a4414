"""Make lists and dicts, and take apart those whose layout is known at compile time."""

from __future__ import annotations

import operator
from collections import deque
from collections.abc import Iterable
from dataclasses import replace
from types import FunctionType
from typing import Any

from srcdiff.externals.paths import Path
from srcdiff.ir import syntax, types as t, walk
from srcdiff.ir.nodes import NOTHING, Const, Effect, Pack, Value, Var
from srcdiff.runtime.origins import is_library_function
from srcdiff.specialize.state import ITEM, KEY, Context, externals as ext, values as v
from srcdiff.specialize.state.storage import NAMESPACE_ATTRIBUTE

#: Longer lists and dicts from outside are not taken apart, nor longer ones built by repetition.
SHORT = 16
DICT_VIEWS = {name: type(getattr({}, name)()) for name in ("keys", "values", "items")}


def new_list(ctx: Context, items: list[Value], cls: type = list) -> Value:
    site = ctx.site()
    if cls is list and site not in ctx.facts.real:
        return ctx.new_virtual(site, list, Pack(list, tuple(items)))
    made, held = t.Ref(cls, frozenset({site})), tuple(map(ctx.reify, items))
    for item in held:
        ctx.store(made, ITEM, ctx.held_type(item))
    builder = syntax.identity if cls is list else cls
    operands = (Pack(list, held),) if held or cls is list else ()
    return ctx.emit(builder, operands, made, effect=Effect.STATEFUL)


def new_sequence(ctx: Context, cls: type | None, items: list[Value]) -> Value:
    return new_list(ctx, items) if cls is list else walk.pack(*items)


def new_dict(ctx: Context, pairs: Iterable[tuple[Value, Value]]) -> Value:
    site = ctx.site()
    made: Value
    if site in ctx.facts.real:
        type_ = t.Ref(dict, frozenset({site}))
        made = ctx.emit(syntax.identity, (walk.mapping({}),), type_, effect=Effect.STATEFUL)
    else:
        made = ctx.new_virtual(site, dict, walk.mapping({}))
    for key, value in pairs:
        ctx.apply(operator.setitem, made, key, value)
    return made


def overrides(cls: type | None, method: str) -> bool:
    """Whether the user has written a method."""
    found = getattr(cls, method, None)
    return isinstance(found, FunctionType) and not is_library_function(found)


def stable_path(ctx: Context, value: Value, base: type | tuple[type, ...]) -> Path | None:
    """The path of an external container that nothing changes."""
    path, type_ = ext.single_path(value), getattr(value, "type", None)
    if path and isinstance(type_, t.Ref) and issubclass(type_.cls, base):
        if any(overrides(type_.cls, name) for name in ("__getitem__", "__iter__", "__len__")):
            # Paths would go through those methods, and so say nothing about what is stored.
            ctx.finds_leaves_of(type_)
            ctx.leak(type_)
        return path if ctx.is_stable(type_, path, ITEM) else None
    return None


def is_short(ctx: Context, path: Path) -> bool:
    """Whether an external container is part of the program's structure, rather than its data."""
    container = ctx.externals.example(path)
    if len(container) > SHORT or path in ctx.externals.call.varying:
        return False
    if ctx.externals.in_wrt(path) or ctx.bound_at_run_time or isinstance(container, dict):
        return True
    return any(not isinstance(item, (int, float, complex, str)) for item in container)


def item_hint(owner: Value, key: Any) -> str:
    stem = owner.hint if isinstance(owner, Var) else ""
    return key if isinstance(key, str) and key.isidentifier() else f"{stem}_{key}".replace("-", "")


def fetch_item(ctx: Context, owner: Value, path: Path, key: Any) -> Value | None:
    hint = item_hint(owner, key)
    if path.key == NAMESPACE_ATTRIBUTE and path.parent and key in ctx.externals.layout(path):
        # It is the same leaf as the attribute, and must have the same derivative.
        if not hasattr(getattr(type(ctx.externals.example(path.parent)), key, None), "__set__"):
            return ctx.externals.fetch(path.parent.attribute(key), key)
        ctx.finds_leaves_of(ctx.type_of(owner))
    return ctx.externals.fetch(path.item(key), hint if hint.isidentifier() else "item")


def static_items(ctx: Context, value: Value) -> list[Value] | None:
    """The items of a tuple, list or view of a dict, if they are known one by one."""
    if isinstance(value, Pack) and issubclass(value.cls, (tuple, list)):
        return list(value.items)
    if isinstance(value, v.Virtual) and value.cls is list:
        return list(ctx.contents(value).items)
    if isinstance(value, v.Virtual) and value.cls in DICT_VIEWS.values():
        entries = static_entries(ctx, ctx.contents(value).items[0])
        if entries is None:
            ctx.realise(value)
        keys = map(walk.literal, entries)
        if value.cls is DICT_VIEWS["items"]:
            return list(map(walk.pack, keys, entries.values()))
        return list(keys if value.cls is DICT_VIEWS["keys"] else entries.values())
    path = stable_path(ctx, value, (list, deque))
    if path is None or not is_short(ctx, path):
        return None
    count = ctx.externals.layout(path)
    return [fetch_item(ctx, value, path, i) or NOTHING for i in range(count)]


def static_entries(ctx: Context, value: Value) -> dict[Any, Value] | None:
    """The entries of a dict, if they are known one by one."""
    if isinstance(value, Pack) and value.cls is dict:
        return walk.entries(value)
    if isinstance(value, v.Virtual) and value.cls is dict:
        return walk.entries(ctx.contents(value))
    path = stable_path(ctx, value, dict)
    if path is None or not is_short(ctx, path):
        return None
    keys = ctx.externals.example(path)
    if not all(isinstance(key, (str, int, tuple)) for key in keys):
        return None
    return {k: fetch_item(ctx, value, path, k) or NOTHING for k in ctx.externals.layout(path)}


def fixed_key(key: Value) -> tuple[Any] | None:
    """`(key,)` if a key or an index is a literal."""
    found = walk.constant(key)
    return found if found and not isinstance(found[0], (list, dict)) else None


def element_field(cls: type) -> str:
    """The field that iterating over a container reads."""
    return KEY if issubclass(cls, dict) else ITEM


def real(ctx: Context, value: Value) -> Value:
    """A real container for one that may be written out in place."""
    if not isinstance(value, Pack):
        return ctx.reify(value)
    held = tuple(map(ctx.reify, value.items))
    made = ctx.container(value.cls if value.cls in (list, dict) else tuple, t.NEVER)
    for item in held:
        ctx.store(made, ITEM, ctx.held_type(item))
    for key in value.keys or ():
        ctx.store(made, KEY, ctx.type_of(walk.literal(key)))
    return ctx.emit(syntax.identity, (replace(value, items=held),), made, effect=Effect.STATEFUL)


def raise_like(ctx: Context, error: Exception) -> Value:
    """Raise at run time what Python raised when the compiler tried an operation."""
    args = (Const(arg) for arg in error.args)
    ctx.raise_(ctx.emit(type(error), tuple(args), t.Opaque(type(error)), effect=Effect.STATEFUL))
