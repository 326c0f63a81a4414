"""Merge lists, dicts and objects by their contents, so that `state = State(...)` builds nothing.

The merged object is a copy, which is the same as the original only while neither is changed or
asked for its identity. If that happens, the pass starts again and merges references instead.
"""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass

from srcdiff.ir import types as t, walk
from srcdiff.ir.nodes import NOTHING, Pack, Value
from srcdiff.runtime.trees import is_plain_class
from srcdiff.specialize.control import sequences
from srcdiff.specialize.state import Context, externals as ext, values as v

#: Deeper nesting is taken for a linked structure.
DEEPEST = 4


@dataclass(frozen=True)
class Record:
    cls: type
    contents: Pack

    def matches(self, other: Record) -> bool:
        mine, theirs = self.contents, other.contents
        return (self.cls, mine.keys, len(mine.items)) == (other.cls, theirs.keys, len(theirs.items))


def opened(ctx: Context, value: Value, key: v.Key, depth: int) -> Record | None:
    """An object's contents, if they are known one by one and variable `key` may merge by them."""
    cls = ctx.class_of(value)
    if cls is None or isinstance(value, Pack) or key in ctx.facts.by_reference or depth > DEEPEST:
        return None
    if not (cls in (list, dict) or is_plain_class(cls)):
        return None
    if isinstance(value, v.Virtual):
        held = ctx.env.get(value.site)
        return in_order(cls, held) if isinstance(held, Pack) else None
    if cls is list and (items := sequences.static_items(ctx, value)) is not None:
        return Record(cls, Pack(list, tuple(items)))
    entries = sequences.static_entries(ctx, value) if cls is dict else attributes(ctx, value)
    return None if entries is None else in_order(cls, walk.mapping(entries))


def in_order(cls: type, contents: Pack) -> Record:
    """The order in which attributes were set does not matter."""
    is_container = cls in (list, dict)
    ordered = (
        contents if is_container else walk.mapping(dict(sorted(walk.entries(contents).items())))
    )
    return Record(cls, ordered)


def attributes(ctx: Context, value: Value) -> dict[str, Value] | None:
    path, type_ = ext.single_path(value), getattr(value, "type", None)
    if path is None or not isinstance(type_, t.Ref) or type_.cls is list:
        return None
    names = ctx.externals.layout(path)
    if len(names) > sequences.SHORT or not all(ctx.is_stable(type_, path, n) for n in names):
        return None
    return {name: ctx.externals.fetch(path.attribute(name), name) or NOTHING for name in names}


def freeze(ctx: Context, key: v.Key, *originals: Value) -> None:
    ctx.frozen.update({each.site: key for each in originals if isinstance(each, v.Virtual)})


def merged(ctx: Context, key: v.Key, place: Hashable, cls: type) -> v.Virtual:
    """The object that stands for several at a merge. The caller supplies its contents."""
    made = v.Virtual(ctx.number(("merged", place)), cls)
    freeze(ctx, key, made)
    return made
