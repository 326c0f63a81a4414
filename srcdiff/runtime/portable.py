"""Keep the names of internal modules out of pickles, so that those modules may move.

A pickle finds a function or a class again through its `__module__`, with no way to intervene.
"""

from __future__ import annotations

from types import FunctionType
from typing import Any

PACKAGE = "srcdiff"
#: By identity, the module that defines each thing that was published.
_homes: dict[int, str] = {}
#: By module, the globals of portable closures. Sharing them shares what is compiled from them.
_namespaces: dict[str, dict[str, Any]] = {}


def publish(definition: Any, module: str = PACKAGE) -> None:
    """Make pickles look for a function or a class in `module`, which must offer it for ever."""
    _homes.setdefault(id(definition), definition.__module__)
    definition.__module__ = module


def home_of(definition: Any) -> Any:
    """Its `__module__`, or what that was before it was published."""
    return _homes.get(id(definition)) or getattr(definition, "__module__", None)


def portable(closure: Any) -> Any:
    """A copy of a closure without defaults, which gives the package itself as its module.

    Cloudpickle stores a closure's code, its module's name, and the names of what it calls. So the
    closure must call only what is published.
    """
    home = closure.__globals__["__name__"]
    if home not in _namespaces:
        _namespaces[home] = closure.__globals__ | {"__name__": PACKAGE, "__package__": PACKAGE}
    return FunctionType(closure.__code__, _namespaces[home], closure=closure.__closure__)
