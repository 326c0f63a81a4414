"""Reading and writing attributes, by Python's own protocol."""

from __future__ import annotations

import functools
import inspect
import io
import math
import operator
import sys
from collections import namedtuple
from collections.abc import Collection, Hashable
from enum import Enum, Flag
from types import FunctionType, GetSetDescriptorType, MemberDescriptorType, MethodType, ModuleType
from typing import Any

import numpy as np

from srcdiff.errors import UnsupportedError
from srcdiff.externals.paths import MISSING, Path, Step, is_fixed, is_transparent
from srcdiff.ir import types as t, walk
from srcdiff.ir.nodes import EVERYTHING, NOTHING, Const, Effect, Pack, Value, Var
from srcdiff.ops import library
from srcdiff.rules.registry import RULES
from srcdiff.runtime import language
from srcdiff.runtime.origins import is_library_module
from srcdiff.runtime.trees import is_plain_class
from srcdiff.specialize import prelude
from srcdiff.specialize.calls import with_rules
from srcdiff.specialize.calls.inlining import is_literal
from srcdiff.specialize.control import choices, sequences, variables
from srcdiff.specialize.data import arrays, library_objects
from srcdiff.specialize.library import primitives
from srcdiff.specialize.state import ITEM, Context, externals as ext, intrinsic, values as v
from srcdiff.specialize.state.storage import family
from srcdiff.specialize.state.values import Virtual

TUPLE_FIELD = type(namedtuple("Probe", "field").field)  # type: ignore[attr-defined]
PROPERTIES = (property, functools.cached_property)
DICT_LOOKUPS = (dict.get, dict.__getitem__)


def find_member(classes: tuple[type, ...], name: str) -> tuple[type | None, Any]:
    return next(((cls, vars(cls)[name]) for cls in classes if name in vars(cls)), (None, MISSING))


def get_attribute(ctx: Context, owner: Value, name: str) -> Value:
    if choices.has_union(owner):
        return choices.by_option(ctx, (owner,), lambda one: get_attribute(ctx, one[0], name))
    found = lookup(ctx, owner, name)
    if found is None:
        cls = ctx.class_of(owner)
        ctx.throw(AttributeError, f"'{cls and cls.__name__}' object has no attribute '{name}'")
    return found


