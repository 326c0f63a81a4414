"""`runtime/nan_count.py` in machine code."""

from __future__ import annotations

import ctypes
from typing import Any

from llvmlite import binding, ir
from numba.core import cgutils, types

from srcdiff.native.machine.codegen import intrinsic_for
from srcdiff.runtime.nan_count import COUNT

SYMBOL, BYTE = "srcdiff_nan_count", ir.IntType(8)
binding.add_symbol(SYMBOL, ctypes.addressof(ctypes.c_char.from_buffer(COUNT)))


@intrinsic_for(types.void(types.boolean))
def note_nan(context: Any, builder: Any, is_found: Any) -> None:
    count = builder.module.globals.get(SYMBOL) or ir.GlobalVariable(builder.module, BYTE, SYMBOL)
    with cgutils.if_unlikely(builder, is_found):
        builder.atomic_rmw("add", count, BYTE(1), "monotonic")
