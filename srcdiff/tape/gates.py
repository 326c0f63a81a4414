"""Make a Python function use its rule when code that is not hooked calls it on watched values.

In `with Tape(): cube(x)`, nothing but `cube` itself runs. So while any recorder is open, each such
function has the code of a gate. That goes on to the function's own code for anything that is not
watched, so other threads get the same results from it.
"""

from __future__ import annotations

import inspect
import threading
from functools import cache
from types import CodeType, FunctionType
from typing import Any

from srcdiff.frontend.source import nested_codes
from srcdiff.rules import binding
from srcdiff.rules.registry import RULES, Registry
from srcdiff.runtime.arrays import stop_gradient
from srcdiff.runtime.trees import is_library_module
from srcdiff.tape import dispatch, interception
from srcdiff.tape.interception import GATED
from srcdiff.tape.values import OPEN

SUSPENDS = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR
GATE = """
def outer({cells}):
    def gate(*args, **kwargs):
        return "gate".enter(args, kwargs)
        [{cells}]
"""
_lock = threading.RLock()
#: Each function's own code, and the gate that was made for it.
_gates: dict[FunctionType, tuple[CodeType, CodeType]] = {}


class Gate:
    def __init__(self, function: FunctionType, code: CodeType) -> None:
        self.function, self.code = function, code

    def enter(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if not dispatch.follows_any((*args, *kwargs.values())):
            return interception.with_code(self.function, self.code)(*args, **kwargs)
        if self.function is stop_gradient:
            return dispatch.stop(*args, **kwargs)
        return interception.call_ruled(self.function, *args, **kwargs)


def gate_for(function: FunctionType, code: CodeType) -> CodeType:
    # Rules bind by the signature, which the gate hides.
    binding.signature_of(function)
    cells = ", ".join(f"cell{position}" for position in range(len(code.co_freevars)))
    *_, made = nested_codes(compile(GATE.format(cells=cells), "<srcdiff gate>", "exec"))
    constants = tuple(Gate(function, code) if each == "gate" else each for each in made.co_consts)
    return made.replace(co_consts=constants, co_name=code.co_name, co_qualname=code.co_qualname)


def needs_gate(function: Any) -> bool:
    if type(function) is not FunctionType or function.__code__.co_flags & SUSPENDS:
        return False
    module = function.__globals__.get("__name__") or "__main__"
    return module == "srcdiff.nn" or not is_library_module(module)


@cache
def with_default_rules(is_hooked: bool) -> list[Any]:
    """Hooked code finds the rules of `srcdiff.nn` by itself."""
    RULES.load()
    known = {function for table in RULES.tables for function in filter(needs_gate, table)}
    return [stop_gradient, *(f for f in known if not (is_hooked and f.__module__ == "srcdiff.nn"))]


def install(registry: Registry | None, is_hooked: bool = False) -> None:
    overridden = filter(needs_gate, (f for f, _ in registry.overrides)) if registry else ()
    with _lock:
        for function in (*with_default_rules(is_hooked), *overridden):
            if function not in GATED:
                code, gate = _gates.get(function, (None, None))
                if code is not function.__code__ or gate is None:
                    code = function.__code__
                    _gates[function] = code, (gate := gate_for(function, code))
                GATED[function], function.__code__ = code, gate


def remove_if_unused() -> None:
    with _lock:
        for function, code in () if OPEN else list(GATED.items()):
            # A module that was reloaded meanwhile keeps its new code.
            if function.__code__.co_filename == "<srcdiff gate>":
                function.__code__ = code
            del GATED[function]


def follow_registration() -> None:
    with_default_rules.cache_clear()
    _gates.clear()
    for key in tuple(OPEN):
        install(getattr(key.recorder, "rules", None))


RULES.listeners.append(follow_registration)
