"""Put off a loop's checks of numbers until it ends, so that it can still be vectorised.

By then it is not known which check failed or on what, so the kernel gives up, and Python finds out.
"""

from __future__ import annotations

from collections.abc import Container

from srcdiff.analysis.demand import is_store
from srcdiff.ir import walk
from srcdiff.ir.nodes import Branch, Const, Effect, Loop, Op, Stmt
from srcdiff.native.machine import checks, exits, integers

CHECKS = exits.raise_if, exits.give_up_if
#: Pure functions that may raise.
RAISING = checks.position, exits.whole, integers.checked_exponent


def defer_checks(loop: Loop, urgent: Container[Stmt]) -> bool:
    """Make the loop's checks set a flag instead of jumping, if that helps. True if it did."""
    body = [stmt for stmt in walk.statements(loop.block.body) if not isinstance(stmt, Branch)]
    ops = [stmt for stmt in body if isinstance(stmt, Op)]
    found = [op for op in ops if op.function in CHECKS]
    # LLVM keeps the order of a sum of floats, so such a loop takes one trip at a time anyway.
    adds_up = any((each := walk.numeric(var)) and each.may_be_inexact for var in loop.params)
    if loop.stop or adds_up or len(ops) < len(body) or not found:
        return False
    if any(op in urgent or keeps_from_vectorising(op) for op in ops):
        return False
    for op in found:
        tests = op.args[:1] if op.function is exits.raise_if else op.args
        op.function, op.args = exits.doubt_if, tests
    for op in ops:
        op.function = integers.VECTORISABLE.get(op.function, op.function)
    return True


def keeps_from_vectorising(op: Op) -> bool:
    if op.function is exits.raise_if:
        # The other functions of `math` are calls into the C library.
        name = op.args[1].value if isinstance(op.args[1], Const) else ""
        return name.startswith("math.") and name != "math.sqrt"
    is_plain = op.effect is Effect.PURE or is_store(op) or op.function in CHECKS
    return not is_plain or op.function in RAISING
