"""What is known about each function: its templates, or a definition in terms of others."""

from __future__ import annotations

import importlib
import pkgutil
import sys
import threading
from collections.abc import Callable, Collection, Hashable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from enum import Enum
from itertools import product
from types import FunctionType, MappingProxyType
from typing import Any, NoReturn, TypeVar

from srcdiff.errors import (
    ArgumentError,
    ForwardNotImplementedError,
    ReverseNotImplementedError,
    SrcdiffError,
    UnsupportedError,
    describe,
)
from srcdiff.ops import declare
from srcdiff.ops.library import is_hashable
from srcdiff.runtime.origins import is_own_module

F = TypeVar("F", bound=Callable[..., Any])
TEMPLATE_PACKAGES = ("srcdiff.adjoints", "srcdiff.tangents")
RULE_PACKAGES = (*TEMPLATE_PACKAGES, "srcdiff.composites")


class Mode(Enum):
    REVERSE = "adjoint"
    FORWARD = "tangent_"

    @property
    def error(self) -> type[SrcdiffError]:
        return ReverseNotImplementedError if self is Mode.REVERSE else ForwardNotImplementedError


class DerivativeOf:
    """The `d` of templates: `d[x]` is the adjoint or tangent of the parameter or result `x`.

    >>> def double(x):
    ...     return 2 * x
    >>> @adjoint(double)
    ... def double_adjoint(y, x):
    ...     d[x] = 2 * d[y]
    """

    def __getitem__(self, value: Any) -> Any:
        self.refuse()

    def __setitem__(self, value: Any, derivative: Any) -> None:
        self.refuse()

    def refuse(self) -> NoReturn:
        raise UnsupportedError("`d[...]` has a meaning only in a template, which is never called.")


d = DerivativeOf()


@dataclass(frozen=True)
class Template:
    """A function whose body is the derivative. Its parameters are the result, then the operands."""

    body: FunctionType
    #: The body is an adjoint with a diagonal Jacobian, which gives the tangent too.
    elementwise: bool = False
    #: Parameters that take a sequence of arrays, and so are not converted to one array.
    sequences: tuple[str, ...] = ()
    #: Parameters in which the derivative is zero.
    constants: tuple[str, ...] = ()


@dataclass(frozen=True)
class Linear:
    """The tangent of a function that is linear in these parameters, given by its adjoint's names.

    It is linear in all of them at once, like a sum, or in each `separately`, like a product.
    """

    parameters: tuple[str, ...]
    separately: bool = False