def lookup(ctx: Context, owner: Value, name: str) -> Value | None:
    """An attribute, or None if the object certainly lacks it."""
    if walk.numeric(owner):
        return arrays.attribute(ctx, owner, name)
    if modelled := library_objects.type_of(owner):
        return library_objects.attribute(ctx, owner, modelled, name)
    if isinstance(owner, Const) and not isinstance(owner.value, (str, range)):
        return constant_attribute(ctx, owner, name)
    if isinstance(owner, Pack) and owner.cls is v.Super:
        start, instance = owner.items
        is_class = isinstance(instance, Const) and isinstance(instance.value, type)
        actual = getattr(instance, "value", None) if is_class else ctx.class_of(instance)
        assert actual and isinstance(start, Const)
        holder, member = find_member(actual.__mro__[actual.__mro__.index(start.value) + 1 :], name)
        receiver = None if is_class else instance
        return bind_member(ctx, receiver, actual, holder, name, member) if holder else None
    if isinstance(owner, Pack) and owner.cls is slice and name in ("start", "stop", "step"):
        return owner.items[("start", "stop", "step").index(name)]
    if isinstance(owner, v.Closure) and name == "__name__":
        return Const(owner.code.co_name)
    cls = ctx.class_of(owner)
    if cls is None:
        return primitives.call_on_unknown(ctx, getattr, owner, Const(name))
    if sequences.overrides(cls, "__getattribute__"):
        cause = f"srcdiff cannot follow a derivative through `{cls.__name__}.__getattribute__`."
        error = UnsupportedError(cause, "Use `__getattr__` or a property instead.")
        primitives.require_constant(ctx, (owner,), error)
        return ctx.emit_opaque(getattr, (owner, Const(name)))
    if name == "__class__":
        return Const(cls)
    if name == "__dict__" and is_plain_class(cls):
        return ctx.apply(vars, owner)
    if issubclass(cls, Enum) and not issubclass(cls, Flag) and name == "value":
        # Each member's value is fixed, so numbers stay numbers.
        types = [t.numeric_type(each.value) for each in cls]
        if types and all(each and each.is_scalar for each in types):
            return ctx.emit(getattr, (owner, Const(name)), t.join_all(filter(None, types)))
    holder, member = find_member(cls.__mro__, name)
    if isinstance(member, TUPLE_FIELD):
        return ctx.apply(tuple.__getitem__, owner, Const(cls._fields.index(name)))  # type: ignore[attr-defined]
    is_code = callable(member) or isinstance(member, (classmethod, *PROPERTIES))
    if not is_transparent(cls) and not isinstance(owner, (Pack, Virtual)):
        if callable(member) and hasattr(member, "__get__") and not isinstance(member, staticmethod):
            return v.bound(Const(member), owner)
        found = ctx.emit_opaque(getattr, (owner, Const(name)))
        if issubclass(cls, BaseException) and ctx.active(found):
            # The statement that raised is not reversed, so this value would lose its slope.
            cause = "A value that needs a derivative is read from an exception."
            error = UnsupportedError(cause, "Return the value instead of raising it.", ctx.where)
            primitives.require_constant(ctx, (found,), error)
        return found
    is_users_line = not (ctx.frames and ctx.frames[-1].internal)
    if is_users_line and isinstance(member, FunctionType) and primitives.is_stand_in(ctx, owner):
        if hasattr(cls, "current"):
            # It keeps results from its operands, which the user may have written since.
            return v.bound(Const(member), ctx.apply(cls.current, owner))
    if found_ := changing_member(ctx, owner, cls, name, member):
        return found_
    if not isinstance(member, PROPERTIES):
        if own := instance_attribute(ctx, owner, name, member, is_code):
            return own
    if holder and not isinstance(member, MemberDescriptorType):
        return bind_member(ctx, owner, cls, cls, name, member)
    if hasattr(cls, "__getattr__"):
        return ctx.call(get_attribute(ctx, owner, "__getattr__"), Const(name))
    return None


def changing_member(ctx: Context, owner: Value, cls: type, name: str, member: Any) -> Value | None:
    """An attribute that the function may assign to on a class, or a method on an instance."""
    stored, type_ = variables.stored_fields(ctx), getattr(owner, "type", None)
    is_code = hasattr(member, "__get__") and not isinstance(member, MemberDescriptorType)
    if isinstance(owner, Virtual) and is_plain_class(cls):
        if name in walk.entries(ctx.contents(owner)) and not hasattr(member, "__set__"):
            return None
    on_class = (type, name) in stored
    if member is not MISSING and ext.OUTSIDE in ctx.facts.leaked and not with_rules.is_root(ctx):
        is_users = is_users_namespace(cls) and not hasattr(member, "__set__")
        is_users &= not isinstance(member, functools.cached_property)
        if is_users and name in variables.unseen_assignments(ctx).attributes:
            if is_code and not (isinstance(owner, Var) or on_class):
                return None
            if is_code or isinstance(owner, Var):
                return by_computed_name(ctx, getattr, owner, Const(name))
    if not on_class:
        return None
    if is_code or isinstance(stored[type, name], t.Ref) or stored[type, name] is t.UNKNOWN:
        return by_computed_name(ctx, getattr, owner, Const(name))
    if not isinstance(type_, t.Ref):
        return variables.load_named(ctx, cls, name)
    on_base = ctx.externals.peek(Path.of(cls).attribute(name))
    held = ctx.widen(ctx.widen(ctx.load(type_, name), on_base), stored[type, name])
    return ctx.emit_load(getattr, (owner, Const(name)), held)


