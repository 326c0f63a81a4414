"""Functions that list an object's attributes."""

from __future__ import annotations

import dataclasses

from srcdiff.ir.nodes import Const, Value
from srcdiff.runtime.trees import is_plain_class
from srcdiff.specialize import values as v
from srcdiff.specialize.context import Context
from srcdiff.specialize.intrinsics import intrinsic


@intrinsic(vars)
def attributes(ctx: Context, owner: Value, /) -> Value | None:
    """An object that is never built has the same contents as its `__dict__`."""
    if not (isinstance(owner, v.Virtual) and is_plain_class(owner.cls)):
        return None
    if getattr(owner.cls, "__slots__", None):
        return None
    ctx.require_identity(owner)
    return v.Virtual(owner.site, dict)


@intrinsic(dataclasses.fields)
def fields(ctx: Context, instance: Value, /) -> Value | None:
    cls = ctx.class_of(instance)
    if isinstance(instance, Const) or cls is None or not dataclasses.is_dataclass(cls):
        return None
    return v.pack(*map(Const, dataclasses.fields(cls)))
