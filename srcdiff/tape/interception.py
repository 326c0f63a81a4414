"""What a taped function calls in place of each callee.

NumPy dispatches most calls on watched values by itself. This reaches the rest: `math`, `float`,
functions that make arrays, those that have a user's rule, and the functions that these call in turn.
"""

from __future__ import annotations

import functools
import inspect
import itertools
from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from types import BuiltinFunctionType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from srcdiff.infer import library
from srcdiff.ir.nodes import Method
from srcdiff.rules.registry import RULES, Mode
from srcdiff.runtime import heap, language, trees
from srcdiff.runtime.arrays import stop_gradient
from srcdiff.specialize import arrays
from srcdiff.tape import bytecode, dispatch, nesting
from srcdiff.tape.values import (
    OPEN,
    WATCHED,
    WatchedArray,
    WatchedNumber,
    buffer,
    is_open_here,
    plain,
)

Function = Callable[..., Any]
#: Library modules that are followed like a user's code, since they call it or `math`.
FOLLOWED = ("contextlib", "functools", "statistics", "srcdiff.")
MACHINERY = ("srcdiff.tape", "srcdiff.driver", "srcdiff.api", "srcdiff.rules", "srcdiff.errors")
TAKE_FUNCTIONS = (map, filter, sorted, min, max, functools.reduce)
TAKE_FUNCTIONS += (itertools.starmap, itertools.accumulate)
NATIVELY_INDEXED = frozenset({WatchedArray, np.ndarray, list, tuple, dict, str})


class Callees:
    def __getitem__(self, callee: Any) -> Any:
        found = _of_library.get(id(callee))
        return found[1] if found else adapted(callee)


class Subscripted:
    def __getitem__(self, owner: Any) -> Any:
        cls = type(owner)
        if cls in NATIVELY_INDEXED:
            return owner
        if cls is WatchedNumber and isinstance(owner.data, np.generic):
            return dispatch.call(np.asarray, (owner,))
        method = inspect.getattr_static(cls, "__getitem__", None)
        return Indexed(partial(adapted(method), owner)) if type(method) is FunctionType else owner


class Indexed:
    def __init__(self, method: Function) -> None:
        self.method = method

    def __getitem__(self, index: Any) -> Any:
        return self.method(index)


CALLEES, SUBSCRIPTED = Callees(), Subscripted()
#: By identity, each lasting library function beside what stands in for it.
_of_library: dict[int, tuple[Any, Any]] = {}
RULES.listeners.append(_of_library.clear)


@lru_cache(maxsize=2048)
def hooked_code(code: CodeType, filename: str) -> CodeType:
    """`filename` is part of the key, since code objects compare equal without it."""
    return bytecode.hooked(code, CALLEES, SUBSCRIPTED)


def hooked(function: FunctionType) -> FunctionType:
    """A function that does the same with the same variables, but whose callees are adapted."""
    code = function.__code__
    if code.co_consts and code.co_consts[-1] is CALLEES:
        return function
    code = hooked_code(code, code.co_filename)
    copy = FunctionType(
        code, function.__globals__, None, function.__defaults__, function.__closure__
    )
    copy.__kwdefaults__ = function.__kwdefaults__
    return copy


def adapted(callee: Any) -> Any:
    """A callable that does what `callee` does, and keeps the derivatives of watched values."""
    if not callable(callee):
        return callee
    if isinstance(callee, partial):
        # A derivative knows how the tape carries it out.
        on_tape = getattr(callee, "on_tape", None)
        return on_tape or partial(adapted(callee.func), *callee.args, **callee.keywords)
    owner = getattr(callee, "__self__", None)
    if isinstance(callee, BuiltinFunctionType) and type(owner) not in (ModuleType, type(None)):
        if isinstance(owner, (np.ndarray, np.generic)):
            return partial(call_method, callee.__name__, owner)
        if not isinstance(owner, (np.ufunc, *library.GENERATORS)):
            return callee
    module = defining_module(callee)
    if trees.is_library_module(module):
        RULES.load()
        found = for_library(callee, module)
        if owner is None or isinstance(owner, ModuleType):
            if (
                "<locals>" not in getattr(callee, "__qualname__", "<locals>")
                or type(callee) is np.ufunc
            ):
                _of_library[id(callee)] = callee, found
        return found
    return partial(call_ruled, callee) if has_rule(callee) else opened(callee)


def defining_module(callee: Any) -> str:
    if isinstance(callee, MethodType):
        return defining_module(callee.__func__)
    if isinstance(callee, FunctionType):
        return callee.__globals__.get("__name__") or "__main__"
    return (
        defining_module(callee.py_func) if hasattr(callee, "py_func") else library.module_of(callee)
    )


def has_rule(callee: Any) -> bool:
    if RULES.knows(callee):
        return True
    registries = [key.recorder.rules for key in tuple(OPEN) if key.recorder and key.recorder.rules]
    keys = itertools.product([callee] if library.is_hashable(callee) else [], Mode)
    return bool(registries) and any(key in each.overrides for key in keys for each in registries)


