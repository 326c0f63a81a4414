"""What `interception.py` asks of a callee, and its adapters that need no hooked code."""

from __future__ import annotations

import inspect
import re
import sys
from collections.abc import Iterator
from functools import partial
from types import FunctionType, MethodType
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

from srcdiff.composites.flat import Flat
from srcdiff.ops import library
from srcdiff.ops.models import MODELS, StandIn
from srcdiff.rules import libraries, policy
from srcdiff.rules.refusals import hidden_write, opaque_call, write_into_outside_object
from srcdiff.rules.registry import RULES
from srcdiff.runtime import trees
from srcdiff.runtime.origins import is_library_module
from srcdiff.tape.watched import dispatch, memory, nesting, number_text
from srcdiff.tape.watched.values import (
    OPEN,
    WATCHED,
    WatchedArray,
    WatchedNumber,
    WatchedSubclass,
    buffer,
    is_open_here,
    plain,
    users_frame,
    users_location,
)

FLAT = np.empty(0).flat


def storable(new: Any) -> Any:
    """A result that nothing else refers to, in a form that watched values can be stored in."""
    is_array = type(new) is np.ndarray and new.dtype.kind in "fc"
    return buffer(new) if is_array and is_open_here() else new


def defining_module(callee: Any) -> str:
    callee = getattr(callee, "__func__", callee)
    callee = getattr(callee, "py_func", callee)
    if isinstance(callee, FunctionType):
        return callee.__globals__.get("__name__") or "__main__"
    return library.module_of(type(callee) if isinstance(callee, np.vectorize) else callee)


def has_rule(callee: Any) -> bool:
    return RULES.knows(callee) or is_overridden(callee)


def is_overridden(callee: Any) -> bool:
    """Whether the registry of an open recorder has a template for `callee`."""
    for key in tuple(OPEN):
        rules = getattr(key.recorder, "rules", None)
        if rules and library.is_hashable(callee) and rules.overrides_function(callee):
            return True
    return False


def is_followed_code(function: Any) -> bool:
    if type(function) is not FunctionType:
        return False
    return policy.is_followed(defining_module(function)) or libraries.may_follow(function)


def on_real_parts(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    for position, arg in enumerate(args):
        if type(arg) is WatchedNumber and isinstance(arg.raw, np.complexfloating):
            args = (*args[:position], dispatch.call(np.real, (arg,)), *args[position + 1 :])
    return dispatch.invoke(function, *args, **kwargs)


def is_users_array(value: Any) -> bool:
    cls = type(value)
    is_users = hasattr(cls, "__array__") and not is_library_module(cls.__module__)
    return is_users and trees.is_plain_class(cls)


def allow_writes(operands: tuple[Any, ...]) -> None:
    """A library hands a callback its plain views of constant arrays, which that may write to."""
    for operand in operands:
        if type(operand) is WatchedArray and not memory.current(operand).tags:
            memory.prepare_plain_write(operand)


def may_hide_watched(arg: Any) -> bool:
    if type(arg) is slice:
        return dispatch.follows_any((arg.start, arg.stop, arg.step))
    if type(arg) is tuple:
        return any(type(item) is slice and may_hide_watched(item) for item in arg)
    if isinstance(arg, (FunctionType, MethodType, partial, np.vectorize, Iterator, StandIn)):
        return True
    cls: Any = type(arg)
    return callable(arg) and trees.is_plain_class(cls)


def call_foreign(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Code that is compiled, or of another library. It gets plain arrays, and may write to them."""
    if dispatch.follows_any((args, kwargs)):
        raise opaque_call(function, users_location())
    for arg in (*args, *kwargs.values()):
        if type(arg) is WatchedArray:
            memory.prepare_plain_write(arg)
    named = {name: plain(arg) for name, arg in kwargs.items()}
    result = number_text.read(function, function, *map(plain, args), **named)
    if type(result) is memoryview or isinstance(result, np.ndarray) or hasattr(result, "__dict__"):
        dispatch.expose_kept(result, (*args, *kwargs.values()))
    return result


#: By identity, the tables that taped code has made as constants. Nothing from before holds them.
_made: WeakValueDictionary[int, Any] = WeakValueDictionary()


def note_made(result: Any) -> Any:
    if type(result) in MODELS and not MODELS[type(result)].is_typed:
        _made[id(result)] = result
    return result


def turn_into_stand_in(table: Any) -> None:
    """Make a library's object its own stand-in, since a watched value is to be stored in it."""
    if id(table) not in _made:
        raise write_into_outside_object(users_location())
    twin = MODELS[type(table)].stand_in(table.copy())
    object.__setattr__(table, "__class__", type(twin))
    table.__dict__ = vars(twin)


def as_constant(value: Any) -> Any:
    return value.original() if isinstance(value, StandIn) else plain(value)


def as_seen(value: Any) -> Any:
    """What the function that called a hook would hold, if it were not taped."""
    if type(value) in WATCHED:
        return value.raw
    if type(value) is WatchedSubclass:
        return value.twin
    # Our own composites must be able to tell a stand-in from the library's object.
    if isinstance(value, (StandIn, Flat)) and users_frame() is sys._getframe(2):
        return value.original() if isinstance(value, StandIn) else FLAT
    return value


def type_of(*args: Any, **kwargs: Any) -> Any:
    return type(*map(as_seen, args), **kwargs)


def static_attribute(value: Any, *args: Any) -> Any:
    return inspect.getattr_static(as_seen(value), *args)


def is_instance(value: Any, classes: Any, /) -> bool:
    if type(value) in WATCHED:
        return isinstance(value.raw, classes)
    # Some stand-ins cannot make the library's object, and only its own classes need that.
    is_unrelated = isinstance(value, StandIn) and not re.search("numpy|scipy", repr(classes))
    return isinstance(value if is_unrelated else as_seen(value), classes)


def stop(x: Any) -> Any:
    """`stop_gradient`, whose copy of a watched array can hold watched values in turn."""

    def stopped(leaf: Any) -> Any:
        data = dispatch.stop(leaf)
        return buffer(data) if data is not leaf and type(data) is np.ndarray else data

    return nesting.mapped(stopped, x)


def call_unchanging(function: Any, operands: tuple[Any, ...], names: tuple[str, ...]) -> Any:
    """Apply the rule of a user's function, and make sure that it wrote to nothing watched."""
    given = [leaf for _, leaf in nesting.leaves(operands) if type(leaf) is WatchedArray]
    before = [(array.raw.tobytes(), memory.current(array)) for array in given]
    if any(type(each) not in WATCHED and nesting.holds_watched(each) for each in operands):
        flat, row = nesting.flattened(function, operands, names)
        flat.refusal = lambda: hidden_write(function, users_location())
        result = dispatch.call(flat, row, nested=operands)
    else:
        result = dispatch.call(function, operands, names)
    for array, (contents, value) in zip(given, before, strict=True):
        if memory.current(array) is value and array.raw.tobytes() != contents:
            raise hidden_write(function, users_location())
    return result
