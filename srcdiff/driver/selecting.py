"""Make a derivative that takes `only`, from those that do not.

Each call asks `only` about each leaf. The transform is then made again with, in place of `only`,
the set of the leaves that are left out; see `Options.constants`.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import lru_cache, partial
from typing import Any

from srcdiff.driver.derivative import Transformed
from srcdiff.errors import ArgumentError
from srcdiff.ops import declare
from srcdiff.options import locate_wrt
from srcdiff.runtime import selection, trees
from srcdiff.runtime.arguments import as_floating

#: By transform, where its result has the structure of the arguments.
PLACES = dict.fromkeys(("grad", "jacobian", "hessian", "hvp"), "all")
PLACES |= {"value_and_grad": "second", "value_and_jacobian": "second", "vjp": "pullback"}
declare(selection.prepare, selection.finish, selection.masked, handles="moves")


class Selected(Transformed):
    """`whole` is the derivative in every leaf."""

    whole: Transformed


def is_asked(keywords: Mapping[str, Any]) -> bool:
    return not isinstance(keywords.get("only"), frozenset | None)


def selected(transform: Callable[..., Any], f: Any, settings: dict[str, Any]) -> Any:
    if not callable(only := settings["only"]):
        cause = f"`only` is None or a function of a path and a leaf, not {only!r:.60}."
        raise ArgumentError(cause, 'Write, say, only=lambda path, leaf: "eps" not in path.')
    if not ((sparse := settings.get("sparse")) is None or sparse is False):
        cause = "A sparse derivative has a column for each entry, so it cannot go with `only`."
        raise ArgumentError(cause, "Pass the constants in an argument that is not in `wrt`.")

    @lru_cache(maxsize=8)
    def without(constants: frozenset[tuple[Any, ...]]) -> Any:
        return transform(f, **settings | {"only": constants})

    whole = without(frozenset())
    made = Selected(selection.call_selected, partial(prepare, whole, without, only))
    vars(made).update({name: x for name, x in vars(whole).items() if name.startswith("__")})
    made.whole, made.recipe = whole, (transform, f, settings)
    return made


def prepare(
    whole: Any,
    without: Callable[..., Any],
    only: Any,
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
) -> Any:
    """The derivative to call, its positional arguments, and what was chosen."""
    transform, f, settings = whole.recipe
    name, wrt = transform.__name__, settings["wrt"]
    entries = tuple(wrt) if isinstance(wrt, (tuple, list)) else (wrt,)
    tangents = range(len(args))[-len(entries) :] if name.endswith("tangent") else ()
    tangents = whole.args[1] if name == "hvp" else tangents
    own, named = [arg for i, arg in enumerate(args) if i not in tangents], dict(kwargs)
    places = locate_wrt(f, entries, len(own), named)
    inputs = tuple(as_floating([*own, *named.values()][place]) for place in places)
    leaves = [list(trees.labelled_leaves(each)) for each in inputs]
    flags = tuple([bool(only(label, leaf)) for label, _, leaf in each] for each in leaves)
    given = list(args)
    for position, value, chosen in zip(tangents, inputs, flags, strict=False):
        given[position] = selection.with_zeros(value, chosen, args[position])
    constants = frozenset(
        (position, *keys)
        for position, found, chosen in zip(places, leaves, flags, strict=True)
        for (_, keys, _), is_chosen in zip(found, chosen, strict=True)
        if not is_chosen
    )
    place = "first" if name == "grad" and settings.get("has_aux") else PLACES.get(name, "nowhere")
    several, depth = isinstance(wrt, (tuple, list)), 2 if name == "hessian" else 1
    return without(constants), tuple(given), selection.Choice(inputs, flags, several, place, depth)
