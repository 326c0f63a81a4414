"""The back end for `jit=True`: array operations become loops, which Numba compiles.

Other packages use `build`, and `lowering.operations.lowering_for` to ask whether a call compiles.
Imports run one way: `program`, `kernel`, `lowering` or `loops`, `arrays`, `formulas`, `machine`.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from srcdiff.backend.printer import Module
from srcdiff.ir.nodes import Function
from srcdiff.native.installation import import_numba, using_internals
from srcdiff.native.interrupts import deferring_interrupt
from srcdiff.native.uncompiled import load_as_python


@deferring_interrupt()
def build(functions: list[Function], has_effects: bool) -> tuple[Callable[..., Any], Module]:
    """Compile the functions. Returns what runs the first, and the text of them all."""
    if import_numba().config.DISABLE_JIT:
        return load_as_python(functions)
    with using_internals():
        from srcdiff.native.program import build_program

    return build_program(functions, has_effects)
