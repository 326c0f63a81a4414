"""Subscripts and methods of tuples, lists, dicts and deques.

A virtual container is edited at compile time. A real one is edited by Python's own method, and
only what it may hold is tracked: a method moves references, which the heap follows by identity.
"""

from __future__ import annotations

import operator
from collections import Counter, OrderedDict, defaultdict, deque
from types import FunctionType
from typing import Any

import numpy as np

from srcdiff.externals.paths import CONTAINERS
from srcdiff.ir import types as t, walk
from srcdiff.ir.nodes import NOTHING, Const, Effect, Method, Pack, Value, Var
from srcdiff.runtime.stack import Stack
from srcdiff.runtime.trees import library_base
from srcdiff.specialize import prelude
from srcdiff.specialize.control import sequences, variables
from srcdiff.specialize.control.sequences import fixed_key
from srcdiff.specialize.data import arrays
from srcdiff.specialize.iterators import iteration
from srcdiff.specialize.library import primitives
from srcdiff.specialize.state import ITEM, KEY, Context, intrinsic
from srcdiff.specialize.state.values import Virtual

#: Indexing these constants is not folded: a dict may change, and `np.r_` makes a new array.
UNFOLDED = (dict, *map(type, (np.r_, np.c_, np.mgrid, np.ogrid)))


def own_method(ctx: Context, owner: Value, name: str) -> bool:
    """Whether subscripts mean a method that is not one of a built-in container."""
    cls = ctx.class_of(owner)
    if cls is None or issubclass(cls, (str, range)):
        return False
    return isinstance(getattr(cls, name, None), FunctionType) or not issubclass(cls, CONTAINERS)


def inherited(ctx: Context, owner: Value, operation: Any) -> Any:
    """The container's own operation, which is meant even if a subclass has overridden it."""
    name = operation.name if isinstance(operation, Method) else f"__{operation.__name__}__"
    cls = ctx.class_of(owner)
    return getattr(library_base(cls), name) if cls and sequences.overrides(cls, name) else operation


def is_slice(ctx: Context, index: Value) -> bool:
    return ctx.class_of(index) is slice


@intrinsic(operator.getitem)
def get_item(ctx: Context, owner: Value, index: Value) -> Value:
    if walk.numeric(owner):
        return arrays.get_item(ctx, owner, index)
    key = fixed_key(index)
    if isinstance(owner, Const) and key and not isinstance(owner.value, UNFOLDED):
        return evaluated(ctx, lambda: walk.literal(owner.value[key[0]]))
    if own_method(ctx, owner, "__getitem__"):
        return ctx.apply(Method("__getitem__"), owner, index)
    cls = ctx.class_of(owner)
    if cls is None:
        return primitives.call_on_unknown(ctx, operator.getitem, owner, index)
    if issubclass(cls, (str, range)):
        type_ = t.INT if cls is range and not is_slice(ctx, index) else t.Opaque(cls)
        return ctx.emit(operator.getitem, (owner, index), type_)
    if issubclass(cls, defaultdict):
        return ctx.apply(prelude.with_factory, owner, index)
    if issubclass(cls, dict) and hasattr(cls, "__missing__"):
        return ctx.apply(prelude.or_missing, owner, index)
    return stored_item(ctx, owner, index)


def evaluated(ctx: Context, action: Any) -> Value:
    try:
        result: Value = action()
    except (LookupError, TypeError, ValueError) as error:
        return sequences.raise_like(ctx, error)
    return result


@intrinsic(dict.__getitem__, list.__getitem__, tuple.__getitem__)
def stored_item(ctx: Context, owner: Value, index: Value) -> Value:
    cls, key = ctx.class_of(owner), fixed_key(index)
    assert cls
    is_dict = issubclass(cls, dict)
    path = sequences.stable_path(ctx, owner, CONTAINERS)
    if key and path and is_dict and (found := sequences.fetch_item(ctx, owner, path, key[0])):
        return found
    entries = None if path or not is_dict else sequences.static_entries(ctx, owner)
    items = None if is_dict else sequences.static_items(ctx, owner)
    if key and entries is not None:
        return evaluated(ctx, lambda: entries[key[0]])
    if key and items is not None and isinstance(key[0], slice):
        return sequences.new_sequence(ctx, cls, items[key[0]])
    if key and items is not None:
        return evaluated(ctx, lambda: items[key[0]])
    if items is not None:
        ctx.unroll_for(index)
    if primitives.is_unknown(index) and not is_dict:
        return primitives.call_on_unknown(ctx, operator.getitem, owner, index)
    owner = sequences.real(ctx, owner)
    item = ctx.load(ctx.type_of(owner), ITEM, key if is_dict else None)
    if is_slice(ctx, index) and not is_dict:
        item = ctx.container(list if issubclass(cls, list) else tuple, item)
    return ctx.emit_load(inherited(ctx, owner, operator.getitem), (owner, index), item)


