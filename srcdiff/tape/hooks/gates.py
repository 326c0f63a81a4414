"""Make a Python function use its rule when code that is not hooked calls it on watched values.

In `with Tape(): cube(x)`, nothing but `cube` itself runs. So while any recorder is open, a call of
each such function enters a gate. That goes on to the function's own code for anything that is not
watched, so other threads get the same results from it.

Python has one way to redirect a call, which is to give the function other code. Numba, `inspect`,
pickles and the compiler read `__code__` to learn what a function does, so that attribute goes on
showing the function's own.
"""

from __future__ import annotations

import gc
import inspect
import sys
import threading
from functools import cache
from types import CodeType, FunctionType
from typing import Any

from srcdiff.frontend.source import nested_codes
from srcdiff.rules.registry import RULES, Registry
from srcdiff.runtime.callbacks import with_code
from srcdiff.runtime.origins import is_library_function, origin_in
from srcdiff.tape.hooks import interception
from srcdiff.tape.watched import dispatch
from srcdiff.tape.watched.values import OPEN

SUSPENDS = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR
FILENAME = "<srcdiff gate>"
GATE = """
def outer({cells}):
    def gate(*args, **kwargs):
        return "gate".enter(args, kwargs)
        [{cells}]
"""
#: Python's own descriptor for `__code__`, which reads and sets the code that a call enters.
ENTERED = vars(FunctionType)["__code__"]
_lock = threading.RLock()
#: Each function's own code, and the gate that was made for it.
_gates: dict[FunctionType, tuple[CodeType, CodeType]] = {}
_gated: set[FunctionType] = set()


class Gate:
    def __init__(self, function: FunctionType, code: CodeType) -> None:
        self.function, self.code = function, code

    def enter(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if not dispatch.follows_any((*args, *kwargs.values())):
            return with_code(self.function, self.code)(*args, **kwargs)
        return interception.call_ruled(self.function, *args, **kwargs)


class OwnCode:
    """What `__code__` is while any function has a gate."""

    def __get__(self, function: FunctionType | None, owner: type | None = None) -> Any:
        return ENTERED if function is None else own_code(function)

    def __set__(self, function: FunctionType, code: CodeType) -> None:
        with _lock:
            ENTERED.__set__(function, code)
            if function in _gated:
                add_gate(function)


#: Never freed, since Python's cache of attributes points to it without keeping it alive.
OWN_CODE = OwnCode()


def own_code(function: FunctionType) -> CodeType:
    code: CodeType = ENTERED.__get__(function)
    if code.co_filename != FILENAME:
        return code
    return next(each.code for each in code.co_consts if type(each) is Gate)


def show_code_through(descriptor: Any) -> None:
    """A built-in class refuses `setattr`, so this edits its dict and clears the type cache."""
    (members,) = gc.get_referents(vars(FunctionType))
    members["__code__"] = descriptor
    (getattr(sys, "_clear_internal_caches", None) or sys._clear_type_cache)()


def add_gate(function: FunctionType) -> None:
    code = own_code(function)
    if function not in _gates or _gates[function][0] is not code:
        _gates[function] = code, gate_for(function, code)
    _gated.add(function)
    ENTERED.__set__(function, _gates[function][1])


def gate_for(function: FunctionType, code: CodeType) -> CodeType:
    cells = ", ".join(f"cell{position}" for position in range(len(code.co_freevars)))
    *_, made = nested_codes(compile(GATE.format(cells=cells), FILENAME, "exec"))
    constants = tuple(Gate(function, code) if each == "gate" else each for each in made.co_consts)
    return made.replace(co_consts=constants, co_name=code.co_name, co_qualname=code.co_qualname)


def needs_gate(function: Any) -> bool:
    if type(function) is not FunctionType or function.__code__.co_flags & SUSPENDS:
        return False
    return origin_in(function.__globals__) in ("user", "public")


@cache
def with_default_rules(is_hooked: bool) -> list[Any]:
    """The functions to gate. Hooked code needs no gates for `srcdiff.nn`."""
    RULES.load()
    known = {function for table in RULES.tables for function in filter(needs_gate, table)}
    return [f for f in known if not (is_hooked and is_library_function(f))]


def install(registry: Registry | None, is_hooked: bool = False) -> None:
    overridden = filter(needs_gate, (f for f, _ in registry.overrides)) if registry else ()
    functions = *with_default_rules(is_hooked), *overridden
    with _lock:
        if functions and not _gated:
            show_code_through(OWN_CODE)
        for function in functions:
            if function not in _gated:
                add_gate(function)


def remove_if_unused() -> None:
    with _lock:
        if _gated and not OPEN:
            while _gated:
                function = _gated.pop()
                ENTERED.__set__(function, own_code(function))
            show_code_through(ENTERED)


def follow_registration() -> None:
    with_default_rules.cache_clear()
    with _lock:
        _gates.clear()
    for key in tuple(OPEN):
        install(getattr(key.recorder, "rules", None))


RULES.listeners.append(follow_registration)
