"""Find what the calls of a recursion have in common, and pass only the rest.

A *pattern* is a value in which a `Slot` stands for each part that varies. For the calls
`walk(table, (0, 1.0))` and `walk(table, (i + 1, x))` it is `(table, (Slot(int), Slot(float)))`.
"""

from __future__ import annotations

import operator
from dataclasses import dataclass, replace

from srcdiff.ir import types as t, walk
from srcdiff.ir.nodes import Const, Dim, Pack, Shape, Value, Var
from srcdiff.ops import shapes
from srcdiff.specialize.control import by_contents, sequences
from srcdiff.specialize.control.merging import field_hints, identical, same_layout
from srcdiff.specialize.state import Context, values as v

#: The symbol of a length that varies.
VARIES = object()
#: An object that may come from more places is taken for part of a structure with no end.
MOST_SITES = 32


@dataclass(frozen=True)
class Slot(Value):
    type: t.Type = t.NEVER
    shape: Shape | None = None


@dataclass(frozen=True)
class Opened(Value):
    """An object that is passed field by field, and so is never built."""

    record: by_contents.Record


class Lost(Exception):
    """The values have no type in common."""


class Passing:
    """The pattern of one parameter, or of the result. It grows to cover each value that it gets."""

    def __init__(self, ctx: Context, key: v.Key, pattern: Value | None = None) -> None:
        self.ctx, self.key, self.pattern = ctx, key, pattern
        self.grew = False

    def operands(self, value: Value) -> list[Value]:
        """The parts of a value that fill the slots."""
        found: list[Value] = []
        wider = self.cover(self.pattern, value, found, 0)
        self.grew |= wider is not self.pattern
        self.pattern = wider
        return found

    def cover(self, pattern: Value | None, value: Value, found: list[Value], depth: int) -> Value:
        """The pattern itself if it covers the value, or else a wider one."""
        if isinstance(value, Const) and pattern is None:
            return value
        if pattern and identical(pattern, value):
            return pattern
        if isinstance(value, Pack) and (pattern is None or same_layout(pattern, value)):
            old = pattern.items if isinstance(pattern, Pack) else [None] * len(value.items)
            items = [self.cover(*pair, found, depth) for pair in zip(old, value.items, strict=True)]
            if pattern and all(map(operator.is_, items, old)):
                return pattern
            return replace(value, items=tuple(items))
        if isinstance(value, v.Virtual) or isinstance(pattern, (v.Virtual, Opened)):
            if wider := self.cover_object(pattern, value, found, depth):
                return wider
        return self.cover_slot(pattern if isinstance(pattern, Slot) else Slot(), value, found)

    def cover_object(
        self, pattern: Value | None, value: Value, found: list[Value], depth: int
    ) -> Value | None:
        ctx, key = self.ctx, self.key
        if isinstance(pattern, Slot):
            return None
        new = by_contents.opened(ctx, value, key, depth)
        old = pattern.record if isinstance(pattern, Opened) else None
        old = old or (by_contents.opened(ctx, pattern, key, depth) if pattern else None)
        if not new or (pattern and not (old and old.matches(new))):
            return None
        by_contents.freeze(ctx, key, value)
        contents = self.cover(old.contents if old else None, new.contents, found, depth + 1)
        assert isinstance(contents, Pack)
        is_covered = isinstance(pattern, Opened) and contents is pattern.record.contents
        return pattern if is_covered else Opened(replace(new, contents=contents))

    def cover_slot(self, slot: Slot, value: Value, found: list[Value]) -> Slot:
        ctx = self.ctx
        if isinstance(value, Pack) and value.cls is not tuple:
            raise Lost
        # A number is passed beside its derivative, so it need not be published.
        value = value if isinstance(value, Var) else sequences.real(ctx, value)
        found.append(value)
        type_ = ctx.settle(t.join(slot.type, ctx.type_of(value)))
        if type_ is t.UNKNOWN or (isinstance(type_, t.Ref) and len(type_.sites) > MOST_SITES):
            raise Lost
        shape = shapes.shape_of(value) if walk.numeric(value) else slot.shape
        if isinstance(slot.type, t.Numeric):
            is_alike = shape and slot.shape and len(shape) == len(slot.shape)
            shape = tuple(map(joined, slot.shape or (), shape or ())) if is_alike else None
        wider = Slot(type_, shape or None)
        return slot if wider == slot else wider

    def value(self, hint: str, variables: list[Var]) -> Value:
        """A value of this pattern. `variables` gains a new one for each slot."""
        ctx = self.ctx

        def filled(pattern: Value, hint: str) -> Value:
            if isinstance(pattern, Pack):
                items = map(
                    filled,
                    pattern.items,
                    [
                        name if name == hint else f"{hint}_{name}"
                        for name in field_hints(pattern, 0, hint)
                    ],
                )
                return replace(pattern, items=tuple(items))
            if isinstance(pattern, Opened):
                made = by_contents.merged(ctx, self.key, ctx.site(), pattern.record.cls)
                ctx.env[made.site] = filled(pattern.record.contents, hint)
                return made
            if not isinstance(pattern, Slot):
                return pattern
            variables.append(var := ctx.variable(pattern.type, hint))
            if var.shape and pattern.shape:
                var.shape = tuple(
                    Dim(object(), dim.unit) if dim.symbol is VARIES else dim
                    for dim in pattern.shape
                )
            return var

        assert self.pattern
        return filled(self.pattern, hint)


def joined(old: Dim, new: Dim) -> Dim:
    return old if old == new else Dim(VARIES, old.unit if old.unit == new.unit else None)
