"""`runtime/nan_count.py` in machine code."""

from __future__ import annotations

import ctypes
from typing import Any

from llvmlite import binding, ir
from numba.core import cgutils, types
from numba.extending import intrinsic

from srcdiff.runtime.nan_count import COUNT

SYMBOL, BYTE = "srcdiff_nan_count", ir.IntType(8)
binding.add_symbol(SYMBOL, ctypes.addressof(ctypes.c_char.from_buffer(COUNT)))


@intrinsic
def note_nan(typing: Any, is_found: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        count = builder.module.globals.get(SYMBOL)
        count = count or ir.GlobalVariable(builder.module, BYTE, SYMBOL)
        with cgutils.if_unlikely(builder, args[0]):
            builder.atomic_rmw("add", count, BYTE(1), "monotonic")

    return types.none(types.boolean), generate
