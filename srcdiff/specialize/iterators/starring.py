"""Take apart the operands of `f(*array, **row)`, so that the call need not wait for run time."""

from __future__ import annotations

import inspect
import operator
from types import FunctionType

from srcdiff.externals.paths import Path, Step
from srcdiff.frontend import surface as s
from srcdiff.ir import types as t, walk
from srcdiff.ir.nodes import Const, Pack, Value
from srcdiff.specialize import prelude
from srcdiff.specialize.control import sequences
from srcdiff.specialize.iterators import loops, zipping
from srcdiff.specialize.state import ITEM, Context, externals as ext, values as v


def spare_parameters(ctx: Context, callee: Value, call: s.Apply) -> int | None:
    """How many items the one starred argument must have, if the callee leaves no choice."""
    plain = [arg for arg in call.args if not isinstance(arg, s.Star)]
    is_bound = isinstance(callee, Pack) and callee.cls is v.Bound
    function = callee.items[0] if isinstance(callee, Pack) and is_bound else callee
    if isinstance(function, v.Closure):
        code, defaults = function.code, ctx.read(function.site)
        has_defaults = isinstance(defaults, Pack) and bool(list(walk.leaves(defaults.items[0])))
    elif (path := ext.single_path(function)) and ctx.class_of(function) is FunctionType:
        code = ctx.externals.example(path).__code__
        has_defaults = ctx.externals.example(path).__defaults__ is not None
    else:
        return None
    if has_defaults or code.co_flags & inspect.CO_VARARGS or len(call.args) - len(plain) != 1:
        return None
    names = [name for name, _ in call.keywords]
    left = code.co_varnames[len(plain) + is_bound : code.co_argcount]
    return None if None in names else sum(name not in names for name in left)


def spread(ctx: Context, value: Value, count: int | None) -> Value:
    """The items one by one if their number is known, and otherwise the value itself."""
    is_sequence = walk.numeric(value) or ctx.class_of(value) in (list, tuple)
    if not is_sequence or sequences.static_items(ctx, value) is not None:
        return value
    length = ctx.apply(len, value)
    if count is not None:
        ctx.apply(prelude.require_count, length, Const(count))
    elif isinstance(length := zipping.fixed_length(ctx, length), Const):
        count = length.value
    if count is None or count > loops.MOST_UNROLLED:
        return value
    return walk.pack(*(ctx.apply(operator.getitem, value, Const(i)) for i in range(count)))


def by_keys(ctx: Context, value: Value) -> Value:
    """The entries one by one, of any row of a table whose rows all have the same few keys."""
    type_ = getattr(value, "type", None)
    if not isinstance(type_, t.Ref) or type_.cls is not dict or type_.optional:
        return value
    site, *others = type_.sites
    if others or not isinstance(site, Path) or site.is_single or site in ctx.externals.call.varying:
        return value
    layouts = ctx.externals.specimens(path := Path(site, Step.LAYOUT))
    if len(layouts) != 1 or not ctx.is_stable(type_, site, ITEM):
        return value
    keys = next(iter(layouts)).key
    if len(keys) > sequences.SHORT or not all(type(key) is str for key in keys):
        return value
    ctx.externals.guard(path)
    items = [(Const(key), ctx.apply(operator.getitem, value, Const(key))) for key in keys]
    return sequences.new_dict(ctx, items)
