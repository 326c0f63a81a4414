"""The back end for `jit=True`: array operations become loops, which Numba compiles.

Other packages use `build`, and `lowering.operations.lowering_for` to ask whether a call compiles.
Imports run one way: `program`, `sections`, `kernel`, `objects`, `lowering` or `loops`, `arrays`,
`formulas`, `machine`.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from srcdiff.backend.printer import Module
from srcdiff.errors import PythonLine, SrcdiffError
from srcdiff.ir.nodes import Function
from srcdiff.native.installation import using_internals
from srcdiff.native.interrupts import deferring_interrupt
from srcdiff.native.progress import showing_progress
from srcdiff.native.uncompiled import (
    Crashed as Crashed,
    NoKernel as NoKernel,
    standing_for as standing_for,
)
from srcdiff.runtime.threads import limited


@deferring_interrupt()
def build(
    functions: list[Function], has_effects: bool, threads: int | None
) -> tuple[Callable[..., Any], Module]:
    """Compile the functions. Returns what runs the first, and the text of them all.

    That raises `GaveUp` if the call has to start again as Python, and still can.
    """
    with using_internals():
        from srcdiff.native.program import build_program

    try:
        with showing_progress(functions[0].name):
            run, module = build_program(functions, has_effects)
    except (SrcdiffError, MemoryError):
        raise
    except Exception as error:
        cause = f"srcdiff failed to make machine code, which is a fault of its own ({error!r})."
        raise Crashed([PythonLine(functions[0].where, cause, warns=True)]) from error
    if threads is not None:
        run = standing_for(run, partial(limited, int(threads), len(functions) > 1, run))
    return run, module