class Rules:
    """The default rules. The built-in ones load on first use, and never replace a user's.

    Inside `using(registry)`, each question is answered with that registry's templates on top.
    """

    def __init__(self) -> None:
        self.templates: dict[Mode, dict[Hashable, Template | Linear]] = {mode: {} for mode in Mode}
        self.composites: dict[Hashable, FunctionType] = {}
        self.constant_functions: set[Hashable] = set()
        self.tables: list[Collection[Hashable]] = [*self.templates.values(), self.composites]
        self.tables.append(self.constant_functions)
        self.registered_by_user: set[tuple[Hashable, Mode]] = set()
        #: The built-in adjoints, replaced or not, whose parameters a `Linear` names.
        self.built_in_adjoints: dict[Hashable, Template] = {}
        #: Called when a user's registration outdates what has been compiled.
        self.listeners: list[Callable[[], None]] = []
        self.waiting: list[str] | None = None
        self.loading = False
        self.lock = threading.RLock()

    @property
    def user_defined(self) -> set[tuple[Hashable, Mode]]:
        overrides = _overrides.get()
        return self.registered_by_user.union(overrides) if overrides else self.registered_by_user

    def load(self) -> None:
        """Import the built-in rules. `scipy_x` waits for `scipy.x`.

        `stdlib_x` and `optional_x` wait for `x`.
        """
        with self.lock:
            if not self.loading:
                self.import_waiting()

    def import_waiting(self) -> None:
        if self.waiting is None:
            self.waiting = [
                module.name
                for package in map(importlib.import_module, RULE_PACKAGES)
                for module in pkgutil.iter_modules(package.__path__, f"{package.__name__}.")
            ]
        self.loading = True
        try:
            for name in list(self.waiting):
                family = name.rpartition(".")[2]
                awaited = family.removeprefix("stdlib_").removeprefix("optional_").replace("_", ".")
                if (
                    not family.startswith(("scipy_", "stdlib_", "optional_"))
                    or awaited in sys.modules
                ):
                    importlib.import_module(name)
                    self.waiting.remove(name)
        finally:
            self.loading = False

    def add(self, function: Any, mode: Mode, rule: Template | Linear, by_user: bool) -> None:
        if by_user:
            self.registered_by_user.add((function, mode))
        elif mode is Mode.REVERSE and isinstance(rule, Template):
            self.built_in_adjoints[function] = rule
            declare(function, is_pure=True)
        if by_user or (function, mode) not in self.registered_by_user:
            self.templates[mode][function] = rule
        if by_user:
            self.constant_functions.discard(function)
            self.changed()

    def changed(self) -> None:
        for listener in self.listeners:
            listener()

    def rule(self, function: Any, mode: Mode) -> Template | Linear | None:
        if not is_hashable(function):
            return None
        return _overrides.get().get((function, mode)) or self.templates[mode].get(function)

    def composite(self, function: Any, mode: Mode) -> FunctionType | None:
        if not is_hashable(function) or (function, mode) in self.user_defined:
            return None
        return self.composites.get(function)

    def is_constant(self, function: Any) -> bool:
        declared = is_hashable(function) and function in self.constant_functions
        return declared and not is_overridden(function)

    def knows(self, function: Any) -> bool:
        """Whether the function has a rule in either mode, or needs none."""
        if not is_hashable(function):
            return False
        for table in self.tables:
            if function in table:
                return True
        return is_overridden(function)


RULES = Rules()
Overrides = Mapping[tuple[Hashable, Mode], Template]
_overrides: ContextVar[Overrides] = ContextVar("overrides", default=MappingProxyType({}))
IN_USE: ContextVar[Registry | None] = ContextVar("registry", default=None)


def is_overridden(function: Hashable) -> bool:
    overrides = _overrides.get()
    return bool(overrides) and any((function, mode) in overrides for mode in Mode)


class Registry:
    """The default rules, and templates of its own that hold only where it is passed as `rules`.

    >>> import numpy as np, srcdiff
    >>> rules = Registry()
    >>> @rules.adjoint(np.round)
    ... def straight_through(y, a):
    ...     d[a] = d[y]
    >>> def quantised(x):
    ...     return 3 * np.round(x)
    >>> srcdiff.grad(quantised, rules=rules)(1.2), srcdiff.grad(quantised)(1.2)
    (3.0, 0.0)
    """

    def __init__(self) -> None:
        self.overrides: dict[tuple[Hashable, Mode], Template] = {}

    def overrides_function(self, function: Hashable) -> bool:
        return any((function, mode) in self.overrides for mode in Mode)

    def adjoint(
        self, *functions: Any, sequences: tuple[str, ...] = (), constants: tuple[str, ...] = ()
    ) -> Callable[[F], F]:
        """Like `srcdiff.adjoint`, for this registry alone."""
        return registrar(functions, [Mode.REVERSE], self, sequences=sequences, constants=constants)

    def tangent_(
        self, *functions: Any, sequences: tuple[str, ...] = (), constants: tuple[str, ...] = ()
    ) -> Callable[[F], F]:
        """Like `srcdiff.tangent_`, for this registry alone."""
        return registrar(functions, [Mode.FORWARD], self, sequences=sequences, constants=constants)


def check_registry(rules: object) -> None:
    if rules is not None and not isinstance(rules, Registry):
        raise ArgumentError(f"`rules` is a srcdiff.Registry or None, not {rules!r:.60}.")


@contextmanager
def using(registry: Registry | None) -> Iterator[None]:
    """Make `RULES` answer for `registry`, in this thread."""
    token, own = _overrides.set(registry.overrides if registry else {}), IN_USE.set(registry)
    try:
        yield
    finally:
        _overrides.reset(token)
        IN_USE.reset(own)


