"""What a taped function calls in place of each callee and operator.

NumPy dispatches most calls on watched values by itself. This reaches the rest: `math`, `float`,
functions that make arrays, those that have a user's rule, and the functions that these call.

The hooks and `adapted` are mutually recursive: a hook adapts a callee by hooking its code. What
takes no part in that recursion is in `adapters.py`.
"""

from __future__ import annotations

import functools
import inspect
import itertools
import operator
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property, lru_cache, partial
from inspect import CO_VARARGS
from types import BuiltinFunctionType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from srcdiff.composites import handing_over
from srcdiff.composites.flat import Flat
from srcdiff.errors import SrcdiffError, UnsupportedError
from srcdiff.externals.taping import is_installed
from srcdiff.ir.nodes import Method
from srcdiff.ops import library, overrides, record_of
from srcdiff.ops.models import MODELS, StandIn, is_active
from srcdiff.rules import libraries, policy, sparse_operands
from srcdiff.rules.refusals import opaque_call
from srcdiff.rules.registry import RULES, using
from srcdiff.rules.templates import takes_real_parts
from srcdiff.runtime import heap
from srcdiff.runtime.arrays import is_zero, stop_gradient
from srcdiff.runtime.callbacks import with_code
from srcdiff.runtime.insertion import insert_grad_of
from srcdiff.runtime.origins import is_library_function, is_library_module, is_own_module, origin_of
from srcdiff.signatures import positional_names, signature_of
from srcdiff.tape import bytecode
from srcdiff.tape.hooks import adapters, following, solvers, subclasses
from srcdiff.tape.hooks.adapters import (
    call_foreign,
    defining_module,
    has_rule,
    is_followed_code,
    is_overridden,
    storable,
)
from srcdiff.tape.references import note_running
from srcdiff.tape.watched import dispatch, memory, nesting, number_text, refusals
from srcdiff.tape.watched.values import (
    OPEN,
    SPELLED,
    WATCHED,
    WatchedArray,
    WatchedNumber,
    WatchedSubclass,
    is_known_zero,
    is_open_here,
    plain,
    users_frame,
    users_location,
)

Function = Callable[..., Any]
TAKE_FUNCTIONS = (map, filter, functools.reduce, itertools.starmap, itertools.accumulate)
TAKE_KEYS = (sorted, min, max)
OPERATORS = {"+": "add", "-": "sub", "*": "mul", "/": "truediv", "**": "pow", "@": "matmul"}
#: Classes whose operators and subscripts need no help.
NATIVE = frozenset({int, float, bool, np.float64, np.ndarray, list, tuple, dict, str, *WATCHED})
NUMERIC = (int, float, complex, np.generic, np.ndarray)


class Callees:
    def __getitem__(self, callee: Any) -> Any:
        found = _of_library.get(id(callee))
        return found[1] if found else adapted(callee)


class Subscripted:
    def __getitem__(self, owner: Any) -> Any:
        if type(owner) is WatchedNumber and isinstance(owner.raw, np.generic):
            return dispatch.call(np.asarray, (owner,))
        method = None if type(owner) in NATIVE else special_method(owner, "getitem")
        return AsSubscript(method) if method else owner


class AsSubscript:
    def __init__(self, method: Function) -> None:
        self.method = method

    def __getitem__(self, index: Any) -> Any:
        return self.method(index)

    def __setitem__(self, index: Any, item: Any) -> None:
        self.method(index, item)


class Stored:
    def __getitem__(self, owner: Any) -> Any:
        if type(owner) in NATIVE:
            return owner
        if type(owner) in MODELS and not MODELS[type(owner)].is_typed:
            return AsSubscript(partial(store_in_table, owner))
        method = special_method(owner, "setitem")
        return AsSubscript(method) if method else owner


