"""What happens to arguments, tangents and seeds where they cross into a derivative."""

from __future__ import annotations

import operator
from collections.abc import Iterable
from itertools import combinations
from typing import Any

import numpy as np

from srcdiff.errors import ArgumentError, Location, UnsupportedError, running_location
from srcdiff.runtime.heap import Array, distinct, owner
from srcdiff.runtime.tensors import Tensor
from srcdiff.runtime.trees import cached_names, cast_like, containers, is_inexact, map_leaves

WHOLE_NUMBERS = (int, np.integer)


def as_floating(value: Any) -> Any:
    """An argument in `wrt`, with an int, an integer array or a list of numbers made floating."""
    value = Tensor.library.read_variables(value) if Tensor.library else value
    if isinstance(value, WHOLE_NUMBERS) and not isinstance(value, bool):
        return float(value)
    if isinstance(value, np.ndarray) and value.dtype.kind in "iu":
        return value.astype(np.float64)
    if type(value) in (list, tuple) and holds_only_numbers(value):
        items = [as_floating(item) for item in value]
        return value if all(map(operator.is_, items, value)) else type(value)(items)
    return value


def holds_only_numbers(value: Any) -> bool:
    if type(value) in (list, tuple):
        return all(map(holds_only_numbers, value))
    return isinstance(value, (int, float, complex, np.number)) and not isinstance(value, bool)


def overlap(left: Any, right: Any) -> bool:
    if not (isinstance(left, np.ndarray) and isinstance(right, np.ndarray)):
        return False
    if left.base is None and right.base is None:
        return left is right
    return left is right or (np.may_share_memory(left, right) and np.shares_memory(left, right))


def any_overlap(written: Iterable[Any], others: Iterable[Any]) -> bool:
    """Whether an array of `written` shares memory with another of them, or one of `others`."""
    written, others = list(written), list(others)
    pairs = [*combinations(written, 2), *((a, b) for a in written for b in others)]
    return any(overlap(a, b) for a, b in pairs)


class Copies:
    """Private copies of the arguments, so that the function may write to them.

    With `keep_identity`, one array passed twice stays one array. Otherwise each place in `wrt`
    gets an array, and so a derivative, of its own; `check` then makes sure that nothing was
    written which the other place should have seen.
    """

    def __init__(self, args: tuple[Any, ...], wrt: tuple[int, ...], keep_identity: bool) -> None:
        self.keep_identity = keep_identity
        self.made: dict[int, Any] = {}
        #: By the identity of the memory's owner, each original array beside its copy.
        self.pairs: dict[int, list[tuple[Array, Array]]] = {}
        groups = [[i for i in range(len(args)) if (i in wrt) == active] for active in (True, False)]
        copies: dict[int, Any] = {}
        for positions, copy_leaf in zip(groups, (self.active_leaf, self.leaf), strict=True):
            # What an argument in `wrt` has cached is computed again, this time with a derivative.
            given = tuple(args[i] for i in positions)
            group = map_leaves(copy_leaf, given, keeps_caches=positions is groups[1])
            copies.update(zip(positions, group, strict=True))
        self.args = tuple(copies[i] for i in range(len(args)))
        self.caches = dropped_caches([args[i] for i in wrt], [copies[i] for i in wrt])

    def active_leaf(self, leaf: Any) -> Any:
        if not self.keep_identity:
            self.made.pop(id(leaf), None)
        copy = self.leaf(leaf) if isinstance(leaf, np.ndarray) else distinct(leaf)
        if not self.keep_identity:
            self.made.pop(id(leaf), None)
        return copy

    def leaf(self, leaf: Any) -> Any:
        if hasattr(type(leaf), "tocoo"):
            # A sparse matrix.
            return self.made.setdefault(id(leaf), leaf.copy())
        if not isinstance(leaf, np.ndarray):
            return leaf
        if id(leaf) not in self.made:
            self.made[id(leaf)] = copy = leaf.copy(order="K")
            self.pairs.setdefault(id(owner(leaf)), []).append((leaf, copy))
        return self.made[id(leaf)]

    def check(self) -> None:
        for holder, name, stored in self.caches:
            fresh = vars(holder).get(name, stored)
            if np.shape(fresh) != np.shape(stored) or not np.allclose(fresh, stored, 1e-5, 0, True):
                raise ArgumentError(
                    f"The cached property `{name}` of a {type(holder).__name__} in `wrt` holds "
                    "another value than its method gives, so it has no derivative.",
                    f"Delete the stale value with `del obj.{name}`, or make it a plain attribute.",
                    running_location(),
                )
        for pairs in self.pairs.values():
            for original, private in pairs if len(pairs) > 1 else ():
                if original.tobytes() != private.tobytes() and any(
                    twin is not private and overlap(original, other) for other, twin in pairs
                ):
                    raise ArgumentError(
                        "The function writes to an argument that overlaps another one in memory.",
                        "Pass a copy of one of them, or pass the whole array and slice it inside.",
                        running_location(),
                    )


