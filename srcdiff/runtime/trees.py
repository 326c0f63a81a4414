"""Nested arguments: walking them, copying them, and checking one against another."""

from __future__ import annotations

import copy
import operator
from collections import deque
from collections.abc import Callable, Iterator
from enum import Enum
from functools import cached_property, lru_cache, partial
from itertools import compress
from types import FunctionType, MemberDescriptorType, SimpleNamespace
from typing import Any, TypeVar, cast

import numpy as np

from srcdiff.errors import ArgumentError
from srcdiff.runtime.callbacks import bound_into, rebound
from srcdiff.runtime.origins import is_library_module, origin_of
from srcdiff.runtime.portable import portable
from srcdiff.runtime.tensors import Tensor

INEXACT = (float, complex, np.inexact, Tensor)
COMMON_LEAVES = (float, np.ndarray, int, str)
T = TypeVar("T")


def remembered(question: Callable[[type], T]) -> Callable[[type], T]:
    """For what is asked of a class at each node of a tree."""
    return cast("Callable[[type], T]", lru_cache(maxsize=32)(question))


@remembered
def is_plain_class(cls: type) -> bool:
    """Whether instances are just their attributes, and were defined by the user."""
    if cls is SimpleNamespace:
        return True
    new: object = cls.__new__
    builtin = new is not object.__new__ and not isinstance(new, FunctionType)
    builtin |= issubclass(cls, (tuple, float, int, str, np.ndarray))
    # Higher orders differentiate the run-time classes of the order below.
    foreign = origin_of(cls.__module__) not in ("user", "helper", "definition")
    return not (builtin or foreign or issubclass(cls, Enum))


def library_base(cls: type) -> Any:
    """The container class whose methods reach the items of a user's subclass as they are stored."""
    bases = (base for base in cls.__mro__ if issubclass(base, (dict, list, deque, set, tuple)))
    return next(base for base in bases if is_library_module(base.__module__))


def is_inexact(value: Any) -> bool:
    if isinstance(value, np.ndarray):
        return value.dtype.kind in "fc"
    return isinstance(value, (float, complex, np.inexact)) or (
        isinstance(value, Tensor) and Tensor.library.kind(value) in "fc"
    )


@remembered
def slots(cls: type) -> list[str]:
    bodies = [vars(base) for base in cls.__mro__ if "__slots__" in vars(base)]
    return [name for body in bodies for name in body if type(body[name]) is MemberDescriptorType]


@remembered
def has_plain_dict(cls: type) -> bool:
    """Whether the parts of an instance are just the entries of its `__dict__`."""
    is_object = is_plain_class(cls) and not issubclass(cls, (dict, list, deque))
    return is_object and bool(cls.__dictoffset__) and not (slots(cls) or cached_names(cls))


def attributes(value: Any) -> dict[str, Any]:
    # An object without a dict may answer for `__dict__` in its `__getattr__`.
    found = dict(vars(value)) if type(value).__dictoffset__ else {}
    for name in slots(type(value)):
        if hasattr(value, name):
            found[name] = getattr(value, name)
    return found


def children(tree: Any) -> dict[Any, Any] | None:
    """The parts of a container or plain object, by key. None for a leaf.

    What a `cached_property` has stored follows from the other parts, so it is not one itself.
    """
    parts = all_children(tree)
    if not parts or isinstance(tree, (dict, list, tuple, deque)):
        return parts
    cls: Any = type(tree)
    cached = cached_names(cls)
    return {name: parts[name] for name in parts if name not in cached} if cached else parts


@remembered
def cached_names(cls: Any) -> frozenset[str]:
    members = {name: x for base in reversed(cls.__mro__) for name, x in vars(base).items()}
    return frozenset(name for name in members if isinstance(members[name], cached_property))


def all_children(tree: Any) -> dict[Any, Any] | None:
    if isinstance(tree, dict):
        return dict(tree)
    if isinstance(tree, (list, tuple, deque)):
        return dict(enumerate(tree))
    return attributes(tree) if is_plain_class(type(tree)) else None


def shell(tree: Any) -> Any:
    """A container like the mutable `tree`, for `fill` to complete."""
    cls: Any = type(tree)
    if not isinstance(tree, (dict, list, deque)):
        return cls.__new__(cls)
    if cls in (dict, list):
        return tree.copy()
    if library_base(cls) not in (dict, list):
        return copy.copy(tree)
    # A subclass may answer for `__copy__` in its `__getattr__`, or change what it is given.
    made = cls.__new__(cls)
    library_base(cls).__init__(made, tree)
    own = getattr(tree, "__dict__", None)
    if own is not None:
        object.__setattr__(made, "__dict__", made if own is tree else own.copy())
    return made


def fill(container: Any, parts: dict[Any, Any]) -> Any:
    if has_plain_dict(type(container)):
        vars(container).update(parts)
        return container
    for key, part in parts.items():
        if type(container) in (dict, list):
            container[key] = part
        elif isinstance(container, (dict, list, deque)):
            library_base(type(container)).__setitem__(container, key, part)
        elif key in slots(type(container)):
            object.__setattr__(container, key, part)
        else:
            # A descriptor of the same name may well reject a derivative.
            vars(container)[key] = part
    return container


def rebuild(like: Any, parts: dict[Any, Any]) -> Any:
    """A container like `like` that holds `parts`. No constructor runs."""
    if isinstance(like, tuple):
        return tuple.__new__(type(like), parts.values())
    return fill(shell(like), parts)