def store_in_table(table: Any, index: Any, item: Any) -> None:
    if dispatch.follows_any(item):
        adapters.turn_into_stand_in(table)
        return adapted(table.__setitem__)(index, item)  # type: ignore[no-any-return]
    table[index] = adapters.as_constant(item)


class AttributeHook:
    """`self[a]` is `a.name`, with the function of a property adapted."""

    def __init__(self, name: str) -> None:
        self.name = name

    def __getitem__(self, owner: Any) -> Any:
        cls: Any = type(owner)
        if cls in NATIVE or cls is ModuleType:
            try:
                return getattr(owner, self.name)
            except AttributeError:
                if cls not in WATCHED:
                    raise
            return lacking_attribute(owner, self.name)
        if cls is super and type(owner.__self__) is WatchedSubclass:
            return PROXIES.attribute(owner.__self__, self.name, owner.__thisclass__)
        member: Any = getattr(cls, self.name, None)
        if type(member) is FunctionType and issubclass(cls, StandIn) and hasattr(cls, "current"):
            # A stand-in caches results from its operands, which the user may have written since.
            owner = adapted(owner.current)() if users_frame() is sys._getframe(1) else owner
        if type(member) is cached_property and is_followed_code(member.func):
            if self.name not in getattr(owner, "__dict__", [self.name]):
                vars(owner)[self.name] = adapted(member.func)(owner)
        if cls in MODELS:
            return getattr(owner, self.name)
        is_property = type(member) is property and is_followed_code(member.fget)
        fallback = getattr(cls, "__getattr__", None)
        if not (is_property or is_followed_code(fallback)):
            return getattr(owner, self.name)
        try:
            return (
                adapted(member.fget)(owner)
                if is_property
                else cls.__getattribute__(owner, self.name)
            )
        except AttributeError:
            if fallback is None:
                raise
        return adapted(fallback)(owner, self.name)

    def __setitem__(self, owner: Any, value: Any) -> None:
        setter: Any = type(owner).__setattr__
        if setter is object.__setattr__:
            set_directly(owner, self.name, value)
        elif is_followed_code(setter):
            adapted(setter)(owner, self.name, value)
        else:
            setattr(owner, self.name, value)


def set_attribute(owner: Any, name: str, value: Any, /) -> None:
    AttributeHook(name)[owner] = value


def set_directly(owner: Any, name: str, value: Any, /) -> None:
    """`object.__setattr__`, with the function of a property or a descriptor adapted."""
    member = next((vars(cls)[name] for cls in type(owner).__mro__ if name in vars(cls)), None)
    if type(member) is property and is_followed_code(member.fset):
        adapted(member.fset)(owner, value)
    elif member is not None and is_followed_code(setter := getattr(type(member), "__set__", None)):
        adapted(setter)(member, owner, value)
    else:
        object.__setattr__(owner, name, value)


def lacking_attribute(owner: Any, name: str) -> Any:
    """An attribute that only the plain value has, such as `__array_interface__`."""
    found = getattr(owner.raw, name)
    if isinstance(found, (float, str)):
        return found
    if callable(found):
        return partial(call_method, name, owner)
    if memory.is_followed(owner):
        raise UnsupportedError(
            f"`.{name}` would lose the derivative of a watched value.",
            "Use NumPy's functions. For a constant, use srcdiff.stop_gradient.",
            users_location(),
        )
    if type(owner) is WatchedArray:
        memory.expose(owner)
    return found


def get_attribute(owner: Any, name: str, /, *default: Any) -> Any:
    try:
        if type(owner) in WATCHED:
            getattr(owner.raw, name)
        return AttributeHook(name)[owner]
    except AttributeError:
        if len(default) != 1:
            raise
        return default[0]


def has_attribute(owner: Any, name: str, /) -> bool:
    # A stand-in that cannot make the library's object answers for itself, or refuses.
    with suppress(UnsupportedError):
        if (seen := adapters.as_seen(owner)) is not owner:
            return hasattr(seen, name)
    return get_attribute(owner, name, dispatch.ABSENT) is not dispatch.ABSENT


