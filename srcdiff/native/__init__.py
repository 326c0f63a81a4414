"""The back end for `jit=True`: array operations become loops, which Numba compiles."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from srcdiff.backend.printer import Module
from srcdiff.errors import UnsupportedError
from srcdiff.ir.nodes import Function
from srcdiff.native.interrupts import deferring_interrupt


@deferring_interrupt()
def build(functions: list[Function], has_effects: bool) -> tuple[Callable[..., Any], Module]:
    """Compile the functions. Returns what runs the first, and the text of them all."""
    try:
        import numba  # noqa: F401
    except ImportError as error:
        raise UnsupportedError(
            f"jit=True needs Numba, which cannot be imported ({error}).",
            'Install it with `pip install "srcdiff[jit]"`, or pass jit=False.',
        ) from error
    from srcdiff.native.program import build_program

    return build_program(functions, has_effects)