def opened(callee: Any) -> Any:
    """A user's callable, with the Python functions that it is made of hooked."""
    callee = getattr(callee, "py_func", callee)
    if isinstance(callee, FunctionType):
        return hooked(callee)
    if isinstance(callee, MethodType):
        return MethodType(adapted(callee.__func__), callee.__self__)
    if isinstance(callee, type):
        is_ordinary = type(callee).__call__ is type.__call__
        has_code = isinstance(getattr(callee, "__init__"), FunctionType)  # noqa: B009
        return partial(construct, callee) if is_ordinary and has_code else callee
    method = type(callee).__call__
    return MethodType(adapted(method), callee) if isinstance(method, FunctionType) else callee


def for_library(callee: Any, module: str) -> Any:
    if module.startswith(MACHINERY):
        return callee
    if callee is stop_gradient or callee is heap.constant_copy:
        return stop
    if callee is type:
        return type_of
    if any(callee is each for each in TAKE_FUNCTIONS):
        return partial(with_functions_adapted, callee)
    if isinstance(callee, language.Taped):
        return call_adapted
    if module in ("builtins", "operator", "_operator") and callee not in (float, complex):
        # These turn to the special methods of their operands.
        return callee
    if not (RULES.knows(callee) or library.is_numerical(callee)):
        return opened(callee) if module.startswith(FOLLOWED) else callee
    if not RULES.knows(callee):
        is_bound = isinstance(callee, MethodType) and RULES.knows(callee.__func__)
        if is_bound or module.startswith(FOLLOWED) or RULES.knows(type(callee).__call__):
            return opened(callee)
    if isinstance(callee, np.ufunc):
        return partial(dispatch.invoke, callee)
    return partial(call_library, dispatch.caller_for(callee), callee)


def call_library(caller: Function, function: Any, /, *args: Any, **kwargs: Any) -> Any:
    for arg in (*args, *kwargs.values()):
        if type(arg) in WATCHED or type(arg) in nesting.SCALARS:
            continue
        if callable(arg) and not isinstance(arg, type):
            # The function may hold watched values, which no operand shows.
            if definition := RULES.composites.get(function):
                return hooked(definition)(*args, **kwargs)
        elif isinstance(arg, Iterator) and library.module_of(function) == "math":
            args = tuple(list(each) if each is arg else each for each in args)
    return caller(function, *args, **kwargs)


def call_ruled(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    """A user's function that has a template or is constant. Its operands may be any objects."""
    operands = (*args, *kwargs.values())
    if RULES.is_constant(function) and not dispatch.follows_any(operands):
        return stop(function(*args, **kwargs))
    if not dispatch.follows_any(operands):
        return opened(function)(*args, **kwargs)
    if any(type(each) not in WATCHED and nesting.holds_watched(each) for each in operands):
        return dispatch.call(*nesting.flattened(function, operands, tuple(kwargs)))
    return dispatch.call(function, operands, tuple(kwargs))


def call_method(name: str, receiver: Any, /, *args: Any, **kwargs: Any) -> Any:
    """A method of a number or an array, as the function that has its rule."""
    if name in ("reshape", "transpose"):
        if len(args) > 1 or (args and isinstance(args[0], (int, np.integer))):
            args = (args,)
    elif name not in arrays.METHODS:
        return dispatch.caller_for(Method(name))(Method(name), receiver, *args, **kwargs)
    function = getattr(np, name)
    return dispatch.caller_for(function)(function, receiver, *args, **kwargs)


def construct(cls: Any, /, *args: Any, **kwargs: Any) -> Any:
    made = adapted(cls.__new__)(cls, *args, **kwargs)
    if isinstance(made, cls):
        adapted(type(made).__init__)(made, *args, **kwargs)
    return made


def call_adapted(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    return adapted(function)(*args, **kwargs)


def call_traced(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    """What `trace` makes. Compiled code sends it over the bridge instead."""
    return (adapted(function) if is_open_here() else function)(*args, **kwargs)


def with_functions_adapted(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    def adapt(arg: Any) -> Any:
        return (
            arg
            if hasattr(type(arg), "__iter__") or hasattr(type(arg), "__getitem__")
            else adapted(arg)
        )

    if function not in (min, max):
        args = tuple(map(adapt, args))
    return function(
        *args, **{name: adapt(x) if name in ("key", "func") else x for name, x in kwargs.items()}
    )


def type_of(*args: Any, **kwargs: Any) -> Any:
    return type(*map(plain, args), **kwargs)


def stop(x: Any) -> Any:
    """`stop_gradient`, whose copy of a watched array can hold watched values in turn."""

    def stopped(leaf: Any) -> Any:
        data = dispatch.stop(leaf)
        return buffer(data) if data is not leaf and type(data) is np.ndarray else data

    return trees.map_leaves(stopped, x)
