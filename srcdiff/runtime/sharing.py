"""Find the state that a library's object shares with the program, as a view shares its dict."""

from __future__ import annotations

from collections.abc import Iterable
from types import FunctionType, MethodType
from typing import Any

import numpy as np

from srcdiff.runtime import reach
from srcdiff.runtime.arguments import overlap

ATOMS = frozenset({str, int, float, bool, type(None)})


def held_parts(node: Any) -> list[Any]:
    """What an object refers to as data. A callback reads what it does only when it is called."""
    if type(node) in ATOMS or issubclass(type(node), (np.ndarray, FunctionType, MethodType, type)):
        return []
    return reach.referents(node)


def shared_with(holders: Iterable[Any], states: Iterable[Any]) -> list[Any]:
    """Those of the arrays, containers and objects in `states` that one of `holders` refers to."""
    held = {id(node): node for node in reach.reachable(list(holders), held_parts)}
    arrays = [node for node in held.values() if type(node) is np.ndarray]
    return [x for x in states if id(x) in held or any(overlap(x, array) for array in arrays)]
