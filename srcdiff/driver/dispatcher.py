"""Find or compile the version that fits a call, from the user or from generated code.

For a callee that was unknown, generated code calls a `CalleeBinder`. That asks a `Dispatcher`,
which compiles more code that calls the binder. That circle is why they share this file.
"""

from __future__ import annotations

import operator
import threading
from collections import defaultdict
from collections.abc import Callable, Hashable
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from operator import attrgetter, itemgetter
from types import BuiltinMethodType, FunctionType, MethodType, MethodWrapperType, ModuleType
from typing import Any
from weakref import WeakSet

import numpy as np

from srcdiff.callables import inner_function, require_differentiable
from srcdiff.driver import fallback, labelled
from srcdiff.driver.dispatch_text import DispatchWriter
from srcdiff.driver.guards import gather
from srcdiff.driver.jitting import compile_for_jit
from srcdiff.driver.mending import Retry, require_fresh
from srcdiff.driver.pipeline import Version, compile_version
from srcdiff.errors import ArgumentError, GaveUp, SrcdiffError
from srcdiff.externals.calls import Call, Inner
from srcdiff.externals.paths import UNPICKLED, Kind, Match, Path, Step, is_fixed, is_remade
from srcdiff.externals.taping import Taping
from srcdiff.ir.nodes import Method
from srcdiff.ops.library import GENERATORS
from srcdiff.options import STANDALONE, Options, Product, locate_wrt
from srcdiff.rules.registry import RULES, Mode, using
from srcdiff.runtime import language
from srcdiff.runtime.arguments import as_floating
from srcdiff.runtime.care import CannotMend
from srcdiff.runtime.expectations import Surprise
from srcdiff.runtime.mending import states_of
from srcdiff.specialize.calls import sizes
from srcdiff.tape import bridge, engine
from srcdiff.tape.hooks import interception

#: A dispatcher forgets its oldest version past this many, and so does the table of dispatchers.
MOST_VERSIONS, MOST_DISPATCHERS = 64, 2048
#: A container is taken apart for so many different sets of keys, or lengths, and then no more.
MOST_LAYOUTS = 4
#: A callee that is bound at run time is compiled for so many functions as one argument.
MOST_FUNCTIONS = 8
COMPILING = threading.RLock()
TRACED = language.Taped()
CALLS = {Mode.REVERSE: Product.RECORDED_CALL, Mode.FORWARD: Product.TANGENT_CALL}


class Differentiated:
    """What a transform returns, as far as binding goes: a function and what is asked of it."""

    function: Any
    options: Options


