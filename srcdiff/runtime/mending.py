"""Mend a derivative that came out NaN, by running its careful version. See `runtime/care.py`."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

Function = Callable[..., Any]
#: Generators of random numbers, each with its state before the derivative ran.
States = list[tuple[Any, Any]]


class Binding:
    """A global's name, whose value is saved and restored as the state of a generator is."""

    def __init__(self, namespace: dict[str, Any], name: str) -> None:
        self.namespace, self.name = namespace, name

    def getstate(self) -> dict[str, Any]:
        return {name: self.namespace[name] for name in self.namespace.keys() & {self.name}}

    def setstate(self, state: dict[str, Any]) -> None:
        self.namespace.pop(self.name, None)
        self.namespace.update(state)


def has_nan(leaf: Any) -> bool:
    # One pass and no temporary array. A sum of squares is NaN only if an entry is.
    flat = leaf.ravel("K") if type(leaf) is np.ndarray else leaf
    return math.isnan(np.vdot(flat, flat).real)


def states_of(generators: Iterable[Any]) -> States:
    def state(generator: Any) -> Any:
        if isinstance(generator, np.random.Generator):
            return generator.bit_generator.state
        is_numpys = isinstance(generator, np.random.RandomState)
        return generator.get_state(legacy=False) if is_numpys else generator.getstate()

    return [(generator, state(generator)) for generator in generators]


def restore(states: States) -> None:
    for generator, state in states:
        if isinstance(generator, np.random.Generator):
            generator.bit_generator.state = state
        elif isinstance(generator, np.random.RandomState):
            generator.set_state(state)
        else:
            generator.setstate(state)


def map_plain(function: Function, tree: Any, *others: Any) -> Any:
    """`tree_map` for nested tuples, lists and dicts alone."""
    if isinstance(tree, dict):
        return {k: map_plain(function, tree[k], *(x[k] for x in others)) for k in tree}
    if isinstance(tree, (tuple, list)):
        items = [map_plain(function, *row) for row in zip(tree, *others, strict=True)]
        return getattr(tree, "_make", type(tree))(items)
    return function(tree, *others) if np.asarray(tree).dtype.kind in "fc" else tree


class Mender:
    """Mends the result of one call. `careful` makes that call again, with care."""

    def __init__(self, careful: Function, states: States, tree_map: Function) -> None:
        self.careful, self.states, self.tree_map = careful, states, tree_map

    def leaves(self, tree: Any) -> list[Any]:
        found: list[Any] = []
        self.tree_map(found.append, tree)
        return found

    def attempt(self, careful: Function) -> Any:
        """What `careful` gives with the same random draws as before, or None if it gives up."""
        reached = states_of(generator for generator, _ in self.states)
        restore(self.states)
        try:
            with np.errstate(all="ignore"):
                return careful()
        except Exception as error:
            # The same call has just succeeded, so this comes from the careful rules' own probing.
            if type(error).__name__ == "InternalError":
                raise
            return None
        finally:
            restore(reached)

    def mended(self, derivative: Any, careful: Function) -> Any:
        """`derivative`, with the numbers that `careful` finds in place of its NaNs."""

        def mend(leaf: Any, better: Any) -> Any:
            # Infinity is no better than NaN, since the slope is then not to be trusted.
            chosen = np.where(np.isnan(leaf) & np.isfinite(better), better + 0.0, leaf)
            return chosen.astype(leaf.dtype) if type(leaf) is np.ndarray else type(leaf)(chosen)

        found = self.attempt(careful) if any(map(has_nan, self.leaves(derivative))) else None
        return derivative if found is None else self.tree_map(mend, derivative, found)

    def result(self, result: Any, place: int | None) -> Any:
        """The derivative is all of `result`, or its item at `place`."""
        if place is None:
            return self.mended(result, self.careful)
        derivative = self.mended(result[place], lambda: self.careful()[place])
        return (*result[:place], derivative, *result[place + 1 :])

    def vjp(self, result: Any, place: int | None) -> Any:
        """The value is mended too if it is part of the derivative, as for a higher order."""
        value, pullback = result
        self.before = [small_copy(leaf) for leaf in self.leaves(value)]
        if place is None:
            value = self.mended(value, lambda: self.careful_vjp[0])
        return value, functools.partial(pulled_back, pullback, self)

    @functools.cached_property
    def careful_vjp(self) -> Any:
        """This may run much later, when the function has come to give another value."""
        found = self.careful()
        for before, now in zip(self.before, self.leaves(found[0]), strict=True):
            rounding = 1000 * np.finfo(np.result_type(now)).eps
            if not np.all(np.isclose(before, now, rounding, 0) | np.isnan(before)):
                raise LookupError
        return found


def small_copy(value: Any) -> Any:
    """Copying a larger array would cost time, and a change to it still shows in the value."""
    return value.copy("K") if type(value) is np.ndarray and value.size <= 1 << 14 else value


def pulled_back(pullback: Function, mender: Mender, seed: Any) -> Any:
    return mender.mended(pullback(seed), lambda: mender.careful_vjp[1](seed))


def with_care(
    quick: Function,
    careful: Function,
    tree_map: Function,
    place: int | None = None,
    is_vjp: bool = False,
    generators: Function | None = None,
) -> Function:
    """`quick`, which turns to `careful` wherever it has multiplied a zero by an infinity."""

    @functools.wraps(quick)
    def derivative(*args: Any, **kwargs: Any) -> Any:
        states = states_of(generators(*args, **kwargs)) if generators else []
        given = tuple(map(small_copy, args)) if is_vjp else args
        mender = Mender(functools.partial(careful, *given, **kwargs), states, tree_map)
        result = quick(*args, **kwargs)
        return mender.vjp(result, place) if is_vjp else mender.result(result, place)

    return derivative
