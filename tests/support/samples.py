"""`sample`, which enrols one call of a function that has a rule, and the spelling of that call."""

from __future__ import annotations

import importlib
import inspect
import itertools
import linecache
import pkgutil
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from types import ModuleType
from typing import Any

import numpy as np

from srcdiff.ir.nodes import Method
from srcdiff.rules.registry import RULES
from support.case import Inputs


@dataclass(frozen=True)
class Sample:
    """A call whose result may be a number, an array, or tuples and lists of them."""

    name: str
    function: Any
    inputs: Inputs
    wrt: tuple[int, ...] = (0,)
    keywords: dict[str, Any] = field(default_factory=dict)
    #: Another spelling of the call, which takes the inputs and the keywords.
    call: Callable[..., Any] | None = None
    #: The call also works with a small imaginary part added to the arguments in `wrt`.
    complex: bool = False
    #: False where the second derivative does not exist, or has no rule.
    smooth: bool = True
    #: False where the function refuses float32, or is too ill-conditioned for it.
    single: bool = True
    #: For a function that rounds, the same without rounding, which finite differences need.
    unrounded: Callable[..., Any] | None = None
    #: A solver takes long, and may never end on odd inputs. `tests/solvers` tries it further.
    iterates: bool = False

    def arguments(self) -> tuple[Any, ...]:
        return tuple(self.inputs(np.random.default_rng(1)))

    def spelled(self, literals: bool = True) -> Callable[..., Any]:
        """The call as a user would write it. Without `literals`, keywords are run-time values."""
        names = [f"a{position}" for position in range(len(self.arguments()))]
        scope = {"function": self.call or self.function}
        operands = list(names)
        for keyword, value in self.keywords.items():
            scope[f"given_{keyword}"] = value
            text = repr(value) if literals and is_literal(value) else f"given_{keyword}"
            operands.append(f"{keyword}={text}")
        callee = "function"
        if self.call is None and isinstance(self.function, Method):
            callee = f"{operands.pop(0)}.{self.function.name}"
        return define(names, [f"return {callee}({', '.join(operands)})"], scope)


def is_literal(value: Any) -> bool:
    if type(value) in (tuple, list):
        return all(map(is_literal, value))
    return type(value) in (type(None), bool, int, str) or (
        type(value) is float and bool(np.isfinite(value))
    )


SERIALS = itertools.count()


def define(parameters: list[str], lines: list[str], scope: dict[str, Any]) -> Callable[..., Any]:
    """A function made from text, whose source can be found as a notebook cell's can."""
    text = "\n    ".join([f"def call({', '.join(parameters)}):", *lines]) + "\n"
    filename = f"<sample {next(SERIALS)}>"
    linecache.cache[filename] = (len(text), None, text.splitlines(keepends=True), filename)
    namespace = {"__name__": "sampled", "np": np, **scope}
    exec(compile(text, filename, "exec", dont_inherit=True), namespace)
    return namespace["call"]


SAMPLES: list[Sample] = []


def sample(function: Any, inputs: Inputs, **options: Any) -> None:
    """Enrol a call of `function`. `inputs` makes its positional arguments from a generator."""
    family = inspect.currentframe().f_back.f_globals["__name__"].rpartition(".")[2]
    SAMPLES.append(Sample(f"{family}.{label(function)}", function, inputs, **options))


def deprecated(function: Callable[..., Any]) -> Callable[..., Any]:
    """A sample's `call`, for a function that some supported version warns about."""

    def call(*args: Any) -> Any:
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            return function(*args)

    return call


def normal(*shapes: Any) -> Inputs:
    """Inputs with one array of each shape, or a float for `None`."""
    return lambda r: tuple(r.normal(size=shape) for shape in shapes)


def uniform(low: float, high: float, *shapes: Any) -> Inputs:
    return lambda r: tuple(r.uniform(low, high, size=shape) for shape in shapes)


def label(function: Any) -> str:
    if isinstance(function, Method):
        return f"ndarray.{function.name}"
    name = getattr(function, "__name__", type(function).__name__)
    owner = getattr(function, "__self__", None)
    if isinstance(owner, (np.ufunc, ModuleType)):
        return f"{owner.__name__}.{name}"
    return name


def definition(function: object) -> object:
    """What a sample tests. Many ufuncs share one definition of a method, such as `outer`."""
    if isinstance(getattr(function, "__self__", None), np.ufunc) and function in RULES.composites:
        return RULES.composites[function].__code__
    return function


def modules_of(package: str) -> Iterator[ModuleType]:
    for found in pkgutil.iter_modules(importlib.import_module(package).__path__):
        yield importlib.import_module(f"{package}.{found.name}")


def all_samples() -> list[Sample]:
    """The samples of every family. A function's second one is named with `-2`, and so on."""
    list(modules_of("samples"))
    seen: Counter[str] = Counter()
    found = []
    for each in sorted(SAMPLES, key=lambda each: each.name):
        seen[each.name] += 1
        count = seen[each.name]
        found.append(each if count == 1 else replace(each, name=f"{each.name}-{count}"))
    return found


def all_reasons() -> dict[Any, str]:
    """Why each function that has no rule was left out."""
    tables = [module.REASONS for module in modules_of("samples.left_out")]
    return {function: reason for table in tables for function, reason in table.items()}
