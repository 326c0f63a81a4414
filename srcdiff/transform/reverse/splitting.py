"""Make the backward pass a function of its own, which may be called any number of times."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

from srcdiff.ir import types as t, walk
from srcdiff.ir.nodes import Block, Const, Effect, Function, Method, Op, Pack, Stmt, Value, Var
from srcdiff.runtime.stack import Stack
from srcdiff.transform.reverse.saving import STACK, generated, turning_point


def split(function: Function, late: list[Var], name: str) -> list[Function]:
    """The forward function, which returns its value and a pullback, and the pullback's function.

    The pullback takes the `late` parameters.
    """
    block, turn = function.block, turning_point(function.block)
    marker = block.body[turn]
    assert isinstance(marker, Op)
    backward = Block(block.body[turn + 1 :], block.yields)
    saved = [var for var in walk.free_variables(backward) if var not in late]
    params = {var: replace(var, origin=None) for var in saved}
    walk.substitute(backward, params)
    copy_stacks(backward, list(params.values()))
    second = Function(name, [*params.values(), *late], backward)
    pullback = Var(t.UNKNOWN, "pullback")
    bind = generated(partial, (Const(second), *saved), pullback, Effect.STATEFUL)
    bind.boundary = True
    forward = Block([*block.body[:turn], bind], [Pack(tuple, (marker.args[0], pullback))])
    return [replace(function, block=forward), second]


def copy_stacks(block: Block, arriving: list[Var]) -> None:
    """Pop from copies of the stacks."""
    mapping: dict[Var, Value] = {}
    made_here = {op.result for op in block.body if isinstance(op, Op) and op.function is Stack}

    def copies(variables: list[Var]) -> list[Stmt]:
        stacks = [var for var in variables if var.type == STACK and var not in made_here]
        mapping.update({var: replace(var) for var in stacks})
        return [generated(Method("copy"), (var,), mapping[var], Effect.STATEFUL) for var in stacks]

    body = copies(arriving)
    for stmt in block.body:
        walk.substitute(Block([stmt]), mapping)
        for inner in walk.blocks(stmt):
            copy_stacks(inner, [])
        body += [stmt, *copies(walk.results(stmt))]
    block.body = body
