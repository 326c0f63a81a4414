"""Run a block of `insert_grad_of` at its place in the backward pass."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator

from srcdiff.building.emitter import Emitter
from srcdiff.ir import types as t, walk
from srcdiff.ir.nodes import Const, Effect, Op, Pack, Value, Var
from srcdiff.runtime import trees
from srcdiff.runtime.insertion import rebound_adjoint
from srcdiff.transform.common import derivative_type


def run_block(
    ctx: Emitter, marker: Op, seen: dict[Var, Value], withdraw: Callable[[Value], Value]
) -> list[tuple[Value, Value]]:
    """Call the block on the adjoints that `withdraw` takes away. Returns what each value gets."""
    function, values, others = marker.args
    assert isinstance(function, Const) and isinstance(values, Pack) and isinstance(others, Pack)

    def like(value: Value, function: object, *args: Value) -> Value:
        number = walk.numeric(value)
        assert number
        type_ = ctx.fresh_array(derivative_type(number))
        made = ctx.define(function, args, type_, effect=Effect.STATEFUL)
        if isinstance(value, Var):
            made.shape, made.hint, made.named = value.shape, f"d{value.hint}", True
        return made

    def copied(leaf: Value) -> Value:
        """The block may keep or change what it gets."""
        return like(leaf, trees.cast_like, withdraw(leaf), leaf) if walk.numeric(leaf) else leaf

    def shares(value: Value, new: Value, old: Value) -> Iterator[tuple[Value, Value]]:
        if isinstance(value, Pack) and isinstance(old, Pack):
            keys = value.keys or range(len(value.items))
            for key, part, was in zip(keys, value.items, old.items, strict=True):
                if walk.variables(part):
                    operands = new, walk.literal(key)
                    item = ctx.emit(operator.getitem, operands, t.UNKNOWN, effect=Effect.STATEFUL)
                    yield from shares(part, item, was)
        elif isinstance(value, Var) and isinstance(new, Var):
            new.hint = f"new_d{value.hint}"
            yield value, like(value, rebound_adjoint, new, old)

    given = [walk.map_leaves(value, copied) for value in values.items]
    operands = (*given, *(walk.replaced(each, seen) for each in others.items))
    type_ = t.TupleOf(tuple, (t.UNKNOWN,) * len(given)) if len(given) > 1 else t.UNKNOWN
    writes = walk.regions(*given) | {t.SHARED}
    result = ctx.emit(function.value, operands, type_, effect=Effect.VISIBLE, writes=writes)
    triples = zip(values.items, walk.leaves(result), given, strict=True)
    return [pair for triple in triples for pair in shares(*triple)]
