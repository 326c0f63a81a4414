"""Call a class: a plain one, a namedtuple, a dataclass, or a subclass of `list` or `dict`."""

from __future__ import annotations

import dataclasses
import inspect
from types import CellType, FunctionType, SimpleNamespace
from typing import Any

from srcdiff.externals.paths import Path
from srcdiff.ir import types as t, walk
from srcdiff.ir.nodes import NOTHING, Args, Const, Effect, Keywords, Pack, Value
from srcdiff.rules import binding
from srcdiff.runtime import language
from srcdiff.runtime.origins import is_library_module
from srcdiff.runtime.trees import is_plain_class
from srcdiff.specialize.calls.inlining import is_literal
from srcdiff.specialize.control import sequences
from srcdiff.specialize.data import objects
from srcdiff.specialize.state import Context, intrinsic


@intrinsic(object.__init__)
def object_init(ctx: Context, instance: Value) -> Value:
    return NOTHING


@intrinsic(object.__new__)
def allocate(ctx: Context, cls: Value) -> Value | None:
    if not isinstance(cls, Const):
        return None
    site = ctx.site()
    if site not in ctx.facts.real:
        return ctx.new_virtual(site, cls.value, walk.mapping({}))
    type_ = t.Ref(cls.value, frozenset({site}))
    if cls.value is SimpleNamespace:
        return ctx.emit(SimpleNamespace, (), type_, effect=Effect.STATEFUL)
    return ctx.emit(object.__new__, (cls,), type_, effect=Effect.STATEFUL)


@intrinsic(CellType)
def new_cell(ctx: Context) -> Value:
    """Generated code makes these, for a variable that a recursion assigns to."""
    return ctx.emit(CellType, (), t.Ref(CellType, frozenset({ctx.site()})), effect=Effect.STATEFUL)


def extends_list_or_dict(cls: type) -> bool:
    """Whether a class is the user's, and is made as one of those two is."""
    *own, base, _ = cls.__mro__ if len(cls.__mro__) > 2 else (cls, None, None)
    overridden = {"__new__", "__getattribute__"}
    are_plain = (not is_library_module(c.__module__) and not overridden & {*vars(c)} for c in own)
    return base in (list, dict) and all(are_plain)


def instantiate(ctx: Context, cls: Any, args: Args, kwargs: Keywords) -> Value | None:
    """Call a namedtuple, a plain class or a subclass of `list` or `dict`. None for others."""
    ctx.externals.rely_on(cls)
    if issubclass(cls, tuple) and hasattr(cls, "_fields"):
        maker, _ = objects.find_member(cls.__mro__, "__new__")
        if "_fields" in vars(maker or object):
            return Pack(cls, tuple(bind_generated(ctx, cls, args, kwargs).values()))
    is_container = extends_list_or_dict(cls)
    if not (is_plain_class(cls) or is_container):
        return None
    if type(cls).__call__ is not type.__call__ or inspect.isabstract(cls):
        return None
    if is_container:
        type_ = t.Ref(cls, frozenset({ctx.site()}))
        instance = ctx.emit(language.allocate, (Const(cls),), type_, effect=Effect.STATEFUL)
    elif isinstance(cls.__new__, FunctionType):
        new = objects.get_attribute(ctx, Const(cls), "__new__")
        instance = ctx.call(new, Const(cls), *args, **kwargs)
    else:
        instance = allocate(ctx, Const(cls)) or NOTHING
    if cls is SimpleNamespace:
        for name, value in kwargs.items():
            objects.set_directly(ctx, instance, Const(name), value)
    elif cls.__init__ is not object.__init__:
        ctx.call(objects.get_attribute(ctx, instance, "__init__"), *args, **kwargs)
    return instance


def bind_generated(ctx: Context, function: Any, args: Args, kwargs: Keywords) -> Keywords:
    """The arguments of a constructor that a library generated, and so has no source."""
    signature = binding.signature_of(function)
    assert signature
    try:
        bound = signature.bind(*args, **kwargs)
    except TypeError as error:
        sequences.raise_like(ctx, error)
    bound.apply_defaults()
    return {name: as_value(ctx, value, name) for name, value in bound.arguments.items()}


def as_value(ctx: Context, given: Any, hint: str) -> Value:
    if isinstance(given, Value):
        return given
    fixed = is_literal(given) or type(given).__module__ == "dataclasses"
    return walk.literal(given) if fixed else ctx.externals.fetch(Path.of(given), hint) or NOTHING


def call_generated(
    ctx: Context, function: FunctionType, args: Args, kwargs: Keywords
) -> Value | None:
    """A method that `dataclass` or `namedtuple` wrote. None for any other function."""
    cls: Any = ctx.class_of(args[0]) if args else None
    name = function.__name__
    if isinstance(instance := args[0] if args else None, Pack) and hasattr(cls, "_fields"):
        fields = dict(zip(cls._fields, instance.items, strict=True))
        if name == "_replace" and kwargs.keys() <= fields.keys():
            return Pack(cls, tuple((fields | kwargs).values()))
        if name == "_asdict":
            return sequences.new_dict(ctx, [(Const(key), value) for key, value in fields.items()])
    is_generated = name == "__init__" and function.__code__.co_filename == "<string>"
    if not (dataclasses.is_dataclass(cls) and is_generated):
        return None
    holder = next(base for base in cls.__mro__ if vars(base).get("__init__") is function)  # type: ignore[union-attr]
    bound, fields_ = bind_generated(ctx, function, args, kwargs), dataclasses.fields(holder)
    for field in fields_:
        value = bound.get(field.name)
        if field.default_factory is not dataclasses.MISSING:
            if value is None or type(getattr(value, "value", None)).__module__ == "dataclasses":
                value = ctx.call(as_value(ctx, field.default_factory, field.name))
        elif value is None and field.default is not dataclasses.MISSING:
            value = as_value(ctx, field.default, field.name)
        if value is not None:
            objects.set_directly(ctx, args[0], Const(field.name), value)
    if hasattr(holder, "__post_init__"):
        stored = {field.name for field in fields_}
        extra = [value for key, value in list(bound.items())[1:] if key not in stored]
        ctx.call(objects.get_attribute(ctx, args[0], "__post_init__"), *extra)
    return NOTHING
