"""Inline a derivative that is made inside the function, as in `grad(lambda x: energy(x, w))(x)`.

Its function is lifted like a solver's callback, so that what it captures becomes parameters. The
derivative of that is then one from outside like any other. On any doubt the derivative is built
after all, and its calls are bound at run time.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

from srcdiff.driver.callbacks.lifting import Body
from srcdiff.driver.derivative import Derivative
from srcdiff.externals.paths import Path
from srcdiff.ir import walk
from srcdiff.ir.nodes import Const, Pack, Role, Value
from srcdiff.options import Options, Product
from srcdiff.runtime import on_the_spot
from srcdiff.runtime.checkpoints import checkpointed
from srcdiff.specialize.calls import derivatives
from srcdiff.specialize.library import primitives
from srcdiff.specialize.state import Context, intrinsic
from srcdiff.specialize.state.values import Virtual

FIRST = Const(0)


def register(transform: Callable[..., Any], product: Product) -> None:
    @intrinsic(transform)
    def make(ctx: Context, f: Value, wrt: Value = FIRST) -> Value | None:
        given: Any = walk.constant(wrt)
        places = given and (given[0] if type(given[0]) is tuple else given)
        if not (places and all(type(place) is int and place >= 0 for place in places)):
            return None
        site = ctx.site()
        may_inline = ctx.speculates and ctx.externals.call.inner and not walk.is_none(f)
        if site in ctx.facts.real or not may_inline or len(set(places)) < len(places):
            return None
        contents = {"$function": f, "$options": Const(options_for(product, given[0]))}
        return ctx.new_virtual(site, on_the_spot.Unbuilt, walk.mapping(contents))


@lru_cache(maxsize=256)
def options_for(product: Product, wrt: int | tuple[int, ...]) -> Options:
    """One object for equal options, so that two branches that make them agree."""
    return Options(product, wrt)


@lru_cache(maxsize=256)
def derivative_of(lifted: Callable[..., Any], options: Options) -> Derivative:
    """Each pass lifts the function again, and gets the same one for the same text."""
    return Derivative.of(partial(on_the_spot.sole_result, lifted), options)


@intrinsic(on_the_spot.built)
def built(ctx: Context, derivative: Virtual) -> Value:
    ctx.realise(derivative)


@intrinsic(on_the_spot.called)
def called(ctx: Context, derivative: Virtual, /, *args: Value) -> Value:
    function, settings = ctx.contents(derivative).items
    # A derivative that is inlined into another would not know its order.
    calls = sum(frame.code is on_the_spot.Unbuilt.__call__.__code__ for frame in ctx.frames)
    if calls > 1 or not isinstance(settings, Const) or not all(map(walk.numeric, args)):
        ctx.realise(derivative)
    options: Options = settings.value
    count = len(args) - options.extras
    if not all(int(place) < count for place in options.entries):
        ctx.realise(derivative)
    body = Body(ctx, ctx, function, walk.pack(*args[:count]), options.entries)
    if not is_plain(body):
        ctx.realise(derivative)
    lifted, captured = body.callback(body.block).items
    assert isinstance(lifted, Const) and isinstance(captured, Pack)
    callee = ctx.externals.fetch(Path.of(derivative_of(lifted.value, options)), "derivative")
    operands = *args[:count], *captured.items, *args[count:]
    return (callee and derivatives.inline(ctx, callee, operands)) or ctx.realise(derivative)


def is_plain(body: Body) -> bool:
    """Whether the lifted function only computes a number or an array from others."""
    block = body.block
    ops = walk.operations(block.body)
    is_special = any(op.role is Role.INSERTED or op.function is checkpointed for op in ops)
    if is_special or body.is_open or body.effects or body.has_snapshots:
        return False
    results = list(walk.leaves(walk.pack(*block.yields)))
    are_numbers = all(map(walk.numeric, (*results, *body.captured(block))))
    return are_numbers and len(results) == 1 and not primitives.has_gaps(block)
