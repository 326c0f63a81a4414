"""Keep LLVM from writing out a short loop, after which it could no longer vectorise it.

LLVM's other vectoriser, for straight-line code, could. Numba turns that off, for its record of
wrong results.
"""

from __future__ import annotations

from typing import Any

from numba.core import types

from srcdiff.native.machine.codegen import intrinsic_for

PENDING = "srcdiff_keeps_loop"


@intrinsic_for(types.none())
def keep_loop(context: Any, builder: Any) -> Any:
    """The last statement of such a loop."""
    vars(builder.function)[PENDING] = True
    return context.get_dummy_value()


def mark_jump(builder: Any) -> None:
    """Called after each jump. The one that follows `keep_loop` goes back to the loop's start."""
    if vars(builder.function).pop(PENDING, False):
        module = builder.module
        hint = module.add_metadata(["llvm.loop.unroll.disable"])
        # A loop's node starts with itself, and llvmlite gives equal operands one node.
        node = module.add_metadata([f"loop {len(module.metadata)}"])
        node.operands = node, hint
        builder.block.terminator.set_metadata("llvm.loop", node)
