"""Subclasses of `ndarray` that add attributes, methods and operators, and masked arrays.

A proxy pairs a watched array with a true instance on the same memory, which holds the attributes.
An operation runs on the watched array for its derivative, and on the instance to learn the class
and the attributes that NumPy gives its result.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from types import FunctionType, MethodType
from typing import Any

import numpy as np

from srcdiff.errors import UnsupportedError
from srcdiff.ir.nodes import Method
from srcdiff.ops import library, writes
from srcdiff.runtime.origins import is_library_module
from srcdiff.tape.watched import dispatch, memory, nesting
from srcdiff.tape.watched.values import (
    WATCHED,
    WatchedArray,
    WatchedSubclass,
    plain,
    users_location,
)

ARITHMETIC = ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "matmul")
OPERATORS = {getattr(operator, name): name for name in (*ARITHMETIC, "neg", "pos", "abs")}
#: A class with one of these decides for itself what NumPy's functions mean.
OVERRIDES = frozenset({"__array_ufunc__", "__array_function__", "__getattribute__"})
#: NumPy's functions of these names call the method, if a subclass has its own.
DELEGATING = frozenset(
    {"all", "any", "cumprod", "cumsum", "max", "mean", "min", "prod", "ravel", "reshape", "std"}
    | {"sum", "take", "trace", "transpose", "var"}
)
#: What the watched array answers by itself.
FORWARDED = ("len", "contains", "bool", "float", "int", "array")


@lru_cache(maxsize=256)
def own_members(cls: Any, after: Any = None) -> dict[str, Any]:
    """What a subclass has beside `ndarray`'s members. With `after`, as `super` finds them."""
    bases = cls.__mro__[cls.__mro__.index(after) + 1 if after else 0 :]
    own = bases[: bases.index(np.ndarray)]
    return {name: member for base in reversed(own) for name, member in vars(base).items()}


def is_supported(cls: Any) -> bool:
    is_subclass = isinstance(cls, type) and issubclass(cls, np.ndarray) and cls is not np.ndarray
    return is_subclass and (
        (cls.__module__.startswith("numpy.ma") and cls is not np.matrix)
        or not is_library_module(cls.__module__)
    )


def viewed_as(array: Any, cls: type, like: Any = None) -> Any:
    """`array.view(cls)`, with the attributes of `like`."""
    if found := OVERRIDES.intersection(own_members(cls)):
        if dispatch.follows_any(array):
            raise UnsupportedError(
                f"`{cls.__name__}` is an array with its own `{min(found)}`, and is made from a "
                "value that needs a derivative.",
                "Compute with plain arrays, and convert the result afterwards.",
                users_location(),
            )
        return plain_view(array, cls)
    twin = plain(array).view(cls)
    getattr(twin, "__dict__", {}).update(getattr(like, "__dict__", {}))
    if type(array) is not WatchedArray:
        return twin
    made = object.__new__(WatchedSubclass)
    object.__setattr__(made, "watched", array)
    object.__setattr__(made, "twin", twin)
    return made


def plain_view(array: Any, cls: type) -> Any:
    if type(array) is WatchedArray:
        memory.expose(array)
    return plain(array).view(cls)


def base_of(value: Any) -> Any:
    if type(value) is WatchedSubclass:
        return value.watched
    if type(value) in (list, tuple):
        return type(value)(map(base_of, value))
    return value.view(np.ndarray) if is_supported(type(value)) else value


def twin_of(value: Any) -> Any:
    if type(value) in (list, tuple):
        return type(value)(map(twin_of, value))
    return value.twin if type(value) is WatchedSubclass else plain(value)


def like(own: Any, result: Any) -> Any:
    if type(result) is tuple and type(own) is tuple:
        return tuple(map(like, own, result))
    is_array = type(plain(result)) is np.ndarray and is_supported(type(own))
    return viewed_as(result, type(own), own) if is_array else result