def edit(ctx: Context, owner: Value, action: Any) -> Value | None:
    """Apply `action` to a virtual container's contents, as a Python list or dict."""
    if not isinstance(owner, Virtual):
        return None
    contents = ctx.contents(owner)
    held: Any = walk.entries(contents) if owner.cls is dict else list(contents.items)
    result = evaluated(ctx, lambda: action(held))
    ctx.edit(owner, walk.mapping(held) if owner.cls is dict else Pack(list, tuple(held)))
    return result or NOTHING


def put(ctx: Context, owner: Value, field: str, value: Value) -> Value:
    """Note that a real container will hold `value`."""
    value = ctx.reify(value)
    ctx.store(ctx.type_of(ctx.reify(owner)), field, ctx.held_type(value))
    return value


def note_edit(ctx: Context, owner: t.Type, resizes: bool) -> None:
    ctx.store(owner, ITEM, t.NEVER)
    for site in ctx.indexed & owner.sites if resizes and isinstance(owner, t.Ref) else ():
        ctx.facts.restart_with(ctx.facts.resized, site)


def mutate(ctx: Context, function: Any, owner: Value, *args: Value) -> Value:
    owner = ctx.reify(owner)
    note_edit(ctx, ctx.type_of(owner), function is not operator.setitem or is_slice(ctx, args[0]))
    return ctx.emit(inherited(ctx, owner, function), (owner, *args), effect=Effect.VISIBLE)


@intrinsic(operator.setitem)
def set_item(ctx: Context, owner: Value, index: Value, value: Value) -> Value:
    if walk.numeric(owner):
        return arrays.store(ctx, owner, index, value)
    if own_method(ctx, owner, "__setitem__"):
        return ctx.apply(Method("__setitem__"), owner, index, value)
    if ctx.class_of(owner) is None:
        return primitives.call_dynamic(ctx, Const(operator.setitem), (owner, index, value), {})
    return store_item(ctx, owner, index, value)


@intrinsic(dict.__setitem__, list.__setitem__, pass_function=True)
def set_item_directly(
    ctx: Context, function: Any, owner: Value, index: Value, value: Value
) -> Value:
    if ctx.class_of(owner) is None:
        return primitives.call_dynamic(ctx, Const(function), (owner, index, value), {})
    return store_item(ctx, owner, index, value)


def store_item(ctx: Context, owner: Value, index: Value, value: Value) -> Value:
    cls, key, stored = ctx.class_of(owner), fixed_key(index), value
    assert cls
    is_stretch = is_slice(ctx, index) and not issubclass(cls, dict)
    if is_stretch:
        stored = ctx.apply(list, value)
    if key and isinstance(owner, Virtual):
        variables.suggest_name(value, key[0] if isinstance(key[0], str) else "")
        new = sequences.static_items(ctx, stored) if is_stretch else stored
        if new is not None:
            return edit(ctx, owner, lambda held: held.__setitem__(key[0], new)) or NOTHING
    if isinstance(owner, Virtual):
        ctx.unroll_for(index)
    if is_stretch:
        stored = ctx.reify(stored)
        ctx.store(ctx.type_of(ctx.reify(owner)), ITEM, ctx.load(ctx.type_of(stored), ITEM))
    else:
        stored = put(ctx, owner, ITEM, stored)
    index = put(ctx, owner, KEY, index) if issubclass(cls, dict) else index
    return mutate(ctx, operator.setitem, owner, index, stored)


@intrinsic(operator.delitem)
def delete_item(ctx: Context, owner: Value, index: Value) -> Value:
    if own_method(ctx, owner, "__delitem__"):
        return ctx.apply(Method("__delitem__"), owner, index)
    return delete_stored_item(ctx, owner, index)


