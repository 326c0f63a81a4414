"""`copy.copy` and `copy.deepcopy`, in a form that can be differentiated.

They follow the same protocol: a class's own `__copy__`, `__deepcopy__`, `__reduce__` and
`__getstate__` or `__setstate__` all run, and are differentiated like any other method.
"""

from __future__ import annotations

import copy
from functools import partial
from types import FunctionType, MethodType
from typing import Any

import numpy as np

from srcdiff.runtime import trees
from srcdiff.runtime.heap import distinct
from srcdiff.runtime.origins import is_library_module

HOOKS = ["__copy__", "__deepcopy__", "__reduce_ex__", "__reduce__", "__getstate__", "__setstate__"]


def hooks_of(cls: Any) -> tuple[str, ...]:
    """The methods of the protocol that the user has written."""
    methods = {name: getattr(cls, name, None) for name in HOOKS}
    written = (name for name in HOOKS if isinstance(methods[name], FunctionType))
    return tuple(name for name in written if not is_library_module(str(methods[name].__module__)))


def shallow_copy(x: Any) -> Any:
    hooks = hooks_of(type(x))
    if "__copy__" in hooks:
        return x.__copy__()
    if hooks and hooks != ("__deepcopy__",):
        return reconstructed(x, hooks, None)
    parts = trees.all_children(x)
    return library_copy(x) if parts is None else trees.rebuild(x, parts)


def deep_copy(x: Any, memo: Any) -> Any:
    if isinstance(x, (float, complex, int, str, np.generic, FunctionType)) or x is None:
        return x
    if id(x) in memo:
        return memo[id(x)]
    made = new_copy(x, memo)
    # A cycle through a tuple has made its copy already. Keeping `x` keeps its identity unique.
    memo.setdefault(id(memo), []).append(x)
    return memo.setdefault(id(x), made)


def new_copy(x: Any, memo: Any) -> Any:
    if type(x) is np.ndarray and trees.is_inexact(x):
        return distinct(x)
    if isinstance(x, MethodType):
        return bound_method(x.__func__, deep_copy(x.__self__, memo))
    if type(x) is partial:
        return partial(
            deep_copy(x.func, memo), *deep_copy(x.args, memo), **deep_copy(x.keywords, memo)
        )
    hooks = hooks_of(type(x))
    if "__deepcopy__" in hooks:
        return x.__deepcopy__(memo)
    if hooks and hooks != ("__copy__",):
        return reconstructed(x, hooks, memo)
    parts = trees.all_children(x)
    if parts is None:
        return library_copy(x, memo)
    if isinstance(x, tuple):
        return trees.rebuild(x, {key: deep_copy(part, memo) for key, part in parts.items()})
    made = memo[id(x)] = trees.shell(x)
    if isinstance(x, (list, dict)) and getattr(made, "__dict__", made) is not made:
        vars(made).update(deep_copy(vars(x), memo))
    return trees.fill(made, {key: deep_copy(part, memo) for key, part in parts.items()})


def reconstructed(x: Any, hooks: tuple[str, ...], memo: Any) -> Any:
    """A copy made as `pickle` would make it. It is shallow if there is no `memo`."""

    def copied(part: Any) -> Any:
        return part if memo is None else deep_copy(part, memo)

    if "__reduce_ex__" in hooks or "__reduce__" in hooks:
        recipe = x.__reduce_ex__(4) if "__reduce_ex__" in hooks else x.__reduce__()
        if isinstance(recipe, str):
            return x
        made, state = recipe[0](*copied(recipe[1])), recipe[2] if len(recipe) > 2 else None
        for item in recipe[3] if len(recipe) > 3 and recipe[3] is not None else ():
            made.append(copied(item))
        for key, item in recipe[4] if len(recipe) > 4 and recipe[4] is not None else ():
            made[key] = copied(item)
    else:
        made = trees.shell(x)
        if isinstance(x, (list, dict)):
            trees.fill(made, copied(trees.all_children(x)))
        state = x.__getstate__() if "__getstate__" in hooks else trees.attributes(x)
    if memo is not None:
        memo[id(x)] = made
    if state is not None and "__setstate__" in hooks:
        made.__setstate__(copied(state))
    elif state is not None:
        # With slots, the state is a pair of dicts.
        for entries in state if isinstance(state, tuple) else (state,):
            for name, part in (entries or {}).items():
                set_own(made, name, copied(part))
    return made


def bound_method(function: Any, owner: Any) -> Any:
    return MethodType(function, owner)


def set_own(instance: Any, name: str, value: Any) -> None:
    if name in trees.slots(type(instance)):
        object.__setattr__(instance, name, value)
    else:
        vars(instance)[name] = value


def library_copy(x: Any, *memo: Any) -> Any:
    """A copy of a library's object, which must hold nothing that needs a derivative."""
    return copy.deepcopy(x, *memo) if memo else copy.copy(x)
