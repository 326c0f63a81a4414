"""Notice where a function has two routes to one piece of state from outside.

The compiler follows state by its path. A library's object may hold the same dict or array, as a
`ChainMap` or a frozen distribution does, and would show what was written as if it were constant.
"""

from __future__ import annotations

import logging
from enum import Enum
from typing import Any

import numpy as np

from srcdiff.errors import UnsupportedError
from srcdiff.externals.calls import AnyReal
from srcdiff.externals.paths import Path, Property, Step, is_fixed, is_transparent
from srcdiff.ir import types as t, walk
from srcdiff.runtime.sharing import shared_with
from srcdiff.runtime.trees import is_plain_class
from srcdiff.specialize.calls.derivatives import options_of
from srcdiff.specialize.control.variables import stored_fields
from srcdiff.specialize.state import Context, externals as ext
from srcdiff.specialize.state.storage import INERT, family

#: Objects that give back nothing of what the program writes.
UNSHARED = (*INERT, Property, Enum, logging.Logger, np.generic, np.ndarray)


def is_librarys(value: Any) -> bool:
    is_known = t.numeric_type(value) or is_transparent(type(value)) or is_fixed(value)
    return not (is_known or issubclass(type(value), UNSHARED) or type(value) is AnyReal)


def is_state(value: Any) -> bool:
    cls = type(value)
    return cls is np.ndarray or (is_transparent(cls) and not issubclass(cls, (tuple, frozenset)))


def review_routes(ctx: Context) -> tuple[list[Path], list[Path]]:
    """The paths to a library's objects and to written state, which a guard must keep apart."""
    externals = ctx.externals
    paths = [path for path in externals.guards if path.step is not Step.OBJECT]
    states = {id(x): (path, x) for path in paths for x in externals.found(path) if is_state(x)}
    review_namespaces(ctx, states)
    holders = [path for path in paths if any(map(is_librarys, externals.found(path)))]
    # What an inlined derivative holds is followed by its paths.
    holders = [path for path in holders if options_of(path) not in externals.guards]
    if not holders:
        return [], []
    regions, fields = walk.written(ctx.block.body), stored_fields(ctx)

    def written_types(path: Path, state: Any) -> list[t.Type]:
        if type(state) is np.ndarray:
            region = ctx.canonical(externals.region(path))
            is_written = region in regions and region != t.SHARED
            return [externals.peek(path)] * is_written
        keys: Any = fields.keys()
        return [fields[key] for key in keys if key[0] is family(type(state))]

    found = (each for path in holders for each in externals.found(path) if is_librarys(each))
    shared = shared_with(found, [state for _, state in states.values()])
    for path, state in (states[id(each)] for each in shared):
        types = written_types(path, state)
        is_copied = path.root.step is Step.ARGUMENT and not externals.bound_at_run_time
        is_certain = not externals.bound_at_run_time and any(map(ctx.is_active, types))
        if is_certain or (types and is_copied):
            raise UnsupportedError(
                f"The function writes to a {type(state).__name__} that a library's object holds "
                "too, and a derivative cannot follow the values through that object.",
                "Make the object inside the function, after the write, or give it a copy.",
            )
        if types or type(state) is not np.ndarray:
            ctx.leak_group(externals.group(path))
    kept_apart = [path for path, state in states.values() if written_types(path, state)]
    is_open = any(states[id(each)][0] in kept_apart for each in shared)
    return (holders, list(dict.fromkeys(kept_apart))) if kept_apart and not is_open else ([], [])


def review_namespaces(ctx: Context, states: dict[int, tuple[Path, Any]]) -> None:
    """The `__dict__` of an object or a module may be met as a plain dict too."""
    fields: Any = stored_fields(ctx).keys()
    if not fields:
        return
    roots = {path.root for path in ctx.externals.guards if path.root.step is Step.OBJECT}
    for root in roots:
        if root.key in states and type(root.target) is dict:
            ctx.facts.note(ctx.facts.leaked, (ext.NAMESPACE, root.key))
            ctx.leak_group(ext.OUTSIDE)
    for path, state in states.values():
        own = getattr(state, "__dict__", None) if is_plain_class(type(state)) else None
        if id(own) in states and states[id(own)][0].key != "__dict__":
            ctx.leak_group(ctx.externals.group(path))
            ctx.leak_group(ctx.externals.group(states[id(own)][0]))
