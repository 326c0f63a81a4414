"""Nested arguments: walking them, copying them, and checking one against another."""

from __future__ import annotations

import copy
import gc
import sys
from collections import deque
from collections.abc import Callable, Iterator
from enum import Enum
from functools import cache, partial
from types import (
    CodeType,
    FrameType,
    FunctionType,
    MemberDescriptorType,
    ModuleType,
    SimpleNamespace,
)
from typing import Any

import numpy as np

from srcdiff.errors import ArgumentError
from srcdiff.runtime.tensors import Tensor

INEXACT = (float, complex, np.inexact, Tensor)
COMMON_LEAVES = (float, np.ndarray, int, str)
#: Packages whose objects and functions are used as they are, like those of the standard library.
LIBRARIES = {"numpy", "scipy", "numba", "pandas", "matplotlib", "srcdiff"}
LIBRARIES |= {"jax", "jaxlib", "keras", "tensorflow", "torch"}


@cache
def is_library_module(name: str) -> bool:
    top = name.partition(".")[0]
    if top in LIBRARIES:
        return True
    # A user's own `statistics.py` or `code.py` hides the standard module of that name.
    file = getattr(sys.modules.get(top), "__file__", None)
    standard = file is None or file.startswith((sys.base_prefix, sys.base_exec_prefix))
    return top in sys.stdlib_module_names and standard


def is_plain_class(cls: type) -> bool:
    """Whether instances are just their attributes, and were defined by the user."""
    if cls is SimpleNamespace:
        return True
    new: object = cls.__new__
    builtin = new is not object.__new__ and not isinstance(new, FunctionType)
    builtin |= issubclass(cls, (tuple, float, int, str, np.ndarray))
    # Higher orders differentiate the run-time classes of the order below.
    ours = cls.__module__.startswith((__package__, "srcdiff.composites"))
    foreign = is_library_module(cls.__module__) and not ours
    return not (builtin or foreign or issubclass(cls, Enum))


def is_inexact(value: Any) -> bool:
    if isinstance(value, np.ndarray):
        return value.dtype.kind in "fc"
    return isinstance(value, (float, complex, np.inexact)) or (
        isinstance(value, Tensor) and Tensor.library.kind(value) in "fc"
    )


def attributes(value: Any) -> dict[str, Any]:
    found = dict(getattr(value, "__dict__", {}))
    for cls in type(value).__mro__:
        for name, member in vars(cls).items() if "__slots__" in vars(cls) else ():
            if isinstance(member, MemberDescriptorType) and hasattr(value, name):
                found[name] = getattr(value, name)
    return found


def children(tree: Any) -> dict[Any, Any] | None:
    """The parts of a container or plain object, by key. None for a leaf."""
    if isinstance(tree, dict):
        return dict(tree)
    if isinstance(tree, (list, tuple, deque)):
        return dict(enumerate(tree))
    return attributes(tree) if is_plain_class(type(tree)) else None


def shell(tree: Any) -> Any:
    """A container like the mutable `tree`, for `fill` to complete."""
    cls: Any = type(tree)
    return copy.copy(tree) if isinstance(tree, (dict, list, deque)) else cls.__new__(cls)


def fill(container: Any, parts: dict[Any, Any]) -> Any:
    for key, part in parts.items():
        if isinstance(container, (dict, list, deque)):
            container[key] = part
        else:
            object.__setattr__(container, key, part)
    return container


def rebuild(like: Any, parts: dict[Any, Any]) -> Any:
    """A container like `like` that holds `parts`. No constructor runs."""
    if isinstance(like, tuple):
        return tuple.__new__(type(like), parts.values())
    return fill(shell(like), parts)


def map_leaves(function: Callable[..., Any], tree: Any, *others: Any) -> Any:
    """Apply `function` to each leaf and its counterparts. Shared containers stay shared."""
    made: dict[tuple[int, ...], Any] = {}

    def visit(node: Any, *matching: Any) -> Any:
        parts = None if isinstance(node, COMMON_LEAVES) else children(node)
        if parts is None:
            return function(node, *matching)
        key = id(node), *map(id, matching)
        if key in made:
            return made[key]
        theirs = [matching_children(parts, node, other) for other in matching]
        if not isinstance(node, tuple):
            made[key] = shell(node)
        new = {k: visit(part, *(other[k] for other in theirs)) for k, part in parts.items()}
        return rebuild(node, new) if isinstance(node, tuple) else fill(made[key], new)

    return visit(tree, *others)


