"""Lift a function on the tape: make it a function of the watched values that it can reach.

Its derivative runs later, when a loop may have changed what it reads. So the state of all that it
reaches is recorded, and is put back for the length of each such call.
"""

from __future__ import annotations

import sys
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from types import CellType, FunctionType, ModuleType
from typing import Any

import numpy as np

from srcdiff.errors import Location, UnsupportedError
from srcdiff.rules import callbacks
from srcdiff.rules.registry import Registry
from srcdiff.runtime import trees
from srcdiff.runtime.origins import is_library_function, is_library_module
from srcdiff.runtime.solvers.calls import Bound, Callback, Positions, Values, underived
from srcdiff.tape.hooks.interception import adapted
from srcdiff.tape.recorders.forward import ForwardAccumulator
from srcdiff.tape.recorders.reverse import Tape
from srcdiff.tape.references import Exchange, names_in, slots_of
from srcdiff.tape.watched import dispatch, memory, nesting, refusals
from srcdiff.tape.watched.values import OPEN, WATCHED, Key, plain, unrecorded, users_location

ABSENT = object()
UNCHANGING = nesting.SCALARS | {np.float64}


class Reach(Exchange):
    """An exchange of all arrays, which leaves callbacks and libraries' objects alone."""

    def __init__(self, convert: Callable[[Any], Any]) -> None:
        super().__init__(convert, lambda items: UNCHANGING.issuperset(map(type, items)))

    def visit(self, node: Any, is_global: bool) -> Any:
        if type(node) is np.ndarray:
            return self.convert(node)
        is_callback = type(node) is FunctionType and "rules" in vars(node) and "where" in vars(node)
        return node if is_callback else super().visit(node, is_global)

    def enter_foreign(self, node: Any) -> None:
        if type(node) in (property, staticmethod, classmethod):
            super().enter_foreign(node)


def contents_of(node: Any, names: set[str]) -> Any:
    """A shallow copy of what an object holds. Of a module, only the `names` count."""
    if isinstance(node, (list, deque)):
        return list(node)
    if isinstance(node, dict):
        return dict(node)
    if isinstance(node, partial):
        return node.func, node.args, node.keywords, vars(node)
    if isinstance(node, ModuleType):
        return {name: vars(node)[name] for name in names & vars(node).keys()}
    if type(node) is FunctionType:
        used = () if is_library_function(node) else names_in(node.__code__)
        return node.__defaults__, {x: node.__globals__[x] for x in used if x in node.__globals__}
    if isinstance(node, type):
        return {} if is_library_module(str(node.__module__)) else dict(vars(node))
    return (
        dict(slots_of(node)) if type(node) is CellType or trees.is_plain_class(type(node)) else {}
    )


def put_back(node: Any, contents: Any) -> None:
    if isinstance(node, (list, deque, dict)):
        base = trees.library_base(type(node))
        base.clear(node)
        (base.update if isinstance(node, dict) else base.extend)(node, contents)
    elif isinstance(node, partial):
        node.__setstate__(contents)  # type: ignore[attr-defined]
    elif type(node) is FunctionType:
        node.__defaults__ = contents[0]
        node.__globals__.update(contents[1])
    else:
        now = contents_of(node, set(contents))
        store = setattr if isinstance(node, (type, ModuleType)) else object.__setattr__
        for name in (name for name in contents if now.get(name, ABSENT) is not contents[name]):
            store(node, name, contents[name])
        for name in now.keys() - contents.keys():
            (delattr if isinstance(node, type) else object.__delattr__)(node, name)


class Captured:
    """What a function reaches, as it is now."""

    def __init__(self, function: Any, where: Location | None) -> None:
        self.function, self.where = function, where
        self.watched: dict[int, Any] = {}
        #: By identity, each constant array beside a copy of it.
        self.constants: dict[int, tuple[Any, Any]] = {}
        (walk := Reach(self.note)).run(function)
        self.nodes, self.names = [*(node for node, _ in walk.entered), *walk.modules], walk.names
        self.state = self.current_state()

    def note(self, leaf: Any) -> Any:
        if type(leaf) in WATCHED and memory.is_followed(leaf):
            self.watched[id(leaf)] = leaf
        elif isinstance(leaf, np.ndarray) and id(leaf) not in self.constants:
            self.constants[id(leaf)] = leaf, plain(leaf).copy("K")
        return leaf

    def current_state(self) -> list[Any]:
        return [contents_of(node, self.names) for node in self.nodes]

    @contextmanager
    def holding(self, values: Values) -> Iterator[Any]:
        """The function as it was, with other values for the watched ones. Effects are undone."""
        new = dict(zip(self.watched, values, strict=True))
        new |= {key: copy for key, (_, copy) in self.constants.items()}
        before = self.current_state()
        try:
            for pair in zip(self.nodes, self.state, strict=True):
                put_back(*pair)
            yield Reach(lambda leaf: new.get(id(leaf), leaf)).run(self.function)
        finally:
            for pair in zip(self.nodes, before, strict=True):
                put_back(*pair)

    def call(self, count: int, *args: Any) -> Values:
        with self.holding(args[count:]) as function:
            return (dispatch.settled(adapted(function)(*args[:count])),)

    def require_no_writes(self, inputs: Values) -> None:
        """Call it once with all values followed, and see whether it has kept any of them."""
        with opened(ForwardAccumulator()) as recorder, np.errstate(all="ignore"):
            given = tuple(map(dispatch.fresh, map(plain, (inputs[0], *self.watched.values()))))
            first, *values = recorder.watch(given, tuple(each.raw for each in given))
            known = {id(each): each.contents for each in values}

            def require_old(leaf: Any) -> Any:
                if type(leaf) in WATCHED and recorder.key in memory.current(leaf).tags:
                    if known.get(id(leaf)) is not memory.current(leaf):
                        raise callbacks.writes_state(self.where)
                return leaf

            with self.holding(tuple(values)) as function:
                try:
                    adapted(function)(first, *inputs[1:])
                except UnsupportedError as error:
                    # What cannot be differentiated matters only if a derivative is needed.
                    if "plain array" in error.cause:
                        raise callbacks.writes_state(self.where) from None
                Reach(require_old).run(function)


