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

from llvmlite import binding
from numba.core import cgutils, types

from srcdiff.native.machine.codegen import (
    INT32,
    INT64,
    call_symbol,
    holding_gil,
    intrinsic_for,
    subroutine,
)
from srcdiff.native.machine.frame import ASKED, FAILED, KernelFrame, Words, crew_of, slot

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
    """It takes the time of the last poll, by address, and gives nonzero if a handler raised."""
    function, builder = subroutine(module, "srcdiff_poll", INT32, INT32.as_pointer())
    if builder:
        now, last = call_symbol(builder, "srcdiff_clock", INT32), builder.load(function.args[0])
        is_first = cgutils.is_null(builder, last)
        is_due = builder.icmp_unsigned(">=", builder.sub(now, last), INT32(TICKS))
        builder.store(builder.select(builder.or_(is_first, is_due), now, last), function.args[0])
        with builder.if_then(builder.and_(is_due, builder.not_(is_first))):
            with holding_gil(context, builder):
                status = call_symbol(builder, "PyErr_CheckSignals", INT32)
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
        crew, given = Words(builder, crew_of(builder)), KernelFrame.of(builder).crew
        if given is not None:
            with builder.if_then(cgutils.is_not_null(builder, crew.read(FAILED))):
                context.call_conv.return_exc(builder)
        # Python handles signals in no thread of a team.
        with builder.if_then(builder.icmp_signed("==", given or crew.address, crew.address)):
            asked = builder.bitcast(crew.place(ASKED), INT32.as_pointer())
            status = builder.call(poller(context, builder.module), [asked])
            with cgutils.if_unlikely(builder, cgutils.is_not_null(builder, status)):
                context.call_conv.return_exc(builder)


@intrinsic_for(types.void(types.int64))
def allow_interrupt(context: Any, builder: Any, work: Any) -> None:
    """`work` is roughly how many operations follow."""
    spend(context, builder, work)
