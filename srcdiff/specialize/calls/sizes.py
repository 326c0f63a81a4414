"""Leave to the tape a callee that is too large to compile promptly.

Size is the number of statements that the specialiser goes through, in all its passes and in all
that the callee calls. So the same program gets the same treatment on any machine.
"""

from __future__ import annotations

from contextvars import ContextVar

from srcdiff.errors import UnsupportedError
from srcdiff.externals.taping import is_installed
from srcdiff.specialize.state import Context

#: The limits for an installed package's function, and for one of the user's, who could split it.
LARGEST_INSTALLED, LARGEST_OWN = 12_000, 60_000
#: During the first call of a version: the size of all the installed code that is compiled for it,
#: which includes the callees that are bound at run time.
SPENT: ContextVar[list[int]] = ContextVar("spent")
MOST_SPENT = 24_000


def count_statement(ctx: Context) -> None:
    call, frames = ctx.externals.call, ctx.frames
    if not call.may_tape or frames[-1].internal:
        return
    if is_installed(frames[-1].code):
        own = (frame.code for frame in frames if not frame.internal)
        code, limit = next(filter(is_installed, own)), LARGEST_INSTALLED
        spent = SPENT.get([0])
        spent[0] += 1
        limit = 0 if spent[0] > MOST_SPENT else limit
    elif len(frames) > 1 and not frames[1].internal:
        code, limit = frames[1].code, LARGEST_OWN
    else:
        return
    sizes, taped = call.taping.sizes, call.taping.functions
    sizes[code] += 1
    if sizes[code] > limit and code not in ctx.facts.taped:
        taped[code] = UnsupportedError("It is too large to compile promptly.", "", ctx.where)
        ctx.facts.restart_taping(code, taped[code])