#: By identity, the built-ins that ask what a value is. A watched one answers as its data would.
REFLECTION: dict[int, Function] = {id(type): adapters.type_of, id(isinstance): adapters.is_instance}
REFLECTION[id(inspect.getattr_static)] = adapters.static_attribute
REFLECTION |= {id(getattr): get_attribute, id(hasattr): has_attribute}
REFLECTION |= {id(setattr): set_attribute, id(object.__setattr__): set_directly}


class OperatorHook:
    """`self[a, b]` is `a + b`, or its like."""

    def __init__(self, name: str) -> None:
        self.name, self.function = name, getattr(operator, name)

    def __getitem__(self, pair: tuple[Any, Any]) -> Any:
        left, right = type(pair[0]), type(pair[1])
        if left not in NATIVE or right not in NATIVE:
            return self.on_objects(*pair)
        if (left in WATCHED or right in WATCHED) and left is not str:
            return dispatch.operate(self.function, *pair)
        return storable(self.function(*pair))

    def __call__(self, left: Any, right: Any, /) -> Any:
        return self[left, right]

    def on_objects(self, left: Any, right: Any) -> Any:
        left, right = stood_in(left, right)
        if type(right) is type(left) or not issubclass(type(right), type(left)):
            direct = special_method(left, self.name)
            if direct and (result := direct(right)) is not NotImplemented:
                return result
            # An array on the left would take the object for an element.
            is_array = isinstance(left, np.ndarray) and not isinstance(right, StandIn)
            is_array = is_array and not overrides.takes_over(type(right), "__array_ufunc__")
            if direct or (type(left) in NATIVE and not is_array):
                reflected = special_method(right, f"r{self.name}")
                if reflected and (result := reflected(left)) is not NotImplemented:
                    return result
        if type(left) in WATCHED or type(right) in WATCHED:
            left, right = as_operand(left, right), as_operand(right, left)
        result = self.function(left, right)
        # Another class may hand out an array that it keeps.
        is_numpys = isinstance(left, NUMERIC) and isinstance(right, NUMERIC)
        return storable(result) if is_numpys else result


class UpdateHook:
    """`self[a, b]` is the result of `a += b`, or its like."""

    def __init__(self, name: str) -> None:
        self.name, self.function = name, getattr(operator, f"i{name}")
        self.otherwise = OperatorHook(name)

    def __getitem__(self, pair: tuple[Any, Any]) -> Any:
        left, right = pair
        if type(left) in NATIVE and type(right) in NATIVE:
            return self.function(left, right)
        if method := special_method(left, f"i{self.name}"):
            result = method(right)
            return self.otherwise[pair] if result is NotImplemented else result
        is_table = type(left) in MODELS and not MODELS[type(left)].is_typed
        if is_table and dispatch.follows_any(right):
            adapters.turn_into_stand_in(left)
            return self[pair]
        if isinstance(left, np.ndarray) and getattr(type(right), "numpy_call", None):
            right = adapted(right.__array__)()
        is_in_place = hasattr(type(left), f"__i{self.name}__")
        return self.function(left, right) if is_in_place else self.otherwise[pair]


class Negated:
    """`self[a]` is `-a`."""

    def __getitem__(self, operand: Any) -> Any:
        if type(operand) in NATIVE:
            return storable(-operand)
        method = special_method(operand, "neg")
        return method() if method else -operand


HOOKS = bytecode.Hooks(
    Callees(),
    Subscripted(),
    Stored(),
    AttributeHook,
    {symbol: OperatorHook(name) for symbol, name in OPERATORS.items()}
    | {f"{symbol}=": UpdateHook(name) for symbol, name in OPERATORS.items()},
    Negated(),
    refusals.Caught(),
)
#: By identity, each module-level library function beside its adapted form.
_of_library: dict[int, tuple[Any, Any]] = {}
RULES.listeners.append(_of_library.clear)


