"""Everything that a value refers to, also through closures, globals and library objects."""

from __future__ import annotations

import gc
import weakref
from collections.abc import Callable, Iterator
from contextlib import suppress
from types import CodeType, FrameType, FunctionType, ModuleType
from typing import Any

import numpy as np

from srcdiff.runtime.origins import is_library_module


def referents(node: Any) -> list[Any]:
    if is_weak(type(node)):
        return behind(node)
    if isinstance(node, np.ndarray):
        return list(node.flat) if node.dtype == object else []
    # NumPy's iterators hide their arrays from the garbage collector.
    if type(node) is np.flatiter:
        return [node.base]
    if type(node) is np.broadcast:
        return [each.base for each in node.iters]
    if type(node) is np.nditer:
        # A closed one raises, and holds nothing.
        with suppress(ValueError):
            return list(node.operands)
    if type(node).__name__ == "DUFunc" and type(node).__module__.startswith("numba."):
        # The rest is Numba's whole compiler.
        return [node._dispatcher.py_func]
    if isinstance(node, type) and is_users(node.__module__):
        return [*vars(node).values(), *node.__bases__]
    if isinstance(node, (type, ModuleType, CodeType, FrameType)):
        return []
    if isinstance(node, FunctionType):
        return [node.__closure__, node.__defaults__, node.__kwdefaults__, *named_globals(node)]
    return gc.get_referents(node)


def reachable(value: Any, parts: Callable[[Any], list[Any]] = referents) -> Iterator[Any]:
    pending, seen = [value], {}
    while pending:
        node = pending.pop()
        if type(node) in weakref.ProxyTypes:
            # Even `isinstance` raises for a proxy whose object has gone, so callers never see one.
            pending += behind(node)
        elif id(node) not in seen:
            seen[id(node)] = node
            yield node
            pending += parts(node)


def is_weak(cls: type) -> bool:
    return cls in weakref.ProxyTypes or issubclass(cls, weakref.ref)


def behind(weak: Any) -> list[Any]:
    """The object of a weak reference or proxy, if it is still alive."""
    if type(weak) not in weakref.ProxyTypes:
        return [] if (target := weakref.ref.__call__(weak)) is None else [target]
    # A proxy forwards every look-up, and so hands out methods that are bound to its object.
    try:
        method = weak.__init_subclass__ if issubclass(weak.__class__, type) else weak.__repr__
    except ReferenceError:
        return []
    return [method.__self__]


def is_module(value: Any) -> bool:
    """Unlike `isinstance`, this does not raise for a weak proxy whose object has gone."""
    return issubclass(type(value), ModuleType)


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
            if is_module(value) and all(vars(value) is not seen for seen in spaces):
                spaces.append(vars(value))