def matching_children(parts: dict[Any, Any], node: Any, other: Any) -> dict[Any, Any]:
    if other is None:
        return dict.fromkeys(parts)
    theirs = dict(enumerate(other)) if type(other) is np.ndarray and other.ndim else children(other)
    if theirs is None or theirs.keys() != parts.keys():
        raise ArgumentError(
            f"A {type(other).__name__} stands where a {type(node).__name__} with the entries "
            f"{list(parts)} should.",
            "Give it the same structure as the value that it belongs to.",
        )
    return theirs


def reachable(value: Any) -> Iterator[Any]:
    """Everything that `value` refers to, also through closures, globals and library objects."""
    pending, seen = [value], {}
    while pending:
        node = pending.pop()
        if id(node) not in seen:
            seen[id(node)] = node
            yield node
            pending += referents(node)


def referents(node: Any) -> list[Any]:
    if isinstance(node, np.ndarray):
        return list(node.flat) if node.dtype == object else []
    if isinstance(node, type) and is_users(node.__module__):
        return [*vars(node).values(), *node.__bases__]
    if isinstance(node, (type, ModuleType, CodeType, FrameType)):
        return []
    if isinstance(node, FunctionType):
        return [node.__closure__, node.__defaults__, node.__kwdefaults__, *named_globals(node)]
    return gc.get_referents(node)


def is_users(module: object) -> bool:
    return not (isinstance(module, str) and is_library_module(module))


def named_globals(function: FunctionType) -> Iterator[Any]:
    """The globals that a user's function may read, and what it may read from modules among them."""
    codes, spaces = [function.__code__], [function.__globals__]
    for code in codes:
        codes += [each for each in code.co_consts if isinstance(each, CodeType)]
    names = {name for code in codes for name in code.co_names}
    for space in spaces:
        for name in names & space.keys() if is_users(space.get("__name__")) else ():
            yield (value := space[name])
            if isinstance(value, ModuleType) and all(vars(value) is not seen for seen in spaces):
                spaces.append(vars(value))


def tree_map(function: Callable[..., Any], tree: Any, *others: Any) -> Any:
    """Apply `function` to each floating leaf of `tree` and its counterparts; keep the rest.

    >>> tree_map(lambda p, g: p - 0.5 * g, {"w": 1.0, "n": 3}, {"w": 4.0, "n": None})
    {'w': -1.0, 'n': 3}
    """
    return map_leaves(partial(apply_if_inexact, function), tree, *others)


def apply_if_inexact(function: Callable[..., Any], leaf: Any, *others: Any) -> Any:
    return function(leaf, *others) if is_inexact(leaf) else leaf


def flatten(tree: Any) -> tuple[np.ndarray[Any, Any], Callable[[Any], Any]]:
    """The floating leaves of `tree` as one vector, and a function that makes a tree from such.

    >>> vector, unflatten = flatten({"a": 1.0, "b": np.array([2.0, 3.0])})
    >>> unflatten(2 * vector)
    {'a': 2.0, 'b': array([4., 6.])}
    """
    found: list[Any] = []
    tree_map(found.append, tree)
    vector = np.concatenate([np.ravel(leaf) for leaf in found]) if found else np.zeros(0)

    def unflatten(values: Any) -> Any:
        if np.shape(values) != vector.shape:
            raise ArgumentError(
                f"Expected a vector of shape {vector.shape}, not {np.shape(values)}."
            )
        start = 0

        def take(leaf: Any) -> Any:
            nonlocal start
            piece = values[start : start + np.size(leaf)]
            start += np.size(leaf)
            return cast_like(np.reshape(piece, np.shape(leaf)), leaf)

        return tree_map(take, tree)

    return vector, unflatten


def cast_like(value: Any, like: Any) -> Any:
    """A new float or array with the values of `value`, and the class and dtype of `like`."""
    if Tensor.library and isinstance(like, Tensor):
        return Tensor.library.cast_like(value, like)
    if not np.iscomplexobj(like):
        value = np.real(value)
    if isinstance(like, np.ndarray):
        return np.array(value, dtype=like.dtype if is_inexact(like) else np.float64)
    return type(like)(value) if is_inexact(like) else float(value)


def zeros_like_tree(tree: Any) -> Any:
    """The derivative of a nested value that nothing depends on."""
    return map_leaves(zero_or_none, tree)


def zero_or_none(leaf: Any) -> Any:
    return cast_like(np.zeros(np.shape(leaf)), leaf) if is_inexact(leaf) else None
