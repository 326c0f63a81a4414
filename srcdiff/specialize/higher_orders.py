"""Keep the types of one derivative's code while the next order differentiates it.

That code and its run-time helpers could be compiled like any other Python, but slowly.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from types import SimpleNamespace
from typing import Any

import numpy as np

from srcdiff.errors import TYPES
from srcdiff.externals.paths import Path
from srcdiff.ir import types as t, walk
from srcdiff.ir.nodes import EVERYTHING, Const, Effect, Pack, Value, Var
from srcdiff.runtime import heap, repacking
from srcdiff.runtime.arguments import Copies
from srcdiff.runtime.packing import Packed
from srcdiff.specialize import prelude
from srcdiff.specialize.data import arrays
from srcdiff.specialize.state import ITEM, KEY, Context, intrinsic, values as v

#: The function packs objects whose numbers may be active.
PACKS_ACTIVE = "packs active"
OPTIONAL_TEXT = t.Either(frozenset({t.TEXT, t.NONE}))
INDICES = frozenset({(t.Form.ARRAY, np.dtype(np.intp).name)})


def with_known_type(ctx: Context, name: str, value: Value) -> Value:
    """Give a variable of generated code the type that it had when that code was generated.

    Otherwise one value of unknown type would leave all that follows to be bound at run time.
    """
    if not (isinstance(value, Var) and value.type is t.UNKNOWN and ctx.where):
        return value
    known = ctx.frames[-1].globals.get(TYPES, {}).get(ctx.where.line, {}).get(name)
    return ctx.narrowed(value, known) if known else value


@intrinsic(Copies)
def copies(ctx: Context, args: Value, wrt: Value, keep_identity: Value) -> Value | None:
    """Copy numbers and arrays as constants, then store the active ones into their copies."""
    if not (isinstance(args, Pack) and walk.constant(keep_identity) == (False,)):
        return None
    numbers = [number for number in map(walk.numeric, args.items) if number and not number.optional]
    if len(numbers) < len(args.items) or not all(n.is_array or n.is_scalar for n in numbers):
        return None
    made = ctx.emit(Copies, (args, wrt, keep_identity), t.Opaque(Copies), effect=Effect.STATEFUL)
    types = tuple(replace(n, regions=frozenset({t.SHARED}), active=False) for n in numbers)
    type_ = t.TupleOf(tuple, types)
    found = ctx.emit(getattr, (made, Const("args")), type_, effect=Effect.STATEFUL)
    results = []
    for original, copy in zip(args.items, walk.leaves(found), strict=True):
        if walk.regions(copy) and ctx.active(original):
            arrays.store(ctx, copy, EVERYTHING, original)
        results.append(copy if walk.regions(copy) else ctx.apply(heap.distinct, original))
    check = v.bound(Const(Copies.check), made)
    return ctx.apply(SimpleNamespace, args=walk.pack(*results), check=check)


@intrinsic(heap.Heap.shadow, heap.Heap.release, heap.Heap.elements, pass_function=True)
def shadow(ctx: Context, function: object, table: Value, array: Value) -> Value | None:
    """As calls to unknown code these would leak the heap, and so the types of all that it holds."""
    number = walk.numeric(array)
    if number is None or not number.is_array:
        return None
    like = replace(number, regions=frozenset({t.SHARED}), active=False)
    type_: t.Type = like
    if function is heap.Heap.elements:
        positions = t.Numeric(INDICES, number.rank or None)
        type_ = t.TupleOf(tuple, (replace(like, rank=1), ctx.fresh_array(positions)))
    return ctx.emit(function, (ctx.reify(table), array), type_, effect=Effect.VISIBLE)


@intrinsic(heap.first_visits)
def first_visits(ctx: Context, positions: Value) -> Value | None:
    number = walk.numeric(positions)
    flags = number and t.Numeric(frozenset({(t.Form.ARRAY, "bool")}), number.rank)
    return ctx.emit(heap.first_visits, (positions,), ctx.fresh_array(flags)) if flags else None


@intrinsic(heap.frozen, heap.snapshot, pass_function=True)
def copy(ctx: Context, function: object, value: Value) -> Value | None:
    """For a number, an array or a list of these, the general walk would lose the types."""
    if walk.numeric(value):
        return value if function is heap.frozen else ctx.apply(heap.distinct, value)
    is_list = isinstance(value, Var) and ctx.class_of(value) is list
    if not (is_list and isinstance(ctx.item_type(ctx.type_of(value)), t.Numeric)):
        return None
    return ctx.apply(list if function is heap.frozen else prelude.distinct_items, value)


@intrinsic(Packed)
def packed(ctx: Context, tables: Value, **groups: Value) -> Value:
    """What it is given does not leak, since it is only read."""
    operands = {name: ctx.operand(group) for name, group in groups.items()}
    roots = walk.variables(*operands.values())
    for root in roots:
        ctx.finds_leaves_of(root.type)
    if ctx.active(*roots):
        ctx.facts.note(ctx.facts.flags, PACKS_ACTIVE)
    return ctx.emit(Packed, (tables,), t.Opaque(Packed), operands, effect=Effect.STATEFUL)


def spelled_kind(type_: t.Type, item_of: Callable[[t.Type], t.Type]) -> Any:
    """A literal for a type. None if it is more than numbers and text in containers."""
    if isinstance(type_, t.Numeric):
        return type_.rank, *sorted((form.name, dtype) for form, dtype in type_.variants)
    if isinstance(type_, t.Ref) and type_.cls in (list, tuple, dict) and not type_.optional:
        is_own = not any(isinstance(site, Path) for site in type_.sites)
        item = is_own and spelled_kind(item_of(type_), item_of)
        return (type_.cls, item) if item else None
    return "text" if type_ == t.TEXT else "text or None" if type_ == OPTIONAL_TEXT else None


def type_of_kind(ctx: Context, kind: Any, is_active: bool) -> t.Type:
    if isinstance(kind, str):
        return t.TEXT if kind == "text" else OPTIONAL_TEXT
    first, *rest = kind
    if isinstance(first, type):
        made = ctx.container(first, type_of_kind(ctx, rest[0], is_active))
        ctx.store(made, KEY, t.UNKNOWN if first is dict else t.NEVER)
        return made
    variants = frozenset((t.Form[form], dtype) for form, dtype in rest)
    return ctx.settle(ctx.fresh_array(t.Numeric(variants, first, active=is_active)))


@intrinsic(repacking.unpacked, repacking.tangents, pass_function=True)
def columns(ctx: Context, function: Any, packed: Value, kinds: Value, *rest: Value) -> Value:
    spelled: Any = walk.constant(kinds)
    is_active = ctx.active(*rest) if rest else PACKS_ACTIVE in ctx.facts.flags
    types = t.TupleOf(tuple, tuple(type_of_kind(ctx, kind, is_active) for kind in spelled[0]))
    operands = packed, kinds, *map(ctx.reify, rest)
    made = walk.leaves(ctx.emit(function, operands, types, effect=Effect.STATEFUL))

    def copied(var: Value) -> Value:
        """A copy asks the heap once for each entry, and no caller can write to its arrays."""
        item = ctx.item_type(ctx.type_of(var)) if ctx.class_of(var) is list else None
        is_inexact = isinstance(item, t.Numeric) and (item.may_be_inexact or not item.is_scalar)
        return ctx.apply(prelude.distinct_items, var) if is_inexact else var

    return walk.pack(*map(copied, made))


@intrinsic(repacking.slots_of, repacking.slot_of, pass_function=True)
def slots(ctx: Context, function: Any, *args: Value) -> Value:
    type_ = t.INT if function is repacking.slot_of else ctx.container(list, t.INT)
    return ctx.emit(function, args, type_, effect=Effect.VISIBLE)


@intrinsic(repacking.rebuilt)
def rebuilt(ctx: Context, packed: Value, arguments: Pack, totals: Value) -> Value:
    if ctx.active(totals := ctx.reify(totals)):
        ctx.facts.note(ctx.facts.active_regions, t.SHARED)
    types = t.TupleOf(tuple, (ctx.load(t.UNKNOWN, ITEM),) * len(arguments.items))
    return ctx.emit_load(repacking.rebuilt, (packed, arguments, totals), types)