@intrinsic(dict.__delitem__, list.__delitem__)
def delete_stored_item(ctx: Context, owner: Value, index: Value) -> Value:
    key = fixed_key(index)
    edited = key and edit(ctx, owner, lambda held: held.__delitem__(key[0]))
    return edited or mutate(ctx, operator.delitem, owner, index)


@intrinsic(list.append, deque.append, deque.appendleft, set.add, pass_function=True)
def append(ctx: Context, function: Any, owner: Value, item: Value) -> Value:
    edited = edit(ctx, owner, lambda held: held.append(item))
    return edited or mutate(ctx, Method(function.__name__), owner, put(ctx, owner, ITEM, item))


@intrinsic(list.insert, deque.insert)
def insert(ctx: Context, owner: Value, index: Value, item: Value) -> Value:
    key = fixed_key(index)
    edited = key and edit(ctx, owner, lambda held: held.insert(key[0], item))
    return edited or mutate(ctx, Method("insert"), owner, index, put(ctx, owner, ITEM, item))


@intrinsic(list.pop, deque.pop, deque.popleft, set.pop, pass_function=True)
def pop(ctx: Context, function: Any, owner: Value, *index: Value) -> Value:
    key: Any = walk.constant(walk.pack(*index))
    if key and (taken := edit(ctx, owner, lambda held: held.pop(*key[0]))):
        return taken
    type_ = ctx.type_of(owner := ctx.reify(owner))
    note_edit(ctx, type_, resizes=True)
    method = inherited(ctx, owner, Method(function.__name__))
    return ctx.emit_load(method, (owner, *index), ctx.load(type_, ITEM), Effect.VISIBLE)


@intrinsic(
    *(list.reverse, list.clear, list.remove, dict.clear, set.clear, set.remove, set.discard),
    *(deque.reverse, deque.clear, deque.remove, deque.rotate, OrderedDict.move_to_end),
    pass_function=True,
)
def rearrange(ctx: Context, function: Any, owner: Value, *args: Value) -> Value:
    edited = None if args else edit(ctx, owner, function)
    return edited or mutate(ctx, Method(function.__name__), owner, *args)


@intrinsic(list.copy, deque.copy, set.copy, dict.copy, defaultdict.copy, pass_function=True)
def copy(ctx: Context, function: Any, owner: Value) -> Value:
    cls = function.__objclass__
    if cls in (list, dict) and not (isinstance(owner, Var) and ctx.class_of(owner) is Stack):
        return ctx.apply(cls, owner)
    type_, made = ctx.type_of(owner), t.Ref(cls, frozenset({ctx.site()}))
    for field in (ITEM, KEY, "default_factory") if cls is defaultdict else (ITEM,):
        ctx.store(made, field, ctx.load(type_, field))
    return ctx.emit(Method("copy"), (owner,), made, effect=Effect.STATEFUL)


@intrinsic(
    *(dict.keys, dict.values, dict.items),
    *(OrderedDict.keys, OrderedDict.values, OrderedDict.items),
    pass_function=True,
)
def dict_view(ctx: Context, function: Any, owner: Value) -> Value:
    name, site = function.__name__, ctx.site()
    cls = sequences.DICT_VIEWS[name]
    if site not in ctx.facts.real and sequences.static_entries(ctx, owner) is not None:
        return ctx.new_virtual(site, cls, walk.pack(owner))
    owner = sequences.real(ctx, owner)
    type_ = ctx.type_of(owner)
    key = ctx.load(type_, KEY) if name != "values" else t.NEVER
    value = ctx.load(type_, ITEM) if name != "keys" else t.NEVER
    item = {"keys": key, "values": value}.get(name, t.TupleOf(tuple, (key, value)))
    item = t.NEVER if name == "items" and t.NEVER in (key, value) else item
    view = ctx.container(cls, item)
    return ctx.emit(inherited(ctx, owner, Method(name)), (owner,), view, effect=Effect.STATEFUL)


for _methods, _definition in (
    ((list.extend, deque.extend, list.__init__), prelude.extend),
    ((dict.update, OrderedDict.update, dict.__init__), prelude.update),
    ((dict.get,), prelude.get),
    ((dict.setdefault, OrderedDict.setdefault), prelude.setdefault),
    ((dict.pop, OrderedDict.pop), prelude.pop_key),
):
    prelude.defines(*_methods)(_definition)


