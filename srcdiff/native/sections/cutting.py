"""Make a section a function of its own, and write the call that takes its place."""

from __future__ import annotations

from dataclasses import dataclass, replace

from srcdiff.ir import syntax, walk
from srcdiff.ir.cloning import clone
from srcdiff.ir.nodes import NOTHING, Block, Effect, Function, Op, Stmt, Value, Var
from srcdiff.native.sections.hazards import Hazards
from srcdiff.native.stacks import COPY, POP, PUSH, Stacks
from srcdiff.runtime.stack import Stack
from srcdiff.transform.reverse.saving import STACK, generated


@dataclass(eq=False)
class Section:
    """`statements` are the caller's: the `call`, and those that move its stacks."""

    function: Function
    call: Op
    statements: list[Stmt]
    #: The function's variables for the stacks that it gives and takes, by the original stack.
    gives: dict[Var, Var]
    takes: dict[Var, Var]


def cut(body: list[Stmt], hazards: Hazards, stacks: Stacks, may_repeat: bool) -> Section:
    """If the section `may_repeat`, as in a pullback, it leaves the stacks that it takes intact."""
    outputs = hazards.outputs(body)
    # A kernel does better with a range whose making it sees.
    makers = map(hazards.makers.get, walk.free_variables(Block(body)))
    block = Block([*(op for op in makers if op and op.function is range), *body], list(outputs))
    free = walk.free_variables(block)
    inputs = [var for var in free if var.type != STACK]
    params = [replace(var, origin=None) for var in inputs]
    mapping: dict[Var, Value] = dict(zip(inputs, params, strict=True))
    start: list[Stmt] = []
    before: list[Stmt] = []
    after: list[Stmt] = []
    gives, takes, ops = {}, {}, set(walk.operations(body))
    for stack in (var for var in free if var.type == STACK):
        root = stacks.root(stack)
        mapping[stack] = own = replace(stack, origin=None)
        sealed, users = Var(STACK, "saved", named=True), stacks.users[root]
        if users[0] in ops:
            start.append(generated(Stack, (), own, Effect.STATEFUL))
        if users[0] not in ops:
            takes[root] = replace(own) if may_repeat else own
            start += [generated(COPY, (takes[root],), own, Effect.STATEFUL)] * may_repeat
            before.append(generated(POP, (stack,), sealed))
            inputs.append(sealed)
        elif users[-1] not in ops:
            gives[root] = own
            after.append(generated(PUSH, (stack, sealed)))
            outputs.append(sealed)
    block = clone(block, mapping)
    block.body[:0] = start
    if exposed := hazards.exposed(body, outputs):
        block.body.append(Op(syntax.TURN, (), effect=Effect.VISIBLE, writes=exposed))
    block.yields = [walk.one_or_many([*block.yields, *gives.values()]) or NOTHING]
    first = next((stmt for stmt in body if not isinstance(stmt, Op)), body[0])
    function = Function("section", [*params, *takes.values()], block, where=first.where)
    result, writes = walk.one_or_many(outputs), walk.written(body)
    call = Op(function, tuple(inputs), {}, result, Effect.VISIBLE, writes=writes, where=first.where)
    for stmt in (*before, call):
        stmt.comment = first.comment
    return Section(function, call, [*before, call, *after], gives, takes)
