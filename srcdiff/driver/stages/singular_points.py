"""The steps of the pipeline that see to kinks, and to zeros beside infinities."""

from __future__ import annotations

import operator
from collections.abc import Iterator
from functools import partial, reduce
from typing import Any

import numpy as np

from srcdiff.building.emitter import Emitter
from srcdiff.driver.stages import reruns
from srcdiff.driver.stages.passes import run
from srcdiff.driver.stages.specialisation import Specialised, has_tensors
from srcdiff.ir import types as t, walk
from srcdiff.ir.nodes import Block, Effect, Op, Pack, Value, Var
from srcdiff.options import Options, Product
from srcdiff.runtime import care
from srcdiff.runtime.nan_count import note_nan
from srcdiff.specialize.calls.derivatives import MAY_NEED_CARE
from srcdiff.transform.singular import kinks, pinning, squares


class SingularPoints:
    def __init__(self, specialised: Specialised, options: Options, visible: t.Regions) -> None:
        """Edit the function before it is differentiated."""
        ctx, block = specialised.ctx, specialised.ctx.block
        ctx.is_careful = options.careful
        self.options, self.callee = options, ctx.externals.call.callee
        #: How the function can run again with care, if it can and may need to.
        self.rerun: reruns.Rerun | None = None
        self.spellings: dict[Op, Any] = {}
        if not has_tensors(ctx):
            needs_care = options.careful or MAY_NEED_CARE in ctx.facts.flags
            if needs_care or reruns.may_need_care(block, options.product is Product.VJP):
                self.rerun = reruns.plan_rerun(ctx, specialised.result, visible)
            self.spellings = run(kinks.take_sides, ctx, block, options.is_inner)
            if options.is_inner:
                run(squares.square_norms, ctx, block)
        if options.careful and self.rerun:
            run(reruns.leave_out, block, self.rerun)
            run(pinning.pin_zeros, ctx, block)
        elif options.careful:
            block.body.insert(0, Op(care.give_up, (), effect=Effect.VISIBLE))

    def finish(self, ctx: Emitter, block: Block) -> tuple[int | None, dict[str, t.Numeric | None]]:
        """Edit the differentiated function, and tell where in its result to look for NaN."""
        options = self.options
        if not options.is_inner:
            run(kinks.restore_spellings, block, self.spellings)
        (result,) = block.yields
        place = 0 if options.has_aux else None
        if options.product in (Product.VALUE_AND_GRADIENT, Product.VALUE_AND_TANGENT, Product.VJP):
            # The value of a higher order is itself a derivative.
            place = None if reruns.is_derivative(self.callee) else 1
        subscripts = ""
        if place is not None and options.product is not Product.VJP and isinstance(result, Pack):
            result, subscripts = result.items[place], f"[{place}]"
        parts = dict(parts_of(result, subscripts))
        counted = [part for part in parts.values() if is_counted(walk.numeric(part), options)]
        if counted and self.rerun:
            with ctx.inside(block):
                tests = (has_nan(ctx, part) for part in counted)
                is_found = reduce(partial(ctx.apply, operator.or_), tests)
                ctx.emit(note_nan, (is_found,), effect=Effect.VISIBLE)
        return place, {text: walk.numeric(part) for text, part in parts.items()}


def is_counted(type_: t.Numeric | None, options: Options) -> bool:
    """Whether the kernel itself looks for NaN in a part of its result."""
    is_known = type_ and type_.rank is not None and not type_.optional
    return bool(options.jit and is_known and options.product is not Product.VJP)


def has_nan(ctx: Emitter, part: Value) -> Value:
    # What puts a result into its final form runs after the kernel, and makes no NaN.
    while isinstance(part, Var) and part.origin and part.origin.boundary:
        if not (part.origin.args and walk.numeric(part.origin.args[0])):
            break
        part = part.origin.args[0]
    if getattr(walk.numeric(part), "is_scalar", False):
        return ctx.apply(operator.ne, part, part)
    return ctx.apply(np.any, ctx.apply(np.isnan, part))


def parts_of(value: Value, subscripts: str) -> Iterator[tuple[str, Value]]:
    if isinstance(value, Pack) and all(type(key) is str for key in value.keys or ()):
        for key, item in zip(value.keys or range(len(value.items)), value.items, strict=True):
            yield from parts_of(item, f"{subscripts}[{key!r}]")
    elif walk.variables(value) or walk.numeric(value):
        yield subscripts, value