@intrinsic(list, tuple, set, frozenset, deque, Stack, pass_function=True)
def collect(
    ctx: Context, cls: Any, source: Value | None = None, *rest: Value, **options: Value
) -> Value:
    items = [] if source is None else sequences.static_items(ctx, source)
    if items is not None and not rest and not options and cls is not frozenset:
        return walk.pack(*items) if cls is tuple else sequences.new_list(ctx, items, cls)
    is_range = isinstance(source, Var) and ctx.class_of(source) is range
    # A kernel has no `tuple` of a range, and fills a list in a loop.
    if cls is tuple and source and is_range and not (rest or options or ctx.is_native):
        return ctx.emit(tuple, (source,), ctx.container(tuple, t.INT), effect=Effect.STATEFUL)
    made: Value | None = None
    given = source.type if isinstance(source, Var) else None
    if isinstance(given, t.Ref) and given.cls in (list, tuple):
        made = source
    elif source is not None:
        gathered = made = sequences.new_list(ctx, [])
        iteration.iterate(ctx, source, lambda item: ctx.apply(list.append, gathered, item))
        if cls is list:
            return made
        if cls is tuple and (items := sequences.static_items(ctx, made)) is not None:
            return walk.pack(*items)
    made = sequences.real(ctx, made or walk.pack())
    type_ = ctx.container(cls, ctx.load(ctx.type_of(made), ITEM))
    return ctx.emit(cls, (made, *rest), type_, options, effect=Effect.STATEFUL)


@intrinsic(dict, OrderedDict, defaultdict, pass_function=True)
def make_dict(ctx: Context, cls: Any, /, *args: Value, **named: Value) -> Value:
    if cls is dict:
        made = sequences.new_dict(ctx, [])
    else:
        type_ = t.Ref(cls, frozenset({ctx.site()}))
        factory = tuple(map(ctx.reify, args[:1])) if cls is defaultdict else ()
        ctx.store(type_, "default_factory", ctx.type_of(factory[0]) if factory else t.NONE)
        made, args = ctx.emit(cls, factory, type_, effect=Effect.STATEFUL), args[len(factory) :]
    if args or named:
        ctx.apply(prelude.update, made, *args, **named)
    return made


@intrinsic(Counter)
def count_items(ctx: Context, source: Value | None = None, /) -> Value | None:
    if source is None:
        return make_dict(ctx, Counter)
    cls = ctx.class_of(source)
    if not (cls in (list, tuple, str) or iteration.is_lazy(source) or walk.numeric(source)):
        # It may be a mapping, whose values are taken for the counts.
        return None
    items = ctx.reify(ctx.apply(list, source))
    made = ctx.container(Counter, t.INT)
    ctx.store(made, KEY, ctx.load(ctx.type_of(items), ITEM))
    return ctx.emit(Counter, (items,), made, effect=Effect.STATEFUL)


def concatenate(ctx: Context, cls: type, left: Value, right: Value) -> Value:
    first, second = (sequences.static_items(ctx, side) for side in (left, right))
    if first is not None and second is not None:
        return sequences.new_sequence(ctx, cls, first + second)
    sides = [sequences.real(ctx, side) for side in (left, right)]
    item = ctx.widen(*(ctx.load(ctx.type_of(side), ITEM) for side in sides))
    return ctx.emit(operator.add, tuple(sides), ctx.container(cls, item), effect=Effect.STATEFUL)


def combine_sets(ctx: Context, function: Any, left: Value, right: Value) -> Value:
    sides = [ctx.reify(side) for side in (left, right)]
    item = ctx.widen(*(ctx.load(ctx.type_of(side), ITEM) for side in sides))
    made = ctx.container(ctx.class_of(left) or set, item)
    return ctx.emit(function, tuple(sides), made, effect=Effect.STATEFUL)


def repeat(ctx: Context, cls: type, sequence: Value, times: Value) -> Value:
    items, count = sequences.static_items(ctx, sequence), fixed_key(times)
    if items is not None and count and len(items) * count[0] <= sequences.SHORT:
        return sequences.new_sequence(ctx, cls, items * count[0])
    sequence = sequences.real(ctx, sequence if items is None else Pack(cls, tuple(items)))
    made = ctx.container(cls, ctx.load(ctx.type_of(sequence), ITEM))
    return ctx.emit(operator.mul, (sequence, times), made, effect=Effect.STATEFUL)
