"""The callables that the transforms return, and calls that are bound at run time."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from inspect import Signature
from operator import lt
from types import MethodType
from typing import Any

from srcdiff.backend import highlighting, loader
from srcdiff.callables import calling_line, location_of
from srcdiff.driver import labelled, pickling, supervision
from srcdiff.driver.dispatcher import Differentiated, Prepared, bind, dispatcher_for
from srcdiff.driver.pipeline import Version
from srcdiff.errors import ArgumentError, ReverseNotImplementedError, SrcdiffError
from srcdiff.externals.calls import AnyReal
from srcdiff.options import Options, locate_wrt
from srcdiff.runtime import jacobians
from srcdiff.runtime.arguments import as_floating
from srcdiff.signatures import signature_of
from srcdiff.tape import engine
from srcdiff.tape.hooks import interception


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

    def located(self, error: SrcdiffError) -> SrcdiffError:
        """The error at a line of the user's, which is that of this call if it has no other."""
        error.where = error.where and loader.users_location(error.where)
        return error.at(calling_line(self.recipe[1]))

    def versions(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> list[Version] | None:
        """The batched versions that such a call would run, if any."""
        return None

    def inner_example(self, args: tuple[Any, ...]) -> tuple[Any, tuple[Any, ...]] | None:
        """For a loop of calls, the function and its first arguments."""
        return None

    def __repr__(self) -> str:
        return f"<srcdiff function {self.__name__}>"

    def _repr_html_(self) -> str | None:
        with suppress(SrcdiffError):
            return highlighting.as_html(latest_version(self).text)
        return None

    @property
    def __wrapped__(self) -> Any:
        return loader.LazyModule(self.__name__, partial(latest_version, self))


class Derivative(Transformed, Differentiated):
    @classmethod
    def of(cls, function: Any, options: Options) -> Derivative:
        call: tuple[Any, ...]
        if options.engine == "tape":
            call = call_on_tape, options, function
        elif isinstance(function, Derivative):
            call = supervision.with_note, call_higher_order, options, function
        else:
            call = dispatcher_for(function, options).call, function
        if supervision.needs_supervision(options):
            call = supervision.supervised, options, location_of(function), *call
        made = cls(*call)
        made.function, made.options = function, options
        return made

    @property
    def on_tape(self) -> Callable[..., Any]:
        """What a taped function calls in its place."""
        return partial(engine.run, self.options, self.function)

    def bind(self, /, *args: Any, **kwargs: Any) -> Prepared:
        return bind(self.function, self.options, args, kwargs)


def latest_version(df: Transformed) -> Version:
    """The version that was compiled last, or else the general one."""
    versions = isinstance(df, Derivative) and dispatcher_for(df.function, df.options).versions
    if versions:
        return versions[-1]
    return example_versions(df, (), {})[-1]


def bind_as_python(
    derivative: Derivative, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> Prepared:
    options = derivative.options
    if options.jit or options.check_finite:
        options = replace(options, jit=False, check_finite=False)
    return bind(derivative.function, options, args, kwargs)


def call_on_tape(options: Options, function: Any, /, *args: Any, **kwargs: Any) -> Any:
    if labelled.has_tables(options, function, args, kwargs):
        return labelled.call(
            partial(engine.run, options, function), options, function, args, kwargs
        )
    return engine.run(options, function, *args, **kwargs)


def call_higher_order(options: Options, function: Derivative, /, *args: Any, **kwargs: Any) -> Any:
    if engine.sees_watched(function, args, kwargs):
        return engine.run(options, function, *args, **kwargs)
    bound = bind(function, options, args, dict(kwargs))
    return bound.run(options, function, args, kwargs)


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
        own = args[: len(args) - derivative.options.extras]
        return has_effects(derivative.function, own, kwargs)
    return derivative.bind(*args, **kwargs).version.has_effects


def example_versions(df: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> list[Version]:
    """The versions that a transformed function would run for such arguments. None of them runs."""
    if isinstance(df, MethodType):
        return example_versions(df.__func__, (df.__self__, *args), kwargs)
    if not isinstance(df, Transformed) or df.func is interception.call_traced:
        raise ArgumentError(f"{df!r:.60} is not a derivative.", "Pass what srcdiff.grad returns.")
    if whole := getattr(df, "whole", None):
        return example_versions(whole, args, kwargs)
    if isinstance(df, Derivative):
        complete = completed_example(df, args, kwargs)
        if labelled.has_tables(df.options, df.function, *complete):
            args, kwargs, _ = labelled.with_stand_ins(df.options, df.function, *complete)
        return [bind_example(df, args, kwargs).version]
    if batched := df.versions(args, kwargs):
        return batched
    if looped := df.inner_example(args):
        return example_versions(*looped, kwargs)
    inner = df.args[0]
    if isinstance(inner, BothModes):
        chosen = {"forward": [inner.push], "reverse": [inner.pull]}.get(inner.mode)
        chosen = chosen or [inner.push, inner.pull]
        return [bind_example(each, args, kwargs).version for each in chosen]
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
        by_name = (p for p in parameters if p.kind is p.KEYWORD_ONLY)
        kwargs = {p.name: AnyReal() for p in by_name if p.default is p.empty}
    required = sum(p.default is p.empty and p.name not in kwargs for p in positional)
    if is_general or len(args) < required + derivative.options.extras:
        args += (None,) * derivative.options.extras
    return args, kwargs


def bind_example(derivative: Derivative, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Prepared:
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