def instance_attribute(
    ctx: Context, owner: Value, name: str, member: Any, is_code: bool
) -> Value | None:
    if isinstance(owner, Virtual):
        return walk.entries(ctx.contents(owner)).get(name) if is_plain_class(owner.cls) else None
    if isinstance(owner, Pack) and owner.cls not in (v.Bound, v.Partial):
        return None
    owner = ctx.reify(owner)
    type_ = ctx.type_of(owner)
    if not isinstance(type_, t.Ref):
        return ctx.emit_opaque(getattr, (owner, Const(name)))
    if type_.cls in (FunctionType, MethodType) and not all(
        isinstance(s, Path) for s in type_.sites
    ):
        # Of a function that is made here, only what a call reads is followed.
        return ctx.emit_opaque(getattr, (owner, Const(name)))
    if is_code:
        # A method is taken from the class, unless an instance is known to hide it.
        found = (x for s in type_.sites if isinstance(s, Path) for x in ctx.externals.found(s))
        hidden = any(name in getattr(each, "__dict__", ()) for each in found)
        stored = any(name in ctx.facts.fields.get(site, {}) for site in type_.sites)
        for site in (site for site in type_.sites if isinstance(site, Path)):
            stored |= (family(type_.cls), name) in variables.stored_fields(ctx)
            has_dict = any(hasattr(each, "__dict__") for each in ctx.externals.found(site))
            if has_dict and is_plain_class(type_.cls):
                ctx.externals.guard(site.attribute("__dict__").item(name))
        if not hidden and not stored:
            return None
        if not all(isinstance(site, Path) for site in type_.sites):
            # Until it is assigned, such an instance has the method of its class.
            ctx.leak(type_)
    if issubclass(type_.cls, dict) and member is MISSING:
        return attribute_of_dict(ctx, owner, type_, name)
    is_external = [isinstance(site, Path) for site in type_.sites]
    if hasattr(type_.cls, "__getattr__") and (path := ext.single_path(owner)):
        is_exact = with_rules.is_root(ctx) or ctx.is_stable(type_, path, name)
        if name not in ctx.externals.layout(path) and is_exact:
            return None
    if hasattr(type_.cls, "__getattr__") and member is MISSING and may_lack(ctx, type_, name):
        return by_computed_name(ctx, getattr, owner, Const(name))
    if member is not MISSING and not hasattr(member, "__get__") and not all(is_external):
        # Instances that were made here fall back on the class's value.
        default = Path.of(type_.cls).attribute(name)
        if not any(name in ctx.facts.fields.get(s, {}) or ctx.has_leaked(s) for s in type_.sites):
            return None
        ctx.store(type_, name, ctx.externals.peek(default))
    if (path := ext.single_path(owner)) and ctx.is_stable(type_, path, name):
        return ctx.externals.fetch(path.attribute(name), name)
    if hasattr(type_.cls, "__getattr__") and ctx.load(type_, name) is t.NEVER:
        return None
    return variables.load_field(ctx, owner, name)


def may_lack(ctx: Context, type_: t.Ref, name: str) -> bool:
    """Whether a plain read of an attribute could run `__getattr__`, and lose its derivative."""
    for site in type_.sites:
        if isinstance(site, Path):
            if any(name not in kind.key for kind in ctx.externals.guard(Path(site, Step.LAYOUT))):
                return True
        elif ctx.has_leaked(site) and name not in ctx.facts.fields.get(site, {}):
            return True
    return False