def on_bases(function: Any, operands: Sequence[Any], names: tuple[str, ...]) -> Any:
    """Call `function` on the plain arrays, and check the result against that of the instances."""
    bases = [base_of(operand) for operand in operands]
    if writes.may_write(function) or library.is_random(function):
        return nesting.apply(partial(dispatch.caller_for(function), function), bases, names)
    with np.errstate(all="ignore"):
        result = dispatch.call(function, bases, names)
    expected = nesting.apply(function, list(map(twin_of, operands)), names)
    if dispatch.follows_any(result) and type(result) in WATCHED and differs(result.raw, expected):
        raise UnsupportedError(
            f"`{library.name_for(function)}` treats a subclass of `ndarray` in a way of its own.",
            "Convert the operand with np.asarray first.",
            users_location(),
        )
    return expected if expected is np.ma.masked else like(expected, result)


def differs(found: Any, expected: Any) -> bool:
    if np.shape(found) != np.shape(expected):
        return True
    is_shown = ~np.ma.getmaskarray(expected)
    return not np.array_equal(np.asarray(found)[is_shown], np.asarray(expected)[is_shown], True)


def allocate(
    cls: Any, shape: Any, dtype: Any = float, buffer: Any = None, *more: Any, **named: Any
) -> Any:
    """`ndarray.__new__`."""
    is_watched = type(buffer) is WatchedArray
    if more or named or not (buffer is None or is_watched):
        return np.ndarray.__new__(cls, shape, dtype, buffer, *more, **named)
    if buffer is None:
        made = dispatch.call(np.empty, (shape, dtype))
    elif buffer.dtype == dtype and buffer.flags.c_contiguous:
        made = buffer.reshape(-1)[: np.prod(shape, dtype=int)].reshape(shape)
    else:
        return np.ndarray.__new__(cls, shape, dtype, buffer)
    return viewed_as(made, cls) if is_supported(cls) else made


def load(self: Any, index: Any) -> Any:
    index = base_of(index)
    return like(np.ndarray.__getitem__(self.twin, index), self.watched[index])


def store(self: Any, index: Any, item: Any) -> None:
    self.watched[base_of(index)] = base_of(item)


