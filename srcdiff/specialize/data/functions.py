"""The attributes of a nested function that is never built, such as an event's `terminal`.

They lie among its keyword defaults, under names that start with a dot, until `make_function`.
"""

from __future__ import annotations

from srcdiff.ir import walk
from srcdiff.ir.nodes import Pack, Value
from srcdiff.specialize.state import Context
from srcdiff.specialize.state.values import Closure


def parts_of(ctx: Context, closure: Closure) -> tuple[Value, dict[str, Value]]:
    held = ctx.read(closure.site)
    assert isinstance(held, Pack) and isinstance(held.items[1], Pack)
    return held.items[0], walk.entries(held.items[1])


def attribute(ctx: Context, owner: Value, name: str) -> Value | None:
    return parts_of(ctx, owner)[1].get(f".{name}") if isinstance(owner, Closure) else None


def set_attribute(ctx: Context, closure: Closure, name: str, value: Value) -> None:
    defaults, by_name = parts_of(ctx, closure)
    ctx.write(closure.site, walk.pack(defaults, walk.mapping(by_name | {f".{name}": value})))
