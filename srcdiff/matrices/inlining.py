"""A `vmap` inside a function that is being compiled, with no loop over the members.

The mapped function is inlined into a block of its own, as a solver's callback is, and vectorised.
The text of that is inlined in turn, so it is differentiated like code that the user had batched.
"""

from __future__ import annotations

import operator
from dataclasses import replace
from typing import Any

import numpy as np

from srcdiff.driver.callbacks.compiled import Callback
from srcdiff.driver.callbacks.lifting import Body
from srcdiff.ir import syntax, types as t, walk
from srcdiff.ir.nodes import Const, Function, Method, Op, Role, Value, Var
from srcdiff.ops import library
from srcdiff.optimize.common_subexpressions import merge_common_subexpressions
from srcdiff.optimize.dead_code import remove_dead_code
from srcdiff.rules.registry import RULES, Mode
from srcdiff.runtime import mapping
from srcdiff.specialize.calls import inlining
from srcdiff.specialize.state import Context, intrinsic
from srcdiff.transform.batching.edges import Unbatchable, copied
from srcdiff.transform.batching.vectorising import vectorised

#: `transform/spectral` would not recognise what is made of their vectors behind the moved axes.
SPECTRAL = ("eigh", "eig", "svd")


class Member(Body):
    @staticmethod
    def input(ctx: Context, like: Value, is_active: bool) -> Var:
        assert isinstance(like, Var) and isinstance(like.type, t.Numeric)
        type_ = ctx.fresh_array(like.type) if like.type.rank else like.type
        return Var(ctx.settle(type_), like.hint, shape=like.shape)

    @property
    def is_plain(self) -> bool:
        """Whether it only computes, by rules that hold for what batching puts in its place too."""
        ops = list(walk.operations(self.block.body))
        roles = Role.PLAIN, Role.RULE, Role.STORE
        if self.effects or self.is_open or self.has_snapshots:
            return False
        if any(getattr(stmt, "function", None) is syntax.RAISE for stmt in self.block.body):
            return False
        if any(library.name_of(op.function) in SPECTRAL for op in ops):
            return False
        ruled = (op.function for op in ops if library.is_hashable(op.function))
        if any((function, mode) in RULES.user_defined for function in ruled for mode in Mode):
            return False
        edges = (*self.captured(self.block), *walk.variables(*self.block.yields))
        return all(op.role in roles for op in ops) and all(map(walk.numeric, edges))


@intrinsic(mapping.mapped)
def at_once(
    ctx: Context, function: Value, in_axes: Value, out_axes: Value, /, *args: Value
) -> Value | None:
    """None leaves the call to the loop. In a kernel that costs nothing."""
    given: Any = walk.constant(walk.pack(in_axes, out_axes))
    if ctx.is_native or not (ctx.speculates and ctx.frames and given and type(given[0][1]) is int):
        return None
    axes = given[0][0] if type(given[0][0]) is tuple else (given[0][0],) * len(args)
    batches = [(arg, axis) for arg, axis in zip(args, axes, strict=False) if axis is not None]
    members = [member for pair in batches if (member := member_like(*pair))]
    if len(axes) != len(args) or not members or len(members) < len(batches):
        return None
    operands = walk.pack(*args), walk.literal(axes)
    of_members = ctx.apply(mapping.of_members, function, *operands)
    body = Member(ctx, ctx, of_members, walk.pack(*members), ())
    text = batched(body, given[0][1]) if body.is_plain else None
    if text is None:
        return None
    count = ctx.apply(mapping.arrays_length, *operands)
    turned = (ctx.apply(np.moveaxis, arg, Const(axis), Const(-1)) for arg, axis in batches)
    copies = [ctx.apply(Method("copy"), each) for each in turned]
    whole = *copies, *body.captured(body.block), count
    found = inlining.inline_object(ctx, text.function, whole, {})
    return found and ctx.apply(operator.getitem, found, Const(0))


def member_like(batch: Value, axis: Any) -> Var | None:
    number = walk.numeric(batch)
    if not (isinstance(batch, Var) and batch.shape and number and number.is_array and number.dtype):
        return None
    if type(axis) is not int or number.optional or not -len(batch.shape) <= axis < len(batch.shape):
        return None
    shape = tuple(dim for place, dim in enumerate(batch.shape) if place != axis % len(batch.shape))
    variant = t.Form.ARRAY if shape else t.Form.SCALAR, number.dtype
    type_ = t.Numeric(frozenset({variant}), len(shape), active=number.active)
    return Var(type_, batch.hint, shape=shape)


def batched(body: Member, out_axis: int) -> Callback | None:
    """It takes the batches with that axis last, then what the body has captured, then the count."""
    params = [*body.inputs, *body.captured(body.block)]
    function = copied(Function(f"{body.name}_batched", params, body.block, where=body.ctx.where))
    block = function.block
    remove_dead_code(block, t.NO_REGIONS)
    try:
        outcome = vectorised(function, tuple(range(len(body.inputs))), True)
    except Unbatchable:
        return None
    if outcome.has_loops or outcome.is_strict:
        return None
    merge_common_subexpressions(block)

    def arranged(leaf: Value) -> Value:
        if not isinstance(leaf, Var):
            return leaf
        moved, own = (replace(leaf, named=False, shape=None) for _ in range(2))
        block.body.append(Op(np.moveaxis, (leaf, Const(-1), Const(out_axis)), {}, moved))
        block.body.append(Op(Method("copy"), (moved,), {}, own))
        return own

    (results,) = block.yields
    block.yields = [walk.map_leaves(results, arranged)]
    return Callback.of(function, [])
