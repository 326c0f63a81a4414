"""Adapters for other frameworks. Each module imports its framework, and this one imports none.

`jax`, `scipy`, `tensorflow` and `torch` are public. The other modules hold what the `wrap` of each
host framework shares, and no other package uses them.
"""

from __future__ import annotations

import importlib
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType

from srcdiff.errors import SrcdiffError

__all__: list[str] = []
#: Each is a framework's module, the module here that adapts it, and the extra that installs it.
FRAMEWORKS = ("jax", "scipy", "tensorflow", "torch")


class MissingFrameworkError(SrcdiffError, ModuleNotFoundError):
    """An optional framework is not installed."""


@contextmanager
def needing(framework: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        if str(error.name).partition(".")[0] != framework:
            raise
        raise MissingFrameworkError(
            f"srcdiff.interop.{framework} needs `{framework}`, which is not installed.",
            f'Install the extra srcdiff[{framework}]: in a clone, pip install ".[{framework}]".',
        ) from None


def __getattr__(name: str) -> ModuleType:
    if name not in FRAMEWORKS:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return importlib.import_module(f"{__name__}.{name}")