def attribute_of_dict(ctx: Context, owner: Value, type_: t.Ref, name: str) -> Value | None:
    """Subclasses of `dict` often give their items as attributes too. None leaves it to them."""
    fallback = getattr(type_.cls, "__getattr__", None)
    is_followed = sequences.overrides(type_.cls, "__getattr__") or fallback in DICT_LOOKUPS
    stored = [ctx.facts.fields.get(site, {}) for site in type_.sites]
    may_have = any(name in fields or "__dict__" in fields for fields in stored)
    may_have |= (dict, name) in variables.stored_fields(ctx)
    for site in (site for site in type_.sites if isinstance(site, Path)):
        layouts = ctx.externals.guard(Path(site.attribute("__dict__"), Step.LAYOUT))
        may_have |= any(isinstance(each.key, tuple) and name in each.key for each in layouts)
    if is_followed and not may_have:
        return None
    path = ext.single_path(owner)
    if path and ctx.is_stable(type_, path, ITEM) and not ctx.externals.in_wrt(path):
        return variables.load_field(ctx, owner, name)
    # The attribute may alias any item, so its derivative must go through the heap.
    ctx.finds_leaves_of(type_)
    ctx.leak(type_)
    return variables.load_field(ctx, owner, name)


def bind_member(
    ctx: Context, instance: Value | None, cls: type, holder: type, name: str, member: Any
) -> Value | None:
    """What a member of a class is when it is read from `instance`, or from `cls` itself."""
    if not hasattr(member, "__get__"):
        return variables.load_named(ctx, holder, name)
    path = Path.of(holder).attribute(name)

    def function_at(place: Path) -> Value:
        return ctx.externals.fetch(place, name) or NOTHING

    if isinstance(member, classmethod):
        return v.bound(function_at(path.attribute("__func__")), Const(cls))
    if isinstance(member, staticmethod) or instance is None:
        return function_at(path)
    if isinstance(member, property):
        return ctx.call(function_at(path.attribute("fget")), instance)
    if isinstance(member, functools.cached_property):
        compute = function_at(path.attribute("func"))
        return ctx.apply(prelude.cached_property, instance, Const(name), compute)
    if callable(member):
        method = function_at(path) if isinstance(member, FunctionType) else Const(member)
        return v.bound(method, instance)
    if isinstance(getattr(type(member), "__get__"), FunctionType):  # noqa: B009
        descriptor = ctx.externals.fetch(Path.of(member), name) or NOTHING
        return ctx.call(get_attribute(ctx, descriptor, "__get__"), instance, Const(cls))
    return variables.load_field(ctx, ctx.reify(instance), name)


def constant_attribute(ctx: Context, owner: Const, name: str) -> Value | None:
    target = owner.value
    if isinstance(target, ModuleType) and is_users_namespace(target):
        if name == "__dict__":
            return ctx.apply(vars, owner)
        if name not in vars(target) and "__getattr__" in vars(target):
            ctx.externals.guard(Path.of(vars(target)).item(name))
            return ctx.call(get_attribute(ctx, owner, "__getattr__"), Const(name))
        return variables.load_named(ctx, vars(target), name)
    if isinstance(target, type) and is_users_namespace(target):
        ctx.externals.rely_on(target)
        if name == "__dict__":
            variables.require_unchanged_classes(ctx)
        holder, member = find_member(target.__mro__, name)
        is_stored = (type, name) in variables.stored_fields(ctx)
        if is_stored and not hasattr(member, "__get__"):
            return variables.load_named(ctx, target, name)
        if is_stored:
            return by_computed_name(ctx, getattr, owner, Const(name))
        if (holder and not name.startswith("__")) or isinstance(member, FunctionType):
            return bind_member(ctx, None, target, target, name, member)
    if isinstance(target, FunctionType) and name in vars(target):
        # A function that has a rule is a constant of the program, but its attributes are not.
        return variables.load_named(ctx, target, name)
    found = getattr(target, name, MISSING)
    if isinstance(target, ModuleType) and ctx.frames and not ctx.frames[-1].internal:
        guard_library_attribute(ctx, Path.of(vars(target)).item(name), found)
    if found is MISSING:
        return None
    if isinstance(found, ModuleType):
        # SciPy imports its modules on first use.
        RULES.load()
    if is_literal(found) or is_fixed(found) or t.numeric_type(found) or isinstance(found, float):
        return walk.literal(found)
    # A record such as `sys.float_info` never changes.
    if inspect.isroutine(found) or found is sys.float_info:
        return Const(found)
    if name.startswith("std"):
        type_: t.Type = t.Opaque(io.TextIOBase)
    elif is_transparent(type(found)):
        type_ = ctx.load(t.UNKNOWN, ITEM)
    elif isinstance(found, Collection) and not isinstance(found, Hashable):
        # Such as `os.environ`, whose contents change.
        type_ = t.Opaque(type(found))
    else:
        return Const(found)
    return ctx.emit(getattr, (owner, Const(name)), type_, effect=Effect.STATEFUL)


