"""How Ctrl-C reaches a running kernel.

Python runs its signal handlers only when asked, which takes the GIL and may mean waiting for
another thread. So a kernel counts its work, looks at the clock after a good deal of it, and asks
Python only if some time has passed too.
"""

from __future__ import annotations

import ctypes
import os
from functools import reduce
from typing import Any

from llvmlite import binding, ir
from numba.core import cgutils, types
from numba.extending import intrinsic

from srcdiff.native.machine.frame import cold_function, slot

INT32, INT64 = ir.IntType(32), ir.IntType(64)
#: The operations between two looks at the clock: about a millisecond's worth.
BUDGET = INT64(2**21)
#: A tenth of a second in the ticks of C's `clock`, and the library that has it.
TICKS, C_LIBRARY = (100, "ucrtbase") if os.name == "nt" else (100_000, None)
#: Loops with no more trips than this are not worth counting.
FEW_TRIPS = 16

binding.add_symbol(
    "srcdiff_clock", ctypes.cast(ctypes.CDLL(C_LIBRARY).clock, ctypes.c_void_p).value
)


def poller(context: Any, module: Any) -> Any:
    """A function of when Python was last asked, which is nonzero if a handler has raised."""
    function, builder = cold_function(module, "srcdiff_poll", INT32, INT32.as_pointer())
    if builder:
        clock, check = (
            cgutils.get_or_insert_function(module, ir.FunctionType(INT32, []), name)
            for name in ("srcdiff_clock", "PyErr_CheckSignals")
        )
        now, last = builder.call(clock, []), builder.load(function.args[0])
        is_first = cgutils.is_null(builder, last)
        is_due = builder.icmp_unsigned(">=", builder.sub(now, last), INT32(TICKS))
        builder.store(builder.select(builder.or_(is_first, is_due), now, last), function.args[0])
        with builder.if_then(builder.and_(is_due, builder.not_(is_first))):
            python = context.get_python_api(builder)
            lock = python.gil_ensure()
            status = builder.call(check, [])
            python.gil_release(lock)
            builder.ret(status)
        builder.ret(INT32(0))
    return function


def spend(context: Any, builder: Any, *factors: Any) -> None:
    """Count the product of the factors as work that is about to be done."""
    budget, work = slot(builder, "budget", BUDGET), reduce(builder.mul, factors)
    left = builder.load(budget)
    builder.store(builder.sub(left, work), budget)
    with cgutils.if_unlikely(builder, builder.icmp_unsigned("<", left, work)):
        builder.store(BUDGET, budget)
        status = builder.call(poller(context, builder.module), [slot(builder, "asked", INT32(0))])
        with cgutils.if_unlikely(builder, cgutils.is_not_null(builder, status)):
            context.call_conv.return_exc(builder)


@intrinsic
def allow_interrupt(typing: Any, work: Any) -> Any:
    """`work` is roughly how many operations follow."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        spend(context, builder, *args)

    return types.none(types.int64), generate