def registrar(
    functions: tuple[Any, ...], modes: list[Mode], into: Registry | None = None, **options: Any
) -> Callable[[F], F]:
    for function in functions:
        if not (callable(function) and is_hashable(function)):
            raise ArgumentError(
                f"A rule belongs to a function, not to {function!r:.60}.",
                f"Write @srcdiff.{modes[0].value}(function) above the template.",
            )

    def register(body: F) -> F:
        if not isinstance(body, FunctionType) or not body.__code__.co_argcount:
            raise ArgumentError(
                "A template is a function of the result, then of the function's own parameters."
            )
        template = Template(body, **options)
        if into:
            into.overrides.update(dict.fromkeys(product(functions, modes), template))
            RULES.changed()
            return body
        by_user = not is_own_module(body.__module__ or "")
        for function, mode in product(functions, modes):
            RULES.add(function, mode, template, by_user)
        return body

    return register


def adjoint(
    *functions: Any, sequences: tuple[str, ...] = (), constants: tuple[str, ...] = ()
) -> Callable[[F], F]:
    """Register the reverse-mode template of one or more functions.

    The template takes the result, then the function's own parameters. It is never called: its
    body is inlined, and `d[x] = ...` adds to the adjoint of `x`. `constants` names parameters in
    which the derivative is zero, and `sequences` those that take a list of arrays.

    >>> def cube(x):
    ...     return x**3
    >>> @adjoint(cube)
    ... def cube_adjoint(y, x):
    ...     d[x] = 3 * x * x * d[y]
    """
    return registrar(functions, [Mode.REVERSE], sequences=sequences, constants=constants)


def tangent_(
    *functions: Any, sequences: tuple[str, ...] = (), constants: tuple[str, ...] = ()
) -> Callable[[F], F]:
    """Register the forward-mode template of one or more functions. See `adjoint`.

    >>> def cube(x):
    ...     return x**3
    >>> @tangent_(cube)
    ... def cube_tangent(y, x):
    ...     d[y] = 3 * x * x * d[x]
    """
    return registrar(functions, [Mode.FORWARD], sequences=sequences, constants=constants)


def elementwise(*functions: Any, constants: tuple[str, ...] = ()) -> Callable[[F], F]:
    """Register both modes from one adjoint. The compiler takes care of broadcasting."""
    return registrar(functions, list(Mode), elementwise=True, constants=constants)


def linear(function: Any, *parameters: str, separately: bool = False) -> None:
    """Declare a built-in function, which has an adjoint, to be its own tangent."""
    RULES.add(function, Mode.FORWARD, Linear(parameters, separately), by_user=False)


def composite(*functions: Any) -> Callable[[F], F]:
    """Define built-in functions in plain Python, which is differentiated like a user's code."""

    def register(definition: F) -> F:
        assert isinstance(definition, FunctionType)
        RULES.composites.update(dict.fromkeys(functions, definition))
        declare(*functions, is_pure=True)
        return definition

    return register


def restated(*functions: Any) -> Callable[[F], F]:
    """`composite`, for a definition that is not the library's own calculation step by step.

    The library is called too, on the same arguments as constants. It gives the value and raises
    its own errors, and the definition gives only the derivative.
    """
    declare(*functions, is_restated=True)
    return composite(*functions)


def no_rule_for(function: Any, detail: str) -> NoReturn:
    """In a template or composite, refuse this use of `function`, at the user's line."""
    raise UnsupportedError(f"`{describe(function)}` has no rule for {detail}.")


def constant(*functions: Any) -> None:
    """Declare built-in functions to have derivative zero."""
    overridden = {function for function, _ in RULES.registered_by_user}
    RULES.constant_functions.update(set(functions) - overridden)
    declare(*functions, is_pure=True)


def non_differentiable(function: F) -> F:
    """Declare that `function` has derivative zero. It also serves as a decorator.

    >>> @non_differentiable
    ... def bucket(x):
    ...     return x // 0.5
    """
    if not callable(function):
        raise ArgumentError(f"Only a function can be non-differentiable, not {function!r:.60}.")
    RULES.constant_functions.add(function)
    RULES.changed()
    return function
