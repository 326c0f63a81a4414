"""Run a block of `insert_grad_of` at its place in the backward pass."""

from __future__ import annotations

from collections.abc import Callable

from srcdiff.ir import types as t
from srcdiff.ir import walk
from srcdiff.ir.nodes import Const, Effect, Op, Pack, Value, Var
from srcdiff.runtime import trees
from srcdiff.runtime.insertion import rebound_adjoint
from srcdiff.specialize.context import Context
from srcdiff.transform.common import derivative_type


def run_block(
    ctx: Context, marker: Op, seen: dict[Var, Value], withdraw: Callable[[Value], Value]
) -> list[tuple[Value, Value]]:
    """Call the block on the adjoints that `withdraw` takes away. Returns what each value gets."""
    function, values, others = marker.args
    assert isinstance(function, Const) and isinstance(values, Pack) and isinstance(others, Pack)

    def like(value: Value, function: object, *args: Value) -> Value:
        number = walk.numeric(value)
        assert number
        type_ = ctx.fresh_array(derivative_type(number))
        made = ctx.emit(function, args, type_, effect=Effect.STATEFUL)
        assert isinstance(made, Var)
        if isinstance(value, Var):
            made.shape, made.hint, made.named = value.shape, f"d{value.hint}", True
        return made

    # The block gets copies, which it may keep or change.
    given = [like(value, trees.cast_like, withdraw(value), value) for value in values.items]
    operands = (*given, *(walk.replaced(each, seen) for each in others.items))
    type_ = t.TupleOf(tuple, (t.UNKNOWN,) * len(given)) if len(given) > 1 else t.UNKNOWN
    writes = walk.regions(*given) | {t.SHARED}
    result = ctx.emit(function.value, operands, type_, effect=Effect.VISIBLE, writes=writes)
    for new, old in zip(walk.variables(result), walk.variables(*given), strict=True):
        new.hint = old.hint
    return [
        (value, like(value, rebound_adjoint, new, old))
        for value, new, old in zip(values.items, walk.leaves(result), given, strict=True)
    ]
