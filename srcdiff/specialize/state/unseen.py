"""What the user's code may assign to when it runs out of the compiler's sight.

A call that is bound at run time, or made by a library, may rebind a global or an attribute of a
class. Reading every global anew after such a call would lose its type. So the bytecode of all the
functions within reach is searched, and only the names that some function assigns are read anew.
"""

from __future__ import annotations

import dis
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from types import CodeType, FunctionType
from typing import Any

from srcdiff.frontend.source import nested_codes
from srcdiff.runtime import reach

#: With these, a function may assign to names that its text does not spell.
REFLECTION = frozenset({"setattr", "vars", "__dict__"})
OWN_REFLECTION = frozenset({"globals", "exec"})


@dataclass
class Assignments:
    attributes: set[str] = field(default_factory=set)
    #: By the identity of a module's namespace. `None` stands for any name.
    globals: set[tuple[int, str | None]] = field(default_factory=set)
    #: The namespaces whose own functions have been searched.
    searched: set[int] = field(default_factory=set)

    def add(self, functions: Iterable[FunctionType]) -> None:
        for function in functions:
            own = function.__globals__
            if not reach.is_users(own.get("__name__")):
                continue
            names, attributes, declared = names_in(function.__code__)
            self.attributes |= attributes
            self.globals.update((id(own), name) for name in declared)
            self.globals.update([(id(own), None)] if names & OWN_REFLECTION else ())
            for value in reach.named_globals(function):
                if reach.is_module(value):
                    assigned = [None] if names & REFLECTION else attributes
                    self.globals.update((id(vars(value)), name) for name in assigned)

    def add_module(self, namespace: dict[str, Any]) -> None:
        """Another call of the same version may be handed any of a module's functions."""
        if id(namespace) not in self.searched:
            self.searched.add(id(namespace))
            self.add(each for each in functions_in(namespace) if each.__globals__ is namespace)


def within_reach(*roots: Any) -> Assignments:
    found = Assignments()
    found.add(node for node in reach.reachable(roots) if type(node) is FunctionType)
    return found


def functions_in(namespace: dict[str, Any]) -> Iterator[FunctionType]:
    values = list(namespace.values())
    # `isinstance` would ask each value for its class, which a dead weak proxy answers by raising.
    classes = [value for value in values if issubclass(type(value), type)]
    values += [member for cls in classes for member in vars(cls).values()]
    return (value for value in values if type(value) is FunctionType)


@lru_cache(maxsize=4096)
def names_in(code: CodeType) -> tuple[frozenset[str], frozenset[str], frozenset[str]]:
    """All the names that a function uses, and the attributes and globals that it assigns."""
    codes = code, *nested_codes(code)

    def stored_by(opname: str) -> frozenset[str]:
        storing = (each for each in codes if dis.opmap[opname] in each.co_code[::2])
        instructions = (step for each in storing for step in dis.get_instructions(each))
        return frozenset(step.argval for step in instructions if step.opname == opname)

    names = frozenset(name for each in codes for name in each.co_names)
    return names, stored_by("STORE_ATTR"), stored_by("STORE_GLOBAL")
