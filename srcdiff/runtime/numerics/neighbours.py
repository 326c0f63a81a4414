"""SciPy's trees of points, asked in such a way that the compiler takes all for constants."""

from __future__ import annotations

from typing import Any


def ask(tree: Any, name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    return getattr(tree, name)(*args, **kwargs)


def build(cls: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    return cls(*args, **kwargs)
