"""The callables that the transforms return, and calls that are bound at run time."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import nullcontext, suppress
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from inspect import Signature
from operator import attrgetter, itemgetter, lt
from types import BuiltinMethodType, FunctionType, MethodType, MethodWrapperType, ModuleType
from typing import Any

import numpy as np

from srcdiff.backend import highlighting, loader
from srcdiff.callables import location_of
from srcdiff.driver import pickling, supervision
from srcdiff.driver.dispatcher import MOST_DISPATCHERS, Bound, Dispatcher, dispatcher_for
from srcdiff.driver.guards import gather
from srcdiff.driver.mending import require_fresh
from srcdiff.driver.pipeline import Version
from srcdiff.errors import ArgumentError, ReverseNotImplementedError, SrcdiffError
from srcdiff.externals.calls import AnyReal
from srcdiff.externals.paths import is_fixed, is_remade
from srcdiff.ir.nodes import Method
from srcdiff.ops.library import GENERATORS
from srcdiff.options import Options, Product, locate_wrt
from srcdiff.rules.registry import RULES, Mode, using
from srcdiff.runtime import jacobians, language
from srcdiff.runtime.arguments import as_floating
from srcdiff.runtime.care import CannotMend
from srcdiff.signatures import signature_of
from srcdiff.tape import bridge, engine
from srcdiff.tape.hooks import interception

TRACED = language.Taped()
CALLS = {Mode.REVERSE: Product.RECORDED_CALL, Mode.FORWARD: Product.TANGENT_CALL}


class Transformed(partial[Any]):
    """A callable that srcdiff made from another. As a partial, it is called without a frame."""

    __name__: str
    __qualname__: str
    __signature__: Signature
    #: The transform, its function and its keywords, from which a pickle makes it again.
    recipe: tuple[Callable[..., Any], Any, dict[str, Any]]

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        return self if instance is None else MethodType(self, instance)

    def __set_name__(self, owner: type, name: str) -> None:
        # A bound method pickles as its instance and its function's name, which must lead back.
        if hasattr(owner, self.__name__):
            self.__name__ = name
        else:
            setattr(owner, self.__name__, self)

    def __reduce__(self) -> Any:
        return pickling.describe_for_pickle(self)

    def __repr__(self) -> str:
        return f"<srcdiff function {self.__name__}>"

    def _repr_html_(self) -> str | None:
        with suppress(SrcdiffError):
            return highlighting.as_html(latest_version(self).text)
        return None

    @property
    def __wrapped__(self) -> Any:
        return loader.LazyModule(self.__name__, partial(latest_version, self))


class Derivative(Transformed):
    function: Any
    options: Options

    @classmethod
    def of(cls, function: Any, options: Options) -> Derivative:
        call: tuple[Any, ...]
        if options.engine == "tape":
            call = engine.run, options, function
        elif isinstance(function, Derivative):
            call = supervision.with_note, call_higher_order, options, function
        else:
            call = dispatcher(function, options).call, function
        if supervision.needs_supervision(options):
            call = supervision.supervised, options, location_of(function), *call
        made = cls(*call)
        made.function, made.options = function, options
        return made

    @property
    def on_tape(self) -> Callable[..., Any]:
        """What a taped function calls in its place."""
        return partial(engine.run, self.options, self.function)

    def bind(self, /, *args: Any, **kwargs: Any) -> Bound:
        return bind(self.function, self.options, args, kwargs)


def dispatcher(callee: Any, options: Options) -> Dispatcher:
    if options.check_finite:
        # The checks are Python, and so must be the code that calls them.
        options = replace(options, jit=False)
    binder = binder_for(
        replace(
            options,
            product=CALLS[options.product.mode],
            wrt=(),
            has_aux=False,
            jit=False,
            verbose=False,
        )
    )
    return dispatcher_for(callee, options, binder)


def latest_version(df: Transformed) -> Version:
    """The version that was compiled last, or else the general one."""
    if isinstance(df, Derivative) and (versions := dispatcher(df.function, df.options).versions):
        return versions[-1]
    return example_versions(df, (), {})[-1]


def bind(function: Any, options: Options, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Bound:
    if options.engine == "tape":
        function, options = partial(TRACED, function), replace(options, engine="auto")
    if isinstance(function, Derivative):
        # The inner derivative's generated text is differentiated like any other function.
        count = len(args) - options.extras
        places = locate_wrt(function, options.entries, count, kwargs)
        options = replace(options, wrt=places if isinstance(options.wrt, tuple) else places[0])
        inner = bind_inner(function, args[:count], kwargs, options.careful, options.order)
        function, args, kwargs = inner.function, (*inner.operands, *args[count:]), {}
    bound: Bound = dispatcher(function, options).bind(function, *args, **kwargs)
    return bound


def bind_as_python(derivative: Derivative, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Bound:
    options = derivative.options
    if options.jit or options.check_finite:
        options = replace(options, jit=False, check_finite=False)
    return bind(derivative.function, options, args, kwargs)


def bind_inner(
    derivative: Derivative,
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
    careful: bool,
    outer: int = 1,
) -> Bound:
    """A derivative whose generated text is to be differentiated, `outer` more times."""
    options = inner_options(derivative.options, careful, outer)
    return bind(derivative.function, options, args, kwargs)


def inner_options(options: Options, careful: bool, outer: int) -> Options:
    return replace(
        options, is_inner=True, order=outer + 1, careful=careful, jit=False, check_finite=False
    )


def careful_options(options: Options) -> Options:
    return replace(options, careful=True, jit=False, check_finite=False, verbose=False)


def run_carefully(
    function: Any, options: Options, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> Any:
    bound = bind(function, careful_options(options), args, kwargs)
    return bound.version.function(*bound.operands, *bound.lifted)


def call_higher_order(options: Options, function: Derivative, /, *args: Any, **kwargs: Any) -> Any:
    if engine.sees_watched(function, args, kwargs):
        return engine.run(options, function, *args, **kwargs)
    bound = bind(function, options, args, dict(kwargs))
    return bound.run(options, function, args, kwargs, run_carefully)


@dataclass
class BothModes(jacobians.Modes):
    push: Derivative
    pull: Derivative
    mode: str

    def prepare(
        self, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> tuple[tuple[Any, ...], bool]:
        kwargs = dict(kwargs)
        places = locate_wrt(self.pull.function, self.pull.options.entries, len(args), kwargs)
        inputs = tuple(as_floating([*args, *kwargs.values()][place]) for place in places)
        on_tape = self.pull.options.engine == "tape"
        function = self.pull.function
        if self.mode == "reverse" or on_tape or engine.sees_watched(function, args, kwargs):
            return inputs, False
        if self.mode == "forward" and not has_effects(self.push, (*args, *inputs), kwargs):
            return inputs, True
        try:
            if has_effects(self.pull, args, kwargs) or self.mode == "forward":
                return inputs, False
        except ReverseNotImplementedError:
            return inputs, True
        sizes = (len(jacobians.as_vector(x)) for x in (inputs, self.pull(*args, **kwargs)[0]))
        return inputs, lt(*sizes)


def has_effects(derivative: Derivative, args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool:
    """Whether running the user's function twice may differ from running it once."""
    if isinstance(derivative.function, Derivative):
        return has_effects(
            derivative.function, args[: len(args) - derivative.options.extras], kwargs
        )
    return derivative.bind(*args, **kwargs).version.has_effects