@dataclass(frozen=True)
class Prepared:
    """A version, with the values of its parameters for one call."""

    version: Version
    operands: tuple[Any, ...]
    lifted: tuple[Any, ...]
    #: The generators of random numbers that a careful run would have to wind back.
    generators: tuple[Any, ...]
    #: Its dispatcher's `recover`.
    recover: Callable[[Exception], bool]

    def run(
        self, options: Options, callee: Any, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> Any:
        """Make the call that this was bound for, as a dispatcher's own text does."""
        states = states_of(self.generators)
        try:
            result = self.version.function(*self.operands, *self.lifted)
        except GaveUp:
            return run_as_python(options, callee, args, kwargs)
        except Surprise as surprise:
            self.recover(surprise)
            return bind(callee, options, args, dict(kwargs)).run(options, callee, args, kwargs)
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

    def __init__(self, options: Options) -> None:
        self.options = options
        self.versions: list[Version] = []
        fallbacks: dict[str, Any] = {
            "miss": self.miss,
            "retry": self.retry,
            "call_missed": self.call_missed,
        }
        fallbacks |= {"as_python": partial(run_as_python, options)}
        self.writer = DispatchWriter(options, Prepared=Prepared, recover=self.recover, **fallbacks)
        #: The refusals that a run may yet reach, and the functions that were taped for such.
        self.waiting = Taping()
        #: Whether every value of unknown type has been a number where one was expected.
        self.may_expect_numbers = not (options.careful or options.staged)
        #: Counts changes to `versions`, so a thread that waited for the lock can try new ones.
        self.generation = 0
        self.call, self.bind = self.writer.functions([], 0)
        _dispatchers.add(self)

    def retry(self, *call: Any) -> Retry:
        return Retry(self.options, *call, run_carefully)  # type: ignore[call-arg]

    def install(self, versions: list[Version]) -> None:
        """An interrupt may come at any line, and each leaves functions that are right."""
        call, bind = self.writer.functions(versions, self.generation + 1)
        # Each function reports its own generation, and one that is behind asks `bind` again.
        self.bind.__code__ = bind.__code__
        self.versions, self.generation = versions, self.generation + 1
        self.call.__code__ = call.__code__

    def varying(self) -> frozenset[Path]:
        """The containers that have had so many layouts that more are to be expected.

        Likewise the places in a run-time call's arguments that have held so many functions.
        """
        functions: dict[Path, set[Kind]] = defaultdict(set)
        layouts: dict[Path, set[frozenset[Kind]]] = defaultdict(set)
        for version in self.versions:
            for path, kinds in version.guards.items():
                if path.step is Step.LAYOUT and path.parent:
                    layouts[path.parent].add(kinds)
                elif self.options.product.is_call and is_passed_along(path):
                    functions[path] |= {x for x in kinds if x.match in (Match.IDENTITY, Match.CODE)}
        many = (Path(x, Step.IDENTITY) for x in functions if len(functions[x]) >= MOST_FUNCTIONS)
        return frozenset((*many, *(path for path in layouts if len(layouts[path]) >= MOST_LAYOUTS)))

    def call_missed(
        self, callee: Any, args: tuple[Any, ...], kwargs: dict[str, Any], seen: int
    ) -> Any:
        if self.options.product.is_call:
            bound = self.miss(callee, args, kwargs, seen)
            return partial(bound.version.function, *bound.operands, *bound.lifted)
        if labelled.has_tables(self.options, callee, args, kwargs):
            return labelled.call(partial(self.call, callee), self.options, callee, args, kwargs)
        if engine.sees_watched(callee, args, kwargs):
            return engine.run(self.options, callee, *args, **kwargs)
        token = sizes.FIRST_CALL.set(sizes.FirstCall())
        try:
            bound = self.miss(callee, args, dict(kwargs), seen)
            return bound.run(self.options, callee, args, kwargs)
        finally:
            sizes.FIRST_CALL.reset(token)

    def recover(self, error: Exception) -> bool:
        """Whether the call that raised `error` can start again, with a more general version."""
        with COMPILING:
            self.may_expect_numbers &= not isinstance(error, Surprise)
            if is_news := isinstance(error, Surprise) or fallback.reached(self.waiting, error):
                self.install([])
        return is_news

    def miss(
        self, callee: Any, args: tuple[Any, ...], kwargs: dict[str, Any], seen: int
    ) -> Prepared:
        options, named_count = self.options, len(kwargs)
        count = len(args) - options.extras
        if count < 0:
            raise ArgumentError(f"Expected {options.extras} tangents after the arguments.")
        wrt = locate_wrt(callee, options.entries, count, kwargs)
        values = [*args[:count], *kwargs.values()]
        floating = [as_floating(value) if i in wrt else value for i, value in enumerate(values)]
        if len(kwargs) > named_count or any(map(operator.is_not, values, floating)):
            named = dict(zip(kwargs, floating[count:], strict=True))
            bound: Prepared = self.bind(callee, *floating[:count], *args[count:], **named)
            return bound
        for position in wrt:
            if labelled.holds_table(values[position]):
                cause = "Only a call of `grad`, `vjp` or `tangent` takes a pandas table in `wrt`."
                raise ArgumentError(cause, "Pass its `.to_numpy()` instead.")
            require_differentiable(callee, values[position])
        is_active = args[-1].holds if options.product.is_call else None
        may_tape = options.engine == "auto"
        call = Call(callee, tuple(values), tuple(kwargs), wrt, is_active, options.jit, may_tape)
        call = replace(
            call, varying=self.varying(), is_staged=options.staged, constants=options.constants
        )
        call = replace(call, must_stand_alone=options.engine == STANDALONE)
        if not (options.is_inner or options.product.is_call):
            # Not at higher orders, since a function may call its own derivative.
            call = replace(call, inner=partial(to_inline, options))
        with COMPILING:
            if self.generation > seen:
                again: Prepared = self.bind(callee, *args, **kwargs)
                return again
            call.taping.functions |= self.waiting.functions
            call.taping.can_restart = not (options.is_inner or options.product.is_call)
            may_expect = self.may_expect_numbers and not call.must_stand_alone
            call = replace(call, may_expect_numbers=may_expect and call.taping.can_restart)
            compile_ = compile_for_jit if options.jit else compile_version
            version = compile_(call, options, binder_for(options_of_callees(options)))
            if call.taping.waiting:
                self.waiting.waiting |= call.taping.waiting
                self.waiting.inlined |= call.taping.inlined
            self.install([*self.versions[1 - MOST_VERSIONS :], version])
        lifted = tuple(path.follow(callee, call.args)[0] for path in version.lifted.values())
        generators = tuple(path.follow(callee, call.args)[0] for path in version.generators)
        return Prepared(version, (*args, *kwargs.values()), lifted, generators, self.recover)


def is_passed_along(path: Path) -> bool:
    """An argument or an item of one. The first may be a receiver, which decides what is called."""
    steps = (each.step for each in path.steps()[:-1])
    is_argument = path.root.step is Step.ARGUMENT and all(step is Step.ITEM for step in steps)
    return is_argument and (path.parent is not None or path.key != 0)


_dispatchers: WeakSet[Dispatcher] = WeakSet()


def forget_versions() -> None:
    with COMPILING:
        for dispatcher in list(_dispatchers):
            if dispatcher.versions:
                dispatcher.install([])


RULES.listeners.append(forget_versions)


def dispatcher_for(callee: Any, options: Options) -> Dispatcher:
    """One for each code object, however many closures and instances share it."""
    if options.check_finite and options.jit:
        # The checks are Python, and so must be the code that calls them.
        options = replace(options, jit=False)
    inner = inner_function(callee)
    key: object = type(inner), getattr(inner, "__name__", None)
    if isinstance(inner, FunctionType):
        key = id(inner.__code__), UNPICKLED in inner.__globals__ or id(inner.__globals__)
    elif isinstance(inner, Method):
        key = inner
    return shared_dispatcher(key, options)


@lru_cache(maxsize=MOST_DISPATCHERS)
def shared_dispatcher(key: Hashable, options: Options) -> Dispatcher:
    return Dispatcher(options)


def bind(
    function: Any, options: Options, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> Prepared:
    if options.engine == "tape":
        function, options = partial(TRACED, function), replace(options, engine="auto")
    if isinstance(function, Differentiated):
        # The inner derivative's generated text is differentiated like any other function.
        count = len(args) - options.extras
        places = locate_wrt(function, options.entries, count, kwargs)
        if places != options.entries:
            options = replace(options, wrt=places if isinstance(options.wrt, tuple) else places[0])
        inner = bind_inner(function, args[:count], kwargs, options.careful, options.order)
        function, args, kwargs = inner.function, (*inner.operands, *args[count:]), {}
    bound: Prepared = dispatcher_for(function, options).bind(function, *args, **kwargs)
    return bound


def bind_inner(
    derivative: Differentiated,
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
    careful: bool,
    outer: int = 1,
) -> Prepared:
    """A derivative whose generated text is to be differentiated, `outer` more times."""
    options = inner_options(derivative.options, careful, outer)
    return bind(derivative.function, options, args, kwargs)


def to_inline(outer: Options, callee: Any, args: tuple[Any, ...]) -> Inner | None:
    """None unless the callee is a first derivative, and its guards are of the plain kinds."""
    if not isinstance(callee, Differentiated) or callee.options.engine == "tape":
        return None
    if isinstance(callee.function, Differentiated):
        return None
    try:
        bound = bind_inner(callee, args, {}, outer.careful, outer.order)
    except SrcdiffError:
        # The call may never be reached.
        return None
    version = bound.version
    is_as_given = list(map(id, bound.operands)) == list(map(id, args))
    if not (is_as_given and version.lengths_agree) or version.written or version.routes[0]:
        return None
    assert isinstance(version.function, FunctionType)
    lifted, guarded = list(version.lifted.values()), list(version.guards)
    return Inner(version.function, lifted, guarded, version.lengths, bool(version.rerun))


@lru_cache(maxsize=MOST_DISPATCHERS)
def inner_options(options: Options, careful: bool, outer: int) -> Options:
    as_python = replace(options, jit=False, check_finite=False)
    return replace(as_python, is_inner=True, order=outer + 1, careful=careful)


def options_of_callees(options: Options) -> Options:
    product = CALLS[options.product.mode]
    own = replace(options, product=product, wrt=(), has_aux=False, constants=frozenset())
    return replace(own, jit=False, verbose=False, staged=False)


def careful_options(options: Options) -> Options:
    return replace(options, careful=True, jit=False, check_finite=False, verbose=False)


def run_as_python(
    options: Options, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> Any:
    """Make again a call that its kernels have given up."""
    options = replace(options, jit=False, verbose=False)
    return bind(function, options, args, dict(kwargs)).run(options, function, args, kwargs)


def run_carefully(
    function: Any, options: Options, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> Any:
    bound = bind(function, careful_options(options), args, kwargs)
    return bound.version.function(*bound.operands, *bound.lifted)


class CalleeBinder(language.Binder):
    """Binds a callee to its derivative, and returns a function that makes the call."""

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
        if type(callee) is language.Taped and callee.only_if_active:
            if not marks.reaches((args, kwargs)):
                is_forward = self.options.product.mode is Mode.FORWARD
                caller: Any = operator.call if is_forward else language.call_on_constants
                return partial(caller, *args, **kwargs)
        if self.options.careful:
            return self.with_care(marks, callee, args, kwargs)
        if isinstance(callee, (language.Taped, bridge.TapedCall)):
            level = bridge.Level(self.options.product.mode, marks, self.options.rules)
            return bridge.bound(callee, level, args, kwargs)
        entry = dispatcher_for(callee, self.options).call
        self.remember(given, callee, entry)
        return entry(callee, *args, marks, **kwargs)

    def remember(self, given: Any, callee: Any, entry: Callable[..., Any]) -> None:
        if callee is given and holds_nothing(callee):
            if len(self.entries) > MOST_DISPATCHERS:
                self.entries.clear()
            self.entries[id(callee)] = callee, entry

    def for_restarts(self) -> language.Binder:
        return RestartingBinder(self.options)

    def with_care(
        self, marks: Any, callee: Any, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> Any:
        if isinstance(callee, (language.Taped, bridge.TapedCall)):
            raise CannotMend
        bound = dispatcher_for(callee, self.options).bind(callee, *args, marks, **kwargs)
        paths = bound.version.rerun.targets if bound.version.rerun else []
        require_fresh(gather(paths, callee, (*args, *kwargs.values())))
        return partial(bound.version.function, *bound.operands, *bound.lifted)


class RestartingBinder(CalleeBinder):
    def __call__(self, marks: Any, callee: Any, /, *args: Any, **kwargs: Any) -> Any:
        if not (known := self.entries.get(id(callee))):
            given = callee
            with using(self.options.rules) if self.options.rules else nullcontext():
                callee, args, kwargs = unwrapped(callee, args, kwargs, careful=False)
            if isinstance(callee, (language.Taped, bridge.TapedCall)):
                raise Surprise
            known = callee, dispatcher_for(callee, self.options).bind
            self.remember(given, *known)
        bound = known[1](callee, *args, marks, **kwargs)
        if not bound.version.can_start_again:
            raise Surprise
        return partial(bound.version.function, *bound.operands, *bound.lifted)


def holds_nothing(callee: Any) -> bool:
    if isinstance(callee, FunctionType):
        return not callee.__closure__ and "<" not in callee.__qualname__
    return isinstance(callee, Method) or (is_fixed(callee) and not is_remade(callee))


binder_for = lru_cache(maxsize=256)(CalleeBinder)


def unwrapped(
    callee: Any, args: tuple[Any, ...], kwargs: dict[str, Any], careful: bool
) -> tuple[Any, tuple[Any, ...], dict[str, Any]]:
    """The same call, with everything that the callee holds passed as an argument."""
    while not RULES.knows(callee):
        if isinstance(callee, Differentiated) and callee.options.engine == "tape":
            callee, args = TRACED, (callee, *args)
        elif callee is interception.call_traced:
            callee = TRACED
        elif isinstance(callee, Differentiated):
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
