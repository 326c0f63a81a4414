"""The errors for a Numba that is missing, or whose private parts are not where we expect them."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from srcdiff.errors import UnsupportedError
from srcdiff.native.interrupts import deferring_interrupt

#: The releases of Numba that the back end has been tested with.
OLDEST, NEWEST = "0.61.2", "0.68"


class NumbaUnusable(UnsupportedError):
    """No program can be compiled, which the user who asked for `jit=True` should hear."""


@deferring_interrupt()
def import_numba() -> Any:
    try:
        import numba
    except ImportError as error:
        raise NumbaUnusable(
            f"jit=True needs Numba, which cannot be imported ({error}).",
            "Install it with `pip install numba`, or pass jit=False.",
        ) from error
    return numba


@contextmanager
def using_internals() -> Iterator[None]:
    """Numba may rename or reshape its internals in any release, which shows as these errors."""
    try:
        yield
    except (ImportError, AttributeError, TypeError) as error:
        raise NumbaUnusable(
            f"jit=True relies on internals of Numba, which in the installed version "
            f"{import_numba().__version__} are not as expected ({error!r}).",
            f'Install a tested one with `pip install "numba>={OLDEST},<{NEWEST}.99"`, '
            "or pass jit=False.",
        ) from error