def special_method(owner: Any, name: str) -> Function | None:
    """A special method that is written in Python, adapted."""
    method = getattr(type(owner), f"__{name}__", None)
    if type(method) is property and type(owner) not in WATCHED and is_followed_code(method.fget):
        # A wrapper hands out the method of the array that it holds.
        return adapted(adapted(method.fget)(owner))  # type: ignore[no-any-return]
    if type(method) is not FunctionType or type(owner) in WATCHED or type(owner) in MODELS:
        return None
    if type(owner) is WatchedSubclass:
        return partial(method, owner)
    return partial(adapted(method), owner)


def stood_in(*operands: Any) -> list[Any]:
    """If any operand is watched, each library object (a sparse matrix) becomes its stand-in."""
    if not any(type(each) in MODELS for each in operands):
        return list(operands)
    closes_over = (type(x) is FunctionType and following.is_holder(x) for x in operands)
    is_followed = dispatch.follows_any(operands) or any(closes_over)
    if not is_followed and not any(isinstance(x, StandIn) for x in operands):
        return list(map(plain, operands))
    return [adapted(MODELS[type(x)].stand_in)(x) if type(x) in MODELS else x for x in operands]


@lru_cache(maxsize=2048)
def hooked_code(code: CodeType, filename: str) -> CodeType:
    """`filename` is part of the key, since code objects compare equal without it."""
    return bytecode.hooked(code, HOOKS)


def hooked(function: FunctionType) -> FunctionType:
    """A function that does the same with the same variables, but whose callees are adapted."""
    code = function.__code__
    if bytecode.is_hooked(code):
        return function
    if is_installed(code) and not is_library_function(function):
        note_running(function)
    return with_code(function, hooked_code(code, code.co_filename))


def adapted(callee: Any) -> Any:
    """A callable that does what `callee` does, and keeps the derivatives of watched values."""
    if type(callee) is FunctionType and not is_library_function(callee):
        return partial(call_ruled, callee) if has_rule(callee) else hooked(callee)
    if not callable(callee):
        return callee
    if (inner := overrides.without_call(callee)) is not callee:
        return adapted(inner)
    if isinstance(callee, partial) and not has_rule(callee):
        # A derivative, such as `grad(f)`, is a `partial` that offers a taped form of itself.
        on_tape = getattr(callee, "on_tape", None)
        return on_tape or partial(adapted(callee.func), *callee.args, **callee.keywords)
    if callee is eval or callee is exec or callee is compile:
        return partial(number_text.evaluate, callee) if SPELLED else callee
    if callee is np.ndarray.__new__:
        return subclasses.allocate
    if type(callee) in MODELS:
        return partial(call_modelled, "__call__", callee)
    if isinstance(callee, StandIn):
        return special_method(callee, "call")
    owner = getattr(callee, "__self__", None)
    if type(owner) in MODELS:
        return partial(call_modelled, callee.__name__, owner)
    if type(owner) in WATCHED and callee.__name__ == "__array__":
        return lambda dtype=None, copy=None: adapted(np.asarray)(owner, dtype, copy=copy)
    if (scalar := overrides.scalar_function(callee)) and not has_rule(callee):
        return partial(call_for_each_entry, scalar)
    if isinstance(callee, BuiltinFunctionType) and type(owner) not in (ModuleType, type(None)):
        if isinstance(owner, (np.ndarray, np.generic)):
            return partial(call_method, callee.__name__, owner)
        if not isinstance(owner, (np.ufunc, *library.GENERATORS)):
            return callee
    if not is_library_module(module := defining_module(callee)):
        return partial(call_ruled, callee) if has_rule(callee) else opened(callee)
    RULES.load()
    found = for_library(callee, module)
    is_named = type(callee) is np.ufunc or "<" not in getattr(callee, "__qualname__", "<")
    if is_named and (owner is None or isinstance(owner, ModuleType)) and not is_overridden(callee):
        _of_library[id(callee)] = callee, found
    return found


