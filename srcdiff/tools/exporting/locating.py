"""Find where another process can import an object from."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from types import CodeType, FunctionType, ModuleType
from typing import Any

from srcdiff.backend.expressions import is_name
from srcdiff.runtime.origins import is_library_module
from srcdiff.runtime.portable import home_of

#: A module's name, and the dotted name of something in it.
Address = tuple[str, str]


def is_importable(name: object) -> bool:
    """Whether a loaded module goes by this name in other processes too."""
    if not isinstance(name, str) or name in ("__main__", "__mp_main__"):
        return False
    return isinstance(sys.modules.get(name), ModuleType) and all(map(is_name, name.split(".")))


def module_of_globals(namespace: Any) -> ModuleType | None:
    name = namespace.get("__name__") if type(namespace) is dict else None
    module = sys.modules[str(name)] if is_importable(name) else None
    return module if module and vars(module) is namespace else None


def look_up(module: str, dotted: str) -> Any:
    found: Any = sys.modules[module]
    for part in dotted.split("."):
        found = getattr(found, part, None)
    return found


def address_of(value: Any) -> Address | None:
    """By the object's own name if that leads to it, and otherwise by any global that holds it."""
    home = home_of(value)
    name = getattr(value, "__qualname__", None) or getattr(value, "__name__", None)
    if isinstance(name, str):
        homes = [home] if isinstance(home, str) and is_importable(home) else []
        for module in (*public_modules(home), *homes):
            # Some of NumPy's modules warn when they are asked for a name that they lack.
            exists = name.partition(".")[0] in vars(sys.modules[module])
            if exists and look_up(module, name) is value:
                return module, name
    # Some built-in classes go by another name in `types`, as `cell` does by `CellType`.
    for module in (*["types"] * (home == "builtins"), *searched_modules()):
        for key, held in list(vars(sys.modules[module]).items()):
            if held is value and is_name(key) and not key.startswith("__"):
                return module, key
    return None


def public_modules(home: object) -> list[str]:
    """The modules that may re-export what a library defines in `home`, shortest name first."""
    if not isinstance(home, str):
        return [name for name in ("numpy", "scipy.special") if is_importable(name)]
    if home == "builtins":
        return ["builtins", "types"]
    parts = home.lstrip("_").split(".")
    if parts[0] == "srcdiff" or not is_library_module(parts[0]):
        return []
    names = (".".join(parts[:count]) for count in range(1, len(parts) + 1))
    return [name for name in names if is_importable(name)]


def searched_modules() -> list[str]:
    """The user's modules, and then srcdiff's own."""
    names = [name for name in list(sys.modules) if is_importable(name)]
    own = [name for name in names if name.startswith("srcdiff.")]
    return [*sorted(name for name in names if not is_library_module(name)), *sorted(own)]


def functions_in(namespace: dict[str, Any]) -> Iterator[FunctionType]:
    """A module's functions, and the methods of its classes."""
    for value in list(namespace.values()):
        for member in vars(value).values() if isinstance(value, type) else (value,):
            if isinstance(member, FunctionType):
                yield member


def nesting(outer: CodeType, code: CodeType) -> list[tuple[str, int]] | None:
    """The steps to a nested code object: each a name, and an index among those of that name."""
    if outer is code:
        return []
    nested = [each for each in outer.co_consts if isinstance(each, CodeType)]
    for index, inner in enumerate(nested):
        if (rest := nesting(inner, code)) is not None:
            position = sum(each.co_name == inner.co_name for each in nested[:index])
            return [(inner.co_name, position), *rest]
    return None
