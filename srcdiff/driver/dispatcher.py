"""Choose the version that fits a call, and compile one if none does.

The choice is itself generated code, with every guard written inline, since for a small function it
would otherwise cost more than the derivative.
"""

from __future__ import annotations

import threading
from collections import defaultdict
from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from textwrap import indent
from types import FunctionType
from typing import Any
from weakref import WeakSet

from srcdiff.backend.loader import note_reversed_line
from srcdiff.callables import inner_function, require_differentiable
from srcdiff.driver.guards import GuardWriter
from srcdiff.driver.mending import Retry, holds_nan
from srcdiff.driver.pipeline import Version, compile_version
from srcdiff.driver.stages.singular_points import is_counted
from srcdiff.errors import ArgumentError
from srcdiff.externals.calls import Call
from srcdiff.externals.paths import UNPICKLED, Kind, Path, Step
from srcdiff.ir.nodes import Method
from srcdiff.ir.types import Numeric
from srcdiff.options import Options, Product, locate_wrt
from srcdiff.rules.registry import RULES
from srcdiff.runtime.arguments import as_floating
from srcdiff.runtime.mending import has_nan, states_of
from srcdiff.runtime.nan_count import COUNT

#: A dispatcher forgets its oldest version past this many, and so does the table of dispatchers.
MOST_VERSIONS, MOST_DISPATCHERS = 64, 2048
#: A container is taken apart for so many different sets of keys, or lengths, and then no more.
MOST_LAYOUTS = 4
COMPILING = threading.RLock()
#: So many arguments have a parameter each, which is quicker than packing and unpacking them.
SLOTS = 8
ABSENT = object()


@dataclass(frozen=True)
class Bound:
    """A version, with the values of its parameters for one call."""

    version: Version
    operands: tuple[Any, ...]
    lifted: tuple[Any, ...]
    #: The generators of random numbers that a careful run would have to wind back.
    generators: tuple[Any, ...]

    def run(
        self,
        options: Options,
        callee: Any,
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
        run_carefully: Callable[..., Any],
    ) -> Any:
        """Make the call that this was bound for, as a dispatcher's own text does."""
        states = states_of(self.generators)
        result = self.version.function(*self.operands, *self.lifted)
        if not self.version.rerun or options.careful:
            return result
        retry = Retry(options, self.version, callee, args, kwargs, states, run_carefully)
        return retry.finished(result)

    @property
    def function(self) -> Callable[..., Any]:
        """What takes the operands."""
        named = dict(zip(self.version.lifted, self.lifted, strict=True))
        return partial(self.version.function, **named) if named else self.version.function


