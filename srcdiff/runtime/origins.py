"""Whose code a module holds. `rules/policy.py` decides from that what a call of it gets.

One of srcdiff's modules says what it holds by setting `__origin__`, or its package does so for it.
Nothing depends on their names, so they may move.
"""

from __future__ import annotations

import sys
from functools import cache
from types import FunctionType
from typing import Any, Literal

#: - user: anything that is not below, other people's packages included.
#: - library: NumPy and its like, and the standard library.
#: - definition: templates, composites and built-ins in Python, all written to be inlined.
#: - helper: what generated code calls. Those without a rule are inlined at higher orders.
#: - machinery: the compiler's and the tape's entry points, which are only ever called as they are.
#: - public: the rest of srcdiff, such as `srcdiff.nn`. It needs rules, as a library does.
Origin = Literal["user", "library", "definition", "helper", "machinery", "public"]
#: Packages whose objects and functions are used as they are, like those of the standard library.
LIBRARIES = {"numpy", "scipy", "numba", "pandas", "matplotlib", "srcdiff"}
LIBRARIES |= {"jax", "jaxlib", "keras", "tensorflow", "torch"}


@cache
def origin_of(module: str) -> Origin:
    top = module.partition(".")[0]
    # A user's own `statistics.py` or `code.py` hides the standard module of that name.
    file = getattr(sys.modules.get(top), "__file__", None)
    standard = file is None or file.startswith((sys.base_prefix, sys.base_exec_prefix))
    if not (top in LIBRARIES or (top in sys.stdlib_module_names and standard)):
        return "user"
    declared = getattr(sys.modules.get(module), "__dict__", {}).get("__origin__")
    return declared or (origin_of(module.rpartition(".")[0]) if "." in module else "library")


def origin_in(namespace: dict[str, Any]) -> Origin:
    """The origin of the code that has these globals."""
    return origin_of(namespace.get("__name__") or "__main__")


def is_library_module(module: str) -> bool:
    """Whether it is not the user's. Here srcdiff counts as a library too."""
    return origin_of(module) != "user"


def is_library_function(function: Any) -> bool:
    return isinstance(function, FunctionType) and origin_in(function.__globals__) != "user"


def is_own_module(module: str) -> bool:
    return origin_of(module) not in ("user", "library")
