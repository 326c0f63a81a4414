"""A call that has pandas' tables in `wrt`. They go in as stand-ins, and come out as tables."""

from __future__ import annotations

import sys
from collections.abc import Callable
from functools import partial
from typing import Any

from srcdiff.ops.models import MODELS, StandIn
from srcdiff.options import Options, Product, locate_wrt
from srcdiff.rules.registry import RULES, Mode
from srcdiff.runtime import trees

Args = tuple[Any, ...]


def is_table(leaf: Any) -> bool:
    return type(leaf) in MODELS and MODELS[type(leaf)].as_argument is not None


def holds_table(value: Any) -> bool:
    """Whether it has one that is not part of a stand-in."""
    pending, seen = [value], set()
    while pending:
        node = pending.pop()
        if is_table(node):
            return True
        if id(node) not in seen and not isinstance(node, StandIn):
            seen.add(id(node))
            pending += (trees.children(node) or {}).values()
    return False


def has_tables(options: Options, callee: Any, args: Args, kwargs: dict[str, Any]) -> bool:
    count, named = len(args) - options.extras, dict(kwargs)
    if count < 0 or "pandas" not in sys.modules:
        return False
    RULES.load()
    places = locate_wrt(callee, options.entries, count, named)
    return any(holds_table([*args[:count], *named.values()][place]) for place in places)


def with_stand_ins(
    options: Options, callee: Any, args: Args, kwargs: dict[str, Any]
) -> tuple[Args, dict[str, Any], Args]:
    """The arguments and keywords as a version takes them, and those in `wrt` as they came."""
    count, named = len(args) - options.extras, dict(kwargs)
    places = locate_wrt(callee, options.entries, count, named)
    values, tangents = [*args[:count], *named.values()], list(args[count:])
    inputs = tuple(values[place] for place in places)
    for position, place in enumerate(places):
        if tangents and tangents[position] is not None:
            tangents[position] = trees.map_leaves(entering, values[place], tangents[position])
        values[place] = trees.map_leaves(lambda leaf: entering(leaf, leaf), values[place])
    return (*values[:count], *tangents), dict(zip(named, values[count:], strict=True)), inputs


def call(
    run: Callable[..., Any], options: Options, callee: Any, args: Args, kwargs: dict[str, Any]
) -> Any:
    args, kwargs, inputs = with_stand_ins(options, callee, args, kwargs)
    result = run(*args, **kwargs)
    restored = partial(
        trees.map_leaves, leaving, inputs if type(options.wrt) is tuple else inputs[0]
    )
    if options.product.mode is Mode.FORWARD:
        return result
    if options.product is Product.VJP:
        return result[0], lambda seed: restored(result[1](seed))
    if options.product is Product.VALUE_AND_GRADIENT:
        return result[0], restored(result[1])
    return (restored(result[0]), result[1]) if options.has_aux else restored(result)


def entering(leaf: Any, given: Any) -> Any:
    convert = MODELS[type(leaf)].as_argument if is_table(leaf) else None
    return convert(leaf, given) if convert else given


def leaving(leaf: Any, gradient: Any) -> Any:
    convert = MODELS[type(leaf)].as_gradient if is_table(leaf) else None
    return convert(leaf, gradient) if convert else gradient


def entries_of(leaf: Any, given: Any) -> Any:
    """`given`, which is a value or a gradient of `leaf`, as an array if `leaf` is a table."""
    return entering(leaf, given).entries if is_table(leaf) else given


def refilled(leaf: Any, entries: Any) -> Any:
    convert = MODELS[type(leaf)].refilled if is_table(leaf) else None
    return convert(leaf, entries) if convert else entries
