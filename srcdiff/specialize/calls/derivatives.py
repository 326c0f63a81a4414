"""Inline a derivative that the function calls, such as a force that is `grad(potential)`.

It is compiled for stand-ins of the operands' types, and its text is inlined like a helper's. What
it assumes of the outside becomes the caller's own guards.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from srcdiff.externals.paths import Path, Step
from srcdiff.ir import types as t, walk
from srcdiff.ir.nodes import NOTHING, Args, Dim, Value
from srcdiff.ops import shapes
from srcdiff.ops.library import is_hashable
from srcdiff.runtime import mapping
from srcdiff.specialize.calls import inlining
from srcdiff.specialize.state import Context, externals as ext

#: An inlined derivative may give a NaN that a careful run would mend.
MAY_NEED_CARE = "may need care"


def inline(ctx: Context, callee: Value, args: Args) -> Value | None:
    """None if the callee is no derivative from outside, or has to be bound at run time."""
    externals, facts = ctx.externals, ctx.facts
    compile_for = externals.call.inner
    path = next((path for path, value in externals.values.items() if value is callee), None)
    samples = tuple(map(sample_of, args))
    if not (path and ctx.speculates):
        return None
    # What the derivative reads is fetched on entry, so nothing may replace it meanwhile.
    is_stable = not (facts.fields.get(ext.STORED) or facts.leaked & {ext.OUTSIDE, ext.ARGUMENTS})
    if not is_stable or externals.in_wrt(path):
        return None
    if getattr(externals.found(path)[0], "func", None) is mapping.mapped:
        return inline_vmap(ctx, path, args)
    if not compile_for or any(each is None for each in samples):
        return None
    inner = compile_for(externals.example(path), samples)
    if inner is None or any(each.parent and is_given(each) for each in inner.guarded):
        return None
    if inner.may_run_again and not ctx.active(*args):
        # With no derivative of it, no careful run of the caller would mend its NaNs.
        return None
    function = path.attribute("function")

    def length(array: Path, axis: int) -> Dim:
        if is_given(array) and isinstance(array.key, int):
            return (shapes.shape_of(args[array.key]) or ())[axis]
        return Dim((rooted(array, function), axis), False)

    if any(length(*first) != length(*second) for first, second in inner.lengths):
        return None
    facts.flags.update([MAY_NEED_CARE] * inner.may_run_again)
    externals.guard(options_of(path))
    for each in inner.guarded:
        if not is_given(each):
            externals.guard(rooted(each, function))
    names = inner.function.__code__.co_varnames[len(args) :]
    pairs = zip(inner.lifted, names, strict=False)
    lifted = [externals.fetch(rooted(each, function), name) or NOTHING for each, name in pairs]
    return inlining.inline_object(ctx, inner.function, (*args, *lifted), {})


def inline_vmap(ctx: Context, path: Path, args: Args) -> Value | None:
    """What `vmap` returned is a loop over its function, if the axes are literals."""
    externals, given = ctx.externals, path.attribute("args")
    axes = [Path(given.item(place), Step.VALUE) for place in (1, 2)]
    if not all(is_hashable(externals.found(each)[0]) for each in axes):
        return None
    externals.guard(path.attribute("func"))
    externals.guard(options_of(path))
    function = externals.fetch(given.item(0), "function") or NOTHING
    literals = (walk.literal(externals.example(each).value) for each in axes)
    return ctx.apply(mapping.mapped, function, *literals, *args)


def options_of(derivative: Path) -> Path:
    return Path(derivative.attribute("options"), Step.VALUE)


def is_given(path: Path) -> bool:
    return path.root.step is Step.ARGUMENT


def rooted(path: Path, function: Path) -> Path:
    """A path of the inner call, as the outer call reaches it."""
    if path.parent:
        return replace(path, parent=rooted(path.parent, function))
    return function if path.step is Step.CALLEE else path


def sample_of(value: Value) -> Any:
    """A number or array of the one kind that a value may have. None if it may have several."""
    number, shape = walk.numeric(value), shapes.shape_of(value)
    if not number or len(number.variants) > 1 or shape is None or walk.is_tensor(value):
        return None
    if any(dim.unit is None for dim in shape):
        return None
    ((form, dtype),) = number.variants
    ones = np.ones([1 if dim.unit else 2 for dim in shape], dtype)
    return ones if form is t.Form.ARRAY else ones.item() if form is t.Form.PYTHON else ones[()]