class Proxies:
    """Gives the proxy its methods. `adapted` and `call_method` are those of `interception`."""

    def __init__(self, adapted: Callable[[Any], Any], call_method: Callable[..., Any]) -> None:
        self.adapted, self.call_method = adapted, call_method

    def call(self, function: Any, operands: Sequence[Any], names: tuple[str, ...]) -> Any:
        """`dispatch.call`, if an operand is of a subclass. `NotImplemented` leaves it to that."""
        found = [x for x in operands if is_supported(x.__class__)]
        if all(type(each) is not WatchedSubclass for each in found):
            is_usable = found and all(OVERRIDES.isdisjoint(own_members(x.__class__)) for x in found)
            if not (is_usable and dispatch.follows_any(tuple(operands))):
                return NotImplemented
        name, first = OPERATORS.get(function) or library.name_of(function), operands[0]
        tries = [(name, operands)] * (name in DELEGATING and type(function) is not Method)
        if function in OPERATORS:
            tries = [(f"__{name}__", operands), (f"__r{name}__", operands[::-1])]
            tries = tries if is_supported(first.__class__) else tries[1:]
        for method, given in tries:
            cls = given[0].__class__
            if is_supported(cls) and isinstance(own := own_members(cls).get(method), FunctionType):
                if (result := nesting.apply(self.adapted(own), given, names)) is not NotImplemented:
                    return result
        return on_bases(function, operands, names)

    def inherited(self, name: str, proxy: Any, /, *args: Any, **kwargs: Any) -> Any:
        """`ndarray`'s own method, whatever the subclass has made of it."""
        if name in ("__getitem__", "__setitem__"):
            return (load if name == "__getitem__" else store)(proxy, *args)
        if name == "view":
            return self.view(proxy, *args, **kwargs)
        own = {key: base_of(each) for key, each in kwargs.items()}
        if name.startswith("__"):
            result = getattr(proxy.watched, name)(*base_of(args), **own)
        else:
            result = self.call_method(name, proxy.watched, *base_of(args), **own)
        if result is proxy.watched:
            return proxy
        if type(result) is not WatchedArray or library.is_mutator(Method(name)):
            return result
        named = {key: twin_of(each) for key, each in kwargs.items()}
        return like(getattr(np.ndarray, name)(proxy.twin, *twin_of(args), **named), result)

    def attribute(self, proxy: Any, name: str, after: type | None = None) -> Any:
        member = own_members(proxy.__class__, after).get(name)
        if isinstance(member, property):
            return self.adapted(member.fget)(proxy)
        if after is None and name in getattr(proxy.twin, "__dict__", ()):
            return vars(proxy.twin)[name]
        if isinstance(member, FunctionType):
            return MethodType(self.adapted(member), proxy)
        if member is not None or not hasattr(np.ndarray, name):
            return getattr(proxy.twin, name)
        if callable(getattr(np.ndarray, name)):
            return partial(self.inherited, name, proxy)
        return like(getattr(proxy.twin, name), getattr(proxy.watched, name))

    def view(self, proxy: Any, *args: Any, **kwargs: Any) -> Any:
        cls = kwargs.get("type", args[0] if args else type(proxy.twin))
        if cls is np.ndarray:
            return proxy.watched[...]
        if is_supported(cls):
            return viewed_as(proxy.watched[...], cls, np.ndarray.view(proxy.twin, cls))
        return self.call_method("view", proxy.watched, *args, **kwargs)

    def assign(self, proxy: Any, name: str, value: Any) -> None:
        member = own_members(proxy.__class__).get(name)
        if isinstance(member, property):
            self.adapted(member.fset)(proxy, value)
        else:
            setattr(proxy.watched if hasattr(np.ndarray, name) else proxy.twin, name, value)

    def install(self) -> None:
        def own(name: str) -> Callable[..., Any]:
            return lambda proxy, *args: self.attribute(proxy, name)(*args)

        def forwarded(name: str) -> Callable[..., Any]:
            return lambda proxy, *args, **named: getattr(proxy.watched, name)(
                *base_of(args), **named
            )

        def comparing(function: Any) -> Callable[..., Any]:
            return lambda *operands: function(*twin_of(operands))

        def applying(function: Any, step: int = 1) -> Callable[..., Any]:
            return lambda *operands: dispatch.call(function, operands[::step])

        methods: dict[str, Any] = {name: forwarded(f"__{name}__") for name in FORWARDED}
        methods |= {name: own(f"__{name}__") for name in ("getitem", "setitem")}
        methods |= {name: applying(getattr(operator, name)) for name in ("neg", "pos", "abs")}
        for name in ARITHMETIC:
            methods[name] = applying(getattr(operator, name))
            methods[f"r{name}"] = applying(getattr(operator, name), -1)
            methods[f"i{name}"] = own(f"__i{name}__")
        for name in ("lt", "le", "eq", "ne", "gt", "ge"):
            methods[name] = comparing(getattr(operator, name))
        methods["getattr"] = lambda proxy, name: self.attribute(proxy, name)
        methods["setattr"] = lambda proxy, name, value: self.assign(proxy, name, value)
        methods["iter"] = lambda proxy: map(proxy.__getitem__, range(len(proxy)))
        methods["repr"] = lambda proxy: repr(proxy.watched)
        methods["copy"] = methods["deepcopy"] = lambda proxy, *_: proxy.copy()
        for name in ("array_ufunc", "array_function"):
            methods[name] = getattr(WatchedArray, f"__{name}__")
        for name, method in methods.items():
            setattr(WatchedSubclass, f"__{name}__", method)
        dispatch.ON_SUBCLASSES.append(self.call)
