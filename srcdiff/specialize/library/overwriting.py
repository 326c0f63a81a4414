"""Calls with a flag such as `overwrite_b=True`, which lets a library destroy an operand.

Rules see the call without the flag. That is all there is to it unless the function goes on to use
the operand. Then the next pass also finds out, at run time, what the library leaves in it.
"""

from __future__ import annotations

from typing import Any

from srcdiff.analysis.aliases import Aliases
from srcdiff.analysis.lifetimes import Lifetimes
from srcdiff.externals.paths import Path
from srcdiff.ir import types as t, walk
from srcdiff.ir.nodes import NOTHING, Args, Const, Effect, Keywords, Op, Role, Value, Var
from srcdiff.ir.syntax import Statement
from srcdiff.ops import writes
from srcdiff.runtime.leftovers import leftovers
from srcdiff.specialize import prelude
from srcdiff.specialize.state import Context

#: Marks an array that a call may have destroyed, and names that call, until the pass ends.
SPENT = Statement("spent")


def call(ctx: Context, function: Any, args: Args, kwargs: Keywords) -> Value | None:
    """None unless the call may overwrite an array."""
    flags = writes.permissions(function, args, kwargs)
    places = [place for place, flag in flags.items() if walk.constant(flag) not in ((0,), (None,))]
    given: dict[int | str, Value] = dict(enumerate(args)) | kwargs
    arrays = {place: given[place] for place in places if walk.regions(given[place])}
    if not (arrays and ctx.speculates):
        return None
    site = ctx.site()
    spent = {place: x for place, x in arrays.items() if (site, place) in ctx.facts.spent}
    outcomes = {}
    for place, operand in spent.items():
        number = walk.numeric(operand)
        left = ctx.fresh_array(t.Numeric(number.variants, number.rank)) if number else t.UNKNOWN
        operands = Const(function), walk.pack(*args), walk.mapping(kwargs), Const(place)
        type_ = t.TupleOf(tuple, (left, t.BOOL, t.BOOL))
        outcomes[place] = ctx.emit(leftovers, operands, type_, effect=Effect.STATEFUL)
    plain_args, plain_kwargs, _ = writes.split_out(function, args, kwargs)
    out = {"out": kwargs["out"]} if "out" in kwargs else {}
    with ctx.at(site):
        result = ctx.apply(function, *plain_args, **plain_kwargs, **out)
    for place, operand in arrays.items():
        if place in spent:
            is_alike = walk.numeric(result) and walk.regions(result)
            whole = result if is_alike else NOTHING
            returned = ctx.apply(prelude.spend, operand, outcomes[place], whole)
            result = returned if is_alike else result
        else:
            ctx.block.body.append(Op(SPENT, (operand, Const((site, place)))))
    return result


def review(ctx: Context, result: Value | None) -> None:
    """At the end of a pass, note the destroyed arrays that may be used again."""
    block = ctx.block
    ops = list(walk.operations(block.body))
    marks = [op for op in ops if op.function is SPENT]
    if not marks:
        return
    block.yields = walk.variables(result)  # type: ignore[assignment]
    lifetimes = Lifetimes(block)
    pairs = Aliases(block, walk.regions(*(op.args[0] for op in marks))).pairs
    block.yields = []
    loaded = walk.regions(*(op.result for op in ops if op.role is Role.LOAD))
    loaded |= walk.regions(*walk.passed_by_calls(block.body))
    for op in marks:
        array, call_site = op.args
        assert isinstance(array, Var) and isinstance(call_site, Const)
        regions = walk.regions(array)
        outlives = any(isinstance(r, Path) and not ctx.is_private(r) for r in regions)
        is_out_of_sight = outlives or not regions.isdisjoint(loaded | {t.SHARED, t.EXTERNAL})
        if is_out_of_sight or any(lifetimes.is_live_after(x, op) for x in (array, *pairs[array])):
            ctx.facts.note(ctx.facts.spent, call_site.value)
    walk.remove_operations(block, lambda op: op.function is SPENT)
