"""Functions that list an object's attributes, a module's, or their caller's variables."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Iterable
from types import FunctionType
from typing import Any

from srcdiff.errors import UnsupportedError
from srcdiff.externals.paths import Path
from srcdiff.ir import types as t, walk
from srcdiff.ir.nodes import Const, Value, Var
from srcdiff.runtime.origins import is_library_function
from srcdiff.runtime.trees import cached_names, is_plain_class
from srcdiff.specialize.control import variables
from srcdiff.specialize.state import ITEM, Context, intrinsic, values as v
from srcdiff.specialize.state.storage import NAMESPACE_ATTRIBUTE


@intrinsic(vars)
def attributes(ctx: Context, owner: Value, /) -> Value | None:
    """An object that is never built has the same contents as its `__dict__`."""
    if isinstance(owner, Const) and isinstance(owner.value, type):
        variables.require_unchanged_classes(ctx)
    if isinstance(owner, Var) and isinstance(owner.type, t.Ref):
        return external_attributes(ctx, owner, owner.type)
    if not (isinstance(owner, v.Virtual) and is_plain_class(owner.cls)):
        return None
    if getattr(owner.cls, "__slots__", None):
        return None
    ctx.require_identity(owner)
    return v.Virtual(owner.site, dict)


def external_attributes(ctx: Context, owner: Var, type_: t.Ref) -> Value | None:
    """The `__dict__` of objects from outside is a dict from outside."""
    paths = [site for site in type_.sites if isinstance(site, Path) and not ctx.has_leaked(site)]
    if len(paths) < len(type_.sites) or not (
        is_plain_class(type_.cls) and type_.cls.__dictoffset__
    ):
        return None
    if cached_names(type_.cls):
        return None
    namespaces = frozenset(path.attribute(NAMESPACE_ATTRIBUTE) for path in paths)
    return ctx.emit_load(vars, (owner,), t.Ref(dict, namespaces))


@intrinsic(globals)
def module_globals(ctx: Context) -> Value | None:
    frame = ctx.frames[-1]
    if (dict, ITEM) in variables.stored_fields(ctx):
        cause = "It may assign to a global through `globals()`, which the compiler cannot follow."
        error = UnsupportedError(cause, "Use a `global` statement.", ctx.where)
        ctx.facts.restart_taping(frame.code, error)
    return ctx.externals.fetch(Path.of(ctx.pinned_globals(frame)), "namespace")


@intrinsic(dataclasses.fields)
def fields(ctx: Context, instance: Value, /) -> Value | None:
    cls = ctx.class_of(instance)
    if isinstance(instance, Const) or cls is None or not dataclasses.is_dataclass(cls):
        return None
    return walk.pack(*map(Const, dataclasses.fields(cls)))


def require_no_named_locals(ctx: Context, function: Any, operands: Iterable[Value]) -> None:
    """Refuse `evaluate("x * x")`, which finds an active `x` by looking into its caller's frame."""
    texts = [x.value for x in operands if isinstance(x, Const) and isinstance(x.value, str)]
    if not (texts and ctx.frames and isinstance(function, FunctionType)):
        return
    for mark, name in re.findall(r"(@?)\b([^\W\d]\w*)", " ".join(texts)):
        value = ctx.env.get(ctx.frames[-1].key_of(name))
        if not (isinstance(value, Value) and ctx.active(value)):
            continue
        # In the expressions of data frames, `@` marks a variable of the caller's.
        if reads_frames(function) or (mark and is_library_function(function)):
            cause = f"`{function.__name__}` finds `{name}` by its name, and loses its derivative."
            ctx.refuse(UnsupportedError(cause, "Write the expression in Python instead."))


def reads_frames(function: FunctionType) -> bool:
    """Whether a function, or one that it calls in its own module, reads its caller's variables."""
    if "local_dict" in function.__code__.co_varnames and is_library_function(function):
        # By convention, this parameter stands for the caller's variables unless it is given.
        return True
    found = [function]
    for each in found:
        named = (each.__globals__.get(name) for name in each.__code__.co_names)
        helpers = (x for x in named if type(x) is FunctionType and x not in found)
        found += [x for x in helpers if x.__globals__ is function.__globals__]
    return any("f_locals" in each.__code__.co_names for each in found)