def dropped_caches(originals: Any, copies: Any) -> list[tuple[Any, str, Any]]:
    """Each copy of an object, with the name and value of a floating cache that it does not have."""
    nodes = containers(originals).values()
    if not any(map(cached_names, set(map(type, nodes)))):
        return []
    pairs = zip(nodes, containers(copies).values(), strict=False)
    return [
        (copy, name, vars(original)[name])
        for original, copy in pairs
        for name in cached_names(original.__class__)
        if type(copy) is type(original) and is_inexact(vars(original).get(name))
    ]


def conform(derivative: Any, like: Any, what: str) -> Any:
    """A tangent or seed with the structure, shapes and dtypes of `like`."""

    def conform_inexact(leaf: Any, given: Any) -> Any:
        return conform_leaf(given, leaf, what) if is_inexact(leaf) else None

    return map_leaves(conform_inexact, like, derivative)


def conform_leaf(given: Any, like: Any, what: str) -> Any:
    if type(given) is type(like) is float:
        return given
    is_alike = type(given) is type(like) is np.ndarray and given.shape == like.shape
    if is_alike and given.dtype == like.dtype and given.dtype.kind in "fc":
        return given
    if not (
        holds_only_numbers(given)
        or isinstance(given, Tensor)
        or (isinstance(given, np.ndarray) and given.dtype.kind in "biufc")
    ):
        found = f"is {given!r:.40}"
    elif np.shape(given) != np.shape(like):
        found = f"has shape {np.shape(given)}"
    elif np.iscomplexobj(given) and not np.iscomplexobj(like):
        found = "is complex"
    else:
        return cast_like(given, like)
    kind = "complex" if np.iscomplexobj(like) else "real"
    raise ArgumentError(
        f"The {what} {found}, where a {kind} value of shape {np.shape(like)} belongs.",
        "Give it the structure and shapes of the value that it belongs to.",
        running_location(),
    )


def scalar_error(found: str, where: Location | None) -> ArgumentError:
    return ArgumentError(
        f"A gradient needs a real scalar result, but the function returns {found}.",
        "Reduce the result, say with np.sum, or use srcdiff.vjp or srcdiff.jacobian. "
        "For a pair of a value and extra data, pass has_aux=True.",
        where,
    )


def require_scalar(value: Any) -> None:
    if isinstance(value, (np.ndarray, Tensor)) and np.ndim(value):
        raise scalar_error(f"an array of shape {np.shape(value)}", running_location())
    is_real = isinstance(value, (int, float, np.number, np.bool_, np.ndarray))
    if not (isinstance(value, Tensor) or (is_real and not np.iscomplexobj(value))):
        raise scalar_error(f"a {type(value).__name__}", running_location())


def require_real(value: Any, error: UnsupportedError) -> None:
    """Raise `error` for all but Python's real numbers, and NumPy's in their usual dtypes."""
    is_numpys = type(value) is np.ndarray or isinstance(value, np.generic)
    if not (
        value.dtype in (float, np.int64, bool) if is_numpys else type(value) in (float, int, bool)
    ):
        raise type(error)(
            f"{error.cause} This is a {type(value).__name__}.", error.advice, error.where
        )


def require_constant(marks: Any, values: Any, error: UnsupportedError) -> None:
    """Raise `error` if anything active can be reached from `values`."""
    if marks.reaches(values):
        raise type(error)(error.cause, error.advice, error.where or running_location())
