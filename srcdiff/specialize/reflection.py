"""Functions that list an object's attributes, or a module's."""

from __future__ import annotations

import dataclasses

from srcdiff.errors import UnsupportedError
from srcdiff.ir.nodes import Const, Value
from srcdiff.runtime.trees import is_plain_class
from srcdiff.specialize import values as v
from srcdiff.specialize import variables
from srcdiff.specialize.context import Context
from srcdiff.specialize.facts import ITEM
from srcdiff.specialize.intrinsics import intrinsic
from srcdiff.specialize.paths import Path


@intrinsic(vars)
def attributes(ctx: Context, owner: Value, /) -> Value | None:
    """An object that is never built has the same contents as its `__dict__`."""
    if not (isinstance(owner, v.Virtual) and is_plain_class(owner.cls)):
        return None
    if getattr(owner.cls, "__slots__", None):
        return None
    ctx.require_identity(owner)
    return v.Virtual(owner.site, dict)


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
    return v.pack(*map(Const, dataclasses.fields(cls)))