def opened(callee: Any) -> Any:
    """A callable with the Python functions that it is made of hooked."""
    callee = getattr(callee, "py_func", callee)
    if isinstance(callee, FunctionType):
        return hooked(callee)
    if isinstance(callee, MethodType):
        return MethodType(adapted(callee.__func__), callee.__self__)
    if isinstance(callee, type):
        has_code = libraries.python_of(callee) is not None
        is_ordinary = type(callee).__call__ is type.__call__
        return partial(construct, callee) if has_code and is_ordinary else callee
    method = special_method(callee, "call")
    is_standard = type(callee).__module__ == "functools" or hasattr(callee, "__objclass__")
    return method or (callee if is_standard else partial(call_foreign, callee))


def for_library(callee: Any, module: str) -> Any:
    """`adapted`, for a callable that is not the user's."""
    # An error, and a block for the backward pass, look at the frames of their callers.
    is_error = isinstance(callee, type) and issubclass(callee, SrcdiffError)
    if origin_of(module) == "machinery" or is_error or callee is insert_grad_of:
        return callee
    if callee is stop_gradient or callee is heap.constant_copy:
        return adapters.stop
    if callee is is_zero:
        return is_known_zero
    if callee is is_active:
        return dispatch.follows_any
    if id(callee) in REFLECTION:
        return REFLECTION[id(callee)]
    if module == "json" and library.name_of(callee).startswith(number_text.WRITERS):
        return partial(number_text.write, callee)
    if module == "marshal" or callee in (bytearray, memoryview):
        return partial(call_foreign, callee)
    if any(callee is each for each in (*TAKE_FUNCTIONS, *TAKE_KEYS)):
        return partial(with_functions_adapted, callee)
    for hook in HOOKS.operators.values():
        if callee is hook.function and callable(hook):
            return hook
    if module in ("builtins", "operator", "_operator") and callee not in (float, complex):
        # These turn to the special methods of their operands.
        return callee
    if isinstance(callee, np.ufunc):
        return partial(call_ufunc, callee)
    if getattr(callee, "__objclass__", None) is np.ndarray:
        return partial(call_method, callee.__name__)
    if not has_rule(callee):
        inner = callee.__func__ if isinstance(callee, MethodType) else type(callee).__call__
        is_compiled = isinstance(callee, BuiltinFunctionType)
        if RULES.knows(inner) or (policy.is_followed(module) and not is_compiled):
            return opened(callee)
        package = module.partition(".")[0]
        if package not in library.PURE_PACKAGES:
            if package not in sys.stdlib_module_names:
                return partial(call_foreign, callee)
            # Only readers are wrapped: `logging` and its like must see the user's frame as caller.
            is_reader = number_text.is_reader(callee)
            return partial(number_text.read, callee, callee) if is_reader else callee
    caller = adapters.on_real_parts if takes_real_parts(callee) else dispatch.caller_for(callee)
    caller = partial(solvers.solve, caller) if solvers.may_be_solver(callee) else caller
    plain_call = partial(call_library, caller, callee)
    if has_rule(callee) or not module.startswith(libraries.FOLLOWED):
        return plain_call
    if libraries.may_follow(callee):
        return partial(following.call, partial(call_opened, callee), plain_call, callee)
    return partial(following.call_compiled, plain_call, callee)


def call_for_each_entry(function: Any, /, *args: Any) -> Any:
    if all(isinstance(arg, (int, float, np.generic)) for arg in args):
        return adapted(function)(*args)
    return adapted(handing_over.to_scalar_function)(function, *args)


def call_opened(callee: Any, /, *args: Any, **kwargs: Any) -> Any:
    if isinstance(callee, MethodType):
        return hooked(callee.__func__)(callee.__self__, *args, **kwargs)  # type: ignore[arg-type]
    return opened(callee)(*args, **kwargs)


