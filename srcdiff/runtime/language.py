"""The pieces of Python's own statements that generated code spells as calls."""

from __future__ import annotations

import dataclasses
import functools
import importlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any, Literal, NoReturn, TypeVar

import numpy as np

from srcdiff.errors import Location, SrcdiffError, UnsupportedError, running_location

HALF_DONE = "__srcdiff_half_done__"
MatchedMapping = Mapping
#: New in Python 3.14. Before that, nothing is of this class.
PLACEHOLDER = type(getattr(functools, "Placeholder", type("Absent", (), {})()))
T = TypeVar("T")


class _SequenceCheck(type):
    def __subclasscheck__(cls, subclass: type) -> bool:
        return issubclass(subclass, Sequence) and not issubclass(subclass, (str, bytes, bytearray))

    def __instancecheck__(cls, instance: object) -> bool:
        return issubclass(type(instance), cls)


class MatchedSequence(metaclass=_SequenceCheck):
    """What a sequence pattern accepts."""


class Binder:
    """The base of what generated code calls to bind a callee at run time."""

    __name__ = "bind"

    def for_restarts(self) -> Binder:
        """One that raises `Surprise` in place of making a call that must not be made twice."""
        raise NotImplementedError


@dataclasses.dataclass(frozen=True, eq=False)
class Taped:
    """Calls its first argument. Bound at run time, it has the tape differentiate that call."""

    #: Why the callee cannot be compiled, and where it is called. None if the user asked for this.
    reason: SrcdiffError | None = None
    site: Location | None = None
    #: Whether to call the function as it is, if nothing that it is given needs a derivative.
    only_if_active: bool = False
    __name__ = "taped"

    def __call__(self, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        return function(*args, **kwargs)


def call_on_constants(function: Any, /, *args: Any, **kwargs: Any) -> tuple[Any, Any]:
    """A result and its backward pass, as a call that is bound in reverse mode gives them."""
    return function(*args, **kwargs), skip_backward


def skip_backward(heap: Any) -> None:
    return None


#: The errors that stand for Python's own checks. The printer knows those checks by them.
WRONG_COUNT = "wrong number of values to unpack"
UNEQUAL_LENGTHS = "zip() arguments have different lengths"


def join_text(*parts: str) -> str:
    return "".join(parts)


def template(*parts: str | tuple[Any, ...]) -> Any:
    """A t-string, from its texts and the arguments of its interpolations."""
    module = importlib.import_module("string.templatelib")
    made = (part if isinstance(part, str) else module.Interpolation(*part) for part in parts)
    return module.Template(*made)


def splat(function: Any, args: Any, kwargs: Any) -> Any:
    """A call whose number of arguments is known only at run time."""
    return function(*args, **kwargs)


def import_from(name: str, package: str | None, attribute: str) -> ModuleType:
    """The module of `from name import attribute`, with a submodule of that name loaded."""
    module = importlib.import_module(name, package)
    return __import__(module.__name__, fromlist=[attribute])


def make_function(
    template: FunctionType, cells: tuple[CellType, ...], defaults: Any, keyword_defaults: Any
) -> FunctionType:
    """A nested function, with the code and globals of `template`."""
    function = FunctionType(template.__code__, template.__globals__, None, defaults or None, cells)
    # Those whose names start with a dot are attributes.
    named = keyword_defaults.items()
    function.__kwdefaults__ = {name: x for name, x in named if name[0] != "."} or None
    vars(function).update({name[1:]: x for name, x in named if name[0] == "."})
    return function


def function_template(code: CodeType, module_globals: dict[str, Any]) -> FunctionType:
    return FunctionType(code, module_globals, closure=tuple(CellType() for _ in code.co_freevars))


def half_done(error: BaseException) -> BaseException:
    """Note that the statement which raised `error` may have changed something first."""
    setattr(error, HALF_DONE, running_location())
    return error


def catches(error: BaseException, classes: Any) -> bool:
    """Whether an `except` clause takes `error`. No clause may hide one of srcdiff's own."""
    if isinstance(error, SrcdiffError):
        raise error
    if isinstance(error, classes) and hasattr(error, HALF_DONE):
        raise UnsupportedError(
            f"A statement in this `try` raised {type(error).__name__} after it may have changed "
            "an array, an object or a variable, and the derivative cannot follow half a statement.",
            "Split the statement, so that what can fail comes before what is changed.",
            getattr(error, HALF_DONE),
        ) from error
    return isinstance(error, classes)


class NullContext:
    """`contextlib.nullcontext`, as a class that the compiler looks inside."""

    def __init__(self, enter_result: Any) -> None:
        self.enter_result = enter_result

    def __enter__(self) -> Any:
        return self.enter_result

    def __exit__(self, *error: object) -> None:
        return None


@dataclasses.dataclass(frozen=True)
class Alias:
    """What a `type` statement binds. Its value is for type checkers, and is never evaluated."""

    name: str

    def __getitem__(self, parameters: object) -> Alias:
        return self


def fill_placeholders(
    bound: Sequence[T], given: Sequence[T], class_of: Callable[[T], type | None] = type
) -> tuple[T, ...]:
    """The positional arguments that a `functools.partial` passes on."""
    rest = list(given)
    filled = [rest.pop(0) if rest and class_of(each) is PLACEHOLDER else each for each in bound]
    return *filled, *rest


def allocate(cls: Any) -> Any:
    return cls.__new__(cls)


def has_enough(sink: Any) -> bool:
    """Whether the consumer of a generator has left its loop. Only the compiler can tell."""
    raise NotImplementedError


def steps_through(items: Any) -> Iterator[Any]:
    """The positions of an array, whose elements may still change, or the items of anything else."""
    return iter(range(len(items)) if isinstance(items, np.ndarray) else items)


def apply_getter(cls: Any, keys: tuple[Any, ...], owner: Any) -> Any:
    """A call of an `itemgetter` or `attrgetter` that was made elsewhere."""
    return cls(*keys)(owner)


class Unwinding:
    """Shows an exception to a context manager that has been entered, which may not swallow it."""

    def __init__(self, manager: Any) -> None:
        self.manager = manager

    def __enter__(self) -> None:
        return None

    def __exit__(
        self, cls: object, error: BaseException | None, traceback: object
    ) -> Literal[False]:
        if error is not None and self.manager.__exit__(cls, error, traceback):
            raise UnsupportedError(
                f"The context manager swallowed {type(error).__name__}, half-way through.",
                "Use `try` and `except` instead.",
                running_location(),
            ) from error
        return False


def refuse(error: SrcdiffError) -> NoReturn:
    """Raise a new copy of an error that the compiler found on a path that may never run."""
    raise type(error)(error.cause, error.advice, error.where or running_location())


def sorting_order(keys: list[Any], reverse: bool) -> list[int]:
    return sorted(range(len(keys)), key=keys.__getitem__, reverse=reverse)


def init_fields(cls: Any) -> tuple[str, ...]:
    """The fields that a dataclass's constructor takes."""
    return tuple(field.name for field in dataclasses.fields(cls) if field.init)


def has_own(instance: Any, name: str) -> bool:
    return name in vars(instance)


def get_own(instance: Any, name: str) -> Any:
    return vars(instance)[name]