@contextmanager
def opened(recorder: Any) -> Iterator[Any]:
    recorder.open(next(Key.serials), is_hooked=True)
    try:
        yield recorder
    finally:
        recorder.close()


def marked(function: Callable[..., Any], where: Location | None, rules: Registry | None) -> Any:
    vars(function).update(where=where, rules=rules)
    return function


def lift(function: Any, inputs: Values, use: str) -> tuple[Callback, Values, Bound]:
    where = users_location()
    in_use = (key.recorder.rules for key in reversed(tuple(OPEN)) if key.recording)
    rules = next(filter(None, in_use), None)
    if use == "closed":
        closed = marked(lambda *args: (dispatch.settled(adapted(function)(*args)),), where, rules)
        return closed, (), Bound(closed, ())
    captured = Captured(function, where)
    arrays = [each.raw for each in captured.watched.values() if type(each.raw) is np.ndarray]
    unchecked = [use != "plain" and bool(captured.watched or moving_in(inputs))]

    def run(*given: Any) -> Values:
        before = [each.tobytes() for each in arrays if use == "plain"]
        with unrecorded():
            if unchecked.pop() if unchecked else False:
                captured.require_no_writes(given)
            result = nesting.mapped(plain, adapted(function)(*given))
        if any(old != each.tobytes() for old, each in zip(before, arrays, strict=False)):
            raise callbacks.writes_state(where)
        return (result,)

    callback = marked(lambda *args: captured.call(len(inputs), *args), where, rules)
    args = tuple(map(dispatch.fresh, captured.watched.values()))
    return callback, args, Bound(marked(run, where, rules), ())


def watching(args: Values, wrt: Positions, watch: Callable[[Values], Values]) -> tuple[Any, Values]:
    """The arguments with those in `wrt` watched, and those alone."""
    sources = watch(tuple(dispatch.fresh(args[i]) for i in wrt))
    changed = dict(zip(wrt, sources, strict=True))
    return [changed.get(i, arg) for i, arg in enumerate(args)], sources


def tangent_of(function: Any, wrt: Positions) -> Callback:
    def tangent(*args: Any) -> Values:
        with opened(ForwardAccumulator(function.rules)) as recorder:
            tangents = args[len(args) - len(wrt) :]
            given, _ = watching(args[: -len(wrt)], wrt, lambda x: recorder.watch(x, tangents))
            found = recorder.tangent(function(*given))
        return tuple(map(dispatch.settled, found))

    return marked(tangent, function.where, function.rules) if wrt else function  # type: ignore[no-any-return]


def adjoint_of(function: Any, wrt: Positions) -> Callback:
    count = getattr(function, "count", 1)

    def adjoint(*args: Any) -> Values:
        with opened(Tape(rules=function.rules)) as tape:
            given, sources = watching(args[:-count], wrt, tape.watch)
            found = tape.gradient(function(*given), sources, args[-count:], unconnected="zero")
        return tuple(map(dispatch.settled, found))

    vars(adjoint)["count"] = len(wrt)
    return marked(adjoint, function.where, function.rules)  # type: ignore[no-any-return]


def moving_in(args: Values) -> Positions:
    return tuple(i for i, arg in enumerate(args) if dispatch.follows_any(arg))


def refuse_later(_: Any, args: Values, kwargs: Any) -> Any:
    """`underived`. An accumulator would otherwise raise before it is asked for the tangent."""
    value, cause, sources, _ = args
    advice = "If it is meant as a constant, pass it through srcdiff.stop_gradient."
    error = UnsupportedError(cause, advice, users_location())
    found = refusals.sources_in(sources)
    return refusals.deferred(error, found, plain(value)) if found else value


callbacks.ON_TAPE.append(sys.modules[__name__])
dispatch.NOTICED[id(underived)] = refuse_later