def guard_library_attribute(ctx: Context, path: Path, found: Any) -> None:
    """A test may patch `time.time`, or a study `constants.g`. Mathematics is taken to stay."""
    if found is MISSING or (inspect.isroutine(found) and not library.is_numerical(found)):
        ctx.externals.guard(path)
    elif type(found) in (int, float, bool, str) and path.key not in vars(math):
        ctx.externals.guard(Path(path, Step.VALUE))


def set_attribute(ctx: Context, owner: Value, name: str, value: Value) -> None:
    cls = ctx.class_of(owner)
    if choices.has_union(owner):
        choices.by_option(ctx, (owner,), lambda one: set_attribute(ctx, one[0], name, value))
    elif name in ("__class__", "__bases__", "__code__", "__defaults__", "__kwdefaults__"):
        cause = f"Assigning to `.{name}` changes code that has been compiled already."
        ctx.refuse(UnsupportedError(cause, 'Assign it beforehand, or use engine="tape".'))
    elif isinstance(owner, Const) and isinstance(owner.value, (type, ModuleType)):
        holder = owner.value if isinstance(owner.value, type) else vars(owner.value)
        variables.store_named(ctx, holder, name, value)
    elif walk.numeric(owner):
        if not isinstance(getattr(np.ndarray, name, None), GetSetDescriptorType):
            ctx.throw(AttributeError, f"cannot set the attribute '{name}' of a number or an array")
        if name not in ("real", "imag", "flat"):
            cause = f"Assigning to `.{name}` changes an array's layout in place."
            ctx.refuse(UnsupportedError(cause, "Use `reshape` or `astype` instead."))
        ctx.apply(operator.setitem, get_attribute(ctx, owner, name), EVERYTHING, value)
    elif library_objects.type_of(owner):
        ctx.apply(setattr, owner, Const(name), value)
    elif cls is None:
        primitives.call_dynamic(ctx, Const(setattr), (owner, Const(name), value), {})
    elif isinstance(cls.__setattr__, FunctionType) or cls.__setattr__.__name__ == "__setitem__":
        ctx.call(get_attribute(ctx, owner, "__setattr__"), Const(name), value)
    else:
        set_directly(ctx, owner, Const(name), value)


@intrinsic(object.__setattr__)
def set_directly(ctx: Context, owner: Value, name: Value, value: Value) -> Value:
    cls = ctx.class_of(owner)
    if cls is None or not isinstance(name, Const):
        return by_computed_name(ctx, object.__setattr__, owner, name, value)
    _, member = find_member(cls.__mro__, name.value)
    if isinstance(member, property) and member.fset:
        setter = ctx.externals.fetch(Path.of(cls).attribute(name.value).attribute("fset"))
        ctx.call(setter or NOTHING, owner, value)
    elif isinstance(getattr(type(member), "__set__", None), FunctionType):
        descriptor = ctx.externals.fetch(Path.of(member)) or NOTHING
        ctx.call(get_attribute(ctx, descriptor, "__set__"), owner, value)
    elif name.value == "__dict__" or is_own_namespace(ctx, owner):
        # From now on, items and attributes are the same thing.
        variables.store_field(ctx, ctx.escape(owner), name.value, ctx.escape(value))
    elif isinstance(owner, Virtual) and not isinstance(member, property):
        is_own = ctx.frames and ctx.frames[-1].internal
        if not (is_own and any(var.hint and var.part_of for var in walk.variables(value))):
            variables.suggest_name(value, name.value.lstrip("_") if is_own else name.value)
        ctx.edit(owner, walk.mapping(walk.entries(ctx.contents(owner)) | {name.value: value}))
    else:
        variables.store_field(ctx, ctx.reify(owner), name.value, value)
    return NOTHING


