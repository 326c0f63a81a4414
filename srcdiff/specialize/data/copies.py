"""`copy.deepcopy` of what exists only at compile time. Any other goes to `runtime/copying.py`."""

from __future__ import annotations

import copy
from itertools import combinations

import numpy as np

from srcdiff.externals.paths import Path
from srcdiff.ir import types as t, walk
from srcdiff.ir.nodes import NOTHING, Const, Pack, Value, Var
from srcdiff.runtime import copying
from srcdiff.runtime.trees import is_plain_class
from srcdiff.specialize.control import sequences
from srcdiff.specialize.data import instances, objects
from srcdiff.specialize.state import Context, intrinsic, values as v


@intrinsic(copy.deepcopy)
def deep_copy(ctx: Context, original: Value, /) -> Value | None:
    arrays: set[Var] = set()
    if not (isinstance(original, (v.Virtual, Pack)) and is_in_sight(ctx, original, arrays, ())):
        return None
    # One array in two places has one copy, so it must be known which are the same.
    if any(may_be_same(*pair) for pair in combinations(arrays, 2)):
        return None
    return copy_of(ctx, original, {})


def is_in_sight(ctx: Context, value: Value, arrays: set[Var], holders: tuple[Value, ...]) -> bool:
    """Whether every part is known, and none copies itself or leads back. It gathers `arrays`."""
    if isinstance(value, v.Virtual):
        cls = ctx.class_of(value) or object
        is_plain = cls in (list, dict) or (is_plain_class(cls) and not copying.hooks_of(cls))
        ctx.require_identity(value)
        if not is_plain or value in holders or sequences.overrides(cls, "__new__"):
            return False
        parts, holders = ctx.contents(value).items, (*holders, value)
    elif isinstance(value, Pack) and issubclass(value.cls, tuple):
        parts = value.items
    elif (number := walk.numeric(value)) and not number.optional:
        arrays.update(walk.variables(value) if number.is_array else ())
        return number.is_scalar or (number.is_array and isinstance(value, Var))
    else:
        return walk.is_none(value) or ctx.class_of(value) is str or isinstance(value, v.Closure)
    return all(is_in_sight(ctx, part, arrays, holders) for part in parts)


def may_be_same(first: Var, second: Var) -> bool:
    regions = walk.regions(first), walk.regions(second)
    is_outside = (any(isinstance(x, Path) or x == t.SHARED for x in each) for each in regions)
    ranks = {getattr(each.type, "rank", None) for each in (first, second)}
    may_share = all(is_outside) or not regions[0].isdisjoint(regions[1])
    return may_share and (len(ranks) == 1 or None in ranks)


def copy_of(ctx: Context, value: Value, copies: dict[Value, Value]) -> Value:
    if isinstance(value, Pack):
        return value.mapped(lambda part: copy_of(ctx, part, copies))
    is_array = getattr(walk.numeric(value), "is_array", False)
    if not (is_array or isinstance(value, v.Virtual)):
        return value
    if value not in copies:
        copies[value] = (
            rebuilt(ctx, value, copy_of(ctx, ctx.contents(value), copies))
            if isinstance(value, v.Virtual)
            else ctx.apply(np.copy, value)
        )
    return copies[value]


def rebuilt(ctx: Context, original: v.Virtual, contents: Value) -> Value:
    assert isinstance(contents, Pack)
    if original.cls is list:
        return sequences.new_list(ctx, list(contents.items))
    entries = [(walk.literal(key), part) for key, part in walk.entries(contents).items()]
    if original.cls is dict:
        return sequences.new_dict(ctx, entries)
    made = instances.allocate(ctx, Const(original.cls)) or NOTHING
    for name, part in entries:
        objects.set_directly(ctx, made, name, part)
    return made