def as_operand(value: Any, other: Any) -> Any:
    """An object as the operators of NumPy's `other` take it, which is by its `__array__`."""
    opts_out = hasattr(value, "__array_ufunc__") or hasattr(value, "__array_priority__")
    is_taken = isinstance(other, (np.ndarray, np.generic)) and adapters.is_users_array(value)
    return adapted(value.__array__)() if is_taken and not opts_out else value


def as_numbers(function: Any, arg: Any) -> Any:
    """An operand, with each object that a numerical `function` takes for an array made one."""
    package = library.module_of(function).partition(".")[0]
    if type(arg) is Flat:
        return arg.copy()
    if type(arg) in (list, tuple) and package in ("numpy", "scipy"):
        items = [as_numbers(function, dispatch.unwrapped(item)) for item in arg]
        return arg if all(map(operator.is_, items, arg)) else type(arg)(items)
    converts = package in ("numpy", "scipy", "math") or is_own_module(package)
    return adapted(arg.__array__)() if converts and adapters.is_users_array(arg) else arg


def call_ufunc(ufunc: Any, /, *args: Any, **kwargs: Any) -> Any:
    if kwargs.keys() == {"dtype"} and np.dtype(kwargs["dtype"]).kind == "f":
        if all(getattr(arg, "dtype", None) == kwargs["dtype"] for arg in args):
            kwargs = {}
    if not NATIVE.issuperset(map(type, args)) and (taker := numpy_taker(ufunc, args)):
        return taker(ufunc, *args, **kwargs)
    return dispatch.invoke(ufunc, *args, **kwargs)


def numpy_taker(function: Any, operands: Any) -> Any:
    """What is called instead, if an operand or an item of one asks for NumPy's functions."""
    protocol = overrides.protocol_of(function)
    for operand in operands:
        for each in operand if type(operand) in (list, tuple) else (operand,):
            if type(each) in MODELS and not MODELS[type(each)].is_typed:
                if dispatch.follows_any(tuple(operands)):
                    return adapted(adapted(MODELS[type(each)].stand_in)(each).numpy_call)
            elif type(each) not in NATIVE and getattr(type(each), "numpy_call", None):
                return adapted(each.numpy_call)
            elif protocol and overrides.takes_over(type(each), protocol):
                return partial(adapted(handing_over.to_operand), each)
    return None


def call_library(caller: Function, function: Any, /, *args: Any, **kwargs: Any) -> Any:
    for arg in (*args, *kwargs.values()):
        cls = type(arg)
        if NATIVE.issuperset(map(type, arg)) if cls is list or cls is tuple else cls in NATIVE:
            continue
        if library.module_of(function).startswith("numpy"):
            if taker := numpy_taker(function, (*args, *kwargs.values())):
                return taker(function, *args, **kwargs)
        if (new := as_numbers(function, arg)) is not arg:
            args = tuple(new if each is arg else each for each in args)
            kwargs = {name: new if each is arg else each for name, each in kwargs.items()}
        elif adapters.may_hide_watched(arg):
            replacement = record_of(function).with_stand_ins if isinstance(arg, StandIn) else None
            if definition := RULES.composites.get(function, replacement):
                return call_composite(function, definition, args, kwargs)
            if isinstance(arg, StandIn):
                raise opaque_call(function, users_location())
            if isinstance(arg, Iterator) and library.module_of(function) == "math":
                args = tuple(list(each) if each is arg else each for each in args)
        if callable(arg) and not isinstance(arg, type):
            adapters.allow_writes((*args, *kwargs.values()))
    if type(function) is type and function in MODELS:
        return adapters.note_made(caller(function, *args, **kwargs))
    if not SPELLED:
        return caller(function, *args, **kwargs)
    number = number_text.number_spelled_as(args[0]) if function is float and args else None
    if number is not None:
        return caller(float, number)
    return number_text.read(function, partial(caller, function), *args, **kwargs)


