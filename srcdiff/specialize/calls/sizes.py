"""Leave to the tape a callee that is too large to compile promptly.

Size is how much the specialiser goes through, in all its passes and in all
that the callee calls. So the same program gets the same treatment on any machine.

The tape is hundreds of times slower than Python's own arithmetic on numbers. So a *switch*, a
function of numbers that is large because it chooses among many others, is kept off it: the calls
in its branches are bound at run time, and only those that run are compiled.
"""

from __future__ import annotations

from contextvars import ContextVar
from dataclasses import dataclass, field
from itertools import pairwise
from types import CodeType, FunctionType

from srcdiff.errors import UnsupportedError
from srcdiff.externals.taping import is_installed
from srcdiff.frontend import surface as s
from srcdiff.ir import walk
from srcdiff.ir.nodes import Const, Value
from srcdiff.specialize.state import Context

#: The limits for an installed package's function, and for one of the user's, who could split it.
LARGEST_INSTALLED, LARGEST_OWN = 28_000, 1_000_000
#: The limit for all the installed code that is compiled during the first call of a version.
MOST_SPENT = 50_000
#: The limit, in one pass, for the calls in the branches of an installed function of numbers.
LARGEST_ALTERNATIVES = 3000


@dataclass
class FirstCall:
    """What the callees that are bound at run time share with the function that calls them."""

    spent: int = 0
    too_large: set[CodeType] = field(default_factory=set)


FIRST_CALL: ContextVar[FirstCall | None] = ContextVar("first_call", default=None)


def count(ctx: Context, size: int) -> None:
    call, frames = ctx.externals.call, ctx.frames
    if not call.may_tape or frames[-1].internal:
        return
    first = FIRST_CALL.get() or FirstCall()
    if is_installed(frames[-1].code):
        code = next(x.code for x in frames if not x.internal and is_installed(x.code))
        first.spent += size
        count_alternative(ctx, size)
        limit = 0 if first.spent > MOST_SPENT or code in first.too_large else LARGEST_INSTALLED
    elif len(frames) > 1 and not frames[1].internal:
        code, limit = frames[1].code, LARGEST_OWN
    else:
        return
    sizes, taped = call.taping.sizes, call.taping.functions
    sizes[code] += size
    if sizes[code] > limit and code not in ctx.facts.taped:
        first.too_large.add(code)
        cause = f"`{code.co_name}` is too large to compile promptly."
        own = [x.code for x in frames if not (x.internal or is_installed(x.code))]
        if own and is_installed(code) and call.taping.meets_objects():
            code = own[-1]
        taped[code] = UnsupportedError(cause, "", ctx.where)
        ctx.facts.restart_taping(code, taped[code])


def count_alternative(ctx: Context, size: int) -> None:
    for caller, callee in pairwise(ctx.frames) if not ctx.loop_depth else ():
        is_choice = callee.depth > caller.depth and not (caller.has_arrays or callee.has_arrays)
        if is_choice and is_installed(caller.code) and caller.code not in ctx.facts.switches:
            caller.size_of_alternatives += size
            is_large = caller.size_of_alternatives > LARGEST_ALTERNATIVES
            if is_large and not ctx.externals.call.taping.meets_objects():
                ctx.facts.restart_with(ctx.facts.switches, caller.code)


def is_deferred(ctx: Context, function: FunctionType) -> bool:
    """Whether a call is one of the alternatives of a switch."""
    if not (ctx.frames and ctx.frames[-1].code in ctx.facts.switches):
        return False
    return ctx.depth > ctx.frames[-1].depth and is_installed(function.__code__)


def is_light(ctx: Context, value: Value) -> bool:
    number = walk.numeric(value)
    if number:
        return number.rank == 0
    return isinstance(value, Const) or ctx.class_of(value) in (list, tuple, dict, str, FunctionType)


def count_statement(ctx: Context, stmt: s.Stmt) -> None:
    """Its text stands for its expressions. A branch or a loop also has the variables to merge."""
    merged = len(ctx.env) // 8 if isinstance(stmt, (s.If, s.Loop)) else 0
    count(ctx, len(stmt.where.statement) // 12 + 2 + merged if stmt.where else 1 + merged)
