"""The callables that the transforms return, and calls that are bound at run time."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from operator import attrgetter, itemgetter
from types import BuiltinMethodType, MethodType, MethodWrapperType, ModuleType
from typing import Any

import numpy as np

from srcdiff.driver.dispatcher import Bound, Dispatcher, dispatcher_for
from srcdiff.driver.options import Options, Product, locate_wrt
from srcdiff.infer.library import GENERATORS
from srcdiff.ir.nodes import Method
from srcdiff.rules.registry import RULES, Mode
from srcdiff.runtime import language


class Transformed(partial[Any]):
    """A callable that srcdiff made from another. As a partial, it is called without a frame."""

    __name__: str
    #: The transform, its function and its keywords, from which a pickle makes it again.
    recipe: tuple[Callable[..., Any], Any, dict[str, Any]]

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        return self if instance is None else MethodType(self, instance)

    def __repr__(self) -> str:
        return f"<srcdiff function {self.__name__}>"


class Derivative(Transformed):
    function: Any
    options: Options

    @classmethod
    def of(cls, function: Any, options: Options) -> Derivative:
        if isinstance(function, Derivative):
            made = cls(call_higher_order, options, function)
        else:
            made = cls(dispatcher(function, options).call, function)
        made.function, made.options = function, options
        return made

    def bind(self, /, *args: Any, **kwargs: Any) -> Bound:
        return bind(self.function, self.options, args, kwargs)


def dispatcher(callee: Any, options: Options) -> Dispatcher:
    return dispatcher_for(
        callee, options, binder_for(options.product.mode, options.engine, options.optimize)
    )


def bind(function: Any, options: Options, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Bound:
    if isinstance(function, Derivative):
        # The inner derivative's generated text is differentiated like any other function.
        count = len(args) - options.extras
        places = locate_wrt(function, options.entries, count, kwargs)
        options = replace(options, wrt=places if isinstance(options.wrt, tuple) else places[0])
        inner = bind_as_python(function, args[:count], kwargs)
        function, args, kwargs = inner.function, (*inner.operands, *args[count:]), {}
    bound: Bound = dispatcher(function, options).bind(function, *args, **kwargs)
    return bound


def bind_as_python(derivative: Derivative, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Bound:
    options = derivative.options
    return bind(
        derivative.function, replace(options, jit=False) if options.jit else options, args, kwargs
    )


def call_higher_order(options: Options, function: Derivative, /, *args: Any, **kwargs: Any) -> Any:
    bound = bind(function, options, args, kwargs)
    return bound.version.function(*bound.operands, *bound.lifted)


class Binder(language.Binder):
    """Binds a callee to its derivative, and returns a function that makes the call."""

    def __init__(self, options: Options) -> None:
        self.options = options

    def __call__(self, marks: Any, callee: Any, /, *args: Any, **kwargs: Any) -> Callable[[], Any]:
        callee, args, kwargs = unwrapped(callee, args, kwargs)
        bound = dispatcher_for(callee, self.options, self).bind(callee, *args, marks, **kwargs)
        return partial(bound.version.function, *bound.operands, *bound.lifted)


@cache
def binder_for(mode: Mode, engine: str, optimize: bool) -> Binder:
    product = Product.RECORDED_CALL if mode is Mode.REVERSE else Product.TANGENT_CALL
    return Binder(Options(product, engine=engine, optimize=optimize))


def unwrapped(
    callee: Any, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> tuple[Any, tuple[Any, ...], dict[str, Any]]:
    """The same call, with everything that the callee holds passed as an argument."""
    while not RULES.knows(callee):
        if isinstance(callee, Derivative):
            bound = bind_as_python(callee, args, dict(kwargs))
            callee, args, kwargs = bound.version.function, (*bound.operands, *bound.lifted), {}
        elif isinstance(callee, partial):
            callee, args, kwargs = callee.func, (*callee.args, *args), callee.keywords | kwargs
        elif isinstance(callee, MethodType):
            callee, args = callee.__func__, (callee.__self__, *args)
        elif isinstance(callee, (itemgetter, attrgetter)):
            callee, args = language.apply_getter, (*callee.__reduce__(), *args)
        elif callee is language.splat:
            callee, args, kwargs = args[0], tuple(args[1]), dict(args[2])
        elif isinstance(callee, (BuiltinMethodType, MethodWrapperType)) and has_receiver(callee):
            callee, args = Method(callee.__name__), (callee.__self__, *args)
        else:
            break
    return callee, args, kwargs


def has_receiver(method: Any) -> bool:
    owner = method.__self__
    return owner is not None and not isinstance(owner, (ModuleType, type, np.ufunc, *GENERATORS))
