"""The public functions of the covered modules that have no rule."""

from __future__ import annotations

import importlib
from collections.abc import Iterator, Set
from types import ModuleType
from typing import Any

from srcdiff.errors import ArgumentError
from srcdiff.ops.library import is_hashable
from srcdiff.rules.policy import Treatment, by_rule
from srcdiff.rules.registry import RULES, Mode

_covered = ["math", "numpy", "numpy.fft", "numpy.linalg", "numpy.random"]
_functions: dict[str, list[Any]] = {}


def cover(*modules: ModuleType) -> None:
    """Add the public functions of `modules` to the two `UNIMPLEMENTED` sets.

    >>> import statistics
    >>> cover(statistics)
    >>> statistics.linear_regression in UNIMPLEMENTED_ADJOINTS
    True
    """
    for module in modules:
        if not isinstance(module, ModuleType):
            raise ArgumentError(f"Only a module can be covered, not {module!r:.60}.")
        _functions[module.__name__] = public_functions(module)
    RULES.changed()


def public_functions(module: ModuleType) -> list[Any]:
    names = getattr(module, "__all__", None) or dir(module)
    members = (vars(module).get(name) for name in names if not name.startswith("_"))
    return [m for m in members if callable(m) and not isinstance(m, type) and is_hashable(m)]


def covered_functions() -> dict[Any, None]:
    while _covered:
        name = _covered.pop()
        _functions[name] = public_functions(importlib.import_module(name))
    return dict.fromkeys(function for members in _functions.values() for function in members)


def is_covered(function: Any) -> bool:
    return is_hashable(function) and function in covered_functions()


class Unimplemented(Set[Any]):
    """The covered functions that lack a rule in one mode. Each leaves as soon as it gets one.

    >>> np.sin in UNIMPLEMENTED_ADJOINTS, np.frombuffer in UNIMPLEMENTED_TANGENTS
    (False, True)
    """

    def __init__(self, mode: Mode) -> None:
        self.mode = mode

    @classmethod
    def _from_iterable(cls, iterable: Any) -> set[Any]:
        return set(iterable)

    def lacks_rule(self, function: Any) -> bool:
        return by_rule(function, self.mode) is Treatment.REFUSE

    def __contains__(self, function: object) -> bool:
        RULES.load()
        return is_covered(function) and self.lacks_rule(function)

    def __iter__(self) -> Iterator[Any]:
        RULES.load()
        return filter(self.lacks_rule, covered_functions())

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __repr__(self) -> str:
        return f"<{len(self)} functions with no @{self.mode.value} template>"


UNIMPLEMENTED_ADJOINTS = Unimplemented(Mode.REVERSE)
UNIMPLEMENTED_TANGENTS = Unimplemented(Mode.FORWARD)