def example_versions(df: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> list[Version]:
    """The versions that a transformed function would run for such arguments. None of them runs."""
    if isinstance(df, MethodType):
        return example_versions(df.__func__, (df.__self__, *args), kwargs)
    if not isinstance(df, Transformed) or df.func is interception.call_traced:
        raise ArgumentError(f"{df!r:.60} is not a derivative.", "Pass what srcdiff.grad returns.")
    if isinstance(df, Derivative):
        return [bind_example(df, args, kwargs).version]
    inner = df.args[0]
    if isinstance(inner, BothModes):
        chosen = {"forward": [inner.push], "reverse": [inner.pull]}.get(inner.mode)
        return [
            bind_example(each, args, kwargs).version for each in chosen or (inner.push, inner.pull)
        ]
    rest = tuple(arg for place, arg in enumerate(args) if place not in df.args[1])
    return [bind_example(inner, rest, kwargs).version]


def completed_example(
    derivative: Derivative, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """Arguments with any tangents that were left out. For none, those of the general version."""
    signature = signature_of(derivative.function) or Signature()
    parameters = signature.parameters.values()
    positional = [p for p in parameters if p.kind <= p.POSITIONAL_OR_KEYWORD]
    is_general = not args and not kwargs
    if is_general:
        args = tuple(AnyReal() if p.default is p.empty else p.default for p in positional)
        kwargs = {
            p.name: AnyReal()
            for p in parameters
            if p.kind is p.KEYWORD_ONLY and p.default is p.empty
        }
    required = sum(p.default is p.empty and p.name not in kwargs for p in positional)
    if is_general or len(args) < required + derivative.options.extras:
        args += (None,) * derivative.options.extras
    return args, kwargs


def bind_example(derivative: Derivative, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Bound:
    if derivative.options.engine == "tape":
        cause = f"`{derivative.__name__}` is taken on the tape, so it has no generated code."
        raise ArgumentError(cause, 'Leave out engine="tape".')
    is_general = not args and not kwargs
    args, kwargs = completed_example(derivative, args, kwargs)
    # Machine code needs types, so the general version is always Python.
    options = replace(derivative.options, jit=False) if is_general else derivative.options
    bound = bind(derivative.function, options, args, kwargs)
    if is_general and bound.version.always_raises:
        raise ArgumentError(
            f"`{derivative.__name__}` has no general version: it takes more than arrays.",
            "Pass example arguments.",
        )
    return bound


class Binder(language.Binder):
    """Binds a callee to its derivative, and returns a function that makes the call."""

    #: For the dispatcher, which may be given watched values.
    sees_watched, run_on_tape = staticmethod(engine.sees_watched), staticmethod(engine.run)
    run_carefully = staticmethod(run_carefully)

    def __init__(self, options: Options) -> None:
        self.options = options
        #: By identity, the callees that hold nothing, each with its dispatcher's entry.
        self.entries: dict[int, tuple[Any, Callable[..., Any]]] = {}

    def __call__(self, marks: Any, callee: Any, /, *args: Any, **kwargs: Any) -> Any:
        if known := self.entries.get(id(callee)):
            return known[1](callee, *args, marks, **kwargs)
        given = callee
        with using(self.options.rules) if self.options.rules else nullcontext():
            callee, args, kwargs = unwrapped(callee, args, kwargs, self.options.careful)
        if self.options.careful:
            return self.with_care(marks, callee, args, kwargs)
        if isinstance(callee, (language.Taped, bridge.TapedCall)):
            level = bridge.Level(self.options.product.mode, marks, self.options.rules)
            return bridge.bound(callee, level, args, kwargs)
        entry = dispatcher_for(callee, self.options, self).call
        if callee is given and holds_nothing(callee):
            if len(self.entries) > MOST_DISPATCHERS:
                self.entries.clear()
            self.entries[id(callee)] = callee, entry
        return entry(callee, *args, marks, **kwargs)

    def with_care(
        self, marks: Any, callee: Any, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> Any:
        if isinstance(callee, (language.Taped, bridge.TapedCall)):
            raise CannotMend
        bound = dispatcher_for(callee, self.options, self).bind(callee, *args, marks, **kwargs)
        paths = bound.version.rerun.targets if bound.version.rerun else []
        require_fresh(gather(paths, callee, (*args, *kwargs.values())))
        return partial(bound.version.function, *bound.operands, *bound.lifted)


def holds_nothing(callee: Any) -> bool:
    if isinstance(callee, FunctionType):
        return not callee.__closure__ and "<" not in callee.__qualname__
    return isinstance(callee, Method) or (is_fixed(callee) and not is_remade(callee))


binder_for = lru_cache(maxsize=256)(Binder)


def unwrapped(
    callee: Any, args: tuple[Any, ...], kwargs: dict[str, Any], careful: bool
) -> tuple[Any, tuple[Any, ...], dict[str, Any]]:
    """The same call, with everything that the callee holds passed as an argument."""
    while not RULES.knows(callee):
        if isinstance(callee, Derivative) and callee.options.engine == "tape":
            callee, args = TRACED, (callee, *args)
        elif callee is interception.call_traced:
            callee = TRACED
        elif isinstance(callee, Derivative):
            bound = bind_inner(callee, args, dict(kwargs), careful)
            callee, args, kwargs = bound.version.function, (*bound.operands, *bound.lifted), {}
        elif isinstance(callee, partial):
            args = language.fill_placeholders(callee.args, args)
            callee, kwargs = callee.func, callee.keywords | kwargs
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