class Dispatcher:
    """`call(callee, *args, **kwargs)` runs the derivative, and `bind` with the same prepares it.

    For a call that is bound at run time, `call` returns a function that runs it.
    """

    def __init__(self, options: Options, binder: Any) -> None:
        self.options, self.binder = options, binder
        self.versions: list[Version] = []
        self.namespace: dict[str, Any] = {
            "miss": self.miss,
            "retry": self.retry,
            "call_missed": self.call_missed,
            "Bound": Bound,
            "ABSENT": ABSENT,
            "given": given,
            "note": note_reversed_line,
        }
        #: Tells a thread that waited to compile whether the versions it tried are still all.
        self.generation = 0
        #: The names in `namespace` that the latest functions use.
        self.constants: set[str] = set()
        self.call, self.bind = self.generate([], 0)
        _dispatchers.add(self)

    def constant(self, value: Any) -> str:
        name = f"c_{id(value):x}"
        self.namespace[name] = value
        self.constants.add(name)
        return name

    def generate(self, versions: list[Version], generation: int) -> list[Any]:
        cases = [self.case(version) for version in versions]
        slots = [f"p{i}" for i in range(SLOTS)]
        text = ""
        for position, (name, fallback) in enumerate((("call", "call_missed"), ("bind", "miss"))):
            body = "".join(test + indent(actions[position], " " * 8) for test, actions in cases)
            args = f"given({listed(slots)}*more)"
            body += f"return {fallback}(callee, {args}, kwargs, {generation})\n"
            header = "".join(f"{slot}=ABSENT, " for slot in slots)
            text += f"def {name}(callee, {header}/, *more, **kwargs):\n"
            text += f"    try:\n{indent(body, ' ' * 8)}"
            text += "    except Exception as error:\n        note(error)\n        raise\n"
        made: dict[str, Any] = {}
        exec(compile(text, "<srcdiff dispatcher>", "exec"), self.namespace, made)
        return list(made.values())

    def case(self, version: Version) -> tuple[str, tuple[str, str]]:
        """The test for a version, and the statements that call it and bind it."""
        count = version.count + self.options.extras
        positional = [f"p{i}" for i in range(count)]
        keywords = [f"k{i}" for i in range(len(version.keywords))]
        marks = positional[-1] if self.options.product.is_call else ""
        writer = GuardWriter(version, self.constant, positional[: version.count] + keywords, marks)
        arity = [f"p{count - 1} is not ABSENT"] if 0 < count <= SLOTS else []
        arity += [f"p{count} is ABSENT" if count < SLOTS else f"len(more) == {count - SLOTS}"]
        arity += [
            f"tuple(kwargs) == {self.constant(version.keywords)}" if keywords else "not kwargs"
        ]
        lines = [f"if {' and '.join(arity)}:"]
        lines += [f"    {listed(positional[SLOTS:])} = more"] if count > SLOTS else []
        lines += [f"    {listed(keywords)} = kwargs.values()"] if keywords else []
        lines += ["    try:", f"        fits = {' and '.join(writer.tests()) or True}"]
        lines += ["    except (AttributeError, LookupError, TypeError, ValueError):"]
        lines += ["        fits = False", "    if fits:"]
        operands = listed(positional + keywords)
        lifted = listed(list(map(writer.value, version.lifted.values())))
        call = f"{self.constant(version.function)}({operands}{lifted})"
        if marks:
            call = (
                f"{self.constant(partial)}({self.constant(version.function)}, {operands}{lifted})"
            )
        generators = listed(list(map(writer.value, version.generators)))
        bind = f"Bound({self.constant(version)}, ({operands}), ({lifted}), ({generators}))"
        calling = f"return {call}\n"
        if self.mends(version):
            named = f"dict(zip({self.constant(version.keywords)}, ({listed(keywords)})))"
            operands = f"{self.constant(version)}, callee, ({listed(positional)}), {named}"
            calling = self.mending(version, writer, call, operands)
        return "".join(f"{line}\n" for line in lines), (calling, f"return {bind}\n")

    def mends(self, version: Version) -> bool:
        return bool(version.rerun) and not (self.options.product.is_call or self.options.careful)

    def mending(self, version: Version, writer: GuardWriter, call: str, operands: str) -> str:
        """Statements that make a call, and turn to the careful version if it gives NaN."""
        generators = listed(list(map(writer.value, version.generators)))
        start = f"states = {self.constant(states_of)}(({generators}))\n" if generators else ""
        parts, states = version.parts, "states" if generators else "[]"
        tests = [
            self.nan_test(f"result{part}", type_)
            for part, type_ in parts.items()
            if not is_counted(type_, self.options)
        ]
        if len(tests) < len(parts):
            count = f"{self.constant(COUNT)}[0]"
            start, tests = f"{start}before = {count}\n", [f"{count} != before", *tests]
        test = "True" if self.options.product is Product.VJP else " or ".join(tests) or "False"
        return (
            f"{start}result = {call}\n"
            f"return retry({operands}, {states}).finished(result) if {test} else result\n"
        )

    def nan_test(self, text: str, type_: Numeric | None) -> str:
        if not type_ or type_.optional:
            return f"{self.constant(holds_nan)}({text})"
        if type_.is_scalar:
            return f"(part := {text}) != part"
        general = f"{self.constant(has_nan)}({text})"
        # `argmax` stops at the first NaN, and is the quickest call for a small array.
        small = "(part := part.item(part.argmax())) != part"
        is_small = f"0 < (part := {text}).size < 2048"
        return f"({small} if {is_small} else {general})" if type_.rank else general

    def retry(self, *call: Any) -> Retry:
        return Retry(self.options, *call, self.binder.run_carefully)  # type: ignore[call-arg]

    def install(self, versions: list[Version]) -> None:
        """An interrupt may come at any line, and each leaves functions that are right."""
        # Another thread may still be in the functions that are replaced, so their constants stay.
        for name in self.namespace.keys() - self.constants:
            if name.startswith("c_"):
                del self.namespace[name]
        earlier, self.constants = self.constants, set()
        try:
            call, bind = self.generate(versions, self.generation + 1)
        except BaseException:
            self.constants |= earlier
            raise
        # Each function reports its own generation, and one that is behind asks `bind` again.
        self.bind.__code__ = bind.__code__
        self.versions, self.generation = versions, self.generation + 1
        self.call.__code__ = call.__code__

    def varying(self) -> frozenset[Path]:
        """The containers that have had so many layouts that more are to be expected."""
        layouts: dict[Path, set[frozenset[Kind]]] = defaultdict(set)
        for version in self.versions:
            for path, kinds in version.guards.items():
                if path.step is Step.LAYOUT and path.parent:
                    layouts[path.parent].add(kinds)
        return frozenset(path for path in layouts if len(layouts[path]) >= MOST_LAYOUTS)

    def call_missed(
        self, callee: Any, args: tuple[Any, ...], kwargs: dict[str, Any], seen: int
    ) -> Any:
        if self.options.product.is_call:
            bound = self.miss(callee, args, kwargs, seen)
            return partial(bound.version.function, *bound.operands, *bound.lifted)
        if self.binder.sees_watched(callee, args, kwargs):
            return self.binder.run_on_tape(self.options, callee, *args, **kwargs)
        bound = self.miss(callee, args, dict(kwargs), seen)
        return bound.run(self.options, callee, args, kwargs, self.binder.run_carefully)

    def miss(self, callee: Any, args: tuple[Any, ...], kwargs: dict[str, Any], seen: int) -> Bound:
        options, named_count = self.options, len(kwargs)
        count = len(args) - options.extras
        if count < 0:
            raise ArgumentError(f"Expected {options.extras} tangents after the arguments.")
        wrt = locate_wrt(callee, options.entries, count, kwargs)
        values = [*args[:count], *kwargs.values()]
        floating = [as_floating(value) if i in wrt else value for i, value in enumerate(values)]
        if len(kwargs) > named_count or any(
            a is not b for a, b in zip(values, floating, strict=True)
        ):
            named = dict(zip(kwargs, floating[count:], strict=True))
            bound: Bound = self.bind(callee, *floating[:count], *args[count:], **named)
            return bound
        for position in wrt:
            require_differentiable(callee, values[position])
        is_active = args[-1].holds if options.product.is_call else None
        may_tape = options.engine == "auto" and not options.jit
        call = Call(callee, tuple(values), tuple(kwargs), wrt, is_active, options.jit, may_tape)
        # Machine code has no dicts or mixed lists, so it always takes them apart.
        call = call if options.jit else replace(call, varying=self.varying())
        with COMPILING:
            if self.generation > seen:
                again: Bound = self.bind(callee, *args, **kwargs)
                return again
            version = compile_version(call, options, self.binder)
            self.install([*self.versions[1 - MOST_VERSIONS :], version])
        lifted = tuple(path.follow(callee, call.args)[0] for path in version.lifted.values())
        generators = tuple(path.follow(callee, call.args)[0] for path in version.generators)
        return Bound(version, (*args, *kwargs.values()), lifted, generators)


def given(*slots: Any) -> tuple[Any, ...]:
    return tuple(value for value in slots if value is not ABSENT)


def listed(names: list[str]) -> str:
    return "".join(f"{name}, " for name in names)


_dispatchers: WeakSet[Dispatcher] = WeakSet()


def forget_versions() -> None:
    with COMPILING:
        for dispatcher in list(_dispatchers):
            if dispatcher.versions:
                dispatcher.install([])


RULES.listeners.append(forget_versions)


def dispatcher_for(callee: Any, options: Options, binder: Any) -> Dispatcher:
    """One for each code object, however many closures and instances share it."""
    inner = inner_function(callee)
    key: object = type(inner), getattr(inner, "__name__", None)
    if isinstance(inner, FunctionType):
        key = id(inner.__code__), UNPICKLED in inner.__globals__ or id(inner.__globals__)
    elif isinstance(inner, Method):
        key = inner
    return shared_dispatcher(key, options, binder)


@lru_cache(maxsize=MOST_DISPATCHERS)
def shared_dispatcher(key: Hashable, options: Options, binder: Any) -> Dispatcher:
    return Dispatcher(options, binder)