def is_own_namespace(ctx: Context, owner: Value) -> bool:
    """Whether a value may be a dict from outside that serves as its own `__dict__`."""
    type_ = getattr(owner, "type", None)
    sites = type_.sites if isinstance(type_, t.Ref) and issubclass(type_.cls, dict) else ()
    found = (each for site in sites if isinstance(site, Path) for each in ctx.externals.found(site))
    return any(getattr(each, "__dict__", None) is each for each in found)


def by_computed_name(ctx: Context, function: Any, owner: Value, name: Value, *rest: Value) -> Value:
    """A name from outside gets a version of its own. Any other binds the call at run time."""
    # A callee that is bound at run time may be given more names than it can keep versions.
    if isinstance(name, Var) and not ctx.bound_at_run_time:
        if isinstance(known := ctx.externals.as_option(name), Const):
            return ctx.apply(function, owner, known, *rest)
    return primitives.call_dynamic(ctx, Const(function), (owner, name, *rest), {})


def is_users_namespace(value: Any) -> bool:
    if isinstance(value, ModuleType):
        return not is_library_module(value.__name__)
    return isinstance(value, type) and not is_library_module(value.__module__)


@intrinsic(setattr)
def setattr_(ctx: Context, owner: Value, name: Value, value: Value, /) -> Value:
    if not isinstance(name, Const):
        return by_computed_name(ctx, setattr, owner, name, value)
    set_attribute(ctx, owner, name.value, value)
    return NOTHING


@intrinsic(delattr)
def delattr_(ctx: Context, owner: Value, name: Value, /) -> Value | None:
    cls = ctx.class_of(owner)
    if not (cls and is_plain_class(cls) and isinstance(name, Const)):
        return None
    member = find_member(cls.__mro__, name.value)[1]
    if sequences.overrides(cls, "__delattr__"):
        return ctx.call(get_attribute(ctx, owner, "__delattr__"), name)
    if isinstance(member, property) and member.fdel:
        deleter = ctx.externals.fetch(Path.of(cls).attribute(name.value).attribute("fdel"))
        return ctx.call(deleter or NOTHING, owner)
    if hasattr(member, "__delete__") and not isinstance(member, MemberDescriptorType):
        return None
    if isinstance(owner, Virtual):
        entries = dict(walk.entries(ctx.contents(owner)))
        if entries.pop(name.value, None) is None:
            ctx.throw(AttributeError, f"'{cls.__name__}' object has no attribute '{name.value}'")
        ctx.edit(owner, walk.mapping(entries))
        return NOTHING
    # Its class may have a value for the name, which a later read would find.
    return ctx.emit_opaque(delattr, (owner, name), effect=Effect.VISIBLE)


@intrinsic(language.has_own)
def has_own(ctx: Context, owner: Value, name: Const) -> Value:
    if isinstance(owner, Virtual):
        return Const(name.value in (ctx.contents(owner).keys or ()))
    return ctx.emit(language.has_own, (owner, name), t.BOOL, effect=Effect.STATEFUL)


@intrinsic(language.get_own)
def get_own(ctx: Context, owner: Value, name: Const) -> Value:
    if isinstance(owner, Virtual):
        return walk.entries(ctx.contents(owner))[name.value]
    type_ = ctx.load(ctx.type_of(owner), name.value, own=True)
    return ctx.emit_load(language.get_own, (owner, name), type_)


@intrinsic(super)
def super_(ctx: Context, start: Value, instance: Value) -> Value:
    return Pack(v.Super, (start, instance))