def map_leaves(
    function: Callable[..., Any], tree: Any, *others: Any, keeps_caches: bool = False
) -> Any:
    """Apply `function` to each leaf and its counterparts. Shared containers stay shared."""
    made: dict[tuple[int, ...], Any] = {}
    # By the identity of each container, its first copy, and one that only a callback has as yet.
    twins: dict[int, Any] = {}
    early: dict[int, Any] = {}

    def visit(node: Any, *matching: Any) -> Any:
        parts = None
        if not isinstance(node, COMMON_LEAVES):
            parts = all_children(node) if keeps_caches else children(node)
        if parts is None:
            leaf = function(node, *matching)
            return relinked(node, tree, twins, early) if callable(node) and leaf is node else leaf
        key = id(node), *map(id, matching)
        if key in made:
            return made[key]
        theirs = [matching_children(parts, node, other) for other in matching]
        if not isinstance(node, tuple):
            made[key] = new_twin(node, twins, early)
        new = {k: visit(part, *(other[k] for other in theirs)) for k, part in parts.items()}
        return rebuild(node, new) if isinstance(node, tuple) else fill(made[key], new)

    return visit(tree, *others)


def containers(tree: Any) -> dict[int, Any]:
    """The containers and plain objects of a tree, by identity."""
    found, pending = {}, [tree]
    while pending:
        node = pending.pop()
        parts = None if isinstance(node, COMMON_LEAVES) or id(node) in found else children(node)
        if parts is not None:
            found[id(node)] = node
            pending += parts.values()
    return found


def new_twin(node: Any, twins: dict[int, Any], early: dict[int, Any]) -> Any:
    made = early.pop(id(node)) if id(node) in early else shell(node)
    twins.setdefault(id(node), made)
    return made


def relinked(callback: Any, tree: Any, twins: dict[int, Any], early: dict[int, Any]) -> Any:
    """A method, partial or closure that refers to parts of `tree`, turned to those of its copy."""
    seen: set[int] = set()

    def turned(held: Any) -> Any:
        if id(held) in twins:
            return twins[id(held)]
        if not isinstance(held, tuple) and children(held) is not None:
            if id(held) in containers(tree):
                twins[id(held)] = early[id(held)] = shell(held)
            return twins.get(id(held), held)
        if id(held) in seen or not (parts := bound_into(held)):
            return held
        seen.add(id(held))
        new = list(map(turned, parts))
        return held if all(map(operator.is_, new, parts)) else rebound(held, new)

    return turned(callback)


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


def tree_map(function: Callable[..., Any], tree: Any, *others: Any) -> Any:
    """Apply `function` to each floating leaf of `tree` and its counterparts; keep the rest.

    >>> tree_map(lambda p, g: p - 0.5 * g, {"w": 1.0, "n": 3}, {"w": 4.0, "n": None})
    {'w': -1.0, 'n': 3}
    """
    return map_leaves(partial(apply_if_inexact, function), tree, *others)


def apply_if_inexact(function: Callable[..., Any], leaf: Any, *others: Any) -> Any:
    return function(leaf, *others) if is_inexact(leaf) else leaf


def labelled_leaves(
    tree: Any, label: str = "", keys: tuple[Any, ...] = (), seen: set[int] | None = None
) -> Iterator[tuple[str, tuple[Any, ...], Any]]:
    """Each floating leaf, with its path as text and as keys, in the order of `tree_map`."""
    parts, seen = children(tree), set() if seen is None else seen
    if parts is None:
        yield from [(label, keys, tree)] * is_inexact(tree)
    elif id(tree) not in seen:
        seen.update([] if isinstance(tree, tuple) else [id(tree)])
        fields = getattr(tree, "_fields", None) if isinstance(tree, tuple) else None
        for key, part in parts.items():
            is_item = isinstance(tree, (dict, list, tuple, deque)) and not fields
            step = f"[{key!r}]" if is_item else f"{label and '.'}{fields[key] if fields else key}"
            yield from labelled_leaves(part, label + step, (*keys, key), seen)


def flatten(
    tree: Any, only: Callable[[str, Any], Any] | None = None
) -> tuple[np.ndarray[Any, Any], Callable[[Any], Any]]:
    """The floating leaves of `tree` as one vector, and a function that makes a tree from such.

    With `only`, the vector has just the leaves for which `only(path, leaf)` is true.

    >>> vector, unflatten = flatten({"a": 1.0, "b": np.array([2.0, 3.0])})
    >>> unflatten(2 * vector)
    {'a': 2.0, 'b': array([4., 6.])}
    """
    found: list[Any] = []
    tree_map(found.append, tree)
    labels = labelled_leaves(tree) if only else ()
    flags = [only(label, leaf) for label, _, leaf in labels] if only else [True] * len(found)
    found = list(compress(found, flags))
    vector = np.concatenate([np.ravel(leaf) for leaf in found]) if found else np.zeros(0)

    @portable
    def unflatten(values: Any) -> Any:
        if np.shape(values) != vector.shape:
            raise ArgumentError(
                f"Expected a vector of shape {vector.shape}, not {np.shape(values)}."
            )
        start, count = 0, 0

        def take(leaf: Any) -> Any:
            nonlocal start, count
            count += 1
            if not flags[count - 1]:
                return leaf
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