def call_composite(function: Any, definition: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    """The function may take by position what its definition takes only by name."""
    code = getattr(definition, "__code__", None)
    if code and len(args) > (count := code.co_argcount) and not code.co_flags & CO_VARARGS:
        names = positional_names(signature_of(function))[count : len(args)]
        if len(names) == len(args) - count:
            args, kwargs = args[:count], dict(zip(names, args[count:], strict=True)) | kwargs
    return opened(definition)(*args, **kwargs)


def call_ruled(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    """A user's function that has a template or is constant. Its operands may be any objects."""
    operands = (*args, *kwargs.values())
    if not dispatch.follows_any(operands):
        result = opened(function)(*args, **kwargs)
        return adapters.stop(result) if RULES.is_constant(function) else result
    if any(isinstance(each, StandIn) for each in operands):
        with using(next((key.recorder.rules for key in OPEN if key.recording), None)):
            pair = sparse_operands.by_entries(function, list(map(type, operands)), kwargs)
        if pair:
            return opened(pair[0])(pair[1], *args, **kwargs)
    return adapters.call_unchanging(function, operands, tuple(kwargs))


def call_modelled(name: str, owner: Any, /, *args: Any, **kwargs: Any) -> Any:
    receiver, *operands = stood_in(owner, *args, *kwargs.values())
    method = getattr(receiver, name)
    if not callable(method):
        # `np.matrix.getA1` and its kin are the functions of properties, and have their names.
        return method
    if receiver is not owner:
        return nesting.apply(adapted(method), operands, tuple(kwargs))
    result = nesting.apply(method, operands, tuple(kwargs))
    return adapters.note_made(result) if name == "copy" else result


def call_method(name: str, receiver: Any, /, *args: Any, **kwargs: Any) -> Any:
    """A method of a number or an array, as the function that has its rule."""
    if type(receiver) is WatchedSubclass:
        return PROXIES.inherited(name, receiver, *args, **kwargs)
    if name == "view" and subclasses.is_supported(cls := kwargs.get("type", args and args[0])):
        if type(receiver) in WATCHED:
            return subclasses.viewed_as(dispatch.call(np.asarray, (receiver,))[...], cls)
    function = library.ARRAY_METHODS.get(name)
    if function is None:
        method = Method(name)
        if SPELLED:
            call = partial(dispatch.caller_for(method), method)
            return number_text.read(method, call, receiver, *args, **kwargs)
        return dispatch.caller_for(method)(method, receiver, *args, **kwargs)
    if name.startswith("__"):
        return function(receiver, *args)
    if args and record_of(function).takes_loose_items:
        args = (args,) if len(args) > 1 or isinstance(args[0], (int, np.integer)) else args
    return HOOKS.callees[function](receiver, *args, **kwargs)


PROXIES = subclasses.Proxies(adapted, call_method)


def construct(cls: Any, /, *args: Any, **kwargs: Any) -> Any:
    made = adapted(cls.__new__)(cls, *args, **kwargs)
    own: Any = made.__class__ if type(made) is WatchedSubclass else type(made)
    if isinstance(made, cls) and own.__init__ is not object.__init__:
        adapted(own.__init__)(made, *args, **kwargs)
    return made


def call_traced(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Where each taped call begins. Compiled code takes `trace` over the bridge to get here."""
    if not is_open_here():
        return function(*args, **kwargs)
    return refusals.call_unless_refused(adapted(function), *args, **kwargs)


def with_functions_adapted(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    if function in TAKE_FUNCTIONS:
        position = int(function is itertools.accumulate)
        args = tuple(adapted(arg) if i == position else arg for i, arg in enumerate(args))
    kwargs |= {name: adapted(kwargs[name]) for name in kwargs.keys() & {"key", "func"}}
    return function(*args, **kwargs)
